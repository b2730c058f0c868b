package running

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

const maxConfig = 16 << 20

var errOffline = errors.New("this run uses no network")

// repository answers questions about one tag. A request that fails leaves the status to be
// taken at its word, and the copy then reports the failure.
type repository struct {
	client    *registry.Client // may be nil
	tag       ref.Ref
	current   memo.Map[ref.Ref, digest.Digest]
	manifests memo.Map[digest.Digest, registry.Manifest]
}

// today returns what the tag means now, or "".
func (r *repository) today(ctx context.Context) digest.Digest {
	if r.client == nil {
		return ""
	}
	d, _ := r.current.Do(r.tag, func() (digest.Digest, error) { return r.client.Digest(ctx, r.tag) })
	return d
}

func (r *repository) manifest(ctx context.Context, d digest.Digest) (registry.Manifest, error) {
	if r.client == nil || d == "" {
		return registry.Manifest{}, errOffline
	}
	return r.manifests.Do(d, func() (registry.Manifest, error) { return r.client.Manifest(ctx, r.tag.Repo.At(d)) })
}

func (r *repository) lacks(ctx context.Context, d digest.Digest) bool {
	if d == r.today(ctx) || r.holds(ctx, r.today(ctx), d) {
		return false
	}
	_, err := r.manifest(ctx, d)
	return errors.Is(err, registry.ErrNotFound)
}

func (r *repository) holds(ctx context.Context, index, child digest.Digest) bool {
	m, _ := r.manifest(ctx, index)
	return slices.ContainsFunc(m.Children, func(each v1.Descriptor) bool { return each.Digest == child })
}

// indexOf returns the index that holds a manifest: one that another pod runs, or that of the tag.
// Otherwise it returns the manifest itself.
func (r *repository) indexOf(ctx context.Context, d digest.Digest, pods []*scan.Site) digest.Digest {
	if d == r.today(ctx) {
		return d
	}
	for _, pod := range pods {
		if reported(pod) != d && r.holds(ctx, reported(pod), d) {
			return reported(pod)
		}
	}
	if today := r.today(ctx); r.holds(ctx, today, d) {
		return today
	}
	return d
}

// lacksIndex reports whether a manifest is for one platform, though its tag now stands for an index.
func (r *repository) lacksIndex(ctx context.Context, d digest.Digest) bool {
	if d == r.today(ctx) {
		return false
	}
	running, _ := r.manifest(ctx, d)
	current, _ := r.manifest(ctx, r.today(ctx))
	return len(running.Blobs) > 0 && len(current.Children) > 0
}

// platforms returns those of an image or an index, as in linux/amd64, or nil if they are not known.
func (r *repository) platforms(ctx context.Context, d digest.Digest) (names []string) {
	m, _ := r.manifest(ctx, d)
	for _, child := range m.Children {
		if child.Platform != nil {
			names = append(names, child.Platform.OS+"/"+child.Platform.Architecture)
		}
	}
	if len(m.Blobs) == 0 {
		return names
	}
	var config v1.Platform
	data, err := r.client.ReadBlob(ctx, r.tag.Repo, m.Blobs[0], maxConfig)
	if err != nil || json.Unmarshal(data, &config) != nil || config.Architecture == "" {
		return nil
	}
	return []string{config.OS + "/" + config.Architecture}
}
