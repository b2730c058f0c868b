package flux

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/fetched"
	"github.com/pinmirror/pinmirror/internal/input/gitops"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
)

func (o object) readHelmRelease(ctx context.Context, scanner *scan.Scanner) {
	template := o.Spec("chart", "spec")
	if reference := o.Spec("chartRef"); reference.Get("kind").Text() == "HelmChart" {
		template = o.follow(reference).Get("spec")
	}
	c, from, err := o.loadChart(ctx, template)
	var use *fetched.Use
	if c != nil {
		use = o.useOf(c.Origin)
	}
	var options render.Options
	if err == nil {
		options, err = o.options(ctx, c, template)
	}
	if err == nil && len(valuesFilesOf(template)) > 0 {
		c = c.WithoutValues() // those files take the place of values.yaml
	}
	o.Found.Add(o.Scan(ctx, scanner, gitops.Release{
		At: o.Place(), Kind: "HelmRelease", Name: cmp.Or(from.Name, o.Name()),
		Chart: c, Version: from.Version, VersionField: "the version", Options: options, Use: use,
		ScanValues: func() scan.Batch { return o.scanValues(scanner) },
	}, err))
	o.scanPostRenderers(scanner, options.Renames)
}

// useOf returns nil for a chart that is in Git, or whose site is that of an OCIRepository or a HelmChart.
func (o object) useOf(origin chart.Origin) *fetched.Use {
	reference := cmp.Or(o.Spec("chart", "spec", "sourceRef"), o.Spec("chartRef"))
	switch source := o.follow(reference); {
	case source == nil && origin.ToCopy:
		return new(o.unknownUse())
	case gitops.TypeOf(source) == helmRepository:
		return new(o.chartUse(source, origin, "chart", "spec"))
	}
	return nil
}

// loadChart returns the release's chart, and the name and version by which it is asked for.
func (o object) loadChart(ctx context.Context, template *document.Node) (*chart.Chart, chart.Source, error) {
	reference := cmp.Or(template.Get("sourceRef"), o.Spec("chartRef"))
	if reference == nil {
		const why = "it names no source for its chart, and no kustomization adds one"
		return nil, chart.Source{}, scan.Undeployable(gitops.NotAmongInputsError(why))
	}
	source := o.follow(reference).Get("spec")
	from := chart.Source{
		Repository: source.Get("url").Text(),
		Name:       template.Get("chart").Text(),
		Version:    template.Get("version").Text(),
	}
	switch reference.Get("kind").Text() {
	case "HelmRepository":
	case "OCIRepository":
		from = chart.Source{Name: reference.Get("name").Text()}
		if source != nil {
			from = artifactOf(source)
		}
	default:
		c, err := o.chartInFolder(ctx, reference, from.Name)
		if err == nil {
			from.Version = c.Version()
		}
		return c, from, err
	}
	if source == nil && o.Charts.Copy(from) == nil {
		return nil, from, gitops.NoLocalCopy(describe(reference) + " is not among the inputs")
	}
	c, err := o.Charts.Get(ctx, from)
	return c, from, err
}

// options returns the arguments with which helm-controller installs the chart.
func (o object) options(ctx context.Context, c *chart.Chart, template *document.Node) (render.Options, error) {
	files, err := o.valuesFiles(ctx, c, template)
	if err != nil {
		return render.Options{}, err
	}
	inline, pins, err := o.layersOf()
	if err != nil {
		return render.Options{}, err
	}
	below, above, err := o.valuesFrom()
	if err != nil {
		return render.Options{}, err
	}
	target := o.Spec("targetNamespace").Text()
	return render.Options{
		Name:         cmp.Or(o.Spec("releaseName").Text(), strings.TrimPrefix(target+"-"+o.Name(), "-")),
		Namespace:    cmp.Or(target, o.Namespace()),
		Renames:      renames(o.WrittenSpec("postRenderers")),
		Layers:       slices.Concat(files, below, inline, above),
		Pins:         pins,
		WithoutTests: cmp.Or(o.Spec("test", "enable").Text(), "false") == "false",
	}, nil
}
