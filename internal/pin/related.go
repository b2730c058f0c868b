package pin

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// newRelatedImages returns the entries that a CSV's relatedImages lacks.
func (p *planner) newRelatedImages(csv *scan.CSV) []*document.Node {
	taken := map[string]bool{}
	for _, entry := range csv.Root.Get("spec", "relatedImages").Items() {
		taken[entry.Get("name").Text()] = true
	}
	var entries []*document.Node
	for _, site := range csv.MissingRelatedImages(p.imageAfter) {
		image := p.imageAfter(site)
		listed := image
		listed.Repo = p.listedAs(site, image.Repo)
		if image.Pinned() {
			listed = listed.ByDigest()
		}
		value := document.String(listed.String())
		if image.Pinned() && image.Tag != "" {
			value.WithComment(scan.PinComment(image))
		}
		entries = append(entries,
			document.Map().With("name", document.String(uniqueName(site, taken))).With("image", value))
	}
	return entries
}

// listedAs returns the name that relatedImages gives a repository: its place in the mirror, if the site is to name that.
func (p *planner) listedAs(site *scan.Site, source ref.Repo) ref.Repo {
	relocate := p.options.Relocate
	switch {
	case relocate.placeOf(site) != ref.Repo{}, site.IsRelocated() && relocate.Scope == All:
		return relocate.Place(source)
	case source == site.Ref.Repo:
		return site.Asked()
	}
	return source
}

// imageAfter returns a site's image once the plan is written, or the zero value if that is not known.
func (p *planner) imageAfter(site *scan.Site) ref.Ref {
	switch {
	case p.relatedUpdates[site].Pinned():
		return p.relatedUpdates[site]
	case site.TagAllowed:
		return site.Ref.ByTag()
	case p.digests[site] != "":
		return scan.Pin{Site: site, Digest: p.digests[site]}.Ref()
	case site.Ref.Pinned():
		return site.Tracked()
	}
	return ref.Ref{}
}

// updateRelated finds the relatedImages entries whose container or variable now has another image,
// and gives them that image. Any other entry stays, since the operator's code may use it.
func (p *planner) updateRelated(csv *scan.CSV) {
	used := map[ref.Ref]bool{}
	for _, site := range csv.Sites {
		if site.Role != scan.Related && site.Role != scan.NoRole {
			used[p.imageAfter(site).ByDigest()] = true
		}
	}
	unused := slices.DeleteFunc(slices.Clone(csv.Sites), func(entry *scan.Site) bool {
		return entry.Role != scan.Related || entry.Status() != scan.Pinned || entry.Unpinnable != nil ||
			used[p.imageAfter(entry).ByDigest()]
	})
	for _, site := range csv.MissingRelatedImages(p.imageAfter) {
		i := slices.IndexFunc(unused, func(entry *scan.Site) bool { return wasEntryOf(site, entry) })
		if i >= 0 && p.imageAfter(site).Pinned() {
			p.relatedUpdates[unused[i]] = p.imageAfter(site)
			unused = slices.Delete(unused, i, i+1)
		}
	}
}

// wasEntryOf reports whether an entry of relatedImages was made for a site, when that had an earlier image.
func wasEntryOf(site, entry *scan.Site) bool {
	if site.Role == scan.Operand { // the entry may be another version that the code uses too
		return false
	}
	sameRepo := entry.Ref.Repo == site.Ref.Repo
	sameDigest := entry.Ref.Digest == cmp.Or(site.Stale, site.Ref.Digest)
	return sameRepo && sameDigest || relatedName(entry) == relatedName(site) && (sameRepo || entry.CommentTag != "")
}

// relatedUpdate writes another image over an entry of relatedImages.
type relatedUpdate struct {
	image ref.Ref
	name  ref.Repo
}

func (f relatedUpdate) Pin(_ context.Context, pins []scan.Pin) ([]document.Edit, scan.Problems) {
	span := pins[0].Site.Span
	comment := scan.WithoutPinComment(span.Node.Comment())
	if f.image.Tag != "" {
		comment = scan.PinComment(f.image) + " " + comment
	}
	return []document.Edit{replaceSpan(span, f.name.At(f.image.Digest).String()), document.Comment(span.Node, comment)}, nil
}

func relatedName(site *scan.Site) string {
	return cmp.Or(strings.ToLower(strings.ReplaceAll(site.Name, "_", "-")), path.Base(site.Ref.Repo.Path))
}

func uniqueName(site *scan.Site, taken map[string]bool) string {
	name := relatedName(site)
	for n := 2; taken[name]; n++ {
		name = fmt.Sprintf("%s-%d", relatedName(site), n)
	}
	taken[name] = true
	return name
}
