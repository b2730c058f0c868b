package resolve

import (
	"context"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/resolve/ref"
)

// lockIndex is a [Source] that answers as its lock does, without a search through all the images for each tag.
type lockIndex map[ref.Ref][]Image

func (l *Lock) index() lockIndex {
	index := lockIndex{}
	for _, image := range l.Images {
		tag := image.Ref.Repo.Tagged(image.Ref.Tag)
		index[tag] = append(index[tag], image)
	}
	return index
}

func (x lockIndex) Digest(ctx context.Context, tag ref.Ref) (digest.Digest, error) {
	part := Lock{Images: x[tag.Repo.Tagged(tag.ByTag().Tag)]}
	return part.Digest(ctx, tag)
}
