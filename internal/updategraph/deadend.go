package updategraph

import (
	"slices"

	"github.com/pinmirror/pinmirror/resolve"
)

// DeadEnds returns the releases at which a cluster would be stuck, if a mirror got others that were chosen without
// knowing of them. Each is the mirror's newest of its kind, and has no update to any of the newer ones that are added.
// Both lists are oldest first.
func DeadEnds(mirrored, added []resolve.LockedRelease) (ends []resolve.LockedRelease) {
	for i, release := range mirrored {
		isOfItsKind := func(other resolve.LockedRelease) bool {
			return len(other.Graph.Channels) > 0 && other.Architecture == release.Architecture && other.OKD == release.OKD
		}
		if !isOfItsKind(release) || slices.ContainsFunc(mirrored[i+1:], isOfItsKind) {
			continue
		}
		isNewer := func(other resolve.LockedRelease) bool {
			return isOfItsKind(other) && resolve.CompareVersions(other.Version, release.Version) > 0
		}
		// If it is added again, the plan that chose it has asked for its path.
		wasPlannedFor := func(other resolve.LockedRelease) bool {
			return isOfItsKind(other) && (other.Version == release.Version || hasUpdateFrom(other, release.Version))
		}
		if slices.ContainsFunc(added, isNewer) && !slices.ContainsFunc(added, wasPlannedFor) {
			ends = append(ends, release)
		}
	}
	return ends
}

func hasUpdateFrom(release resolve.LockedRelease, version string) bool {
	return slices.ContainsFunc(release.Graph.Updates, func(u resolve.Update) bool { return u.From == version })
}
