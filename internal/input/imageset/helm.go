package imageset

import (
	"context"
	"fmt"

	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/fetched"
	"github.com/pinmirror/pinmirror/internal/input/helm"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
)

// chartsInFlight bounds memory. The registry client and the pool of renderers set the pace.
const chartsInFlight = 8

// wantedChart is in a repository, or at a path. With a repository and no name, it stands for all charts there.
type wantedChart struct {
	at         *document.Node
	source     chart.Source
	path       string
	imagePaths []*document.Node
	only       resolve.PlatformSet
}

func (c *config) charts(parent *document.Node, path string) (charts []wantedChart) {
	path += ".helm"
	section := c.fields(parent.GetFold("helm"), path, "repositories", "local")
	newChart := func(item *document.Node, path string) wantedChart {
		return wantedChart{at: item, imagePaths: c.imagePaths(item), only: c.platforms(item, path+"[]")}
	}
	for _, repository := range c.list(section, path+".repositories", "url", "name", "charts") {
		url := c.text(repository, "url")
		if repository.GetFold("charts").IsNull() {
			charts = append(charts, wantedChart{at: repository, source: chart.Source{Repository: url}})
		}
		listed := path + ".repositories[].charts"
		for _, item := range c.list(repository, listed, "name", "version", "path", "imagePaths", "platforms") {
			wanted := newChart(item, listed)
			wanted.source = chart.Source{Repository: url, Name: c.text(item, "name"), Version: c.text(item, "version")}
			charts = append(charts, wanted)
		}
	}
	for _, item := range c.list(section, path+".local", "path", "name", "version", "imagePaths", "platforms") {
		wanted := newChart(item, path+".local")
		wanted.path = item.GetFold("path").Text()
		charts = append(charts, wanted)
	}
	return charts
}

func (r *Reader) scanCharts(ctx context.Context, scanner *scan.Scanner, charts []wantedChart) (all scan.Batch) {
	for _, found := range parallel.Map(chartsInFlight, charts, func(wanted wantedChart) scan.Batch {
		if wanted.path == "" && wanted.source.Name == "" {
			return r.scanRepository(ctx, scanner, wanted)
		}
		return r.scanChart(ctx, scanner, wanted)
	}) {
		all.Add(found)
	}
	return all
}

// scanRepository takes every version of every chart, as oc-mirror does.
func (r *Reader) scanRepository(ctx context.Context, scanner *scan.Scanner, repository wantedChart) scan.Batch {
	store, err := r.Charts()
	var sources []chart.Source
	if err == nil {
		sources, err = store.List(ctx, repository.source.Repository)
	}
	if err != nil {
		return scan.Failed(problemAt(repository.at, fmt.Errorf("the repository's charts cannot be listed: %w", err)))
	}
	charts := make([]wantedChart, len(sources))
	for i, source := range sources {
		charts[i] = wantedChart{at: repository.at, source: source}
	}
	return r.scanCharts(ctx, scanner, charts)
}

// scanChart returns a chart, and its images with its own values. As in oc-mirror, the chart is not edited.
func (r *Reader) scanChart(ctx context.Context, scanner *scan.Scanner, wanted wantedChart) scan.Batch {
	options := r.Cluster
	options.File = wanted.at.File().Name
	options.Line = wanted.at.Line()
	loaded, err := r.load(ctx, wanted)
	if err != nil {
		return scan.Failed(problemAt(wanted.at, err))
	}
	found := helm.Scan(ctx, scanner, loaded, options)
	if len(wanted.imagePaths) > 0 && found.Problems.Err() == nil {
		found.Add(scanPaths(ctx, scanner, loaded, options, wanted.imagePaths, found.Sites))
	}
	at := fetched.PlaceOf(wanted.at)
	found.Add(fetched.Dependencies(loaded, at))
	found.Add(fetched.Use{At: at, By: "ImageSetConfiguration", Origin: loaded.Origin}.Sites())
	for _, site := range found.Sites {
		site.MarkUnwritten()
		site.SetTarget(resolve.Target{Only: wanted.only})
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
