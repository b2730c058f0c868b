// Package pin looks up the tags that a scan found, and writes their digests into the files.
//
// [Prepare] makes the edits in memory and proves them, and [Plan.Write] puts them on disk.
package pin

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// Recheck says which existing pins have their tags looked up, to learn whether the tag still means the digest.
type Recheck uint8

// The choices.
const (
	RecheckNone Recheck = iota
	RecheckUnconfirmed
	RecheckAll
	// TrustTags looks up none, but keeps their tags. It is for a job that records nothing.
	TrustTags
)

// Options change how pins are made. With the zero value, what is pinned already needs no look-up.
type Options struct {
	// ResolveOnly plans no edits. The plan gives the images as the files stand.
	ResolveOnly bool
	// Update moves each pin whose tag now points elsewhere.
	Update bool
	// Recheck warns of such pins instead.
	Recheck Recheck
	// Confirmed are images whose tags are known to have meant their digests, such as those of a lock.
	// The tag of any other pin is left out of the result's images, unless a look-up confirms it.
	Confirmed []ref.Ref
	// KeepTag writes name:tag@digest where the tag would go into a comment, also for existing pins.
	KeepTag bool
	// Relocate rewrites references to name a mirror. With RelocateOnly, no tag is pinned.
	Relocate     Relocate
	RelocateOnly bool
}

// resolution holds the digests for what was found.
type resolution struct {
	problems  scan.Problems
	found     *scan.Found
	options   Options
	pins      []scan.Pin // of the sites that are to change
	digests   map[*scan.Site]digest.Digest
	confirmed map[ref.Ref]bool
}

func newResolution(found *scan.Found, options Options) *resolution {
	r := &resolution{
		problems:  slices.Concat(found.Problems, found.Untagged(), found.Unpaired()),
		found:     found,
		options:   options,
		digests:   map[*scan.Site]digest.Digest{},
		confirmed: map[ref.Ref]bool{},
	}
	for _, image := range options.Confirmed {
		r.confirmed[image] = true
	}
	return r
}

// Prepare looks up each tag once, and works out the edits.
// A site that fails does not stop the others. The error is that of ctx.
func Prepare(ctx context.Context, found *scan.Found, source resolve.Source, options Options) (*Plan, error) {
	r := newResolution(found, options)
	results := r.lookUp(ctx, source)
	for tag, result := range results {
		if result.Err == nil {
			r.confirmed[tag.WithDigest(result.Digest)] = true
		}
	}
	for _, site := range found.Sites {
		switch {
		case r.needsDigest(site):
			r.takeDigest(site, results)
		case r.rechecks(site):
			r.reportDrift(site, results)
		}
		if _, moves := r.digests[site]; !moves && r.changesSpelling(site) {
			r.addPin(site, site.Ref.Digest)
		}
	}
	if options.ResolveOnly {
		return &Plan{Problems: append(r.problems, r.needEdits()...), resolution: r}, ctx.Err()
	}
	if options.RelocateOnly {
		r.problems = append(r.problems, r.needEdits()...)
		r.pins = nil
	}
	r.relocate()
	return r.plan(ctx)
}

func (r *resolution) lookUp(ctx context.Context, source resolve.Source) resolve.Results {
	needed := map[ref.Ref]bool{}
	optional := map[ref.Ref]bool{}
	for _, site := range r.found.Sites {
		switch {
		case site.RunningDigest() != "":
		case r.needsDigest(site):
			needed[site.Tracked().ByTag()] = true
		case r.rechecks(site):
			optional[site.Tracked().ByTag()] = true
		}
	}
	maps.DeleteFunc(optional, func(tag ref.Ref, _ bool) bool { return needed[tag] })

	rechecked := make(chan resolve.Results)
	go func() { rechecked <- resolveWhileAnswered(ctx, source, slices.Collect(maps.Keys(optional))) }()
	results := resolve.All(ctx, source, slices.SortedFunc(maps.Keys(needed), ref.Compare))
	maps.Copy(results, <-rechecked)
	return results
}

func (r *resolution) warn(site *scan.Site, cause string) {
	r.problems = append(r.problems, site.Problem(cause, "").AsWarning())
}

// needsDigest is false for a chart or an artifact, whose reader has looked it up.
func (r *resolution) needsDigest(site *scan.Site) bool {
	return !site.IsSkipped() && !site.Ref.Pinned() && !site.Kind.IsFetched() || r.options.Update && isMovable(site)
}

func (r *resolution) rechecks(site *scan.Site) bool {
	wanted := r.options.Recheck == RecheckUnconfirmed || r.options.Recheck == RecheckAll
	always := r.options.Recheck == RecheckAll && isMovable(site)
	return wanted && hasTaggedPin(site) && (always || !r.confirmed[site.Tracked()])
}

