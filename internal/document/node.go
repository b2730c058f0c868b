package document

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

// Kind is the sort of a node.
type Kind uint8

// The kinds of node.
const (
	Scalar Kind = iota + 1
	Mapping
	Sequence
	Alias
)

type style uint8

const (
	plain style = iota
	singleQuoted
	doubleQuoted
	literal
	folded
	raw       // the whole of a text file
	bracketed // a collection in flow style
)

type scalarType uint8

const (
	stringType scalarType = iota
	nullType
	otherType // a number, a boolean or a date
)

// Node is a value in a document. A nil node stands for a value that is absent,
// and the methods that only read accept it, so look-ups can be chained.
//
// A node does not point to its parent, so holding a scalar keeps no document alive.
type Node struct {
	// Value is a scalar's decoded text, as written: 1.10 stays "1.10".
	Value string
	// Content holds a sequence's items, or a mapping's keys and values in turn.
	Content []*Node
	Kind    Kind

	style   style
	typ     scalarType
	inFlow  bool   // inside brackets or braces
	start   int    // offset of the value, past any anchor and tag
	anchor  string // the name that it is given or, for an alias, refers to
	target  *Node  // of an alias
	file    *File
	comment string   // of a node that is yet to be written
	filled  *filling // of a node that a [Template] gives
}

// File returns the file that n lies in: the outermost one, if n is embedded in a string.
func (n *Node) File() *File { return n.Outermost().file }

// Outermost returns the string of the file in which n is embedded, or n if it is in none.
func (n *Node) Outermost() *Node {
	for n.file.host != nil {
		n = n.file.host
	}
	return n
}

// Line returns the line of [Node.File] on which n starts.
func (n *Node) Line() int { return n.file.line(n.start) }

// LineAt returns the line on which a byte of a scalar's text stands.
func (n *Node) LineAt(index int) int {
	if n.Kind != Scalar {
		return n.Line()
	}
	if n.filled != nil {
		return n.filled.lineAt(index)
	}
	return n.file.line(n.align().near(index))
}

// Resolved returns what an alias refers to, and any other node as it is.
func (n *Node) Resolved() *Node {
	if n != nil && n.Kind == Alias {
		return n.target
	}
	return n
}

// Is reports whether n, or what it refers to, is of a kind.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Resolved().Kind == kind }

// IsNull reports whether n is absent, empty or null.
func (n *Node) IsNull() bool { return n == nil || n.Is(Scalar) && n.Resolved().typ == nullType }

// IsString reports whether n is a string, as opposed to a number, a boolean, null or a collection.
func (n *Node) IsString() bool { return n.Is(Scalar) && n.Resolved().typ == stringType }

// Text returns a scalar's text, through an alias. It is empty for null and for a collection.
func (n *Node) Text() string {
	if n.IsNull() {
		return ""
	}
	return n.Resolved().Value
}

// Items returns a sequence's items.
func (n *Node) Items() []*Node {
	if !n.Is(Sequence) {
		return nil
	}
	return n.Resolved().Content
}

// Entries yields a mapping's own keys and values in order, duplicates and merge keys included.
func (n *Node) Entries() iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		if !n.Is(Mapping) {
			return
		}
		content := n.Resolved().Content
		for i := 0; i < len(content); i += 2 {
			if !yield(content[i].Resolved().Value, content[i+1]) {
				return
			}
		}
	}
}

// Scalars yields each scalar at or below n that is not a key, in order. It does not follow aliases.
func (n *Node) Scalars() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.scalars(yield) }
}

func (n *Node) scalars(yield func(*Node) bool) bool {
	for i, child := range n.Content {
		if (n.Kind != Mapping || i%2 == 1) && !child.scalars(yield) {
			return false
		}
	}
	return n.Kind != Scalar || yield(n)
}

// MergeKey is the key under which a mapping takes in the entries of others.
const MergeKey = "<<"

// Get returns the value at a path of keys, or nil. It follows aliases and merge
// keys on the way, but the value itself may be an alias. The last of duplicate keys counts.
func (n *Node) Get(path ...string) *Node {
	for _, key := range path {
		n = n.lookup(key)
	}
	return n
}

