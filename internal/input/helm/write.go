package helm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
)

// choice is a candidate with the digest that goes into it, and one image that it feeds.
type choice struct {
	pinCandidate
	image  *renderedImage
	digest digest.Digest
}

// byPlace groups the choices that are in one value or one file.
func byPlace(choices []choice) (groups [][]choice) {
	index := map[placeKey]int{}
	for _, c := range choices {
		i, seen := index[c.place()]
		if !seen {
			i = len(groups)
			index[c.place()] = i
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], c)
	}
	return groups
}

func splicesOf(group []choice) (splices []splice) {
	for _, c := range group {
		splices = append(splices, c.splice(c.digest))
	}
	return splices
}

// destination returns the index of the layer that takes a value for an image. A pin must not
// go below a layer that changes its image, or it would be wrong wherever that layer is not used.
func (r *Release) destination(p render.Path, img *renderedImage) int {
	if pins := slices.Index(r.AllLayers, r.Pins); pins >= 0 {
		return max(pins, r.Owner(p))
	}
	at := max(r.DefaultsIndex, r.Owner(p))
	for i, layer := range r.AllLayers {
		if i > at && (r.Chart.Packed && layer.Reread != nil && layer.Root != nil || affectsImage(layer, p, img)) {
			at = i
		}
	}
	return at
}

// affectsImage reports whether a layer affects an image: by a value that is part of the reference, or one beside p.
func affectsImage(layer *render.Layer, p render.Path, img *renderedImage) bool {
	if table, _ := p.Parent().Lookup(layer.Values); render.EndsWith(p.Parent().Key(), "image") {
		keys, _ := table.(map[string]any)
		for key := range keys {
			if !strings.Contains(strings.ToLower(key), "pull") {
				return true
			}
		}
	}
	return slices.ContainsFunc(render.AppendLeaves(nil, layer.Values, nil), func(l *render.Leaf) bool {
		return (isImageKey(l.Path) || isTagKey(l.Path) || render.EndsWith(l.Path.Key(), "registry", "hub")) &&
			len(occurrences(img.target().String(), strings.Trim(l.Text, "/"), "")) > 0
	})
}

// noFileError says that a value can carry a digest, and that there is no file to put it in.
type noFileError struct{ error }

// canWrite returns an error if a candidate cannot be written.
func (r *Release) canWrite(s pinCandidate, img *renderedImage) error {
	if s.file != nil {
		return r.CheckWritable(s.file.Chart, s.file.Name)
	}
	at := r.destination(s.value.Path, img)
	layer := r.AllLayers[at]
	if at == r.DefaultsIndex {
		if err := r.CheckWritable(r.Chart, chart.ValuesFile); err != nil {
			return noFileError{err}
		}
	}
	if layer.Reread == nil && layer.Sets(s.value.Path) {
		return errors.New(layer.Name + " sets it, and no file does")
	} else if layer.Reread == nil {
		return noFileError{errors.New(layer.Name + " changes the image, so no file decides it")}
	}
	if _, err := r.put(layer, s.value.Path, document.String("")); err != nil {
		return err
	}
	parent, _ := layer.Nearest(s.value.Path)
	if err := cmp.Or(layer.NodeAt(s.value.Path), parent).CheckWritable(); err != nil {
		return err
	}
	if r.noteFor(choice{pinCandidate: s, image: img}, at).ofDefault && !r.takesNote(layer, s.value.Path) {
		return fmt.Errorf("it would hide the chart's default, and a note of that needs block-style YAML in %s",
			layer.Name)
	}
	return nil
}

// edits returns the edits that write choices.
func (r *Release) edits(choices []choice) (edits []document.Edit) {
	lists := map[copiedList][]render.Setting{}
	for _, group := range byPlace(choices) {
		first := group[0]
		if first.file != nil {
			edits = append(edits, fileEdits(first.file.Path(), group)...)
			continue
		}
		at := r.destination(first.value.Path, first.image)
		layer := r.AllLayers[at]
		p := first.value.Path
		comment, keyed := r.noteEdits(group, at)
		edits = append(edits, keyed...)
		if lacksList(layer, p) {
			list := copiedList{layer, p.UpToList().String()}
			value := document.String(spliced(first.value.Text, splicesOf(group))).WithComment(comment)
			lists[list] = append(lists[list], render.Setting{Path: p, Value: value})
		} else {
			edits = append(edits, r.valueEdits(layer, first.value, splicesOf(group), comment)...)
		}
	}
	byPath := func(a, b copiedList) int { return strings.Compare(a.path, b.path) }
	for _, list := range slices.SortedFunc(maps.Keys(lists), byPath) {
		edit, _ := r.putList(list.layer, lists[list]) // canWrite has checked
		edits = append(edits, edit)
	}
	return edits
}

