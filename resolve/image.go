package resolve

import (
	"slices"

	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Image is an image that a cluster needs. It is the record that every kind of
// input yields, and that copying, lock files and mirror rules start from.
type Image struct {
	// Ref always has a digest, and has the tag too where one is known.
	Ref ref.Ref `json:"image"`
	// ByTag says that an input still pulls the image by its tag, so the mirror must serve that tag.
	ByTag bool `json:"pulledByTag,omitempty"`
	// OwnTag says that the user chose its tag. The source does not have that tag, and the mirror must.
	OwnTag bool `json:"ownTag,omitempty"`
	// Only are the platforms that are wanted of it, if they are not those of the whole job.
	Only PlatformSet `json:"onlyPlatforms,omitempty"`
}

// NeedsTag reports whether the mirror's tag must name this image, even if it names another now.
func (i Image) NeedsTag() bool { return i.ByTag || i.OwnTag }

// Distinct returns the images sorted and each once. A bare digest is dropped when the same
// image is also there with a tag. Under each of its tags, an image has all the platforms that are wanted of it.
func Distinct(images []Image) []Image {
	joined := map[ref.Ref]Image{}
	hasTag := map[ref.Ref]bool{}
	only := map[ref.Ref]PlatformSet{}
	for _, image := range images {
		other := joined[image.Ref]
		joined[image.Ref] = Image{
			Ref: image.Ref, ByTag: image.ByTag || other.ByTag, OwnTag: image.OwnTag || other.OwnTag,
		}
		if image.Ref.Tag != "" {
			hasTag[image.Ref.ByDigest()] = true
		}
		if wanted, seen := only[image.Ref.ByDigest()]; seen {
			image.Only = image.Only.Union(wanted)
		}
		only[image.Ref.ByDigest()] = image.Only
	}
	distinct := make([]Image, 0, len(joined))
	for r, image := range joined {
		if !hasTag[r] {
			image.Only = only[r.ByDigest()]
			distinct = append(distinct, image)
		}
	}
	slices.SortFunc(distinct, func(a, b Image) int { return ref.Compare(a.Ref, b.Ref) })
	return distinct
}
