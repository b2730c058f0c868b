// Package updategraph reads the update graph of OpenShift and OKD, plans paths through it,
// and writes the part of it that a mirror can serve. It does no I/O of its own.
package updategraph

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// The keys of a node's metadata.
const (
	channelsKey     = "io.openshift.upgrades.graph.release.channels"
	architectureKey = "release.openshift.io/architecture"
	urlKey          = "url"
)

// document is a graph as an update service sends it.
type document struct {
	Version int            `json:"version"`
	Nodes   []documentNode `json:"nodes"`
	// Edges hold positions in Nodes.
	Edges            [][2]int          `json:"edges"`
	ConditionalEdges []conditionalEdge `json:"conditionalEdges"`
}

type documentNode struct {
	Version  string         `json:"version"`
	Payload  string         `json:"payload"`
	Metadata map[string]any `json:"metadata"`
}

type conditionalEdge struct {
	Edges []versionPair  `json:"edges"`
	Risks []resolve.Risk `json:"risks"`
}

type versionPair struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Graph holds the releases of one or more channels, for one architecture. The zero value is empty.
type Graph struct{ nodes map[string]*Node }

// Node is a release.
type Node struct {
	Version string
	Image   ref.Ref
	// URL is that of its release notes.
	URL      string
	Channels []string

	order semver.Version
	// edges lead to it, by the version at which they start.
	edges map[string]Edge
}

// Edge is one update. It is conditional if it has risks.
type Edge struct {
	From, To string
	// Channel is one that offers it.
	Channel string
	Risks   []resolve.Risk
}

// Parse reads what an update service answers for a channel.
func Parse(channel string, data []byte) (*Graph, error) {
	var doc document
	if err := json.Unmarshal(data, &doc); err != nil {
		return nil, fmt.Errorf("it is not an update graph: %w", err)
	}
	if doc.Nodes == nil {
		return nil, errors.New("it is not an update graph: it has no nodes")
	}
	g := &Graph{nodes: map[string]*Node{}}
	for _, listed := range doc.Nodes {
		node, err := parseNode(channel, listed)
		if err != nil {
			return nil, err
		}
		g.nodes[node.Version] = node
	}
	for _, edge := range doc.Edges {
		if min(edge[0], edge[1]) < 0 || max(edge[0], edge[1]) >= len(doc.Nodes) {
			return nil, fmt.Errorf("the edge %v names no node of the graph", edge)
		}
		g.add(Edge{From: doc.Nodes[edge[0]].Version, To: doc.Nodes[edge[1]].Version, Channel: channel})
	}
	for _, group := range doc.ConditionalEdges {
		for _, pair := range group.Edges {
			g.add(Edge{From: pair.From, To: pair.To, Channel: channel, Risks: group.Risks})
		}
	}
	// The cluster-version operator offers no update with a risk that it cannot evaluate.
	for _, node := range g.nodes {
		maps.DeleteFunc(node.edges, func(_ string, edge Edge) bool {
			return slices.ContainsFunc(edge.Risks, func(r resolve.Risk) bool { return len(r.MatchingRules) == 0 })
		})
	}
	return g, nil
}

func parseNode(channel string, listed documentNode) (*Node, error) {
	_, notVersion := semver.Parse(listed.Version)
	if err := cmp.Or(resolve.ValidateReleaseWord(listed.Version), notVersion); err != nil {
		return nil, fmt.Errorf("the graph has the version %.100q: %w", listed.Version, err)
	}
	image, err := ref.Parse(listed.Payload)
	if err != nil {
		return nil, fmt.Errorf("the payload of %s: %w", listed.Version, err)
	}
	node := &Node{
		Version: listed.Version,
		Image:   image,
		order:   resolve.ParseVersion(listed.Version),
		edges:   map[string]Edge{},
	}
	node.URL, _ = listed.Metadata[urlKey].(string)
	channels, _ := listed.Metadata[channelsKey].(string)
	node.addChannels(strings.Split(channel+","+strings.ReplaceAll(channels, " ", ""), ","))
	return node, nil
}

func (n *Node) addChannels(names []string) {
	all := slices.DeleteFunc(slices.Concat(n.Channels, names), func(name string) bool {
		return resolve.ValidateReleaseWord(name) != nil
	})
	slices.Sort(all)
	n.Channels = slices.Compact(all)
}

// add takes an edge that a cluster can follow. One that is both plain and conditional counts as conditional.
func (g *Graph) add(edge Edge) {
	from, to := g.nodes[edge.From], g.nodes[edge.To]
	if from == nil || to == nil || !from.order.LT(to.order) || skipsMinor(from.order, to.order) {
		return
	}
	known, exists := to.edges[edge.From]
	if !exists {
		to.edges[edge.From] = edge
		return
	}
	for _, risk := range edge.Risks {
		if !slices.ContainsFunc(known.Risks, func(r resolve.Risk) bool { return r.Name == risk.Name }) {
			known.Risks = append(slices.Clip(known.Risks), risk)
		}
	}
	to.edges[edge.From] = known
}

// skipsMinor reports an update that the cluster-version operator refuses, whatever the graph says.
func skipsMinor(from, to semver.Version) bool {
	return from.Major == to.Major && to.Minor > from.Minor+1
}

// Merge adds the releases and updates of another graph.
func (g *Graph) Merge(other *Graph) {
	if g.nodes == nil {
		g.nodes = map[string]*Node{}
	}
	for version, node := range other.nodes {
		if g.nodes[version] == nil {
			own := *node
			own.edges = map[string]Edge{}
			g.nodes[version] = &own
		}
		g.nodes[version].addChannels(node.Channels)
	}
	for _, node := range other.nodes {
		for _, edge := range node.edges {
			g.add(edge)
		}
	}
}

// Nodes returns the releases, oldest first.
func (g *Graph) Nodes() []*Node {
	return slices.SortedFunc(maps.Values(g.nodes), func(a, b *Node) int {
		return cmp.Or(a.order.Compare(b.order), cmp.Compare(a.Version, b.Version))
	})
}

// Node returns the release of a version, or nil.
func (g *Graph) Node(version string) *Node { return g.nodes[version] }

// Edges returns the updates that lead to n, from the oldest version first.
func (n *Node) Edges() []Edge {
	return slices.SortedFunc(maps.Values(n.edges), func(a, b Edge) int { return resolve.CompareVersions(a.From, b.From) })
}

// Describe returns what a lock keeps of the graph for one release.
func (g *Graph) Describe(n *Node) resolve.GraphNode {
	described := resolve.GraphNode{Channels: n.Channels, URL: n.URL, Oldest: g.Nodes()[0].Version}
	for _, edge := range n.Edges() {
		update := resolve.Update{From: edge.From, Image: g.nodes[edge.From].Image}
		for _, risk := range edge.Risks {
			update.Risks = append(update.Risks, risk.Name)
			if described.Risk(risk.Name).MatchingRules == nil {
				described.Risks = append(described.Risks, risk)
			}
		}
		described.Updates = append(described.Updates, update)
	}
	return described
}
