package render

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	helm "helm.sh/helm/v4/pkg/chart/v2"
)

// Output names what one template renders in one scenario.
type Output struct {
	Template string // Helm's name for it
	Scenario scenario
}

// Manifests holds the text of each output.
type Manifests map[Output]string

// Outputs returns the keys in order, those of the plain install first.
func (m Manifests) Outputs() []Output {
	return slices.SortedFunc(maps.Keys(m), func(a, b Output) int {
		return cmp.Or(a.Scenario.compare(b.Scenario), cmp.Compare(a.Template, b.Template))
	})
}

// EqualIn reports whether m has in scenario s only what other has in scenario t.
func (m Manifests) EqualIn(s scenario, other Manifests, t scenario) bool {
	for out, text := range m {
		if out.Scenario == s && text != other[Output{out.Template, t}] {
			return false
		}
	}
	return true
}

// Variant is a way to render a release other than as it is.
type Variant struct {
	Values  []Setting
	Files   map[*common.File]string // new text for files of the chart
	Schemas []SchemaCheck
	// Lenient ignores fail and required, with which charts refuse the names that a probe makes up.
	Lenient bool
}

// Setting gives one value.
type Setting struct {
	Path  Path
	Value any
}

// Render returns the manifests of a release in all its scenarios: templates, hooks, tests and crds.
func (r *Release) Render(v Variant) (Manifests, error) {
	all := Manifests{}
	for _, s := range r.Scenarios {
		rendered, err := r.renderIn(s, v)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, rendered)
	}
	return all, nil
}

// Probe renders a variant only to see where its values end up. It returns nil if the render fails.
func (r *Release) Probe(v Variant) Manifests {
	v.Lenient = true
	rendered, _ := r.Render(v)
	return rendered
}

func (r *Release) renderIn(s scenario, v Variant) (Manifests, error) {
	if r.Aborted != nil {
		return nil, r.Aborted
	}
	texts := map[*common.File]string{}
	maps.Copy(texts, v.Files)
	for _, file := range r.omitted[s] {
		texts[file] = ""
	}
	request, err := r.request(filesOf(r.tree, texts), s, v)
	if err != nil {
		return nil, err
	}
	r.Renders++
	reply, err := run(r.ctx, request)
	r.calledLookup[s] = r.calledLookup[s] || reply.CalledLookup
	if errors.As(err, new(abortedError)) {
		r.Aborted = err
	}
	if err != nil {
		return nil, err
	}
	all := Manifests{}
	for name, text := range reply.Rendered {
		if r.WithoutTests {
			text = withoutTests(text)
		}
		if !strings.HasSuffix(name, "NOTES.txt") {
			all[Output{name, s}] = asStream(text)
		}
	}
	if s == (scenario{}) { // they are the same in the others
		for _, crd := range request.Chart.chart().CRDObjects() {
			all[Output{Template: filepath.ToSlash(crd.Filename)}] = asStream(string(crd.File.Data))
		}
	}
	return all, nil
}

func (r *Release) request(files chartFiles, s scenario, v Variant) (renderRequest, error) {
	options := common.ReleaseOptions{
		Name: r.Name, Namespace: r.Namespace, Revision: s.upgrades + 1,
		IsInstall: s.upgrades == 0, IsUpgrade: s.upgrades > 0,
	}
	capabilities := r.capabilities.Copy()
	if s.OpenShift {
		capabilities.APIVersions = slices.Concat(capabilities.APIVersions, r.OpenShiftAPIs)
	}
	given := r.override(r.given, v.Values)
	top, err := util.ToRenderValuesWithSchemaValidation(r.tree, given, options, capabilities, true)
	if err != nil {
		return renderRequest{}, err
	}
	values, _ := top["Values"].(common.Values)
	for _, check := range v.Schemas {
		if err := check(values); err != nil {
			return renderRequest{}, err
		}
	}
	release, _ := top["Release"].(map[string]any)
	return renderRequest{
		Chart: files, Values: values, Release: release, Capabilities: capabilities, Now: startTime(),
		// Many charts refuse an upgrade when lookup does not find their passwords.
		Lenient: v.Lenient || s != scenario{}, Lookup: s.Lookup,
	}, nil
}

// filesOf returns a chart tree for a worker, in which some files have other text.
func filesOf(c *helm.Chart, texts map[*common.File]string) chartFiles {
	replace := func(files []*common.File) (replaced []*common.File) {
		for _, file := range files {
			if text, ok := texts[file]; ok {
				file = &common.File{Name: file.Name, Data: []byte(text)}
			}
			replaced = append(replaced, file)
		}
		return replaced
	}
	files := chartFiles{Metadata: c.Metadata, Templates: replace(c.Templates), Files: replace(c.Files)}
	for _, sub := range c.Dependencies() {
		files.Subcharts = append(files.Subcharts, filesOf(sub, texts))
	}
	return files
}

// allCharts returns a chart and its subcharts at every depth.
func allCharts(c *helm.Chart) []*helm.Chart {
	charts := []*helm.Chart{c}
	for _, sub := range c.Dependencies() {
		charts = append(charts, allCharts(sub)...)
	}
	return charts
}

// override returns values with settings applied. A setting inside a list brings the rest of that list along.
func (r *Release) override(values map[string]any, settings []Setting) map[string]any {
	top := map[string]any{}
	maps.Copy(top, values)
	set := func(p Path, value any) { // the top is copied only once, since it may have very many keys
		key, _ := p[0].(string)
		top[key] = p[1:].With(top[key], value)
	}
	for _, s := range settings {
		if _, found := s.Path.UpToList().Lookup(top); !found {
			list, _ := s.Path.UpToList().Lookup(r.Values)
			set(s.Path.UpToList(), list)
		}
		set(s.Path, s.Value)
	}
	return top
}

// asStream returns a template's output as well-formed YAML documents. Helm splits it at
// each --- and trims the start of each part, so charts may have stray white space there.
func asStream(text string) string {
	var stream strings.Builder
	for part := range strings.SplitSeq("\n"+strings.TrimSpace(text), "\n---") {
		if part = strings.TrimSpace(part); part != "" {
			stream.WriteString("---\n" + part + "\n")
		}
	}
	return stream.String()
}
