// Package catalog turns a choice of operators into the images that they need, and into a catalog of those that arrived.
//
// [Job.Choose] reads catalogs and picks bundles. [Job.Scan] finds what those would pull. [Job.Prepare] also
// resolves their tags and repairs them. Once their images are copied, [Job.Build] makes the catalog images.
package catalog

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/pinmirror/pinmirror/internal/catalog/fbc"
	"github.com/pinmirror/pinmirror/internal/catalog/layers"
	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// DefaultBase is the usual [Job.Base].
const DefaultBase = "quay.io/operator-framework/opm:v1.73.0"

// bundlesInFlight bounds memory. The registry client sets the pace.
const bundlesInFlight = 48

// Request asks for part of a catalog.
type Request struct {
	// Catalog is as [Open] takes it.
	Catalog string
	// Image, if it is set, is what is read. Catalog then only names it in messages.
	Image ref.Ref
	// Name is that of the built catalog's cluster objects. The default comes from the catalog's own.
	Name string
	fbc.Filter
	// KeepDefaults makes it an error to leave out a default channel that Defaults does not replace.
	KeepDefaults bool
	// Blocked are images to leave out.
	Blocked Blocked
	// Namespaces are those in which the inputs have a CatalogSource for it.
	Namespaces []string
	// Originals are images of all of the catalog that the cluster pulls too. Their bundles must work as published.
	Originals []ref.Ref
	// Target says where the built catalog goes. Its platforms are also those of the operators' images.
	Target resolve.Target
	// Template, if set, is merged into its CatalogSource.
	Template *resolve.CatalogTemplate
}

// Identity is [Request.Origin] with the path and the tag of the target. The catalog's name and history follow it.
func (r *Request) Identity() ref.Ref {
	identity := r.Origin()
	identity.Repo.Path = cmp.Or(r.Target.Path, identity.Repo.Path)
	if r.Target.Tag != "" {
		return identity.Repo.Tagged(r.Target.Tag)
	}
	return identity
}

// mirrorTag returns the tag that the built catalog gets, or "". One that is only pulled by digest needs none.
func (r *Request) mirrorTag() string {
	if r.Target.Path == "" && r.Target.Tag == "" && !r.Template.Polls() {
		return ""
	}
	if identity := r.Identity(); identity != r.Origin() || len(r.Originals) == 0 { // else the original has that tag
		return identity.ByTag().Tag
	}
	return ""
}

// Origin returns the repository and the tag of the catalog that is read.
func (r *Request) Origin() ref.Ref {
	if r.Image != (ref.Ref{}) {
		return SourceOfImage(r.Image)
	}
	return SourceOf(r.Catalog)
}

// Blocked are patterns for images to leave out, each of which may match any part of a reference.
type Blocked []*regexp.Regexp

// Apply marks the sites that a pattern matches as skipped.
func (b Blocked) Apply(sites []*scan.Site) {
	for _, site := range sites {
		if slices.ContainsFunc(b, func(r *regexp.Regexp) bool {
			return r.MatchString(site.Text) || r.MatchString(site.Image())
		}) {
			site.SkipAs(scan.ByUser, "blockedImages names it")
		}
	}
}

// Job is the catalogs of one run.
type Job struct {
	Store   *layers.Store
	Scanner *scan.Scanner
	Skip    scan.Exceptions
	// Tags resolves tags.
	Tags resolve.Source
	// AddOperands, if set, adds to a bundle's sites the images that its operator starts.
	AddOperands func(context.Context, *scan.Found)
	// Pin repairs the bundles that pull by tag.
	Pin bool
	// Installed are packages and APIs that the cluster gets elsewhere.
	Installed []string
	// Base is the image with opm on which a catalog is built that has none.
	Base string

	// Prune drops the operators of earlier runs that this one does not need, but for those in Keep.
	Prune bool
	Keep  map[string]bool

	// Parts are what [Job.Choose] made of the requests that could be read.
	Parts []*Part
	// Reading, if it is set, is called before each catalog is read.
	Reading func(catalog string)

	byName  memo.Map[string, *Source]
	byImage memo.Map[ref.Ref, *Source]
}

// Part is the chosen part of one catalog.
type Part struct {
	Request
	*fbc.Selection

	source   *Source
	earlier  resolve.Catalog
	prepared map[*fbc.Bundle]*prepared

	subscribers    []Subscriber
	namespaces     []string  // that need a CatalogSource
	clusterCatalog bool      // is needed
	originals      []ref.Ref // with their digests
}

// Repo returns the repository of the catalog that is built.
func (p *Part) Repo() ref.Repo {
	return ref.Repo{Host: p.source.Repo.Host, Path: cmp.Or(p.Target.Path, p.source.Repo.Path)}
}

// Choose reads the catalogs and picks their bundles, with an upgrade path from those of earlier runs.
func (j *Job) Choose(ctx context.Context, order Order, history History) scan.Problems {
	o := &opener{job: j, parts: map[*Request]*Part{}}
	o.place(ctx, order)
	problems := j.chooseFrom(o.opened(order.Requests), history)
	for request := j.nextNeeded(o, order, history); request != nil; request = j.nextNeeded(o, order, history) {
		known := len(o.problems)
		o.open(ctx, request)
		if !j.mayBePreferred(request) { // it may fail, if another catalog meets the requirement
			o.problems = append(o.problems[:known], o.problems[known:].AsWarnings()...)
		}
		problems = j.chooseFrom(o.opened(order.Requests), history)
	}
	j.Parts = slices.DeleteFunc(j.Parts, func(p *Part) bool { return len(p.Request.Wants)+len(p.Bundles()) == 0 })
	for _, p := range j.Parts {
		p.shareNamespaces()
		problems = append(problems, p.droppedDefaultChannels()...)
	}
	return slices.Concat(o.problems, problems)
}

