package release

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/internal/updategraph"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// plansInFlight bounds the plans that are made at once.
const plansInFlight = 8

// choice is a release image that is to be read.
type choice struct {
	request *Request
	image   ref.Ref
	// expected is what a graph or the user says of it. Its version is empty if only the image is known.
	expected resolve.Release
}

// chosen is the result of one plan.
type chosen struct {
	choices  []choice
	paths    []Path
	problems scan.Problems
}

func (c *chosen) add(other chosen) {
	c.choices = append(c.choices, other.choices...)
	c.paths = append(c.paths, other.paths...)
	c.problems = append(c.problems, other.problems...)
}

// Path is a series of updates that a cluster of one architecture can take.
type Path struct {
	updategraph.Path
	Architecture string
}

// choose makes a plan for each product and architecture of a request.
func (j *Job) choose(ctx context.Context, request *Request) []chosen {
	plans := []func() chosen{}
	for _, architecture := range request.architectures() {
		for _, okd := range []bool{false, true} {
			plans = append(plans, func() chosen { return j.chooseForCluster(ctx, request, architecture, okd) })
		}
	}
	for _, image := range request.Images {
		plans = append(plans, func() chosen { return chosen{choices: []choice{{request: request, image: image}}} })
	}
	return parallel.Map(plansInFlight, plans, func(plan func() chosen) chosen { return plan() })
}

// chooseForCluster puts the versions and the channels into one plan, so that a path leads from each to the next.
func (j *Job) chooseForCluster(ctx context.Context, request *Request, architecture string, okd bool) (result chosen) {
	var ranges []updategraph.Range
	for _, channel := range request.Channels {
		if channel.OKD == okd {
			ranges = append(ranges, channel.Range)
		}
	}
	for _, version := range request.Versions {
		if isOKD(version) != okd {
			continue
		}
		channel, err := j.channelWith(ctx, version, architecture)
		switch {
		case err != nil:
			problem := request.problem(version, err)
			problem.Fix = "to do without the update graph, name its image, " + usualImage(version, architecture).String()
			result.problems = append(result.problems, problem)
		case channel == "":
			result.add(byUsualTag(request, version, architecture))
		default:
			ranges = append(ranges, updategraph.Range{Channel: channel, Min: version, Max: version})
		}
	}
	if len(ranges) > 0 {
		result.add(j.plan(ctx, request, architecture, okd, ranges))
	}
	return result
}

func (j *Job) plan(
	ctx context.Context, request *Request, architecture string, okd bool, ranges []updategraph.Range,
) chosen {
	planner := updategraph.Planner{
		Fetch: func(ctx context.Context, channel string) (*updategraph.Graph, error) {
			return j.Graph(ctx, channel, architecture, okd)
		},
		Earlier: j.earlier(architecture, okd),
		NoPaths: j.NoPaths,
		Filter:  j.Filter,
	}
	var result chosen
	plan, err := planner.Plan(ctx, ranges...)
	if err != nil {
		result.problems = append(result.problems, request.problem(architecture, err))
		return result
	}
	for _, warning := range plan.Warnings {
		result.problems = append(result.problems, request.problem(architecture, warning).AsWarning())
	}
	for _, path := range plan.Paths {
		result.paths = append(result.paths, Path{path, architecture})
	}
	for _, node := range plan.Releases() {
		expected := resolve.Release{Version: node.Version, Architecture: architecture, OKD: okd}
		expected.Graph = plan.Graph.Describe(node)
		expected.PathFrom = plan.Origins(node.Version)
		expected.PathPruned = j.Prune && expected.PathFrom != nil
		result.choices = append(result.choices, choice{request, node.Image, expected})
	}
	return result
}

// earlier returns the releases of earlier runs from which a cluster could go on to one of this kind.
func (j *Job) earlier(architecture string, okd bool) []*resolve.Release {
	var releases []*resolve.Release
	for _, release := range j.Earlier.Releases() {
		if release.Architecture == architecture && release.OKD == okd {
			releases = append(releases, release.Release)
		}
	}
	return releases
}

// channelsFor returns those that may have a version, the most stable first.
func channelsFor(version string) []string {
	if isOKD(version) {
		return []string{"stable"}
	}
	return updategraph.ChannelsFor(version)
}

// channelWith returns the most stable channel that has a version, or "".
func (j *Job) channelWith(ctx context.Context, version, architecture string) (string, error) {
	for _, channel := range channelsFor(version) {
		graph, err := j.Graph(ctx, channel, architecture, isOKD(version))
		if err != nil {
			return "", err
		}
		if graph.Node(version) != nil {
			return channel, nil
		}
	}
	return "", nil
}

// byUsualTag takes a version that no channel has.
func byUsualTag(request *Request, version, architecture string) chosen {
	err := fmt.Errorf("it is not in %s, so it is taken by its tag", strings.Join(channelsFor(version), ", "))
	expected := resolve.Release{Version: version, Architecture: architecture, OKD: isOKD(version)}
	return chosen{
		choices:  []choice{{request, usualImage(version, architecture), expected}},
		problems: scan.Problems{request.problem(version, err).AsWarning()},
	}
}

// checkPrevious warns of a release outside any graph that was not built as an update of any other in the mirror.
func (j *Job) checkPrevious(r *Release, all []*Release) scan.Problems {
	known := j.earlier(r.Architecture, r.OKD)
	for _, other := range all {
		if other.Architecture == r.Architecture && other.OKD == r.OKD {
			known = append(known, other.Release)
		}
	}
	var newest string
	for _, other := range known {
		if resolve.CompareVersions(other.Version, r.Version) < 0 && resolve.CompareVersions(other.Version, newest) > 0 {
			newest = other.Version
		}
	}
	if j.NoPaths || len(r.Graph.Channels) > 0 || newest == "" || slices.Contains(r.previous, newest) {
		return nil
	}
	problem := r.request.problem(r.Version, fmt.Errorf("it does not list %s among the versions that it updates", newest))
	problem.Fix = "to get a path between them, ask for a channel"
	return scan.Problems{problem.AsWarning()}
}
