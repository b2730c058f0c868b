package flux

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/gitops"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
)

func valuesFilesOf(template *document.Node) []*document.Node {
	files := template.Get("valuesFiles").Items()
	if older := template.Get("valuesFile"); older.Text() != "" {
		return append([]*document.Node{older}, files...)
	}
	return files
}

// valuesFiles returns a layer for each of a chart template's values files.
func (o object) valuesFiles(ctx context.Context, c *chart.Chart, template *document.Node) ([]*render.Layer, error) {
	file := gitops.File{Chart: c, ChartPath: "."}
	if reference := template.Get("sourceRef"); reference.Get("kind").Text() != "HelmRepository" {
		// In Git and in a bucket, paths start at the root.
		file.ChartPath = path.Join(".", template.Get("chart").Text())
		file.Git, _ = o.repository(ctx, reference)
	}
	var files []gitops.File
	for _, entry := range valuesFilesOf(template) {
		file.Name = path.Join(".", entry.Text())
		files = append(files, file)
	}
	return gitops.ReadValues(files, template.Get("ignoreMissingValuesFiles").Text() == "true")
}

// valuesFrom returns the layers that come before the release's own values,
// and those with a targetPath, which come after.
func (o object) valuesFrom() (below, above []*render.Layer, err error) {
	for _, reference := range o.Spec("valuesFrom").Items() {
		name := describe(reference)
		target := reference.Get("targetPath").Text()
		value := o.follow(reference).Get("data", cmp.Or(reference.Get("valuesKey").Text(), "values.yaml"))
		text := value.Text()
		switch secret := reference.Get("kind").Text() == "Secret"; {
		case secret && target != "" && !mayAffectImage(target):
			text = "secret" // for a chart that requires one
		case secret:
			o.ReportUnread(name, gitops.SecretNotRead)
			continue
		case value == nil:
			if reference.Get("optional").Text() != "true" {
				o.ReportUnread(name, "the chart is rendered without these values, which are not among the inputs")
			}
			continue
		}
		var layer *render.Layer
		if target == "" {
			layer, err = render.ReadOnlyValues(name, []byte(text))
			below = append(below, layer)
			o.Found.ValuesTexts = append(o.Found.ValuesTexts, text)
		} else {
			layer, err = render.Assign(name, assignment(target, text, reference.Get("literal").Text() == "true"))
			above = append(above, layer)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s does not hold values that Helm can read", name)
		}
	}
	return below, above, nil
}

// assignment sets a targetPath. Flux takes a value in quotes for a string.
func assignment(target, value string, literal bool) render.Assignment {
	quoted := !literal && len(value) > 1 && strings.ContainsAny(value[:1], `'"`) &&
		strings.HasSuffix(value, value[:1])
	if quoted {
		value = strings.Trim(value, `'"`)
	}
	return render.Assignment{Text: target + "=" + value, AsString: quoted, Literal: literal}
}

func mayAffectImage(target string) bool {
	target = strings.ToLower(target)
	last := target[strings.LastIndexByte(target, '.')+1:]
	return slices.ContainsFunc([]string{"image", "repository", "registry", "tag", "version", "digest", "enabled"},
		func(end string) bool { return strings.HasSuffix(last, end) })
}

// layersOf returns a layer of spec.values for each part of the object, and the one that takes
// pins. What kustomize changes in other ways is a last layer, which cannot be written.
func (o object) layersOf() (layers []*render.Layer, pins *render.Layer, err error) {
	built, err := gitops.InMapping(o.Node, render.Path{"spec", "values"})
	if err != nil {
		return nil, nil, err
	}
	for _, part := range o.Parts {
		if pins, err = gitops.InMapping(part, render.Path{"spec", "values"}); err != nil {
			return nil, nil, err
		}
		if o.Remote.Holds(part.File().Name) && part != o.Place() {
			pins = pins.ReadOnly() // so that the user's own patch takes the pins
		}
		layers = append(layers, pins)
	}
	written, _ := render.Merge(layers) // only assignments fail
	if rest, complete := difference(written, built.Values); complete && pins != nil {
		return append(layers, &render.Layer{Name: "a kustomization's patch", Values: rest}), pins, nil
	}
	o.Parts = nil
	return []*render.Layer{built}, built, nil
}

// difference returns the values that turn have into want. It fails if one would have to be taken away.
func difference(have, want map[string]any) (rest map[string]any, ok bool) {
	for key, value := range have {
		if _, kept := want[key]; !kept && value != nil {
			return nil, false
		}
	}
	rest = map[string]any{}
	for key, value := range want {
		old, wasMap := have[key].(map[string]any)
		table, isMap := value.(map[string]any)
		switch {
		case reflect.DeepEqual(have[key], value):
		case wasMap && isMap:
			if rest[key], ok = difference(old, table); !ok {
				return nil, false
			}
		default:
			rest[key] = value
		}
	}
	return rest, true
}

// scanValues returns the references in the release's values, for when its chart is not available.
// Each is taken from the last part that has it at the same path, since a file can take its pin and a build cannot.
func (o object) scanValues(scanner *scan.Scanner) scan.Batch {
	deployed := o.WrittenSpec("values")
	found := gitops.ScanValuesWithoutChart(scanner, deployed)
	var written []*scan.Site
	for _, part := range slices.Backward(o.Parts) {
		values := part.Get("spec", "values")
		deployedAs := map[*document.Node]*document.Node{}
		pairNodes(deployedAs, values, deployed)
		open := slices.Clone(found.Sites)
		for _, site := range gitops.ScanValuesWithoutChart(scanner, values).Sites {
			same := func(other *scan.Site) bool {
				return other.Text == site.Text && other.Span.Node != nil && site.Span.Node != nil &&
					other.Span.Node.Outermost() == deployedAs[site.Span.Node.Outermost()]
			}
			if slices.ContainsFunc(open, same) {
				written = append(written, site)
				found.Sites = slices.DeleteFunc(found.Sites, same)
			}
		}
	}
	found.Sites = append(found.Sites, written...)
	return found
}

// pairNodes maps each node under a to the one at the same path under b.
func pairNodes(pairs map[*document.Node]*document.Node, a, b *document.Node) {
	pairs[a.Resolved()] = b.Resolved()
	for key, value := range a.Entries() {
		pairNodes(pairs, value, b.Get(key))
	}
	for i, item := range a.Items() {
		pairNodes(pairs, item, render.Path{i}.Node(b))
	}
}
