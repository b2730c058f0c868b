package gitops

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/remote"
)

// Git is a repository that an object names. The object may lie in a clone of it. One from [Env.Repository]
// can be fetched too, and may also be an OCI artifact.
type Git struct {
	// URL is empty for the repository that the object itself is in.
	URL    string
	Object *document.Node

	// noClone keeps the user's files from an object that was fetched.
	noClone  bool
	download func() (*remote.Download, error)
	store    *remote.Store
}

var errNoClone = errors.New("it is in a Git repository, and this file does not lie in a clone of it")

// own returns the path of the object's file, and the root of the repository that it lies in, if any.
func (g Git) own() (file, root string) {
	file = fspath.Real(cmp.Or(g.Object.File().Origin.Path, g.Object.File().Name))
	return file, fspath.Repository(file)
}

// isClonedAt compares the last part of the name only, since clones differ in host and protocol.
// It cannot rule out a repository with no remote.
func (g Git) isClonedAt(root string) bool {
	remotes := remotesOf(root)
	return g.URL == "" || len(remotes) == 0 || slices.ContainsFunc(remotes, g.isNamed)
}

// HasRemote reports whether the object lies in a clone that has a remote of the repository's owner and name.
func (g Git) HasRemote() bool {
	_, root := g.own()
	if root == "" || g.noClone {
		return false
	}
	owner := func(url string) string {
		return path.Base(path.Dir(strings.ReplaceAll(strings.TrimRight(url, "/"), ":", "/")))
	}
	return g.URL == "" || slices.ContainsFunc(remotesOf(root), func(url string) bool {
		return g.isNamed(url) && strings.EqualFold(owner(url), owner(g.URL))
	})
}

// remotesOf returns the URLs in a clone's settings. A linked worktree and a submodule keep those in another folder.
func remotesOf(root string) (urls []string) {
	follow := func(dir, file, prefix string) string {
		data, err := os.ReadFile(filepath.Join(dir, file))
		target := strings.TrimSpace(strings.TrimPrefix(string(data), prefix))
		switch {
		case err != nil:
			return ""
		case filepath.IsAbs(target):
			return target
		}
		return filepath.Join(dir, target)
	}
	dir := cmp.Or(follow(root, ".git", "gitdir:"), filepath.Join(root, ".git"))
	dir = cmp.Or(follow(dir, "commondir", ""), dir)
	config, _ := os.ReadFile(filepath.Join(dir, "config"))
	for line := range strings.Lines(string(config)) {
		if _, url, found := strings.Cut(line, "url = "); found {
			urls = append(urls, strings.TrimSpace(url))
		}
	}
	return urls
}

func (g Git) isNamed(url string) bool {
	return strings.EqualFold(Git{URL: url}.Name(), g.Name())
}

// Name returns the last part of the repository's URL, without .git.
func (g Git) Name() string { return strings.TrimSuffix(path.Base(g.URL), ".git") }

// Local returns the path of a file or folder of the repository, if the object lies in a clone that has it.
func (g Git) Local(name string) (string, error) {
	_, root := g.own()
	if root == "" || g.noClone || !g.isClonedAt(root) || g.differsFrom(root) {
		return "", errNoClone
	}
	name = filepath.FromSlash(path.Clean(strings.TrimPrefix(name, "/")))
	if !filepath.IsLocal(name) {
		return "", fs.ErrNotExist
	}
	local := filepath.Join(root, name)
	if _, err := os.Stat(local); err != nil {
		return "", fs.ErrNotExist
	}
	return fspath.Display(local), fspath.Confine(root, local)
}

// Find returns the folders that are a folder of the repository: in a clone, in a
// folder of the repository's name, or in the tree around the object if that has no .git.
func (g Git) Find(name string, folders []string) []string {
	if g.noClone {
		return nil
	}
	file, own := g.own()
	below := strings.TrimSuffix(filepath.FromSlash(path.Clean("/"+name)), string(filepath.Separator))
	isIt := func(folder string) bool {
		root, ends := strings.CutSuffix(folder, below)
		switch {
		case !ends:
			return false
		case fspath.IsRepository(root):
			return g.isClonedAt(root) && (g.URL != "" || root == own) && !g.differsFrom(root)
		}
		holdsObject := strings.HasPrefix(file, root+string(filepath.Separator))
		isAround := own == "" && holdsObject && (below != "" || g.URL == "")
		return g.isNamed(filepath.Base(root)) || isAround && !g.differsFrom(root)
	}
	return slices.DeleteFunc(slices.Clone(folders), func(folder string) bool { return !isIt(folder) })
}

// Chart returns the folder of a chart in the repository: a copy that the user named, or the one in this clone.
func (g Git) Chart(name string, copies []*chart.Chart) string {
	for _, c := range copies {
		folder, _ := filepath.Abs(c.Path)
		at := path.Clean(name)
		if strings.HasSuffix(filepath.ToSlash(folder), "/"+at) || c.Name() == path.Base(at) ||
			at == "." && g.isNamed(c.Name()) {
			return c.Path
		}
	}
	if metadata, err := g.Local(path.Join(name, "Chart.yaml")); err == nil {
		return filepath.Dir(metadata)
	}
	return ""
}
