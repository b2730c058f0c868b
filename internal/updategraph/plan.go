package updategraph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/resolve"
)

// channelsInFlight bounds the graphs that are fetched at once.
const channelsInFlight = 8

// Planner chooses the releases of one architecture.
type Planner struct {
	// Fetch returns the graph of a channel. That of a channel which does not exist is empty.
	Fetch func(ctx context.Context, channel string) (*Graph, error)
	// Earlier are the releases of this architecture that the mirror has, oldest first.
	Earlier []*resolve.Release
	// NoPaths takes only what each range holds. It asks for no path but those of [Range.ShortestPath].
	NoPaths bool
	// Filter, if set, must match the version at each end of a range that has no bound there.
	Filter *regexp.Regexp
}

// Plan is the releases to mirror, and the paths that a cluster can take through them.
type Plan struct {
	// Graph joins all channels that were read.
	Graph *Graph
	Paths []Path
	// Warnings name the versions for which the plan does less than a user may expect.
	Warnings []error

	planner  *Planner
	channels map[string]*Graph
	chosen   map[string]bool
	// origins holds the earlier versions from which a path leads through each version.
	origins map[string][]string
}

// Releases returns those that are chosen, oldest first.
func (p *Plan) Releases() []*Node {
	return slices.DeleteFunc(p.Graph.Nodes(), func(n *Node) bool { return !p.chosen[n.Version] })
}

// Origins returns the versions of earlier runs from which a path through this one was planned.
func (p *Plan) Origins(version string) []string { return p.origins[version] }

// NoPathError says that a cluster cannot be updated from one version to another.
type NoPathError struct {
	From, To string
	// Furthest is the newest version that can be reached from From.
	Furthest string
	// Channels are those that were searched.
	Channels []string
}

func (e *NoPathError) Error() string {
	text := fmt.Sprintf("there is no update path from %s to %s in %v", e.From, e.To, e.Channels)
	if e.Furthest == e.From {
		return text + ", where no update starts at " + e.From
	}
	return text + ", where the newest release that it can reach is " + e.Furthest
}

// ends are the oldest and the newest release that a range takes.
type ends struct{ channel, low, high string }

// Plan chooses the releases of the ranges, with a path from each range to the next, and from the earlier releases.
func (p *Planner) Plan(ctx context.Context, ranges ...Range) (*Plan, error) {
	plan := &Plan{
		Graph:    &Graph{},
		planner:  p,
		channels: map[string]*Graph{},
		chosen:   map[string]bool{},
		origins:  map[string][]string{},
	}
	var names []string
	for _, r := range ranges {
		names = append(names, r.Channel)
	}
	if err := plan.read(ctx, names); err != nil {
		return nil, err
	}
	var all []ends
	var errs []error
	for _, r := range ranges {
		e, err := plan.take(ctx, r)
		all = append(all, e)
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil || p.NoPaths {
		return plan, err
	}
	slices.SortStableFunc(all, func(a, b ends) int { return resolve.CompareVersions(a.high, b.high) })
	if err := plan.joinRanges(ctx, all); err != nil {
		return plan, err
	}
	return plan, plan.joinEarlier(ctx, all)
}

// read adds the channels that the plan does not have yet.
func (p *Plan) read(ctx context.Context, names []string) error {
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || p.channels[name] != nil })
	type fetched struct {
		graph *Graph
		err   error
	}
	for i, result := range parallel.Map(channelsInFlight, names, func(name string) fetched {
		graph, err := p.planner.Fetch(ctx, name)
		return fetched{graph, err}
	}) {
		if result.err != nil {
			return result.err
		}
		p.channels[names[i]] = result.graph
		p.Graph.Merge(result.graph)
	}
	return nil
}

// take chooses the releases of one range.
func (p *Plan) take(ctx context.Context, r Range) (ends, error) {
	versions, err := p.versionsIn(r)
	if err != nil {
		return ends{}, err
	}
	if r.Min == "" && r.Max == "" && !r.Full {
		versions = versions[len(versions)-1:]
	}
	e := ends{r.Channel, versions[0], versions[len(versions)-1]}
	if r.ShortestPath {
		return p.takeShortestPath(ctx, r, e)
	}
	for _, version := range versions {
		p.chosen[version] = true
	}
	p.warnOfAbsentBound(r.Channel, r.Min, "starts", e.low)
	p.warnOfAbsentBound(r.Channel, r.Max, "ends", e.high)
	if r.Min == "" || p.planner.NoPaths {
		return e, nil
	}
	return e, advice.Attach(p.join(ctx, e.low, e), advice.NoUpdatePath.To("mirror the range all the same", ""))
}

