package kustomize

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// Pin sets the entry's digest, and its name if that is relocated or misspelt.
func (e *entry) Pin(_ context.Context, pins []scan.Pin) ([]document.Edit, scan.Problems) {
	pin := pins[0]
	edits, problems := pin.NameEdits()
	if pin.Site.MisspeltHost() != "" && !pin.Relocates() {
		key := e.node.KeyFold("newName")
		edits = append(edits, document.Put(e.node, []string{key}, document.String(newNameOf(pin))))
	}
	switch {
	case !pin.Moves():
	case e.Digest != "":
		digest := e.node.GetFold("digest")
		edits = append(edits, document.Set(digest, pin.Digest.String()), scan.CommentEdit(digest, pin.Ref()))
	default:
		// Whatever replaces the tag then drops the digest with it.
		edits = append(edits, document.Set(e.node.GetFold("newTag"), withoutDigest(e.NewTag)+"@"+pin.Digest.String()))
	}
	return edits, problems
}

// newNameOf returns the name that a pin gives its site, or "" if that stays as it is written.
func newNameOf(pin scan.Pin) string {
	switch {
	case pin.Relocates():
		return pin.Repo.String()
	case pin.Site.MisspeltHost() != "":
		return pin.Site.Ref.Repo.String()
	}
	return ""
}

// imageList is the images of a kustomization or a deployment. It pins an image that no single
// place names in full, by adding an entry that matches only that version.
type imageList struct {
	path   string         // of the file in which its sites are shown
	parent *document.Node // the mapping that has the list, or nil if no file has it as it is deployed
	key    string
	within string // the key below parent under which the list is to be added, if there is one
	asText bool   // its entries are Argo CD's old=new
	// renamed says that a relocation gives the images their new names before they reach the list.
	renamed bool
}

func (l imageList) Pin(_ context.Context, pins []scan.Pin) ([]document.Edit, scan.Problems) {
	byText := func(a, b scan.Pin) int { return cmp.Compare(a.Site.Text, b.Site.Text) }
	var entries []*document.Node
	var edits []document.Edit
	for _, pin := range slices.SortedFunc(slices.Values(pins), byText) {
		edits = append(edits, pin.FieldEdits()...)
		if pin.Moves() || !l.renamed || !pin.Relocates() {
			entries = append(entries, l.entryFor(pin))
		}
	}
	if entries == nil {
		return edits, nil
	}
	keys := []string{l.key}
	if l.within != "" {
		keys = []string{l.within, l.key}
	}
	return append(edits, document.Put(l.parent, keys, document.List(entries...))), nil
}

func (l imageList) entryFor(pin scan.Pin) *document.Node {
	site := pin.Site
	name := withoutDigest(site.Text)
	repository, version := scan.SplitName(name)
	switch {
	case version != "":
	case digestOf(site.Text) != "":
		name = site.Text
	default:
		name += "$" // a bare name would match every tag
	}
	newName := newNameOf(pin)
	if l.renamed && pin.Relocates() {
		name = newName + strings.TrimPrefix(name, repository)
		repository, newName = newName, ""
	}
	repository = cmp.Or(newName, repository)
	newTag := strings.TrimSuffix(pin.Ref().ByTag().Tag+"@"+pin.Digest.String(), "@")
	onlyDigest := !pin.Moves() && pin.Ref().Pinned() && pin.Ref().Tag == ""
	if l.asText {
		// Argo CD sorts entries by name, and this one must follow the one that renames. The optional ~ sorts last.
		sortsLater := func(item *document.Node) bool { return item.Text() > name }
		if slices.ContainsFunc(l.parent.Get(l.key).Items(), sortsLater) {
			name = "~?" + name
		}
		if onlyDigest {
			return document.String(name + "=" + repository + "@" + pin.Digest.String())
		}
		return document.String(name + "=" + repository + ":" + newTag)
	}
	item := document.Map().With("name", document.String(name))
	if newName != "" {
		item.With("newName", document.String(repository))
	}
	if onlyDigest {
		return item.With("digest", document.String(pin.Digest.String()))
	}
	return item.With("newTag", document.String(newTag))
}

// linkedPin moves a pin that has no tag, along with the names of the entries that match on its digest.
type linkedPin struct{ names []*document.Node }

func (l *linkedPin) Pin(_ context.Context, pins []scan.Pin) ([]document.Edit, scan.Problems) {
	pin := pins[0]
	digest := "@" + pin.Digest.String()
	edits, problems := pin.NameEdits()
	edits = append(edits, pin.VersionEdit(withoutDigest(pin.Site.Span.Text())+digest))
	if pin.Site.Stale == "" { // otherwise the tag has changed, and the entries are for the old one
		for _, name := range l.names {
			edits = append(edits, document.Replace(name, len(withoutDigest(name.Text())), len(name.Text()), digest))
		}
	}
	return edits, problems
}
