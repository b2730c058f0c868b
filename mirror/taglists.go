package mirror

import (
	"context"
	"errors"
	"sync"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// TagLister is a [Store] that can list tags. [Copy] and [Verify] then send it far fewer requests.
// A type that wraps a [registry.Client] without embedding it should pass this method on.
type TagLister interface {
	// Tags returns the tags of a repository, or [registry.ErrNotFound].
	Tags(ctx context.Context, repo ref.Repo) ([]string, error)
}

// listedSource looks up tags in one list for each repository, and asks only about those that are there.
// A job with many small images is limited by how many requests the mirror can take.
type listedSource struct {
	Source
	lister  TagLister
	lists   memo.Map[ref.Repo, map[string]bool]
	written sync.Map // tags that are newer than the lists
}

// WithTagLists returns a mirror to read for one run, which takes far fewer requests to search for signatures.
// It does not suit a pull-through cache, which lists only what it has cached.
func WithTagLists(store Source) Source {
	if lister, ok := store.(TagLister); ok {
		return &listedSource{Source: store, lister: lister}
	}
	return store
}

// listedTarget also answers a copy's other questions from those lists.
type listedTarget struct {
	Store
	listed *listedSource
}

// targetWithTagLists returns a store to use for one run.
func targetWithTagLists(target Store) Store {
	if listed, ok := WithTagLists(target).(*listedSource); ok {
		return listedTarget{target, listed}
	}
	return target
}

// list returns the tags that a repository had when it was first asked, or nil if it cannot list them.
func (l *listedSource) list(ctx context.Context, repo ref.Repo) map[string]bool {
	list, _ := l.lists.Do(repo, func() (map[string]bool, error) {
		tags, err := l.lister.Tags(ctx, repo)
		if err != nil && !errors.Is(err, registry.ErrNotFound) {
			return nil, err
		}
		list := make(map[string]bool, len(tags))
		for _, tag := range tags {
			list[tag] = true
		}
		return list, nil
	})
	return list
}

func (l *listedSource) absent(ctx context.Context, r ref.Ref) bool {
	if _, written := l.written.Load(r); written || r.Pinned() {
		return false
	}
	list := l.list(ctx, r.Repo)
	return list != nil && !list[r.Tag]
}

func (l *listedSource) Digest(ctx context.Context, r ref.Ref) (digest.Digest, error) {
	if l.absent(ctx, r) {
		return "", registry.ErrNotFound
	}
	return l.Source.Digest(ctx, r)
}

func (l listedTarget) Digest(ctx context.Context, r ref.Ref) (digest.Digest, error) {
	return l.listed.Digest(ctx, r)
}

func (l listedTarget) Manifest(ctx context.Context, r ref.Ref) (registry.Manifest, error) {
	if l.listed.absent(ctx, r) {
		return registry.Manifest{}, registry.ErrNotFound
	}
	return l.Store.Manifest(ctx, r)
}

// HasBlob assumes that a repository without tags has no small blobs. At worst, one is sent again.
func (l listedTarget) HasBlob(ctx context.Context, repo ref.Repo, blob v1.Descriptor) (bool, error) {
	if list := l.listed.list(ctx, repo); list != nil && len(list) == 0 && blob.Size <= registry.SmallBlob {
		return false, nil
	}
	return l.Store.HasBlob(ctx, repo, blob)
}

func (l listedTarget) PutManifest(ctx context.Context, r ref.Ref, m registry.Manifest) error {
	if !r.Pinned() {
		l.listed.written.Store(r, true)
	}
	return l.Store.PutManifest(ctx, r, m)
}
