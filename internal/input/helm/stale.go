package helm

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// traceDigests learns what each digest was written for, and what the chart would pull without it.
func (r *Release) traceDigests() {
	r.traceDigestPlaces()
	removed := r.traceHiddenTags()
	for at := range r.AllLayers {
		r.traceOverrides(at, removed)
	}
}

// traceHiddenTags renders the release once without the digests that hide a tag and the pins that hide a default.
// It returns the settings that take those away.
func (r *Release) traceHiddenTags() (removed []render.Setting) {
	var hidden []*renderedImage
	for _, img := range r.images {
		switch {
		case img.hidesDefault():
			removed = append(removed, render.Setting{Path: img.digestValue.Path, Value: r.hiddenBy(img)})
		case img.inDigestKey() && img.rendered.Ref.Tag == "":
			removed = append(removed, render.Setting{Path: img.digestValue.Path, Value: ""})
		default:
			continue
		}
		hidden = append(hidden, img)
	}
	if hidden == nil {
		return nil
	}
	bare := r.Probe(render.Variant{Values: removed})
	for _, img := range hidden {
		counterpart := r.counterpart(img, bare)
		if counterpart == nil || counterpart.Ref.Tag == "" {
			continue
		}
		// In a list or a text, another image may have come to stand in the same place.
		_, plain := img.digestValue.Path.Keys()
		if plain && !holdsSeveral(img.digestValue.Text) || sourceNameOf(counterpart) == sourceNameOf(img.rendered) {
			img.unpinned = counterpart
		}
	}
	return removed
}

// hidesDefault reports whether the image's value is still the one that was written to pin a default.
func (img *renderedImage) hidesDefault() bool {
	if img.digestValue == nil || !img.note.ofDefault || img.note.tag != img.rendered.Ref.ByTag().Tag {
		return false
	}
	if !strings.Contains(img.digestValue.Text, tailOf(img.rendered)) {
		return true // it holds only the tag
	}
	if img.note.name != sourceNameOf(img.rendered) {
		return false
	}
	if img.note.repository == "" || img.renamed != nil || !strings.Contains(img.digestValue.Text, img.rendered.Text) {
		return true
	}
	return img.note.repository == img.rendered.Ref.Repo.String()
}

// hiddenBy returns the value that would count without an image's pin.
func (r *Release) hiddenBy(img *renderedImage) string {
	if img.note.replaced != nil {
		return *img.note.replaced
	}
	return r.valueBelow(img.digestValue.Path, img.digestLayer)
}

// valueBelow returns the value that the layers below the index at give. It ignores their own pins of a default.
func (r *Release) valueBelow(p render.Path, at int) string {
	lower := render.LastSetting(r.AllLayers[:max(at, 0)], p)
	if lower < 0 {
		return ""
	}
	value, _ := p.Lookup(r.AllLayers[lower].Values)
	if value == nil {
		return ""
	}
	text := fmt.Sprint(value)
	switch n := noteIn(r.AllLayers[lower], p); {
	case !n.ofDefault || !strings.Contains(text, strings.TrimPrefix(n.tag, "v")+"@"):
		return text
	case n.replaced != nil:
		return *n.replaced
	}
	return r.valueBelow(p, lower)
}

// traceOverrides learns which image each digest in one layer was written for, if no note says so.
// It renders the release once without what later layers change in those references.
func (r *Release) traceOverrides(at int, removed []render.Setting) {
	var overridden []*renderedImage
	settings := slices.Clone(removed)
	for _, img := range r.images {
		if img.digestLayer != at || img.note.repository != "" {
			continue
		}
		if reverted := r.overridesOf(img, at); reverted != nil {
			overridden = append(overridden, img)
			settings = append(settings, reverted...)
		}
	}
	if overridden == nil {
		return
	}
	original := r.Probe(render.Variant{Values: settings})
	for _, img := range overridden {
		if counterpart := r.counterpart(img, original); counterpart != nil {
			img.writtenFor = counterpart.Ref
		} else if img.nameValue != nil && r.Owner(img.nameValue.Path) > at {
			was := r.valueBelow(img.nameValue.Path, at+1)
			img.nameOverridden = was != "" && was != img.nameValue.Text
		}
	}
}

