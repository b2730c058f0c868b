package helm

import (
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// renderDiff says how a render differs from the baseline.
type renderDiff struct {
	// pinned holds the images that are still the same image, and have a new digest.
	pinned map[*renderedImage]digest.Digest
	// texts holds what each image has become.
	texts map[*renderedImage]string
	// faults are all the other differences.
	faults []fault
}

type fault struct {
	text  string // where a digest that is to blame may show
	cause string
	line  int // of the field that changed, if one did
}

// nameOf returns the name that an image has in the render.
func (v renderDiff) nameOf(img *renderedImage) string {
	name, _ := scan.SplitName(v.texts[img])
	return name
}

// diffRender compares a render with the baseline. The images in names may have any other name.
func (r *Release) diffRender(after render.Manifests, names newNames) renderDiff {
	v := renderDiff{pinned: map[*renderedImage]digest.Digest{}, texts: map[*renderedImage]string{}}
	counterparts := map[render.Output][]*scan.Site{}
	var spellings []string
	for _, img := range r.images {
		counterpart := r.counterpart(img, after)
		if counterpart == nil {
			continue
		}
		v.texts[img] = counterpart.Text
		pinned := img.isPinnedAs(counterpart, names[img] != "")
		if pinned && !r.isSkippedOpenShiftImage(img) {
			v.pinned[img] = counterpart.Ref.Digest
		}
		if pinned {
			counterparts[img.Output] = append(counterparts[img.Output], counterpart)
		}
		if pinned || names[img] != "" && img.hasVersionOf(counterpart) {
			spellings = append(spellings, img.rendered.Text, counterpart.Text)
		}
	}
	mask := masking(spellings)
	maskParts := masking(append(spellings, names.parts()...)) // a replacer is built on first use
	for _, d := range differences(r.Baseline, after) {
		onlyPins := mask.Replace(d.old) == mask.Replace(d.new) ||
			d.mayHoldName() && maskParts.Replace(d.old) == maskParts.Replace(d.new)
		if !onlyPins && !d.isChecksum() && !slices.ContainsFunc(counterparts[d.Output], d.isPartOf) {
			v.faults = append(v.faults, fault{d.new, "it also changes " + d.String(), d.line})
		}
	}
	return v
}

// hasVersionOf reports whether an image has the same tag and digest in another render.
func (img *renderedImage) hasVersionOf(counterpart *scan.Site) bool {
	_, was := scan.SplitName(img.rendered.Text)
	_, now := scan.SplitName(counterpart.Text)
	return was == now
}

func (img *renderedImage) isPinnedAs(counterpart *scan.Site, anyName bool) bool {
	if img.hasVersionOf(counterpart) && counterpart.Ref.Repo == img.rendered.Ref.Repo ||
		!counterpart.Ref.Pinned() || counterpart.Unpinnable != nil {
		return false
	}
	// Only a relocation may take an image to the mirror, and nothing may take it back.
	sameRepo := counterpart.Ref.Repo == img.target().Repo &&
		(counterpart.IsRelocated() == img.rendered.IsRelocated() || counterpart.Ref.Repo != img.rendered.Ref.Repo)
	return (sameRepo || anyName) && (counterpart.Ref.Tag == "" || counterpart.Ref.Tag == img.target().Tag)
}

// parts returns the old and the new names, with each start and the last part of them.
// A chart may pass those on in separate fields, as it does to an operator.
func (names newNames) parts() (parts []string) {
	for img, name := range names {
		for _, each := range []string{fullNameOf(img.rendered), name} {
			parts = append(parts, startsOf(each)...)
			parts = append(parts, path.Base(each))
		}
	}
	return parts
}

// mayHoldName is false for a field that names or labels an object, which a part of an image's name must not change.
func (d difference) mayHoldName() bool {
	isLabel := func(step any) bool { return step == "labels" || step == "matchLabels" || step == "selector" }
	isName := render.EndsWith(d.path.Key(), "name") && !isImageKey(d.path)
	return !isName && !slices.ContainsFunc(d.path, isLabel)
}

// masking returns a replacer that blanks out references.
func masking(spellings []string) *strings.Replacer {
	var pairs []string
	for _, text := range slices.SortedFunc(slices.Values(spellings), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, text, "\x00")
	}
	return strings.NewReplacer(pairs...)
}

// isPartOf reports whether d is in a field that holds part of a reference, as custom resources have them.
func (d difference) isPartOf(site *scan.Site) bool {
	if isDigestKey(d.path) && (d.new == site.Ref.Digest.String() || d.new == site.Ref.Digest.Encoded()) {
		return true
	}
	span := site.Span
	return span.Text() != site.Text && d.line == span.Node.LineAt(span.From) &&
		strings.Contains(d.new, site.Ref.Digest.Encoded())
}
