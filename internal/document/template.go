package document

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Template is a value in a file whose strings a program fills in, as Argo CD does for an ApplicationSet.
type Template struct {
	Written *Node
	// Parameters are the scalars of the same file that may be filled in, by their names.
	Parameters map[string]*Node
	// Refill returns the result again, given the file's content after [Apply].
	Refill func(edited []byte) (*Node, error)
}

// filling says where a node of a template's result comes from.
type filling struct {
	template *Template
	result   *Node // the same data
	at       *Node // the written node at whose place it is shown
	// isWritten is false if at only lies around the node, or is of another kind.
	isWritten bool
	// find returns the node in another result.
	find func(result *Node) *Node
}

// Place returns a result of the template as nodes that lie in the template's file.
//
// What is as it was written is the written node, and a string that is one parameter is that parameter's node.
// An edit to any other node goes to the template or a parameter, and fails if neither has the text.
// It changes the template's other results too, so the caller must prove it for each.
func (t *Template) Place(result *Node) *Node {
	return t.place(result, t.Written, t.Written, func(result *Node) *Node { return result })
}

func (t *Template) place(result, written, around *Node, find func(*Node) *Node) *Node {
	if written != nil && Equal(result, written) {
		return written
	}
	f := &filling{template: t, result: result, at: around, find: find}
	if written != nil {
		f.at = written
		f.isWritten = written.Kind == result.Kind && len(written.Items()) == len(result.Items())
	}
	for _, parameter := range f.parameters() {
		if result.IsString() && parameter.IsString() && parameter.Text() == result.Text() {
			return parameter
		}
	}
	n := &Node{Kind: result.Kind, Value: result.Value, typ: result.typ, filled: f}
	n.file, n.start, n.style, n.inFlow = f.at.file, f.at.start, f.at.style, f.at.inFlow
	for key, value := range result.Entries() {
		findValue := func(other *Node) *Node { return find(other).Get(key) }
		n.With(key, t.place(value, written.Get(key), f.at, findValue))
	}
	for i, item := range result.Items() {
		findItem := func(other *Node) *Node { return itemAt(find(other), i) }
		n.Content = append(n.Content, t.place(item, itemAt(written, i), f.at, findItem))
	}
	return n
}

func itemAt(list *Node, i int) *Node {
	if i >= len(list.Items()) {
		return nil
	}
	return list.Items()[i]
}

// parameters returns those that the written string names, with the longest text first.
func (f *filling) parameters() (named []*Node) {
	isSeparator := func(r rune) bool { return strings.ContainsRune("{}$|()\" \t\r\n", r) }
	for _, afterBraces := range strings.Split(f.at.Text(), "{{")[1:] {
		action, _, _ := strings.Cut(afterBraces, "}}")
		for word := range strings.FieldsFuncSeq(action, isSeparator) {
			if parameter := f.template.Parameters[strings.TrimPrefix(word, ".")]; parameter.Text() != "" {
				named = append(named, parameter)
			}
		}
	}
	slices.SortStableFunc(named, func(a, b *Node) int { return len(b.Text()) - len(a.Text()) })
	return named
}

// IsFilled reports whether n, or the string in which it is embedded, differs from what its [Template] has.
func (n *Node) IsFilled() bool { return n != nil && n.Outermost().filled != nil }

// CheckWritable returns an error if n is filled, and nothing can be added at its end.
func (n *Node) CheckWritable() error {
	switch {
	case !n.IsFilled():
		return nil
	case n.filled == nil && n.Kind != Scalar:
		return n.checkEmbedded(splice{n.end(), n.end(), "\n"})
	case n.filled == nil:
		end, _ := n.align().after(len(n.Value))
		return n.checkEmbedded(splice{end, end, "@"})
	case n.Kind == Scalar:
		_, err := n.filled.route(splice{len(n.Value), len(n.Value), "@"})
		return err
	case !n.filled.isWritten:
		return n.filled.refusal()
	}
	return nil
}

