package kustomize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// release is an entry of helmCharts whose chart is available. A build treats its render as one more file.
type release struct {
	types.HelmChart
	folder      string
	pulled      *chart.Chart             // if the folder does not exist
	valuesFiles []string                 // valuesFile, if it is set, and then the additional ones
	rendered    memo.Map[string, []byte] // all builds share one render
}

// Charts returns the folders of the charts that the inputs' kustomizations render.
func (g *Graph) Charts() (folders []string) {
	for _, k := range g.inputs {
		for _, r := range k.releases {
			folders = append(folders, r.folder)
		}
	}
	return folders
}

// includeChart looks for a chart where kustomize does before it pulls one.
func (k *kustomization) includeChart(entry types.HelmChart) {
	home := cmp.Or(cmp.Or(k.spec.HelmGlobals, &types.HelmGlobals{}).ChartHome, types.HelmDefaultHome)
	if entry.Version != "" && entry.Repo != "" {
		home = filepath.Join(home, entry.Name+"-"+entry.Version)
	}
	r := &release{HelmChart: entry, folder: k.resolve(filepath.Join(home, entry.Name))}
	names := append([]string{entry.ValuesFile}, entry.AdditionalValuesFiles...)
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	if k.isComponent() { // it may be in no build
		k.notScanned(entry.Name, errors.New("kustomize runs helm for it"))
		return
	}
	if !slices.Equal(keep(names, k.isLocal), names) {
		return
	}
	for _, name := range append([]string{filepath.Join(home, entry.Name)}, names...) {
		if err := k.confine(name); err != nil {
			k.fail(entry.Name, err.Error())
		}
	}
	for _, name := range names {
		r.valuesFiles = append(r.valuesFiles, k.resolve(name))
	}
	if _, err := os.Stat(r.folder); err != nil {
		answer := fetched{err: errors.New("it names no repo, and " + filepath.ToSlash(home) + " has no copy")}
		if entry.Repo != "" {
			source := chart.Source{Repository: entry.Repo, Name: entry.Name, Version: entry.Version}
			answer = k.ask(request{chart: source}, entry.Name)
		}
		if answer.err != nil {
			k.notScanned(entry.Name, answer.err)
			return
		}
		r.pulled = answer.chart
	}
	k.releases = append(k.releases, r)
}

// isChartValue reports whether the scan found a site in the values of a release. The build shows its real image.
func (k *kustomization) isChartValue(site *scan.Site) bool {
	entries := k.root.GetFold("helmCharts").Items()
	return site.Span.Node != nil && slices.ContainsFunc(entries, func(entry *document.Node) bool {
		name := entry.GetFold("name")
		isRendered := slices.ContainsFunc(k.releases, func(r *release) bool { return r.Name == name.Text() })
		return isRendered && entry.Holds(site.Span.Node)
	})
}

func (r *release) chart(ctx context.Context, store *chart.Store) (*chart.Chart, error) {
	if r.pulled != nil {
		return r.pulled, nil
	}
	return store.Open(ctx, r.folder)
}

func (r *release) template(ctx context.Context, store *chart.Store) ([]byte, error) {
	var stream string
	c, err := r.chart(ctx, store)
	options := render.Options{
		Name: r.ReleaseName, Namespace: r.Namespace, KubeVersion: r.KubeVersion, APIVersions: r.ApiVersions,
	}
	if err == nil {
		options.Layers, err = r.layers(c)
	}
	if err == nil {
		stream, err = render.Template(ctx, c, options, r.IncludeCRDs)
	}
	if err != nil {
		return nil, fmt.Errorf("rendering the chart %s: %w", r.Name, err)
	}
	return []byte(strings.Join(keep(strings.SplitAfter(stream, "\n---\n"), r.prints), "")), nil
}

// layers orders the values as valuesMerge says.
func (r *release) layers(c *chart.Chart) (layers []*render.Layer, err error) {
	for _, name := range r.valuesFiles {
		layer, err := render.ReadValues(name)
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer)
	}
	inline := &render.Layer{Name: "valuesInline", Values: r.ValuesInline}
	if r.ValuesFile == "" {
		layers = slices.Insert(layers, 0, &render.Layer{Name: chart.ValuesFile, Values: c.Helm.Values})
	}
	switch {
	case len(r.ValuesInline) == 0:
		return layers, nil
	case r.ValuesMerge == "replace":
		return slices.Replace(layers, 0, 1, inline), nil
	case r.ValuesMerge == "merge":
		return slices.Insert(layers, 0, inline), nil
	}
	return slices.Insert(layers, 1, inline), nil
}

// prints reports whether skipHooks and skipTests leave an object in.
func (r *release) prints(object string) bool {
	if !strings.Contains(object, "helm.sh/hook") {
		return true
	}
	_, roots, _ := document.Parse("", []byte(object)) // the build reports any fault
	return !slices.ContainsFunc(roots, func(root *document.Node) bool {
		hook := root.Get("metadata", "annotations", "helm.sh/hook").Text()
		return hook != "" && r.SkipHooks || strings.Contains(hook, "test") && r.SkipTests
	})
}