// nextNeeded returns the first catalog that is not read yet and that a requirement may need, or nil.
func (j *Job) nextNeeded(o *opener, order Order, history History) *Request {
	for _, request := range order.Requests {
		if _, isOpen := o.parts[request]; isOpen {
			continue
		}
		if fbc.HasUnmet(j.selections(), j.Installed) || j.mayBePreferred(request) || j.wasRequired(request, history) {
			return request
		}
	}
	return nil
}

// mayBePreferred reports whether the cluster has all of a catalog, so that OLM may take from it what another offers too.
func (j *Job) mayBePreferred(request *Request) bool {
	return len(request.Originals) > 0 && fbc.MayRequireFrom(j.selections(), j.Installed, request.Namespaces)
}

// wasRequired reports whether a catalog has met a requirement of a chosen package.
// Pruning drops it unless it is built again, and so does a load that prunes to what is saved now.
func (j *Job) wasRequired(request *Request, history History) bool {
	isRequired := func(old resolve.Channel) bool { return fbc.WasRequired(j.selections(), j.Installed, old) }
	return slices.ContainsFunc(slices.Concat(history.Locks...), func(old resolve.Catalog) bool {
		return old.Source.Repo == request.Identity().Repo && slices.ContainsFunc(old.Channels, isRequired)
	})
}

func (j *Job) chooseFrom(parts []*Part, history History) scan.Problems {
	j.Parts = parts
	problems := j.identify(history)
	return append(problems, fbc.Choose(j.selections(), j.Installed)...)
}

func (j *Job) selections() []*fbc.Selection {
	selections := make([]*fbc.Selection, len(j.Parts))
	for i, p := range j.Parts {
		selections[i] = p.Selection
	}
	return selections
}

// identify gives each part its name and its history, and drops those that would take another catalog's name.
func (j *Job) identify(history History) (problems scan.Problems) {
	var wanted []Wanted
	for _, p := range j.Parts {
		w := Wanted{Source: p.Identity(), Name: p.Name}
		for _, want := range p.Request.Wants {
			w.Packages = append(w.Packages, want.Package)
		}
		for _, s := range p.subscribers {
			w.Packages = append(w.Packages, s.Package)
		}
		wanted = append(wanted, w)
	}
	var parts []*Part
	for i, id := range history.Identify(wanted) {
		p := j.Parts[i]
		if id.Err != nil {
			problems = append(problems, scan.ProblemOf(p.Request.Catalog, id.Err, ""))
			continue
		}
		p.Name = id.Name
		p.earlier = id.Earlier
		p.Selection = &fbc.Selection{
			Source: p.Request.Catalog, Catalog: p.source.Catalog, Filter: p.Request.Filter,
			Namespaces: slices.Compact(slices.Sorted(slices.Values(p.namespaces))),
		}
		for _, channel := range id.Earlier.After(resolve.Catalog{Channels: id.Related}).Channels {
			if id.Earlier.Has(channel) && (!j.Prune || j.Keep[channel.Package]) {
				p.Earlier = append(p.Earlier, channel)
			} else {
				p.Droppable = append(p.Droppable, channel)
			}
		}
		parts = append(parts, p)
	}
	j.Parts = parts
	return problems
}

// droppedDefaultChannels reports the packages whose default channel is not the
// one that the publisher or the user named.
func (p *Part) droppedDefaultChannels() (problems scan.Problems) {
	channels := p.Record()
	subscribed := map[string]bool{} // a subscriber has what it needs, whichever channel is the default
	for _, channel := range channels {
		subscribed[channel.Package] = subscribed[channel.Package] || channel.Subscribed
	}
	for _, channel := range channels {
		wanted := cmp.Or(p.Request.Defaults[channel.Package], p.source.Packages[channel.Package].DefaultChannel)
		if !channel.Default || channel.Name == wanted || subscribed[channel.Package] {
			continue
		}
		problem := scan.Problem{
			File: p.Source, Cause: fmt.Sprintf("the default channel of %s, %s, is left out", channel.Package, wanted),
		}
		problem.Warning = !p.KeepDefaults || !channel.Asked
		if problem.Warning {
			problem.Cause += ", so " + channel.Name + " becomes the default"
		} else {
			problem.Fix = "set defaultChannel to one of its channels that is kept"
		}
		problems = append(problems, problem)
	}
	return problems
}

// eachBundle calls do for all chosen bundles, several at a time, and returns the results in their order.
func eachBundle[T any](parts []*Part, do func(*Part, *fbc.Bundle) T) []T {
	var calls []func() T
	for _, p := range parts {
		for _, choice := range p.Bundles() {
			calls = append(calls, func() T { return do(p, choice.Bundle) })
		}
	}
	return parallel.Map(bundlesInFlight, calls, func(call func() T) T { return call() })
}
