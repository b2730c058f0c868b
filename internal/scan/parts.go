package scan

import (
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/resolve/ref"
)

// An image is often written in parts: in the fields of a mapping, in variables, or in the lines of a file.
// Each reader finds the parts in its own way, and puts them together with these functions.

const sharedVersion = "its tag is in a field that may have other uses, so it cannot take a digest; " +
	"name the image in full if the program allows it"

// withRegistry puts a registry before a name that has no host. A URL is not a registry.
func withRegistry(registry, name string) string {
	registry = strings.TrimSuffix(registry, "/")
	if registry == "" || strings.Contains(registry, "//") || ref.HasHost(name) {
		return name
	}
	return registry + "/" + name
}

// addLeadingPart puts the registry or the repository from another field before the site's name, as withRegistry does.
func (s *Site) addLeadingPart(field Span) {
	full := withRegistry(field.Text(), s.Text)
	if full == s.Text {
		return
	}
	field.To = field.From + len(full) - len("/"+s.Text)
	s.Text = full
	s.naming.parts = slices.Insert(s.naming.parts, 0, field)
}

func isDigest(text string) bool { return strings.HasPrefix(text, "sha256:") }

// addVersion appends the tag or the digest that another field holds. A pin then goes into that field.
func (s *Site) addVersion(version string, field Span) {
	s.Text = withVersion(s.Text, version)
	s.pinAt(field, TagField)
	if isDigest(version) {
		s.Form = DigestField
	}
}

// addSharedVersion appends a tag or a digest from a field that cannot take a pin.
func (s *Site) addSharedVersion(version, why string) {
	s.Text = withVersion(s.Text, version)
	s.MarkTagUnpinnable(why)
}

func withVersion(name, version string) string {
	if isDigest(version) {
		return name + "@" + version
	}
	return name + ":" + version
}

// pinAt says where a pin is written, and in which form.
func (s *Site) pinAt(span Span, form Form) {
	s.Span = span
	s.Form = form
	s.Unpinnable = nil
}
