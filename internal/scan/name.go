package scan

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// naming says where a site's name is written, if that is not at the start of its Span.
type naming struct {
	// parts are the fields from which the name is put together, in order.
	parts []Span
	// entry is an item of kustomize's images, which is given a newName.
	entry *document.Node
	// keepsOld writes old=new, as an item of Argo CD's images needs.
	keepsOld bool
	// copies each hold all of the name, and change with it.
	copies []Span
}

// NameIn returns the part of a span that comes before a tag or a digest.
func NameIn(span Span) Span {
	name, _ := SplitName(span.Text())
	return span.part(0, len(name))
}

// NameAt says that the site's name is put together from these fields. Blank ones do not count.
func (s *Site) NameAt(parts ...Span) {
	s.naming = &naming{parts: slices.DeleteFunc(parts, func(part Span) bool { return part.From == part.To })}
}

// NameInEntry says that the site is an item of kustomize's images, whose name must go on matching.
func (s *Site) NameInEntry(entry *document.Node) { s.naming = &naming{entry: entry} }

// NameAfterOld says that the site is an item of Argo CD's images, whose name must go on matching.
func (s *Site) NameAfterOld() { s.naming = &naming{parts: s.nameParts(), keepsOld: true} }

// AlsoNameAt adds places that hold all of the site's name, and must change with it.
func (s *Site) AlsoNameAt(copies ...Span) {
	if s.naming == nil {
		s.NameAt(s.nameParts()...)
	}
	linked := *s.naming // a copy of the site may share it
	linked.copies = slices.Concat(linked.copies, copies)
	s.naming = &linked
}

func (s *Site) nameParts() []Span {
	if s.naming != nil {
		return s.naming.parts
	}
	if s.Span.Node == nil || NameIn(s.Span).Text() != s.WrittenName() {
		return nil
	}
	return []Span{NameIn(s.Span)}
}

// WrittenName returns the site's text without a tag or a digest.
func (s *Site) WrittenName() string {
	name, _ := SplitName(s.Text)
	return name
}

// IsRelocated reports whether the site names a mirror, and so needs no rule.
func (s *Site) IsRelocated() bool { return s.Mirror != nil }

// Asked returns the repository that the cluster asks.
func (s *Site) Asked() ref.Repo { return *cmp.Or(s.Mirror, &s.Ref.Repo) }

// IsFetched reports whether a controller asks the registry for the site itself, so that no rule redirects it.
func (s *Site) IsFetched() bool { return s.Kind.IsFetched() || s.FetchedBy != "" }

// EndsFetching reports whether a pin leaves a controller nothing to ask for, as when it only looks up a container's tag.
func (p Pin) EndsFetching() bool { return p.Site.IsPulled() && p.Moves() && !p.Site.Kind.IsFetched() }

// Trace makes a site that names a mirror stand for its source.
func (s *Scanner) Trace(site *Site) {
	if source := s.Relocation.Trace(site.Ref); source != site.Ref {
		site.Mirror = new(site.Ref.Repo)
		site.Ref = source
	}
}

// Rewrite is the new text of one field of a name.
type Rewrite struct {
	Span
	Text string
}

// Rewrites returns what a relocation does to the text that is there. A newName that it adds is not among them.
func (p Pin) Rewrites() (rewrites []Rewrite) {
	if !p.Relocates() {
		return nil
	}
	fields := cmp.Or(p.Site.naming, &naming{parts: p.Site.nameParts()})
	for _, span := range fields.copies {
		rewrites = append(rewrites, Rewrite{span, p.Repo.String()})
	}
	for i, text := range p.splitName(fields.parts) {
		if fields.keepsOld {
			text = p.Site.WrittenName() + "=" + text
		}
		rewrites = append(rewrites, Rewrite{fields.parts[i], text})
	}
	return rewrites
}

// splitName spreads the new name over fields. It changes only the first if it can, since other images may share that.
func (p Pin) splitName(parts []Span) []string {
	name := p.Repo.String()
	var texts []string
	for _, part := range parts {
		texts = append(texts, part.Text())
	}
	switch {
	case len(parts) == 0:
		return nil
	case len(parts) == 1:
		return []string{name}
	case len(parts) == 2 && !strings.Contains(texts[0], "/") && ref.HasHost(p.Site.Text):
		texts[1] = p.Site.Ref.Repo.Path // with Docker Hub's library/
	}
	if first, keepsRest := strings.CutSuffix(name, "/"+path.Join(texts[1:]...)); keepsRest {
		return append([]string{first}, texts[1:]...)
	}
	switch {
	case len(parts) == 2:
		return []string{path.Dir(name), path.Base(name)}
	case strings.Contains(p.Repo.Path, "/"):
		return []string{p.Repo.Host, path.Dir(p.Repo.Path), path.Base(name)}
	}
	return nil
}

// NameEdits returns the edits that relocate a site, and leave its tag and its digest as they are.
func (p Pin) NameEdits() ([]document.Edit, Problems) {
	fields := p.Site.naming
	switch {
	case !p.Relocates():
		return nil, nil
	case fields != nil && fields.entry != nil:
		newName := document.Put(fields.entry, []string{fields.entry.KeyFold("newName")}, document.String(p.Repo.String()))
		return append(p.FieldEdits(), newName), nil
	case p.splitName(p.Site.nameParts()) == nil:
		return nil, Problems{p.NotRelocated("no field holds its name")}
	}
	return p.FieldEdits(), nil
}

// FieldEdits returns the Rewrites as edits.
func (p Pin) FieldEdits() (edits []document.Edit) {
	for _, rewrite := range p.Rewrites() {
		edits = append(edits, document.Replace(rewrite.Node, rewrite.From, rewrite.To, rewrite.Text))
	}
	return edits
}

// ErrNotRelocated is the cause of a failure to rewrite a name.
var ErrNotRelocated = errors.New("it cannot be relocated")

// NotRelocated returns the failure of a site whose name cannot be rewritten.
func (p Pin) NotRelocated(why string) Problem {
	problem := p.Site.Problem(ErrNotRelocated.Error()+": "+why, "give it the name "+p.Repo.String()+" by hand")
	problem.Err = ErrNotRelocated
	return problem
}

// VersionEdit returns the edit that gives a site's span a new text. For a relocation it leaves the name to NameEdits.
func (p Pin) VersionEdit(text string) document.Edit {
	span := p.Site.Span
	if name := NameIn(span); p.Relocates() && slices.Contains(p.Site.nameParts(), name) {
		span.From = name.To
		_, text = SplitName(text)
	}
	return document.Replace(span.Node, span.From, span.To, text)
}
