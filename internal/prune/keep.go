package prune

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/catalog/fbc"
	"github.com/pinmirror/pinmirror/internal/record"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// keepList finds the manifests that a [Set] protects. Where a name is not exact, it protects more.
type keepList struct {
	prefix ref.Prefix
	// digests are protected in every repository, since a cluster may know the mirror by another name.
	digests map[digest.Digest]Reason
	tags    map[string][]Named
	places  map[ref.Ref]Reason
}

func newKeepList(set Set, records *records) *keepList {
	k := &keepList{records.own.Prefix, map[digest.Digest]Reason{}, map[string][]Named{}, map[ref.Ref]Reason{}}
	for _, n := range set.Images {
		if n.Ref.Pinned() {
			k.digests[n.Ref.Digest] = n.reason()
		} else {
			k.tags[n.Ref.ByTag().Tag] = append(k.tags[n.Ref.ByTag().Tag], n)
		}
	}
	all := slices.Concat(slices.Collect(maps.Values(records.entries))...)
	// A cluster that still runs an old catalog can install from it, and no record says which bundles that one offers.
	oldCatalogs := map[*record.Record]Reason{}
	for _, e := range all {
		// A node may still run what a tag meant before, so a tag protects each digest that has had it.
		k.protect(e, cmp.Or(k.byName(e.Ref, e.place.Repo), k.digests[e.Original.Digest], byOperator(set, e), byRelease(set, e)))
		if reason := k.places[e.place]; e.Kind == resolve.KindCatalog && !e.Needed() && reason != (Reason{}) {
			oldCatalogs[e.job] = reason
		}
	}
	for _, e := range all {
		if slices.ContainsFunc(e.NeededBy, func(need resolve.Need) bool { return need.Bundle != "" }) {
			k.protect(e, oldCatalogs[e.job])
		}
	}
	return k
}

func (n Named) reason() Reason { return Reason{Protected, n.Place.String()} }

func (k *keepList) protect(e entry, reason Reason) {
	k.places[e.place] = cmp.Or(k.places[e.place], reason)
}

// byName matches an image by its digest, or by its tag under the name of its source or of its place.
func (k *keepList) byName(image ref.Ref, place ref.Repo) Reason {
	below, _ := k.prefix.Cut(place)
	for _, n := range k.tags[image.Tag] {
		if n.Ref.Repo.Path == image.Repo.Path || strings.HasSuffix("/"+n.Ref.Repo.Path, "/"+below) {
			return n.reason()
		}
	}
	return k.digests[image.Digest]
}

// byOperator protects every version of a package, since only its catalog could say which are meant.
func byOperator(set Set, e entry) Reason {
	for _, o := range set.Operators {
		if slices.ContainsFunc(e.NeededBy, func(need resolve.Need) bool {
			return need.Bundle != "" && (o.Package == fbc.All || o.Package == need.Package)
		}) {
			return Reason{Protected, cmp.Or(o.Place.String(), o.Catalog.String())}
		}
	}
	return Reason{}
}

func (k *keepList) reasonFor(m *manifest) Reason {
	reason := cmp.Or(k.places[m.place()], k.digests[m.Digest])
	for _, tag := range m.tags {
		reason = cmp.Or(reason, k.byName(m.repo.name.Tagged(tag), m.repo.name))
	}
	return reason
}
