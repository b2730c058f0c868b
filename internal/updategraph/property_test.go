package updategraph

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pinmirror/pinmirror/resolve"
)

// world is a random update graph. As at Red Hat, the channel of a series also lists the series before it.
type world struct {
	versions []string // in order
	// risks holds that of each edge, or "".
	risks    map[versionPair]string
	channels map[string]string
}

func randomWorld(t *rapid.T) world {
	w := world{risks: map[versionPair]string{}, channels: map[string]string{}}
	var before []string
	for _, series := range []string{"4.20", "4.21", "4.22", "5.0"} {
		var own []string
		for patch := range rapid.IntRange(1, 3).Draw(t, "patches") {
			own = append(own, fmt.Sprintf("%s.%d", series, patch*5))
		}
		members := slices.Concat(before, own)
		words := slices.Clone(members)
		for i, from := range members {
			for _, to := range members[i+1:] {
				if slices.Contains(own, to) {
					w.drawEdge(t, versionPair{from, to})
				}
				if risk, exists := w.risks[versionPair{from, to}]; exists {
					words = append(words, strings.TrimSuffix(from+">"+to+"?"+risk, "?"))
				}
			}
		}
		w.channels["stable-"+series] = strings.Join(rapid.Permutation(words).Draw(t, "order"), " ")
		w.versions = append(w.versions, own...)
		before = own
	}
	return w
}

func (w world) drawEdge(t *rapid.T, pair versionPair) {
	if risk := rapid.SampledFrom([]string{"", "", "", "Some", "Always", "none", "none"}).Draw(t, "edge"); risk != "none" {
		w.risks[pair] = risk
	}
}

// best tries every path. It returns the least count of certain risks, of all risks and of updates, or nil.
func (w world) best(from, to string) (least []int) {
	if from == to {
		return []int{0, 0, 0}
	}
	for pair, risk := range w.risks {
		if pair.From != from {
			continue
		}
		if rest := w.best(pair.To, to); rest != nil && (least == nil || slices.Compare(add(rest, risk), least) < 0) {
			least = add(rest, risk)
		}
	}
	return least
}

func add(counts []int, risk string) []int {
	one := map[bool]int{true: 1}
	return []int{counts[0] + one[risk == "Always"], counts[1] + one[risk != ""], counts[2] + 1}
}

func TestPlannedPathsOnRandomGraphs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := randomWorld(t)
		i := rapid.IntRange(0, len(w.versions)-2).Draw(t, "from")
		from, to := w.versions[i], rapid.SampledFrom(w.versions[i+1:]).Draw(t, "to")
		channelOf := func(version string) string { return "stable-" + seriesOf(version).String() }
		planner := plannerOf(w.channels)
		ranges := []Range{{Channel: channelOf(to), Min: to, Max: to}}
		switch rapid.SampledFrom([]string{"range", "channels", "earlier"}).Draw(t, "asked by") {
		case "range":
			ranges = []Range{{Channel: channelOf(to), Min: from, Max: to, ShortestPath: true}}
		case "channels":
			ranges = append(ranges, Range{Channel: channelOf(from), Min: from, Max: from})
		default:
			planner = plannerOf(w.channels, from)
		}
		plan, err := planner.Plan(t.Context(), ranges...)
		want := w.best(from, to)
		if want == nil {
			if !errors.As(err, new(*NoPathError)) {
				t.Fatalf("there is no path, but got %v", err)
			}
			return
		}
		if err != nil || len(plan.Paths) != 1 {
			t.Fatalf("got %v, %v", plan.Paths, err)
		}
		got, at := []int{0, 0, 0}, from
		for _, edge := range plan.Paths[0] {
			risk, exists := w.risks[versionPair{at, edge.To}]
			if !exists || (risk != "") != (len(edge.Risks) == 1) || !slices.Contains(versionsOf(plan), edge.To) {
				t.Fatalf("a cluster at %s cannot take %+v", at, edge)
			}
			got, at = add(got, risk), edge.To
		}
		if at != to || !slices.Equal(got, want) || len(plan.Releases()) > got[2]+1 {
			t.Fatalf("%v ends at %s and costs %v, where the best costs %v", versionsOf(plan), at, got, want)
		}
		checkStaticGraphs(t, w, plan)
	})
}

// checkStaticGraphs holds each file against the world, and follows the path through the files as a cluster would.
func checkStaticGraphs(t *rapid.T, w world, plan *Plan) {
	var releases []resolve.LockedRelease
	for _, node := range plan.Releases() {
		release := &resolve.Release{Version: node.Version, Architecture: "amd64", Graph: plan.Graph.Describe(node)}
		releases = append(releases, resolve.LockedRelease{Image: node.Image, Release: release})
	}
	files, err := Files(releases)
	if err != nil {
		t.Fatal(err)
	}
	offered := map[string]map[versionPair]bool{}
	for name, data := range files {
		var doc document
		if err := json.Unmarshal(data, &doc); err != nil {
			t.Fatal(err)
		}
		offered[name] = map[versionPair]bool{}
		offer := func(pair versionPair, risk string) {
			actual, exists := w.risks[pair]
			isNode := slices.ContainsFunc(doc.Nodes, func(n documentNode) bool { return n.Version == pair.From })
			if !exists || actual != risk || !isNode || offered[name][pair] || !slices.Contains(versionsOf(plan), pair.To) {
				t.Fatalf("%s must not offer %v with the risk %q", name, pair, risk)
			}
			offered[name][pair] = true
		}
		for _, edge := range doc.Edges {
			offer(versionPair{doc.Nodes[edge[0]].Version, doc.Nodes[edge[1]].Version}, "")
		}
		for _, group := range doc.ConditionalEdges {
			for _, pair := range group.Edges {
				offer(pair, group.Risks[0].Name)
			}
		}
	}
	for _, edge := range plan.Paths[0] {
		if !offered[FileName(edge.Channel, "amd64")][versionPair{edge.From, edge.To}] {
			t.Fatalf("no file offers %+v", edge)
		}
	}
}
