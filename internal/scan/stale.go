package scan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Staleness returns the failure of a site that has a Stale digest.
func (s *Site) Staleness() Problem {
	return s.Problem("its digest was pinned for another tag or image, so the old image will be pulled", "")
}

// MarkStaleByLock marks the pins whose digests a lock knows only under another tag or repository.
func (f *Found) MarkStaleByLock(locked []ref.Ref) {
	byDigest := map[digest.Digest][]ref.Ref{}
	for _, image := range locked {
		byDigest[image.Digest] = append(byDigest[image.Digest], image)
	}
	for _, site := range f.Sites {
		if !site.isEditablePin() {
			continue
		}
		pin := site.Tracked()
		known := byDigest[pin.Digest]
		agrees := func(image ref.Ref) bool {
			return image.Repo == pin.Repo && (image.Tag == pin.Tag || pin.Tag == "")
		}
		// An entry with no tag says nothing about the tag.
		contradicts := func(image ref.Ref) bool { return image.Tag != "" || image.Repo != pin.Repo && pin.Tag != "" }
		if i := slices.IndexFunc(known, contradicts); i >= 0 && !slices.ContainsFunc(known, agrees) {
			site.MarkStale(cmp.Or(pin.Tag, known[i].Tag))
		}
	}
}

func (s *Site) isEditablePin() bool { return s.Status() == Pinned && s.Form != Unwritten }

// TagConflicts returns a failure for each pin whose tag has another digest in another place.
// imageOf gives a site's image, or the zero value to ignore the site.
//
// Each release keeps the digests that it was made with. So a CSV is compared
// only with itself, and a catalog's entries and a cluster's pods are not compared.
func (f *Found) TagConflicts(imageOf func(*Site) ref.Ref) Problems {
	var problems Problems
	inCSV := map[*Site]bool{}
	for _, csv := range f.CSVs {
		problems = append(problems, tagConflicts(csv.Sites, imageOf)...)
		for _, site := range csv.Sites {
			inCSV[site] = true
		}
	}
	others := slices.DeleteFunc(slices.Clone(f.Sites), func(site *Site) bool {
		return inCSV[site] || site.Form == DigestOnly || site.IsInPod()
	})
	return append(problems, tagConflicts(others, imageOf)...)
}

func tagConflicts(sites []*Site, imageOf func(*Site) ref.Ref) Problems {
	var problems Problems
	first := map[ref.Ref]*Site{}
	for _, site := range sites {
		image := imageOf(site)
		if site.IsSkipped() || site.Form == Unwritten || image.Tag == "" || !image.Pinned() {
			continue
		}
		other := cmp.Or(first[image.ByTag()], site)
		first[image.ByTag()] = other
		if d := imageOf(other).Digest; d != image.Digest {
			problems = append(problems, site.tagConflict(image, d, "at "+other.Place().String()))
		}
	}
	return problems
}

func (s *Site) tagConflict(pin ref.Ref, other digest.Digest, where string) Problem {
	problem := s.Problem(fmt.Sprintf("this tag is pinned to %.19s… here, and to %.19s… %s", pin.Digest, other, where), "")
	problem.Image = pin.ByTag().String()
	return problem.With(advice.RunPinUpdate.To("move both to what the tag means now", ""))
}

// LockConflicts returns a failure for each pin whose tag a lock has only with other digests.
func (f *Found) LockConflicts(locked []ref.Ref) Problems {
	byTag := map[ref.Ref][]digest.Digest{}
	for _, image := range locked {
		if image.Tag != "" {
			byTag[image.ByTag()] = append(byTag[image.ByTag()], image.Digest)
		}
	}
	var problems Problems
	for _, site := range f.Sites {
		pin := site.Tracked()
		known := byTag[pin.ByTag()]
		if site.isEditablePin() && pin.Tag != "" && len(known) > 0 && !slices.Contains(known, pin.Digest) {
			problems = append(problems, site.tagConflict(pin, known[0], "in the lock"))
		}
	}
	return problems
}
