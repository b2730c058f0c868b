// Package chart loads Helm charts from folders, archives and repositories, with their dependencies.
package chart

import (
	"fmt"
	"io/fs"
	"path/filepath"

	"helm.sh/helm/v4/pkg/chart/common"
	helm "helm.sh/helm/v4/pkg/chart/v2"
)

// Chart is a chart with its subcharts. Rendering does not change it.
type Chart struct {
	// Path is the chart's folder, or the archive or address that it came from.
	Path string
	// Packed says that the chart's files are not on disk, so they cannot be edited.
	Packed bool

	// Helm is the chart as Helm loads it, without its subcharts.
	Helm      *helm.Chart
	subcharts []*Chart
	// IgnoresValues is set if values.yaml does not count.
	IgnoresValues bool

	// Origin is set for a chart that was asked for in a repository.
	Origin Origin
	// Fetched are the dependencies that its charts folder lacks, and those of its file:// dependencies.
	Fetched []Dependency
}

// Dependency is an entry of a chart's dependencies that comes from a repository.
type Dependency struct {
	Parent *Chart
	// Index is its position in the parent's list.
	Index  int
	Origin Origin
}

// Name returns the name in Chart.yaml.
func (c *Chart) Name() string { return c.Helm.Name() }

// Version returns the version in Chart.yaml.
func (c *Chart) Version() string { return c.Helm.Metadata.Version }

// IsLibrary reports whether c only holds templates for other charts.
func (c *Chart) IsLibrary() bool { return c.Helm.Metadata.Type == "library" }

// PathOf returns the path by which users know one of the chart's files. In a packed chart that is the archive.
func (c *Chart) PathOf(name string) string {
	if c.Packed {
		return c.Path
	}
	return filepath.Join(c.Path, filepath.FromSlash(name))
}

// ReadOnly returns c as a chart whose files are not to be edited.
func (c *Chart) ReadOnly() *Chart {
	readOnly := &Chart{Path: c.Path, Packed: true, Helm: c.Helm, IgnoresValues: c.IgnoresValues}
	for _, sub := range c.subcharts {
		readOnly.subcharts = append(readOnly.subcharts, sub.ReadOnly())
	}
	return readOnly
}

// WithoutValues returns c as if its values.yaml were empty. Its subcharts keep theirs.
func (c *Chart) WithoutValues() *Chart {
	bare := *c
	bare.Helm = new(*c.Helm)
	bare.Helm.Values = map[string]any{}
	bare.IgnoresValues = true
	return &bare
}

// File returns the content of one of the chart's own files.
func (c *Chart) File(name string) ([]byte, error) {
	for _, file := range c.Helm.Raw {
		if file.Name == name {
			return file.Data, nil
		}
	}
	return nil, fmt.Errorf("the chart has no %s: %w", name, fs.ErrNotExist)
}

// Instance returns a chart tree for Helm to change. It records each chart in origins
// under its first file, which all copies of the chart share.
func (c *Chart) Instance(origins map[*common.File]*Chart) *helm.Chart {
	tree := *c.Helm
	tree.Metadata = new(*c.Helm.Metadata)
	tree.Metadata.Dependencies = nil
	for _, dependency := range c.Helm.Metadata.Dependencies {
		tree.Metadata.Dependencies = append(tree.Metadata.Dependencies, new(*dependency))
	}
	for _, sub := range c.subcharts {
		tree.AddDependency(sub.Instance(origins))
	}
	origins[tree.Raw[0]] = c
	return &tree
}
