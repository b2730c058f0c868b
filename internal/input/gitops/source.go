package gitops

import (
	"slices"
	"sync"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/fetched"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// sources are the objects that give the address of a repository to others.
type sources struct {
	mu  sync.Mutex
	all map[sourceKey][]*document.Node
}

type sourceKey struct{ kind, name, url string }

func keyOf(source *document.Node) sourceKey {
	return sourceKey{TypeOf(source), source.Get("metadata", "name").Text(), source.Get("spec", "url").Text()}
}

// AddSource notes an object that gives the address of a repository, as it is deployed.
func (e *Env) AddSource(source *document.Node) {
	e.sources.mu.Lock()
	defer e.sources.mu.Unlock()
	if e.sources.all == nil {
		e.sources.all = map[sourceKey][]*document.Node{}
	}
	e.sources.all[keyOf(source)] = append(e.sources.all[keyOf(source)], source)
}

// SourcesLike returns those that have the kind, the name and the URL of one, in order of place.
func (e *Env) SourcesLike(source *document.Node) []*document.Node {
	e.sources.mu.Lock()
	defer e.sources.mu.Unlock()
	return slices.SortedFunc(slices.Values(e.sources.all[keyOf(source)]), func(a, b *document.Node) int {
		return fetched.PlaceOf(a).Compare(fetched.PlaceOf(b))
	})
}

// IsWritten reports whether a field lies in one of the files that the object is made of.
func (o *Object) IsWritten(field *document.Node) bool {
	inPart := func(part *document.Node) bool { return part.File() == field.File() }
	return !field.File().Origin.IsRendered() && slices.ContainsFunc(o.Inputs.Parts(o.Node), inPart)
}

// PlaceOf returns where a field is written, or else the place of the object.
func (o *Object) PlaceOf(field *document.Node) scan.Place {
	if field == nil || !o.IsWritten(field) {
		return fetched.PlaceOf(o.Place())
	}
	return fetched.PlaceOf(field)
}
