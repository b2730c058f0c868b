package mirror

import (
	"context"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// CacheManifests returns a source that reads each manifest once, for a job that walks its images before it copies them.
func CacheManifests(source Source) Source { return &manifestCache{Source: source} }

type manifestCache struct {
	Source
	manifests memo.Map[ref.Ref, registry.Manifest]
}

func (s *manifestCache) Manifest(ctx context.Context, r ref.Ref) (registry.Manifest, error) {
	return s.manifests.Do(r, func() (registry.Manifest, error) { return s.Source.Manifest(ctx, r) })
}
