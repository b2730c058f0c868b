// Package resolve turns tags into digests, and records them in a lock file.
//
// [All] asks a [Source]: a registry client for what the tags mean now, or a
// [Lock] for what they meant when it was written.
package resolve

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"github.com/pinmirror/pinmirror/resolve/ref"
)

// lookupsInFlight bounds memory only. A registry client sets the pace for each host.
const lookupsInFlight = 1024

// Source tells which manifest a tag names.
type Source interface {
	// Digest returns the top-level digest of a tag: that of the index, for a multi-platform image.
	Digest(ctx context.Context, tag ref.Ref) (digest.Digest, error)
}

// Result is a tag's digest, or why there is none.
type Result struct {
	Digest digest.Digest
	Err    error
}

// Results holds one result for each tag.
type Results map[ref.Ref]Result

// Of returns the result for the tag of r, whatever digest r has.
func (rs Results) Of(r ref.Ref) (digest.Digest, error) {
	result, ok := rs[r.ByTag()]
	if !ok {
		return "", fmt.Errorf("%s was not looked up", r.ByTag())
	}
	return result.Digest, result.Err
}

// All looks up the tags of refs concurrently, each once. One that fails does not stop the others.
func All(ctx context.Context, source Source, refs []ref.Ref) Results {
	if lock, ok := source.(*Lock); ok {
		source = lock.index()
	}
	var (
		mu      sync.Mutex
		results = Results{}
		lookups errgroup.Group
	)
	lookups.SetLimit(lookupsInFlight)
	for _, tag := range distinctTags(refs) {
		lookups.Go(func() error {
			d, err := source.Digest(ctx, tag)
			if err != nil {
				err = fmt.Errorf("resolving %s: %w", tag, err)
			}
			mu.Lock()
			defer mu.Unlock()
			results[tag] = Result{d, err}
			return nil
		})
	}
	_ = lookups.Wait() // each error is in its result
	return results
}

// distinctTags has the order of [Distinct], so the tags that a copy needs first are looked up first.
func distinctTags(refs []ref.Ref) []ref.Ref {
	tags := make([]ref.Ref, len(refs))
	for i, r := range refs {
		tags[i] = r.ByTag()
	}
	slices.SortFunc(tags, ref.Compare)
	return slices.Compact(tags)
}
