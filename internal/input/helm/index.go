package helm

import (
	"bytes"
	"slices"

	"github.com/pinmirror/pinmirror/internal/input/helm/render"
)

// valueIndex answers what is asked of a release's values for each image, so that no image needs a look at them all.
type valueIndex struct {
	byName   map[string]*render.Leaf
	byParent map[string][]*render.Leaf
	// given are the values that a layer after the first decides.
	given []*render.Leaf
	// read says, for each key that was asked about, whether a template reads it.
	read map[string]bool
}

func (r *Release) index() *valueIndex {
	if r.values != nil {
		return r.values
	}
	r.values = &valueIndex{byName: map[string]*render.Leaf{}, byParent: map[string][]*render.Leaf{}, read: map[string]bool{}}
	for _, l := range r.Leaves {
		parent := l.Path.Parent().String()
		r.values.byName[l.Name] = l
		r.values.byParent[parent] = append(r.values.byParent[parent], l)
		if r.Owner(l.Path) > 0 {
			r.values.given = append(r.values.given, l)
		}
	}
	return r.values
}

// beside returns the values in the same map as one, which may be nil.
func (r *Release) beside(l *render.Leaf) []*render.Leaf {
	if l == nil {
		return nil
	}
	return r.index().byParent[l.Path.Parent().String()]
}

func (r *Release) readsKey(key string) bool {
	read, known := r.index().read[key]
	if !known {
		read = slices.ContainsFunc(r.Files, func(f *render.SourceFile) bool { return bytes.Contains(f.Data, []byte("."+key)) })
		r.index().read[key] = read
	}
	return read
}
