package workflow

import (
	"fmt"
	"slices"

	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// bundleTag is a tag that a bundle names.
type bundleTag struct {
	bundle string
	tag    ref.Ref
}

// keepInstalled adds to what arrived the images with which earlier runs served the same bundles, for a run that prunes.
// OLM never installs a version twice, so a cluster keeps the pins that a bundle had then, or else its tags.
func keepInstalled(arrived, before *resolve.Lock) (warnings scan.Problems) {
	now := map[bundleTag]resolve.Image{}
	for _, image := range arrived.Images {
		for _, need := range arrived.DetailsOf(image.Ref).NeededBy {
			if need.Bundle != "" && image.Ref.Tag != "" {
				now[bundleTag{need.Bundle, image.Ref.ByTag()}] = image
			}
		}
	}
	var kept []resolve.Image
	for _, old := range before.Images {
		details := before.DetailsOf(old.Ref)
		details.NeededBy = slices.DeleteFunc(slices.Clone(details.NeededBy), func(need resolve.Need) bool {
			image, isNamed := now[bundleTag{need.Bundle, old.Ref.ByTag()}]
			return !isNamed || image.ByTag || image.Ref == old.Ref && !old.ByTag
		})
		if len(details.NeededBy) == 0 || details.Kind == resolve.KindBundle {
			continue
		}
		kept = append(kept, old)
		arrived.SetDetails(old.Ref, details.Update(arrived.DetailsOf(old.Ref)))
		if old.ByTag {
			const cause = "its rule for tags stays, since a cluster that installed %s before it was repaired pulls this tag"
			warnings = append(warnings, scan.Problem{
				Image: old.Ref.ByTag().String(), Cause: fmt.Sprintf(cause, details.NeededBy[0].Bundle),
				Fix: "prune again with a newer version of the operator",
			})
		}
	}
	arrived.Add(kept...)
	return warnings
}
