package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/content"
	"github.com/pinmirror/pinmirror/internal/input/olm"
	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/internal/pin"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// Selection says what to mirror.
type Selection struct {
	Inputs    Inputs
	Operators Operators
	Releases  Releases
	// Pin pins the inputs before a copy, and repairs the bundles that pull by tag.
	Pin bool
	// Update and KeepTag are as in [pin.Options].
	Update, KeepTag bool
	Relocate        Relocate

	// platforms are those that the job copies. rulesOnly and dryRun say that it copies none.
	platforms         mirror.Platforms
	rulesOnly, dryRun bool
	// relocations are read from the inputs, unless the job has aimed them at its mirror already.
	relocations *relocations
}

// resolveSet reads the inputs and looks up their tags. It writes nothing. The caller closes the set.
func (r *Runner) resolveSet(ctx context.Context, selection Selection, options pin.Options, to target) (_ *imageSet, err error) {
	client, err := r.SourceClient()
	if err != nil {
		return nil, err
	}
	set, err := r.readSet(ctx, selection, client)
	if err != nil {
		return nil, err
	}
	if !options.ResolveOnly && !selection.dryRun && len(options.Confirmed) == 0 { // a later run has little to copy
		client.ExpectCopy()
	}
	found := set.found
	operators := selection.Operators
	operators.update = selection.Update
	asMirrored := selection.Inputs.verifying && found.operators.HasSubscribers() &&
		!found.namesCatalogs(operators) && operators.DefaultTag == ""
	var order olm.Order
	if !asMirrored {
		order = found.order(operators)
	}
	set.useCatalogs(r.newCatalogSource(client, found, operators, order.Order))
	defer func() {
		if err != nil {
			set.close()
		}
	}()
	set.catalogs.job.Pin = selection.Pin
	if err := set.catalogs.check(); err != nil {
		return nil, err
	}
	if selection.Pin && options.ResolveOnly && order.IsEmpty() && !found.operators.HasSubscribers() {
		err := errors.New("this command repairs only the bundles of a catalog, and pins no file")
		return nil, OptionError{advice.Attach(err, advice.RunPin.With(""))}
	}

	end := r.startStep(ReadOperatorsStep)
	set.operands, err = findOperands(ctx, selection, found, set.catalogs.job, to)
	end()
	if err != nil {
		return nil, err
	}
	if err := set.lookUp(ctx, selection, options); err != nil {
		return nil, err
	}
	set.noteProblems(ctx, order.Problems)

	switch {
	case len(selection.Releases.requests(found)) > 0:
		job, err := r.newReleaseJob(found, selection.Releases, set.catalogs.job)
		if err != nil {
			return nil, err
		}
		set.sources = append(set.sources, &releaseSource{r, job, operators.UpgradeFrom})
	case len(set.items) == 0 && order.IsEmpty() && !asMirrored:
		return nil, cmp.Or(set.err(), errNoImage)
	}
	if asMirrored {
		set.sources = append(set.sources, mirroredCatalogs{found})
	}
	return set, nil
}

// readSet returns a set that has only what the inputs say.
func (r *Runner) readSet(ctx context.Context, selection Selection, client *registry.Client) (_ *imageSet, err error) {
	set := &imageSet{runner: r, inputs: selection.Inputs, relocations: selection.relocations}
	if err := refuseOutFolders(set.inputs.Paths); err != nil {
		return nil, err
	}
	if set.relocations == nil {
		if set.relocations, err = readRelocations(set.inputs.Paths); err != nil {
			return nil, err
		}
	}
	set.inputs.copying = true
	set.inputs.Relocation = set.relocations.Relocation
	if set.found, err = r.read(ctx, set.inputs, client); err != nil {
		return nil, err
	}
	return set, set.found.imageSets.Refused()
}

// useCatalogs makes the catalogs the first source. Their store also reads every other image.
func (s *imageSet) useCatalogs(catalogs *catalogSource) {
	s.catalogs = catalogs
	s.sources = []source{catalogs}
	s.lookaside = s.runner.withLookaside(catalogs.job.Store)
	s.from = s.lookaside
	if s.runner.Signatures.Policy != nil {
		s.from = mirror.CacheManifests(s.from)
	}
}

// lookUp gives the inputs' tags their digests, and plans the edits that the job asks for.
func (s *imageSet) lookUp(ctx context.Context, selection Selection, options pin.Options) error {
	copying := !options.ResolveOnly
	edits := selection.Pin || selection.Relocate.Scope != ""
	options.ResolveOnly = !copying || !edits
	options.Relocate = selection.Relocate.with(s.relocations)
	options.RelocateOnly = !selection.Pin
	options.Update = selection.Update
	options.KeepTag = selection.KeepTag || s.found.Config.KeepTag
	options.Confirmed = append(s.found.LockedRefs(), options.Confirmed...)

	end := s.runner.startStep(LookUpStep)
	plan, err := pin.Prepare(ctx, &s.found.Found, s.catalogs.job.Tags, options)
	end()
	if err != nil {
		return err
	}
	plan.Problems.Reword(s.found.Shown)
	s.items = s.found.describe(plan.Items())
	if !options.ResolveOnly {
		s.plan = plan
		plan.Problems = append(plan.Problems, plan.TagConflicts()...)
	}
	if copying {
		plan.Problems = append(plan.Problems, selection.Relocate.notRelocated(s.found, plan, s.relocations.Target.To)...)
	}
	s.inputsFailed = s.runner.Failures(plan.Problems, s.found.Unknown())
	return nil
}

var errNoImage = advice.Attach(errors.New("the inputs name no image"), advice.RunList.To("see what is found and what is skipped",
	""))

// refuseOutFolders catches the folder of an earlier run in place of its lock. A walk would skip the lock, and find few of its images.
func refuseOutFolders(paths []string) error {
	for _, path := range paths {
		if lock, isOutput := outdir.LockIn(path); isOutput {
			return OptionError{fmt.Errorf("%s is the output folder of an earlier run: name its lock, %s", path, lock)}
		}
	}
	return nil
}

// describe gives each item that comes from a lock the details that it has there, in place of its line in the lock.
func (f *Found) describe(items []content.Item) []content.Item {
	locked := map[ref.Ref]resolve.Image{}
	for _, lock := range f.Locks {
		for _, image := range lock.Images {
			locked[image.Ref] = image
		}
	}
	for i, item := range items {
		if lock := f.Locks[item.NeededBy[0].File]; lock != nil {
			items[i].Only = locked[item.Ref].Only
			items[i].OwnTag = locked[item.Ref].OwnTag
			items[i].Details = lock.DetailsOf(item.Ref)
			items[i].Saved = time.Time{}
		}
	}
	return items
}
