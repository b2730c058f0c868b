// Package scan finds the image references in manifests, lists and Dockerfiles.
//
// Where to look is data: see [Rule]. Every kind of input yields the same
// records, a [Site] for each reference and a [Problem] for each error, in a [Found].
package scan

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Certainty says how sure it is that a place holds an image, and so what a failed look-up means.
type Certainty uint8

const (
	// Likely text is left alone, with a warning, if the registry has no such image.
	Likely Certainty = iota
	// Named is a workload's variable or flag whose name contains "image". It must resolve.
	Named
	// Sure places hold nothing but images. They must resolve, and no tag means latest.
	Sure
)

// Form is how a pin is written at a site.
type Form uint8

const (
	// Read is name:tag@digest, for text that a program reads and may take the version from.
	Read Form = iota
	// Pulled is name@digest with the tag in a comment, or Read where no comment can stand.
	Pulled
	// DigestOnly is name@digest always, with the comment where it can stand.
	DigestOnly
	// TagField is tag@digest, in a field that holds the tag alone.
	TagField
	// DigestField is the digest in a field of its own, with the tag in a comment.
	DigestField
	// Unwritten is for an image that no editable file names, such as one given by a flag.
	Unwritten
)

// Role is the part that an image plays for its operator. relatedImages lists them in this order.
type Role uint8

// The roles.
const (
	NoRole Role = iota
	Container
	Setting
	// Operand is an image that the operator's own image names.
	Operand
	Example
	Related
)

// Status is the state of a site, as users see it.
type Status string

// The states.
const (
	Tagged  Status = "tagged"
	Pinned  Status = "pinned"
	Skipped Status = "skipped"
)

// Site is one reference to an image.
// Other packages make sites and read their fields, and change them only through methods.
type Site struct {
	File string
	Line int    // 0 where the input has no lines
	Rule string // that found it
	// Text is the reference as it is written, or as it is put together from its fields.
	Text string
	// Ref is what Text means. If Text names a mirror, Ref is the source.
	// It is zero if Text is not a reference, and the site is then skipped.
	Ref ref.Ref
	// Mirror is the repository that a relocated site names. It is nil for any other.
	Mirror *ref.Repo
	// Kind is empty for an image.
	Kind resolve.Kind
	// URL is the HTTP repository of a chart that no registry has.
	URL string
	// Target is set if the input says how it wants the image in the mirror.
	Target *resolve.Target
	// CommentTag is the tag that a pin's comment records.
	CommentTag string
	// Stale is a digest that was left beside a tag that has been changed since. Ref has the new tag and no digest.
	Stale digest.Digest
	Skip  Skip
	// Name is that of the container or the RELATED_IMAGE_ variable.
	Name string
	// Running is set for a container of a pod in a cluster, and wherever else the tag of one is named.
	Running *Running
	// Launch is set for the image of a container.
	Launch *Launch
	// FoundIn is the file of an operator's image that names an [Operand].
	FoundIn string

	// Span is the text that a pin replaces, in Form, unless Pinner or Unpinnable is set.
	Span Span
	// Pinner writes the pin where that takes more than replacing Span.
	Pinner Pinner
	// Unpinnable says why no pin can be written here, and what to do instead.
	Unpinnable error
	// skipErr is the error that Skip describes, if there is one. It may carry advice.
	skipErr error
	// FetchedBy is the controller that asks the registry itself, so that no rule of a node redirects it.
	FetchedBy string

	naming *naming

	// The small fields are together to save memory, since a catalog has very many sites.

	Form      Form
	Certainty Certainty
	Role      Role
	// Locked marks a tag whose digest is known, as from a lock file, and which is still pulled by that tag.
	Locked bool
	// TakesName is set if the site is Unpinnable only because of its tag, so that it can still be relocated.
	TakesName bool
	// TagAllowed marks a tag that the user accepts. It is mirrored, and not pinned.
	TagAllowed bool
	// KeepName and KeepTag keep the name and the tag as they are written, since something else matches on them.
	KeepName, KeepTag bool
	// WriteLatest writes the tag "latest" into a pin that would otherwise record no tag, so that it can be updated.
	WriteLatest bool
}

// Status returns the state of the site.
func (s *Site) Status() Status {
	switch {
	case s.IsSkipped():
		return Skipped
	case s.Ref.Pinned() && !s.Locked:
		return Pinned
	}
	return Tagged
}

// Image returns the reference in full, or as it is written if the site is skipped.
func (s *Site) Image() string {
	switch {
	case s.IsSkipped() || s.Ref == ref.Ref{} || s.HasRange():
		return s.Text
	case s.Ref.Pinned():
		return s.Ref.String()
	}
	return s.Ref.ByTag().String()
}