// warnOfAbsentBound does not fail, since oc-mirror takes any version as a bound. But a cluster may run it, or want it.
func (p *Plan) warnOfAbsentBound(channel, bound, verb, actual string) {
	if IsVersion(bound) && bound != actual {
		warning := fmt.Errorf("the channel %s has no release %s, so the range %s at %s", channel, bound, verb, actual)
		p.Warnings = append(p.Warnings, warning)
	}
}

func (p *Plan) versionsIn(r Range) ([]string, error) {
	nodes := p.channels[r.Channel].Nodes()
	if len(nodes) == 0 {
		err := fmt.Errorf("the channel %s has no release for this architecture, or does not exist", r.Channel)
		return nil, advice.Attach(err, advice.RunReleases.To("see the channels", ""))
	}
	var versions []string
	for _, node := range nodes {
		if r.Holds(node.Version) {
			versions = append(versions, node.Version)
		}
	}
	versions = r.trimOpenEnds(versions, p.planner.Filter)
	if len(versions) == 0 {
		return nil, p.notInChannel(r)
	}
	return versions, nil
}

func (p *Plan) notInChannel(r Range) error {
	nodes := p.channels[r.Channel].Nodes()
	err := fmt.Errorf("the channel %s has no release %s: it has %d, from %s to %s",
		r.Channel, cmp.Or(r.bounds(), "that matches the filter"), len(nodes), nodes[0].Version, nodes[len(nodes)-1].Version)
	return advice.Attach(err, advice.RunReleases.To("see the versions", ""))
}

// takeShortestPath insists on the bounds themselves, since a cluster runs the one and is to run the other.
func (p *Plan) takeShortestPath(ctx context.Context, r Range, e ends) (ends, error) {
	if IsVersion(r.Max) && e.high != r.Max {
		return e, p.notInChannel(Range{Channel: r.Channel, Min: r.Max, Max: r.Max})
	}
	if IsVersion(r.Min) {
		e.low = r.Min
	}
	p.chosen[e.low] = true
	p.chosen[e.high] = true
	return e, p.join(ctx, e.low, e)
}

// joinRanges adds a path from the newest release of each range to that of the next.
func (p *Plan) joinRanges(ctx context.Context, all []ends) error {
	for i, target := range all[1:] {
		err := p.join(ctx, all[i].high, target)
		// A channel's newest release often gets its update to the next channel a few days later.
		stranded, isGap := errors.AsType[*NoPathError](err)
		if isGap && p.join(ctx, all[i].low, target) == nil {
			p.Warnings = append(p.Warnings, stranded)
		} else if err != nil {
			return advice.Attach(err, advice.NoUpdatePath.To("mirror the channels for different clusters", ""))
		}
	}
	return nil
}

// join chooses a path from a version to the newest release of a range.
func (p *Plan) join(ctx context.Context, from string, target ends) error {
	_, err := p.choosePath(ctx, from, target)
	return err
}

func (p *Plan) choosePath(ctx context.Context, from string, target ends) (Path, error) {
	if from == target.high {
		return nil, nil
	}
	path := p.Graph.Path(from, target.high, p.chosen)
	for path == nil {
		known := len(p.channels)
		if err := p.read(ctx, p.channelsBetween(from, target)); err != nil {
			return nil, err
		}
		if len(p.channels) == known {
			return nil, p.noPath(from, target.high)
		}
		path = p.Graph.Path(from, target.high, p.chosen)
	}
	for _, edge := range path {
		p.chosen[edge.To] = true
	}
	if !slices.ContainsFunc(p.Paths, func(other Path) bool { return slices.Equal(other.Versions(), path.Versions()) }) {
		p.Paths = append(p.Paths, path)
	}
	return path, nil
}

// channelsBetween returns the channels through which a path may lead, as far as the graph shows them.
// Only the graph knows that 4.22 comes before 5.0.
func (p *Plan) channelsBetween(from string, target ends) []string {
	first, last := seriesOf(from), seriesOf(target.high)
	between := map[series]bool{first: true}
	for version := range p.Graph.nodes {
		s := seriesOf(version)
		between[s] = true
		if s.minor > 0 {
			between[series{s.major, s.minor - 1}] = true
		}
	}
	var names []string
	for _, s := range slices.SortedFunc(maps.Keys(between), series.compare) {
		if s.compare(first) >= 0 && s.compare(last) <= 0 {
			names = append(names, sibling(target.channel, s))
		}
	}
	return names
}

func (p *Plan) noPath(from, to string) error {
	return &NoPathError{From: from, To: to, Furthest: p.Graph.furthest(from), Channels: p.channelsWithReleases()}
}

func (p *Plan) channelsWithReleases() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.channels)), func(name string) bool {
		return len(p.channels[name].nodes) == 0
	})
}
