package pin

import (
	"cmp"
	"context"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// inPlace writes a pin over a site's span, in the site's form.
type inPlace struct{ keepTag bool }

func (w inPlace) Pin(_ context.Context, pins []scan.Pin) (edits []document.Edit, problems scan.Problems) {
	for _, pin := range pins {
		site := pin.Site
		if site.MisspeltHost() != "" && !pin.Relocates() && (site.KeepName || site.Span.Text() != site.Text) {
			problems = append(problems, site.Misspelling("correct the host by hand, here and in everything that matches on it"))
			continue
		}
		named, failures := pin.NameEdits()
		edits = append(edits, named...)
		problems = append(problems, failures...)
		regainsTag := w.keepTag && hasTagInComment(site)
		if failures != nil || pin.Relocates() && !pin.Moves() && !regainsTag {
			continue
		}
		text, place := w.text(pin)
		edits = append(edits, pin.VersionEdit(text))
		edits = append(edits, commentEdits(pin, place)...)
		if expandsShortName(pin) {
			const cause = "its short name is written out in full, so that every node pulls the same image"
			problems = append(problems, site.Problem(cause, "").AsWarning())
		}
	}
	return edits, problems
}

func replaceSpan(span scan.Span, text string) document.Edit {
	return document.Replace(span.Node, span.From, span.To, text)
}

// tagPlace says where a pin keeps its tag.
type tagPlace uint8

const (
	tagAsItWas tagPlace = iota
	tagInReference
	tagInComment
)

// text returns what a site's span becomes, and where the tag then is.
func (w inPlace) text(pin scan.Pin) (string, tagPlace) {
	site := pin.Site
	d := pin.Digest.String()
	written, _, _ := strings.Cut(site.Span.Text(), "@")
	if site.MisspeltHost() != "" {
		written = scan.Respelt(written)
	}
	name, tag := scan.SplitName(written)
	if expandsShortName(pin) {
		name = site.Ref.Repo.String()
	}
	if tag == "" && site.WriteLatest && !site.Ref.Pinned() && !site.Span.Node.Resolved().TakesComment() {
		tag = ":latest"
	}
	switch {
	case site.Form == scan.DigestField:
		return d, tagInComment
	case !site.IsPulled():
		return written + "@" + d, tagAsItWas
	case site.Form == scan.Pulled && w.keepTag && site.Tracked().Tag != "":
		return name + cmp.Or(tag, ":"+site.Tracked().Tag) + "@" + d, tagInReference
	case site.Ref.Pinned():
		return written + "@" + d, tagAsItWas
	case tag != "" && (site.KeepTag || site.Form == scan.Pulled && (site.Stale != "" || !canComment(site))):
		return name + tag + "@" + d, tagInReference
	}
	return name + "@" + d, tagInComment
}

// commentEdits leave a pin's comment only where it is needed, and keep the user's own words.
func commentEdits(pin scan.Pin, place tagPlace) []document.Edit {
	node := pin.Site.Span.Node
	ours := pin.Site.OwnsComment(node) || pin.Site.Form == scan.DigestField
	switch {
	case !node.Resolved().TakesComment():
	case place == tagInComment && ours:
		return []document.Edit{scan.CommentEdit(node, pin.Ref())}
	case place == tagInComment:
		return []document.Edit{document.Comment(node, scan.PinComment(pin.Ref())+" "+node.Comment())}
	case place == tagInReference && ours:
		return []document.Edit{document.Comment(node, scan.WithoutPinComment(node.Comment()))}
	}
	return nil
}

func hasTagInComment(site *scan.Site) bool {
	return site.Form == scan.Pulled && site.Ref.Tag == "" && site.CommentTag != ""
}

func expandsShortName(pin scan.Pin) bool {
	site := pin.Site
	return !pin.Relocates() && site.IsPulled() && !site.Ref.Pinned() && !site.KeepName && !ref.HasHost(site.Text)
}

// canComment reports whether a site's line has room for a comment, or has one that an earlier pin left.
func canComment(site *scan.Site) bool {
	n := site.Span.Node.Resolved()
	return n.TakesComment() && (n.Comment() == "" || site.OwnsComment(n))
}
