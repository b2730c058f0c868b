package kustomize

import (
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
)

// disk remembers where paths lead. Each answer takes a system call for every folder on the way,
// and every build of a base asks the same questions. It is safe for concurrent use.
type disk struct {
	filesys.FileSystem
	realPaths  memo.Table[string, string]
	boundaries memo.Table[string, fspath.Boundary]
	folders    memo.Table[string, bool]
	cleaned    memo.Map[string, splitPath]
}

type splitPath struct {
	dir  filesys.ConfirmedDir
	file string
}

func (d *disk) real(name string) string {
	return d.realPaths.Ensure(name, func() string { return fspath.Real(name) })
}

// confine is [fspath.Confine] for the real path of a file.
func (d *disk) confine(dir, path string) error {
	return d.boundaries.Ensure(dir, func() fspath.Boundary { return fspath.BoundaryOf(dir) }).Confine(path)
}

func (d *disk) IsDir(name string) bool {
	return d.folders.Ensure(name, func() bool { return d.FileSystem.IsDir(name) })
}

func (d *disk) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	split, err := d.cleaned.Do(name, func() (splitPath, error) {
		dir, file, err := d.FileSystem.CleanedAbs(name)
		return splitPath{dir, file}, err
	})
	return split.dir, split.file, err
}
