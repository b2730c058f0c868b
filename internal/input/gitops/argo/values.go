package argo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/gitops"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// options returns the arguments with which Argo CD runs helm template.
func (s source) options(c *chart.Chart) (render.Options, error) {
	o := render.Options{
		Name:         cmp.Or(s.text("helm", "releaseName"), literal(s.app.Get("metadata", "name"))),
		Namespace:    cmp.Or(s.text("helm", "namespace"), literal(s.app.Get("spec", "destination", "namespace"))),
		KubeVersion:  s.text("helm", "kubeVersion"),
		Line:         cmp.Or(s.Get("chart"), s.Node).Line(),
		WithoutTests: true,
	}
	for _, version := range s.Get("helm", "apiVersions").Items() {
		o.APIVersions = append(o.APIVersions, version.Text())
	}
	files, errFiles := s.valueFiles(c)
	values, errValues := s.values()
	parameters, errParameters := s.environment(c).parametersOf(s.Node)
	fromFiles, errFromFiles := s.fileParameters(c)
	o.Layers = slices.Concat(files, []*render.Layer{values, parameters}, fromFiles)
	o.Pins = values
	return o, cmp.Or(errFiles, errValues, errParameters, errFromFiles)
}

// literal returns a field's text, unless an ApplicationSet's generator fills it in.
func literal(n *document.Node) string {
	if strings.Contains(n.Text(), "{{") {
		return ""
	}
	return n.Text()
}

// values returns the layer of valuesObject or, if there is none, of values. Argo CD never reads both.
func (s source) values() (*render.Layer, error) {
	if s.Get("helm", "valuesObject").IsNull() && strings.TrimSpace(s.text("helm", "values")) != "" {
		return gitops.InText(s.Node, render.Path{"helm", "values"})
	}
	return gitops.InMapping(s.Node, render.Path{"helm", "valuesObject"})
}

// parametersOf returns the layer of a source's parameters, which Argo CD passes as --set.
func (env environment) parametersOf(s *document.Node) (*render.Layer, error) {
	var assignments []render.Assignment
	nodes := map[string]*document.Node{}
	for _, parameter := range s.Get("helm", "parameters").Items() {
		name, value := parameter.Get("name").Text(), parameter.Get("value")
		text, _ := env.expand(value.Text())
		assignments = append(assignments, render.Assignment{
			Text: name + "=" + gitops.EscapeCommas(text), AsString: parameter.Get("forceString").Text() == "true",
		})
		if text == value.Text() { // a pin must not replace a variable with its value
			nodes[name] = value
		}
	}
	layer, err := render.Assign(s.File().Name, assignments...)
	if err != nil {
		return nil, fmt.Errorf("reading the parameters: %w", err)
	}
	layer.Node = func(p render.Path) *document.Node { return nodes[p.String()] }
	gitops.PlaceIn(layer, s, env.parametersOf)
	return layer, nil
}

// scanValues returns the references in a source's values, for when its chart is not available.
func (s source) scanValues(scanner *scan.Scanner) (found scan.Batch) {
	if values, err := s.values(); err == nil {
		found = gitops.ScanValuesWithoutChart(scanner, values.Node(nil))
	}
	found.Sites = append(found.Sites, s.scanParameters(scanner)...)
	return found
}

// scanParameters scans the values that the parameters make, and moves each site to its parameter.
func (s source) scanParameters(scanner *scan.Scanner) (sites []*scan.Site) {
	layer, err := environment(nil).parametersOf(s.Node)
	if err != nil || len(layer.Values) == 0 {
		return nil
	}
	values, _ := json.Marshal(layer.Values) // plain data always encodes
	_, roots, _ := document.Parse("", values)
	parameters := s.Get("helm", "parameters").Items()
	for _, root := range roots {
		for _, site := range gitops.ScanValuesWithoutChart(scanner, root).Sites {
			for _, parameter := range parameters {
				if value := parameter.Get("value"); value != nil && value.Text() == site.Span.Node.Text() {
					span := scan.Span{Node: value, From: site.Span.From, To: site.Span.To}
					sites = append(sites, site.CopyTo(span, "argo-parameter"))
				}
			}
		}
	}
	slices.SortStableFunc(sites, func(a, b *scan.Site) int { return a.Line - b.Line })
	return slices.CompactFunc(sites, func(a, b *scan.Site) bool { return a.Span == b.Span && a.Text == b.Text })
}
