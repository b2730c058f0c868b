package kustomize

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
)

type builtSiteKey struct {
	list imageList
	text string
}

// builtImage is an image that a build yields, with the rule and the certainty that its site gets.
type builtImage struct {
	text, rule string
	certainty  scan.Certainty
}

func (b builtImage) siteAt(scanner *scan.Scanner, at *document.Node) *scan.Site {
	site := &scan.Site{
		File: at.File().Name, Line: at.Line(), Rule: b.rule, Text: b.text, Certainty: b.certainty, Form: scan.Pulled,
	}
	scanner.Classify(site)
	return site
}

// addBuiltSite adds the site of an image that a build puts together. The site is at the entry that gave
// the image its name, or else at the install. from is where its version came from, or nil.
func (tr *Tracer) addBuiltSite(t *install, image builtImage, from *origin) *scan.Site {
	name, _ := scan.SplitName(image.text)
	at, list := t.reportAt, t.images()
	for _, e := range t.allEntries() {
		if tr.isEditable(e.list.path) && (e.NewName == name || e.NewName == "" && e.mayMatch(image.text)) {
			at, list = e.node, e.list
		}
	}
	return tr.addBuiltSiteAt(t, image, from, at, list)
}

func (tr *Tracer) addBuiltSiteAt(
	t *install, image builtImage, from *origin, at *document.Node, list imageList,
) *scan.Site {
	key := builtSiteKey{list, image.text}
	if site := tr.builtSites[key]; site != nil {
		site.RaiseCertainty(image.certainty)
		return site
	}
	site := image.siteAt(tr.scanner, at)
	tr.builtSites[key] = site
	if list.parent != nil {
		site.PinWith(list)
	} else {
		site.MoveTo(placeOf(t.reportAt))
		site.MarkUnpinnable("no single file holds the images setting of "+t.label+"; "+nameItInOnePlace, pinTheOutput)
	}
	found := tr.files[list.path]
	if found == nil {
		return site
	}
	found.Sites = append(found.Sites, site)
	if from != nil && from.site.Stale != "" {
		site.MarkStale(cmp.Or(site.Ref.Tag, from.site.Ref.Tag))
	} else {
		found.Problems = append(found.Problems, tr.checkRename(t, site)...)
	}
	return site
}

// checkRename marks a built image as stale if its digest was pinned for another repository.
// It fails if no tag is known.
func (tr *Tracer) checkRename(t *install, site *scan.Site) scan.Problems {
	if !site.Ref.Pinned() {
		return nil
	}
	var source *scan.Site
	for _, written := range tr.writtenSites(t) {
		switch {
		case written.Ref.Digest != site.Ref.Digest:
		case written.Ref.Repo == site.Ref.Repo:
			return nil
		case source == nil || source.Tracked().Tag == "":
			source = written
		}
	}
	switch {
	case source == nil:
	case cmp.Or(site.Ref.Tag, source.Tracked().Tag) != "":
		site.MarkStale(cmp.Or(site.Ref.Tag, source.Tracked().Tag))
	default:
		cause := fmt.Sprintf("%s keeps the digest that %s gives to %s, and no tag is known for the new name",
			t.label, source.Place(), source.Ref.Repo)
		return scan.Problems{site.Problem(cause, "set a tag or a digest where the name is changed")}
	}
	return nil
}

// writtenSites returns the sites that the install's files and settings have, before any build.
func (tr *Tracer) writtenSites(t *install) []*scan.Site {
	sites := tr.settingsSites(t)
	for _, path := range t.paths {
		sites = append(sites, tr.written[path]...)
	}
	return sites
}

// addUnmarkedImages adds sites for the images of a build that came out with no marker and that no file is known to name.
func (tr *Tracer) addUnmarkedImages(t *install, built []*scan.Site, known map[string]bool) {
	for _, site := range tr.writtenSites(t) {
		unmarked := site.Span.Node != nil &&
			(site.Span.Text() != site.Text || site.IsSkipped() && site.Certainty != scan.Sure)
		known[site.Text] = known[site.Text] || unmarked || hasVariable(site.Text)
	}
	for _, site := range tr.settingsSites(t) {
		known[site.Text] = true
	}
	for _, site := range built {
		if site.IsUnread() && t.hasCharts() && t.role == certain {
			tr.addUnreadSite(t, site)
		}
		switch {
		case known[site.Text] || site.IsUnread() || site.Name == standInName || strings.Contains(site.Text, markerPrefix):
			continue
		case site.IsSkipped() && !site.IsUnknown(), t.role == possible && !hasVersion(site):
			continue
		case tr.addSitesOfWord(t, site):
		case site.IsUnknown():
			tr.addUnreadSite(t, site)
		default:
			derived := tr.addBuiltSite(t, builtImage{site.Text, entryRule, site.Certainty}, nil)
			if site.Role != scan.Container {
				derived.MarkUnpinnable("the build puts it together from parts; "+nameItInOnePlace, pinTheOutput)
			}
		}
		known[site.Text] = true
	}
}

// addUnreadSite reports manifests or an unknown image that only the build names.
func (tr *Tracer) addUnreadSite(t *install, site *scan.Site) {
	if slices.ContainsFunc(tr.writtenSites(t), func(s *scan.Site) bool { return s.Text == site.Text }) {
		return
	}
	if found := tr.files[t.reportPath]; found != nil {
		site.MoveTo(placeOf(t.reportAt))
		found.Sites = append(found.Sites, site)
	}
}

// addSitesOfWord adds a site wherever the tree's files have a built image as a word, and reports whether any has.
func (tr *Tracer) addSitesOfWord(t *install, built *scan.Site) (located bool) {
	if _, version := scan.SplitName(built.Text); version == "" && !strings.Contains(built.Text, "/") {
		return false // a plain word could be anything
	}
	for _, path := range t.paths {
		found := tr.files[path]
		for _, span := range findText(built.Text, isWord, tr.documentsWith(path, t.files[path], built.Text)) {
			located = true
			site := &scan.Site{
				File: tr.name(path), Line: span.Node.LineAt(span.From), Rule: built.Rule, Text: built.Text, Ref: built.Ref,
				Certainty: built.Certainty, Skip: built.Skip, Span: span, Mirror: built.Mirror, FetchedBy: built.FetchedBy,
			}
			same := func(other *scan.Site) bool { return other.Line == site.Line && other.Text == site.Text }
			if found != nil && !slices.ContainsFunc(found.Sites, same) {
				found.Sites = append(found.Sites, site)
			}
			for _, o := range tr.origins[path] {
				if same(o.site) {
					o.need = certain // the build lost its marker, but not the reference
				}
			}
		}
	}
	return located
}
