package document

import "sync"

// editedFile is a file's content after some edits, with the new node for each of its mappings.
type editedFile struct {
	data     []byte
	mappings func() (map[place]*Node, error)
}

// After returns what a mapping has become in its file's content after [Apply]. The content
// is parsed once, however many mappings ask. It fails for one that is held in a string.
func (n *Node) After(edited []byte) (*Node, error) {
	n = n.Resolved()
	if n.filled != nil {
		return n.filled.after(edited)
	}
	if n.file.host != nil || len(edited) == 0 {
		return nil, n.errorf("this is held in a string, so it cannot be read again")
	}
	mappings, err := n.file.editedWith(edited).mappings()
	if err == nil && mappings[n.place()] == nil {
		return nil, n.errorf("the edited file no longer holds this")
	}
	return mappings[n.place()], err
}

func (f *File) editedWith(data []byte) *editedFile {
	f.editing.Lock()
	defer f.editing.Unlock()
	if last := f.edited; last == nil || len(last.data) != len(data) || &last.data[0] != &data[0] {
		f.edited = &editedFile{data, sync.OnceValues(func() (map[place]*Node, error) { return f.pairWith(data) })}
	}
	return f.edited
}

func (f *File) pairWith(edited []byte) (map[place]*Node, error) {
	before, err := f.Roots()
	if err != nil {
		return nil, err
	}
	_, after, err := Parse(f.Name, edited)
	mappings := map[place]*Node{}
	pair(mappings, before, after)
	return mappings, err
}

// pair relies on edits adding only at the end of a collection.
func pair(mappings map[place]*Node, before, after []*Node) {
	for i, old := range before[:min(len(before), len(after))] {
		if old.Kind == Mapping {
			mappings[old.place()] = after[i]
		}
		pair(mappings, old.Content, after[i].Content)
	}
}
