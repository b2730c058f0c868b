package scan

import "github.com/pinmirror/pinmirror/resolve/ref"

// TrackTag records the tag that a pinned site follows, where a render shows it and no comment does.
func (s *Site) TrackTag(tag string) { s.CommentTag = tag }

// MarkStaleFor says that the site's digest was written for another image than the one that it names now.
func (s *Site) MarkStaleFor(now ref.Ref) {
	s.Stale = s.Ref.Digest
	s.Ref = now
}

// RenameTo gives the site the name that a post-renderer has for it. The tag and the digest stay.
func (s *Site) RenameTo(renamed *Site) {
	_, version := SplitName(s.Text)
	s.Text = renamed.Text + version
	s.Ref.Repo = renamed.Ref.Repo
	s.Mirror = renamed.Mirror
	s.NameAt(renamed.Span)
}

// MergeUse records another place in a render that the same value reaches.
func (s *Site) MergeUse(other *Site) {
	s.RaiseCertainty(other.Certainty)
	s.Form = max(s.Form, other.Form)
}

// PinAsPulled has the pin rewrite the name as a node would pull it, and keep the tag beside the digest.
func (s *Site) PinAsPulled(keepName bool) {
	s.Form = Pulled
	s.KeepTag = true
	s.KeepName = keepName
}

// CopyTo returns a copy of the site that lies in another scalar with the same text.
func (s *Site) CopyTo(span Span, rule string) *Site {
	copied := *s
	copied.MoveTo(Place{span.Node.File().Name, span.Node.Line()})
	copied.Span = span
	copied.naming = nil
	copied.Rule = rule
	return &copied
}

// CopyAsRelated returns a copy of s that counts as an entry of a CSV's relatedImages.
func (s *Site) CopyAsRelated() *Site {
	related := *s
	related.Role = Related
	return &related
}

// LowerCertainty records that the reference may be a placeholder, though its place is certain.
func (s *Site) LowerCertainty(c Certainty) { s.Certainty = min(s.Certainty, c) }
