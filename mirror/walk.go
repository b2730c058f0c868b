package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// maxManifests limits the manifests of one image, and its attachments, since nested indexes can multiply them.
const maxManifests = 10_000

var errTooManyManifests = fmt.Errorf("it has more than %d manifests", maxManifests)

// Node is one manifest of an image or of its signatures.
type Node struct {
	// Image is the image that it belongs to, under the source's name.
	Image resolve.Image
	// Ref is where the store has it, by digest.
	Ref ref.Ref
	// Descriptor is its entry in the parent index, which has the platform. If no index lists it, it is its own.
	Descriptor v1.Descriptor
	Manifest   registry.Manifest
	// Parent is the index that lists it, or the manifest that it is attached to. It is nil for the image itself.
	Parent *Node
	// Attached is true for a signature, an attestation or another referrer, and for the manifests below one.
	Attached bool
	// CosignTag is set for an attachment that is found by a tag, such as sha256-<hex>.sig.
	CosignTag string
}

// WalkOptions configure [Walk]. All its functions are optional, and are called concurrently.
type WalkOptions struct {
	Place     Placement
	Platforms Platforms
	// SkipSignatures leaves out cosign's tags and OCI referrers.
	SkipSignatures bool
	// Skip leaves out a manifest and all below it. It is called before the manifest is read.
	Skip func(n *Node) bool
	// IgnoreError leaves out a manifest that cannot be read. Otherwise its image fails.
	IgnoreError func(err error) bool
	// Blob is called for the config and each layer of a manifest.
	Blob func(ctx context.Context, n *Node, blob v1.Descriptor) error
	// Manifest is called for a manifest after its children and blobs, and before its attachments.
	Manifest func(ctx context.Context, n *Node) error
	// Progress, if set, counts the images.
	Progress *Progress
}

// Walk visits each manifest, signature and blob of images in a store. It reads no blob. Content that several
// images share is visited once for each. An image without a digest is looked up by its tag.
//
// An image fails if a function returns an error, or if a manifest is absent, which is [ErrMissing].
// That does not stop the others, and is in the report. The error is for what stops the whole run.
func Walk(ctx context.Context, store Source, images []resolve.Image, options WalkOptions) (Report, error) {
	return storeWalker{options, store}.walk(ctx, images, "reading")
}

// storeWalker is one run of [Walk].
type storeWalker struct {
	WalkOptions
	store Source
}

func (w storeWalker) walk(ctx context.Context, images []resolve.Image, activity string) (Report, error) {
	images = resolve.Distinct(images)
	progress := cmp.Or(w.Progress, new(Progress))
	progress.images.Store(int64(len(images)))
	report := Report{Outcomes: make([]Outcome, len(images))}
	_ = each(imagesInFlight, images, func(i int, image resolve.Image) error {
		outcome := Outcome{Image: image, To: w.Place.repo(image.Ref.Repo)}
		progress.imagesPlanned.Add(1)
		outcome.Signatures, outcome.Err = w.walkImage(ctx, image)
		report.Outcomes[i] = outcome.forReport(activity)
		progress.imagesDone.Add(1)
		return nil
	})
	report.Totals = progress.totals()
	return report, context.Cause(ctx)
}

func (w storeWalker) walkImage(ctx context.Context, image resolve.Image) (signatures int, err error) {
	if w.Platforms, err = w.Platforms.of(image); err != nil {
		return 0, err
	}
	root := &node{Node: Node{Image: image, Ref: w.Place.ref(image.Ref)}}
	if root.Ref.Pinned() {
		root.Ref = root.Ref.ByDigest()
	}
	err = walkTree(ctx, root, w.Platforms, w)
	if err != nil || w.SkipSignatures {
		return 0, err
	}
	attachments, err := findAttachments(ctx, w.store, root)
	if err != nil {
		return 0, err
	}
	return len(attachments), each(partsInFlight, attachments, func(_ int, a *node) error {
		return a.attachmentError(walkTree(ctx, a, w.Platforms, w))
	})
}

func (w storeWalker) enter(ctx context.Context, _, n *node) error {
	if w.Skip != nil && w.Skip(&n.Node) {
		return nil
	}
	m, err := w.store.Manifest(ctx, n.Ref)
	if err != nil && w.IgnoreError != nil && w.IgnoreError(err) {
		return nil
	}
	if err != nil {
		return missing("manifest "+cmp.Or(shortDigest(n.Ref.Digest), n.Ref.Tag), err)
	}
	n.Manifest = m
	n.Ref = n.Ref.Repo.At(m.Digest)
	if n.Descriptor.Digest == "" {
		n.Descriptor = m.Descriptor
	}
	return nil
}

func (w storeWalker) leave(ctx context.Context, n *node) (err error) {
	if w.Blob != nil {
		err = each(partsInFlight, n.Manifest.Blobs, func(_ int, blob v1.Descriptor) error {
			return w.Blob(ctx, &n.Node, blob)
		})
	}
	if err != nil || w.Manifest == nil || n.Manifest.Bytes == nil {
		return err
	}
	return w.Manifest(ctx, &n.Node)
}

// treeVisitor is the part of a walk that differs between reading a store and planning a copy.
type treeVisitor interface {
	// enter reads the manifest of n. If it reads none, nothing below n is visited. parent is nil for the root.
	enter(ctx context.Context, parent, n *node) error
	// leave is called if all children of n were visited without an error.
	leave(ctx context.Context, n *node) error
}

// walkTree visits root and the wanted manifests below it, and fills in the children of each.
func walkTree(ctx context.Context, root *node, platforms Platforms, visitor treeVisitor) error {
	var count atomic.Int64
	var visit func(parent, n *node) error
	visit = func(parent, n *node) error {
		if count.Add(1) > maxManifests {
			return errTooManyManifests
		}
		if err := visitor.enter(ctx, parent, n); err != nil {
			return err
		}
		wanted, err := platforms.pick(n.Manifest.Children)
		if err != nil {
			return err
		}
		for _, entry := range wanted {
			n.children = append(n.children, &node{Node: Node{
				Image: n.Image, Ref: n.Ref.Repo.At(entry.Digest), Descriptor: entry, Parent: &n.Node, Attached: n.Attached,
			}})
		}
		err = each(partsInFlight, n.children, func(_ int, child *node) error { return visit(n, child) })
		if err != nil {
			return err
		}
		return visitor.leave(ctx, n)
	}
	return visit(nil, root)
}

func missing(what string, err error) error {
	if errors.Is(err, registry.ErrNotFound) {
		return fmt.Errorf("%s is %w", what, ErrMissing)
	}
	return fmt.Errorf("%s: %w", what, err)
}
