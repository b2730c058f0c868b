package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/archive"
	"github.com/pinmirror/pinmirror/internal/pin"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
)

// SaveJob copies images to an archive.
type SaveJob struct {
	Selection
	Copy mirror.Options
	// To is a folder, or a file whose name ends in .tar.
	To string
	// Have are inventories and earlier archives, whose blobs are left out.
	Have       []string
	VolumeSize int64
	// Out is the output folder of earlier runs, which is only read. Name is that of the job, for its record and for the load.
	Out, Name string
	// Prune drops what the job no longer needs from the archive's lock and from its catalogs.
	Prune bool
}

// Save marks the archive finished only if nothing fails. It returns no result if the job could not start.
func (r *Runner) Save(ctx context.Context, job SaveJob) (*Result, error) {
	r = r.withinOpenFiles()
	far, err := r.readFarSide(ctx, job)
	if err != nil {
		return nil, err
	}
	job.platforms = job.Copy.Platforms
	job.dryRun = job.Copy.DryRun
	to := &archiveTarget{job: job, far: far}
	defer to.close()
	set, err := r.resolveSet(ctx, job.Selection, pin.Options{Recheck: pin.RecheckUnconfirmed, Confirmed: far.held.Refs()}, to)
	if err != nil {
		return nil, err
	}
	defer set.close()
	if err := to.open(ctx, set.found); err != nil {
		return nil, errors.Join(set.err(), err)
	}
	target := to.writer
	set.addSources(ctx, past{History: far.history, held: func() *resolve.Lock { return far.held }, prune: job.Prune})
	if failed := set.err(); failed != nil && len(set.items) == 0 {
		return nil, failed // a mistyped catalog leaves a finished archive as it is
	}
	if _, err := set.targetPaths(); err != nil {
		return nil, errors.Join(set.err(), err)
	}
	if err := r.checkRoom(ctx, set, target); err != nil {
		return nil, errors.Join(set.err(), err)
	}

	job.Copy.Repair = true // to ask a disk for each blob costs nothing, and finds those that were deleted or left out
	report, arrived, err := set.copyTo(ctx, target, nil, job.Copy)
	failed := errors.Join(set.err(report.Outcomes...), err)
	if stopped := cmp.Or(target.Stopped(), ctx.Err()); stopped != nil {
		failed = errors.Join(set.err(), stopped) // and not once for each image
	}
	prune := job.Prune && failed == nil
	dropFrom := &resolve.Lock{}
	if prune {
		dropFrom = far.held
	}
	result := &Result{Report: report, Changes: changesSince(far.held, arrived, dropFrom)}
	if job.Copy.DryRun {
		return result, failed
	}
	addToArchive(target.Lock, arrived, prune)
	target.Lock.Mirror.Name = cmp.Or(far.name, target.Lock.Mirror.Name)
	if failed = closeArchive(ctx, job.To, target, failed); failed == nil {
		r.report(NeedsRemotes{arrived.Remotes})
		r.report(Saved{job.To, target, result.Changes})
	}
	return result, failed
}

// addToArchive dates only what is new, so that a run which adds nothing leaves the archive as it is.
func addToArchive(lock, arrived *resolve.Lock, prune bool) {
	had := map[resolve.Image]bool{}
	for _, image := range lock.Images {
		had[image] = true
	}
	now := time.Now().UTC()
	for _, image := range arrived.Images {
		if !had[image] {
			arrived.Describe(image.Ref, resolve.Details{Saved: now})
		}
	}
	if prune {
		lock.Images = nil
		lock.Catalogs = nil
		lock.Remotes = nil
	}
	lock.Merge(arrived)
	followPaths(lock, arrived)
}

// withinOpenFiles caps the connections under a low limit of open files, which they share with an archive's files.
func (r *Runner) withinOpenFiles() *Runner {
	const least, plenty = 2, 32
	capped := *r
	if files := archive.FilesAtOnce(); files < plenty && r.Network.MaxConnections == 0 {
		capped.Network.MaxConnections = max(files, least)
	}
	return &capped
}

// checkRoom finds what would stop the save as a whole, before a blob is fetched.
func (r *Runner) checkRoom(ctx context.Context, set *imageSet, target *archive.Writer) (err error) {
	images := set.images()
	if err := target.CheckPlatforms(images); err != nil {
		return err
	}
	progress, end := r.startTransfer()
	defer end()
	set.from, err = target.CheckRoom(ctx, set.from, append(images, set.catalogs.preview(ctx, images)...), progress)
	return err
}

// closeArchive marks the archive finished, unless the job has failed. It returns failed with its own errors.
func closeArchive(ctx context.Context, path string, target *archive.Writer, failed error) error {
	if failed == nil {
		return target.Finish(ctx)
	}
	if err := target.Suspend(); target.Stopped() == nil {
		failed = errors.Join(failed, err)
	}
	unfinished := fmt.Errorf("%s is unfinished, and cannot be loaded until a run ends without an error", path)
	return errors.Join(failed, advice.Attach(unfinished, advice.Skip.To("leave out an image that cannot be downloaded", "")))
}
