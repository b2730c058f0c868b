package chart

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"path"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/input/oci"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// Source names a chart in a repository.
type Source struct {
	// Repository is an http or https URL, or a path in an OCI registry, with or without oci://.
	// Without a Name, it is the address of an archive.
	Repository string
	Name       string
	// Version may be a range, which stands for its highest version. Empty is any release.
	Version string
	// Selected, if it is set, is how Version is to be read in a registry.
	Selected oci.Version
}

// String returns the chart's name and version.
func (s Source) String() string {
	return strings.TrimSpace(cmp.Or(s.Name, path.Base(withoutSecrets(s.Repository))) + " " + s.Version)
}

// Store gets charts, each once. It is safe for concurrent use.
type Store struct {
	// Artifacts has the client, the cache and the mirrors. It is the store of all that a job fetches from registries.
	Artifacts oci.Store
	// Copies are local charts, which are used in place of those with the same name and version.
	Copies []*Chart
	// Connect returns a client like that of Artifacts, for a repository that has TLS settings of its own.
	Connect func(*tls.Config) (*registry.Client, error)
	// Copying says that the job copies the charts, so that each needs a digest.
	Copying bool

	charts  memo.Map[Source, *Chart]
	origins memo.Map[Source, Origin]
	indexes memo.Map[string, *index]
	packed  memo.Map[string, oci.Artifact] // by the address of the archive
	clients memo.Map[tlsSettings, *registry.Client]

	provenanceErrs memo.Table[digest.Digest, error]
}

// Get returns a chart from its local copy, its repository or the cache.
func (s *Store) Get(ctx context.Context, source Source) (*Chart, error) {
	return s.get(ctx, source, 0)
}

func (s *Store) get(ctx context.Context, source Source, depth int) (*Chart, error) {
	c, err := s.getAlone(ctx, source)
	if err != nil {
		return nil, fmt.Errorf("getting the chart %s: %w", source, err)
	}
	return s.complete(ctx, c, depth)
}

// getAlone returns a chart without the dependencies that it lacks.
func (s *Store) getAlone(ctx context.Context, source Source) (*Chart, error) {
	return s.charts.Do(source, func() (*Chart, error) {
		origin := s.Locate(ctx, source)
		c, err := s.load(ctx, source, origin)
		if err != nil {
			return nil, s.mentionCopy(source, err)
		}
		c.Origin = origin
		return c, nil
	})
}

// load prefers what is copied to the mirror, since that is what the cluster will install.
func (s *Store) load(ctx context.Context, source Source, origin Origin) (*Chart, error) {
	if local := s.Copy(source); local != nil && (local.Packed || !origin.Ref.Pinned()) {
		return new(*local), nil
	}
	if origin.Err != nil {
		return nil, origin.Err
	}
	tgz, err := s.layer(ctx, origin.Artifact, chartLayers...)
	if err != nil {
		return nil, err
	}
	if tgz == nil {
		return nil, fmt.Errorf("%s is not a Helm chart", origin.Ref.ByTag())
	}
	return LoadArchive(source.String(), bytes.NewReader(tgz))
}

// Open is [Load], and gets the dependencies that the chart's charts folder lacks.
func (s *Store) Open(ctx context.Context, name string) (*Chart, error) {
	c, err := Load(name)
	if err != nil {
		return nil, err
	}
	return s.complete(ctx, c, 0)
}

// best returns the candidate whose version is the one wanted, else the highest in that range.
func best[T any](candidates []T, versionOf func(T) string, wanted string) (chosen T, found bool) {
	var highest *semver.Version
	constraint, err := semver.NewConstraint(cmp.Or(wanted, "*"))
	for _, candidate := range candidates {
		if versionOf(candidate) == wanted {
			return candidate, true
		}
		version, _ := semver.NewVersion(versionOf(candidate))
		inRange := err == nil && version != nil && constraint.Check(version)
		if inRange && (highest == nil || version.GreaterThan(highest)) {
			chosen = candidate
			highest = version
		}
	}
	return chosen, highest != nil
}
