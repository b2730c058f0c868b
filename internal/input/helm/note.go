package helm

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// note records what a digest was pinned for, so that a later run can tell when it is stale. It reads as one of:
//
//	web:v1 for quay.io/a/web
//	pins the default web:v1 for quay.io/a/web in place of "web"
//	pinned for quay.io/a/web
type note struct {
	// name is the last part of the image's name. It and the tag may be absent.
	name, tag string
	// repository is the one that is pulled. It may be absent.
	repository string
	// ofDefault says that the value was written only to hold the digest, and hides a default.
	ofDefault bool
	// replaced is what the value was before, if the layers below do not tell that.
	replaced *string
}

var notePattern = render.LazyRegexp(
	`^(?:pinned|(pins the default )?(\S+:\S+))(?: for (\S+/\S+))?( in place of "([^"]*)")?(?:$| )`)

// parseNote returns the note that a comment starts with, if any, and the rest of the comment.
func parseNote(comment string) (n note, rest string) {
	match := notePattern().FindStringSubmatch(comment)
	if match == nil {
		return note{}, comment
	}
	name, tag, hasImage := scan.ReadPinComment(match[2])
	if !hasImage && (match[2] != "" || match[3] == "") {
		return note{}, comment
	}
	n = note{repository: match[3], ofDefault: match[1] != ""}
	if hasImage {
		n.name = name
		n.tag = tag
	}
	if match[4] != "" {
		n.replaced = &match[5]
	}
	return n, strings.TrimPrefix(comment[len(match[0]):], "# ")
}

// String returns the note as it is written, which is empty for the zero value.
func (n note) String() string {
	var text string
	switch {
	case n.ofDefault:
		text = "pins the default " + n.name + ":" + n.tag
	case n.name != "":
		text = n.name + ":" + n.tag
	case n.repository != "":
		text = "pinned"
	}
	if n.repository != "" {
		text += " for " + n.repository
	}
	if n.replaced != nil {
		text += ` in place of "` + *n.replaced + `"`
	}
	return text
}

// before returns the comment that puts the note ahead of the user's own words in an old one.
func (n note) before(comment string) string {
	old, rest := parseNote(comment)
	if !old.isAbout(n.name) {
		rest = comment
	}
	if rest == "" {
		return n.String()
	}
	return n.String() + " # " + rest
}

// isAbout is false for a user's comment that only looks like a note on an image of some name, such as "see:docs".
func (n note) isAbout(name string) bool {
	return n.ofDefault || n.repository != "" || n.name == name || scan.WithoutPinComment(n.name+":"+n.tag) == ""
}

func (n *note) setImage(image ref.Ref) {
	n.name = path.Base(image.Repo.Path)
	n.tag = image.Tag
}

// noteIn returns what a layer records about one of its values.
func noteIn(l *render.Layer, p render.Path) note {
	if n, _ := parseNote(l.CommentAt(p)); n != (note{}) {
		return n
	}
	return keyedNote(l, p, "")
}

// noteOfOne returns the note on one of several images in a value. It may have been written before a relocation.
func noteOfOne(l *render.Layer, p render.Path, site *scan.Site) note {
	n := keyedNote(l, p, fullNameOf(site))
	for name := site.Ref.Repo.String(); n == (note{}) && site.IsRelocated() && name != ""; {
		n = keyedNote(l, p, name)
		_, name, _ = strings.Cut(name, "/")
	}
	return n
}

// keyedNote returns a note under notesKey. A value that holds several images has one for each name.
func keyedNote(l *render.Layer, p render.Path, name string) note {
	below := p[min(len(l.Scope), len(p)):]
	value, _ := slices.Concat(l.Scope, notePath(below, name)).Lookup(l.Values)
	text, _ := value.(string)
	n, _ := parseNote(text)
	return n
}

func notePath(p render.Path, name string) render.Path {
	return render.Path{render.NotesKey, strings.TrimSpace(p.String() + " " + name)}
}

func holdsSeveral(value string) bool { return strings.Count(value, "@sha") > 1 }

// takesNote reports whether a note can be written for a value of a layer, in either way.
func (r *Release) takesNote(l *render.Layer, p render.Path) bool {
	return takesComment(l, p) || r.takesNotesKey(l)
}

