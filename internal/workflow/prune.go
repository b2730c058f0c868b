package workflow

import (
	"context"
	"errors"
	"slices"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/catalog/fbc"
	"github.com/pinmirror/pinmirror/internal/input/imageset"
	"github.com/pinmirror/pinmirror/internal/prune"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// PruneJob deletes the images that a mirror's records once needed, and that none needs now. It asks no source.
type PruneJob struct {
	Mirror ref.Prefix
	// Confirm carries out the plan. Without it, nothing is written.
	Confirm bool
	// Keep names more images to protect.
	Keep Inputs
	// Only holds the paths of DeleteImageSetConfigurations. If there are any, nothing else is deleted.
	Only []string
	// Progress is told how many of the plan's manifests have been deleted.
	Progress func(deleted, total int)
}

// RegistryKind is a kind of registry, as far as they differ in how they give space back.
type RegistryKind string

// The kinds. Distribution cannot be told from the many registries that answer as it does.
const (
	Quay          RegistryKind = "quay"
	Harbor        RegistryKind = "harbor"
	OtherRegistry RegistryKind = "other"
)

// PruneResult is a plan, with the status that each image has at the end.
type PruneResult struct {
	*prune.Plan
	Registry RegistryKind `json:"registry"`
}

// Prune returns no result if no plan could be made.
func (r *Runner) Prune(ctx context.Context, job PruneJob) (*PruneResult, error) {
	only, err := r.readDeletions(ctx, job.Only)
	if err != nil {
		return nil, err
	}
	keep, err := r.readKeep(ctx, job.Keep)
	if err != nil {
		return nil, err
	}
	// It asks for no right to push where it only reads, since Quay would create that repository.
	client, err := r.reachMirror(ctx, job.Mirror.Host, false)
	if err != nil {
		return nil, err
	}
	plan, err := prune.NewPlan(ctx, client, job.Mirror, prune.Options{Keep: keep, Only: only})
	if errors.Is(err, prune.ErrNoRecords) {
		return nil, noRecords(job.Mirror)
	}
	if err != nil {
		return nil, err
	}
	result := &PruneResult{plan, OtherRegistry}
	switch {
	case client.IsQuay(job.Mirror.Host):
		result.Registry = Quay
	case client.IsHarbor(job.Mirror.Host):
		result.Registry = Harbor
	}
	if job.Confirm {
		err = plan.Run(ctx, func(deleted int) {
			if job.Progress != nil {
				job.Progress(deleted, plan.Manifests)
			}
		})
	}
	return result, errors.Join(r.Failures(plan.Problems), err)
}

// readKeep fails unless it knows every image of the inputs, since one that it misses could be deleted.
func (r *Runner) readKeep(ctx context.Context, in Inputs) (prune.Set, error) {
	if len(in.Paths) == 0 {
		return prune.Set{}, nil
	}
	if err := refuseOutFolders(in.Paths); err != nil {
		return prune.Set{}, err
	}
	in.offline = true
	found, err := r.Read(ctx, in)
	if err != nil {
		return prune.Set{}, err
	}
	problems := found.Problems
	for _, problem := range found.Unknown() {
		options := slices.Clone(problem.Advice())
		for i, option := range options {
			if option.Option == advice.Image {
				options[i] = advice.Keep.To("protect the images that it stands for", "")
			}
		}
		problems = append(problems, problem.WithoutAdvice().With(options...))
	}
	for _, site := range found.Sites {
		if site.Skip.Kind == scan.ChartUnavailable {
			problem := site.Problem("the images of this chart are not known", "")
			problems = append(problems, problem.With(advice.Chart.To("give a local copy", "")))
		}
		if site.HasRange() && !site.IsSkipped() {
			problems = append(problems, site.Problem("it is not known which version its range stands for", "").
				With(advice.Keep.To("protect it by the lock that has it, in place of this file", "")))
		}
	}
	if err := r.Failures(problems); err != nil {
		return prune.Set{}, errors.Join(err, errors.New("nothing is deleted, because not all images to keep are known"))
	}
	set := setOf(found.Sites, found.imageSets.Requests())
	set.Releases = found.imageSets.Releases()
	for name, place := range found.operators.Packages() {
		set.Operators = append(set.Operators, prune.Operator{Place: place, Want: fbc.Want{Package: name}})
	}
	if len(set.Images)+len(set.Operators)+len(set.Releases) == 0 {
		return set, advice.Attach(errors.New("nothing is deleted, because the inputs to keep name no image"),
			advice.RunList.To("see what is found and what is skipped", ""))
	}
	return set, nil
}

// readDeletions returns nil for no paths.
func (r *Runner) readDeletions(ctx context.Context, paths []string) (*prune.Set, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	reader := &imageset.Reader{Charts: r.onlineStore(Inputs{}, r.newChartStore(Inputs{}, nil))}
	var all imageset.Deletion
	for _, path := range paths {
		deletion, err := reader.ReadDeletion(ctx, path)
		if err != nil {
			return nil, err
		}
		all.Images = append(all.Images, deletion.Images...)
		all.Operators = append(all.Operators, deletion.Operators...)
		all.Releases = append(all.Releases, deletion.Releases...)
	}
	set := setOf(all.Images, all.Operators)
	set.Releases = all.Releases
	return &set, nil
}

// setOf takes skipped sites too: an image that is not to be copied may still be in use.
func setOf(sites []*scan.Site, requests []catalog.Request) prune.Set {
	var set prune.Set
	for _, site := range sites {
		add := func(image ref.Ref) { set.Images = append(set.Images, prune.Named{Ref: image, Place: site.Place()}) }
		if site.Ref == (ref.Ref{}) {
			continue
		}
		add(site.Ref)
		if site.Target != nil && site.Target.Tag != "" {
			add(site.Ref.Repo.Tagged(site.Target.Tag))
		}
		if site.Locked {
			add(site.Ref.ByTag())
		}
		if site.IsInPod() && site.Running.Pod.ImageID.Pinned() {
			add(site.Ref.Repo.At(site.Running.Pod.ImageID.Digest))
		}
		if site.Stale != "" {
			add(site.Ref.WithDigest(site.Stale))
		}
	}
	for _, request := range requests {
		for _, want := range request.Wants {
			set.Operators = append(set.Operators, prune.Operator{Catalog: request.Identity(), Want: want})
		}
	}
	return set
}
