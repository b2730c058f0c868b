package workflow

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/catalog/layers"
	"github.com/pinmirror/pinmirror/internal/content"
	"github.com/pinmirror/pinmirror/internal/release"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/internal/updategraph"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// Releases say which releases of OpenShift and OKD to take. Each ImageSetConfiguration adds its own.
type Releases struct {
	release.Request
	release.Options
}

// requests returns all that a job and its inputs ask for.
func (r Releases) requests(found *Found) []release.Request {
	requests := found.imageSets.Releases()
	if !r.IsEmpty() {
		requests = append(requests, r.Request)
	}
	return requests
}

// releaseSource yields the chosen releases with their components, and the graph image.
type releaseSource struct {
	runner *Runner
	job    *release.Job
	// upgradeFrom holds locks with more history than the destination has.
	upgradeFrom map[string]*resolve.Lock
}

// newReleaseJob reads images through the store of the catalogs, so that a copy finds them there.
func (r *Runner) newReleaseJob(found *Found, releases Releases, catalogs *catalog.Job) (*release.Job, error) {
	services, err := r.releaseServices(releases.Options)
	return &release.Job{
		Services: services,
		Requests: releases.requests(found),
		Store:    catalogs.Store,
		Tags:     catalogs.Tags,
		Skip:     found.Config.Exceptions,
	}, err
}

// releaseServices has a client of its own, so that an address with http:// takes TLS from no registry.
func (r *Runner) releaseServices(options release.Options) (*release.Services, error) {
	network := r.Network
	network.PlainHTTP = slices.Concat(network.PlainHTTP, options.PlainHosts())
	client, err := registry.New(network)
	return &release.Services{Options: options, Client: client}, err
}

func (s *releaseSource) items(ctx context.Context, earlier past) ([]content.Item, scan.Problems) {
	for _, name := range slices.Sorted(maps.Keys(s.upgradeFrom)) {
		s.job.Earlier.Merge(s.upgradeFrom[name])
	}
	s.job.Earlier.Merge(earlier.held())
	s.job.Prune = earlier.prune
	problems := s.runner.readReleases(ctx, s.job)
	var items []content.Item
	for _, each := range s.job.Releases {
		items = append(items, each.Items()...)
	}
	if unsigned := (release.SignatureSearch{Store: s.job.Store}).Missing(ctx, lockOf(items)); len(unsigned) > 0 {
		return nil, append(problems, unsigned...)
	}
	graph, more := s.job.GraphImage(ctx)
	return append(items, graph...), append(problems, more...)
}

func (*releaseSource) build(context.Context, []resolve.Image, *resolve.Lock) ([]content.Item, scan.Problems) {
	return nil, nil
}

func (r *Runner) readReleases(ctx context.Context, job *release.Job) scan.Problems {
	problems := job.Read(ctx)
	if len(job.Releases) > 0 {
		r.report(ChoseReleases{job.Releases, job.Paths})
	}
	return problems
}

// scanReleases adds the images of releases to what the inputs name.
func (r *Runner) scanReleases(ctx context.Context, found *Found, releases Releases) error {
	if len(releases.requests(found)) == 0 {
		return nil
	}
	client, err := r.SourceClient()
	if err != nil {
		return err
	}
	store := layers.NewStore(client)
	defer store.Close()
	job, err := r.newReleaseJob(found, releases, &catalog.Job{Store: store, Tags: &tagsOnce{source: client}})
	if err != nil {
		return err
	}
	found.Problems = append(found.Problems, r.readReleases(ctx, job)...)
	for _, each := range job.Releases {
		found.Sites = append(found.Sites, each.Sites...)
	}
	return ctx.Err()
}

// lockOf returns a lock of items, with their details.
func lockOf(items []content.Item) *resolve.Lock {
	lock := &resolve.Lock{Images: content.Images(items)}
	for image, details := range content.ByDigest(items) {
		lock.SetDetails(image, details)
	}
	return lock
}

// forReleases makes a copy hold each release of a lock back until its components are there, since an update service
// offers every release that it finds. It refuses to leave out signatures or platforms that nodes need.
func forReleases(options mirror.Options, lock *resolve.Lock) (mirror.Options, error) {
	options.Needs = mirror.Needs{}
	for _, each := range lock.Releases() {
		if options.SkipSignatures && len(release.MustBeSigned(each)) > 0 {
			err := fmt.Errorf("nodes of %s pull its images only with their signatures, and this run copies none", each.Version)
			return options, advice.Attach(err, advice.CopySignatures.With(""))
		}
		if leavesOut(options.Platforms, each.Architecture) {
			err := fmt.Errorf("the release %s needs images for %s, and this run copies only other platforms",
				each.Name(), each.Architecture)
			return options, advice.Attach(err, advice.Platform.To("name that platform too", ""))
		}
		options.Needs[each.Image] = each.Needs
	}
	return options, nil
}

// leavesOut matters because the components of a release for one architecture may be indexes all the same.
func leavesOut(platforms mirror.Platforms, architecture string) bool {
	if len(platforms) == 0 || architecture == resolve.MultiArchitecture {
		return false
	}
	return !slices.ContainsFunc(platforms, func(p v1.Platform) bool { return p.Architecture == architecture })
}

