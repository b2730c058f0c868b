// Package oci looks up the charts and other artifacts that controllers fetch.
//
// Each is looked up once in a job, so the digest that is scanned is the one that is copied.
// What was fetched is kept in the user's cache, for the jobs that use no network.
package oci

import (
	"context"
	"errors"
	"fmt"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/files/cache"
	"github.com/pinmirror/pinmirror/mirror/mapping"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// ErrOffline says that something is not in the cache, and that the store may use no network.
var ErrOffline = advice.Attach(errors.New("it is in a repository, and this run uses no network"),
	advice.Fetch.To("download it", ""))

// Artifact is one version of a chart or of another artifact.
type Artifact struct {
	// Ref has the repository as it was asked for, the digest, and the tag. It has no tag if it was asked for by digest.
	Ref      ref.Ref
	Manifest registry.Manifest
	// URL is set for a chart that was made from an HTTP repository, or from an archive's address.
	URL string

	from ref.Repo // which has its blobs
}

// Store looks up artifacts. It is safe for concurrent use, and the zero value finds nothing.
type Store struct {
	// Client is nil in a job that uses no network.
	Client *registry.Client
	Cache  *cache.Cache
	// Relocation leads from a repository in a mirror to its source, which is asked in its place.
	Relocation *mapping.Relocation
	// MirrorFirst asks the source only if the mirror has no answer or, for what is not relocated, the cache has none.
	MirrorFirst bool

	artifacts memo.Map[request, Artifact]
	tags      memo.Map[ref.Repo, []string]
	reads     memo.Map[ref.Ref, []byte]
	blobs     memo.Table[digest.Digest, []byte]
	added     memo.Table[digest.Digest, registry.Manifest]
}

type request struct {
	Repo    ref.Repo
	Version Version
}

func (r request) noteName() string {
	return fmt.Sprintf("artifact %s %s %q", r.Repo, r.Version, r.Version.Filter)
}

// note is what a request stood for.
type note struct {
	Tag, MediaType, URL string
	Digest              digest.Digest
}

// Resolve returns the artifact that a controller gets from a repository.
func (s *Store) Resolve(ctx context.Context, repo ref.Repo, version Version) (Artifact, error) {
	return s.artifacts.Do(request{repo, version}, func() (Artifact, error) {
		if s.Client == nil {
			return s.Recall(repo, version)
		}
		if s.PrefersCache(repo) {
			if found, err := s.Recall(repo, version); err == nil {
				return found, nil
			}
		}
		if found, ok := s.InMirror(ctx, repo, version); ok {
			return found, nil
		}
		found, err := s.lookUp(ctx, s.Relocation.Source(repo), version)
		if err != nil {
			return Artifact{}, err
		}
		found.Ref.Repo = repo
		s.Remember(version, found)
		return found, nil
	})
}

// PrefersCache reports whether MirrorFirst is set, and a repository is not relocated.
func (s *Store) PrefersCache(repo ref.Repo) bool {
	return s.MirrorFirst && s.Relocation.Source(repo) == repo
}

// InMirror returns the mirror's answer for a relocated repository, if MirrorFirst is set and there is one.
func (s *Store) InMirror(ctx context.Context, repo ref.Repo, version Version) (Artifact, bool) {
	if !s.MirrorFirst || s.Relocation.Source(repo) == repo {
		return Artifact{}, false
	}
	found, err := s.lookUp(ctx, repo, version)
	return found, err == nil
}

func (s *Store) lookUp(ctx context.Context, repo ref.Repo, version Version) (Artifact, error) {
	name, err := s.choose(ctx, repo, version)
	if err != nil {
		return Artifact{}, err
	}
	manifest, err := s.manifest(ctx, name)
	return Artifact{Ref: name.WithDigest(manifest.Digest), Manifest: manifest, from: repo}, err
}

// manifest first asks for the digest alone, which no registry counts as a pull.
func (s *Store) manifest(ctx context.Context, name ref.Ref) (registry.Manifest, error) {
	var last note
	if s.Cache.Recall(request{name.Repo, Version{Digest: name.Digest, Tag: name.Tag}}.noteName(), &last) {
		now, err := s.Client.Digest(ctx, name)
		if err != nil {
			return registry.Manifest{}, err
		}
		if data, found := s.Cache.Get(now); found && now == last.Digest {
			return registry.ParseManifest(data, last.MediaType, now)
		}
	}
	return s.Client.Manifest(ctx, name)
}

// Remember notes what a version stands for. It is noted under the artifact's name in
// the mirror too, since a later job may read a relocated tree and know of no mirror.
func (s *Store) Remember(version Version, found Artifact) {
	if s.Cache.Put(found.Manifest.Bytes) != found.Ref.Digest {
		return
	}
	repo := found.Ref.Repo
	value := note{Tag: found.Ref.Tag, MediaType: found.Manifest.MediaType, URL: found.URL, Digest: found.Ref.Digest}
	for name := range map[ref.Repo]bool{repo: true, s.Relocation.Source(repo): true, s.Relocation.Place(repo): true} {
		s.Cache.Note(request{name, version}.noteName(), value)
	}
}

// Recall returns what a version stood for when it was last fetched, or [ErrOffline].
func (s *Store) Recall(repo ref.Repo, version Version) (Artifact, error) {
	source := s.Relocation.Source(repo)
	var last note
	known := s.Cache.Recall(request{source, version}.noteName(), &last) ||
		s.Cache.Recall(request{repo, version}.noteName(), &last)
	data, cached := s.Cache.Get(last.Digest)
	if !known || !cached {
		return Artifact{}, ErrOffline
	}
	manifest, err := registry.ParseManifest(data, last.MediaType, last.Digest)
	name := ref.Ref{Repo: repo, Tag: last.Tag, Digest: last.Digest}
	return Artifact{Ref: name, Manifest: manifest, URL: last.URL, from: source}, err
}

// Blob returns one of an artifact's blobs, unless it has more bytes than limit.
func (s *Store) Blob(ctx context.Context, of Artifact, blob v1.Descriptor, limit int64) ([]byte, error) {
	if data := s.blobs.Get(blob.Digest); data != nil && int64(len(data)) <= limit {
		return data, nil
	}
	return s.reads.Do(of.from.At(blob.Digest), func() (data []byte, err error) {
		data, cached := s.Cache.Get(blob.Digest)
		switch {
		case cached && int64(len(data)) <= limit:
		case s.Client == nil:
			return nil, ErrOffline
		default:
			if data, err = s.Client.ReadBlob(ctx, of.from, blob, limit); err != nil {
				return nil, err
			}
			s.Cache.Put(data)
		}
		s.blobs.Set(blob.Digest, data)
		return data, nil
	})
}
