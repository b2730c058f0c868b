package appset

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"sigs.k8s.io/yaml"

	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
)

// pattern is an item of a Git generator's directories or files.
type pattern struct {
	Path    string `json:"path"`
	Exclude bool   `json:"exclude"`
}

// tree lists a repository.
type tree struct {
	root           string
	folders, files []string
}

func (e *expansion) treeOf(root string) (*tree, error) {
	if e.trees[root] != nil {
		return e.trees[root], nil
	}
	t := &tree{root: root}
	e.trees[root] = t
	return t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case !entry.IsDir():
			t.files = append(t.files, name)
		case !strings.Contains("/"+name, "/."): // Argo CD leaves out hidden folders
			t.folders = append(t.folders, name)
		}
		return nil
	})
}

// startsOf returns the first folder of each pattern that has one with no wildcard.
func startsOf(patterns []pattern) (starts []string) {
	for _, p := range patterns {
		if first, _, _ := strings.Cut(path.Clean(p.Path), "/"); !p.Exclude && !strings.ContainsAny(first, "*?[{") {
			starts = append(starts, first)
		}
	}
	return starts
}

// lacksStartOf reports whether a pattern starts with a folder that is not there, as in another repository of this name.
func (t *tree) lacksStartOf(p pattern) bool {
	return slices.ContainsFunc(startsOf([]pattern{p}), func(first string) bool {
		_, err := os.Lstat(filepath.Join(t.root, first))
		return err != nil
	})
}

func (e *expansion) git(g generator) ([]parameters, error) {
	if g.unknown.In(g.RepoURL) {
		return notRun(), nil
	}
	root, err := e.repositories(g.RepoURL, g.Revision, startsOf(slices.Concat(g.Directories, g.Files)))
	if err != nil {
		return notRun(), nil //nolint:nilerr // each source that needs its parameters is reported
	}
	t, err := e.treeOf(root)
	if err != nil {
		return nil, err
	}
	generate, patterns := e.directories, g.Directories
	if len(patterns) == 0 {
		generate, patterns = e.files, g.Files
	}
	widened, guessed := widen(patterns, g.unknown)
	sets, err := generate(t, widened, g.PathParamPrefix)
	if err == nil && len(sets) == 0 && slices.ContainsFunc(patterns, t.lacksStartOf) && len(g.at) == 2 {
		return notRun(), nil
	}
	for i := range sets {
		sets[i].guessed = guessed
	}
	return sets, err
}

// widen makes patterns match all that they may match, whatever the unknown parameters in them are.
func widen(patterns []pattern, unknown Unknown) (widened []pattern, changed bool) {
	for _, p := range patterns {
		if !unknown.In(p.Path) {
			widened = append(widened, p)
			continue
		}
		changed = true
		if !p.Exclude {
			widened = append(widened, pattern{Path: Action().ReplaceAllString(p.Path, "*")})
		}
	}
	return widened, changed
}

// selects applies patterns to a name. One that excludes wins, whatever the order.
func selects(patterns []pattern, name string, matches func(pattern, name string) bool) (included bool) {
	for _, p := range patterns {
		if !matches(p.Path, name) {
			continue
		}
		if p.Exclude {
			return false
		}
		included = true
	}
	return included
}

func matchesFolder(pattern, name string) bool {
	matches, _ := path.Match(pattern, name) // Argo CD passes over a bad pattern
	return matches
}

// matchesPathspec is how git ls-files matches: * matches slashes too, and a folder stands for all in it.
func matchesPathspec(pattern, name string) bool {
	pattern = path.Clean(pattern)
	flat := func(text string) string { return strings.ReplaceAll(text, "/", "\x00") }
	return strings.HasPrefix(name, pattern+"/") || matchesFolder(flat(pattern), flat(name))
}

func matchesGlob(pattern, name string) bool {
	return doublestar.MatchUnvalidated(path.Clean(strings.TrimPrefix(pattern, "/")), name)
}

func (e *expansion) directories(t *tree, patterns []pattern, prefix string) (sets []parameters, _ error) {
	for _, folder := range t.folders {
		if selects(patterns, folder, matchesFolder) {
			sets = append(sets, parameters{known: e.pathParameters(prefix, folder, "")})
		}
	}
	return sets, nil
}

func (e *expansion) files(t *tree, patterns []pattern, prefix string) (sets []parameters, _ error) {
	for _, name := range t.files {
		// A setting of the controller chooses between the two ways to match.
		if !selects(patterns, name, matchesPathspec) && !selects(patterns, name, matchesGlob) {
			continue
		}
		objects, err := e.read(t.root, name)
		if err != nil {
			return nil, fmt.Errorf("reading the parameters in %s: %w", name, err)
		}
		for _, data := range objects {
			p := e.parametersOf(data)
			maps.Copy(p.known, e.pathParameters(prefix, path.Dir(name), path.Base(name)))
			sets = append(sets, p)
		}
	}
	return sets, nil
}

// read returns the one mapping that a file holds, or its list of mappings.
func (e *expansion) read(root, name string) ([]object, error) {
	file := fspath.Real(filepath.Join(root, name))
	info, err := os.Stat(file)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || !fspath.Within(fspath.Real(root), file) || fspath.Confine(root, file) != nil {
		return nil, errNotInRepository
	}
	if err := e.count(int(info.Size())); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	objects := []object{nil}
	if yaml.Unmarshal(text, &objects[0]) != nil && yaml.Unmarshal(text, &objects) != nil {
		return nil, errNoParameters
	}
	return objects, nil
}

var (
	errNotInRepository = errors.New("it is not a file of the repository")
	errNoParameters    = errors.New("it is not a mapping or a list of mappings, in YAML or JSON")
)

func (e *expansion) pathParameters(prefix, folder, file string) object {
	fields := object{"basename": path.Base(folder), "basenameNormalized": render.NormalizeName(path.Base(folder))}
	if file != "" {
		fields["filename"] = file
		fields["filenameNormalized"] = render.NormalizeName(file)
	}
	known := object{"path": fields}
	if prefix != "" {
		known = object{prefix: known}
	}
	var segments []any
	for segment := range strings.SplitSeq(folder, "/") {
		segments = append(segments, segment)
	}
	if e.GoTemplate {
		fields["path"] = folder
		fields["segments"] = segments
		return known
	}
	known = flatten(known)
	name := strings.TrimPrefix(prefix+".path", ".")
	known[name] = folder
	for i, segment := range segments {
		known[fmt.Sprintf("%s[%d]", name, i)] = segment
	}
	return known
}
