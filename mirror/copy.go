package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// These bound memory. The stores set the pace.
const (
	imagesInFlight = 128
	partsInFlight  = 16 // the children, blobs or attachments of one manifest
)

// Options configure [Copy]. The zero value copies all platforms and all signatures, under the source's names.
type Options struct {
	Place     Placement
	Platforms Platforms
	// SkipSignatures leaves out cosign's tags and OCI referrers.
	SkipSignatures bool
	// Repair checks every child and blob, where a digest tag is otherwise trusted.
	Repair bool
	// DryRun reports what would be copied. It reads no blob and writes nothing.
	DryRun bool
	// Holders names repositories of the target from which blobs can be mounted.
	Holders map[digest.Digest]ref.Repo
	Needs   Needs
	// Admit, if set, is asked before anything of an image is written. Its error fails the image.
	Admit func(ctx context.Context, image resolve.Image) error
	// Finish, if set, is called for each image that the target has, or in a dry run would have.
	// nodes are its manifests, of which some may not have been read, and then its attachments.
	// Its error fails the image.
	Finish func(ctx context.Context, outcome *Outcome, nodes []*Node) error
	// Progress, if set, is kept up to date.
	Progress *Progress
}

// Copy makes target hold images. One that fails does not stop the others, and
// is in the report. The error is for what stops the whole run.
func Copy(ctx context.Context, source Source, target Store, images []resolve.Image, options Options) (Report, error) {
	images = resolve.Distinct(images)
	unwrapped := target
	if !options.Repair {
		target = targetWithTagLists(target)
	}
	if options.DryRun {
		target = readOnly{target}
	}
	options.Progress = cmp.Or(options.Progress, new(Progress))
	options.Progress.images.Store(int64(len(images)))
	c := &copier{
		Options: options, source: source, target: target, unwrapped: unwrapped,
		queues: newBlobQueues(), windows: new(planWindows), done: new(writeOnce),
	}
	if len(options.Platforms) > 0 && len(images) > 0 {
		if err := c.checkSparse(ctx, images[0].Ref.Repo); err != nil {
			return Report{}, err
		}
	}
	report := Report{Outcomes: make([]Outcome, len(images))}
	owners := tagOwners(images, c.Place)
	var arrived map[ref.Ref]bool
	copyGroup := func(_ int, group []int) error {
		copyOnce := sync.OnceValue(func() Outcome {
			if err := c.Needs.check(images[group[0]].Ref, arrived); err != nil {
				return Outcome{Err: err}
			}
			return c.copyImage(ctx, images[group[0]])
		})
		for _, i := range group {
			outcome := c.admit(ctx, images[i], copyOnce)
			if outcome.Err == nil {
				outcome.Err = c.finish(ctx, &outcome, owners)
			}
			report.Outcomes[i] = outcome.forReport("copying")
			c.Progress.imagesDone.Add(1)
		}
		return nil
	}
	first, last := c.Needs.rounds(images, sameManifest(images))
	_ = each(imagesInFlight, first, copyGroup)
	arrived = report.arrivedDigests()
	_ = each(imagesInFlight, last, copyGroup)
	report.Totals = c.Progress.totals()
	return report, context.Cause(ctx)
}

// admit returns the outcome of copying an image, if that is allowed.
func (c *copier) admit(ctx context.Context, image resolve.Image, copyImage func() Outcome) (outcome Outcome) {
	if c.Admit != nil {
		outcome.Err = c.Admit(ctx, image)
	}
	if outcome.Err == nil {
		outcome = copyImage()
	}
	outcome.Image = image
	outcome.To = c.Place.repo(image.Ref.Repo)
	return outcome
}

// finish does what is left for one tag of an image that has arrived.
func (c *copier) finish(ctx context.Context, o *Outcome, owners map[ref.Ref]resolve.Image) error {
	if o.expiry != "" && o.Image.ByTag {
		return expiringTagError(o.expiry)
	}
	if c.Finish != nil {
		if err := c.Finish(ctx, o, o.nodes); err != nil {
			return err
		}
	}
	if owners[o.To.Tagged(o.Image.Ref.Tag)] != o.Image {
		return nil
	}
	return c.pushTag(ctx, o)
}

// sameManifest groups the positions of the images that differ in their tags alone.
func sameManifest(images []resolve.Image) [][]int {
	var groups [][]int
	positions := map[ref.Ref]int{}
	for i, image := range images {
		at, known := positions[image.Ref.ByDigest()]
		if known {
			groups[at] = append(groups[at], i)
			continue
		}
		positions[image.Ref.ByDigest()] = len(groups)
		groups = append(groups, []int{i})
	}
	return groups
}

// each calls do for all items, up to limit at a time, and returns the first error once all have ended.
func each[T any](limit int, items []T, do func(int, T) error) error {
	if len(items) == 1 {
		return do(0, items[0])
	}
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error { return do(i, item) })
	}
	return group.Wait()
}

