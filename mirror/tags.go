package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// DigestTag returns the tag that keeps a mirrored image from being collected
// as untagged. It is not sha256-<hex>, which is the tag of a referrers list.
func DigestTag(d digest.Digest) string {
	const longest = 64 // keeps a sha512 within a tag's 128 characters
	hex := d.Encoded()
	return "digest-" + hex[:min(len(hex), longest)]
}

// Tags are the tags that [Copy] may write for one manifest, other than its source's own.
type Tags struct {
	// Own name the manifest itself.
	Own []string
	// Keepers name the indexes that keep it from expiring on Quay.
	Keepers []string
	// Signatures name cosign's attachments.
	Signatures []string
	// Referrers names the list of its referrers, in a registry without the referrers API.
	Referrers string
}

// TagsOf returns the tags for the manifest with a digest.
func TagsOf(d digest.Digest) Tags {
	keeper := keeperTag(ref.Ref{Digest: d}).Tag
	tags := Tags{
		Own:       []string{DigestTag(d), DigestTag(d) + partialSuffix},
		Keepers:   []string{keeper, keeper + innerSuffix},
		Referrers: registry.ReferrersTag(d),
	}
	for _, kind := range attachmentKinds {
		if kind != "" {
			tags.Signatures = append(tags.Signatures, tags.Referrers+kind)
		}
	}
	return tags
}

// tagOwners picks the image that gets each tag. Old pins can share a tag with the image that is pulled by it.
func tagOwners(images []resolve.Image, place Placement) map[ref.Ref]resolve.Image {
	owners := map[ref.Ref]resolve.Image{}
	for _, image := range images {
		tag := place.repo(image.Ref.Repo).Tagged(image.Ref.Tag)
		if owner, taken := owners[tag]; tag.Tag != "" && (!taken || image.NeedsTag() && !owner.NeedsTag()) {
			owners[tag] = image
		}
	}
	return owners
}

// pushTag gives an image its source's tag. It moves one that exists only for an image that needs it.
func (c *copier) pushTag(ctx context.Context, o *Outcome) error {
	tag := o.To.Tagged(o.Image.Ref.Tag)
	current, err := c.target.Digest(ctx, tag)
	exists := err == nil || errors.Is(err, registry.ErrPullPolicy)
	o.FoundTag = o.isNew && current == o.Image.Ref.Digest
	if exists && (current == o.Image.Ref.Digest || !o.Image.NeedsTag()) {
		return nil
	}
	if exists || isAbsent(err) {
		err = c.target.PutManifest(ctx, tag, o.manifest)
	}
	if err != nil {
		return fmt.Errorf("writing tag %s: %w", tag.Tag, err)
	}
	o.MovedFrom = current
	return nil
}

var errSignaturesDiffer = advice.Attach(
	errors.New("the destination has other signatures under this tag, and a copy would erase them: "+
		"delete the tag there, and sign again after the copy"),
	advice.NoSignatures.To("copy no signatures", ""))

// storeSignature writes one of cosign's attachments, and moves its tag.
func (c *copier) storeSignature(ctx context.Context, a *node) error {
	tag := c.Place.repo(a.Ref.Repo).Tagged(a.CosignTag)
	move, err := c.movesSignatureTag(ctx, tag, a)
	if err != nil {
		return err
	}
	if err := c.store(ctx, a); err != nil || !move {
		return err
	}
	return c.target.PutManifest(ctx, tag, a.Manifest)
}

// movesSignatureTag reports whether tag must move to ours. It fails if that could erase a signature made at the target.
func (c *copier) movesSignatureTag(ctx context.Context, tag ref.Ref, ours *node) (bool, error) {
	theirs, err := c.target.Manifest(ctx, tag)
	switch {
	case isAbsent(err):
		return true, nil
	case errors.Is(err, registry.ErrPullPolicy) && ours.stored: // an earlier run has decided
		return false, nil
	case err != nil || theirs.Digest == ours.Ref.Digest:
		return false, err
	case hasLayers(ours.Manifest, theirs):
		return true, nil
	case hasLayers(theirs, ours.Manifest): // as when an older archive is loaded
		return false, nil
	case c.copiedEarlier(ctx, tag.Repo, theirs):
		return true, nil
	}
	return false, errSignaturesDiffer
}

// copiedEarlier reports whether m has its digest tag, and so stays when another tag leaves it.
func (c *copier) copiedEarlier(ctx context.Context, repo ref.Repo, m registry.Manifest) bool {
	d, err := c.target.Digest(ctx, repo.Tagged(DigestTag(m.Digest)))
	return err == nil && d == m.Digest
}

// hasLayers reports whether m has each layer of part. Cosign keeps the signature itself in a layer's annotations.
func hasLayers(m, part registry.Manifest) bool {
	if len(part.Blobs) == 0 {
		return false
	}
	return !slices.ContainsFunc(part.Blobs[1:], func(wanted v1.Descriptor) bool {
		return !slices.ContainsFunc(m.Blobs, func(layer v1.Descriptor) bool {
			return layer.Digest == wanted.Digest && maps.Equal(layer.Annotations, wanted.Annotations)
		})
	})
}
