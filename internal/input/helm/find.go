package helm

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// renderedImage is one reference in the render.
type renderedImage struct {
	render.Output
	index    int        // among the sites of its template
	rendered *scan.Site // as the scanner found it
	listed   *scan.Site // as users see it; images of one value share it

	renamed *scan.Site // the name that a post-renderer gives it, if one does

	nameValue   *render.Leaf // the value that gives the image's name, if one does
	digestValue *render.Leaf // the value that gives its digest
	unpinned    *scan.Site   // what renders without that value, if that shows its tag

	digestLayer    int     // the index of the layer that gives its digest, or -1
	note           note    // beside that digest
	writtenFor     ref.Ref // what renders without the later layers, if they change the image
	nameOverridden bool    // by a later layer, where writtenFor cannot be rendered
}

// target returns the tag that the image stands for in the render.
func (img *renderedImage) target() ref.Ref {
	image := img.pulled()
	if img.renamed != nil {
		image.Repo = cmp.Or(img.unpinned, img.rendered).Ref.Repo
	}
	return image
}

// pulled returns the tag that the image stands for in the cluster.
func (img *renderedImage) pulled() ref.Ref { return img.listed.Tracked().ByTag() }

func (img *renderedImage) rename(image ref.Ref) ref.Ref {
	if img.renamed != nil {
		image.Repo = img.renamed.Ref.Repo
	}
	return image
}

// find scans the render, and traces each reference to its source.
func (r *Release) find() (found scan.Batch) {
	seen := map[renderedText]bool{}
	for _, out := range r.Baseline.Outputs() {
		rendered := r.scan(out.Template, r.Baseline[out])
		for i, site := range rendered.Sites {
			r.images = append(r.images, &renderedImage{Output: out, index: i, rendered: site, digestLayer: -1})
		}
		key := renderedText{out.Template, r.Baseline[out]}
		if seen[key] {
			continue
		}
		seen[key] = true
		for _, problem := range rendered.Problems {
			if problem.Site != nil {
				continue // the listed site says the same
			}
			problem.Cause = fmt.Sprintf("line %d of what %s renders%s: %s",
				max(problem.Line-1, 1), out.Template, out.Scenario, problem.Cause)
			problem.File = r.File
			problem.Line = r.Line
			found.Problems = append(found.Problems, problem)
		}
		found.Claimed = append(found.Claimed, rendered.Claimed...)
		found.Referents = append(found.Referents, rendered.Referents...)
	}
	found.Sites = r.traceRenames()
	r.traceNames()
	r.traceDigests()
	listed := map[listing]*scan.Site{}
	for _, img := range r.images {
		img.listed = r.list(img)
		if first := listed[img.listing()]; first != nil {
			first.MergeUse(img.listed)
			img.listed = first
		} else {
			listed[img.listing()] = img.listed
			found.Sites = append(found.Sites, img.listed)
			found.Problems = append(found.Problems, r.misreadTags(img)...)
		}
		r.inPlainRender[img.listed] = r.inPlainRender[img.listed] || !img.Scenario.OpenShift
	}
	found.Sites = append(found.Sites, r.unrendered()...)
	return found
}

// unrendered returns the images that the chart's values name and these values turn off, so that users see them.
func (r *Release) unrendered() (sites []*scan.Site) {
	defaults := r.AllLayers[r.DefaultsIndex]
	if r.isNamedByObject() || defaults.Root == nil || defaults.Root() == nil {
		return nil
	}
	places := map[scan.Place]bool{}
	for _, img := range r.images {
		places[img.listed.Place()] = true
	}
	for _, s := range r.scanner.Values(defaults.Root()).Sites {
		rendered := places[s.Place()] || slices.ContainsFunc(r.images, func(img *renderedImage) bool {
			return strings.HasPrefix(nameOf(img.rendered), nameOf(s))
		})
		if !rendered && !s.IsSkipped() {
			sites = append(sites, &scan.Site{
				File: s.File, Line: s.Line, Rule: "helm/values", Text: s.Text, Ref: s.Ref, Form: scan.Unwritten,
				Skip: scan.Skip{Kind: scan.NotPulled, Why: "the chart does not render it with these values"},
			})
		}
	}
	return sites
}

// isSkippedOpenShiftImage reports whether the user skips an image that only OpenShift would pull.
// A pin may then change it freely.
func (r *Release) isSkippedOpenShiftImage(img *renderedImage) bool {
	return img.listed.Skip != img.rendered.Skip && !r.inPlainRender[img.listed]
}

