package kustomize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// IsFile reports whether a file has a kustomization's name.
func IsFile(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

// FileIn returns the path of a folder's kustomization, or "".
func FileIn(dir string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

// Use is what a kustomization does with a file.
type Use uint8

// The uses.
const (
	Manifest Use = iota // objects, a kustomization or a transformer's settings
	Patch
	Data // for a ConfigMap, in any format
)

// Graph holds kustomizations and all that they include. Its paths are absolute and have no symlinks.
type Graph struct {
	paths    Paths
	name     func(path string) string
	stores   Stores
	disk     *disk
	fetched  map[request]fetched
	byDir    map[string]*kustomization
	inputs   []*kustomization // that the user asked for, with their bases
	external []*kustomization // the outermost of Paths.External
}

// Paths says what a [Graph] is read from.
type Paths struct {
	// Kustomizations are the kustomization files among the inputs, and Manifests are the other files.
	Kustomizations, Manifests []string
	// Named are the files and folders that the user gave as arguments.
	Named []string
	// External are kustomization files that are not inputs, but may include one.
	External []string
}

type kustomization struct {
	graph     *Graph
	dir, path string
	root      *document.Node
	spec      types.Kustomization // without what cannot be built offline
	err       error
	children  []*kustomization
	files     map[string]Use
	unscanned []*scan.Site
	// unreadSteps are the unscanned parts that may change what the rest builds.
	unreadSteps []unreadStep
	entries     []*entry
	releases    []*release

	// wanted is what it names and has not been fetched yet.
	wanted []request
	// addresses are those of its downloads, by the entries that stand for them. failures are by address.
	addresses map[string]string
	failures  map[string]error
	warnings  scan.Problems
	// readable holds the paths that it names and may read.
	readable map[string]bool
}

func (g *Graph) newKustomization(dir string, root *document.Node) *kustomization {
	return &kustomization{
		graph: g, dir: dir, root: root, files: map[string]Use{},
		addresses: map[string]string{}, failures: map[string]error{}, readable: map[string]bool{},
	}
}

// Read loads kustomizations and all that they include. name gives the name by which messages show a path.
// Only what the inputs name is fetched.
func Read(ctx context.Context, paths Paths, stores Stores, name func(path string) string) *Graph {
	stores.Charts = cmp.Or(stores.Charts, new(chart.Store))
	g := &Graph{
		paths: paths, name: name, stores: stores, disk: &disk{FileSystem: filesys.MakeFsOnDisk()},
		fetched: map[request]fetched{}, byDir: map[string]*kustomization{},
	}
	inputs := g.loadAll(paths.Kustomizations)
	g.fetchAll(ctx, inputs)
	g.inputs = treesOf(inputs)
	g.external = outermost(treesOf(g.loadAll(paths.External)))
	return g
}

// Files returns the files that the inputs' kustomizations read.
func (g *Graph) Files() map[string]Use { return filesOf(g.inputs) }

func filesOf(tree []*kustomization) map[string]Use {
	files := map[string]Use{}
	for _, k := range tree {
		for path, use := range k.files {
			if earlier, ok := files[path]; !ok || use < earlier {
				files[path] = use
			}
		}
	}
	return files
}

func (g *Graph) loadAll(paths []string) (all []*kustomization) {
	for _, path := range paths {
		all = append(all, g.load(filepath.Dir(path)))
	}
	return all
}

// treesOf returns each kustomization of some trees once, after all that it includes.
func treesOf(roots []*kustomization) (all []*kustomization) {
	seen := map[*kustomization]bool{}
	for _, k := range roots {
		all = k.flatten(all, seen)
	}
	return all
}

// flatten appends k after all that it includes.
func (k *kustomization) flatten(all []*kustomization, seen map[*kustomization]bool) []*kustomization {
	if k == nil || seen[k] {
		return all
	}
	seen[k] = true
	for _, child := range k.children {
		all = child.flatten(all, seen)
	}
	return append(all, k)
}

// tree returns k after all that it includes, which is the order in which their images apply.
func (k *kustomization) tree() []*kustomization { return k.flatten(nil, map[*kustomization]bool{}) }

func (k *kustomization) isComponent() bool { return k.spec.Kind == types.ComponentKind }

// outermost returns the kustomizations that no other includes.
func outermost(all []*kustomization) []*kustomization {
	var tops []*kustomization
	covered := map[*kustomization]bool{}
	for _, k := range slices.Backward(all) { // so that whatever includes k comes before it
		if !covered[k] && !k.isComponent() {
			k.flatten(nil, covered)
			tops = append(tops, k)
		}
	}
	slices.Reverse(tops)
	return tops
}

// load returns the kustomization of a folder, or nil if it has none.
func (g *Graph) load(dir string) *kustomization {
	dir = g.disk.real(dir)
	if k, ok := g.byDir[dir]; ok {
		return k
	}
	path := FileIn(dir)
	if path == "" {
		return nil
	}
	k := &kustomization{graph: g, dir: dir, path: g.disk.real(path)}
	if k.read(); errors.Is(k.err, errOtherKind) {
		return nil
	}
	return k
}

// read fills k from its file, in place of all that it held.
func (k *kustomization) read() {
	path := k.path
	*k = *k.graph.newKustomization(k.dir, nil)
	k.path = path
	k.files[path] = Manifest
	k.err = k.parse(k.graph.name(path))
	if errors.Is(k.err, errOtherKind) {
		return
	}
	k.graph.byDir[k.dir] = k // before its includes, which may form a cycle
	if k.err == nil {
		k.resolveIncludes()
	}
}

var errOtherKind = errors.New("not a kustomization")

func (k *kustomization) parse(name string) error {
	data, err := document.ReadFile(k.path)
	if err != nil {
		return err
	}
	f, err := document.Open(name, data)
	if err != nil {
		return err
	}
	if k.root, err = f.Root(); err != nil {
		return err
	}
	// Flux has a kind of the same name, which people keep in files of the same name.
	version := k.root.Get("apiVersion").Text()
	if strings.Contains(version, "/") && !strings.HasPrefix(version, "kustomize.config.k8s.io/") {
		return errOtherKind
	}
	if err := checkInlinePatches(k.root); err != nil {
		return err
	}
	k.entries = entriesOf(k)
	for _, e := range k.entries {
		if tag := e.node.GetFold("newTag"); e.NewTag != "" && !tag.IsString() {
			cause := fmt.Sprintf("kustomize refuses newTag: %s unless it is in quotes", e.NewTag)
			return &document.Error{File: name, Line: tag.Line(), Cause: cause}
		}
	}
	return k.decode(data)
}

func (k *kustomization) decode(data []byte) error {
	err := k.spec.Unmarshal(data)
	k.spec.FixKustomization()
	return err
}

// checkInlinePatches refuses a patch that is past a size limit, since the library has no limits of its own.
func checkInlinePatches(settings *document.Node) error {
	for scalar := range settings.Scalars() {
		if !isInline(scalar.Text()) {
			continue
		}
		var fault *document.Error
		if _, err := scalar.Embedded().Roots(); errors.As(err, &fault) && fault.Limit {
			return err
		}
	}
	return nil
}
