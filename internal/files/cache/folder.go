package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"
)

// Folder returns the folder that was stored under a name. One that has changed since counts as absent.
func (c *Cache) Folder(name string) (dir string, found bool) {
	var sum digest.Digest
	if !c.Recall("folder "+name, &sum) || sum.Validate() != nil {
		return "", false
	}
	dir = c.path("folders", sum)
	actual, err := sumFolder(name, dir)
	return dir, err == nil && actual == sum
}

// PutFolder has fill write into an empty folder, stores that under a name, and returns where it is now.
// If the cache cannot be written, the folder is a temporary one that lasts until [Cache.Close].
func (c *Cache) PutFolder(name string, fill func(dir string) error) (string, error) {
	work, err := c.newWorkFolder()
	if err != nil {
		return c.putTemporary(fill)
	}
	defer os.RemoveAll(work)
	if err := fill(work); err != nil {
		return "", err
	}
	sum, err := sumFolder(name, work)
	if err != nil {
		return "", err
	}
	dir := c.path("folders", sum)
	if err := c.moveFolder(name, sum, work); err != nil {
		return "", fmt.Errorf("writing to the cache: %w", err)
	}
	c.Note("folder "+name, sum)
	return dir, nil
}

// moveFolder keeps a sound folder that is already in place, since another run may be reading it.
func (c *Cache) moveFolder(name string, sum digest.Digest, work string) error {
	dir := c.path("folders", sum)
	inPlace := func() bool {
		if os.Rename(work, dir) == nil {
			return true
		}
		actual, _ := sumFolder(name, dir)
		return actual == sum
	}
	if inPlace() {
		return nil
	}
	damaged := work + "-damaged"
	defer os.RemoveAll(damaged)
	if err := os.Rename(dir, damaged); !inPlace() {
		return fmt.Errorf("replacing a damaged folder: %w", err)
	}
	return nil
}

func (c *Cache) putTemporary(fill func(dir string) error) (string, error) {
	if c == nil {
		return "", errors.New("there is no cache to keep it in")
	}
	dir, err := os.MkdirTemp("", "pinmirror-")
	if err != nil {
		return "", fmt.Errorf("making a temporary folder (TMPDIR says where): %w", err)
	}
	c.mu.Lock()
	c.temporary = append(c.temporary, dir)
	c.mu.Unlock()
	return dir, fill(dir)
}

// sumFolder returns a digest of a folder's name in the cache, and of its paths, files and links.
func sumFolder(name, dir string) (digest.Digest, error) {
	sum := digest.Canonical.Digester()
	fmt.Fprintf(sum.Hash(), "%q\n", name)
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		content, err := describe(path, entry)
		fmt.Fprintf(sum.Hash(), "%q %s %q\n", path[len(dir):], entry.Type(), content)
		return err
	})
	return sum.Digest(), err
}

// describe returns the digest of a file, or the target of a link.
func describe(path string, entry fs.DirEntry) (string, error) {
	if entry.Type()&fs.ModeSymlink != 0 {
		return os.Readlink(path)
	}
	if !entry.Type().IsRegular() {
		return "", nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	d, err := digest.FromReader(file)
	return d.String(), err
}
