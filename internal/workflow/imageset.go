package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/content"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/input"
	"github.com/pinmirror/pinmirror/internal/operand"
	"github.com/pinmirror/pinmirror/internal/pin"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/internal/signing"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// A source yields things to mirror. Each kind of content has one.
type source interface {
	// items returns what must be copied.
	items(ctx context.Context, earlier past) ([]content.Item, scan.Problems)
	// build returns what the source makes of the images that arrived, and notes in lock what a later run must know.
	build(ctx context.Context, arrived []resolve.Image, lock *resolve.Lock) ([]content.Item, scan.Problems)
}

// past is what earlier runs took to the same place.
type past struct {
	catalog.History
	// held returns the images, and so the releases.
	held func() *resolve.Lock
	// prune drops what the job no longer needs, but for the operators in keep.
	prune bool
	keep  map[string]bool
}

// imageSet is all that one job mirrors.
type imageSet struct {
	runner *Runner
	found  *Found
	// plan pins the inputs. It is nil if they stay as they are.
	plan        *pin.Plan
	relocations *relocations
	// inputs are read again once the plan is written, and needs then has the new places of their images.
	inputs Inputs
	needs  map[ref.Ref]resolve.Details
	// from has the images of all items.
	from      mirror.Source
	lookaside *signing.Lookaside
	catalogs  *catalogSource
	operands  *operand.Finder
	sources   []source
	items     []content.Item
	// The two are apart, since a bundle's fault is no reason to leave the user's files unpinned.
	inputsFailed, sourcesFailed error
}

func (s *imageSet) close() {
	_ = s.catalogs.job.Store.Close() // it only removes temporary files
}

// addSources adds the items of all but the inputs. It is the slow step, so it comes after the destination is known to work.
func (s *imageSet) addSources(ctx context.Context, earlier past) {
	defer s.runner.startStep(ReadCatalogsStep)()
	for _, source := range s.sources {
		items, problems := source.items(ctx, earlier)
		s.items = append(s.items, items...)
		s.noteProblems(ctx, problems)
	}
	s.runner.reportOperands(s.operands)
	s.noteProblems(ctx, s.releasesWithoutComponents(earlier))
}

func (s *imageSet) noteProblems(ctx context.Context, problems scan.Problems) {
	if ctx.Err() == nil { // an interrupt fails every bundle that is waiting
		s.sourcesFailed = errors.Join(s.sourcesFailed, s.runner.Failures(problems))
	}
}

func (s *imageSet) images() []resolve.Image { return content.Images(s.items) }

// catalogRepos returns the repositories of the catalogs that are still to be built.
func (s *imageSet) catalogRepos() []ref.Repo {
	var repos []ref.Repo
	for _, part := range s.catalogs.job.Parts {
		repos = append(repos, part.Repo())
	}
	return repos
}

// allowedTags returns the tags that the user means to pull.
func (s *imageSet) allowedTags() map[ref.Ref]bool {
	allowed := map[ref.Ref]bool{}
	for _, item := range s.items {
		if item.TagAllowed {
			allowed[item.Ref.ByTag()] = true
		}
	}
	return allowed
}

// runningTags returns the tags that pods among the inputs run.
func (s *imageSet) runningTags() map[ref.Ref]bool {
	running := map[ref.Ref]bool{}
	for _, site := range s.found.Sites {
		if site.IsInPod() {
			running[site.Ref.ByTag()] = true
		}
	}
	return running
}

// writePins comes before the copy, so that a second run asks for the same digests.
func (s *imageSet) writePins(ctx context.Context, dryRun bool) {
	if s.plan == nil {
		return
	}
	result := &PinResult{Plan: s.plan, Stdin: s.plan.After(input.Stdin, s.found.Piped)}
	var err error
	switch {
	case dryRun:
	case s.inputsFailed != nil:
		err = errors.New("no file was pinned, because of the errors above")
	default:
		result.Noted, err = s.relocations.write(ctx, s.plan, s.items)
	}
	if err == nil {
		s.runner.report(Pinned{result})
		return
	}
	s.inputsFailed = errors.Join(s.inputsFailed, err)
	// These tags were to be pinned. A rule for them would drain every node, and then stay.
	for i, item := range s.items {
		s.items[i].ByTag = item.ByTag && item.Kind.IsFetched()
	}
}