// takesComment reports whether a note can stand as a comment where the layer has a value, or would get it.
func takesComment(l *render.Layer, p render.Path) bool {
	if n := l.NodeAt(p); n != nil {
		hasNote, _ := parseNote(n.Comment())
		// Flux's image automation reads its marker only if that is the whole comment.
		return hasNote != (note{}) || n.TakesComment() && !strings.HasPrefix(n.Comment(), `{"$`)
	}
	parent, _ := l.Nearest(p)
	if parent == nil {
		return true
	}
	if len(parent.Content) > 0 {
		return !strings.HasPrefix(parent.Source(), "{")
	}
	// An empty mapping has no style of its own, so only the editor knows how it will be filled.
	trial := document.String("value").WithComment("a trial")
	changes, err := document.Apply(document.Put(parent, []string{"key"}, trial))
	return err == nil && bytes.Contains(chart.AsUTF8(changes[0].After), []byte("value # a trial"))
}

// takesNotesKey reports whether a layer can be given notesKey, and the chart neither refuses nor renders it.
func (r *Release) takesNotesKey(l *render.Layer) bool {
	if l.Root == nil {
		return false
	}
	if r.ignoresNotesKey == nil {
		trial := render.Setting{Path: render.Path{render.NotesKey, "key"}, Value: "note"}
		after, err := r.Render(render.Variant{Values: []render.Setting{trial}, Schemas: r.SchemaChecks()})
		r.ignoresNotesKey = new(err == nil && len(r.diffRender(after, nil).faults) == 0)
	}
	return *r.ignoresNotesKey
}

// A template's note is a template comment that directly follows the digest.
var templateNote = render.LazyRegexp(`^{{/\* (pinned for \S+) \*/}}`)

// noteAt returns the note that starts at an offset of a template, and its length.
func noteAt(f *render.SourceFile, offset int) (n note, length int) {
	match := templateNote().FindSubmatch(f.Data[offset:])
	if match == nil {
		return note{}, 0
	}
	n, _ = parseNote(string(match[1]))
	return n, len(match[0])
}

// notedSplice is the splice of a choice in a file, with a note if values give a part of the image's name.
func (c choice) notedSplice() splice {
	s := c.splice(c.digest)
	ahead := string(c.file.Data[:c.from])
	line := ahead[strings.LastIndexByte(ahead, '\n')+1:] + c.prefix
	isLiteral := len(occurrences(line, fullNameOf(c.image.rendered), "/")) > 0
	inAction := strings.LastIndex(ahead, "{{") > strings.LastIndex(ahead, "}}")
	_, length := noteAt(c.file, c.to)
	if length > 0 || c.kind != nameText && !isLiteral && !inAction && strings.HasPrefix(c.file.Name, "templates/") {
		s.to += length
		s.text += fmt.Sprintf("{{/* %s */}}", note{repository: c.image.pulled().Repo.String()})
	}
	return s
}

// noteFor returns the note for a choice that is written to the layer with the index at.
func (r *Release) noteFor(c choice, at int) (n note) {
	layer := r.AllLayers[at]
	img := c.image
	p := c.value.Path
	switch {
	case c.kind == nameText && (layer.Sets(p) || img.digestValue != c.value || img.inDigestKey()):
		return note{}
	case c.kind == digestKey:
		n.setImage(img.target())
	case !layer.Sets(p):
		n.ofDefault = true
	case c.kind == newValue:
		n.ofDefault = true
		if c.value.Text != r.valueBelow(p, at) {
			n.replaced = &c.value.Text
		}
	case img.digestValue == c.value && img.hidesDefault():
		n.ofDefault = true
		n.replaced = img.note.replaced
	}
	if n.ofDefault {
		n.setImage(img.target())
	}
	// Where the repository stands in the same value, or beside it in the chart's own file, the note stays short.
	inValue := n.name == "" && len(occurrences(c.value.Text, fullNameOf(img.rendered), "/")) > 0
	inChart := at == r.DefaultsIndex && r.namedOnlyBy(at, img)
	replacesNote := img.digestValue == c.value && (img.note.repository != "" || img.note.ofDefault && !n.ofDefault)
	if !inValue && !inChart || replacesNote || img.renamed != nil {
		n.repository = img.pulled().Repo.String()
	}
	return n
}

// namedOnlyBy reports whether no other layer affects an image's name.
func (r *Release) namedOnlyBy(at int, img *renderedImage) bool {
	return (img.nameValue == nil || r.Owner(img.nameValue.Path) == at) && len(r.overridesOf(img, at)) == 0
}