// HasRange reports whether the site is a chart or an artifact whose range of versions has not been looked up.
func (s *Site) HasRange() bool { return s.Kind != "" && s.Ref.Tag == "" && !s.Ref.Pinned() }

// Tracked returns Ref with the tag that a pin's comment records, if it has none of its own.
func (s *Site) Tracked() ref.Ref {
	r := s.Ref
	r.Tag = cmp.Or(r.Tag, s.CommentTag)
	return r
}

// Place returns where the site is.
func (s *Site) Place() Place { return Place{s.File, s.Line} }

// Problem returns a failure at the site.
func (s *Site) Problem(cause, fix string) Problem {
	return Problem{File: s.File, Line: s.Line, Image: s.Image(), Cause: cause, Fix: fix, Site: s}
}

// MoveTo reports the site at the place that a user can edit, where it was found in a build or a render.
func (s *Site) MoveTo(place Place) { s.File, s.Line = place.File, place.Line }

// RaiseCertainty records that the reference is also used in a place that is this certain.
func (s *Site) RaiseCertainty(c Certainty) { s.Certainty = max(s.Certainty, c) }

// KeepSpelling holds the name as it is written, and the tag too if asked, since something else matches on them.
func (s *Site) KeepSpelling(withTag bool) {
	s.KeepName = true
	s.KeepTag = s.KeepTag || withTag
}

// SetTarget says how the image is wanted in the mirror.
func (s *Site) SetTarget(target resolve.Target) {
	if target != (resolve.Target{}) {
		s.Target = &target
	}
}

// PinWith has a Pinner write the site's pin.
func (s *Site) PinWith(pinner Pinner) { s.Pinner = pinner }

// Rename makes the site mean another image.
func (s *Site) Rename(image ref.Ref) { s.Ref = image }

// MarkUnpinnable says why no pin can be written here, with any options that would help.
func (s *Site) MarkUnpinnable(why string, options ...advice.Advice) {
	s.Unpinnable = advice.Attach(errors.New(why), options...)
	s.TakesName = false
}

// MarkTagUnpinnable says why the tag cannot take a digest. The name can still be rewritten.
func (s *Site) MarkTagUnpinnable(why string) {
	takesName := s.Unpinnable == nil || s.TakesName
	s.MarkUnpinnable(why)
	s.TakesName = takesName
}

// UnpinnableProblem returns the failure of a site that is Unpinnable.
func (s *Site) UnpinnableProblem() Problem {
	problem := s.Problem("it cannot be pinned: "+s.Unpinnable.Error(), "")
	problem.Err = s.Unpinnable
	return problem
}

// MarkUnwritten says that the image is needed, but that no file is to get its pin.
func (s *Site) MarkUnwritten() {
	s.Form = Unwritten
	s.Pinner = nil
	s.Unpinnable = nil
}

// Pin is the digest that a site is to have. That is empty for a tag that is only relocated.
type Pin struct {
	Site   *Site
	Digest digest.Digest
	// Repo is set if the site is to name another repository: its place in a mirror.
	Repo ref.Repo
}

// Relocates reports whether the site is to name another repository.
func (p Pin) Relocates() bool { return p.Repo != ref.Repo{} }

// Moves is false for a pin that keeps the site's digest, and only changes its name.
func (p Pin) Moves() bool { return p.Digest != p.Site.Ref.Digest }

// Ref returns the site's image with its tag and the new digest, under the name of its source.
func (p Pin) Ref() ref.Ref {
	if !p.Moves() {
		return p.Site.Tracked()
	}
	return p.Site.Tracked().ByTag().WithDigest(p.Digest)
}

// A Pinner writes the pins of the sites that name it, such as those of one chart. It must be comparable.
// Pinners, and then Proofs, run concurrently.
type Pinner interface {
	// Pin returns the edits for pins: sites that are tagged or stale, and any that are to move or get another name.
	// A problem that has a Site says that this one is not pinned, unless it is a warning.
	// Pin may be called again with fewer pins.
	Pin(ctx context.Context, pins []Pin) ([]document.Edit, Problems)
}

// A Proof checks the changes that pins make, before any is written. Each problem names a Site to leave alone.
type Proof func(ctx context.Context, changes []document.Change, pins []Pin) Problems

// SplitName cuts a reference, as it is written, into its name and the rest: ":tag", "@digest", both or nothing.
func SplitName(text string) (name, rest string) {
	named, _, _ := strings.Cut(text, "@")
	if colon := strings.LastIndexByte(named, ':'); colon > strings.LastIndexByte(named, '/') {
		named = named[:colon]
	}
	return named, text[len(named):]
}
