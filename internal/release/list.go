package release

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/pinmirror/pinmirror/resolve"
)

// ChannelSummary is a channel of OpenShift, over all architectures.
type ChannelSummary struct {
	Name     string `json:"name"`
	Releases int    `json:"releases"`
	Oldest   string `json:"oldest"`
	Newest   string `json:"newest"`
}

// Channels returns those that have a release, by series and name. Only the graph's data lists them.
func (s *Services) Channels(ctx context.Context) ([]ChannelSummary, error) {
	files, err := s.graphData(ctx, false)
	if err != nil {
		return nil, err
	}
	summaries := []ChannelSummary{}
	for name, file := range files {
		if path.Dir(name) != "channels" || path.Ext(name) != ".yaml" {
			continue
		}
		summary, err := summarize(file)
		if err != nil {
			return nil, fmt.Errorf("reading %s of the graph's data: %w", name, err)
		}
		if summary.Releases > 0 {
			summaries = append(summaries, summary)
		}
	}
	series := func(c ChannelSummary) string { return c.Name[strings.LastIndexByte(c.Name, '-')+1:] }
	slices.SortFunc(summaries, func(a, b ChannelSummary) int {
		return cmp.Or(resolve.CompareVersions(series(a), series(b)), cmp.Compare(a.Name, b.Name))
	})
	return summaries, nil
}

func summarize(file []byte) (ChannelSummary, error) {
	var channel struct {
		Name     string
		Versions []string
	}
	if err := yaml.Unmarshal(file, &channel); err != nil || len(channel.Versions) == 0 {
		return ChannelSummary{}, err
	}
	versions := channel.Versions
	for i, version := range versions {
		versions[i], _, _ = strings.Cut(version, "+") // which names an architecture
	}
	slices.SortFunc(versions, resolve.CompareVersions)
	versions = slices.Compact(versions)
	return ChannelSummary{channel.Name, len(versions), versions[0], versions[len(versions)-1]}, nil
}
