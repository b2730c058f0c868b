// Package remote turns a Git revision, a file on a server or an OCI artifact into a read-only folder in the cache.
//
// Both the address and the content may be a stranger's. So an address cannot name a local file or give git an option,
// nothing in a download is run, and no link leads out of it. Each download has a .git folder, by which
// [fspath.Confine] keeps its charts and kustomizations inside it.
package remote

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/files/cache"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// Concurrency is the number of downloads that run at once.
const Concurrency = 12

// The limits of one download, and of one run.
const (
	maxBytes = 1 << 30
	maxFiles = 200_000

	maxDownloads  = 1000
	maxTotalBytes = 16 << 30
)

// ErrOffline says that something is not in the cache, and that the store may use no network.
var ErrOffline = advice.Attach(errors.New("this run uses no network, and the cache has no copy"),
	advice.Fetch.To("download it", ""))

// Store makes each download once. It is safe for concurrent use. A nil one has no downloads, and makes none.
type Store struct {
	Cache *cache.Cache
	// Client is nil in a run that uses no network. Names then stand for what they did in the last run that used it.
	Client *registry.Client
	// CacheFirst lets a name stand for what it did in the last run too, and asks the server only if the cache has no copy.
	CacheFirst bool
	// Mirrored are the commits and files of the last copy. CacheFirst takes no other, since the cache may be older.
	Mirrored []resolve.Remote
	// Skip names the manifests that the user leaves out.
	Skip scan.Patterns

	revisions memo.Map[Git, *Download]
	refs      memo.Map[string, refs] // by URL
	files     memo.Map[string, *Download]
	folders   memo.Map[string, string]

	bytes     atomic.Int64  // that this run has written
	slots     chan struct{} // one for each revision that is being fetched
	makeSlots sync.Once

	mu      sync.Mutex
	count   int
	names   map[string]string // by the path of a download
	remotes []resolve.Remote
}

// Download is something that was fetched.
type Download struct {
	// Path is the real path of its folder or, for a single file, of that file.
	Path string

	remote resolve.Remote
	moves  bool // its revision is a branch or a range
}

// Warnings names a revision that can move, at the place that asks for it.
func (d *Download) Warnings(at scan.Place) scan.Problems {
	if !d.moves {
		return nil
	}
	warning := scan.Problem{
		File: at.File, Line: at.Line, Warning: true,
		Image: fmt.Sprintf("%s@%s (now %.12s)", d.remote.URL, d.remote.Revision, d.remote.Commit),
		Cause: "the revision can move to a commit with other images", Fix: "name a tag or a commit",
	}
	if d.remote.Commit == "" {
		warning.Image = d.remote.URL
		warning.Cause = "the file seems to follow a branch or the newest release, so its images can change"
		warning.Fix = "name one version"
	}
	return scan.Problems{warning}
}

// Unread returns the site of manifests that could not be fetched.
func Unread(at *document.Node, rule, name string, err error) *scan.Site {
	site := scan.Unread(at, rule, name, "")
	site.SkipBecause(err)
	return site
}

// Skips reports whether the user leaves out the manifests with a name, which are then not to be fetched.
func (s *Store) Skips(name string) bool { return s != nil && s.Skip.Match(&scan.Site{Text: name}) }

// Remotes returns the Git revisions and the files that were read.
func (s *Store) Remotes() []resolve.Remote {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return resolve.MergeRemotes(nil, s.remotes)
}

// enter waits for a turn to run git, and returns the function that ends it.
func (s *Store) enter() (leave func()) {
	s.makeSlots.Do(func() { s.slots = make(chan struct{}, Concurrency) })
	s.slots <- struct{}{}
	return func() { <-s.slots }
}

// Wait returns when no git runs. After an interrupt, that leaves no process and no temporary folder behind.
func (s *Store) Wait() {
	for range Concurrency {
		defer s.enter()()
	}
}

// remember returns what lookUp does, and notes that for the runs that use no network.
// isEnough tells whether a noted value will do for [Store.CacheFirst].
func remember[T any](s *Store, name string, isEnough func(T) bool, lookUp func() (T, error)) (value T, err error) {
	if s.Client == nil || s.CacheFirst {
		noted := s.Cache.Recall(name, &value)
		switch {
		case noted && (s.Client == nil || isEnough(value)):
			return value, nil
		case s.Client == nil:
			return value, ErrOffline
		}
	}
	if value, err = lookUp(); err == nil {
		s.Cache.Note(name, value)
	}
	return value, err
}

// isCurrent reports whether the cache has a folder, and the last copy took nothing else for its URL and revision.
func (s *Store) isCurrent(key string, remote resolve.Remote) bool {
	_, cached := s.Cache.Folder(key)
	return cached && !slices.ContainsFunc(s.Mirrored, func(other resolve.Remote) bool {
		return other.URL == remote.URL && other.Revision == remote.Revision && other != remote
	})
}

func (s *Store) countDownload() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count++
	if s.count > maxDownloads {
		return fmt.Errorf("the inputs lead to more than the limit of %d downloads", maxDownloads)
	}
	return nil
}

// folder returns the real path of the folder for a key, whose content never changes. fill writes it if it is absent.
func (s *Store) folder(key string, fill func(*tree) error) (string, error) {
	return s.folders.Do(key, func() (dir string, err error) {
		dir, found := s.Cache.Folder(key)
		switch {
		case found:
		case s.Client == nil:
			err = ErrOffline
		default:
			dir, err = s.Cache.PutFolder(key, func(dir string) error { return writeTree(dir, &s.bytes, fill) })
		}
		return fspath.Real(dir), err
	})
}

// add records a download under the name that messages give it.
func (s *Store) add(d *Download, name string) *Download {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.names == nil {
		s.names = map[string]string{}
	}
	// Two revisions may be one commit. Each run must choose the same name.
	if other, named := s.names[d.Path]; !named || name < other {
		s.names[d.Path] = name
	}
	if d.remote.URL != "" {
		s.remotes = append(s.remotes, d.remote)
	}
	return d
}
