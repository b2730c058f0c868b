package document

import (
	"sort"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// alignment maps the text of a scalar to its source. Folding and indentation
// only ever change white space, so the other characters are paired off in order.
type alignment struct {
	node *Node
	runs []run
}

// run is a stretch that reads the same in text and source, or one escape.
type run struct{ text, textEnd, source, sourceEnd int }

func (r run) verbatim() bool { return r.textEnd-r.text == r.sourceEnd-r.source }

func (n *Node) align() *alignment {
	if last := n.file.aligned.Load(); last != nil && last.node == n {
		return last
	}
	a := &alignment{node: n, runs: n.findRuns()}
	n.file.aligned.Store(a)
	return a
}

func (n *Node) findRuns() []run {
	source, at := n.file.text, n.contentStart()
	if n.style == raw || n.style == plain && strings.HasPrefix(source[at:], n.Value) {
		return []run{{0, len(n.Value), at, at + len(n.Value)}}
	}
	runs := []run{{0, 0, at, at}}
	for i := 0; i < len(n.Value) && at < len(source); {
		want, size := utf8.DecodeRuneInString(n.Value[i:])
		got, width := n.sourceRune(at)
		switch {
		case want != got && isSpace(got):
			at += width
			continue
		case want != got && isSpace(want):
			i += size
			continue
		}
		if last := &runs[len(runs)-1]; size == width && last.verbatim() && last.textEnd == i && last.sourceEnd == at {
			last.textEnd, last.sourceEnd = i+size, at+width
		} else {
			runs = append(runs, run{i, i + size, at, at + width})
		}
		i, at = i+size, at+width
	}
	return runs
}

// contentStart returns the offset past a scalar's opening quote or block header.
func (n *Node) contentStart() int {
	switch n.style {
	case singleQuoted, doubleQuoted:
		return n.start + 1
	case literal, folded:
		return skipUntil(n.file.text, n.start, isBreak)
	default:
		return n.start
	}
}

var (
	escapes = map[byte]rune{
		'0': 0, 'a': '\a', 'b': '\b', 't': '\t', 'n': '\n', 'v': '\v', 'f': '\f', 'r': '\r', 'e': 0x1b,
		'N': 0x85, '_': 0xa0, 'L': 0x2028, 'P': 0x2029,
	}
	escapeDigits = map[byte]int{'x': 2, 'u': 4, 'U': 8}
)

// sourceRune decodes one character of a scalar's source.
func (n *Node) sourceRune(at int) (r rune, width int) {
	source := n.file.text[at:]
	switch {
	case n.style == singleQuoted && strings.HasPrefix(source, "''"):
		return '\'', 2
	case n.style != doubleQuoted || source[0] != '\\' || len(source) < 2:
		return utf8.DecodeRuneInString(source)
	}
	if r, ok := escapes[source[1]]; ok {
		return r, 2
	}
	digits := escapeDigits[source[1]]
	if digits == 0 {
		r, size := utf8.DecodeRuneInString(source[1:])
		return r, 1 + size
	}
	r = hexRune(source[2:], digits)
	if utf16.IsSurrogate(r) && strings.HasPrefix(source[6:], `\u`) {
		if pair := utf16.DecodeRune(r, hexRune(source[8:], 4)); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 2 + digits
}

func hexRune(text string, digits int) rune {
	code, _ := strconv.ParseInt(text[:min(digits, len(text))], 16, 32) // the parser has accepted it
	return rune(code)
}

// before returns the source offset of the character at index.
func (a *alignment) before(index int) (int, bool) {
	i := sort.Search(len(a.runs), func(i int) bool { return a.runs[i].textEnd > index })
	if i == len(a.runs) {
		return a.runs[i-1].sourceEnd, false
	}
	r := a.runs[i]
	if index <= r.text || !r.verbatim() {
		return r.source, index == r.text
	}
	return r.source + index - r.text, true
}

// after returns the source offset past the character that ends at index.
func (a *alignment) after(index int) (int, bool) {
	i := sort.Search(len(a.runs), func(i int) bool { return a.runs[i].textEnd >= index })
	r := a.runs[min(i, len(a.runs)-1)]
	if index >= r.textEnd || index < r.text || !r.verbatim() {
		return r.sourceEnd, index == r.textEnd
	}
	return r.source + index - r.text, true
}

func (a *alignment) near(index int) int {
	offset, _ := a.before(index)
	return offset
}

// isEmpty reports whether nothing at all is written for n, as after "key:".
func (n *Node) isEmpty() bool { return n.Kind == Scalar && n.style == plain && n.Value == "" }

func (n *Node) isBlockScalar() bool { return n.style == literal || n.style == folded }

// end returns the offset past the last character of n.
func (n *Node) end() int {
	text := n.file.text
	switch {
	case n.filled != nil:
		return n.filled.at.end()
	case n.Kind == Alias:
		return n.start + len("*") + len(n.anchor)
	case n.Kind != Scalar:
		return n.collectionEnd()
	case n.style == doubleQuoted:
		return doubleQuotedEnd(text, n.start)
	case n.style == raw:
		return len(text)
	}
	visible := strings.TrimRightFunc(n.Value, isSpace)
	end, _ := n.align().after(len(visible))
	switch {
	case n.style == singleQuoted:
		return min(len(text), skipUntil(text, end, func(r rune) bool { return r == '\'' })+1)
	case n.isBlockScalar():
		// Blank lines at the end may be part of the value.
		end = n.file.lineEnd(end)
		for range strings.Count(strings.TrimSuffix(n.Value[len(visible):], "\n"), "\n") {
			end = n.file.lineEnd(min(len(text), end+len(n.file.newline())))
		}
	}
	return end
}

func (n *Node) collectionEnd() int {
	text, end := n.file.text, n.start+1
	if len(n.Content) > 0 {
		end = n.Content[len(n.Content)-1].end()
	}
	if !n.hasBrackets() {
		return end
	}
	for end = skipBlank(text, end); end < len(text) && text[end] != ']' && text[end] != '}'; {
		end = skipBlank(text, end+1)
	}
	return min(len(text), end+1)
}

// hasBrackets is false for the mapping in [a: b], which is in flow style and has none.
func (n *Node) hasBrackets() bool {
	return n.style == bracketed && (len(n.Content) == 0 || n.Content[0].start > n.start)
}
