package document

import (
	"cmp"
	"strings"
)

// Edit is one change to a document. [Apply] carries edits out together.
//
// An edit to a scalar changes that value alone. Where the scalar has an anchor,
// an alias stays an alias if it is given the same new text, and is written out otherwise.
type Edit struct {
	node    *Node
	replace *splice // of the node's text
	comment *string
	path    []string // with value: where to put it, below node
	value   *Node
}

// File returns the file that the edit changes.
func (e Edit) File() *File { return e.node.File() }

// splice replaces the bytes from one offset up to another.
type splice struct {
	from, to int
	text     string
}

// Replace changes the bytes from..to of a scalar's text, and keeps its quoting. The scalar becomes a string.
func Replace(scalar *Node, from, to int, text string) Edit {
	// What stays the same is not rewritten, so that its escapes and line breaks stay too.
	old := scalar.Text()[from:to]
	for old != "" && text != "" && old[0] == text[0] && old[0] < 0x80 {
		old, text = old[1:], text[1:]
		from++
	}
	return Edit{node: scalar, replace: &splice{from, to, text}}
}

// Set changes a scalar, a null or an alias of one to a string.
func Set(scalar *Node, text string) Edit { return Replace(scalar, 0, len(scalar.Text()), text) }

// Comment sets the comment that follows a scalar, in place of any that is there. Blank text removes it.
// It does nothing where [Node.TakesComment] is false.
func Comment(scalar *Node, text string) Edit { return Edit{node: scalar, comment: &text} }

// Recomment is [Comment], but it also replaces a comment that is already there in an embedded document.
func Recomment(scalar *Node, text string) Edit {
	if scalar.file.host == nil || scalar.Kind != Scalar || scalar.Comment() == "" {
		return Comment(scalar, text)
	}
	s := scalar.commentSplice(text)
	return Replace(scalar.file.host, s.from, s.to, s.text)
}

// Put sets the value at a path of keys below a mapping or a null. Keys that are
// missing are added at the end of their mapping. A scalar replaces the scalar that is there,
// and the items of a list are added to the end of the list that is there.
// A path may not lead through an alias or a merge key, since others share what lies there.
func Put(mapping *Node, path []string, value *Node) Edit {
	return Edit{node: mapping, path: path, value: value}
}

// Root returns the root of the first document. For a file with none, it is a
// null at the end of the text, which [Put] can fill.
func (f *File) Root() (*Node, error) {
	for root, err := range f.Documents() {
		return root, err
	}
	return f.emptyRoot(), nil
}

func (f *File) emptyRoot() *Node {
	return &Node{Kind: Scalar, typ: nullType, file: f, start: len(f.text)}
}

// place names a node in every parse of its file.
type place struct {
	start int
	kind  Kind
}

func (n *Node) place() place { return place{n.start, n.Kind} }

// change is all that the edits do to one node.
type change struct {
	splices []splice
	comment *string
	added   *Node // a new mapping or sequence, whose content is added to the node's
}

// fileEdits holds the changes to one file, and to the documents embedded in it.
type fileEdits struct {
	file     *File
	changes  map[place]*change
	embedded map[hostKey]*fileEdits
}

// hostKey tells apart the results of a [Template], which lie at one place.
type hostKey struct {
	place
	filled *filling
}

func newFileEdits(f *File) *fileEdits {
	return &fileEdits{file: f, changes: map[place]*change{}, embedded: map[hostKey]*fileEdits{}}
}

// within returns the edits of f, which is e's own file or is embedded in it.
func (e *fileEdits) within(f *File) *fileEdits {
	if f.host == nil {
		return e
	}
	outer := e.within(f.host.file)
	key := hostKey{f.host.place(), f.host.filled}
	if outer.embedded[key] == nil {
		outer.embedded[key] = newFileEdits(f)
	}
	return outer.embedded[key]
}

func (e *fileEdits) at(p place) *change {
	if e.changes[p] == nil {
		e.changes[p] = &change{}
	}
	return e.changes[p]
}

func (e *fileEdits) add(edit Edit) error {
	n := edit.node
	switch {
	case edit.value != nil:
		return e.put(n, edit.path, edit.value)
	case !n.Is(Scalar):
		return n.errorf("this is not a single value, so it cannot be set")
	case edit.comment != nil && n.filled != nil:
	case edit.comment != nil:
		e.at(n.place()).comment = edit.comment
	case n.filled != nil:
		routed, err := n.filled.route(*edit.replace)
		for _, edit := range routed {
			err = cmp.Or(err, e.add(edit))
		}
		return err
	default:
		c := e.at(n.place())
		c.splices = append(c.splices, *edit.replace)
	}
	return nil
}

func (e *fileEdits) put(n *Node, path []string, value *Node) error {
	for len(path) > 0 && n.Kind == Mapping && n.own(path[0]) != nil {
		n, path = n.own(path[0]), path[1:]
	}
	switch {
	case len(path) == 0 && value.Kind == Scalar:
		if value.comment != "" && n.filled == nil {
			e.at(n.place()).comment = &value.comment
		}
		return e.add(Set(n, value.Value))
	case n.filled != nil && !n.filled.isWritten:
		return n.filled.refusal()
	case len(path) == 0 && value.Kind == Sequence:
		if n.Kind != Sequence && (n.Kind != Scalar || !n.IsNull()) {
			return n.errorf("an item cannot be added here, since this is not a list of its own")
		}
		e.addition(n, Sequence).insert(nil, value)
		return nil
	case len(path) == 0:
		for key, child := range value.Entries() {
			if err := e.put(n, []string{key}, child); err != nil {
				return err
			}
		}
		return nil
	case n.Kind == Alias || n.Get(path[0]) != nil && (len(path) > 1 || value.Kind != Scalar):
		return n.errorf("%s cannot be set through an alias, which other values share", strings.Join(path, "."))
	case n.Kind != Mapping && !n.IsNull():
		return n.errorf("%s cannot be added here, since this is not a mapping", strings.Join(path, "."))
	}
	e.addition(n, Mapping).insert(path, value)
	return nil
}

func (e *fileEdits) addition(n *Node, kind Kind) *Node {
	c := e.at(n.place())
	if c.added == nil {
		c.added = &Node{Kind: kind}
	}
	return c.added
}

// insert puts a copy of value into a new mapping, sharing the keys that earlier edits made.
func (n *Node) insert(path []string, value *Node) {
	for _, key := range path {
		if n.own(key) == nil {
			n.With(key, &Node{Kind: Mapping})
		}
		n = n.own(key)
	}
	switch value.Kind {
	case Mapping:
		for key, child := range value.Entries() {
			n.insert([]string{key}, child)
		}
	case Sequence:
		n.Kind = Sequence
		n.Content = append(n.Content, value.Content...)
	default:
		*n = *value
	}
}

func (n *Node) errorf(format string, args ...any) error {
	return n.file.errorAt(n.start, format, args...)
}
