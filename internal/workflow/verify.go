package workflow

import (
	"context"
	"errors"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/archive"
	"github.com/pinmirror/pinmirror/internal/pin"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// VerifyJob asks whether a mirror holds all that a selection needs. No source is contacted for a pinned reference.
type VerifyJob struct {
	Selection
	Options mirror.VerifyOptions
	// Out names the mirror, and the folder of the run that filled it. Nothing is written there.
	Out Output
}

// Verify returns no result if the job could not start.
func (r *Runner) Verify(ctx context.Context, job VerifyJob) (*Result, error) {
	job.Out.DryRun = true
	job.Inputs.verifying = true
	d, set, err := r.prepare(ctx, job.Selection, pin.Options{ResolveOnly: true, Recheck: pin.TrustTags}, job.Out, true)
	if err != nil {
		return nil, err
	}
	defer set.close()
	set.expect(ctx)

	job.Options.Place = d.Mapping.Repo
	report, err := r.verify(ctx, d.client, set.images(), job.Options)
	if err != nil {
		return nil, err
	}
	r.checkPolicy(ctx, d.client, report, job.Options)
	failed := set.err(report.Outcomes...)
	if errors.Is(failed, registry.ErrCorrupt) {
		failed = errors.Join(failed, errCorruptInMirror)
	}
	if errors.Is(failed, mirror.ErrMissing) {
		failed = errors.Join(failed, errMissingInMirror)
	}
	present := lockOf(set.items).Only(report.Arrived())
	return &Result{Report: report}, errors.Join(failed, unsignedInMirror(ctx, d, present, job.Options.Platforms))
}

var (
	errCorruptInMirror = advice.Attach(
		errors.New("a registry keeps a damaged blob even if it is sent again, so delete it from the registry's storage"),
		advice.RepairMirror.To("send it again after that", ""))
	errMissingInMirror = advice.Attach(errors.New("the mirror is incomplete"),
		advice.RepairMirror.To("send what is missing", ""))
	errDamagedArchive = advice.Attach(errors.New("the archive is damaged, so copy it again"),
		advice.RepairArchive.To("repair it instead", ""))
)

// VerifyArchive hashes all of an archive, with no network.
func (r *Runner) VerifyArchive(ctx context.Context, saved *archive.Archive, platforms mirror.Platforms) (*Result, error) {
	if len(platforms) == 0 {
		platforms = saved.Platforms()
	}
	options := mirror.VerifyOptions{Platforms: platforms, Deep: true, Elsewhere: saved.LeavesOut, Locate: saved.VolumesOf}
	report, err := r.verify(ctx, saved, saved.Lock.Images, options)
	if err != nil {
		return nil, err
	}
	if err := imageErrors(report); err != nil {
		return &Result{Report: report}, errors.Join(err, errDamagedArchive)
	}
	r.checkPolicy(ctx, saved, report, options)
	return &Result{Report: report}, imageErrors(report)
}

func (r *Runner) verify(
	ctx context.Context, store mirror.Source, images []resolve.Image, options mirror.VerifyOptions,
) (mirror.Report, error) {
	progress, end := r.startTransfer()
	defer end()
	options.Progress = progress
	return mirror.Verify(ctx, store, images, options)
}
