package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// CatalogNames say how the cluster objects of catalogs are named. The zero value changes nothing.
type CatalogNames struct {
	// Name is for a job with one catalog, and BySource for one with several. A source with no tag stands for every tag.
	Name           string
	BySource       map[ref.Ref]string
	Namespace      string
	ClusterCatalog bool
}

func (n CatalogNames) nameOf(source ref.Ref) string {
	return cmp.Or(n.BySource[source], n.BySource[ref.Ref{Repo: source.Repo}], n.Name)
}

func (n CatalogNames) check(sources []ref.Ref) error {
	if n.Name != "" && len(sources) > 1 {
		err := fmt.Errorf("there are %d catalogs, and only one name", len(sources))
		return OptionError{advice.Attach(err, advice.CatalogName.To("name one of them", n.Name+"="+sources[0].String()))}
	}
	for named := range n.BySource {
		if !slices.ContainsFunc(sources, func(source ref.Ref) bool { return named == source || named == ref.Ref{Repo: source.Repo} }) {
			return OptionError{fmt.Errorf("a name is given for %s, but the catalogs of this run are %v", named, sources)}
		}
	}
	return nil
}

func (n CatalogNames) apply(c resolve.Catalog) resolve.Catalog {
	c.Namespace = cmp.Or(n.Namespace, c.Namespace)
	c.ClusterCatalog = n.ClusterCatalog || c.ClusterCatalog
	return c
}

// rename gives catalogs that are built already the names that they have at a destination.
func (n CatalogNames) rename(catalogs []resolve.Catalog, history catalog.History) ([]resolve.Catalog, error) {
	var renamed []resolve.Catalog
	var errs []error
	var wanted []catalog.Wanted
	for _, c := range catalogs {
		w := catalog.Wanted{Source: c.Source, Name: n.nameOf(c.Source), Built: &c}
		if c.IsSubscribed() {
			w.Name = cmp.Or(w.Name, c.Name)
		}
		for _, channel := range c.Channels {
			w.Packages = append(w.Packages, channel.Package)
		}
		wanted = append(wanted, w)
	}
	for i, id := range history.Identify(wanted) {
		c := n.apply(catalogs[i])
		c.Name = id.Name
		if id.Err != nil {
			errs = append(errs, scan.ProblemOf(c.Source.String(), id.Err, ""))
		} else {
			renamed = append(renamed, c)
		}
	}
	return renamed, errors.Join(errs...)
}

func sourcesOf(catalogs []resolve.Catalog) []ref.Ref {
	sources := make([]ref.Ref, len(catalogs))
	for i, c := range catalogs {
		sources[i] = c.Source
	}
	return sources
}
