package layers

import (
	"context"
	"fmt"

	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Instances returns the images that nodes run, by digest: the image itself, or the wanted platforms of an index.
func (s *Store) Instances(ctx context.Context, image resolve.Image, wanted mirror.Platforms) ([]ref.Ref, error) {
	root, err := s.readManifest(ctx, image.Ref.ByDigest())
	if err != nil {
		return nil, err
	}
	if root.Children == nil {
		return []ref.Ref{image.Ref.ByDigest()}, nil
	}
	children, err := wanted.Children(image, (&Image{root: root}).platforms())
	if err != nil {
		return nil, err
	}
	if len(children) == 0 || len(children) > maxPlatforms {
		return nil, fmt.Errorf("its index has %d platforms, where 1 to %d are read", len(children), maxPlatforms)
	}
	var instances []ref.Ref
	for _, child := range children {
		instances = append(instances, image.Ref.Repo.At(child.Digest))
	}
	return instances, nil
}
