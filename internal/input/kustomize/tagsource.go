package kustomize

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
)

const variableRule = "flux-variable"

// tagSource is the text that gives the tag to an image with Flux variables, and so takes its digest.
// That is a variable's value, a default, or a tag that is written after a variable.
type tagSource struct {
	span scan.Span
	// images are those that end with it, in all installs. It can take a digest only if there is just one.
	images map[string]*scan.Site
	// otherUse is a word in which the variable is not the end of an image.
	otherUse string
}

// addVariableSites adds sites for the images of a build that came from variables, and returns those images.
func (tr *Tracer) addVariableSites(t *install, built *scannedBuild) map[string]bool {
	expressions := map[string][]string{} // by what they become
	words := slices.Sorted(maps.Keys(built.expressions))
	for _, written := range words {
		value := withoutScheme(t.variables.expand(written))
		if !hasVariable(value) && !strings.Contains(value, markerPrefix) {
			expressions[value] = append(expressions[value], written)
		}
	}
	placed := map[string]bool{}
	images := map[string]int{} // for each expression, how many of its uses may be images
	for _, site := range built.Sites {
		value := site.Text
		if site.Form == scan.TagField && site.Span.Node != nil && expressions[value] == nil {
			value = site.Span.Text()
		}
		if site.IsSkipped() || strings.Contains(site.Text, markerPrefix) {
			continue
		}
		for _, written := range expressions[value] {
			images[written]++
			placed[site.Text] = true
			tr.addExpressionSites(t, written, site)
		}
	}
	for _, written := range words {
		uses := built.expressions[written]
		last, _, _ := lastVariable(written)
		for _, match := range variableName.FindAllStringSubmatch(written, -1) {
			name := match[1]
			if v := t.variables.byName[name]; v.span.Node != nil && (images[written] < uses || name != last) {
				tr.tagSourceAt(v.span).otherUse = written
			}
		}
	}
	return placed
}

func withoutScheme(text string) string {
	if _, rest, ok := strings.Cut(text, "://"); ok {
		return rest
	}
	return text
}

var (
	variableName = regexp.MustCompile(`\$\{#?(\w+)`)
	// plainEnding matches ${NAME} or ${NAME:=default} at the end of a word.
	plainEnding = regexp.MustCompile(`\$\{(\w+)(?:(?::=|:-|=)([^${}]+))?\}$`)
)

// lastVariable returns the variable that ends a word, with its default and the text before it.
// The name is empty if none does.
func lastVariable(written string) (name, fallback, before string) {
	match := plainEnding.FindStringSubmatch(written)
	if match == nil {
		return "", "", written
	}
	return match[1], match[2], strings.TrimSuffix(written, match[0])
}

// addExpressionSites adds the sites of a built image, at the text that decides its tag.
func (tr *Tracer) addExpressionSites(t *install, written string, built *scan.Site) {
	name, fallback, before := lastVariable(written)
	ending := written[strings.LastIndexByte(written, '}')+1:]
	var spans []scan.Span
	switch v := t.variables.byName[name]; {
	case strings.Contains(before, "@") && name != "":
	case v.value != "":
		if v.span.Node != nil {
			spans = append(spans, v.span)
		}
	case fallback != "":
		for _, span := range tr.findExpression(t, written) {
			spans = append(spans, scan.Span{Node: span.Node, From: span.To - len(fallback+"}"), To: span.To - len("}")})
		}
	// If the variable were part of the tag, the digest would stay when the variable changes.
	case strings.ContainsAny(withoutDigest(ending), ":/"):
		for _, span := range tr.findExpression(t, written) {
			spans = append(spans, scan.Span{Node: span.Node, From: max(span.From, span.To-len(ending)), To: span.To})
		}
	}
	for _, span := range spans {
		tr.addSiteAt(t, span, written, built)
	}
	if len(spans) == 0 {
		site := tr.addBuiltSite(t, builtImage{built.Text, variableRule, built.Certainty}, nil)
		site.MarkUnpinnable("it comes from " + written + ", and no single place holds its tag; " +
			"use one variable for the tag, or for the full image name")
	}
}

