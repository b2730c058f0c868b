// Package mapping says where in a mirror each source repository goes. It does no I/O.
package mapping

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Layout is how source repositories are arranged below a mirror's prefix.
type Layout int

// The layouts, each shown with the place of quay.io/a/b.
const (
	LayoutHost     Layout = iota // <to>/quay.io/a/b
	LayoutOCMirror               // <to>/a/b
	LayoutFlat                   // <to>/quay.io-a-b
)

var layoutNames = []string{"host", "oc-mirror", "flat"}

// String returns the layout's name.
func (l Layout) String() string { return layoutNames[l] }

// MarshalText returns l as String does.
func (l Layout) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads a layout's name.
func (l *Layout) UnmarshalText(text []byte) error {
	i := slices.Index(layoutNames, string(text))
	if i < 0 {
		return fmt.Errorf("choose one of %s", strings.Join(layoutNames, ", "))
	}
	*l = Layout(i)
	return nil
}

// Mapping says where in a mirror each source repository goes.
type Mapping struct {
	To     ref.Prefix
	Layout Layout

	paths *map[ref.Repo]string // a pointer, so that mappings can be compared
}

// WithPaths returns a mapping in which some repositories do not follow the layout. Each has its own path below To.
func (m Mapping) WithPaths(paths map[ref.Repo]string) Mapping {
	m.paths = nil
	if len(paths) > 0 {
		m.paths = &paths
	}
	return m
}

func (m Mapping) ownPath(source ref.Repo) string {
	if m.paths == nil {
		return ""
	}
	return (*m.paths)[source]
}

// A path has no colons or brackets. No host name has an underscore, so a port spelt with one is unambiguous.
var hostAsPath = strings.NewReplacer("[", "ip", "]", "", ":", "_")

// Repo returns the mirror's repository for a source repository.
func (m Mapping) Repo(source ref.Repo) ref.Repo {
	if path := m.ownPath(source); path != "" {
		return m.To.Repo(path)
	}
	below := hostAsPath.Replace(source.Host) + "/" + source.Path
	switch m.Layout {
	case LayoutHost:
	case LayoutOCMirror:
		below = source.Path
	case LayoutFlat:
		below = strings.ReplaceAll(below, "/", "-")
	}
	return m.To.Repo(below)
}

// Check refuses sources that would share a destination, or get one that is not a valid name.
// In oc-mirror's layout they may share one, as registry.redhat.io and registry.access.redhat.com do: see [Mapping.CheckTags].
func (m Mapping) Check(sources []ref.Repo) error { return m.check(sources, m.Layout == LayoutOCMirror) }

// CheckDistinct is Check for sources that are relocated. They may never share a name, which could not be traced back.
func (m Mapping) CheckDistinct(sources []ref.Repo) error { return m.check(sources, false) }

func (m Mapping) check(sources []ref.Repo, mayShare bool) error {
	distinct := map[ref.Repo]bool{}
	for _, source := range sources {
		distinct[source] = true
	}
	var errs []error
	taken := map[ref.Repo]ref.Repo{}
	for _, source := range slices.SortedFunc(maps.Keys(distinct), ref.CompareRepos) {
		to := m.Repo(source)
		if other, shared := taken[to]; shared && !mayShare && m.ownPath(source) == "" {
			err := fmt.Errorf("%s and %s would both go to %s: mirror one of them under another prefix", other, source, to)
			errs = append(errs, advice.Attach(err, advice.Layout.To("give them different names", "")))
		} else if _, err := reference.WithName(to.String()); err != nil {
			errs = append(errs, fmt.Errorf("%s would go to %s: %w", source, to, err))
		}
		taken[to] = source
	}
	return errors.Join(errs...)
}

// CheckTags refuses images of different sources that would be pulled from one tag of the mirror.
func (m Mapping) CheckTags(images []resolve.Image) error {
	var errs []error
	taken := map[ref.Ref]ref.Ref{}
	for _, image := range resolve.Distinct(images) {
		if !image.NeedsTag() {
			continue
		}
		tag := m.Repo(image.Ref.Repo).Tagged(image.Ref.Tag)
		other, shared := taken[tag]
		if shared && other.Repo != image.Ref.Repo && other.Digest != image.Ref.Digest {
			err := fmt.Errorf("%s and %s are different images, and would both go to %s", other.ByTag(), image.Ref.ByTag(), tag)
			errs = append(errs, advice.Attach(err, advice.Pin.To("pull them by digest", "")))
		}
		taken[tag] = image.Ref
	}
	return errors.Join(errs...)
}
