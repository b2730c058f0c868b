package helm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/input/fetched"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/input/oci"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// Reader reads the charts that a walk meets. It claims a chart's own files
// and leaves the rest of its folder, which may hold plain manifests, to the walk.
type Reader struct {
	Store *chart.Store
	// Flags apply to every chart.
	Flags Settings
	// Releases apply to one chart each. A chart with several is read once for each.
	Releases []Settings

	folders memo.Map[string, string] // the chart that each folder is in
	leads   memo.Map[string, string] // the claimed path that stands for each chart, by the chart's real path
	claims  memo.Map[string, claim]  // by that path
	pinned  memo.Map[string, string] // the chart that has the pins file
	named   sync.Map                 // the real paths of the charts whose folders are named as inputs
}

// claim is a chart that is to be read.
type claim struct {
	chart string
	named bool
}

// ClaimsPath reports whether a path is a packaged chart, a part of a chart, or a values file.
func (r *Reader) ClaimsPath(path string, isDir, named bool) bool {
	dir := r.chartAbove(path)
	inChart := dir != "" && isOwnFile(dir, path, isDir)
	switch {
	case named && isDir && isChart(path): // even a subchart stands alone when it is named
		remember(&r.folders, path, path)
		r.named.Store(fspath.Real(path), true)
		return false
	case !isDir && isArchive(path) && (named || !inChart):
		r.claim(path, claim{path, named})
		return true
	case !isDir && r.isValuesFile(path) && filepath.Base(path) != chart.MetadataFile:
		return true
	case inChart && (named || path == filepath.Join(dir, chart.MetadataFile)):
		r.claim(path, claim{dir, named})
	}
	return inChart
}

// claim lets the first path that leads to a chart stand for it.
func (r *Reader) claim(path string, c claim) {
	// A copy is there for the Applications that name it, which have values of their own.
	isCopy := slices.ContainsFunc(r.Store.Copies, func(local *chart.Chart) bool { return sameFile(local.Path, c.chart) })
	_, isInput := r.named.Load(fspath.Real(c.chart))
	if (c.named || isInput || !isCopy) && remember(&r.leads, fspath.Real(c.chart), path) == path {
		remember(&r.claims, path, c)
	}
}

// remember returns the first value that was given for a key.
func remember[V any](m *memo.Map[string, V], key string, value V) V {
	first, _ := m.Do(key, func() (V, error) { return value, nil })
	return first
}

// chartAbove returns the nearest folder above path that is a chart and no subchart, if any.
func (r *Reader) chartAbove(path string) string {
	dir := filepath.Dir(path)
	if dir == path || filepath.Base(path) == ".." {
		return ""
	}
	found, _ := r.folders.Do(dir, func() (string, error) {
		above := r.chartAbove(dir)
		if isChart(dir) && (above == "" || !isOwnFile(above, dir, true)) {
			return dir, nil
		}
		return above, nil
	})
	return found
}

func isChart(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, chart.MetadataFile))
	return err == nil && info.Mode().IsRegular()
}

func isArchive(path string) bool { return render.EndsWith(path, ".tgz", ".tar.gz") }

// isOwnFile tells what belongs to the chart in dir from the manifests and packages that only lie beside it.
func isOwnFile(dir, path string, isDir bool) bool {
	inside, _ := filepath.Rel(dir, path)
	top, _, _ := strings.Cut(filepath.ToSlash(inside), "/")
	if top == "charts" || slices.Contains(render.SourceFolders, top) {
		return true
	}
	isKustomization := strings.HasPrefix(strings.ToLower(filepath.Base(path)), "kustomization.")
	if isDir || isKustomization || !render.EndsWith(path, ".yaml", ".yml", ".json") {
		return false
	}
	data, _ := document.ReadFile(path)
	text := "\n" + string(chart.AsUTF8(data))
	return !strings.Contains(text, "\nkind:") && !strings.Contains(text, `"kind":`)
}

func (r *Reader) isValuesFile(path string) bool {
	names := append(slices.Clip(r.Flags.Values), r.Flags.PinsFile)
	for _, release := range r.Releases {
		names = append(names, release.Values...)
	}
	return slices.ContainsFunc(names, func(name string) bool { return name != "" && sameFile(name, path) })
}

func sameFile(a, b string) bool { return fspath.Real(a) == fspath.Real(b) }

// ReadPath scans a chart, when it is given the path that stands for that chart.
func (r *Reader) ReadPath(ctx context.Context, scanner *scan.Scanner, path string) scan.Batch {
	claimed := remember(&r.claims, path, claim{})
	if claimed.chart == "" {
		return scan.Batch{}
	}
	c, err := r.Store.Open(ctx, claimed.chart)
	switch {
	case err == chart.ErrNotChart && !claimed.named: //nolint:errorlint // it is wrapped if the archive is damaged
		return scan.Batch{}
	case errors.Is(err, chart.ErrNotChart) && !claimed.named:
		return scan.Failed(scan.ProblemOf(path, fmt.Errorf("the archive is skipped: %w", err), "").AsWarning())
	case errors.Is(err, oci.ErrOffline):
		return notScanned(path, err, "run 'helm dependency build'", advice.Chart.To("use a local copy", ""))
	case err != nil:
		return notScanned(path, err, "", advice.Exclude.To("leave the chart out", path))
	case c.IsLibrary():
		return scan.Batch{}
	}
	return r.scanReleases(ctx, scanner, c)
}

func notScanned(path string, err error, fix string, options ...advice.Advice) scan.Batch {
	problem := scan.Problem{File: path, Cause: "the chart is not scanned: " + err.Error(), Fix: fix, Err: err}
	return scan.Failed(problem.With(options...))
}

func (r *Reader) scanReleases(ctx context.Context, scanner *scan.Scanner, c *chart.Chart) (found scan.Batch) {
	if first := remember(&r.pinned, r.Flags.PinsFile, c.Path); r.Flags.PinsFile != "" && first != c.Path {
		err := errors.New("a pins file is for one chart, and " + first + " is another")
		return notScanned(c.Path, err, "name one chart at a time")
	}
	releases := slices.DeleteFunc(slices.Clone(r.Releases), func(s Settings) bool { return !sameFile(s.Chart, c.Path) })
	if len(releases) == 0 {
		releases = []Settings{{}}
	}
	for _, release := range releases {
		options, err := release.with(r.Flags).Load()
		if err != nil {
			found.Add(notScanned(c.Path, err, ""))
			continue
		}
		found.Add(Scan(ctx, scanner, c, options))
	}
	found.Add(fetched.Dependencies(c, scan.Place{File: c.Path}))
	found.Problems = append(found.Problems, r.unusedValues(c)...)
	return found
}

// unusedValues warns of values files beside a chart that no render took in.
func (r *Reader) unusedValues(c *chart.Chart) (warnings scan.Problems) {
	for _, file := range c.Helm.Files {
		isValues := strings.Contains(file.Name, "values") && !strings.Contains(file.Name, "/") &&
			render.EndsWith(file.Name, ".yaml", ".yml")
		if !c.Packed && isValues && len(r.Flags.Values) == 0 && !r.isValuesFile(c.PathOf(file.Name)) {
			warnings = append(warnings, scan.Problem{
				File: c.PathOf(file.Name), Warning: true,
				Cause: "the chart was not rendered with these values, which may change its images",
				Fix:   "list the file under charts in pinmirror.yaml",
			}.With(advice.Values.To("render with it in this run", c.PathOf(file.Name))))
		}
	}
	return warnings
}
