package input

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/pinmirror/pinmirror/internal/files/atomicfile"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/files/text"
	"github.com/pinmirror/pinmirror/mirror/mapping"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// RelocationsName is the file that says where a repository's references were relocated to.
// It does not end in .yaml, so that no controller takes it for a manifest.
const RelocationsName = "pinmirror.relocations"

const relocationsVersion = 1

const relocationsHeader = "# pinmirror traces the references that name these mirrors back to their sources. Commit this file.\n"

// Relocations is the content of that file.
type Relocations struct {
	Version int                `json:"relocationsVersion"`
	Mirrors []*RelocatedMirror `json:"mirrors"`

	// Path is where the file is, or would be.
	Path string `json:"-"`
}

// RelocatedMirror is one mirror that references name.
type RelocatedMirror struct {
	To      ref.Prefix     `json:"to"`
	Layout  mapping.Layout `json:"layout"`
	Sources []Relocated    `json:"sources"`
}

// Relocated is a source whose references name a mirror.
type Relocated struct {
	Repo ref.Repo `json:"name"`
	// URL is set for a chart from an HTTP repository.
	URL string `json:"url,omitempty"`
}

// Mapping returns where each source is in the mirror.
func (m *RelocatedMirror) Mapping() mapping.Mapping {
	return mapping.Mapping{To: m.To, Layout: m.Layout}
}

// ReadRelocations returns the nearest file of each input, once. For an input that has none, it is an empty one
// at the root of the repository.
func ReadRelocations(paths []string) ([]*Relocations, error) {
	var all []*Relocations
	for _, input := range paths {
		file, err := nearestRelocations(input)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", fspath.Display(file.Path), err)
		}
		if !slices.ContainsFunc(all, func(other *Relocations) bool { return other.Path == file.Path }) {
			all = append(all, file)
		}
	}
	return all, nil
}

func nearestRelocations(input string) (*Relocations, error) {
	file := &Relocations{}
	for _, dir := range foldersAbove(input) {
		file.Path = filepath.Join(dir, RelocationsName)
		data, err := text.ReadFile(file.Path)
		if !errors.Is(err, fs.ErrNotExist) {
			return file, cmp.Or(fspath.Confine(dir, file.Path), err, file.parse(data))
		}
	}
	return file, nil
}

func (r *Relocations) parse(data []byte) error {
	// The version is read first, since a newer format may have fields that this one refuses.
	var head struct {
		Version int `json:"relocationsVersion"`
	}
	switch err := yaml.Unmarshal(data, &head); {
	case err != nil:
		return err
	case head.Version < 1:
		return errors.New("it has no relocationsVersion")
	case head.Version > relocationsVersion:
		return fmt.Errorf("relocationsVersion %d is newer than this release reads (%d): upgrade pinmirror",
			head.Version, relocationsVersion)
	}
	if err := yaml.UnmarshalStrict(data, r); err != nil {
		return err
	}
	if slices.ContainsFunc(r.Mirrors, func(m *RelocatedMirror) bool { return m == nil || m.To.Host == "" }) {
		return errors.New(`each of its mirrors needs a "to"`)
	}
	return nil
}

// Add notes the sources that were relocated to a mirror, and reports whether any is new.
func (r *Relocations) Add(mirror mapping.Mapping, sources []Relocated) (changed bool) {
	i := slices.IndexFunc(r.Mirrors, func(m *RelocatedMirror) bool { return m.Mapping() == mirror })
	if i < 0 {
		i = len(r.Mirrors)
		r.Mirrors = append(r.Mirrors, &RelocatedMirror{To: mirror.To, Layout: mirror.Layout})
	}
	before := r.Mirrors[i].Sources
	after := slices.Concat(sources, before)
	slices.SortStableFunc(after, func(a, b Relocated) int { return ref.CompareRepos(a.Repo, b.Repo) })
	r.Mirrors[i].Sources = slices.CompactFunc(after, func(a, b Relocated) bool { return a.Repo == b.Repo })
	return !slices.Equal(before, r.Mirrors[i].Sources)
}

// Write saves the file.
func (r *Relocations) Write() error {
	r.Version = relocationsVersion
	data, err := yaml.Marshal(r)
	if err != nil {
		return err
	}
	return atomicfile.Write(r.Path, append([]byte(relocationsHeader), data...))
}