func (n *Node) lookup(key string) *Node {
	if own := n.own(key); own != nil {
		return own
	}
	merged := n.own(MergeKey)
	if merged.Is(Mapping) {
		return merged.lookup(key)
	}
	for _, each := range merged.Items() {
		if value := each.lookup(key); value != nil {
			return value
		}
	}
	return nil
}

// wideMapping is the number of keys and values from which a mapping gets an index.
const wideMapping = 512

func (n *Node) own(key string) (value *Node) {
	if n = n.Resolved(); n != nil && len(n.Content) >= wideMapping && n.file != nil {
		return n.file.indexes.Ensure(n, func() map[string]*Node { return maps.Collect(n.Entries()) })[key]
	}
	for k, v := range n.Entries() {
		if k == key {
			value = v
		}
	}
	return value
}

// Without returns a copy of a mapping with null at some paths of keys, so that holding
// it does not keep those values in memory. The rest can be read and edited through it.
func (n *Node) Without(paths ...[]string) *Node {
	if n.Kind != Mapping {
		return n
	}
	pruned := *n
	pruned.Content = slices.Clone(n.Content)
	for _, path := range paths {
		for i := 0; i < len(pruned.Content); i += 2 {
			switch {
			case pruned.Content[i].Value != path[0]:
			case len(path) == 1:
				pruned.Content[i+1] = &Node{Kind: Scalar, typ: nullType, file: n.file, start: pruned.Content[i+1].start}
			default:
				pruned.Content[i+1] = pruned.Content[i+1].Without(path[1:])
			}
		}
	}
	return &pruned
}

// Embedded opens the YAML or JSON that a string holds. Its nodes give lines of
// the outer file, and edits to them are made inside the string.
func (n *Node) Embedded() *File {
	f := newFile(n.file.Name, n.Text(), syntaxOf(n.Text()))
	f.host = n
	return f
}

// Comment returns the comment that follows a scalar on its line, without the #.
// An alias that has none gives that of its anchor.
func (n *Node) Comment() string {
	rest, _ := n.restOfLine()
	if text, ok := strings.CutPrefix(strings.TrimSpace(rest), "#"); ok {
		return strings.TrimSpace(text)
	}
	if n != nil && n.Kind == Alias {
		return n.target.Comment()
	}
	return ""
}

// TakesComment reports whether a comment can follow a scalar on its line. It
// cannot in JSON, flow style, a block scalar or an embedded document. One may be there already.
func (n *Node) TakesComment() bool {
	rest, ok := n.restOfLine()
	rest = strings.TrimSpace(rest)
	return ok && n.file.host == nil && (rest == "" || len(rest) > 1 && rest[0] == '#')
}

func (n *Node) restOfLine() (string, bool) {
	if n == nil || n.file == nil || n.filled != nil {
		return "", false
	}
	if n.inFlow || n.style > doubleQuoted || n.Kind == Mapping || n.Kind == Sequence {
		return "", false
	}
	end := n.end()
	return n.file.text[end:n.file.lineEnd(end)], n.file.syntax == yamlSyntax
}

// Holds reports whether a node of the same file, from any parse of it, is written inside n.
func (n *Node) Holds(other *Node) bool {
	if n.filled != nil && slices.Contains(slices.Collect(n.Scalars()), other.Outermost()) {
		return true // it may be a parameter, which is written elsewhere
	}
	at := other.Outermost().start
	return n.start <= at && at < n.end()
}

// Source returns n as it is written in its document.
func (n *Node) Source() string { return n.file.text[n.start:max(n.start, n.end())] }

// String returns a new string, for [Put]. It is quoted only if it has to be.
func String(value string) *Node { return &Node{Kind: Scalar, Value: value} }

// List returns a new sequence.
func List(items ...*Node) *Node { return &Node{Kind: Sequence, Content: items} }

// Map returns a new, empty mapping. [Node.With] fills it.
func Map() *Node { return &Node{Kind: Mapping} }

// With adds an entry to a new mapping, and returns the mapping.
func (n *Node) With(key string, value *Node) *Node {
	n.Content = append(n.Content, String(key), value)
	return n
}

// WithComment gives a new string a comment, which is left out where none can stand.
func (n *Node) WithComment(text string) *Node {
	n.comment = text
	return n
}