// overridesOf returns settings that undo what the layers after one change in the parts of an image's reference.
func (r *Release) overridesOf(img *renderedImage, at int) (reverted []render.Setting) {
	if at == len(r.AllLayers)-1 {
		return nil
	}
	for _, l := range r.index().given {
		if l == img.digestValue || r.Owner(l.Path) <= at || !img.mayBeMadeOf(l) {
			continue
		}
		if was := r.valueBelow(l.Path, at+1); was != l.Text {
			reverted = append(reverted, render.Setting{Path: l.Path, Value: was})
		}
	}
	return reverted
}

// mayBeMadeOf reports whether a value may give a part of the image's name, or its tag.
func (img *renderedImage) mayBeMadeOf(l *render.Leaf) bool {
	if l == img.nameValue {
		return true
	}
	if len(l.Path.UpToList()) < len(l.Path) && !l.Beside(img.digestValue) {
		return false // in another list
	}
	isPart := isTagKey(l.Path) ||
		render.EndsWith(l.Path.Key(), "registry", "hub", "repository", "repo", "image", "prefix", "suffix")
	switch {
	case l.Text == "":
		return isPart && (l.Beside(img.nameValue) || render.EndsWith(l.Path.Key(), "registry"))
	case isPart && l.Beside(img.digestValue):
		return true
	}
	text := img.rendered.Text
	if img.unpinned != nil {
		text = img.unpinned.Text
	}
	part := strings.Trim(l.Text, "/")
	if isPart {
		return strings.Contains(text, part)
	}
	return (isImageKey(l.Path) || strings.ContainsAny(l.Text, "./")) && len(occurrences(text, part, "")) > 0
}

// checkStale gives a pinned site its tag, or marks it stale if its digest was written for another image.
func (r *Release) checkStale(img *renderedImage, site *scan.Site) {
	now := site.Ref.Repo.Tagged(site.Ref.Tag)
	if img.unpinned != nil {
		now = img.unpinned.Ref.ByTag()
	}
	now.Tag = cmp.Or(now.Tag, img.note.tag, site.CommentTag)
	if !img.contradictsNote(now) && !r.isOverridden(img, now) {
		site.TrackTag(now.Tag)
		return
	}
	site.MarkStaleFor(now)
	if now.Tag == "" {
		site.MarkUnpinnable("its digest was written for another repository, and it has no tag to look up; " +
			"give it a tag in the values")
	}
}

// contradictsNote reports whether the chart would now pull another image than the image's note records.
func (img *renderedImage) contradictsNote(now ref.Ref) bool {
	n := img.note
	switch {
	case n.repository != "" && n.repository != img.rename(now).Repo.String():
		return true
	case n.name == "":
		return false
	case n.ofDefault && img.unpinned != nil && now != img.rendered.Ref.ByTag():
		return true
	case n.ofDefault:
		return n.name != path.Base(now.Repo.Path)
	case img.inDigestKey() || img.rendered.Ref.Tag == "":
		return n.name != path.Base(now.Repo.Path) || n.tag != now.Tag
	}
	return false
}

// isOverridden reports whether a later layer or a post-renderer changes the image that a digest was written for.
func (r *Release) isOverridden(img *renderedImage, now ref.Ref) bool {
	if img.note.repository != "" {
		return false
	}
	was := img.writtenFor
	otherTag := img.note.tag == "" && was.Tag != "" &&
		strings.TrimPrefix(was.Tag, "v") != strings.TrimPrefix(now.Tag, "v")
	otherName := img.renamed != nil || img.nameOverridden || was != (ref.Ref{}) && was.Repo != now.Repo
	return (otherTag || otherName) && !r.cannotGetNote(img)
}

// cannotGetNote reports whether a new pin would go where the image's digest is, and could get no note.
// It would then look stale for ever.
func (r *Release) cannotGetNote(img *renderedImage) bool {
	if img.digestValue == nil || r.Pins == nil || img.digestLayer < slices.Index(r.AllLayers, r.Pins) {
		return false
	}
	layer := r.AllLayers[img.digestLayer]
	return layer.Reread != nil && !r.takesNote(layer, img.digestValue.Path)
}
