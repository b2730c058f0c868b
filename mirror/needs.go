package mirror

import (
	"fmt"
	"slices"

	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Needs holds, for an image, the images without which it is of no use. All are by digest.
// Such an image is copied last, and only if the same copy has brought all those.
// What it needs may not have needs of its own.
type Needs map[ref.Ref][]ref.Ref

// rounds splits groups of positions into those of images that need no others, and the rest.
func (n Needs) rounds(images []resolve.Image, groups [][]int) (first, last [][]int) {
	for _, group := range groups {
		if len(n[images[group[0]].Ref.ByDigest()]) == 0 {
			first = append(first, group)
		} else {
			last = append(last, group)
		}
	}
	return first, last
}

// check fails if any image that one needs has not arrived.
func (n Needs) check(image ref.Ref, arrived map[ref.Ref]bool) error {
	needs := n[image.ByDigest()]
	missing := slices.DeleteFunc(slices.Clone(needs), func(need ref.Ref) bool { return arrived[need] })
	if len(missing) > 0 {
		return fmt.Errorf("it is held back, because %d of the %d images that it needs did not arrive",
			len(missing), len(needs))
	}
	return nil
}

func (r Report) arrivedDigests() map[ref.Ref]bool {
	arrived := map[ref.Ref]bool{}
	for _, image := range r.Arrived() {
		arrived[image.Ref.ByDigest()] = true
	}
	return arrived
}
