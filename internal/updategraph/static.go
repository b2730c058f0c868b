package updategraph

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/resolve"
)

// FileName returns the name of the static graph of a channel and an architecture.
func FileName(channel, architecture string) string { return channel + "-" + architecture + ".json" }

// Files returns a static graph for each channel and architecture of some releases, by [FileName].
// Every edge leads to one of them. A version at which an edge starts is a node too, since a cluster may run it.
func Files(releases []resolve.LockedRelease) (map[string][]byte, error) {
	members := map[string][]resolve.LockedRelease{}
	for _, release := range releases {
		for _, channel := range release.Graph.Channels {
			name := FileName(channel, release.Architecture)
			members[name] = append(members[name], release)
		}
	}
	files := map[string][]byte{}
	for name, releases := range members {
		data, err := json.Marshal(trimmed(releases))
		if err != nil {
			return nil, err
		}
		files[name] = append(data, '\n')
	}
	return files, nil
}

func trimmed(releases []resolve.LockedRelease) document {
	doc := document{Version: 1, Nodes: nodesOf(releases), Edges: [][2]int{}, ConditionalEdges: []conditionalEdge{}}
	positions := map[string]int{}
	for i, node := range doc.Nodes {
		positions[node.Version] = i
	}
	// Two images of one version, as from two registries, must not repeat an edge.
	sameVersion := func(a, b resolve.LockedRelease) bool { return a.Version == b.Version }
	for _, release := range slices.CompactFunc(releases, sameVersion) {
		groups := map[string]int{}
		for _, update := range release.Graph.Updates {
			if len(update.Risks) == 0 {
				doc.Edges = append(doc.Edges, [2]int{positions[update.From], positions[release.Version]})
				continue
			}
			key := strings.Join(update.Risks, "\n")
			if _, exists := groups[key]; !exists {
				groups[key] = len(doc.ConditionalEdges)
				doc.ConditionalEdges = append(doc.ConditionalEdges, conditionalEdge{Risks: risksOf(release.Graph, update)})
			}
			group := &doc.ConditionalEdges[groups[key]]
			group.Edges = append(group.Edges, versionPair{update.From, release.Version})
		}
	}
	return doc
}

func risksOf(node resolve.GraphNode, update resolve.Update) []resolve.Risk {
	var risks []resolve.Risk
	for _, name := range update.Risks {
		risks = append(risks, node.Risk(name))
	}
	return risks
}

func nodesOf(releases []resolve.LockedRelease) []documentNode {
	nodes := map[string]documentNode{}
	for _, release := range releases {
		for _, update := range release.Graph.Updates {
			nodes[update.From] = newNode(update.From, update.Image.String(), release.Architecture)
		}
	}
	for _, release := range releases {
		node := newNode(release.Version, release.Image.String(), release.Architecture)
		node.Metadata[channelsKey] = strings.Join(release.Graph.Channels, ",")
		if release.Graph.URL != "" {
			node.Metadata[urlKey] = release.Graph.URL
		}
		nodes[release.Version] = node
	}
	return slices.SortedFunc(maps.Values(nodes), func(a, b documentNode) int {
		return resolve.CompareVersions(a.Version, b.Version)
	})
}

func newNode(version, payload, architecture string) documentNode {
	node := documentNode{Version: version, Payload: payload, Metadata: map[string]any{}}
	if architecture == resolve.MultiArchitecture { // the cluster-version operator refuses any other value
		node.Metadata[architectureKey] = architecture
	}
	return node
}

// WithVersion returns a static graph that has the version which a cluster runs.
// The cluster then reports that it has no updates, and not that its version is unknown.
func WithVersion(data []byte, version, architecture string) ([]byte, error) {
	var doc document
	if err := json.Unmarshal(data, &doc); err != nil {
		return nil, err
	}
	if !IsVersion(version) || slices.ContainsFunc(doc.Nodes, func(n documentNode) bool { return n.Version == version }) {
		return data, nil
	}
	doc.Nodes = append(doc.Nodes, newNode(version, "", architecture))
	return json.Marshal(doc)
}
