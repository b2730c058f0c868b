package oci

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// Add keeps an artifact that no registry has, with its blobs.
func (s *Store) Add(manifest registry.Manifest, blobs ...[]byte) {
	for _, blob := range blobs {
		s.blobs.Set(s.Cache.Put(blob), blob)
	}
	s.added.Set(manifest.Digest, manifest)
}

// Source is a [mirror.Source] that has what was added to a store, and reads no blob that the store has read.
type Source struct {
	mirror.Source
	store    *Store
	promises []promise
}

type promise struct {
	artifact ref.Ref
	keep     func(context.Context) error
}

// Over returns a source that takes all else from another.
func (s *Store) Over(base mirror.Source) *Source { return &Source{Source: base, store: s} }

// Expect says that no registry has an artifact. add is called if it is needed, and is to add it to the store.
// Expect must not be called once the source is in use.
func (s *Source) Expect(artifact ref.Ref, add func(context.Context) error) {
	var once sync.Once
	var err error
	s.promises = append(s.promises, promise{artifact, func(ctx context.Context) error {
		once.Do(func() { err = add(ctx) })
		return err
	}})
}

// isOwn reports whether no registry has r, which may also be a tag under which its signatures would be.
func (s *Source) isOwn(r ref.Ref) bool {
	subject, _, _ := strings.Cut(strings.Replace(r.Tag, "-", ":", 1), ".")
	isIt := func(d digest.Digest) bool {
		promised := func(p promise) bool { return p.artifact.Digest == d }
		return s.store.added.Get(d).Bytes != nil || slices.ContainsFunc(s.promises, promised)
	}
	return isIt(r.Digest) || isIt(digest.Digest(subject))
}

// Digest implements [mirror.Source].
func (s *Source) Digest(ctx context.Context, r ref.Ref) (digest.Digest, error) {
	if !s.isOwn(r) {
		return s.Source.Digest(ctx, r)
	}
	manifest, err := s.Manifest(ctx, r)
	return manifest.Digest, err
}

// Manifest implements [mirror.Source].
func (s *Source) Manifest(ctx context.Context, r ref.Ref) (registry.Manifest, error) {
	if !s.isOwn(r) {
		return s.Source.Manifest(ctx, r)
	}
	err := registry.ErrNotFound
	for _, p := range s.promises {
		if p.artifact.Digest == r.Digest && s.store.added.Get(r.Digest).Bytes == nil {
			err = p.keep(ctx)
		}
	}
	if manifest := s.store.added.Get(r.Digest); manifest.Bytes != nil {
		return manifest, nil
	}
	return registry.Manifest{}, err
}

// Referrers implements [mirror.Source].
func (s *Source) Referrers(ctx context.Context, subject ref.Ref) ([]v1.Descriptor, error) {
	if s.isOwn(subject) {
		return nil, nil
	}
	return s.Source.Referrers(ctx, subject)
}

// HasBlob implements [mirror.Source].
func (s *Source) HasBlob(ctx context.Context, repo ref.Repo, blob v1.Descriptor) (bool, error) {
	if data, err := s.blob(ctx, repo, blob.Digest); data != nil || err != nil {
		return data != nil, err
	}
	return s.Source.HasBlob(ctx, repo, blob)
}

// OpenBlob implements [mirror.Source].
func (s *Source) OpenBlob(ctx context.Context, read registry.BlobRead) (io.ReadCloser, error) {
	data, err := s.blob(ctx, read.Repo, read.Blob.Digest)
	switch {
	case err != nil:
		return nil, err
	case data == nil:
		return s.Source.OpenBlob(ctx, read)
	}
	return io.NopCloser(bytes.NewReader(data[min(read.Offset, int64(len(data))):])), nil
}

// blob returns nil for one that is to be read from a registry. A repair asks for a blob without its manifest.
func (s *Source) blob(ctx context.Context, repo ref.Repo, d digest.Digest) ([]byte, error) {
	var failed error
	for _, p := range s.promises {
		if p.artifact.Repo != repo || s.store.blobs.Get(d) != nil {
			continue
		}
		if err := p.keep(ctx); err != nil {
			failed = err
		}
	}
	if data := s.store.blobs.Get(d); data != nil {
		return data, nil
	}
	return nil, failed
}
