package pin

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"

	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// job is a set of edits that succeed or fail together: those of one site, one Pinner or one CSV's relatedImages.
type job struct {
	pinner   scan.Pinner
	pins     []scan.Pin
	edits    []document.Edit
	warnings scan.Problems
}

// planner makes a plan, dropping the pins that fail until the rest are proved.
type planner struct {
	*resolution
	jobs       []*job
	dropped    scan.Problems
	unwritable map[string]bool // files in which nothing can be written
	// relatedUpdates are the entries of relatedImages that get another image.
	relatedUpdates map[*scan.Site]ref.Ref
}

// plan works out the edits for all that resolved. A site that cannot be pinned is reported and left as it is.
// It returns as soon as ctx ends, since a kustomize build that has started cannot be stopped.
func (r *resolution) plan(ctx context.Context) (*Plan, error) {
	return parallel.Await(ctx, func() *Plan { return r.makePlan(ctx) })
}

func (r *resolution) makePlan(ctx context.Context) *Plan {
	p := &planner{resolution: r, unwritable: map[string]bool{}, relatedUpdates: map[*scan.Site]ref.Ref{}}
	for _, csv := range r.found.CSVs {
		if !r.options.RelocateOnly {
			p.updateRelated(csv)
		}
	}
	p.makeJobs(ctx)
	for {
		plan, failures := p.attempt(ctx)
		if len(failures) == 0 {
			plan.Problems = slices.Concat(r.problems, plan.Problems, withTagAdvice(p.dropped))
			return plan
		}
		if !p.drop(ctx, failures) {
			return &Plan{Problems: append(r.problems, withTagAdvice(p.dropped)...), resolution: r}
		}
	}
}

// withTagAdvice adds the advice to allow the tag, which solves any failure to pin one.
func withTagAdvice(problems scan.Problems) scan.Problems {
	for i, problem := range problems {
		site := problem.Site
		aboutName := site == nil || site.TagAllowed || site.Kind.IsFetched() || errors.Is(problem.Err, scan.ErrNotRelocated)
		if !aboutName && site.Status() == scan.Tagged && site.Stale == "" {
			problems[i] = problem.With(site.AllowTagAdvice())
		}
	}
	return problems
}

func (p *planner) makeJobs(ctx context.Context) {
	for _, site := range p.found.Sites {
		if image, ok := p.relatedUpdates[site]; ok {
			update := relatedUpdate{image, p.listedAs(site, image.Repo)}
			p.jobs = append(p.jobs, &job{pinner: update, pins: []scan.Pin{{Site: site, Digest: image.Digest}}})
		}
	}
	byPinner := map[scan.Pinner]*job{}
	for _, pin := range p.pins {
		switch site := pin.Site; {
		case p.relatedUpdates[site].Pinned():
		case site.Unpinnable != nil && (pin.Moves() || !pin.Relocates() || !site.TakesName):
			problem := site.UnpinnableProblem()
			if pin.Relocates() && !pin.Moves() {
				problem = pin.NotRelocated(site.Unpinnable.Error())
			}
			problem.Warning = site.Role == scan.Example // nothing pulls an example until someone applies it
			p.dropped = append(p.dropped, problem)
		case byPinner[site.Pinner] != nil:
			byPinner[site.Pinner].pins = append(byPinner[site.Pinner].pins, pin)
		case site.Pinner != nil:
			byPinner[site.Pinner] = &job{pinner: site.Pinner, pins: []scan.Pin{pin}}
			p.jobs = append(p.jobs, byPinner[site.Pinner])
		case site.Form != scan.Unwritten:
			p.jobs = append(p.jobs, &job{pinner: inPlace{p.options.KeepTag}, pins: []scan.Pin{pin}})
		}
	}
	p.dropped = append(p.dropped, inParallel(p.jobs, func(j *job) scan.Problems { return j.prepare(ctx) })...)
}

// inParallel returns the problems that work finds in each item, in the items' order.
func inParallel[T any](items []T, work func(T) scan.Problems) scan.Problems {
	return slices.Concat(parallel.Map(runtime.GOMAXPROCS(0), items, work)...)
}

// prepare works out the job's edits, and gives up the pins whose failures it returns.
func (j *job) prepare(ctx context.Context) scan.Problems {
	var problems scan.Problems
	j.edits = nil
	if len(j.pins) > 0 {
		j.edits, problems = j.pinner.Pin(ctx, j.pins)
	}
	j.warnings = problems.Warnings()
	j.remove(sitesOf(problems.Failures()))
	return problems.Failures()
}