// copyTo pins the inputs, copies the items, and then copies what the sources build of those that arrived.
// It returns a lock of all that arrived. Its error is for a copy that stopped as a whole. d is nil for an archive.
func (s *imageSet) copyTo(
	ctx context.Context, target mirror.Store, d *destination, options mirror.Options,
) (mirror.Report, *resolve.Lock, error) {
	options, err := forReleases(options, lockOf(s.items))
	if err == nil {
		err = s.unsignedInLocks(ctx, options.Platforms)
	}
	if err != nil {
		return mirror.Report{}, &resolve.Lock{}, err
	}
	s.writePins(ctx, options.DryRun)
	var reading sync.WaitGroup
	if !options.DryRun {
		reading.Go(func() { s.needs = s.needsAfterPins(ctx) })
	}
	report, err := s.copy(ctx, target, d, s.images(), options)
	reading.Wait()
	if err != nil {
		return report, measured(s.complete(&resolve.Lock{}, report.Arrived()), report), err
	}
	built, lock := s.build(ctx, report.Arrived())
	more, err := s.copy(ctx, target, d, built, options)
	s.runner.warnOfUnreachable(s.lookaside)
	report.Add(more)
	return report, measured(s.complete(lock, report.Arrived()), report), err
}

// expect returns the lock that a copy would, if every image arrived.
func (s *imageSet) expect(ctx context.Context) *resolve.Lock {
	_, lock := s.build(ctx, s.images())
	return s.complete(lock, s.images())
}

func (s *imageSet) build(ctx context.Context, arrived []resolve.Image) ([]resolve.Image, *resolve.Lock) {
	defer s.runner.startStep(BuildStep)()
	var built []content.Item
	lock := &resolve.Lock{}
	for _, source := range s.sources {
		items, problems := source.build(ctx, arrived, lock)
		built = append(built, items...)
		s.noteProblems(ctx, problems)
	}
	s.items = append(s.items, built...)
	return content.Images(built), lock
}

// complete fills a lock with what arrived, and drops the catalogs that lack an image.
func (s *imageSet) complete(lock *resolve.Lock, arrived []resolve.Image) *resolve.Lock {
	for image, details := range content.ByDigest(s.items) {
		details.NeededBy = details.Update(s.needs[image]).NeededBy
		lock.SetDetails(image, forLock(details))
	}
	lock.Remotes = s.found.Remotes
	s.operands.Record(lock)
	only := lock.Only(arrived)
	for _, c := range lock.Catalogs {
		if only.Catalog(c.Name).Name == "" {
			err := fmt.Errorf("the catalog %s gets no cluster objects, because this run does not have all its images", c.Name)
			s.sourcesFailed = errors.Join(s.sourcesFailed, err)
		}
	}
	return only
}

// forLock names a bundle once however many of its files need the image, and a file as it is on any machine.
func forLock(details resolve.Details) resolve.Details {
	for i, need := range details.NeededBy {
		switch {
		case need.Bundle != "":
			details.NeededBy[i] = resolve.Need{Package: need.Package, Bundle: need.Bundle}
		case filepath.IsAbs(need.File):
			details.NeededBy[i].File = filepath.ToSlash(fspath.Display(need.File))
		default:
			details.NeededBy[i].File = filepath.ToSlash(need.File)
		}
	}
	details.NeededBy = resolve.SortNeeds(details.NeededBy)
	return details
}

// measured adds to a lock what a copy has learnt of its images.
func measured(lock *resolve.Lock, report mirror.Report) *resolve.Lock {
	for _, o := range report.Outcomes {
		lock.Describe(o.Image.Ref, resolve.Details{
			Size: o.Size, Platforms: o.Platforms, Signatures: o.Signatures, Lookaside: o.Lookaside,
		})
	}
	return lock
}

// err returns all that has failed so far, and the error of each outcome at the first place that needs its image.
func (s *imageSet) err(outcomes ...mirror.Outcome) error {
	errs := []error{s.inputsFailed, s.sourcesFailed}
	failed := slices.DeleteFunc(slices.Clone(outcomes), func(o mirror.Outcome) bool { return o.Err == nil })
	if len(failed) == 0 {
		return errors.Join(errs...)
	}
	items := content.ByDigest(s.items)
	for _, outcome := range failed {
		var place scan.Place
		if needs := items[outcome.Image.Ref.ByDigest()].NeededBy; len(needs) > 0 {
			place = scan.Place{File: cmp.Or(needs[0].File, needs[0].Bundle, needs[0].Release), Line: needs[0].Line}
		}
		errs = append(errs, imageProblem(outcome, place))
	}
	return errors.Join(errs...)
}

func imageProblem(outcome mirror.Outcome, place scan.Place) scan.Problem {
	cause := errors.Unwrap(outcome.Err) // which does not name the image again
	return scan.Problem{File: place.File, Line: place.Line, Image: outcome.Image.Ref.String(), Cause: cause.Error(), Err: cause}
}

// imageErrors is [imageSet.err] for images that no input names.
func imageErrors(report mirror.Report) error { return new(imageSet).err(report.Outcomes...) }
