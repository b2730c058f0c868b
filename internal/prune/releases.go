package prune

import (
	"cmp"
	"slices"

	"github.com/pinmirror/pinmirror/internal/record"
	"github.com/pinmirror/pinmirror/internal/release"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// namesRelease reports whether a request names an entry that is a release or a graph image.
func namesRelease(request release.Request, e entry) bool {
	return e.Release != nil && request.Names(e.Ref, e.Release) || e.Kind == resolve.KindGraph && request.Graph
}

// byRelease protects each release that a request may need, since only the update graph could say which it does.
func byRelease(set Set, e entry) Reason {
	for _, request := range set.Releases {
		if namesRelease(request, e) || e.Release != nil && request.MayNeed(e.Ref, e.Release) {
			return Reason{Protected, request.Place.String()}
		}
	}
	return Reason{}
}

// component is an image that a release of one job needs.
type component struct {
	job   *record.Record
	image ref.Ref
}

// componentsOf returns those of the releases that pass a test, each with the name of one such release.
func (r *records) componentsOf(passes func(entry) bool) map[component]string {
	components := map[component]string{}
	for _, entries := range r.entries {
		for _, e := range entries {
			if e.Release == nil || e.job.Name == record.Deletion || !passes(e) {
				continue
			}
			for _, need := range e.Release.Needs {
				key := component{e.job, need}
				components[key] = max(components[key], e.Release.Name())
			}
		}
	}
	return components
}

// withComponents extends a selection to the components of the releases in it.
func (r *records) withComponents(selects func(entry) bool) func(entry) bool {
	components := r.componentsOf(selects)
	return func(e entry) bool { return selects(e) || components[component{e.job, e.Ref.ByDigest()}] != "" }
}

// keepComponents decides again, with the components of each release that was given up and that stays all the same.
func (p *Plan) keepComponents(keep *keepList) {
	components := p.records.componentsOf(func(e entry) bool {
		status, _ := p.repos[e.place.Repo].statusOf(e.Ref.Digest)
		return !e.Needed() && status == Kept
	})
	for name, repo := range p.repos {
		entries := slices.DeleteFunc(slices.Clone(p.records.entries[name]), func(e entry) bool {
			return components[component{e.job, e.Ref.ByDigest()}] == ""
		})
		for _, e := range entries {
			reason := Reason{InRelease, components[component{e.job, e.Ref.ByDigest()}]}
			p.records.reasons[e.place] = cmp.Or(p.records.reasons[e.place], reason)
		}
		if len(entries) > 0 {
			repo.decide(p.records, keep)
		}
	}
}
