package document

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// Change is a file's content before and after its edits.
type Change struct {
	Name          string
	Before, After []byte
	// Expanded lists the lines whose aliases were written out, because they now differ from their anchor.
	Expanded []int
}

// Apply carries out edits to any number of files, in memory, and returns those
// that change, by name. It parses each result, and fails unless the values
// that the edits name are the only ones that differ.
//
// Files of one name are one file, however many times it was opened.
func Apply(edits ...Edit) ([]Change, error) {
	files := map[string]*fileEdits{}
	var errs []error
	for _, edit := range edits {
		f := edit.node.File()
		if files[f.Name] == nil {
			files[f.Name] = newFileEdits(f)
		}
		errs = append(errs, files[f.Name].within(edit.node.file).add(edit))
	}
	var changes []Change
	for _, e := range files {
		done, err := e.apply()
		if err != nil || done.text == e.file.text {
			errs = append(errs, err)
			continue
		}
		after := []byte(done.text)
		if e.file.encoding != nil {
			after, err = e.file.encoding.NewEncoder().Bytes(after)
		}
		errs = append(errs, err)
		changes = append(changes, Change{Name: e.file.Name, Before: e.file.data, After: after, Expanded: done.expanded})
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Name, b.Name) })
	return changes, nil
}

// maxKept is the size of file up to which holding its nodes for the proof costs less than parsing it again.
const maxKept = 4 << 20

// rewrite is the work of applying the edits of one file.
type rewrite struct {
	*fileEdits
	splices  []splice         // of the source
	want     map[place]string // the new text of scalars and of aliases that are written out
	expanded []int
	text     string
	roots    []*Node // of the old text, if it is small
}

func (e *fileEdits) apply() (*rewrite, error) {
	r := &rewrite{fileEdits: e, want: map[place]string{}}
	for _, inner := range e.embedded {
		done, err := inner.apply()
		if err != nil {
			return nil, err
		}
		for _, s := range done.splices {
			if err := e.add(Edit{node: inner.file.host, replace: &s}); err != nil {
				return nil, err
			}
		}
		r.expanded = append(r.expanded, done.expanded...)
	}
	empty := true
	for root, err := range e.file.Documents() {
		if err == nil {
			err = r.visit(root, nil, root)
		}
		if err != nil {
			return nil, err
		}
		empty = false
		if len(e.file.text) <= maxKept {
			r.roots = append(r.roots, root)
		}
	}
	if c := e.changes[e.file.emptyRoot().place()]; empty && c != nil && c.added != nil {
		r.splices = append(r.splices, e.file.firstDocument(c.added))
		r.roots = []*Node{e.file.emptyRoot()}
	}
	var ok bool
	r.text, r.splices, ok = spliced(e.file.text, r.splices)
	if !ok {
		return nil, e.file.errorAt(0, "two edits change the same text")
	}
	return r, r.prove()
}

// visit turns the changes at and below n into splices. Children come first, so
// that where two additions fall at one offset, the inner one is written first.
func (r *rewrite) visit(n, parent, root *Node) error {
	for _, child := range n.Content {
		if err := r.visit(child, n, root); err != nil {
			return err
		}
	}
	c := r.changes[n.place()]
	if c != nil && c.added != nil {
		r.splices = append(r.splices, n.addSplices(c.added, parent, root)...)
		return nil
	}
	if !n.Is(Scalar) || c == nil && n.Kind != Alias {
		return nil
	}
	return r.scalar(n, cmp.Or(c, &change{}))
}

func (r *rewrite) scalar(n *Node, c *change) error {
	text, parts, ok := spliced(n.Text(), c.splices)
	if !ok {
		return n.errorf("two edits change the same text")
	}
	switch {
	case n.Kind == Alias:
		shared, changed := r.want[n.target.place()]
		if changed && text == shared || !changed && text == n.Text() {
			return nil
		}
		r.want[n.place()] = text
		r.expanded = append(r.expanded, n.Line())
		r.splices = append(r.splices, splice{n.start, n.end(), scalarSource(text, n.target.style != plain, n.inFlow)})
	case len(parts) > 0 && (text != n.Text() || !n.IsString()):
		r.want[n.place()] = text
		r.splices = append(r.splices, n.textSplices(text, parts)...)
	}
	if c.comment != nil && n.TakesComment() {
		r.splices = append(r.splices, n.commentSplice(*c.comment))
	}
	return nil
}

// spliced returns text with the splices made, and the splices in order and each once. It fails if they overlap.
func spliced(text string, splices []splice) (string, []splice, bool) {
	if len(splices) == 0 {
		return text, nil, true
	}
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Or(a.from-b.from, a.to-b.to) })
	splices = slices.Compact(splices)
	var out strings.Builder
	out.Grow(len(text) + 100*len(splices))
	at := 0
	for _, s := range splices {
		if s.from < at || s.to < s.from {
			return "", nil, false
		}
		out.WriteString(text[at:s.from])
		out.WriteString(s.text)
		at = s.to
	}
	out.WriteString(text[at:])
	return out.String(), splices, true
}
