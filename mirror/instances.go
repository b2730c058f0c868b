package mirror

import (
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/resolve"
)

// Children returns those children of an image's index that a copy with these platforms takes.
func (ps Platforms) Children(image resolve.Image, children []v1.Descriptor) ([]v1.Descriptor, error) {
	wanted, err := ps.of(image)
	if err != nil {
		return nil, err
	}
	return wanted.pick(children)
}
