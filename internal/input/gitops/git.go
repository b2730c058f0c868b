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
	noClone      bool
	bootstrapped bool
	identities   *identities
	isInHistory  func(download *remote.Download, gitDir string) bool
	download     func() (*remote.Download, error)
	store        *remote.Store
}

var errNoClone = errors.New("it is in a Git repository, and this file does not lie in a clone of it")

// own returns the path of the object's file, and the root of the repository that it lies in, if any.
func (g Git) own() (file, root string) {
	file = fspath.Real(cmp.Or(g.Object.File().Origin.Path, g.Object.File().Name))
	return file, fspath.Repository(file)
}

// HasRemote reports whether the object lies in a clone that has the repository as a remote.
func (g Git) HasRemote() bool {
	_, root := g.own()
	return root != "" && !g.noClone && (g.URL == "" || kinshipOf(g.URL, remotesOf(root)) == cloned)
}

func (g Git) isNamed(url string) bool {
	return strings.EqualFold(Git{URL: url}.Name(), g.Name())
}

// Name returns the last part of the repository's URL, without .git.
func (g Git) Name() string { return strings.TrimSuffix(path.Base(g.URL), ".git") }

// Local returns the path of a file or folder of the repository, if the object lies in a clone that has it.
func (g Git) Local(name string) (string, error) {
	_, root := g.own()
	if root == "" || g.noClone || g.URL != "" && kinshipOf(g.URL, remotesOf(root)) == unrelated {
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
	if !g.isAt(root) {
		return "", errNoClone
	}
	return fspath.Display(local), fspath.Confine(root, local)
}

// Find returns the folders that are a folder of the repository: in a clone, in a
// folder of the repository's name outside the object's clone, or in the tree around the object if that has no .git.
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
			return (g.URL != "" || root == own) && g.isAt(root)
		}
		holdsObject := strings.HasPrefix(file, root+string(filepath.Separator))
		isAround := own == "" && holdsObject && (below != "" || g.URL == "")
		// A folder in the clone is often named after what it deploys.
		isNamed := g.isNamed(filepath.Base(root)) && (own == "" || !fspath.Within(own, root))
		return (isNamed || isAround) && g.isAt(root)
	}
	return slices.DeleteFunc(slices.Clone(folders), func(folder string) bool { return !isIt(folder) })
}

// Around returns the outermost of some folders that holds the object, if that has no .git and may be the repository.
func (g Git) Around(folders []string) string {
	anyName := g
	anyName.URL = ""
	around := anyName.Find(".", folders)
	if len(around) == 0 || fspath.Repository(around[0]) != "" || !g.isAt(around[0]) {
		return ""
	}
	return around[0]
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
