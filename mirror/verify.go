package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/concurrent/gate"
	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// ErrMissing is the error of an image of which the store lacks a manifest, a blob or a tag.
var ErrMissing = errors.New("missing")

// VerifyOptions configure [Verify]. The zero value asks for all platforms, under the source's names.
type VerifyOptions struct {
	Place     Placement
	Platforms Platforms
	// Deep reads and hashes each distinct blob, where the store is otherwise only asked for it.
	Deep bool
	// Elsewhere, if set, names the blobs that the store is not meant to hold.
	Elsewhere func(digest.Digest) bool
	// Locate, if set, says where the store keeps a damaged blob, or returns "".
	Locate func(digest.Digest) string
	// Progress, if set, is kept up to date.
	Progress *Progress
}

// Verify reports whether a store holds all of each image: each manifest and blob, the tags that are pulled, and
// whatever signatures it lists. It contacts no source. Damage is [ErrMissing] or [registry.ErrCorrupt].
func Verify(ctx context.Context, store Source, images []resolve.Image, options VerifyOptions) (Report, error) {
	options.Progress = cmp.Or(options.Progress, new(Progress))
	// Twice the cores, so that some read while others hash.
	hashing := gate.New(max(largeBlobsInFlight, 2*runtime.GOMAXPROCS(0)))
	v := &verifier{VerifyOptions: options, store: store, hashing: hashing}
	walk := WalkOptions{
		Place: options.Place, Platforms: options.Platforms, Progress: options.Progress,
		Manifest: v.manifest,
		Blob: func(ctx context.Context, n *Node, blob v1.Descriptor) error {
			return v.blobs.Do(n.Ref.Repo.At(blob.Digest), func() error { return v.blob(ctx, n.Ref.Repo, blob) })
		},
	}
	return storeWalker{walk, WithTagLists(store)}.walk(ctx, images, "verifying")
}

// verifier is one run of [Verify].
type verifier struct {
	VerifyOptions
	store   Source
	hashing *gate.Gate
	blobs   memo.Set[ref.Ref]
	hashes  memo.Set[digest.Digest]
}

// manifest checks that an image has the tag that it is pulled by, and will not expire.
func (v *verifier) manifest(ctx context.Context, n *Node) error {
	if n.Parent != nil {
		return nil
	}
	if n.Image.NeedsTag() {
		tag := v.Place.ref(n.Image.Ref).ByTag()
		current, err := v.store.Digest(ctx, tag)
		if err != nil {
			return missing("tag "+tag.Tag, err)
		}
		if current != n.Ref.Digest {
			return fmt.Errorf("tag %s is %w: there it names %s", tag.Tag, ErrMissing, shortDigest(current))
		}
	}
	platforms, _ := v.Platforms.of(n.Image) // the walk has read them
	if quay, ok := asQuay(v.store, n.Ref.Repo.Host, platforms); ok {
		return quay.verify(ctx, resolve.Image{Ref: n.Ref, ByTag: n.Image.ByTag}, n.Manifest)
	}
	return nil
}

func (v *verifier) blob(ctx context.Context, repo ref.Repo, blob v1.Descriptor) error {
	if v.Elsewhere != nil && v.Elsewhere(blob.Digest) {
		return nil
	}
	if held, err := v.store.HasBlob(ctx, repo, blob); !held {
		return missing("blob "+shortDigest(blob.Digest), cmp.Or(err, registry.ErrNotFound))
	}
	v.Progress.present.Add(1)
	if !v.Deep {
		return nil
	}
	return v.hashes.Do(blob.Digest, func() error { return v.hash(ctx, repo, blob) })
}

func (v *verifier) hash(ctx context.Context, repo ref.Repo, blob v1.Descriptor) (err error) {
	transfer := v.Progress.expect(blob.Size)
	defer func() { transfer.end(err) }()
	if err := v.hashing.Enter(ctx, blob.Size); err != nil {
		return err
	}
	defer v.hashing.Leave()
	body, err := v.store.OpenBlob(ctx, registry.BlobRead{Repo: repo, Blob: blob})
	if err != nil {
		return missing("blob "+shortDigest(blob.Digest), err)
	}
	defer body.Close()
	// The struct hides io.Discard's ReadFrom, whose small buffer costs a system call for each 8 KiB.
	buffer := make([]byte, min(blob.Size+1, 256<<10))
	_, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, registry.Verify(transfer.count(body, 0), blob), buffer)
	if err != nil && v.Locate != nil {
		if place := v.Locate(blob.Digest); place != "" {
			return fmt.Errorf("%w (in %s)", err, place)
		}
	}
	return err
}