func (n *Node) checkEmbedded(s splice) error {
	if n.file.host.filled == nil {
		return n.file.host.CheckWritable()
	}
	_, err := n.file.host.filled.route(s)
	return err
}

func (f *filling) refusal() error {
	return f.at.errorf("a template fills this in, so add the digest where the template takes it from")
}

// route turns a splice of the result's text into edits of the template and its parameters.
func (f *filling) route(s splice) (edits []Edit, _ error) {
	text := f.result.Text()
	if edit, ok := f.routeWhole(s); ok {
		return []Edit{edit}, nil
	}
	// A new name and a new version may have to go to different places.
	for _, part := range s.splitAtTag(text) {
		edit, ok := f.routeWhole(part)
		if !ok {
			return nil, f.refusal()
		}
		edits = append(edits, edit)
	}
	return edits, nil
}

// splitAtTag returns what a splice changes before and after the colon that follows a name's last slash.
func (s splice) splitAtTag(text string) (parts []splice) {
	colon := func(text string) int {
		slash := strings.LastIndexByte(text, '/') + 1
		return slash + strings.IndexByte(text[slash:]+":", ':')
	}
	oldColon := s.from + colon(text[s.from:s.to])
	newColon := colon(s.text)
	for _, part := range []splice{{s.from, oldColon, s.text[:newColon]}, {oldColon, s.to, s.text[newColon:]}} {
		old := text[part.from:part.to]
		if old == part.text {
			continue
		}
		same := commonPrefix(old, part.text)
		part = splice{part.from + same, part.to, part.text[same:]}
		for part.from < part.to && strings.HasSuffix(part.text, text[part.to-1:part.to]) {
			part = splice{part.from, part.to - 1, part.text[:len(part.text)-1]}
		}
		parts = append(parts, part)
	}
	return parts
}

func commonPrefix(a, b string) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}

func (f *filling) routeWhole(s splice) (Edit, bool) {
	if shift, ok := f.unchangedAt(s); ok {
		return Edit{node: f.at, replace: &splice{s.from + shift, s.to + shift, s.text}}, true
	}
	for _, parameter := range f.parameters() {
		earliest := max(0, s.to-len(parameter.Text()))
		i := strings.Index(f.result.Text()[earliest:], parameter.Text())
		if start := earliest + i; i >= 0 && start <= s.from && !s.addsLines() {
			return Edit{node: parameter, replace: &splice{s.from - start, s.to - start, s.text}}, true
		}
	}
	return Edit{}, false
}

func (s splice) addsLines() bool { return s.from == s.to && strings.HasPrefix(s.text, "\n") }

// unchangedAt reports whether a splice lies in text that the template has too, and how much later that is there.
// Such text is a whole line, or the start of one.
func (f *filling) unchangedAt(s splice) (shift int, ok bool) {
	if !f.isWritten {
		return 0, false
	}
	text := f.result.Text()
	for _, changed := range udiff.Lines(text, f.at.Text()) {
		lineEnd := len(strings.TrimSuffix(text[:changed.End], "\n"))
		switch {
		case s.to < changed.Start+commonPrefix(text[changed.Start:changed.End], changed.New):
			return shift, true
		case s.from <= lineEnd && (s.from < lineEnd || !s.addsLines()):
			return 0, false
		}
		shift += len(changed.New) - (changed.End - changed.Start)
	}
	return shift, s.from+shift >= 0
}

// lineAt is [Node.LineAt]. It is exact as long as no parameter has added a line.
func (f *filling) lineAt(index int) int {
	if !f.isWritten {
		return f.at.Line()
	}
	lines := strings.SplitAfter(f.at.Text(), "\n")
	before := strings.Count(f.result.Value[:min(index, len(f.result.Value))], "\n")
	return f.at.LineAt(len(strings.Join(lines[:min(before, len(lines)-1)], "")))
}

func (f *filling) after(edited []byte) (*Node, error) {
	result, err := f.template.Refill(edited)
	if err == nil && f.find(result) == nil {
		return nil, f.at.errorf("the edited template no longer gives this")
	}
	return f.find(result), err
}
