// Package layers reads the files of images, and derives new images from them by adding layers.
//
// A [Store] wraps a source of images. It serves what was read or derived
// through it, so that a copy takes those from here and all else from the source.
package layers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// LocalHost names the images that come from no registry. The name is reserved, and a store never looks it up.
const LocalHost = "local.invalid"

// ErrNotInSource is the error for a derived image that another run made.
var ErrNotInSource = advice.Attach(errors.New("pinmirror built it, so no source has it"),
	advice.Catalog.To("build it again", ""))

// Store is a [mirror.Source]. It keeps blobs in temporary files until it is closed.
type Store struct {
	source mirror.Source

	manifests memo.Table[digest.Digest, registry.Manifest]
	derived   memo.Table[digest.Digest, bool]
	bases     memo.Table[digest.Digest, ref.Ref]
	blobs     memo.Table[digest.Digest, string]   // paths
	baseRepos memo.Table[digest.Digest, ref.Repo] // where the source has the layers of derived images
	fetching  memo.Map[digest.Digest, *sync.Mutex]

	keptLayers atomic.Int64 // bytes

	makeDir sync.Once
	dir     string // of the temporary files
	dirErr  error

	mu      sync.Mutex
	layouts []string
}

// NewStore returns an empty store over a source.
func NewStore(source mirror.Source) *Store { return &Store{source: source} }

// MarkDerived says that images were made by another run, so that the source is never asked about them.
func (s *Store) MarkDerived(images ...ref.Ref) {
	for _, image := range images {
		s.derived.Set(image.Digest, true)
	}
}

// BaseOf returns the image that this store has derived an image from, or the zero value.
func (s *Store) BaseOf(derived ref.Ref) ref.Ref { return s.bases.Get(derived.Digest) }

// IsDerived reports whether r is a derived image, or one of the tags under which its signatures would be.
func (s *Store) IsDerived(r ref.Ref) bool {
	subject, _, _ := strings.Cut(strings.Replace(r.Tag, "-", ":", 1), ".")
	return r.Repo.Host == LocalHost || s.derived.Get(r.Digest) || s.derived.Get(digest.Digest(subject))
}

// Digest implements [mirror.Source].
func (s *Store) Digest(ctx context.Context, r ref.Ref) (digest.Digest, error) {
	if !s.IsDerived(r) {
		return s.source.Digest(ctx, r)
	}
	if !r.Pinned() {
		return "", registry.ErrNotFound
	}
	m, err := s.Manifest(ctx, r)
	return m.Digest, err
}

// Manifest implements [mirror.Source].
func (s *Store) Manifest(ctx context.Context, r ref.Ref) (registry.Manifest, error) {
	m := s.manifests.Get(r.Digest)
	switch {
	case m.Bytes != nil:
		return m, nil
	case !s.IsDerived(r):
		return s.source.Manifest(ctx, r)
	case r.Pinned():
		return m, ErrNotInSource
	}
	return m, registry.ErrNotFound
}

// Referrers implements [mirror.Source].
func (s *Store) Referrers(ctx context.Context, subject ref.Ref) ([]v1.Descriptor, error) {
	if s.IsDerived(subject) {
		return nil, nil
	}
	return s.source.Referrers(ctx, subject)
}

// HasBlob implements [mirror.Source].
func (s *Store) HasBlob(ctx context.Context, repo ref.Repo, blob v1.Descriptor) (bool, error) {
	path, repo := s.locate(repo, blob.Digest)
	if path != "" || repo.Host == LocalHost {
		return path != "", nil
	}
	return s.source.HasBlob(ctx, repo, blob)
}

// OpenBlob implements [mirror.Source].
func (s *Store) OpenBlob(ctx context.Context, read registry.BlobRead) (io.ReadCloser, error) {
	var path string
	path, read.Repo = s.locate(read.Repo, read.Blob.Digest)
	switch {
	case path == "" && read.Repo.Host == LocalHost:
		return nil, fmt.Errorf("blob %s: %w", read.Blob.Digest, registry.ErrNotFound)
	case path == "":
		return s.source.OpenBlob(ctx, read)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if _, err := file.Seek(read.Offset, io.SeekStart); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// locate returns the file that holds a blob, or else the repository to ask for it.
func (s *Store) locate(repo ref.Repo, blob digest.Digest) (string, ref.Repo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if path := s.blobs.Get(blob); path != "" {
		return path, repo
	}
	for _, dir := range s.layouts {
		if _, err := os.Stat(layoutPath(dir, blob)); err == nil {
			return layoutPath(dir, blob), repo
		}
	}
	return "", cmp.Or(s.baseRepos.Get(blob), repo)
}

func layoutPath(dir string, d digest.Digest) string {
	return filepath.Join(dir, v1.ImageBlobsDir, d.Algorithm().String(), d.Encoded())
}

// fetch returns a file with a blob, checked against its digest. near may be nil.
func (s *Store) fetch(ctx context.Context, repo ref.Repo, blob v1.Descriptor, near *Nearby) (string, error) {
	defer s.lockBlob(blob.Digest)()
	return s.download(ctx, repo, blob, near)
}

// lockBlob makes others wait for a blob, in whichever repository they find it.
func (s *Store) lockBlob(blob digest.Digest) (unlock func()) {
	lock := memo.At(&s.fetching, blob)
	lock.Lock()
	return lock.Unlock
}

// download is fetch for a caller that has locked the blob.
func (s *Store) download(ctx context.Context, repo ref.Repo, blob v1.Descriptor, near *Nearby,
) (path string, err error) {
	if path = s.blobs.Get(blob.Digest); path != "" {
		return path, nil
	}
	if near != nil {
		if path, err = s.save(ctx, near.Source, registry.BlobRead{Repo: near.Repo, Blob: blob}); err == nil {
			return path, nil
		}
	}
	const attempts = 4
	for attempt := range attempts {
		path, err = s.save(ctx, s, registry.BlobRead{Repo: repo, Blob: blob, OneStream: attempt > 1})
		if !errors.Is(err, registry.ErrCorrupt) {
			break
		}
	}
	return path, err
}

func (s *Store) save(ctx context.Context, source mirror.Source, read registry.BlobRead) (string, error) {
	body, err := source.OpenBlob(ctx, read)
	if err != nil {
		return "", err
	}
	defer body.Close()
	path, err := s.SaveTemp(registry.Verify(body, read.Blob))
	if err == nil {
		s.blobs.Set(read.Blob.Digest, path)
	}
	return path, err
}
