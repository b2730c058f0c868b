package workflow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/catalog/fbc"
	"github.com/pinmirror/pinmirror/internal/catalog/layers"
	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/content"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// Operators say what to take from operator catalogs. The inputs add to them.
type Operators struct {
	Catalogs []catalog.Request
	// Packages are taken beside those that the inputs subscribe to. With neither, all of Catalogs is taken.
	Packages []fbc.Want
	// DefaultTag is that of OpenShift's default catalogs, if its version is known.
	DefaultTag string
	// Installed and Base are as in [catalog.Job].
	Installed []string
	Base      string
	Names     CatalogNames
	// UpgradeFrom holds locks, by name, with more history than the destination has.
	UpgradeFrom map[string]*resolve.Lock

	// built and update are as in [olm.Known].
	built  []resolve.Catalog
	update bool
}

// catalogSource yields the chosen bundles with their images, and builds catalogs of them.
type catalogSource struct {
	runner *Runner
	job    *catalog.Job
	found  *Found
	order  catalog.Order
	// given are the catalogs that the user names.
	given       []catalog.Request
	names       CatalogNames
	upgradeFrom map[string]*resolve.Lock
	history     catalog.History
	// recorded holds the catalogs of the locks among the inputs, which are built already.
	recorded []resolve.Catalog
}

func (r *Runner) newCatalogSource(
	client *registry.Client, found *Found, operators Operators, order catalog.Order,
) *catalogSource {
	s := &catalogSource{
		runner:      r,
		found:       found,
		order:       order,
		given:       slices.Concat(operators.Catalogs, found.imageSets.Requests()),
		recorded:    found.lockedCatalogs(),
		names:       operators.Names,
		upgradeFrom: operators.UpgradeFrom,
	}
	s.job = &catalog.Job{
		Store:     layers.NewStore(found.withCharts(client)),
		Scanner:   found.Scanner,
		Skip:      found.Config.Exceptions,
		Tags:      &tagsOnce{source: client},
		Installed: operators.Installed,
		Base:      operators.Base,
		Reading:   func(name string) { r.report(ReadingCatalog{name}) },
	}
	for _, lock := range found.Locks {
		for _, c := range lock.Catalogs {
			s.job.Store.MarkDerived(append(slices.Clone(c.Rebuilt), c.Image)...)
		}
	}
	return s
}

// check refuses a name or a lock that is for no catalog of the job. Otherwise the mistake would show only inside the gap.
func (s *catalogSource) check() error {
	sources := sourcesOf(s.recorded)
	for _, request := range s.given {
		sources = append(sources, request.Identity())
	}
	errs := []error{s.names.check(sources)}
	for _, name := range slices.Sorted(maps.Keys(s.upgradeFrom)) {
		matches := func(c resolve.Catalog) bool {
			return slices.ContainsFunc(s.order.Requests, func(request *catalog.Request) bool {
				return c.Source.Repo == request.Identity().Repo || c.Name == request.Name
			})
		}
		if !slices.ContainsFunc(s.upgradeFrom[name].Catalogs, matches) && len(s.upgradeFrom[name].Releases()) == 0 {
			errs = append(errs, fmt.Errorf("%s has none of the catalogs of this run, so it gives no upgrade path; it has %v",
				name, sourcesOf(s.upgradeFrom[name].Catalogs)))
		}
	}
	return errors.Join(errs...)
}

func (s *catalogSource) choose(ctx context.Context) scan.Problems {
	problems := s.job.Choose(ctx, s.order, s.history)
	for _, part := range s.job.Parts {
		s.runner.report(ChoseBundles{part})
	}
	if problems.Err() != nil {
		return problems
	}
	return append(problems, s.unused()...)
}

// unused warns of each catalog that the user names, and that gives nothing.
func (s *catalogSource) unused() (warnings scan.Problems) {
	for _, request := range s.given {
		isItsPart := func(p *catalog.Part) bool { return p.Request.Catalog == request.Catalog }
		if !slices.ContainsFunc(s.job.Parts, isItsPart) {
			warning := scan.Problem{File: request.Catalog, Cause: "nothing is taken from it, since nothing asks for it"}
			warnings = append(warnings, warning.AsWarning().With(advice.Package.To("take an operator", "")))
		}
	}
	return warnings
}

func (s *catalogSource) items(ctx context.Context, earlier past) ([]content.Item, scan.Problems) {
	s.history = earlier.History
	for _, name := range slices.Sorted(maps.Keys(s.upgradeFrom)) {
		s.history.Locks = append(s.history.Locks, s.forAnyTag(s.upgradeFrom[name].Catalogs))
	}
	s.job.Prune = earlier.prune
	s.job.Keep = earlier.keep
	problems := s.choose(ctx)
	items, more := s.job.Prepare(ctx)
	return items, append(problems, more...)
}

// forAnyTag lets a catalog that the user gives as history serve another tag, if the run does not ask for its own.
func (s *catalogSource) forAnyTag(catalogs []resolve.Catalog) []resolve.Catalog {
	catalogs = slices.Clone(catalogs)
	for i, c := range catalogs {
		if !slices.ContainsFunc(s.order.Requests, func(r *catalog.Request) bool { return c.IsFrom(r.Identity()) }) {
			catalogs[i].Source = ref.Ref{Repo: c.Source.Repo}
		}
	}
	return catalogs
}

func (s *catalogSource) build(ctx context.Context, arrived []resolve.Image, lock *resolve.Lock) ([]content.Item, scan.Problems) {
	built, problems := s.job.Build(ctx, arrived)
	var err error
	if lock.Catalogs, err = s.names.rename(s.recorded, s.history); err != nil {
		problems = append(problems, ProblemsIn(err)...)
	}
	var items []content.Item
	for _, c := range built {
		s.runner.report(BuiltCatalog{c})
		problems = append(problems, s.found.operators.Outdated(c.Catalog)...)
		lock.AddCatalog(s.names.apply(c.Catalog))
		item := content.New(resolve.Image{Ref: c.Image}, resolve.KindCatalog, resolve.Need{Catalog: c.Name})
		item.Original = c.Original
		items = append(items, item.At(&c.Target)...)
	}
	return items, problems
}

// preview returns the catalogs that build makes if all images arrive. It leaves the problems for build to report.
func (s *catalogSource) preview(ctx context.Context, images []resolve.Image) []resolve.Image {
	built, _ := s.job.Build(ctx, images)
	var catalogs []resolve.Image
	for _, c := range built {
		catalogs = append(catalogs, resolve.Image{Ref: c.Image, Only: c.Target.Only})
	}
	return catalogs
}

// Packages returns what a catalog offers. It pulls no bundle.
func (r *Runner) Packages(ctx context.Context, name string) (*catalog.Source, error) {
	client, err := r.SourceClient()
	if err != nil {
		return nil, err
	}
	store := layers.NewStore(client)
	defer store.Close()
	defer r.startStep(ReadCatalogsStep)()
	source, err := catalog.Open(ctx, store, name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return source, nil
}

// tagsOnce asks for each tag once, so that it means the same in all of a job.
type tagsOnce struct {
	source  resolve.Source
	digests memo.Map[ref.Ref, digest.Digest]
}

func (t *tagsOnce) Digest(ctx context.Context, tag ref.Ref) (digest.Digest, error) {
	return t.digests.Do(tag, func() (digest.Digest, error) { return t.source.Digest(ctx, tag) })
}