func hasTaggedPin(site *scan.Site) bool {
	return site.Status() == scan.Pinned && site.Tracked().Tag != "" && !site.Kind.IsFetched()
}

// isMovable reports whether a site has a pin that can be rewritten, and whose tag is known.
func isMovable(site *scan.Site) bool { return hasTaggedPin(site) && site.Form != scan.Unwritten }

// changesSpelling reports whether a pin is to be written differently, with the digest that it has.
func (r *resolution) changesSpelling(site *scan.Site) bool {
	convertible := hasTagInComment(site) && site.Pinner == nil && site.Unpinnable == nil
	return site.Status() == scan.Pinned && (site.MisspeltHost() != "" || r.options.KeepTag && convertible)
}

func (r *resolution) addPin(site *scan.Site, d digest.Digest) {
	r.digests[site] = d
	r.pins = append(r.pins, scan.Pin{Site: site, Digest: d})
}

func (r *resolution) takeDigest(site *scan.Site, results resolve.Results) {
	d, err := results.Of(site.Tracked())
	if site.RunningDigest() != "" {
		d, err = site.RunningDigest(), nil
	}
	switch {
	case site.TagAllowed && errors.Is(err, resolve.ErrNotLocked): // no pin depends on it
	case err != nil:
		r.problems = append(r.problems, lookupProblem(site, err))
	case site.TagAllowed:
		r.digests[site] = d
	case d != site.Ref.Digest:
		r.addPin(site, d)
	}
}

func (r *resolution) reportDrift(site *scan.Site, results resolve.Results) {
	d, err := results.Of(site.Tracked())
	if err != nil || d == site.Ref.Digest {
		return
	}
	drifted := site.Problem("its tag now points to another image", "")
	drifted.Image = site.Tracked().ByTag().String()
	if isMovable(site) {
		drifted = drifted.With(advice.Update.To("move the pin", ""))
	}
	r.problems = append(r.problems, drifted.AsWarning())
}

func lookupProblem(site *scan.Site, err error) scan.Problem {
	tag := site.Tracked().ByTag()
	p := site.Problem(errors.Unwrap(err).Error(), "")
	p.Image = tag.String()
	p.Err = err
	switch {
	case errors.Is(err, resolve.ErrNotLocked):
		p.Fix = "add it to the lock"
	case !errors.Is(err, registry.ErrNotFound):
	case site.Certainty == scan.Likely && site.Stale == "":
		p.Cause = "the registry has no such image, so the text is left as it is"
		return p.AsWarning()
	default:
		p.Fix = "correct the reference"
	}
	return p.With(advice.Skip.To("leave it out", tag.String()))
}

// needEdits returns the failures that only an edit could solve.
func (r *resolution) needEdits() scan.Problems {
	var problems scan.Problems
	for _, site := range r.found.Sites {
		if site.Stale != "" && !site.IsSkipped() {
			problems = append(problems, site.Staleness().With(advice.RunPin.With("")))
		}
		if site.MisspeltHost() != "" {
			problems = append(problems, site.Misspelling("").With(advice.RunPin.With("")))
		}
	}
	return problems
}

// imageOf returns what a site pulls. rewritten is the image that the plan writes there, or zero.
func (r *resolution) imageOf(site *scan.Site, rewritten ref.Ref) (resolve.Image, bool) {
	d, resolved := r.digests[site]
	switch {
	case site.IsSkipped():
		return resolve.Image{}, false
	case site.IsInPod() && site.Running.Outdated:
		return resolve.Image{Ref: site.Ref.Repo.At(d)}, resolved
	case site.IsInPod() && !site.Ref.Pinned(): // a pin in a dump does not change what the cluster pulls
		return resolve.Image{Ref: site.Ref.ByTag().WithDigest(d), ByTag: true}, resolved
	case rewritten.Pinned():
		return resolve.Image{Ref: r.confirm(rewritten)}, true
	case site.Stale != "":
		return resolve.Image{Ref: site.Ref.Repo.At(site.Stale)}, true
	case site.Locked:
		return resolve.Image{Ref: site.Ref, ByTag: true}, true
	case site.Ref.Pinned():
		return resolve.Image{Ref: r.confirm(site.Tracked())}, true
	}
	return resolve.Image{Ref: site.Ref.ByTag().WithDigest(d), ByTag: true}, resolved
}

// confirm drops a tag that no lock or look-up has confirmed. The user may have changed it and left the digest.
func (r *resolution) confirm(image ref.Ref) ref.Ref {
	if r.confirmed[image] || r.options.Recheck == TrustTags {
		return image
	}
	return image.ByDigest()
}
