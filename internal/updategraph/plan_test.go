package updategraph

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/pinmirror/pinmirror/internal/testing/releasetest"
	"github.com/pinmirror/pinmirror/resolve"
)

// plannerOf serves each channel as [releasetest.Graph] spells it.
func plannerOf(channels map[string]string, earlier ...string) *Planner {
	p := &Planner{Fetch: func(_ context.Context, name string) (*Graph, error) {
		return Parse(name, releasetest.Graph(releasetest.Unpublished, strings.Fields(channels[name])...))
	}}
	for _, version := range earlier {
		p.Earlier = append(p.Earlier, &resolve.Release{Version: version, Graph: resolve.GraphNode{Channels: []string{"any"}}})
	}
	return p
}

func versionsOf(plan *Plan) (versions []string) {
	for _, node := range plan.Releases() {
		versions = append(versions, node.Version)
	}
	return versions
}

func TestPlan(t *testing.T) {
	channels := map[string]string{
		"stable-4.17":    "4.17.1>4.17.2 4.17.2>4.17.3",
		"stable-4.18":    "4.17.1>4.17.2 4.17.3 4.17.2>4.18.1 4.18.1>4.18.2 4.18.1>4.18.9 4.18.2>4.18.10 4.18.9>4.18.10",
		"eus-4.18":       "4.18.1>4.18.9 4.18.9>4.18.10",
		"eus-4.20":       "4.18.10>4.19.5 4.19.5>4.20.1 4.18.10>4.20.1",
		"eus-4.22":       "4.20.1>4.21.3 4.21.3>4.22.1",
		"stable-4.21":    "4.21.1>4.21.3",
		"stable-4.22":    "4.21.3>4.22.1 4.22.1>4.22.2",
		"stable-5.0":     "4.22.2>5.0.0 5.0.0>5.0.1",
		"candidate-4.19": "4.19.0-rc.1>4.19.0 4.19.0-ec.2>4.19.0-rc.1",
		"risky":          "1.0.0>1.0.4?Always 1.0.0>1.0.1?A 1.0.1>1.0.4?B 1.0.1>1.0.2 1.0.2>1.0.4 1.0.2>1.0.3 1.0.2>1.0.3?C",
		"okd":            "4.19.0-okd-scos.ec.9>4.19.0-okd-scos.0 4.19.0-okd-scos.0>4.19.0-okd-scos.10",
	}
	for _, test := range []struct {
		name          string
		ranges        []Range
		earlier, want string
	}{
		{"the newest", []Range{{Channel: "stable-4.18"}}, "", "4.18.10"},
		{"full", []Range{{Channel: "candidate-4.19", Full: true}}, "", "4.19.0-ec.2 4.19.0-rc.1 4.19.0"},
		{"a maximum takes older series", []Range{{Channel: "stable-4.18", Max: "4.18.1"}}, "", "4.17.1 4.17.2 4.17.3 4.18.1"},
		{"a series as a bound", []Range{{Channel: "stable-4.18", Min: "4.18", Max: "4.18.9"}}, "", "4.18.1 4.18.2 4.18.9"},
		{"newer wins", []Range{{Channel: "stable-4.18", Min: "4.18.1", ShortestPath: true}}, "", "4.18.1 4.18.9 4.18.10"},
		{"EUS to EUS", []Range{{Channel: "eus-4.18"}, {Channel: "eus-4.20"}}, "", "4.18.10 4.19.5 4.20.1"},
		{"over an EUS", []Range{{Channel: "eus-4.22"}, {Channel: "eus-4.18"}}, "", "4.18.10 4.19.5 4.20.1 4.21.3 4.22.1"},
		{"to 5.0", []Range{{Channel: "stable-4.21"}, {Channel: "stable-5.0"}}, "", "4.21.3 4.22.1 4.22.2 5.0.0 5.0.1"},
		{"fewest risks", []Range{{Channel: "risky", Min: "1.0.0", ShortestPath: true}}, "", "1.0.0 1.0.1 1.0.2 1.0.4"},
		{"OKD's previews are older", []Range{{Channel: "okd"}}, "4.19.0-okd-scos.ec.9", "4.19.0-okd-scos.0 4.19.0-okd-scos.10"},
		{"from an earlier run", []Range{{Channel: "stable-5.0"}}, "4.21.1 4.22.1", "4.22.2 5.0.0 5.0.1"},
		{"an older release for another cluster", []Range{{Channel: "stable-4.17"}}, "4.17.1 4.18.10", "4.17.2 4.17.3"},
		{"a newest release that is stranded", []Range{{Channel: "stable-4.17", Min: "4.17.2"}, {Channel: "stable-4.18", Min: "4.18.9"}},
			"", "4.17.2 4.17.3 4.18.1 4.18.9 4.18.10"},
		{"no path between channels", []Range{{Channel: "stable-4.17"}, {Channel: "stable-4.18"}}, "",
			"there is no update path from 4.17.3 to 4.18.10 in [stable-4.17 stable-4.18], where no update starts at 4.17.3"},
		{"no path in a range", []Range{{Channel: "stable-4.18", Min: "4.18.2", Max: "4.18.9"}}, "",
			"there is no update path from 4.18.2 to 4.18.9 in [stable-4.18], where the newest release that it can reach is 4.18.10"},
	} {
		t.Run(test.name, func(t *testing.T) {
			plan, err := plannerOf(channels, strings.Fields(test.earlier)...).Plan(t.Context(), test.ranges...)
			got := strings.Join(versionsOf(plan), " ")
			if err != nil {
				got = err.Error()
			}
			if got != test.want {
				t.Errorf("got %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestARangeWarnsOfABoundThatIsNoRelease(t *testing.T) {
	p := plannerOf(map[string]string{"c": "4.18.1>4.18.2"})
	for r, want := range map[Range]string{
		{Channel: "c", Min: "4.18.1", Max: "4.18"}: "[]",
		{Channel: "c", Min: "4.17.9"}:              "[the channel c has no release 4.17.9, so the range starts at 4.18.1]",
		{Channel: "c", Max: "4.18.3"}:              "[the channel c has no release 4.18.3, so the range ends at 4.18.2]",
	} {
		plan, err := p.Plan(t.Context(), r)
		if got := fmt.Sprint(plan.Warnings); err != nil || got != want {
			t.Errorf("%+v: got %s, %v", r, got, err)
		}
	}
}

func TestAFilterChoosesOnlyTheOpenEnds(t *testing.T) {
	p := plannerOf(map[string]string{"c": "1.0.1>1.0.2 1.0.2>1.0.4 1.0.3>1.0.4 1.0.4>1.0.5"})
	p.Filter = regexp.MustCompile(`[24]$`)
	for r, want := range map[Range]string{
		{Channel: "c"}:                             "1.0.4",
		{Channel: "c", Full: true}:                 "1.0.2 1.0.3 1.0.4",
		{Channel: "c", Min: "1.0.1"}:               "1.0.1 1.0.2 1.0.3 1.0.4",
		{Channel: "c", Min: "1.0.3", Max: "1.0.5"}: "1.0.3 1.0.4 1.0.5",
	} {
		plan, err := p.Plan(t.Context(), r)
		if got := strings.Join(versionsOf(plan), " "); err != nil || got != want {
			t.Errorf("%+v: got %s, %v", r, got, err)
		}
	}
}

func TestAPathStartsAtAReleaseThatWasNamedByItsImage(t *testing.T) {
	p := plannerOf(map[string]string{"stable-4.17": "4.17.1", "stable-4.18": "4.17.1>4.18.1", "stable-4.19": "4.18.1>4.19.1"})
	for earlier, want := range map[string]string{
		"4.17.1": "[4.18.1 4.19.1] []",
		"4.17.0-0.nightly": "[4.19.1] [4.17.0-0.nightly was mirrored before, and no update starts there, " +
			"since it is in none of [stable-4.17 stable-4.19]]",
		"4.20.0-0.nightly": "[4.19.1] []",
	} {
		p.Earlier = []*resolve.Release{{Version: earlier}}
		plan, err := p.Plan(t.Context(), Range{Channel: "stable-4.19"})
		if got := fmt.Sprint(versionsOf(plan), plan.Warnings); err != nil || got != want {
			t.Errorf("%s: got %s, %v", earlier, got, err)
		}
	}
}

func TestARepeatedRunKeepsThePathFromWhatItPruned(t *testing.T) {
	p := plannerOf(map[string]string{"c": "1.0.0>1.0.1 1.0.1>1.0.2"}, "1.0.1", "1.0.2")
	p.Earlier[1].PathFrom = []string{"1.0.0"}
	p.Earlier[1].PathPruned = true
	plan, err := p.Plan(t.Context(), Range{Channel: "c"})
	if got := strings.Join(versionsOf(plan), " "); err != nil || got != "1.0.1 1.0.2" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		`<html>`:                               "not an update graph",
		`{"kind": "error"}`:                    "it has no nodes",
		`{"nodes": [], "edges": [[0, 1]]}`:     "names no node",
		`{"nodes": [{"version": "4.1.0; x"}]}`: "the graph has the version",
		`{"nodes": [{"version": "4.1.0"}]}`:    "the payload of 4.1.0",
	} {
		if _, err := Parse("c", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(releasetest.Graph(releasetest.Unpublished, "1.0.0>1.0.1", "1.0.1>1.1.0?A", "1.1.0>1.0.0"))
	f.Fuzz(func(t *testing.T, data []byte) {
		g, err := Parse("c", data)
		if err != nil {
			return
		}
		for _, node := range g.Nodes() {
			release := resolve.Release{Version: node.Version, Architecture: "amd64", Graph: g.Describe(node)}
			if err := release.Validate(); err != nil {
				t.Errorf("a lock could not hold it: %v", err)
			}
			if path := g.Path(g.Nodes()[0].Version, node.Version, nil); path != nil && path[len(path)-1].To != node.Version {
				t.Errorf("%v does not end at %s", path, node.Version)
			}
		}
	})
}
