package chart

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	helm "helm.sh/helm/v4/pkg/chart/v2"
	helmutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/files/ignore"
)

// complete returns c with all its dependencies, as helm dependency build would leave it.
func (s *Store) complete(ctx context.Context, c *Chart, depth int) (*Chart, error) {
	if depth > MaxNesting {
		return nil, fmt.Errorf("dependencies are nested past the limit of %d", MaxNesting)
	}
	completed := *c
	completed.Fetched = s.fetchDependencies(ctx, c)
	for _, dependency := range c.Helm.Metadata.Dependencies {
		if completed.hasDependency(dependency) {
			continue
		}
		sub, err := s.dependency(ctx, c, dependency, depth+1)
		if err != nil {
			return nil, err
		}
		completed.subcharts = append(slices.Clip(completed.subcharts), sub.ReadOnly())
		if IsLocal(dependency) {
			completed.Fetched = append(completed.Fetched, sub.Fetched...)
		}
	}
	return &completed, nil
}

// dependenciesInFlight bounds memory. The client sets the pace.
const dependenciesInFlight = 8

// fetchDependencies gets those that c lacks from their repositories, without their own. An error is met again later.
func (s *Store) fetchDependencies(ctx context.Context, c *Chart) []Dependency {
	var lacking []Dependency
	committed := c.asCommitted()
	for i, dependency := range c.Helm.Metadata.Dependencies {
		if !IsLocal(dependency) && !committed.hasDependency(dependency) {
			lacking = append(lacking, Dependency{Parent: c, Index: i})
		}
	}
	return parallel.Map(dependenciesInFlight, lacking, func(d Dependency) Dependency {
		source := c.sourceOf(c.Helm.Metadata.Dependencies[d.Index])
		_, _ = s.getAlone(ctx, source)
		d.Origin = s.Locate(ctx, source)
		return d
	})
}

// asCommitted returns c without the subcharts that Git ignores. A controller that clones the chart must download those.
func (c *Chart) asCommitted() *Chart {
	committed := *c
	committed.subcharts = slices.DeleteFunc(slices.Clone(c.subcharts), func(sub *Chart) bool {
		return !c.Packed && ignore.ByGit(sub.PathOf(MetadataFile))
	})
	return &committed
}

func (c *Chart) sourceOf(dependency *helm.Dependency) Source {
	return Source{Repository: dependency.Repository, Name: dependency.Name, Version: c.lockedVersion(dependency)}
}

// hasDependency reports whether Helm would find a subchart for a dependency. It takes one
// of any version, unless the dependency has an alias or another one has the same name.
func (c *Chart) hasDependency(wanted *helm.Dependency) bool {
	anyVersion := wanted.Alias == "" && len(named(c.Helm.Metadata.Dependencies, wanted.Name)) == 1
	return slices.ContainsFunc(c.subcharts, func(sub *Chart) bool {
		fits := wanted.Version == "" || helmutil.IsCompatibleRange(wanted.Version, sub.Version())
		return sub.Name() == wanted.Name && (anyVersion || fits)
	})
}

func named(dependencies []*helm.Dependency, name string) []*helm.Dependency {
	return slices.DeleteFunc(slices.Clone(dependencies), func(d *helm.Dependency) bool {
		return d == nil || d.Name != name
	})
}

// lockedVersion returns the version that Chart.lock gives a dependency, or else the one that it asks for.
func (c *Chart) lockedVersion(wanted *helm.Dependency) string {
	if c.Helm.Lock == nil {
		return wanted.Version
	}
	// A lock has no aliases, but keeps the order of Chart.yaml.
	locked := named(c.Helm.Lock.Dependencies, wanted.Name)
	i := slices.Index(named(c.Helm.Metadata.Dependencies, wanted.Name), wanted)
	if i < len(locked) && helmutil.IsCompatibleRange(cmp.Or(wanted.Version, ">=0.0.0-0"), locked[i].Version) {
		return locked[i].Version
	}
	return wanted.Version
}

// IsLocal reports whether a dependency comes from no repository.
func IsLocal(dependency *helm.Dependency) bool {
	return dependency.Repository == "" || strings.HasPrefix(dependency.Repository, "file://")
}

func (s *Store) dependency(ctx context.Context, parent *Chart, dependency *helm.Dependency, depth int) (*Chart, error) {
	if folder, local := strings.CutPrefix(dependency.Repository, "file://"); local && !parent.Packed {
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(parent.Path, folder)
		}
		if err := fspath.Confine(parent.Path, folder); err != nil {
			return nil, err
		}
		sub, err := Load(folder)
		if err != nil {
			return nil, fmt.Errorf("reading the dependency %s: %v", folder, err) //nolint:errorlint // hides ErrNotChart
		}
		return s.complete(ctx, sub, depth)
	}
	return s.get(ctx, parent.sourceOf(dependency), depth)
}
