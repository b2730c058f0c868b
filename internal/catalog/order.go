package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/catalog/fbc"
	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// catalogsInFlight bounds the memory and the disk that unpacking takes.
const catalogsInFlight = 4

// Order is all that a job asks of catalogs.
type Order struct {
	// Requests that ask for nothing themselves are read only if a subscriber, a want or a requirement needs them.
	Requests    []*Request
	Subscribers []Subscriber
	// Wants name no catalog. Each is taken from the first that has its package.
	Wants []fbc.Want
}

// IsEmpty reports whether nothing is asked for.
func (o Order) IsEmpty() bool {
	asks := func(r *Request) bool { return len(r.Wants) > 0 }
	return len(o.Subscribers)+len(o.Wants) == 0 && !slices.ContainsFunc(o.Requests, asks)
}

// Subscriber is a Subscription or a ClusterExtension among the inputs.
type Subscriber struct {
	fbc.Subscription
	Site *scan.Site
	// Via names the build or the render that yields it, if there is one.
	Via string
	// Possible says that it may be only a base for others. If it cannot be served, it is taken for a placeholder.
	Possible bool
	// Catalogs are those of the order that may serve it. The first that can does.
	Catalogs []*Request
}

// Problem returns a failure of the subscriber.
func (s Subscriber) Problem(cause string, options ...advice.Advice) scan.Problem {
	problem := s.problem(cause)
	if s.Via != "" {
		problem.Cause += " (as in " + s.Via + ")"
	}
	return problem.With(options...).With(advice.Skip.To("leave it out", s.Site.Text))
}

// NoCatalog returns the failure of a subscriber whose catalog is missing.
// It names only the package, so that the channels of many overlays make one problem.
func (s Subscriber) NoCatalog(cause string, options ...advice.Advice) scan.Problem {
	problem := s.problem(cause)
	problem.Image, _ = scan.SplitName(s.Site.Text)
	return problem.With(options...).With(advice.Skip.To("leave it out", problem.Image))
}

func (s Subscriber) problem(cause string) scan.Problem {
	if s.Possible {
		return s.Site.Problem(scan.MayBePlaceholder+cause, "").AsWarning()
	}
	return s.Site.Problem(cause, "")
}

// opener reads the catalogs of an order, each once, and makes parts of those that are needed.
type opener struct {
	job      *Job
	parts    map[*Request]*Part // nil for a catalog that cannot be read
	problems scan.Problems
}

// open reads those of the catalogs that are not read yet.
func (o *opener) open(ctx context.Context, requests ...*Request) {
	var unread []*Request
	for _, request := range requests {
		if _, done := o.parts[request]; !done {
			o.parts[request] = nil
			unread = append(unread, request)
			o.job.announce(request.Catalog)
		}
	}
	type result struct {
		part *Part
		err  error
	}
	results := parallel.Map(catalogsInFlight, unread, func(request *Request) result {
		part, err := o.job.newPart(ctx, request)
		return result{part, err}
	})
	for i, request := range unread {
		o.parts[request] = results[i].part
		if err := results[i].err; err != nil {
			o.problems = append(o.problems, unreadable(request, err)...)
		}
	}
}

func unreadable(request *Request, err error) (problems scan.Problems) {
	for cause := range strings.SplitSeq(err.Error(), "\n") {
		problem := scan.Problem{File: request.Catalog, Cause: cause}.With(advice.Of(err)...)
		if request.Image != (ref.Ref{}) && request.Name != "" {
			problem = problem.With(advice.Catalog.To("read it from elsewhere", request.Name+"=CATALOG"))
		}
		problems = append(problems, problem)
	}
	return problems
}

func (j *Job) announce(catalog string) {
	if j.Reading != nil {
		j.Reading(catalog)
	}
}

func (j *Job) newPart(ctx context.Context, request *Request) (*Part, error) {
	p := &Part{Request: *request, namespaces: slices.Clone(request.Namespaces)}
	p.Request.Wants = slices.Clip(request.Wants)
	p.Request.Unfiltered = len(request.Originals) > 0
	for _, image := range request.Originals {
		pinned, err := j.withDigest(ctx, image)
		if err != nil {
			return nil, err
		}
		p.originals = append(p.originals, pinned)
	}
	var err error
	if p.source, err = j.openSource(ctx, request); err != nil {
		return nil, err
	}
	return p, nil
}