// findExpression returns the places where an install has a word, or an entry has its tag.
func (tr *Tracer) findExpression(t *install, written string) []scan.Span {
	var roots []*document.Node
	for _, path := range t.paths {
		if tr.files[path] != nil {
			roots = append(roots, tr.documentsWith(path, t.files[path], written)...)
		}
	}
	if patches := tr.writtenSettings(t.deployment.Deployment, "patches").Get("patches"); patches != nil {
		roots = append(roots, patches)
	}
	spans := findText(written, isExpression, roots)
	for _, e := range t.allEntries() {
		if e.NewTag != "" && e.list.parent != nil && written == cmp.Or(e.NewName, e.Name)+":"+e.NewTag {
			spans = append(spans, scan.Whole(e.node.GetFold("newTag")))
		}
	}
	return spans
}

func (tr *Tracer) tagSourceAt(span scan.Span) *tagSource {
	i := slices.IndexFunc(tr.tagSources, func(c *tagSource) bool { return sameSpan(c.span, span) })
	if i < 0 {
		i = len(tr.tagSources)
		tr.tagSources = append(tr.tagSources, &tagSource{span: span, images: map[string]*scan.Site{}})
	}
	return tr.tagSources[i]
}

// addSiteAt gives a built image a site at its tagSource. The scan may have found that image there already.
func (tr *Tracer) addSiteAt(t *install, span scan.Span, written string, built *scan.Site) {
	c := tr.tagSourceAt(span)
	path := tr.pathOf[span.Node.File().Name]
	if c.images[built.Text] != nil || path == "" {
		return
	}
	for _, site := range slices.Concat(tr.written[path], tr.settingsSites(t)) {
		if sameSpan(site.Span, span) && site.Text == built.Text && !site.IsSkipped() {
			site.RaiseCertainty(built.Certainty)
			c.images[built.Text] = site
			return
		}
	}
	site := &scan.Site{
		File: span.Node.File().Name, Line: span.Node.LineAt(span.From), Rule: variableRule,
		Text: built.Text, Ref: built.Ref, Certainty: built.Certainty, Span: span, Form: scan.TagField,
		Mirror: built.Mirror, FetchedBy: built.FetchedBy,
	}
	if scan.NameIn(span).Text() != site.WrittenName() {
		tr.placeName(t, site, written)
	}
	c.images[built.Text] = site
	tr.files[path].Sites = append(tr.files[path].Sites, site)
}

// placeName has a relocation replace all of the name in an expression, with any variables in it.
func (tr *Tracer) placeName(t *install, site *scan.Site, written string) {
	_, _, before := lastVariable(written)
	name, isName := strings.CutSuffix(before, ":")
	if before == written {
		name, _ = scan.SplitName(written)
		isName = name != written
	}
	var copies []scan.Span
	for _, span := range tr.findExpression(t, written) {
		if isName && span.Text() == written {
			span.To = span.From + len(name)
			site.NameAt(span)
			site.AlsoNameAt(copies...)
			copies = append(copies, span)
		}
	}
}

// checkTagSources refuses a digest for text that several images share, or that has another use.
func (tr *Tracer) checkTagSources() {
	for _, c := range tr.tagSources {
		for text, site := range c.images {
			others := slices.DeleteFunc(slices.Sorted(maps.Keys(c.images)), func(other string) bool { return other == text })
			if c.otherUse != "" && site.Rule == variableRule {
				others = append(others, c.otherUse)
			}
			if len(others) == 0 {
				continue
			}
			cause := fmt.Sprintf("%q is also used in %s", withoutDigest(c.span.Text()), withoutDigest(others[0]))
			const fix = "give this image a variable of its own"
			site.MarkTagUnpinnable(cause + ", so it cannot take a digest; " + fix)
			if len(c.images) > 1 && digestOf(c.span.Text()) != "" {
				found := tr.files[tr.pathOf[c.span.Node.File().Name]]
				found.Problems = append(found.Problems, site.Problem(cause+", and one digest cannot be right for both", fix))
			}
		}
	}
}
