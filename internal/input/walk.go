package input

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/files/cache"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/input/kustomize"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// findSources lists the files that the arguments stand for.
func (l *loader) findSources() {
	for _, name := range l.Paths {
		l.namedPaths = append(l.namedPaths, fspath.Real(name))
	}
	for _, name := range l.Paths {
		l.addArgument(name)
	}
}

func (l *loader) addArgument(name string) {
	if name == Stdin {
		l.addSource(&source{name: Stdin, path: Stdin, named: true})
		return
	}
	name = filepath.Clean(name)
	info, err := os.Stat(name)
	if err != nil {
		l.Problems = append(l.Problems, missingInput(name, err))
		return
	}
	s := &source{name: name, path: fspath.Real(name), named: true, reader: l.pathReader(name, info.IsDir(), true)}
	switch {
	case l.excludes(name, ""):
	case info.IsDir() && s.reader == nil:
		l.walk(s, s)
	default:
		l.addSource(s)
	}
}

func (l *loader) addSource(s *source) {
	earlier := l.byPath[s.path]
	if earlier == nil {
		l.byPath[s.path] = s
		l.sources = append(l.sources, s)
		return
	}
	earlier.named = earlier.named || s.named
	earlier.outside = earlier.outside && s.outside
}

func (l *loader) pathReader(name string, isDir, named bool) PathReader {
	for _, reader := range l.PathReaders {
		if reader.ClaimsPath(name, isDir, named) {
			return reader
		}
	}
	return nil
}

func (l *loader) walk(root, dir *source) {
	if l.walked[dir.path] && dir != root {
		return
	}
	l.walked[dir.path] = true
	entries, err := os.ReadDir(dir.name)
	if err != nil {
		l.Add(scan.Unreadable(dir.name, err).Found)
	}
	if err == nil && dir == root && len(entries) == 0 {
		l.Problems = append(l.Problems, emptyInput(dir.name))
	}
	if dir != root && isOwnOutput(entries) {
		return
	}
	// Links go last, so that a file is known by its own name.
	slices.SortStableFunc(entries, func(a, b fs.DirEntry) int {
		return cmp.Compare(a.Type()&fs.ModeSymlink, b.Type()&fs.ModeSymlink)
	})
	for _, entry := range entries {
		l.visit(root, dir, entry)
	}
}

func (l *loader) visit(root, dir *source, entry fs.DirEntry) {
	s := &source{name: filepath.Join(dir.name, entry.Name()), path: filepath.Join(dir.path, entry.Name())}
	if entry.Name() == ".git" || entry.Name() == ConfigName {
		return
	}
	if l.excludes(s.name, root.name) {
		l.excludedPaths = append(l.excludedPaths, s.path)
		return
	}
	mode := entry.Type()
	if mode&fs.ModeSymlink != 0 {
		info, err := os.Stat(s.name)
		if err != nil {
			if isManifest(s.name) {
				l.Add(scan.Unreadable(s.name, err).Found)
			}
			return
		}
		mode = info.Mode()
		s.path = fspath.Real(s.name)
	}
	s.outside = !fspath.Within(root.path, s.path)
	if mode.IsDir() && isIgnoredFolder(entry.Name()) {
		l.PassedOver = append(l.PassedOver, s.name)
		return
	}
	if entry.Type()&fs.ModeSymlink != 0 && !l.mayFollow(dir, s, mode.IsDir()) {
		return
	}
	s.reader = l.pathReader(s.name, mode.IsDir(), false)
	switch {
	case s.reader != nil || mode.IsRegular() && (isManifest(s.name) || kustomize.IsFile(s.name)):
		l.addSource(s)
	case mode.IsDir() && !fspath.Within(s.path, root.path): // a link to a folder above would bring in all that it holds
		l.walk(root, s)
	}
}

// mayFollow refuses a link that leaves its repository, unless another argument covers the target.
// With the rules of a pinmirror.yaml, any text behind the link could be read as an image.
func (l *loader) mayFollow(dir, link *source, isDir bool) bool {
	err := fspath.Confine(dir.path, link.path)
	coversOnlyTarget := func(path string) bool { return fspath.Within(path, link.path) && !fspath.Within(path, dir.path) }
	switch {
	case err == nil || slices.ContainsFunc(l.namedPaths, coversOnlyTarget):
		return true
	case isDir || isManifest(link.name) || kustomize.IsFile(link.name) || filepath.Ext(link.name) == ".tgz":
		problem := scan.ProblemOf(link.name, err, "to read it, add it as an input")
		l.Problems = append(l.Problems, problem.With(advice.Exclude.To("leave the link out", link.name)))
	}
	return false
}

func isIgnoredFolder(folder string) bool {
	return strings.HasPrefix(folder, ".") || folder == "vendor" || folder == "node_modules" || folder == "testdata"
}

// isOwnOutput recognises the folder of cluster objects that a run wrote, an archive of images, and a cache.
func isOwnOutput(entries []fs.DirEntry) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name })
	}
	return has("pinmirror.lock") && has("mapping.txt") || has("oci-layout") || has(cache.Marker)
}

// missingInput describes an argument that is not a path. It may be an image.
func missingInput(name string, err error) scan.Problem {
	if r, parseErr := ref.Parse(filepath.ToSlash(name)); parseErr == nil && (r.Tag != "" || r.Pinned()) {
		return scan.ProblemOf(name, err, "").With(advice.Image.To("name an image", name))
	}
	return scan.ProblemOf(name, err, "check the path")
}
