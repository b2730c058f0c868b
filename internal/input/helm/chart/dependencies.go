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

	"github.com/pinmirror/pinmirror/internal/files/fspath"
)

// complete returns c with all its dependencies, as helm dependency build would leave it.
func (s *Store) complete(ctx context.Context, c *Chart, depth int) (*Chart, error) {
	if depth > MaxNesting {
		return nil, fmt.Errorf("dependencies are nested past the limit of %d", MaxNesting)
	}
	completed := *c
	for i, dependency := range c.Helm.Metadata.Dependencies {
		if completed.hasDependency(dependency) {
			continue
		}
		sub, err := s.dependency(ctx, c, dependency, depth+1)
		if err != nil {
			return nil, err
		}
		completed.subcharts = append(slices.Clip(completed.subcharts), sub.ReadOnly())
		fetched := []Dependency{{Parent: c, Index: i, Origin: sub.Origin}}
		if isLocal(dependency) {
			fetched = sub.Fetched
		}
		completed.Fetched = slices.Concat(completed.Fetched, fetched)
	}
	return &completed, nil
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

func isLocal(dependency *helm.Dependency) bool {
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
	source := Source{Repository: dependency.Repository, Name: dependency.Name, Version: parent.lockedVersion(dependency)}
	return s.get(ctx, source, depth)
}
