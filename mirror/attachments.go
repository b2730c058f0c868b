package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// The suffixes of the tags that hold signatures.
const (
	// CosignSuffix is for those that cosign makes.
	CosignSuffix = ".sig"
	// LookasideSuffix is for those that their publisher keeps on a web server, and not in the registry.
	LookasideSuffix = ".lookaside"
)

// attachmentKinds are the suffixes of the tags, and then "" for OCI referrers.
var attachmentKinds = []string{CosignSuffix, ".att", ".sbom", LookasideSuffix, ""}

// AttachmentTag returns the tag with a suffix that belongs to a manifest.
func AttachmentTag(subject ref.Ref, suffix string) ref.Ref {
	return subject.Repo.Tagged(registry.ReferrersTag(subject.Digest) + suffix)
}

// IsAttachment reports whether n is the attachment with a suffix, such as [CosignSuffix].
func (n *Node) IsAttachment(suffix string) bool { return strings.HasSuffix(n.CosignTag, suffix) }

// findAttachments returns the signatures and other artifacts that a store has for the manifests of an image,
// and for those artifacts in turn. Each comes after its subject, which is its parent.
func findAttachments(ctx context.Context, source Source, root *node) ([]*node, error) {
	var all []*node
	asked := map[ref.Ref]bool{}
	for subjects := root.all(); len(subjects) > 0; {
		var lookups []attachmentLookup
		for _, subject := range subjects {
			if asked[subject.Ref] || subject.CosignTag != "" || !subject.Ref.Pinned() {
				continue
			}
			asked[subject.Ref] = true
			for _, kind := range attachmentKinds {
				lookups = append(lookups, attachmentLookup{&subject.Node, kind})
			}
		}
		found := make([][]*node, len(lookups))
		err := each(2*partsInFlight, lookups, func(i int, lookup attachmentLookup) (err error) {
			found[i], err = lookup.run(ctx, source)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("looking for signatures: %w", err)
		}
		subjects = slices.Concat(found...)
		all = append(all, subjects...)
		if len(all) > maxManifests {
			return nil, errTooManyManifests
		}
	}
	return all, nil
}

type attachmentLookup struct {
	subject *Node
	kind    string
}

// run looks each tag up by name. A list of tags would take fewer requests,
// but a pull-through cache lists only what it has cached.
func (l attachmentLookup) run(ctx context.Context, source Source) (found []*node, err error) {
	subject := l.subject.Ref
	if l.kind == "" {
		referrers, err := source.Referrers(ctx, subject)
		for _, referrer := range referrers {
			found = append(found, l.attachment(referrer.Digest, ""))
		}
		return found, err
	}
	tag := AttachmentTag(subject, l.kind)
	d, err := source.Digest(ctx, tag)
	if errors.Is(err, registry.ErrNotFound) {
		return nil, nil
	}
	return []*node{l.attachment(d, tag.Tag)}, err
}

func (l attachmentLookup) attachment(d digest.Digest, cosignTag string) *node {
	return &node{Node: Node{
		Image: l.subject.Image, Ref: l.subject.Ref.Repo.At(d), Parent: l.subject, Attached: true, CosignTag: cosignTag,
	}}
}

// attachmentError adds to err, unless it is nil, which attachment n is.
func (n *node) attachmentError(err error) error {
	if err == nil {
		return nil
	}
	if n.CosignTag != "" {
		return fmt.Errorf("signature tag %s: %w", n.CosignTag, err)
	}
	return fmt.Errorf("referrer %s: %w", shortDigest(n.Ref.Digest), err)
}

// prepareAttachments finds the attachments of an image, and stores all of them but their manifests.
func (c *copier) prepareAttachments(ctx context.Context, root *node) ([]*node, error) {
	attachments, err := findAttachments(ctx, c.source, root)
	if err != nil {
		return nil, advice.Attach(err, advice.NoSignatures.To("copy no signatures", ""))
	}
	return attachments, each(partsInFlight, attachments, func(_ int, a *node) error {
		if err := c.plan(ctx, a); err != nil {
			return a.attachmentError(err)
		}
		return a.attachmentError(c.storeBelow(ctx, a))
	})
}

// storeAttachments writes attachments whose images are stored. A referrer comes before what refers to it.
func (c *copier) storeAttachments(ctx context.Context, attachments []*node) error {
	start := 0
	pending := map[*Node]bool{}
	for i, a := range attachments {
		if pending[a.Parent] {
			if err := c.storeSiblings(ctx, attachments[start:i]); err != nil {
				return err
			}
			start = i
			clear(pending)
		}
		pending[&a.Node] = true
	}
	return c.storeSiblings(ctx, attachments[start:])
}

// storeSiblings writes attachments of which none is about another.
func (c *copier) storeSiblings(ctx context.Context, attachments []*node) error {
	err := each(partsInFlight, attachments, func(_ int, a *node) error {
		if a.CosignTag == "" {
			return a.attachmentError(c.store(ctx, a))
		}
		tagged := a.Ref.Repo.Tagged(a.CosignTag).WithDigest(a.Ref.Digest)
		return a.attachmentError(c.done.signatureTags.Do(tagged, func() error { return c.storeSignature(ctx, a) }))
	})
	if err != nil {
		return err
	}
	referrers := map[ref.Ref][]v1.Descriptor{}
	for _, a := range attachments {
		if a.CosignTag == "" {
			referrers[a.Parent.Ref] = append(referrers[a.Parent.Ref], a.Manifest.Descriptor)
		}
	}
	return each(partsInFlight, slices.Collect(maps.Keys(referrers)), func(_ int, subject ref.Ref) error {
		list := memo.At(&c.done.referrerLists, subject)
		list.Lock()
		defer list.Unlock()
		if err := c.target.AddReferrers(ctx, c.Place.ref(subject), referrers[subject]); err != nil {
			return fmt.Errorf("listing the referrers of %s: %w", shortDigest(subject.Digest), err)
		}
		return nil
	})
}
