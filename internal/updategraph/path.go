package updategraph

import (
	"slices"

	"github.com/pinmirror/pinmirror/resolve"
)

// Path is a series of updates, each from the version at which the last one ends.
type Path []Edge

// Versions returns all that the path goes through, with both ends.
func (p Path) Versions() []string {
	var versions []string
	for i, edge := range p {
		if i == 0 {
			versions = append(versions, edge.From)
		}
		versions = append(versions, edge.To)
	}
	return versions
}

// cost counts, from what matters most: the updates with a risk for every cluster,
// the conditional updates, the releases to add to the mirror, and the updates.
type cost [4]int

func (c cost) plus(edge Edge, isMirrored bool) cost {
	isCertain := slices.ContainsFunc(edge.Risks, appliesAlways)
	for i, counts := range [...]bool{isCertain, len(edge.Risks) > 0, !isMirrored, true} {
		if counts {
			c[i]++
		}
	}
	return c
}

func (c cost) less(other cost) bool { return slices.Compare(c[:], other[:]) < 0 }

func appliesAlways(risk resolve.Risk) bool {
	return slices.ContainsFunc(risk.MatchingRules, func(rule map[string]any) bool { return rule["type"] == "Always" })
}

// Path returns the best path between two versions, or nil if there is none.
// It has the fewest risks, and then the fewest releases that are not yet mirrored. Among equals, newer versions win.
func (g *Graph) Path(from, to string, mirrored map[string]bool) Path {
	costs := map[string]cost{to: {}}
	next := map[string]Edge{}
	// Every edge leads to a newer version, so a node's cost is final before its own edges are tried.
	for _, node := range slices.Backward(g.Nodes()) {
		rest, leadsThere := costs[node.Version]
		if !leadsThere {
			continue
		}
		for _, edge := range node.edges {
			total := rest.plus(edge, mirrored[node.Version])
			if best, known := costs[edge.From]; !known || total.less(best) {
				costs[edge.From] = total
				next[edge.From] = edge
			}
		}
	}
	var path Path
	for edge, goesOn := next[from]; goesOn; edge, goesOn = next[edge.To] {
		path = append(path, edge)
	}
	return path
}

// furthest returns the newest version that a cluster can reach from another, which may be that one itself.
func (g *Graph) furthest(from string) string {
	reached := map[string]bool{from: true}
	newest := from
	for _, node := range g.Nodes() {
		for start := range node.edges {
			if reached[start] {
				reached[node.Version] = true
				newest = node.Version
			}
		}
	}
	return newest
}