// listing is equal for the images that users see as one site.
type listing struct {
	nameValue *render.Leaf
	place     scan.Place
	text      string
	tracked   ref.Ref
	skip      scan.Skip
}

func (img *renderedImage) listing() listing {
	site := img.listed
	return listing{img.nameValue, site.Place(), site.Text, site.Tracked(), site.Skip}
}

// scan scans what a template renders, once for each text.
func (r *Release) scan(template, text string) scan.Batch {
	key := renderedText{template, text}
	if found, done := r.scanned[key]; done {
		return found
	}
	found := r.scanner.Manifests(r.File+" renders "+template, []byte(text))
	for _, object := range slices.Concat(found.Claimed, found.Referents) {
		object.File().Origin = document.Origin{Path: cmp.Or(r.Origin.Path, r.File), Depth: r.Origin.Depth + 1}
	}
	r.scanned[key] = found
	return found
}

type renderedText struct{ template, text string }

// list returns the site that users see for an image.
func (r *Release) list(img *renderedImage) *scan.Site {
	s := img.rendered
	form := scan.Read
	if s.IsPulled() {
		form = s.Form
	}
	file, line := r.place(img)
	site := &scan.Site{
		File: file, Line: line, Rule: "helm/" + s.Rule, Text: s.Text, Ref: s.Ref, CommentTag: s.CommentTag,
		Certainty: s.Certainty, Form: form, Skip: s.Skip, Stale: s.Stale, Pinner: r, Launch: s.Launch,
		Mirror: s.Mirror, FetchedBy: s.FetchedBy,
	}
	if s.Ref.Pinned() {
		r.checkStale(img, site)
	}
	if img.renamed != nil {
		site.RenameTo(img.renamed)
	}
	return site
}

// place returns where an image is named: at its value, else in a template, else at the release.
func (r *Release) place(img *renderedImage) (file string, line int) {
	// Users cannot edit the defaults of a chart that an object names.
	foreign := r.isNamedByObject()
	for _, l := range []*render.Leaf{img.digestValue, img.nameValue} {
		if l == nil {
			continue
		}
		isDefault := r.Owner(l.Path) <= r.DefaultsIndex
		if n := r.node(l.Path); n != nil && (!isDefault || !foreign && l == cmp.Or(img.nameValue, l)) {
			return n.File().Name, n.Resolved().LineAt(max(0, strings.Index(n.Text(), tailOf(img.rendered))))
		}
	}
	if foreign || img.nameValue != nil {
		return r.File, r.Line
	}
	return r.placeInTemplates(img)
}

// placeInTemplates returns the line that spells an image out, best in the template that renders it.
func (r *Release) placeInTemplates(img *renderedImage) (file string, line int) {
	file = r.File
	for _, f := range r.Files {
		at := occurrences(string(f.Data), tailOf(img.rendered), "/:@")
		switch own := f.Template == img.Template; {
		case at != nil && !f.Chart.Packed && (own || line == 0):
			file = f.Path()
			line = 1 + bytes.Count(f.Data[:at[0]], []byte("\n"))
		case own && line == 0:
			file = f.Path()
		}
	}
	return file, line
}

// node returns the place of the value that counts, or nil.
func (r *Release) node(p render.Path) *document.Node {
	if owner := r.Owner(p); owner >= 0 {
		return r.AllLayers[owner].NodeAt(p)
	}
	return nil
}

// misreadTags warns of a tag such as 1.10, which Helm reads as a number.
func (r *Release) misreadTags(img *renderedImage) (warnings scan.Problems) {
	tag := img.target().Tag
	leaves := r.Leaves
	if img.nameValue != nil {
		leaves = r.beside(img.nameValue)
	}
	for _, l := range leaves {
		if l.Text != tag || !isTagKey(l.Path) {
			continue
		}
		if n := r.node(l.Path); n != nil && !n.IsString() && n.Text() != l.Text {
			warnings = append(warnings, scan.Problem{
				File: n.File().Name, Line: n.Line(), Image: img.listed.Image(), Warning: true,
				Cause: fmt.Sprintf("Helm reads the tag %s as the number %s", n.Text(), l.Text),
				Fix:   "quote it if you mean " + n.Text(),
			})
		}
	}
	return warnings
}
