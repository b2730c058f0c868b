package release

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/blang/semver/v4"

	"github.com/pinmirror/pinmirror/internal/catalog/layers"
	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// lookupsInFlight bounds memory. The registry client sets the pace.
const lookupsInFlight = 128

// The first series whose nodes demand cosign's signatures, of the release image and of its components.
var (
	signedReleasesFrom   = semver.Version{Major: 4, Minor: 21}
	signedComponentsFrom = semver.Version{Major: 4, Minor: 22}
)

// componentRepos are those of which nodes demand signatures.
var componentRepos = []ref.Repo{
	{Host: "quay.io", Path: "openshift-release-dev/ocp-v4.0-art-dev"},
	{Host: "quay.io", Path: "openshift-release-dev/ocp-v5.0-art-dev"},
}

// MustBeSigned returns the images of a release that its nodes pull only with a signature, by digest.
func MustBeSigned(release resolve.LockedRelease) []ref.Ref {
	version := resolve.ParseVersion(release.Version)
	series := semver.Version{Major: version.Major, Minor: version.Minor}
	var images []ref.Ref
	if series.GTE(signedReleasesFrom) && release.Image.Repo == resolve.ReleaseRepo {
		images = append(images, release.Image)
	}
	for _, image := range release.Needs {
		if series.GTE(signedComponentsFrom) && !release.OKD && slices.Contains(componentRepos, image.Repo) {
			images = append(images, image)
		}
	}
	return images
}

// SignatureSearch looks for the signatures that nodes demand, in a source or in a mirror.
type SignatureSearch struct {
	Store *layers.Store
	// Place is nil for a source.
	Place mirror.Placement
	// Platforms are those of an image that has none of its own.
	Platforms mirror.Platforms
}

// Missing returns a failure for each image of a lock that the nodes of one of its releases would refuse.
func (s SignatureSearch) Missing(ctx context.Context, lock *resolve.Lock) scan.Problems {
	demandedBy := map[ref.Ref]string{}
	for _, release := range lock.Releases() {
		for _, image := range MustBeSigned(release) {
			demandedBy[image] = release.Version
		}
	}
	demanded := map[ref.Ref]resolve.Image{}
	for _, image := range resolve.Distinct(lock.Images) {
		if demandedBy[image.Ref.ByDigest()] != "" {
			demanded[image.Ref.ByDigest()] = image
		}
	}
	images := slices.Collect(maps.Values(demanded))
	var problems scan.Problems
	errs := parallel.Map(lookupsInFlight, images, func(image resolve.Image) error { return s.find(ctx, image) })
	for i, err := range errs {
		if err != nil {
			cause := fmt.Sprintf("nodes of %s pull it only with its signature: %v", demandedBy[images[i].Ref.ByDigest()], err)
			problems = append(problems, scan.Problem{Image: images[i].Ref.String(), Cause: cause, Err: err})
		}
	}
	return problems
}

// find looks at each platform of an index, since that is what a node checks.
func (s SignatureSearch) find(ctx context.Context, image resolve.Image) error {
	if s.Place != nil {
		image.Ref.Repo = s.Place(image.Ref.Repo)
	}
	instances, err := s.Store.Instances(ctx, image, s.Platforms)
	if err != nil {
		return err
	}
	for _, instance := range instances {
		_, err := s.Store.Digest(ctx, mirror.AttachmentTag(instance, mirror.CosignSuffix))
		switch {
		case !errors.Is(err, registry.ErrNotFound):
		case instance.Digest == image.Ref.Digest:
			err = fmt.Errorf("%s has no .sig tag for it", instance.Repo.Host)
		default:
			err = fmt.Errorf("%s has no .sig tag for its platform %s", instance.Repo.Host, instance.Digest)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
