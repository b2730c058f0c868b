// Package k3s finds and pins the images of the HelmCharts of k3s and RKE2.
package k3s

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/fetched"
	"github.com/pinmirror/pinmirror/internal/input/gitops"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// Reader reads each HelmChart together with the HelmChartConfig of its name.
type Reader struct{ *gitops.Env }

// object is a HelmChart while it is read.
type object struct{ *gitops.Object }

// ClaimsObject reports whether an object is a HelmChart.
func (Reader) ClaimsObject(node *document.Node) bool {
	return gitops.TypeOf(node) == "HelmChart.helm.cattle.io"
}

// ReadObject returns the images that a HelmChart stands for.
func (r Reader) ReadObject(ctx context.Context, scanner *scan.Scanner, node *document.Node) scan.Batch {
	return r.ReadOnce(node, func() scan.Batch { return object{r.Open(node)}.read(ctx, scanner) })
}

func (o object) read(ctx context.Context, scanner *scan.Scanner) scan.Batch {
	release := gitops.Release{Kind: "HelmChart", ScanValues: func() (found scan.Batch) {
		layers, _ := layersOf(o.Inputs.Holder(o.Node, "spec"))
		for _, layer := range layers {
			found.Add(gitops.ScanValuesWithoutChart(scanner, layer.Node(nil)))
		}
		return found
	}}
	err := o.loadChart(ctx, &release)
	if err == nil {
		release.Options, err = o.options()
	}
	release.At = o.Place()
	o.Found.Add(o.Scan(ctx, scanner, release, err))
	if err == nil && release.Options.Pins.Reread == nil {
		for _, site := range o.Found.Sites {
			if !site.Kind.IsFetched() {
				site.MarkUnpinnable(`its HelmChart has no values to take a pin; add valuesContent: "{}"`)
			}
		}
	}
	return o.Found
}

// loadChart fills in the release's name, chart and version.
func (o object) loadChart(ctx context.Context, release *gitops.Release) error {
	if content := o.Spec("chartContent").Text(); content != "" {
		release.Name = o.Name()
		tgz, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(content), ""))
		if err != nil {
			return fmt.Errorf("chartContent is not base64: %w", err)
		}
		release.Chart, err = chart.LoadArchive(release.Name, bytes.NewReader(tgz))
		return err
	}
	from := o.source()
	release.Name = from.Name
	release.Version = from.Version
	release.VersionField = "the version"
	if from.Name == "" {
		release.Name = from.String()
		release.VersionField = ""
	}
	if from.Repository == "" && o.Charts.Copy(from) == nil {
		return gitops.NoLocalCopy("it names no repository")
	}
	var err error
	release.Chart, err = o.Charts.Get(ctx, from)
	if err == nil && !strings.Contains(o.Spec("chart").Text(), apiServer) {
		release.Use = new(o.use(release.Chart))
	}
	return err
}

// apiServer stands for the cluster's own address, at which k3s serves the charts that lie on its disk.
const apiServer = "%{KUBERNETES_API}%"

// use returns the site of the chart. The job adds repo with helm repo add, which takes no registry.
// So a relocated object has the whole address in chart.
func (o object) use(c *chart.Chart) fetched.Use {
	name := o.WrittenSpec("chart")
	fields := []*document.Node{name}
	repo := o.WrittenSpec("repo")
	if repo.Text() != "" {
		fields = append(fields, repo)
	}
	move := func(m *fetched.Move) error {
		if chart.IsArchiveURL(name.Text()) {
			m.Put(o.Inputs.Holder(o.Node, "spec", "chart").Get("spec"), "version", c.Version())
		}
		m.Set(name, "oci://"+m.To.String())
		m.Set(repo, "")
		m.WarnOfSettings(func(key string) *document.Node { return o.WrittenSpec(key) },
			"authSecret", "dockerRegistrySecret", "repoCA", "repoCAConfigMap")
		return nil
	}
	pinner := &fetched.Rewrite{Fields: func() []*document.Node { return fields }, Move: move}
	return fetched.Use{At: o.PlaceOf(name), By: "HelmChart", Origin: c.Origin, Pinner: pinner}
}

// source returns the chart that the object names.
func (o object) source() chart.Source {
	from := chart.Source{
		Repository: o.Spec("repo").Text(), Name: o.Spec("chart").Text(), Version: o.Spec("version").Text(),
	}
	switch {
	case strings.HasPrefix(from.Name, "oci://"):
		from.Repository, from.Name = path.Split(from.Name)
	case chart.IsArchiveURL(from.Name):
		return chart.Source{Repository: from.Name}
	case from.Repository == "": // an archive in the cluster, or a name in a repository that the cluster knows
		from.Name = path.Base(from.Name)
		for _, c := range o.Charts.Copies {
			if from.Name == c.Name()+"-"+c.Version()+".tgz" {
				return chart.Source{Name: c.Name(), Version: c.Version()}
			}
		}
	}
	return from
}

// options returns the arguments with which the controller's job runs helm.
// Pins go to the last values that are there.
func (o object) options() (options render.Options, err error) {
	options.Name = o.Name()
	options.Namespace = cmp.Or(o.Spec("targetNamespace").Text(), o.Namespace())
	written := o.Inputs.Holder(o.Node, "spec")
	if written == o.Node && !slices.Contains(o.Parts, written) {
		o.Parts = nil
	}
	if options.Layers, err = layersOf(written); err != nil {
		return options, err
	}
	options.Pins = &render.Layer{}
	if len(options.Layers) > 0 {
		options.Pins = options.Layers[len(options.Layers)-1]
	}
	config := o.Inputs.Find(o.Node, "HelmChartConfig", o.Namespace(), options.Name)
	overrides, err := layersOf(config)
	if err != nil {
		return options, err
	}
	for _, layer := range overrides {
		if config.File() == o.Node.File() && !slices.Contains(o.Parts, o.Node) { // a build, which is no file
			layer = &render.Layer{Name: "its HelmChartConfig", Values: layer.Values}
		} else {
			options.Pins = layer
		}
		options.Layers = append(options.Layers, layer)
	}
	o.Found.ValuesTexts = append(o.Found.ValuesTexts, config.Get("spec", "valuesContent").Text())
	secrets := slices.Concat(o.Spec("valuesSecrets").Items(), config.Get("spec", "valuesSecrets").Items())
	for _, secret := range secrets {
		o.ReportUnread("Secret/"+secret.Get("name").Text(), gitops.SecretNotRead)
	}
	var assignments []render.Assignment
	for key, value := range o.Spec("set").Entries() {
		typed := !value.IsString() || slices.Contains([]string{"true", "false", "null"}, strings.ToLower(value.Text()))
		assignments = append(assignments, render.Assignment{
			Text: key + "=" + gitops.EscapeCommas(value.Text()), AsString: !typed,
		})
	}
	set, err := render.Assign("spec.set", assignments...)
	options.Layers = append(options.Layers, set)
	return options, err
}

// layersOf returns the values of a HelmChart or a HelmChartConfig.
func layersOf(node *document.Node) (layers []*render.Layer, err error) {
	for _, form := range []struct {
		key  string
		read func(*document.Node, render.Path) (*render.Layer, error)
	}{{"valuesContent", gitops.InText}, {"values", gitops.InMapping}} {
		values := node.Get("spec", form.key)
		if values.Is(document.Mapping) || strings.TrimSpace(values.Text()) != "" {
			layer, err := form.read(node, render.Path{"spec", form.key})
			if err != nil {
				return nil, fmt.Errorf("reading %s: %w", form.key, err)
			}
			layers = append(layers, layer)
		}
	}
	return layers, nil
}
