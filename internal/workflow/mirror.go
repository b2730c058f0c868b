package workflow

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/internal/pin"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
)

// Result is what a job that copies or verifies has done.
type Result struct {
	Report mirror.Report
	// Rules is nil for a job that writes none.
	Rules *outdir.Result
	// Changes is nil for a first run.
	Changes *Changes
}

// MirrorJob copies images to a mirror, and writes the rules that send pulls there.
type MirrorJob struct {
	Selection
	Copy mirror.Options
	Out  Output
}

// Mirror returns no result if the job could not start, or if the copy stopped as a whole.
func (r *Runner) Mirror(ctx context.Context, job MirrorJob) (*Result, error) {
	job.Out.DryRun = job.Copy.DryRun
	job.platforms = job.Copy.Platforms
	job.dryRun = job.Copy.DryRun
	d, set, err := r.prepareRules(ctx, job.Selection, pin.Options{Recheck: pin.RecheckUnconfirmed}, job.Out, true)
	if err != nil {
		return nil, err
	}
	defer set.close()
	job.Copy.Place = d.Mapping.Repo
	report, arrived, err := set.copyTo(ctx, d.client, d, job.Copy)
	if err != nil {
		return nil, errors.Join(set.err(), err)
	}
	failed := set.err(report.Outcomes...)
	result, err := d.finish(ctx, report, job.Copy, set.rulesJob(arrived, failed))
	return result, errors.Join(failed, err)
}

// PolicyJob writes the rules of a [MirrorJob], and copies nothing. It never asks the mirror.
type PolicyJob struct {
	Selection
	Out Output
}

// Policy returns the folder as it leaves it.
func (r *Runner) Policy(ctx context.Context, job PolicyJob) (*outdir.Result, error) {
	job.rulesOnly = true
	d, set, err := r.prepareRules(ctx, job.Selection, pin.Options{ResolveOnly: true}, job.Out, false)
	if err != nil {
		return nil, err
	}
	defer set.close()
	expected := set.expect(ctx)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	result, err := d.writeRules(set.rulesJob(expected, set.err()))
	return result.Rules, errors.Join(set.err(), err)
}

// prepareRules is [Runner.prepare] for a job that writes rules. It fails if none could be written for the set.
func (r *Runner) prepareRules(
	ctx context.Context, selection Selection, options pin.Options, out Output, connect bool,
) (*destination, *imageSet, error) {
	selection.Inputs.Render.WithoutOpenShift = len(out.Formats) > 0 && !outdir.ForOpenShift(out.Formats)
	d, set, err := r.prepare(ctx, selection, options, out, connect)
	if err != nil {
		return nil, nil, err
	}
	if err := d.check(set.complete(&resolve.Lock{}, set.images()), set.catalogRepos()...); err != nil {
		set.close()
		return nil, nil, errors.Join(set.err(), err)
	}
	return d, set, nil
}

// prepare returns a job's destination with its settings, and all that the job needs there.
func (r *Runner) prepare(
	ctx context.Context, selection Selection, options pin.Options, out Output, connect bool,
) (*destination, *imageSet, error) {
	d, err := r.openFolder(out)
	if err != nil {
		return nil, nil, err
	}
	if selection.relocations, err = readRelocations(selection.Inputs.Paths); err != nil {
		return nil, nil, err
	}
	if err := d.adoptRelocations(ctx, selection.relocations, connect && selection.Relocate.Scope != ""); err != nil {
		return nil, nil, err
	}
	options.Confirmed = d.folder.Refs()
	selection.Inputs.mirrored = d.folder.Remotes
	to := &mirrorTarget{destination: d, connects: connect}
	set, err := r.resolveSet(ctx, selection, options, to)
	if err != nil {
		return nil, nil, err
	}
	if err := to.open(ctx, set.found); err != nil {
		set.close()
		return nil, nil, errors.Join(set.err(), err)
	}
	set.addSources(ctx, d.past())
	set.placeReleases(d)
	paths, err := set.targetPaths()
	if err = cmp.Or(err, d.usePaths(paths)); err != nil {
		set.close()
		return nil, nil, errors.Join(set.err(), err)
	}
	return d, set, nil
}

// copy runs the copy engine, and reports on it. Its error is for a copy that stopped as a whole.
func (r *Runner) copy(
	ctx context.Context, from mirror.Source, to mirror.Store, images []resolve.Image, options mirror.Options,
) (mirror.Report, error) {
	if len(images) == 0 {
		return mirror.Report{}, ctx.Err()
	}
	start := time.Now()
	progress, end := r.startTransfer()
	options.Progress = progress
	report, err := mirror.Copy(ctx, from, to, images, options)
	end()
	if err == nil {
		r.report(Copied{report, time.Since(start)})
	}
	return report, err
}
