package imageset

import (
	"context"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/fetched"
	"github.com/pinmirror/pinmirror/internal/input/helm"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// wantedChart is in a repository, or at a path.
type wantedChart struct {
	at     *document.Node
	source chart.Source
	path   string
}

func (c *config) charts(mirror *document.Node) (charts []wantedChart) {
	section := c.fields(mirror.GetFold("helm"), "mirror.helm", "repositories", "local")
	for _, repository := range c.list(section, "mirror.helm.repositories", "url", "name", "charts") {
		if len(repository.GetFold("charts").Items()) == 0 {
			c.fail(repository, "mirror.helm.repositories[] without charts is not implemented",
				"list the charts that are needed")
		}
		for _, item := range c.list(repository, "mirror.helm.repositories[].charts", "name", "version") {
			source := chart.Source{
				Repository: c.text(repository, "url"), Name: c.text(item, "name"), Version: c.text(item, "version"),
			}
			charts = append(charts, wantedChart{at: item, source: source})
		}
	}
	for _, item := range c.list(section, "mirror.helm.local", "path", "name") {
		charts = append(charts, wantedChart{at: item, path: item.GetFold("path").Text()})
	}
	return charts
}

// scanChart returns a chart, and its images with its own values. As in oc-mirror, the chart is not edited.
func (r *Reader) scanChart(ctx context.Context, scanner *scan.Scanner, wanted wantedChart) scan.Batch {
	options := r.Cluster
	options.File = wanted.at.File().Name
	options.Line = wanted.at.Line()
	loaded, err := r.load(ctx, wanted)
	if err != nil {
		return scan.Failed(scan.Problem{File: options.File, Line: options.Line, Cause: err.Error(), Err: err})
	}
	found := helm.Scan(ctx, scanner, loaded, options)
	at := fetched.PlaceOf(wanted.at)
	found.Add(fetched.Dependencies(loaded, at))
	found.Add(fetched.Use{At: at, By: "ImageSetConfiguration", Origin: loaded.Origin}.Sites())
	for _, site := range found.Sites {
		site.MarkUnwritten()
	}
	return scan.Batch{Found: scan.Found{Sites: found.Sites, Problems: found.Problems}, Claimed: found.Claimed}
}

func (r *Reader) load(ctx context.Context, wanted wantedChart) (*chart.Chart, error) {
	store, err := r.Charts()
	if err != nil {
		return nil, err
	}
	if wanted.path != "" {
		return store.Open(ctx, wanted.path)
	}
	return store.Get(ctx, wanted.source)
}
