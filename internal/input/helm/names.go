package helm

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// traceRenames gives each container the name that a post-renderer has for its image.
// It returns a site for each hook among them, since only some versions of Helm pass hooks to a post-renderer.
func (r *Release) traceRenames() (unknown []*scan.Site) {
	for _, img := range r.images {
		name := fullNameOf(img.rendered)
		renamed := &scan.Site{Text: r.Renames[name].Text(), Span: scan.Whole(r.Renames[name]), Certainty: scan.Sure}
		if renamed.Text == "" || renamed.Text == name || img.rendered.Rule != "container" {
			continue
		}
		r.scanner.Classify(renamed)
		if renamed.IsSkipped() || strings.Contains(r.Baseline[img.Output], "helm.sh/hook") {
			unknown = append(unknown, &scan.Site{
				File: r.File, Line: r.Line, Rule: "helm/post-renderer", Text: renamed.Text,
				Skip: scan.Unscanned("a post-renderer may give this name to an image of " + img.Template),
			})
			continue
		}
		img.renamed = renamed
	}
	return unknown
}

// counterpart returns what an image has become in another render, or nil.
func (r *Release) counterpart(img *renderedImage, other render.Manifests) *scan.Site {
	before := r.scan(img.Template, r.Baseline[img.Output]).Sites
	after := r.scan(img.Template, other[img.Output]).Sites
	if len(before) == len(after) {
		return after[img.index]
	}
	// References came or went, but most changes leave the lines where they were.
	for _, site := range after {
		if site.Line == img.rendered.Line && strings.Contains(site.Text, nameOf(img.rendered)) {
			return site
		}
	}
	return nil
}

// traceNames learns which value names each image, from one render in which every value that might is marked.
func (r *Release) traceNames() {
	var possible []*render.Leaf
	var marked []render.Setting
	names := r.imageNames()
	for _, l := range r.Leaves {
		var splices []splice
		for _, end := range names.ends(l.Text) {
			splices = append(splices, splice{end, end, nameMark(len(possible))})
		}
		if splices != nil {
			possible = append(possible, l)
			marked = append(marked, render.Setting{Path: l.Path, Value: spliced(l.Text, splices)})
		}
	}
	if possible == nil {
		return
	}
	like := r.likeness(func(*renderedImage) any { return nil })
	like.text += fmt.Sprint(marked)
	found, _ := r.twins.nameValues.Do(like, func() ([]*render.Leaf, error) { return r.findMarks(possible, marked), nil })
	for i, l := range found {
		if l != nil {
			r.images[i].nameValue = r.leafLike(l)
		}
	}
}

func nameMark(i int) string { return fmt.Sprintf("x%dxmark", i) }

var nameMarks = render.LazyRegexp(`x(\d+)xmark`)

// findMarks returns, for each image, the value whose mark stands last in it.
func (r *Release) findMarks(possible []*render.Leaf, marked []render.Setting) []*render.Leaf {
	probed := r.Probe(render.Variant{Values: marked})
	found := make([]*render.Leaf, len(r.images))
	for i, img := range r.images {
		counterpart := r.counterpart(img, probed)
		if counterpart == nil {
			found[i] = likeliestName(img, possible)
			continue
		}
		for _, match := range nameMarks().FindAllStringSubmatch(counterpart.Text, -1) {
			if index, err := strconv.Atoi(match[1]); err == nil && index < len(possible) {
				found[i] = possible[index]
			}
		}
	}
	return found
}

// likeliestName is for an image that the marks have taken out of the render.
func likeliestName(img *renderedImage, possible []*render.Leaf) (best *render.Leaf) {
	for _, l := range possible {
		if len(occurrences(l.Text, nameOf(img.rendered), "/")) > 0 && (best == nil || isImageKey(l.Path)) {
			best = l
		}
	}
	return best
}

// imageNames holds the names in a render: whole, and their last parts.
type imageNames struct{ full, last map[string]bool }

func (r *Release) imageNames() imageNames {
	names := imageNames{map[string]bool{}, map[string]bool{}}
	for _, img := range r.images {
		if name, _ := scan.SplitName(img.rendered.Text); name != "" {
			names.full[name] = true
			names.last[nameOf(img.rendered)] = true
		}
	}
	return names
}

// ends returns the offsets in a value at which the name of an image, or the start of one, ends.
func (names imageNames) ends(text string) (ends []int) {
	start := 0
	for end := range len(text) + 1 {
		if end < len(text) && inName(text[end]) {
			continue
		}
		before, word, after := text[:start], text[start:end], text[end:]
		start = end + 1
		if !names.last[word] || strings.HasPrefix(after, "/") {
			continue
		}
		// A word in a sentence is not a name, and a mark there could break what reads it.
		if word == text || strings.HasSuffix(before, "/") || strings.IndexAny(after, ":@") == 0 ||
			strings.Contains(before, "image") {
			ends = append(ends, end)
		}
	}
	if ends != nil || !strings.Contains(strings.Trim(text, "/"), "/") {
		return ends
	}
	for name := range names.full {
		if strings.Contains(name, text) {
			return []int{len(strings.TrimRight(text, "/"))}
		}
	}
	return nil
}
