package imageset

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/jsonpath"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// imagePaths returns the JSONPath templates of a chart's entry.
func (c *config) imagePaths(entry *document.Node) []*document.Node {
	list := entry.GetFold("imagePaths")
	if !list.IsNull() && !list.Is(document.Sequence) {
		c.fail(list, "imagePaths must be a list", "")
	}
	for _, path := range list.Items() {
		if err := jsonpath.New("").Parse(path.Text()); err != nil || !strings.Contains(path.Text(), "{") {
			c.fail(path, "imagePaths[] must be a JSONPath in quotes and braces, such as '{.spec.image}'", "")
		}
	}
	return list.Items()
}

// scanPaths returns the images that paths find in a chart's objects, beyond the known ones.
// A path may also match other text, such as the value of every variable, and that is left out.
func scanPaths(
	ctx context.Context, scanner *scan.Scanner, c *chart.Chart, options render.Options,
	paths []*document.Node, known []*scan.Site,
) (found scan.Batch) {
	objects, err := renderObjects(ctx, c, options)
	if err != nil {
		err = fmt.Errorf("imagePaths cannot be read from the chart %s: %w", c.Name(), err)
		return scan.Failed(problemAt(paths[0], err))
	}
	for _, path := range paths {
		words, err := wordsAt(path.Text(), objects)
		if err != nil {
			err = fmt.Errorf("it does not fit the chart %s: %w", c.Name(), err)
			found.Problems = append(found.Problems, problemAt(path, err))
		}
		for _, word := range words {
			site := &scan.Site{
				File: path.File().Name, Line: path.Line(), Rule: "image-path",
				Text: strings.TrimPrefix(word, "docker://"), Certainty: scan.Named, Form: scan.Unwritten,
			}
			scanner.Classify(site)
			isKnown := func(other *scan.Site) bool {
				return other.Ref == site.Ref && !other.IsSkipped() && other.Certainty != scan.Likely
			}
			if (site.Ref.Tag != "" || site.Ref.Pinned()) && !slices.ContainsFunc(known, isKnown) {
				found.Sites = append(found.Sites, site)
			}
		}
	}
	return found
}

func problemAt(at *document.Node, err error) scan.Problem {
	return scan.Problem{File: at.File().Name, Line: at.Line(), Cause: err.Error(), Err: err}
}

func renderObjects(ctx context.Context, c *chart.Chart, options render.Options) (objects []any, err error) {
	release, err := render.New(ctx, c, options)
	if err != nil {
		return nil, err
	}
	for _, out := range release.Baseline.Outputs() {
		documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(release.Baseline[out]))
		for {
			var object any
			if err := documents.Decode(&object); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, fmt.Errorf("%s: %w", out.Template, err)
			}
			if object != nil {
				objects = append(objects, object)
			}
		}
	}
	return objects, nil
}

// wordsAt returns the distinct words that a JSONPath prints for some objects.
func wordsAt(path string, objects []any) ([]string, error) {
	var printed strings.Builder
	for _, object := range objects {
		finder := jsonpath.New("").AllowMissingKeys(true) // a finder that has run a range cannot run again
		if err := errors.Join(finder.Parse(path), finder.Execute(&printed, object)); err != nil {
			return nil, err
		}
		printed.WriteByte(' ')
	}
	return slices.Compact(slices.Sorted(strings.FieldsSeq(printed.String()))), nil
}
