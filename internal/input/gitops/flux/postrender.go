package flux

import (
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
)

func imageEntries(renderers *document.Node) (entries []*document.Node) {
	for _, renderer := range renderers.Items() {
		entries = append(entries, renderer.Get("kustomize", "images").Items()...)
	}
	return entries
}

// onlyRenames reports whether an entry gives an image a new name, and keeps its tag and its digest.
func onlyRenames(entry *document.Node) bool {
	return entry.Get("newName").Text() != "" && entry.Get("newTag").Text() == "" && entry.Get("digest").Text() == ""
}

// renames returns the new name of each image that the post-renderers only rename, and mention only once.
func renames(renderers *document.Node) map[string]*document.Node {
	names := map[string]*document.Node{}
	for _, entry := range imageEntries(renderers) {
		name, newName := entry.Get("name"), entry.Get("newName")
		alone := true
		for scalar := range renderers.Scalars() {
			isOwn := scalar == name || scalar == newName
			if !isOwn && (mentions(scalar.Text(), name.Text()) || scalar.Text() == newName.Text()) {
				alone = false
			}
		}
		if alone && onlyRenames(entry) {
			names[name.Text()] = newName
		}
	}
	return names
}

func mentions(text, name string) bool {
	return slices.ContainsFunc(strings.Fields(text), func(word string) bool {
		written, _ := scan.SplitName(strings.Trim(word, `"',{}[]`))
		return written == name
	})
}

// scanPostRenderers scans what the release changes after Helm, except for the new names
// that were applied to the chart's images. The images that it replaces stay listed.
func (o object) scanPostRenderers(scanner *scan.Scanner, applied map[string]*document.Node) {
	renderers := o.WrittenSpec("postRenderers")
	if renderers == nil {
		return
	}
	found := scanner.Document(renderers)
	for _, entry := range imageEntries(renderers) {
		switch {
		case applied[entry.Get("name").Text()] != nil:
			found.Sites = slices.DeleteFunc(found.Sites, func(site *scan.Site) bool {
				return site.Span.Node != nil && entry.Holds(site.Span.Node)
			})
		case onlyRenames(entry):
			o.ReportUnread(entry.Get("newName").Text(), "a post-renderer gives an image this name, and keeps its tag")
		default:
			linkName(entry, found.Sites, o.Found.Sites)
		}
	}
	o.Found.Add(found)
}

// linkName has the name that an entry matches change with the chart's image, when that is relocated.
func linkName(entry *document.Node, own, rendered []*scan.Site) {
	matched := scan.NameIn(scan.Whole(entry.Get("name")))
	for _, site := range own {
		if site.Span.Node != nil && entry.Holds(site.Span.Node) && entry.Get("newName") == nil {
			site.NameAt(matched)
		}
	}
	for _, site := range rendered {
		if site.Pinner != nil && !site.Kind.IsFetched() && site.WrittenName() == matched.Text() {
			site.AlsoNameAt(matched)
		}
	}
}
