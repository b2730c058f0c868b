package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/containerd/platforms"
	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// attestedDigest is the annotation by which BuildKit ties an attestation in an index to its image.
const attestedDigest = "vnd.docker.reference.digest"

// Platforms are the children that are wanted of an index, which itself is not changed. None means all.
type Platforms []v1.Platform

// ParsePlatforms reads names of the form os/arch[/variant].
func ParsePlatforms(names []string) (Platforms, error) {
	var all Platforms
	for _, name := range names {
		platform, err := platforms.Parse(name)
		if err != nil || !strings.Contains(name, "/") {
			return nil, fmt.Errorf("%q is not a platform: write os/arch[/variant], such as linux/amd64", name)
		}
		all = append(all, platform)
	}
	return all, nil
}

// of returns the platforms that are wanted of an image: its own if it has any, and else those of the job.
func (ps Platforms) of(image resolve.Image) (Platforms, error) {
	if image.Only == "" {
		return ps, nil
	}
	return ParsePlatforms(image.Only.Names())
}

// matches takes every variant unless one is asked for, since a node picks the best that it can run.
func (ps Platforms) matches(offered v1.Platform) bool {
	offered = platforms.Normalize(offered)
	return slices.ContainsFunc(ps, func(wanted v1.Platform) bool {
		wanted = platforms.Normalize(wanted)
		return wanted.OS == offered.OS && wanted.Architecture == offered.Architecture &&
			(wanted.Variant == "" || wanted.Variant == offered.Variant)
	})
}

// pick returns the wanted children, with their attestations and those that are for no platform.
func (ps Platforms) pick(children []v1.Descriptor) ([]v1.Descriptor, error) {
	if len(ps) == 0 || len(children) == 0 {
		return children, nil
	}
	wanted := map[digest.Digest]bool{}
	var offered []string
	for _, child := range children {
		if child.Platform == nil || ps.matches(*child.Platform) {
			wanted[child.Digest] = true
		} else if child.Annotations[attestedDigest] == "" {
			offered = append(offered, platforms.Format(*child.Platform))
		}
	}
	if len(wanted) == 0 {
		return nil, fmt.Errorf("it has none of the requested platforms: it is built only for %s", strings.Join(offered, ", "))
	}
	return slices.DeleteFunc(slices.Clone(children), func(child v1.Descriptor) bool {
		return !wanted[child.Digest] && !wanted[digest.Digest(child.Annotations[attestedDigest])]
	}), nil
}

// checkSparse finds out whether a store takes an index without all its children. No
// registry says so, so it offers an untagged index whose one child exists nowhere.
func checkSparse(ctx context.Context, target Store, repo ref.Repo) error {
	const nothing = "no such manifest"
	probe, err := registry.NewIndex([]v1.Descriptor{{
		MediaType: v1.MediaTypeImageManifest, Digest: digest.FromString(nothing), Size: int64(len(nothing)),
		Platform: &v1.Platform{OS: "unknown", Architecture: "unknown"},
	}})
	if err != nil {
		return err
	}
	err = target.PutManifest(ctx, repo.At(probe.Digest), probe)
	if refusal, ok := errors.AsType[*registry.Error](err); errors.Is(err, registry.ErrIncomplete) ||
		ok && refusal.Advice == "" {
		// The refusal is not wrapped, since it is about the probe and not about an image.
		return fmt.Errorf("%s refuses an index that lacks platforms, and a shorter index would have another digest: "+
			"copy all platforms, or turn on sparse indexes there (%v)", repo.Host, err)
	}
	return err
}
