// Package fspath resolves paths, and keeps charts and kustomizations from reading outside their repository.
package fspath

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Real returns the absolute path with links resolved. A path that does not exist is only made absolute.
func Real(name string) string {
	absolute, _ := filepath.Abs(name)
	// Abs removes "link/..", as Windows does. Other systems follow the link first, also in the working folder.
	if runtime.GOOS == "windows" {
		name = absolute
	} else if !filepath.IsAbs(name) {
		dir, _ := os.Getwd()
		name = dir + "/" + name
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return absolute
}

// Display returns a real path relative to the working folder, unless that makes it longer.
func Display(path string) string {
	if relative, err := filepath.Rel(Real("."), path); err == nil && len(relative) <= len(path) {
		return relative
	}
	return path
}

// Within reports whether path is dir or lies below it. It follows no links.
func Within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// IsRepository reports whether a folder is the root of a Git repository.
func IsRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// Repository returns the root of the nearest repository that holds a real path, or "".
func Repository(path string) string {
	for ; !IsRepository(path); path = filepath.Dir(path) {
		if path == filepath.Dir(path) {
			return ""
		}
	}
	return path
}

// Confine fails if a chart or a kustomization in dir must not read a file. Either can put the file's
// text into an image name, which is then sent to a host of its choice, and anyone can send a pull request.
//
// So the file must be in dir's repository, or in one that has it as a submodule, and not below .git.
// If dir is in no repository, every file is allowed.
func Confine(dir, file string) error { return BoundaryOf(dir).Confine(Real(file)) }

// Boundary is the folder whose files a chart or a kustomization may read. If it is empty, all may be read.
type Boundary string

// BoundaryOf returns the boundary for a chart or a kustomization in dir.
func BoundaryOf(dir string) Boundary {
	root := Repository(Real(dir))
	for root != "" && isSubmodule(root) && Repository(filepath.Dir(root)) != "" {
		root = Repository(filepath.Dir(root))
	}
	return Boundary(root)
}

// Confine is [Confine] for the real path of a file.
func (b Boundary) Confine(file string) error {
	if b == "" {
		return nil
	}
	inside, err := filepath.Rel(string(b), file)
	parts := strings.Split(strings.ToLower(inside), string(filepath.Separator))
	if err != nil || !filepath.IsLocal(inside) || slices.Contains(parts, ".git") {
		return fmt.Errorf("%s is outside the repository, so it is not read", Display(file))
	}
	return nil
}

// isSubmodule is also true for a linked worktree, since both have a file named .git.
func isSubmodule(root string) bool {
	info, err := os.Lstat(filepath.Join(root, ".git"))
	return err == nil && info.Mode().IsRegular() && root != filepath.Dir(root)
}
