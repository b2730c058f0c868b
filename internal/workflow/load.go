package workflow

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/archive"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

var adviseInventory = advice.Have.To("save it again with a new inventory", "")

// LoadJob copies an archive to a mirror, and writes the rules that send pulls there.
type LoadJob struct {
	Archive *archive.Archive
	Copy    mirror.Options
	Out     Output
	Names   CatalogNames
	// KeepGoing loads the other images if the mirror lacks blobs that the archive left out.
	KeepGoing bool
	// Installed are the packages that pruning may drop, though an operator of the archive once required them.
	Installed []string
	// NoPaths loads releases to which the mirror's newest has no update.
	NoPaths bool
}

// Load contacts only the mirror. It returns no result if the job could not start, or if the copy stopped as a whole.
func (r *Runner) Load(ctx context.Context, job LoadJob) (*Result, error) {
	r = r.withinOpenFiles()
	job.Out.DryRun = job.Copy.DryRun
	if len(job.Copy.Platforms) == 0 {
		job.Copy.Platforms = job.Archive.Platforms()
	}
	d, err := r.openFolder(job.Out)
	if err == nil {
		err = d.adoptName(job.Archive.Lock.Mirror.Name)
	}
	if err == nil {
		err = d.connect(ctx)
	}
	if err != nil {
		return nil, err
	}
	lock, err := d.admit(job.Archive.Lock, job.Names)
	if err != nil {
		return nil, err
	}
	if !job.NoPaths {
		if err := d.checkUpdatePaths(lock); err != nil {
			return nil, err
		}
	}
	way := adviseInventory
	if d.isOlder(lock) {
		way = adviseRollback
	}
	heldBack := errors.Join(d.holdBack(lock), d.checkRequired(lock, job.Installed))
	if job.Copy, err = forReleases(job.Copy, lock); err != nil {
		return nil, err
	}
	job.Copy.Place = d.Mapping.Repo
	report, err := r.copyArchive(ctx, job, lock.Images, d)
	if err != nil {
		return nil, err
	}
	failed := errors.Join(imageErrors(report), heldBack)
	arrived := measured(lock.Only(report.Arrived()), report)
	result, err := d.finish(ctx, report, job.Copy, rulesJob{
		arrived:   arrived,
		namespace: job.Names.Namespace,
		partial:   failed != nil,
		ways:      []advice.Advice{way},
	})
	return result, errors.Join(failed, err)
}

// admit returns a copy of an archive's lock, with the names that its catalogs have at the destination.
func (d *destination) admit(saved *resolve.Lock, names CatalogNames) (lock *resolve.Lock, err error) {
	lock = saved.Only(saved.Images)
	lock.SetTargetPaths(d.releasePaths(lock))
	if err := cmp.Or(names.check(sourcesOf(saved.Catalogs)), d.usePaths(lock.TargetPaths()), d.check(lock)); err != nil {
		return nil, err
	}
	lock.Catalogs, err = names.rename(saved.Catalogs, d.past().History)
	return lock, err
}

// copyArchive first looks in the mirror for the blobs that the archive left out.
func (r *Runner) copyArchive(ctx context.Context, job LoadJob, images []resolve.Image, d *destination) (mirror.Report, error) {
	saved := job.Archive
	load := &signedCopy{from: saved, to: d.client, mirror: d, details: saved.Lock.DetailsOf, options: job.Copy}
	if saved.LeftOut() == 0 {
		return r.copySigned(ctx, images, load)
	}
	holders, base, err := saved.FindBase(ctx, d.client, d.Mapping)
	if err != nil {
		return base, err
	}
	if err := imageErrors(base); err != nil && !job.KeepGoing {
		refusal := errors.New("nothing was pushed: load the earlier archive first, or save again with a new inventory")
		return base, errors.Join(err, advice.Attach(refusal, advice.KeepGoing.To("load the images that are complete", "")))
	}
	load.options.Holders = holders
	load.options.Repair = true // a delta also brings what the mirror has lost below a digest tag
	complete := map[ref.Ref]bool{}
	for _, image := range base.Arrived() {
		complete[image.Ref] = true
	}
	images = slices.DeleteFunc(slices.Clone(images), func(image resolve.Image) bool { return !complete[image.Ref] })
	report, err := r.copySigned(ctx, images, load)
	for _, outcome := range base.Outcomes {
		if outcome.Err != nil {
			outcome.To = job.Copy.Place(outcome.Image.Ref.Repo)
			report.Outcomes = append(report.Outcomes, outcome)
		}
	}
	return report, err
}

// ArchiveRules writes the rules for an archive that is served as it is. It returns where they expect each repository.
func (r *Runner) ArchiveRules(saved *archive.Archive, out Output, names CatalogNames) (mirror.Mapping, error) {
	d, err := r.openFolder(out)
	if err != nil {
		return mirror.Mapping{}, err
	}
	lock, err := d.admit(saved.Lock, names)
	if err != nil {
		return mirror.Mapping{}, err
	}
	_, err = d.writeRules(rulesJob{arrived: lock, namespace: names.Namespace})
	return d.Mapping, err
}