// checkUpdatePaths refuses an archive whose releases were chosen without knowing of the mirror's.
// It comes before the copy, since later runs plan a path only from the newest release that the mirror has.
func (d *destination) checkUpdatePaths(saved *resolve.Lock) error {
	var names []string
	for _, end := range updategraph.DeadEnds(d.before().Releases(), saved.Releases()) {
		names = append(names, end.Name())
	}
	if len(names) == 0 {
		return nil
	}
	err := fmt.Errorf("nothing was pushed, because the archive has no update from the mirror's newest release, %s",
		strings.Join(names, ", "))
	return advice.Attach(err, adviseInventory, advice.NoUpdatePath.To("load it all the same", ""))
}

// unsignedInLocks asks the source for the signatures of the releases that come from locks, since no job has read those.
func (s *imageSet) unsignedInLocks(ctx context.Context, platforms mirror.Platforms) error {
	search := release.SignatureSearch{Store: s.catalogs.job.Store, Platforms: platforms}
	var problems scan.Problems
	for _, lock := range s.found.Locks {
		problems = append(problems, search.Missing(ctx, lock.Only(s.images()))...)
	}
	return problems.Err()
}

// unsignedInMirror returns a failure for each image of a release that a mirror has, and that nodes would refuse.
func unsignedInMirror(ctx context.Context, d *destination, lock *resolve.Lock, platforms mirror.Platforms) error {
	store := layers.NewStore(d.client)
	defer store.Close()
	problems := release.SignatureSearch{Store: store, Place: d.Mapping.Repo, Platforms: platforms}.Missing(ctx, lock)
	for i, problem := range problems {
		problems[i] = problem.With(advice.RunMirror.To("send it again", ""))
	}
	return problems.Err()
}

// Channels lists the channels of OpenShift.
func (r *Runner) Channels(ctx context.Context, options release.Options) ([]release.ChannelSummary, error) {
	services, err := r.releaseServices(options)
	if err != nil {
		return nil, err
	}
	return services.Channels(ctx)
}

// ChannelListing is the releases that a channel has within some bounds, and the best path from the first to the last.
type ChannelListing struct {
	Releases []*updategraph.Node
	// Paths is empty unless the channel asks for its shortest path.
	Paths []updategraph.Path
}

// Channel lists the releases of a channel. It pulls no image.
func (r *Runner) Channel(
	ctx context.Context, options release.Options, channel release.Channel, architecture string,
) (*ChannelListing, error) {
	services, err := r.releaseServices(options)
	if err != nil {
		return nil, err
	}
	planner := updategraph.Planner{
		Fetch: func(ctx context.Context, name string) (*updategraph.Graph, error) {
			return services.Graph(ctx, name, architecture, channel.OKD)
		},
		Filter: options.Filter,
	}
	channel.Full = true
	plan, err := planner.Plan(ctx, channel.Range)
	if err != nil {
		return nil, err
	}
	return &ChannelListing{plan.Releases(), plan.Paths}, nil
}

// ReleaseChange is a release that a run adds or drops.
type ReleaseChange struct {
	Version      string `json:"version"`
	Architecture string `json:"architecture"`
}

func releasesAmong(images []ref.Ref, lock *resolve.Lock) (changes []ReleaseChange) {
	for _, each := range lock.Releases() {
		if slices.Contains(images, each.Image) {
			changes = append(changes, ReleaseChange{each.Version, each.Architecture})
		}
	}
	return changes
}

// releasePaths returns those that the layout has for a lock's releases.
// A repository that earlier runs have filled stays where it is.
func (d *destination) releasePaths(lock *resolve.Lock) map[ref.Repo]string {
	paths := d.Mapping.Layout.ReleasePaths(lock.Releases())
	earlier := d.kept()
	recorded := earlier.TargetPaths()
	for _, image := range earlier.Images {
		if repo := image.Ref.Repo; paths[repo] != "" {
			paths[repo] = recorded[repo]
		}
	}
	return paths
}

// placeReleases notes those paths in the items, from which the lock gets them.
func (s *imageSet) placeReleases(d *destination) {
	if !slices.ContainsFunc(s.items, func(item content.Item) bool { return item.Release != nil }) {
		return
	}
	paths := d.releasePaths(lockOf(s.items))
	named, _ := s.targetPaths() // the caller reports a conflict
	for i, item := range s.items {
		if path := paths[item.Ref.Repo]; path != "" && named[item.Ref.Repo] == "" {
			s.items[i].TargetPath = path
		}
	}
}

// releasesWithoutComponents warns of each release image that a manifest names, as a ClusterImageSet does,
// and that the job does not take as a release. Only the user knows whether a cluster is to be made of it.
func (s *imageSet) releasesWithoutComponents(earlier past) (warnings scan.Problems) {
	releases := sync.OnceValue(func() []resolve.LockedRelease {
		return append(lockOf(s.items).Releases(), earlier.held().Releases()...)
	})
	for _, site := range s.found.Sites {
		if site.Ref.Repo != resolve.ReleaseRepo || site.IsSkipped() || site.IsInPod() || s.found.Locks[site.File] != nil {
			continue
		}
		if !slices.ContainsFunc(releases(), func(r resolve.LockedRelease) bool {
			return r.Image == site.Ref.ByDigest() || !site.Ref.Pinned() && r.Name() == site.Ref.Tag
		}) {
			warning := site.Problem("it is a release of OpenShift, and its components are not taken", "").AsWarning()
			warnings = append(warnings, warning.With(advice.Release.To("install or update a cluster with it", site.Ref.String())))
		}
	}
	return warnings
}