// copiedList is a list that a layer must get in full, since Helm does not merge lists.
type copiedList struct {
	layer *render.Layer
	path  string
}

func lacksList(l *render.Layer, p render.Path) bool { return len(p.UpToList()) < len(p) && !l.Sets(p) }

// noteEdits returns the comment for a value that takes some choices or, where none will do,
// the edits that note them under notesKey.
func (r *Release) noteEdits(group []choice, at int) (comment string, edits []document.Edit) {
	layer := r.AllLayers[at]
	value := group[0].value
	several := holdsSeveral(spliced(value.Text, splicesOf(group)))
	noted := map[string]bool{}
	for _, c := range group {
		n := r.noteFor(c, at)
		var name string
		if several {
			name = fullNameOf(c.image.rendered)
		}
		switch {
		case n == (note{}) || noted[name]:
			continue
		case !several && takesComment(layer, value.Path):
			comment = n.before(layer.NodeAt(value.Path).Comment())
		case r.takesNotesKey(layer):
			if edit, err := r.put(layer, notePath(value.Path, name), document.String(n.String())); err == nil {
				edits = append(edits, edit)
			}
		}
		noted[name] = true
	}
	return comment, edits
}

func fileEdits(name string, group []choice) (edits []document.Edit) {
	data, _ := document.ReadFile(name)
	file, err := document.OpenText(name, data)
	for _, c := range group {
		s := c.notedSplice()
		if err == nil && s.to <= len(file.Whole().Text()) { // else the file has changed, which the proof shows
			edits = append(edits, document.Replace(file.Whole(), s.from, s.to, s.text))
		}
	}
	return edits
}

func (r *Release) valueEdits(
	layer *render.Layer, l *render.Leaf, splices []splice, comment string,
) (edits []document.Edit) {
	n := layer.NodeAt(l.Path)
	if n == nil || n.Text() != l.Text || layer.Root != nil && isMerged(layer, l.Path) {
		value := document.String(spliced(l.Text, splices)).WithComment(comment)
		edit, _ := r.put(layer, l.Path, value) // canWrite has checked
		return []document.Edit{edit}
	}
	for _, s := range splices {
		edits = append(edits, document.Replace(n, s.from, s.to, s.text))
	}
	if comment != "" {
		edits = append(edits, document.Recomment(n, comment))
	}
	return edits
}

// isMerged reports whether a value comes into its mapping by a merge key, and so is shared with others.
func isMerged(layer *render.Layer, p render.Path) bool {
	parent, _ := layer.Nearest(p)
	_, own := maps.Collect(parent.Entries())[p.Key()]
	return parent.Is(document.Mapping) && parent.Get(p.Key()) != nil && !own
}

// put returns the edit that gives a layer a value.
func (r *Release) put(layer *render.Layer, p render.Path, value *document.Node) (document.Edit, error) {
	if n := layer.NodeAt(p); n != nil && (layer.Root == nil || !isMerged(layer, p)) {
		return document.Put(n, nil, value), nil
	}
	if lacksList(layer, p) {
		return r.putList(layer, []render.Setting{{Path: p, Value: value}})
	}
	return add(layer, p, value)
}

// putList copies a list into a layer, with some of its values changed.
func (r *Release) putList(layer *render.Layer, settings []render.Setting) (document.Edit, error) {
	unit := settings[0].Path.UpToList()
	list, _ := unit.Lookup(r.Values)
	for _, s := range settings {
		list = s.Path[len(unit):].With(list, s.Value)
	}
	copied := asNode(list)
	if copied == nil {
		return document.Edit{}, fmt.Errorf("the list %s must first be copied into %s", unit, layer.Name)
	}
	return add(layer, unit, copied)
}

func add(layer *render.Layer, p render.Path, value *document.Node) (document.Edit, error) {
	parent, rest := layer.Nearest(p)
	keys, ok := rest.Keys()
	if parent == nil || !ok {
		return document.Edit{}, fmt.Errorf("it cannot be added to %s", layer.Name)
	}
	return document.Put(parent, keys, value), nil
}

// asNode returns values as new nodes, or nil if they hold a number or a boolean, which the editor does not write.
func asNode(tree any) (n *document.Node) {
	switch tree := tree.(type) {
	case *document.Node:
		return tree
	case string:
		return document.String(tree)
	case []any:
		n = document.List()
		for _, item := range tree {
			n.Content = append(n.Content, asNode(item))
		}
	case map[string]any:
		n = document.Map()
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			n.With(key, asNode(tree[key]))
		}
	}
	if n == nil || slices.Contains(n.Content, nil) {
		return nil
	}
	return n
}