// openSource reads a catalog once, though the cluster may know it under several names.
func (j *Job) openSource(ctx context.Context, request *Request) (*Source, error) {
	if request.Image == (ref.Ref{}) {
		return j.byName.Do(request.Catalog, func() (*Source, error) { return Open(ctx, j.Store, request.Catalog) })
	}
	image, err := j.withDigest(ctx, request.Image)
	if err != nil {
		return nil, err
	}
	return j.byImage.Do(image, func() (*Source, error) { return openCatalogImage(ctx, j.Store, image) })
}

func (j *Job) withDigest(ctx context.Context, image ref.Ref) (ref.Ref, error) {
	if image.Pinned() {
		return image, nil
	}
	d, err := j.Tags.Digest(ctx, image.ByTag())
	return image.ByTag().WithDigest(d), err
}

// place reads the catalogs that the order needs, and gives each subscriber and want to one of them.
func (o *opener) place(ctx context.Context, order Order) {
	needed := slices.DeleteFunc(slices.Clone(order.Requests), func(r *Request) bool { return len(r.Wants) == 0 })
	for _, s := range order.Subscribers {
		needed = append(needed, s.Catalogs[0])
	}
	o.open(ctx, needed...)
	for _, s := range order.Subscribers {
		p, err := o.first(ctx, s.Catalogs, s.Check)
		if p != nil {
			p.subscribe(s)
		} else if err != nil {
			o.problems = append(o.problems, s.Problem(err.Error(), advice.RunPackages.To("see what a catalog has", "")))
		}
	}
	for _, want := range order.Wants {
		p, err := o.first(ctx, order.Requests, func(c *fbc.Catalog) error {
			_, err := c.Lookup(want.Package)
			return err
		})
		if p != nil {
			p.Request.Wants = append(p.Request.Wants, want)
		} else if err != nil {
			o.problems = append(o.problems, scan.Problem{Image: want.Package, Cause: err.Error()})
		}
	}
}

// first returns the first of some catalogs that passes a check, or else why none does.
// It returns neither if it meets a catalog that cannot be read, since that is reported already.
func (o *opener) first(ctx context.Context, requests []*Request, check func(*fbc.Catalog) error) (*Part, error) {
	var causes []string
	for _, request := range requests {
		o.open(ctx, request)
		p := o.parts[request]
		if p == nil {
			return nil, nil
		}
		err := check(p.source.Catalog)
		if err == nil {
			return p, nil
		}
		causes = append(causes, fmt.Sprintf("%s does not offer it: %v", request.Catalog, err))
	}
	return nil, errors.New(strings.Join(causes, "; "))
}

func (p *Part) subscribe(s Subscriber) {
	p.subscribers = append(p.subscribers, s)
	p.Request.Subscriptions = append(p.Request.Subscriptions, s.Subscription)
	p.clusterCatalog = p.clusterCatalog || s.Extension
	if s.SourceNamespace != "" {
		p.namespaces = append(p.namespaces, s.SourceNamespace)
	}
}

// opened returns a new copy of each part that could be read, in the order of the requests.
func (o *opener) opened(requests []*Request) (parts []*Part) {
	for _, request := range requests {
		if p := o.parts[request]; p != nil {
			parts = append(parts, new(*p))
		}
	}
	return parts
}

// shareNamespaces puts a catalog that has no namespace yet where the Subscriptions that require it see it.
// One that is asked for by itself stays in a global namespace.
func (p *Part) shareNamespaces() {
	if len(p.namespaces) > 0 {
		return
	}
	p.namespaces = slices.DeleteFunc(p.SourceNamespaces(), func(namespace string) bool {
		return len(p.Request.Wants)+len(p.subscribers) > 0 && !resolve.IsGlobalNamespace(namespace)
	})
}

// unrepaired warns of a catalog whose bundles pull by tag, and cannot be repaired since the cluster has its original.
func (p *Part) unrepaired() scan.Problems {
	byTag := func(image resolve.Image) bool { return image.ByTag }
	for _, ready := range p.prepared {
		if p.Request.Unfiltered && slices.ContainsFunc(ready.images(), byTag) {
			return scan.Problems{{
				File: p.Source, Warning: true,
				Cause: "its bundles are not repaired and still pull by tag, since the cluster pulls this image too",
				Fix:   "to have them repaired, deploy only the catalog that this run writes",
			}}
		}
	}
	return nil
}

// unserved returns a failure for each subscriber whose bundles were chosen, and are not in the built catalog.
func (p *Part) unserved(built resolve.Catalog) (problems scan.Problems) {
	for _, s := range p.subscribers {
		if err := s.CheckBuilt(built); err != nil {
			cause := fmt.Sprintf("the built catalog %s does not offer it: %v", p.Name, err)
			problems = append(problems, s.Problem(cause))
		}
	}
	return problems
}
