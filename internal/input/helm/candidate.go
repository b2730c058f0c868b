package helm

import (
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// pinCandidate is a place where a digest may go: it replaces some text of a value, or of a file of the chart.
type pinCandidate struct {
	value    *render.Leaf
	file     *render.SourceFile
	from, to int
	// prefix is written ahead of the digest, and hexOnly leaves out its "sha256:".
	prefix  string
	hexOnly bool
	kind    candidateKind
}

type candidateKind uint8

const (
	inText    candidateKind = iota // beside a tag or a whole reference
	digestKey                      // a value of its own
	newValue                       // in place of a blank or a short name, from which the chart made the rest
	nameText                       // a name or a part of one, which takes no digest
)

// String names the candidate's place.
func (s pinCandidate) String() string {
	if s.file != nil {
		return s.file.Path()
	}
	return s.value.Name
}

func (s pinCandidate) splice(d digest.Digest) splice {
	switch {
	case s.kind == nameText:
		return splice{s.from, s.to, s.prefix}
	case s.hexOnly:
		return splice{s.from, s.to, s.prefix + d.Encoded()}
	}
	return splice{s.from, s.to, s.prefix + d.String()}
}

// placeKey is one value, or one file. Aliases of a subchart share its files.
type placeKey struct {
	value string
	file  *common.File
}

func (s pinCandidate) place() placeKey {
	if s.file != nil {
		return placeKey{file: s.file.File}
	}
	return placeKey{value: s.value.Name}
}

func (s pinCandidate) sharesPlace(other pinCandidate) bool { return s.place() == other.place() }

func (s pinCandidate) overlaps(other pinCandidate) bool {
	return s.from <= other.to && other.from <= s.to && s.sharesPlace(other)
}

// text returns all the text of the candidate's value or file.
func (s pinCandidate) text() string {
	if s.file != nil {
		return string(s.file.Data)
	}
	return s.value.Text
}

// replacing returns a copy of the candidate for each occurrence of a word in its text.
func (s pinCandidate) replacing(word string) (candidates []pinCandidate) {
	for _, s.from = range occurrences(s.text(), word, "") {
		s.to = s.from + len(word)
		candidates = append(candidates, s)
	}
	return candidates
}

// wholeValue returns a candidate that replaces all of a value.
func wholeValue(l *render.Leaf, before string, kind candidateKind) pinCandidate {
	return pinCandidate{value: l, to: len(l.Text), prefix: before, kind: kind}
}

// guesses lists the ways to pin an image that has no digest, best first. Renders tell which of them work.
var guesses = []func(*Release, *renderedImage) []pinCandidate{
	func(r *Release, img *renderedImage) []pinCandidate { return r.digestKeys(img, true, false) },
	func(r *Release, img *renderedImage) []pinCandidate { return r.digestKeys(img, true, true) },
	(*Release).nearText,
	func(r *Release, img *renderedImage) []pinCandidate { return r.digestKeys(img, false, false) },
	func(r *Release, img *renderedImage) []pinCandidate { return r.digestKeys(img, false, true) },
	func(r *Release, img *renderedImage) []pinCandidate {
		return r.tagKeys(img, r.Leaves, func(l *render.Leaf) bool { return l.Text == "" })
	},
	func(r *Release, img *renderedImage) []pinCandidate {
		return r.tagKeys(img, r.Leaves, func(l *render.Leaf) bool { return l.Text != "" })
	},
	(*Release).overrides,
	(*Release).literals,
}

// presentPins are the places of the digest that an image has now.
func (r *Release) presentPins(img *renderedImage) []pinCandidate {
	hex := img.rendered.Ref.Digest.Encoded()
	switch {
	case img.digestValue == nil:
		return slices.DeleteFunc(r.placesOf(hex), func(place pinCandidate) bool { return place.file == nil })
	case img.inDigestKey():
		end := len(img.digestValue.Text)
		return []pinCandidate{{value: img.digestValue, from: end - len(hex), to: end, hexOnly: true, kind: digestKey}}
	case img.hidesDefault() && img.unpinned != nil && img.target() != img.rendered.Ref.ByTag():
		return r.newDefault(img)
	}
	return pinCandidate{value: img.digestValue, hexOnly: true}.replacing(hex)
}

// newDefault are the ways to put the default that has moved in place of the one that a value pins.
func (r *Release) newDefault(img *renderedImage) (candidates []pinCandidate) {
	replace := func(old, text string) {
		pinned := old + "@" + img.rendered.Ref.Digest.String()
		candidates = append(candidates, pinCandidate{value: img.digestValue, prefix: text + "@"}.replacing(pinned)...)
	}
	was, _, _ := strings.Cut(img.rendered.Text, "@")
	now, _, _ := strings.Cut(img.unpinned.Text, "@")
	if !img.rendered.IsRelocated() || img.target().Repo != img.rendered.Ref.Repo { // or it would leave the mirror
		replace(was, now)
	}
	replace(img.rendered.Ref.Tag, img.target().Tag)
	// The template may add the v.
	replace(strings.TrimPrefix(img.rendered.Ref.Tag, "v"), strings.TrimPrefix(img.target().Tag, "v"))
	if hidden, _, _ := strings.Cut(r.hiddenBy(img), "@"); hidden != "" {
		candidates = append(candidates, wholeValue(img.digestValue, hidden+"@", inText))
	}
	return candidates
}

// digestKeys are all the blank digest keys, and those that the templates read and the values leave out.
// A key that cannot take a comment ranks below the tag, since only the comment reveals a changed tag.
func (r *Release) digestKeys(img *renderedImage, commented, otherForm bool) (candidates []pinCandidate) {
	for _, l := range slices.Concat(r.blankDigests, r.unset(img, "digest", "sha")) {
		if takesComment(r.AllLayers[r.destination(l.Path, img)], l.Path) == commented {
			bare := !strings.Contains(strings.ToLower(l.Path.String()), "digest")
			candidates = append(candidates, pinCandidate{value: l, hexOnly: bare != otherForm, kind: digestKey})
		}
	}
	return candidates
}

// unset returns the keys that could stand beside an image's name, and that a template reads.
func (r *Release) unset(img *renderedImage, keys ...string) (absent []*render.Leaf) {
	if img.nameValue == nil {
		return nil
	}
	parent, _ := img.nameValue.Path.Parent().Lookup(r.Values)
	table, isTable := parent.(map[string]any)
	for _, key := range keys {
		_, present := table[key]
		if isTable && !present && r.readsKey(key) {
			absent = append(absent, render.NewLeaf(img.nameValue.Path.Parent().Child(key), ""))
		}
	}
	return absent
}

// nearText is the reference in the value that names the image, or else the tag beside that value.
// If no value names the image, it is the text of a template.
func (r *Release) nearText(img *renderedImage) (candidates []pinCandidate) {
	if img.nameValue == nil {
		return r.literals(img)
	}
	tail := tailOf(img.rendered)
	for _, at := range occurrences(img.nameValue.Text, tail, "/:@") {
		end := at + len(tail)
		candidates = append(candidates, pinCandidate{value: img.nameValue, from: end, to: end, prefix: img.digestPrefix()})
	}
	if candidates != nil {
		return candidates
	}
	return r.tagKeys(img, r.beside(img.nameValue), func(*render.Leaf) bool { return true })
}

// tagKeys are the values that hold an image's tag, or that may when they are no longer blank.
func (r *Release) tagKeys(
	img *renderedImage, among []*render.Leaf, chosen func(*render.Leaf) bool,
) (candidates []pinCandidate) {
	tag := img.rendered.Ref.Tag
	if tag == "" {
		return nil
	}
	for _, l := range slices.Concat(among, r.unset(img, "tag")) {
		switch {
		case l.Text != "" && l.Text != tag && "v"+l.Text != tag, !chosen(l):
		case l.Text != "":
			candidates = append(candidates, pinCandidate{value: l, from: len(l.Text), to: len(l.Text), prefix: "@"})
		case isTagKey(l.Path):
			candidates = append(candidates, wholeValue(l, tag+"@", newValue))
			if plain, hasV := strings.CutPrefix(tag, "v"); hasV { // the template may add the v
				candidates = append(candidates, wholeValue(l, plain+"@", newValue))
			}
		}
	}
	return candidates
}

// overrides are the values that some charts take as a whole reference: a blank one beside the name, or the name itself.
func (r *Release) overrides(img *renderedImage) (candidates []pinCandidate) {
	if img.nameValue == nil {
		return nil
	}
	for _, l := range r.beside(img.nameValue) {
		isOverride := render.EndsWith(l.Path.Key(), "override", "image", "ref", "reference")
		if isOverride && l.Text == "" || l == img.nameValue && l.Text == nameOf(img.rendered) {
			candidates = append(candidates, wholeValue(l, img.rendered.Text+img.digestPrefix(), newValue))
		}
	}
	return candidates
}

// literals are the places in the chart's files where an image's tag is written out.
func (r *Release) literals(img *renderedImage) (candidates []pinCandidate) {
	_, version := scan.SplitName(img.rendered.Text)
	for _, f := range r.Files {
		text := string(f.Data)
		for _, word := range []string{tailOf(img.rendered), "}}" + version} {
			if word == "}}" || !strings.Contains(text, word) {
				continue
			}
			for _, at := range occurrences(text, word, "/:@") {
				candidates = append(candidates, literal(img, f, text[:at+len(word)]))
			}
		}
	}
	return candidates
}

// digestPrefix is what stands between an image's reference and a digest.
// It writes out latest, so that an update can find the tag.
func (img *renderedImage) digestPrefix() string {
	if img.rendered.Ref.Tag == "" {
		return ":" + img.target().Tag + "@"
	}
	return "@"
}

// literal returns the candidate at the end of upTo.
// A short name that is pulled as written is spelt out, to match mirror rules.
func literal(img *renderedImage, f *render.SourceFile, upTo string) pinCandidate {
	s := pinCandidate{file: f, from: len(upTo), to: len(upTo), prefix: img.digestPrefix()}
	ahead, whole := strings.CutSuffix(upTo, img.rendered.Text)
	if whole && img.rendered.Form == scan.Pulled && !ref.HasHost(img.rendered.Text) && !strings.HasSuffix(ahead, "/") {
		s.from = len(ahead)
		s.prefix = img.target().String() + "@"
	}
	return s
}