// copier is one run of [Copy]. Its references name the source, and are placed where the target is called.
type copier struct {
	Options
	source    Source
	target    Store
	unwrapped Store // the target as it was given
	queues    blobQueues
	windows   *planWindows
	done      *writeOnce
}

// writeOnce makes each write happen once, however many images need it.
type writeOnce struct {
	blobs, manifests, signatureTags memo.Set[ref.Ref]
	sparseProbes                    memo.Set[string] // by host
	copies                          memo.Map[digest.Digest, *blobCopy]
	referrerLists                   memo.Map[ref.Ref, *sync.Mutex]
}

// copyImage has its own copy of c, since an image may have its own platforms.
func (c copier) copyImage(ctx context.Context, wanted resolve.Image) Outcome {
	image := wanted.Ref.ByDigest()
	if !image.Pinned() {
		return Outcome{Err: errors.New("it has no digest: resolve it first")}
	}
	var err error
	if c.Platforms, err = c.Platforms.of(wanted); err != nil {
		return Outcome{Err: err}
	}
	outcome, err := c.copyWithAttachments(ctx, image)
	if errors.Is(err, registry.ErrIncomplete) {
		// The target has lost something that it was seen to hold, as when it collects garbage during a run.
		repairer := c
		repairer.Repair = true
		repairer.done = new(writeOnce)
		outcome, err = repairer.copyWithAttachments(ctx, image)
	}
	to := c.Place.ref(image)
	if quay, ok := asQuay(c.unwrapped, to.Repo.Host, c.Platforms); ok && err == nil && !c.DryRun {
		outcome.expiry, err = quay.keep(ctx, c.unwrapped, to, outcome.manifest)
	}
	outcome.Err = err
	return outcome
}

func (c *copier) copyWithAttachments(ctx context.Context, image ref.Ref) (Outcome, error) {
	root := &node{Node: Node{Ref: image}}
	err := c.plan(ctx, root)
	c.Progress.imagesPlanned.Add(1)
	if errors.Is(err, registry.ErrPullQuota) {
		_ = c.storePlanned(ctx, root) // the quota is the error to report
	}
	if err == nil && root.partial {
		err = c.checkSparse(ctx, image.Repo)
	}
	if err != nil {
		return Outcome{}, err
	}
	var attachments []*node
	var group errgroup.Group
	if !c.SkipSignatures {
		group.Go(func() (err error) {
			attachments, err = c.prepareAttachments(ctx, root)
			return err
		})
	}
	group.Go(func() error { return c.storeBelow(ctx, root) })
	if err := group.Wait(); err != nil {
		return Outcome{}, err
	}
	// The top manifest comes last. Otherwise an image whose signatures cannot be read would pass Verify as unsigned.
	if err := c.store(ctx, root); err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{
		Copied:     root.changed() || slices.ContainsFunc(attachments, (*node).changed),
		Signatures: len(attachments),
		Lookaside:  slices.ContainsFunc(attachments, func(a *node) bool { return a.IsAttachment(LookasideSuffix) }),
		Size:       root.size(),
		Platforms:  root.platforms(),
		Withheld:   root.pullBlocked,
		manifest:   root.Manifest,
		isNew:      !root.stored,
	}
	for _, n := range slices.Concat(root.all(), attachments) {
		outcome.nodes = append(outcome.nodes, &n.Node)
	}
	return outcome, c.storeAttachments(ctx, attachments)
}

func (c *copier) checkSparse(ctx context.Context, source ref.Repo) error {
	repo := c.Place.repo(source)
	return c.done.sparseProbes.Do(repo.Host, func() error { return checkSparse(ctx, c.target, repo) })
}

// store writes a tree from its leaves up.
func (c *copier) store(ctx context.Context, n *node) error {
	if n.trusted {
		return nil
	}
	return c.done.manifests.Do(n.Ref, func() error {
		if err := c.storeBelow(ctx, n); err != nil || n.stored {
			return err
		}
		if err := c.target.PutManifest(ctx, c.Place.repo(n.Ref.Repo).Tagged(n.tag()), n.Manifest); err != nil {
			return fmt.Errorf("writing manifest %s: %w", shortDigest(n.Ref.Digest), err)
		}
		return nil
	})
}

// storeBelow writes the children and the blobs of n.
func (c *copier) storeBelow(ctx context.Context, n *node) error {
	if n.trusted {
		return nil
	}
	var group errgroup.Group
	group.Go(func() error {
		return each(partsInFlight, n.children, func(_ int, child *node) error { return c.store(ctx, child) })
	})
	group.Go(func() error { return c.storeBlobs(ctx, n) })
	return group.Wait()
}

// shortDigest returns enough of a digest to find it by.
func shortDigest(d digest.Digest) string { return fmt.Sprintf("%.19s", d) }
