package layers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// Limits that no real image comes near.
const (
	maxConfigSize = 16 << 20
	maxPlatforms  = 64
)

// Image is an image, or an index of images that hold the same files.
type Image struct {
	// Ref is by digest.
	Ref ref.Ref
	// Config and Architecture are those of the platform whose files are read.
	Config       v1.ImageConfig
	Architecture string

	store *Store
	near  *Nearby
	root  registry.Manifest
	read  registry.Manifest
}

// Nearby is a repository that may hold an image already, and is cheaper to read than its source.
type Nearby struct {
	mirror.Source
	Repo ref.Repo
}

// Open reads the manifest and the config of an image that is named by digest.
func (s *Store) Open(ctx context.Context, r ref.Ref) (*Image, error) {
	// Never this machine's platform, so that every machine builds the same.
	return s.OpenFor(ctx, r, []string{"amd64"}, nil)
}

// OpenFor is [Store.Open] for the first of some architectures that an index has, or else for its first platform.
// Each part of the image comes from near, if that is set and has it.
func (s *Store) OpenFor(ctx context.Context, r ref.Ref, architectures []string, near *Nearby) (_ *Image, err error) {
	image := &Image{Ref: r.ByDigest(), store: s, near: near}
	if image.root, err = image.readManifest(ctx, r.Digest); err != nil {
		return nil, err
	}
	image.read = image.root
	if image.root.Children != nil {
		platforms := image.platforms()
		if len(platforms) == 0 || len(platforms) > maxPlatforms {
			return nil, fmt.Errorf("its index has %d platforms, where 1 to %d are read", len(platforms), maxPlatforms)
		}
		if image.read, err = image.readManifest(ctx, preferred(platforms, architectures).Digest); err != nil {
			return nil, err
		}
	}
	var config v1.Image
	err = image.readConfig(ctx, image.read, &config)
	image.Config = config.Config
	image.Architecture = config.Architecture
	return image, err
}

func preferred(platforms []v1.Descriptor, architectures []string) v1.Descriptor {
	for _, architecture := range architectures {
		for _, d := range platforms {
			if d.Platform != nil && d.Platform.Architecture == architecture {
				return d
			}
		}
	}
	return platforms[0]
}

func (i *Image) readManifest(ctx context.Context, d digest.Digest) (registry.Manifest, error) {
	if i.near != nil && i.store.manifests.Get(d).Bytes == nil {
		if m, err := i.near.Manifest(ctx, i.near.Repo.At(d)); err == nil {
			return m, nil
		}
	}
	return i.store.readManifest(ctx, i.Ref.Repo.At(d))
}

// platforms returns the children of an index, without the attestations that BuildKit puts among them.
func (i *Image) platforms() []v1.Descriptor {
	return slices.DeleteFunc(slices.Clone(i.root.Children), func(d v1.Descriptor) bool {
		return d.Platform != nil && d.Platform.OS == "unknown"
	})
}

func (s *Store) readManifest(ctx context.Context, r ref.Ref) (m registry.Manifest, err error) {
	if path, _ := s.locate(r.Repo, r.Digest); path == "" {
		m, err = s.Manifest(ctx, r)
	} else {
		var data []byte
		if data, err = readUpTo(path, registry.MaxManifestSize); err == nil {
			m, err = registry.ParseManifest(data, "", r.Digest)
		}
	}
	if errors.Is(err, ErrNotInSource) && r.Repo.Host == LocalHost {
		return m, fmt.Errorf("it lacks the manifest %s", r.Digest)
	} else if err == nil {
		s.manifests.Set(m.Digest, m)
	}
	return m, err
}

func (i *Image) readConfig(ctx context.Context, m registry.Manifest, into ...any) error {
	if m.Children != nil || len(m.Blobs) == 0 || m.Blobs[0].Size > maxConfigSize {
		return fmt.Errorf("manifest %s is not that of a container image", m.Digest)
	}
	path, err := i.store.fetch(ctx, i.Ref.Repo, m.Blobs[0], i.near)
	if err != nil {
		return fmt.Errorf("reading its config: %w", err)
	}
	data, err := os.ReadFile(path)
	for _, value := range into {
		err = cmp.Or(err, json.Unmarshal(data, value))
	}
	if err != nil {
		return fmt.Errorf("reading its config: %w", err)
	}
	return nil
}

func readUpTo(path string, limit int64) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, limit>>20)
	}
	return os.ReadFile(path)
}
