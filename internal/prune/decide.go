package prune

import (
	"cmp"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/record"
)

// Reason says why an image stays.
type Reason struct {
	Kind ReasonKind `json:"kind"`
	// By is the job, tag, image or place that keeps it, as the kind says.
	By string `json:"by,omitempty"`
}

// ReasonKind is a kind of [Reason].
type ReasonKind string

// The kinds.
const (
	Needed      ReasonKind = "needed"        // by a job
	PulledByTag ReasonKind = "pulled-by-tag" // it has a tag that a job pulls
	InCatalog   ReasonKind = "in-catalog"    // a job's catalog offers it
	InRelease   ReasonKind = "in-release"    // that was given up, and that stays
	Original    ReasonKind = "original"      // of a rebuilt image that is needed
	Protected   ReasonKind = "protected"     // by a place in [Options.Keep]
	NotOurs     ReasonKind = "not-ours"      // pinmirror has not put it there
	Tagged      ReasonKind = "tagged"        // by someone else
	Shared      ReasonKind = "shared"        // with a manifest that stays
	Attached    ReasonKind = "attached"      // it has a signature or another artifact that stays
	Unreadable  ReasonKind = "unreadable"    // its repository cannot be read

	// notGivenUp is never an image's own reason, since a plan lists only those that were given up.
	notGivenUp ReasonKind = "not-given-up"
)

// decide dooms each manifest that belongs to an image which was given up, and to nothing that stays.
func (r *repository) decide(records *records, keep *keepList) {
	candidates := r.candidates()
	for _, m := range candidates {
		m.doomed = m.exists()
	}
	guards := newGuards(r, records, keep)
	var kept []*manifest
	for _, m := range r.sorted() {
		if !m.exists() {
			continue
		}
		m.reason = guards.reasonFor(m)
		if m.reason != (Reason{}) {
			kept = append(kept, m)
		}
	}
	for _, m := range reach(kept, (*manifest).passOnReason) {
		m.doomed = false
	}
	r.doomed = slices.DeleteFunc(candidates, func(m *manifest) bool { return !m.doomed })
}

// passOnReason returns all that must stay because m stays, and gives each a reason if it has none.
func (m *manifest) passOnReason() []*manifest {
	var kept []*manifest
	keep := func(others []*manifest, reason Reason) {
		for _, other := range others {
			other.reason = cmp.Or(other.reason, reason)
		}
		kept = append(kept, others...)
	}
	keep(m.parts(), Reason{Shared, m.Digest.String()})
	if !m.exists() {
		return kept
	}
	// Harbor and Quay delete a signature with its subject.
	keep(m.subjects, Reason{Attached, m.Digest.String()})
	switch {
	case m.reason.Kind == Protected: // a pod's digest may be that of one platform
		keep(m.parents, m.reason)
	case len(m.tags) == 0: // it may be collected with the last index that lists it
		keep(m.parents, Reason{Shared, m.Digest.String()})
	}
	return kept
}

// guards find the manifests of one repository that stay for a reason of their own.
type guards struct {
	records *records
	keep    *keepList
	// sourceTags are the tags that a copy has given to each digest, and pulled holds the job that pulls each tag.
	sourceTags map[digest.Digest][]string
	pulled     map[string]string
	// others are the images that a job has, and that are not among those to delete.
	others map[digest.Digest]bool
}

func newGuards(r *repository, records *records, keep *keepList) *guards {
	g := &guards{records, keep, map[digest.Digest][]string{}, map[string]string{}, map[digest.Digest]bool{}}
	for _, e := range records.entries[r.name] {
		if e.job.Name == record.Deletion {
			continue
		}
		g.others[e.Ref.Digest] = true
		g.sourceTags[e.Ref.Digest] = append(g.sourceTags[e.Ref.Digest], e.Ref.Tag)
		if e.Needed() && e.NeedsTag() {
			g.pulled[e.Ref.ByTag().Tag] = e.job.Name
		}
	}
	for _, d := range r.images {
		delete(g.others, d)
	}
	return g
}

func (g *guards) reasonFor(m *manifest) Reason {
	if reason := cmp.Or(g.records.reasons[m.place()], g.keep.reasonFor(m)); reason != (Reason{}) {
		return reason
	}
	if !m.doomed || g.others[m.Digest] {
		return Reason{Kind: notGivenUp}
	}
	if !m.copied {
		return Reason{Kind: NotOurs}
	}
	for _, tag := range m.otherTags {
		if !slices.Contains(g.sourceTags[m.Digest], tag) {
			return Reason{Tagged, tag}
		}
		if job, pulled := g.pulled[tag]; pulled { // another job has moved the tag here
			return Reason{PulledByTag, job}
		}
	}
	return Reason{}
}

// statusOf returns the state of an image in the plan. r is nil for a repository that could not be read.
func (r *repository) statusOf(d digest.Digest) (Status, Reason) {
	if r == nil {
		return Kept, Reason{Kind: Unreadable}
	}
	switch m := r.at(d); {
	case !m.exists():
		return Absent, Reason{}
	case m.deleted:
		return Deleted, Reason{}
	case m.doomed:
		return Planned, Reason{}
	default:
		return Kept, m.reason
	}
}
