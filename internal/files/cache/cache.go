// Package cache keeps what was fetched, so that a later run needs no network.
//
// Content is stored by its digest, and is verified when it is read. Notes say what a name stood for.
// Each entry appears by one rename, so runs can share a cache and can be killed.
// A cache that cannot be written fails no run: the next run only fetches again.
package cache

import (
	_ "crypto/sha256" // for package digest
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
)

// Marker is the name of a file at the top of every cache. Backup programs know it too.
const Marker = "CACHEDIR.TAG"

// abandonedAfter is the age at which an unfinished entry must be that of a killed run.
const abandonedAfter = 24 * time.Hour

// Cache is safe for concurrent use. The zero value keeps nothing for later runs.
// So does nil, which cannot take folders.
type Cache struct {
	// Dir is made when something is first stored.
	Dir string

	prepare    sync.Once
	prepareErr error

	mu        sync.Mutex
	temporary []string // folders that Dir could not take
}

// User returns the cache in the user's cache folder. It touches no file.
func User() *Cache {
	dir, err := os.UserCacheDir()
	if err != nil {
		return new(Cache)
	}
	return &Cache{Dir: filepath.Join(dir, "pinmirror")}
}

// Put stores content, and returns its digest.
func (c *Cache) Put(data []byte) digest.Digest {
	d := digest.FromBytes(data)
	c.write("blobs", d, data)
	return d
}

// Get returns the content that has a digest. Damaged content counts as absent.
func (c *Cache) Get(d digest.Digest) ([]byte, bool) {
	if !c.exists() || d.Validate() != nil {
		return nil, false
	}
	data, err := os.ReadFile(c.path("blobs", d))
	if err != nil || d.Algorithm().FromBytes(data) != d {
		return nil, false
	}
	return data, true
}

// Note stores a value as JSON, in place of the last one with that name. The name itself is not stored.
func (c *Cache) Note(name string, value any) {
	if data, err := json.Marshal(value); err == nil {
		c.write("notes", digest.FromString(name), data)
	}
}

// Recall decodes the last note with a name into value, and reports whether there is one.
func (c *Cache) Recall(name string, value any) bool {
	if !c.exists() {
		return false
	}
	data, err := os.ReadFile(c.path("notes", digest.FromString(name)))
	return err == nil && json.Unmarshal(data, value) == nil
}

// Close removes the folders that were kept only for this run.
func (c *Cache) Close() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, dir := range c.temporary {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	c.temporary = nil
	return err
}

func (c *Cache) exists() bool { return c != nil && c.Dir != "" }

func (c *Cache) path(section string, d digest.Digest) string {
	return filepath.Join(c.Dir, section, d.Encoded())
}

// write does not sync, since a reader notices an entry that a crash has cut short.
func (c *Cache) write(section string, key digest.Digest, data []byte) {
	work, err := c.newWorkFolder()
	if err != nil {
		return
	}
	defer os.RemoveAll(work)
	file := filepath.Join(work, "file")
	if os.WriteFile(file, data, 0o600) == nil {
		_ = os.Rename(file, c.path(section, key)) // the next run fetches it again
	}
}

// newWorkFolder returns an empty folder, from which a rename reaches the rest of the cache.
func (c *Cache) newWorkFolder() (string, error) {
	if !c.exists() {
		return "", errors.New("there is no cache folder")
	}
	c.prepare.Do(func() { c.prepareErr = c.makeFolders() })
	if c.prepareErr != nil {
		return "", c.prepareErr
	}
	return os.MkdirTemp(filepath.Join(c.Dir, "work"), "")
}

func (c *Cache) makeFolders() error {
	for _, section := range []string{"blobs", "notes", "folders", "work"} {
		if err := os.MkdirAll(filepath.Join(c.Dir, section), 0o700); err != nil {
			return err
		}
	}
	c.removeAbandoned()
	return os.WriteFile(filepath.Join(c.Dir, Marker), []byte("Signature: 8a477f597d28d172789f06886806bc55\n"), 0o600)
}

func (c *Cache) removeAbandoned() {
	work := filepath.Join(c.Dir, "work")
	entries, _ := os.ReadDir(work)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.RemoveAll(filepath.Join(work, entry.Name())) // the next run tries again
		}
	}
}
