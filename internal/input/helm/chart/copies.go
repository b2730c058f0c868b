package chart

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/input/oci"
)

// AddCopies loads a local copy: a chart's folder, an archive, or a folder of archives.
func (s *Store) AddCopies(name string) error {
	names := []string{name}
	if _, err := os.Stat(filepath.Join(name, MetadataFile)); err != nil {
		if archives := archivesIn(name); len(archives) > 0 {
			names = archives
		}
	}
	results := parallel.Map(runtime.GOMAXPROCS(0), names, func(name string) loaded {
		c, err := Load(name)
		return loaded{c, err}
	})
	for i, each := range results {
		if each.err != nil {
			return fmt.Errorf("reading the chart %s: %w", names[i], each.err)
		}
		s.Copies = append(s.Copies, each.chart)
	}
	return nil
}

type loaded struct {
	chart *Chart
	err   error
}

func archivesIn(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // Load reports what is wrong with it
	for _, entry := range entries {
		if isArchive(entry.Name()) {
			names = append(names, filepath.Join(dir, entry.Name()))
		}
	}
	return names
}

// Copy returns the local copy of a chart, or nil.
func (s *Store) Copy(source Source) *Chart {
	if source.Name == "" {
		isIt := func(c *Chart) bool { return c.Name()+"-"+c.Version()+".tgz" == source.String() }
		if i := slices.IndexFunc(s.Copies, isIt); i >= 0 {
			return s.Copies[i]
		}
	}
	local, _ := best(s.copiesOf(source), (*Chart).Version, oci.VersionOf(source.Version))
	return local
}

// copiesOf also knows a chart by the name that a mirror with a flat layout gives it.
func (s *Store) copiesOf(source Source) []*Chart {
	names := []string{source.Name}
	if from, err := findRepository(source.Repository); err == nil && len(s.Copies) > 0 {
		repo, _ := from.repoOf(source.Name)
		names = append(names, path.Base(s.Artifacts.Relocation.Source(repo).Path))
	}
	return slices.DeleteFunc(slices.Clone(s.Copies), func(c *Chart) bool { return !slices.Contains(names, c.Name()) })
}

func (s *Store) mentionCopy(source Source, err error) error {
	if copies := s.copiesOf(source); errors.Is(err, oci.ErrOffline) && len(copies) > 0 {
		return fmt.Errorf("%w (the local copy is version %s)", err, copies[0].Version())
	}
	return err
}
