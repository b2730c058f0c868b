package updategraph

import (
	"context"
	"fmt"
	"slices"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/resolve"
)

// joinEarlier adds a path from each earlier release that a cluster is likely to run, to the nearest range above it.
func (p *Plan) joinEarlier(ctx context.Context, all []ends) error {
	if err := p.findEarlier(ctx, all[len(all)-1]); err != nil {
		return err
	}
	origins := append(p.newestEarlier(all), p.earlierOrigins(all)...)
	slices.SortFunc(origins, resolve.CompareVersions)
	for _, origin := range slices.Compact(origins) {
		i := slices.IndexFunc(all, func(e ends) bool { return resolve.CompareVersions(origin, e.high) <= 0 })
		if origin == "" || i < 0 {
			continue
		}
		path, err := p.choosePath(ctx, origin, all[i])
		if err != nil {
			err = fmt.Errorf("%s was mirrored before, and %w", origin, err)
			return advice.Attach(err, advice.NoUpdatePath.To("go on without one", ""))
		}
		for _, edge := range path {
			p.origins[edge.To] = append(p.origins[edge.To], origin)
		}
	}
	return nil
}

// findEarlier reads the channels of the earlier releases that were named by their images.
// It warns if the newest earlier release is in none, as a nightly build is.
func (p *Plan) findEarlier(ctx context.Context, target ends) error {
	for i, release := range p.planner.Earlier {
		if p.isInGraph(release) || resolve.CompareVersions(release.Version, target.high) >= 0 {
			continue
		}
		if err := p.read(ctx, []string{sibling(target.channel, seriesOf(release.Version))}); err != nil {
			return err
		}
		if !p.isInGraph(release) && i == len(p.planner.Earlier)-1 {
			warning := fmt.Errorf("%s was mirrored before, and no update starts there, since it is in none of %v",
				release.Version, p.channelsWithReleases())
			p.Warnings = append(p.Warnings, warning)
		}
	}
	return nil
}

func (p *Plan) isInGraph(release *resolve.Release) bool {
	return len(release.Graph.Channels) > 0 || p.Graph.Node(release.Version) != nil
}

// newestEarlier returns the newest earlier version, and the newest in the series of each range. Any may be "".
func (p *Plan) newestEarlier(all []ends) []string {
	var newest string
	newestIn := map[series]string{}
	for _, release := range p.planner.Earlier {
		if p.isInGraph(release) {
			newest = release.Version
			newestIn[seriesOf(newest)] = newest
		}
	}
	versions := []string{newest}
	for _, e := range all {
		versions = append(versions, newestIn[seriesOf(e.high)])
	}
	return versions
}

// earlierOrigins returns the start of each path that an earlier run did not finish, and of each that it
// planned to the same release while it pruned. Without those, a repeat of that run would drop the path.
func (p *Plan) earlierOrigins(all []ends) (origins []string) {
	for _, release := range p.planner.Earlier {
		isRepeat := release.PathPruned && slices.ContainsFunc(all, func(e ends) bool { return e.high == release.Version })
		for _, origin := range release.PathFrom {
			if reached := p.planner.reachedFrom(origin); isRepeat || reached[origin] && !reached[release.Version] {
				origins = append(origins, origin)
			}
		}
	}
	return origins
}

// reachedFrom returns the earlier releases to which the mirror can already take a cluster.
// It is empty if the mirror lacks origin.
func (p *Planner) reachedFrom(origin string) map[string]bool {
	reached := map[string]bool{}
	startsAtReached := func(u resolve.Update) bool { return reached[u.From] }
	for _, release := range p.Earlier {
		if release.Version == origin || slices.ContainsFunc(release.Graph.Updates, startsAtReached) {
			reached[release.Version] = true
		}
	}
	return reached
}
