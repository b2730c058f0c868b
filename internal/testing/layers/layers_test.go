package layers

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/pinmirror/pinmirror/"

// layers go from the top down. A package may import its own folder, and any layer below.
var layers = [][]string{
	{"cmd", "manifests"},
	{"internal/compat"},
	{"internal/workflow"},
	{"internal/operand"},
	{"internal/input", "internal/report", "internal/prune"},
	{"internal/release"},
	{"internal/catalog", "internal/archive", "internal/outdir", "internal/check"},
	{"internal/pin"},
	{"internal/content", "internal/record", "internal/updategraph"},
	{"internal/scan"},
	{"internal/document", "icsp", "internal/signing"},
	{"mirror"},
	{"resolve"},
	{"internal/advice", "internal/redact", "internal/files", "internal/concurrent"},
}

// forbidden holds what a package may not import, not even through others.
var forbidden = map[string][]string{
	module + "icsp":                       {"net/http", module + "resolve/registry"},
	module + "internal/input/gitops/argo": {module + "internal/input/gitops/flux"},
}

var loadAll = sync.OnceValues(func() ([]*packages.Package, error) {
	const mode = packages.NeedName | packages.NeedImports | packages.NeedTypes | packages.NeedSyntax | packages.NeedTypesInfo
	return packages.Load(&packages.Config{Mode: mode}, module+"...")
})

// product returns the packages that are not for tests or for development.
func product(t *testing.T) []*packages.Package {
	all, err := loadAll()
	if err != nil || len(all) == 0 {
		t.Fatalf("loaded %d packages: %v", len(all), err)
	}
	return slices.DeleteFunc(slices.Clone(all), func(p *packages.Package) bool {
		return within(p.PkgPath, "internal/testing") || within(p.PkgPath, "tools")
	})
}

func within(path, folder string) bool { return strings.HasPrefix(path+"/", module+folder+"/") }

// layerOf returns -1 for a package in no layer.
func layerOf(path string) (layer int, folder string) {
	for i, folders := range layers {
		for _, folder := range folders {
			if within(path, folder) {
				return i, folder
			}
		}
	}
	return -1, ""
}

func TestImportsGoDown(t *testing.T) {
	for _, p := range product(t) {
		layer, folder := layerOf(p.PkgPath)
		if layer < 0 {
			t.Errorf("%s is in no layer", p.PkgPath)
		}
		for path := range p.Imports {
			if other, _ := layerOf(path); strings.HasPrefix(path, module) && other <= layer && !within(path, folder) {
				t.Errorf("%s imports %s, which is not below it", p.PkgPath, path)
			}
		}
	}
}

func TestForbiddenImports(t *testing.T) {
	for path, banned := range forbidden {
		roots, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps}, path)
		if err != nil || packages.PrintErrors(roots) > 0 {
			t.Fatalf("loading %s: %v", path, err)
		}
		for p := range packages.Postorder(roots) {
			if slices.Contains(banned, p.PkgPath) {
				t.Errorf("%s depends on %s", path, p.PkgPath)
			}
		}
	}
}

// inspect visits every node of the product's packages, but for those in a folder.
func inspect(t *testing.T, except string, visit func(*packages.Package, ast.Node)) {
	for _, p := range product(t) {
		if within(p.PkgPath, except) {
			continue
		}
		for _, file := range p.Syntax {
			for node := range ast.Preorder(file) {
				visit(p, node)
			}
		}
	}
}

func TestSitesChangeOnlyThroughMethods(t *testing.T) {
	inspect(t, "internal/scan", func(p *packages.Package, node ast.Node) {
		assignment, ok := node.(*ast.AssignStmt)
		if !ok {
			return
		}
		for _, target := range assignment.Lhs {
			if isPartOfSite(p.TypesInfo, target) {
				t.Errorf("%s: assigns to %s", p.Fset.Position(target.Pos()), types.ExprString(target))
			}
		}
	})
}

func isPartOfSite(info *types.Info, target ast.Expr) bool {
	field, ok := target.(*ast.SelectorExpr)
	if !ok {
		return false
	}
	owner := info.TypeOf(field.X)
	isSite := owner != nil && strings.TrimPrefix(owner.String(), "*") == module+"internal/scan.Site"
	return isSite || isPartOfSite(info, field.X)
}

// flagAdvice matches a sentence that names a flag or one of our commands. A flag alone is data, as in a container's arguments.
var flagAdvice = regexp.MustCompile(`\w[ (]+--[a-z]|pinmirror (pin|mirror|save|load|verify|list|check|policy|report|prune)\b`)

// otherProgramsFlags matches the texts that give the flags of k3s and of image builders.
var otherProgramsFlags = regexp.MustCompile(`k3s with --|^-t --tag`)

func TestOnlyTheCommandNamesFlags(t *testing.T) {
	inspect(t, "cmd", func(p *packages.Package, node ast.Node) {
		literal, ok := node.(*ast.BasicLit)
		if !ok || literal.Kind != token.STRING {
			return
		}
		if text, _ := strconv.Unquote(literal.Value); flagAdvice.MatchString(text) && !otherProgramsFlags.MatchString(text) {
			t.Errorf("%s: use package advice for %s", p.Fset.Position(literal.Pos()), literal.Value)
		}
	})
}
