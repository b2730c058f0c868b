package operand

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/helm"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

const maxCharts = 128

// addCharts renders each chart with its default values, and returns the files that belong to none.
// The files of a chart that does not load are among those.
func (s *search) addCharts(ctx context.Context, files []file, program string) (rest []file, _ error) {
	folders := map[string][]file{}
	for _, f := range files {
		if path.Base(f.Name) == chart.MetadataFile {
			folders[path.Dir(f.Name)] = nil
		}
	}
	var archives []file
	for _, f := range files {
		switch dir := outermost(folders, f.Name); {
		case dir != "":
			folders[dir] = append(folders[dir], f)
		case isTarball(f.Data):
			archives = append(archives, f)
		default:
			rest = append(rest, f)
		}
	}
	maps.DeleteFunc(folders, func(_ string, own []file) bool { return len(own) == 0 }) // subcharts
	if len(archives)+len(folders) > maxCharts {
		return nil, fmt.Errorf("%w of %d charts", errPastLimit, maxCharts)
	}
	for _, f := range archives {
		if c, err := chart.LoadArchive(f.Name, bytes.NewReader(f.Data)); err == nil {
			s.addChart(ctx, c, shownName(program, f.Name), watchedValues(rest, f.Name))
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(folders)) {
		if c, err := loadChart(dir, folders[dir]); err == nil {
			s.addChart(ctx, c, shownName(program, dir), watchedValues(rest, dir))
		} else {
			rest = append(rest, folders[dir]...)
		}
	}
	return rest, ctx.Err()
}

func isTarball(data []byte) bool {
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		_, err = tar.NewReader(unzipped).Next()
	}
	return err == nil
}

// outermost returns the highest of some folders that is above a file, or "".
func outermost(folders map[string][]file, name string) (found string) {
	for dir := name; dir != "." && dir != ""; {
		dir = path.Dir(dir)
		if _, ok := folders[dir]; ok {
			found = dir
		}
	}
	return found
}

// loadChart goes through an archive, so that no name from the image reaches the disk.
func loadChart(dir string, files []file) (*chart.Chart, error) {
	var packed bytes.Buffer
	zipper, err := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	if err != nil {
		return nil, err
	}
	archive := tar.NewWriter(zipper)
	for _, f := range files {
		header := &tar.Header{Name: "chart/" + strings.TrimPrefix(f.Name, dir+"/"), Size: int64(len(f.Data))}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.Data); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(archive.Close(), zipper.Close()); err != nil {
		return nil, err
	}
	return chart.LoadArchive(dir, bytes.NewReader(packed.Bytes()))
}

func (s *search) addChart(ctx context.Context, c *chart.Chart, shown string, values []render.Assignment) {
	var options render.Options
	if layer, err := render.Assign("watches.yaml", values...); err == nil {
		options.Layers = []*render.Layer{layer}
	}
	scanner := s.newScanner()
	found := helm.Scan(ctx, scanner, c, options)
	known := len(s.uses)
	s.addSites(found.Sites, shown, resolve.EvidenceChart)
	// Such a chart needs values that only a custom resource gives, so its defaults are all that can be known.
	if found.Problems.Err() != nil || slices.ContainsFunc(found.Sites, (*scan.Site).IsUnknown) {
		s.addUnrendered(scanner, c.Helm, shown)
	}
	// A custom resource may turn the rest on.
	on := map[ref.Ref]bool{}
	for _, u := range s.uses[known:] {
		on[u.image] = true
		on[ref.Ref{Repo: u.image.Repo}] = true
	}
	known = len(s.uses)
	s.addTree(scanner, c.Instance(map[*common.File]*chart.Chart{}), shown)
	off := slices.DeleteFunc(s.uses[known:], func(u *use) bool {
		return on[u.image] || len(values) > 0 && on[ref.Ref{Repo: u.image.Repo}] // a default that is overridden
	})
	for _, u := range off {
		u.doubt = resolve.DoubtOff
	}
	s.uses = s.uses[:known+len(off)]
}

func (s *search) addTree(scanner *scan.Scanner, c *helmchart.Chart, shown string) {
	s.addUnrendered(scanner, c, shown)
	for _, subchart := range c.Dependencies() {
		s.addTree(scanner, subchart, shown)
	}
}

// addUnrendered adds what the values and the templates of a chart say in plain words.
func (s *search) addUnrendered(scanner *scan.Scanner, c *helmchart.Chart, shown string) {
	for _, f := range c.Raw {
		if f.Name != chart.ValuesFile {
			continue
		}
		if _, roots, _ := document.Parse(f.Name, f.Data); len(roots) > 0 {
			s.addSites(scanner.Values(roots[0]).Sites, shown, resolve.EvidenceChart)
		}
	}
	for _, f := range c.Templates {
		if isDeployed(f.Name) {
			s.addTemplate(string(f.Data), shown, resolve.EvidenceChart)
		}
	}
}

// watchedValues returns those that a Helm operator's watches.yaml sets for a chart, but for any from a variable.
func watchedValues(files []file, chartPath string) (values []render.Assignment) {
	for _, f := range files {
		if path.Base(f.Name) != "watches.yaml" {
			continue
		}
		_, roots, _ := document.Parse(f.Name, f.Data) // the operator would not start with a malformed one
		for _, root := range roots {
			for _, watch := range root.Items() {
				if path.Base(watch.Get("chart").Text()) != path.Base(chartPath) {
					continue
				}
				for key, value := range watch.Get("overrideValues").Entries() {
					if !strings.ContainsAny(value.Text(), "${") {
						values = append(values, render.Assignment{Text: key + "=" + value.Text()})
					}
				}
			}
		}
	}
	return values
}