func sitesOf(problems scan.Problems) map[*scan.Site]bool {
	sites := map[*scan.Site]bool{}
	for _, problem := range problems {
		sites[problem.Site] = true
	}
	return sites
}

func (j *job) remove(sites map[*scan.Site]bool) (removed bool) {
	before := len(j.pins)
	j.pins = slices.DeleteFunc(slices.Clone(j.pins), func(pin scan.Pin) bool { return sites[pin.Site] })
	return len(j.pins) < before
}

// drop gives up on what failures name, and reports whether that leaves anything new to try.
func (p *planner) drop(ctx context.Context, failures scan.Problems) (progress bool) {
	p.dropped = append(p.dropped, failures...)
	sites := sitesOf(failures)
	for _, j := range p.jobs {
		if j.remove(sites) {
			p.dropped = append(p.dropped, j.prepare(ctx)...)
			progress = true
		}
	}
	for _, failure := range failures {
		if failure.Site == nil && !p.unwritable[failure.File] {
			p.unwritable[failure.File] = true
			progress = true
		}
	}
	return progress
}

func (p *planner) attempt(ctx context.Context) (*Plan, scan.Problems) {
	plan := &Plan{resolution: p.resolution, relatedUpdates: p.relatedUpdates}
	byFile := map[string][]document.Edit{}
	for _, j := range p.jobs {
		plan.Pins = append(plan.Pins, j.pins...)
		plan.Problems = append(plan.Problems, j.warnings...)
		for _, edit := range j.edits {
			byFile[edit.File().Name] = append(byFile[edit.File().Name], edit)
		}
	}
	for _, csv := range p.found.CSVs {
		name := csv.Root.File().Name
		if entries := p.newRelatedImages(csv); len(entries) > 0 && !csv.ReadOnly && !p.options.RelocateOnly && !p.unwritable[name] {
			byFile[name] = append(byFile[name],
				document.Put(csv.Root, []string{"spec", "relatedImages"}, document.List(entries...)))
			plan.Related += len(entries)
		}
	}
	failures := p.apply(plan, byFile)
	if len(failures) == 0 && len(plan.Changes) > 0 {
		failures = inParallel(p.found.Proofs, func(prove scan.Proof) scan.Problems {
			return prove(ctx, plan.Changes, plan.Pins)
		})
	}
	return plan, failures
}

// apply gives the plan the changes of the files whose edits succeed, and returns the failures of the others.
func (p *planner) apply(plan *Plan, byFile map[string][]document.Edit) (failures scan.Problems) {
	type applied struct {
		changes []document.Change
		err     error
	}
	names := slices.Sorted(maps.Keys(byFile))
	results := parallel.Map(runtime.GOMAXPROCS(0), names, func(name string) applied {
		changes, err := document.Apply(byFile[name]...)
		return applied{changes, err}
	})
	for i, result := range results {
		plan.Changes = append(plan.Changes, result.changes...)
		if result.err != nil {
			failures = append(failures, p.editFailures(names[i], result.err)...)
		}
	}
	for _, change := range plan.Changes {
		for _, line := range change.Expanded {
			plan.Problems = append(plan.Problems, scan.Problem{
				File: change.Name, Line: line, Warning: true,
				Cause: "the alias is replaced by its value, since it now differs from its anchor",
			})
		}
	}
	return failures
}

// editFailures turns an edit's error into failures of the sites on its line, or else of the whole file.
func (p *planner) editFailures(file string, err error) scan.Problems {
	failure := scan.ProblemOf(file, err, "write the value on one line, with no alias or escape")
	var onLine, inFile scan.Problems
	for _, j := range p.jobs {
		if !slices.ContainsFunc(j.edits, func(e document.Edit) bool { return e.File().Name == file }) {
			continue
		}
		for _, pin := range j.pins {
			inFile = append(inFile, pin.Site.Problem(failure.Cause, failure.Fix))
			if pin.Site.File == file && pin.Site.Line == failure.Line {
				onLine = append(onLine, inFile[len(inFile)-1])
			}
		}
	}
	switch {
	case len(onLine) > 0:
		return onLine
	case !p.unwritable[file]:
		return scan.Problems{failure} // try again without relatedImages first
	}
	return append(inFile, failure)
}
