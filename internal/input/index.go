package input

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/input/kustomize"
	"github.com/pinmirror/pinmirror/internal/input/remote"
)

// Index tells an [ObjectReader] what else the inputs hold. [Load] fills it before
// any object is read.
type Index struct {
	built     map[*document.Node]kustomize.Object
	referents map[objectKey][]*document.Node
	folders   []string
	remote    *remote.Store
}

type objectKey struct{ kind, name string }

// keysOf returns the names by which an object is referred to. Flux's ArtifactGenerator stands for its artifacts.
func keysOf(object *document.Node) []objectKey {
	keys := []objectKey{{object.Get("kind").Text(), object.Get("metadata", "name").Text()}}
	if keys[0].kind == "ArtifactGenerator" {
		for _, artifact := range object.Get("spec", "artifacts").Items() {
			keys = append(keys, objectKey{"ExternalArtifact", artifact.Get("name").Text()})
		}
	}
	return keys
}

func (l *loader) newIndex(built map[*document.Node]kustomize.Object) Index {
	x := Index{built: built, referents: map[objectKey][]*document.Node{}, remote: l.Stores.Remote}
	x.addReferents(l.sources)
	folders := maps.Clone(l.walked)
	for _, s := range l.sources {
		if kustomize.IsFile(s.path) && !x.remote.Holds(s.path) {
			folders[filepath.Dir(s.path)] = true
		}
	}
	x.folders = slices.Sorted(maps.Keys(folders))
	return x
}

func (x *Index) addReferents(sources []*source) {
	for _, s := range sources {
		for _, object := range s.found.Referents {
			for _, key := range keysOf(object) {
				x.referents[key] = append(x.referents[key], object)
			}
		}
	}
}

// IsFetched reports whether an object comes from a download, and is not patched by an object of the user's own.
func (x *Index) IsFetched(object *document.Node) bool {
	parts := x.Parts(object)
	if len(parts) == 0 {
		return x.built[object].MayBeFetched
	}
	file := parts[len(parts)-1].File()
	return x.remote.Holds(cmp.Or(file.Origin.Path, file.Name))
}

// IsPossible reports whether an object is of a build that may be only a base, and so may hold placeholders.
func (x *Index) IsPossible(object *document.Node) bool { return x.built[object].Possible }

// Folders returns the real paths of the folders that were scanned, but for downloads.
func (x *Index) Folders() []string { return x.folders }

// Parts returns the objects in files that make up an object.
// That is the object itself or, if kustomize built it, its base and then its patches.
func (x *Index) Parts(object *document.Node) []*document.Node {
	if x.built[object].Node != nil {
		return x.built[object].Parts
	}
	return []*document.Node{object}
}

// Holder returns the last of an object's parts that has the object's value at keys, or else the object.
func (x *Index) Holder(object *document.Node, keys ...string) *document.Node {
	for _, part := range slices.Backward(x.Parts(object)) {
		if document.Equal(part.Get(keys...), object.Get(keys...)) {
			return part
		}
	}
	return object
}

// Find returns the one of [scan.Batch.Referents] that an object refers to: from the same build, or else from the
// nearest file. It returns nil if there is none, or if the nearest ones differ. An empty namespace matches any.
func (x *Index) Find(from *document.Node, kind, namespace, name string) *document.Node {
	key := objectKey{kind, name}
	matches := func(n *document.Node) bool { return slices.Contains(keysOf(n), key) && kustomize.MayBeIn(n, namespace) }
	if i := slices.IndexFunc(x.built[from].Referents, matches); i >= 0 {
		return x.built[from].Referents[i]
	}
	if parts := x.Parts(from); len(parts) > 0 {
		from = parts[0]
	}
	candidates := slices.DeleteFunc(slices.Clone(x.referents[key]), func(n *document.Node) bool { return !matches(n) })
	nearest := fspath.Nearest(from.File().Name, candidates, func(n *document.Node) string { return n.File().Name })
	differs := func(n *document.Node) bool {
		return !document.Equal(n.Get("spec"), nearest[0].Get("spec")) || !document.Equal(n.Get("data"), nearest[0].Get("data"))
	}
	if len(nearest) == 0 || slices.ContainsFunc(nearest, differs) {
		return nil
	}
	return nearest[0]
}
