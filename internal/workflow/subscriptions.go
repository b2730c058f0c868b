package workflow

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/catalog/fbc"
	"github.com/pinmirror/pinmirror/internal/content"
	"github.com/pinmirror/pinmirror/internal/input/olm"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
)

// namesCatalogs reports whether the user asks for catalogs to be read, whatever the inputs subscribe to.
func (f *Found) namesCatalogs(operators Operators) bool {
	return len(operators.Catalogs)+len(operators.Packages)+len(f.imageSets.Requests()) > 0
}

// order returns all that a job and its inputs ask of catalogs. It adds the images that this implies to the sites.
func (f *Found) order(operators Operators) olm.Order {
	requests, unplaced := operators.requests(f.operators.HasSubscribers())
	for _, request := range f.imageSets.Requests() {
		requests = append(requests, &request)
	}
	for _, request := range requests {
		request.Name = cmp.Or(request.Name, operators.Names.nameOf(request.Identity()))
	}
	order := f.operators.Order(olm.Known{
		Given:      requests,
		Images:     f.Config.Catalogs,
		DefaultTag: cmp.Or(operators.DefaultTag, f.Config.DefaultTag),
		Built:      slices.Concat(f.lockedCatalogs(), operators.built),
		Update:     operators.update,
	})
	order.Wants = unplaced
	f.Config.Apply(order.Sites)
	f.Sites = append(f.Sites, order.Sites...)
	return order
}

// requests returns one for each catalog, and the packages of which it is not known which catalog has them.
func (o Operators) requests(hasSubscribers bool) (requests []*catalog.Request, unplaced []fbc.Want) {
	packages := o.Packages
	if len(packages) == 0 && !hasSubscribers {
		packages = []fbc.Want{{Package: fbc.All}}
	}
	var ofEach []fbc.Want
	for _, want := range packages {
		if want.Package == fbc.All || len(o.Catalogs) == 1 && o.DefaultTag == "" {
			ofEach = append(ofEach, want)
		} else {
			unplaced = append(unplaced, want)
		}
	}
	for _, request := range o.Catalogs {
		request.Wants = slices.Concat(request.Wants, ofEach)
		requests = append(requests, &request)
	}
	return requests, unplaced
}

// lockedCatalogs returns those of the locks among the inputs.
func (f *Found) lockedCatalogs() []resolve.Catalog {
	var all resolve.Lock
	for _, name := range slices.Sorted(maps.Keys(f.Locks)) {
		for _, c := range f.Locks[name].Catalogs {
			all.AddCatalog(c)
		}
	}
	return all.Catalogs
}

// mirroredCatalogs is a source that takes the catalogs of subscribers as earlier runs built them. It asks no registry.
type mirroredCatalogs struct{ found *Found }

func (m mirroredCatalogs) items(_ context.Context, earlier past) (items []content.Item, _ scan.Problems) {
	var known resolve.Lock
	for _, catalogs := range slices.Backward(earlier.Locks) { // the nearest place counts
		for _, c := range catalogs {
			known.AddCatalog(c)
		}
	}
	for _, c := range m.found.operators.Used(known.Catalogs) {
		need := resolve.Need{Catalog: c.Name}
		items = append(items, content.New(resolve.Image{Ref: c.Image}, resolve.KindCatalog, need))
		for _, image := range c.Needs {
			items = append(items, content.New(resolve.Image{Ref: image}, resolve.KindImage, need))
		}
	}
	return items, m.found.operators.Check(append(known.Catalogs, m.found.lockedCatalogs()...))
}

func (mirroredCatalogs) build(context.Context, []resolve.Image, *resolve.Lock) ([]content.Item, scan.Problems) {
	return nil, nil
}
