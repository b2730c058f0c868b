package imageset

import (
	"context"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/release"
	"github.com/pinmirror/pinmirror/internal/scan"
)

const deletionKind = "DeleteImageSetConfiguration"

// Deletion is what a DeleteImageSetConfiguration names.
type Deletion struct {
	Images    []*scan.Site
	Operators []catalog.Request
	Releases  []release.Request
}

// ReadDeletion reads a file of DeleteImageSetConfigurations. It uses the network only for charts.
// It does not look at apiVersion: only oc-mirror v2 has this kind, and its own examples give two versions.
func (r *Reader) ReadDeletion(ctx context.Context, name string) (Deletion, error) {
	data, err := document.ReadFile(name)
	var objects []*document.Node
	if err == nil {
		_, objects, err = document.Parse(name, data)
	}
	if err != nil {
		return Deletion{}, scan.ProblemOf(name, err, "")
	}
	var deletion Deletion
	var charts []wantedChart
	c := &config{}
	for _, object := range objects {
		if object.IsNull() {
			continue
		}
		if object.GetFold("kind").Text() != deletionKind {
			c.fail(object, "it is not a "+deletionKind, "", advice.Keep.To("protect the images that it names", name))
			continue
		}
		c.fields(object, "", "kind", "apiVersion", "delete")
		section := c.fields(object.GetFold("delete"), "delete",
			"platform", "operators", "additionalImages", "helm", "samples")
		deletion.Operators = append(deletion.Operators, c.operators(section, "delete", nil)...)
		deletion.Releases = append(deletion.Releases, c.releases(section, "delete", nil)...)
		c.additionalImages(new(scan.Scanner), section, "delete")
		charts = append(charts, c.charts(section, "delete")...)
	}
	if len(c.Problems) == 0 {
		c.Add(r.scanCharts(ctx, new(scan.Scanner), charts))
	}
	deletion.Images = c.Sites
	if len(c.Problems)+len(deletion.Images)+len(deletion.Operators)+len(deletion.Releases) == 0 {
		return deletion, scan.Problem{File: name, Cause: "it names nothing to delete"}
	}
	return deletion, c.Problems.Err()
}
