package remote

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
)

var (
	errTooLarge     = fmt.Errorf("it is past the limit of %d GiB", maxBytes>>30)
	errTooManyFiles = fmt.Errorf("it is past the limit of %d files", maxFiles)
)

// tree is a download while it is written. Its names have slashes.
type tree struct {
	root  *os.Root
	bytes int64
	files int
	total *atomic.Int64     // the bytes of all downloads
	links map[string]string // their targets
}

func writeTree(dir string, total *atomic.Int64, fill func(*tree) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	t := &tree{root: root, total: total, links: map[string]string{}}
	if err := root.Mkdir(".git", 0o700); err != nil {
		return err
	}
	if err := fill(t); err != nil {
		return err
	}
	return t.writeLinks()
}

// reserve counts a file against the limits.
func (t *tree) reserve(size int64) error {
	t.files++
	t.bytes += min(size, maxBytes+1)
	switch {
	case t.bytes > maxBytes:
		return errTooLarge
	case t.total.Add(size) > maxTotalBytes:
		return fmt.Errorf("the downloads of this run are past the limit of %d GiB", maxTotalBytes>>30)
	case t.files > maxFiles:
		return errTooManyFiles
	}
	return nil
}

// prepare makes room for a file, and returns its path. That is empty for a file below .git, which is left out.
func (t *tree) prepare(name string) (string, error) {
	name = path.Clean(name)
	if slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git") {
		return "", nil
	}
	local, err := filepath.Localize(name)
	if err != nil {
		return "", fmt.Errorf("it holds the file %q, which would lie outside its folder", name)
	}
	_ = t.root.Remove(local) // an archive may hold a name twice, and the last one counts
	return local, t.root.MkdirAll(filepath.Dir(local), 0o700)
}

func (t *tree) addFile(name string, content io.Reader) error {
	local, err := t.prepare(name)
	if err != nil || local == "" {
		return err
	}
	file, err := t.root.OpenFile(local, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// writeLinks comes last, since only the whole tree shows where a link leads.
// One that leads outside is left dangling, so that whatever needs it fails.
func (t *tree) writeLinks() error {
	names := slices.Sorted(maps.Keys(t.links))
	for _, name := range names {
		if err := t.link(name, t.links[name]); err != nil {
			return err
		}
	}
	for _, name := range names {
		if _, err := t.root.Stat(filepath.FromSlash(name)); err == nil {
			continue
		}
		if err := t.link(name, ".git/outside-the-download"); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) link(name, target string) error {
	local, err := t.prepare(name)
	if err != nil || local == "" {
		return err
	}
	if t.root.Symlink(filepath.FromSlash(target), local) != nil {
		return t.addFile(name, strings.NewReader(target)) // as git does where a system allows no links
	}
	return nil
}
