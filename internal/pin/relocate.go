package pin

import (
	"errors"

	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/mirror/mapping"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Scope says which references are relocated.
type Scope string

// The scopes. The zero value relocates nothing.
const (
	All Scope = "all"
	// Sources are those that a controller fetches itself, which no rule of a node redirects.
	Sources Scope = "sources"
)

// MarshalText returns the scope's name.
func (s Scope) MarshalText() ([]byte, error) { return []byte(s), nil }

// UnmarshalText reads a scope's name.
func (s *Scope) UnmarshalText(text []byte) error {
	if scope := Scope(text); scope != All && scope != Sources {
		return errors.New("choose all or sources")
	}
	*s = Scope(text)
	return nil
}

// Relocate says which references are rewritten to name a mirror.
type Relocate struct {
	Scope Scope
	// Reachable are servers inside the gap. References to them stay.
	Reachable ref.Prefixes
	// Relocation has the mirror as its Target. It must be the one that the inputs were scanned with.
	*mapping.Relocation
}

// placeOf returns the repository that a site is to name, or zero if its name stays.
func (r Relocate) placeOf(site *scan.Site) ref.Repo {
	chosen := r.Scope == All || r.Scope == Sources && site.IsFetched()
	unwritten := site.Form == scan.Unwritten && site.Pinner == nil
	if !chosen || unwritten || site.IsSkipped() || r.Reachable.Hold(site.Asked()) && !site.IsRelocated() {
		return ref.Repo{}
	}
	if place := r.Place(site.Ref.Repo); place != site.Asked() {
		return place
	}
	return ref.Repo{}
}

// relocate gives a pin to each site that is to name the mirror, unless its look-up has failed.
func (r *resolution) relocate() {
	pinOf := map[*scan.Site]int{}
	for i, pin := range r.pins {
		pinOf[pin.Site] = i
	}
	var images []resolve.Image
	var sources []ref.Repo
	for _, site := range r.found.Sites {
		if site.IsRelocated() {
			sources = append(sources, site.Ref.Repo)
		}
		place := r.options.Relocate.placeOf(site)
		image, known := r.imageOf(site, ref.Ref{})
		// An allowed tag needs no look-up, unless only that could show that it is an image.
		// Nor does a chart, for which a local copy may stand.
		needsLookUp := !site.Kind.IsFetched() && (!site.TagAllowed || site.Certainty == scan.Likely)
		if place == (ref.Repo{}) || !known && needsLookUp {
			continue
		}
		i, pinned := pinOf[site]
		if pinned && r.options.Relocate.Scope == Sources && r.pins[i].EndsFetching() {
			continue
		}
		if pinned {
			r.pins[i].Repo = place
			image.Ref = r.pins[i].Ref()
		} else {
			r.pins = append(r.pins, scan.Pin{Site: site, Digest: site.Ref.Digest, Repo: place})
		}
		images = append(images, image)
		sources = append(sources, site.Ref.Repo)
	}
	if images == nil {
		return
	}
	relocation := r.options.Relocate.Relocation
	if err := relocation.Target.CheckDistinct(sources); err != nil {
		r.problems = append(r.problems, scan.Problem{Cause: err.Error(), Err: err})
	}
	// The proofs scan what the edits give, and must trace the new names back.
	relocation.Add(relocation.Target, &resolve.Lock{Images: images})
}
