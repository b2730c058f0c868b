// Package argo finds and pins the images of Argo CD Applications.
//
// An Application that names a chart stands for what that chart renders with the
// Application's values, and is pinned by adding to those values.
package argo

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/input/gitops"
	"github.com/pinmirror/pinmirror/internal/input/gitops/argo/appset"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// Reader reads Applications, and those that ApplicationSets generate.
type Reader struct {
	*gitops.Env
	sets memo.Map[*document.Node, *applicationSet]
}

// ClaimsObject reports whether an object is an Application or an ApplicationSet.
func (*Reader) ClaimsObject(object *document.Node) bool {
	kind := gitops.TypeOf(object)
	return kind == "Application.argoproj.io" || kind == "ApplicationSet.argoproj.io"
}

// source is one entry of an Application's source or sources.
type source struct {
	*document.Node                // where its settings are written
	built          *document.Node // the same, as it is deployed
	home           *document.Node // the Application in a file
	object         *document.Node // the Application, or the ApplicationSet
	app            *document.Node // the Application as it is deployed or generated, or the set's template
	at             render.Path    // from app to the source

	// repository returns the files of this source, or of one beside it.
	repository func(of source) gitops.Git

	// These are set if an ApplicationSet generates the Application.
	generated *appset.Application
	template  *document.Node // the source in the set's template, if that has it
}

func sourcesOf(object *document.Node) (sources []source) {
	app := cmp.Or(object.Get("spec", "template"), object)
	var paths []render.Path
	for i := range app.Get("spec", "sources").Items() {
		paths = append(paths, render.Path{"spec", "sources", i})
	}
	for _, single := range []render.Path{{"spec", "sourceHydrator", "drySource"}, {"spec", "source"}} {
		if paths == nil && single.Node(app).Is(document.Mapping) { // Argo CD ignores it beside sources
			paths = []render.Path{single}
		}
	}
	for _, at := range paths {
		n := at.Node(app)
		sources = append(sources, source{Node: n, built: n, home: object, object: object, app: app, at: at})
	}
	return sources
}

// sources returns those of an Application, or of all that an ApplicationSet generates.
func (r *Reader) sources(ctx context.Context, object *document.Node) (sources []source) {
	if object.Get("kind").Text() == setKind {
		return r.setOf(ctx, object).sources
	}
	for _, s := range sourcesOf(object) {
		sources = append(sources, r.withDownloads(ctx, r.written(s)))
	}
	return sources
}

func (s source) text(keys ...string) string { return s.built.Get(keys...).Text() }

func (s source) kind() string { return s.object.Get("kind").Text() }

func (s source) git() gitops.Git { return s.repository(s) }

// ReadObject returns the images of all an Application's sources.
func (r *Reader) ReadObject(ctx context.Context, scanner *scan.Scanner, object *document.Node) scan.Batch {
	return r.ReadOnce(object, func() (found scan.Batch) {
		if object.Get("kind").Text() == setKind {
			return r.readSet(ctx, scanner, r.setOf(ctx, object))
		}
		for _, s := range r.sources(ctx, object) {
			found.Add(s.overrides(scanner))
			found.Add(r.readSource(ctx, scanner, s))
		}
		return found
	})
}

// written finds the file that takes the pins of a source that kustomize has built: the last that has
// all its settings. The chart and its version stay those of the build.
func (r *Reader) written(s source) source {
	for _, part := range r.Inputs.Parts(s.object) {
		s.home = part
		for _, other := range sourcesOf(part) {
			differs := func(key string) bool { return !document.Equal(other.Get(key), s.built.Get(key)) }
			same := !slices.ContainsFunc(settingsKeys, differs)
			if same && (!differs("chart") && !differs("path") || len(sourcesOf(s.object)) == 1) {
				s.Node = other.Node
				if slices.Equal(other.at, s.at) { // a later source may have the same chart and settings
					break
				}
			}
		}
	}
	return s
}

// readSource renders the chart of a source. If it has none, the kustomize reader scans its folder.
func (r *Reader) readSource(ctx context.Context, scanner *scan.Scanner, s source) scan.Batch {
	c, err := r.chartOf(ctx, s)
	found := r.fetchedSites(ctx, s, c)
	if c == nil && err == nil {
		found.Add(r.readFolder(ctx, scanner, s))
	} else {
		found.Add(r.readChart(ctx, scanner, s, c, err))
	}
	return found
}

// readChart returns the images of a source's chart. err is the error of loading that.
func (r *Reader) readChart(ctx context.Context, scanner *scan.Scanner, s source, c *chart.Chart, err error) scan.Batch {
	from := s.published()
	release := gitops.Release{
		At: s.Node, Kind: s.kind(), Name: cmp.Or(from.Name, s.text("path")), Chart: c, Version: from.Version,
		ScanValues: func() scan.Batch { return s.scanValues(scanner) },
	}
	if from.Name != "" {
		release.VersionField = "targetRevision"
	}
	if err == nil {
		release.Options, err = s.options(c)
	}
	if err == nil && s.hasOwnFiles() {
		r.pinInFiles(&release)
	}
	found := r.Scan(ctx, scanner, release, err)
	if err == nil && s.File() == s.object.File() && s.home != s.object { // no file can take its pins
		for _, site := range found.Sites {
			if !site.Kind.IsFetched() {
				site.MoveTo(scan.Place{File: s.File().Name, Line: site.Line})
			}
		}
	}
	if err == nil && r.Remote.Holds(c.Path) {
		found.Problems = append(found.Problems, s.git().Warnings(s.Node)...)
	}
	if err == nil && (!c.Packed || r.Remote.Holds(c.Path)) {
		found.Sites = append(found.Sites, s.overrideFiles(c.Path)...)
	}
	return found
}

// readFolder reports what is not scanned of a source that has no chart.
func (r *Reader) readFolder(ctx context.Context, scanner *scan.Scanner, s source) scan.Batch {
	found := s.scanValues(scanner)
	if !r.hasFolder(ctx, s) {
		if _, err := s.git().Local("."); err != nil && s.text("ref") != "" {
			found.Problems = append(found.Problems, s.git().Warnings(s.Node)...)
		}
		return found
	}
	of := "its Git repository"
	if s.isArtifact() {
		of = "its artifact"
	}
	switch dir, err := r.download(s); {
	case err != nil:
		found.Sites = append(found.Sites, gitops.NotFetched(s.Node, s.kind(), s.folderName(), of, err))
	case dir != "":
		found.Add(s.readDownload(dir))
		return found
	case len(s.git().Find(s.staticPath(), r.Inputs.Folders())) == 0:
		why := "these manifests of " + of + " are not among the inputs"
		found.Sites = append(found.Sites, scan.Unread(s.Node, s.kind(), s.folderName(), why))
	}
	for _, folder := range s.folders(r.Inputs.Folders()) {
		found.Sites = append(found.Sites, s.overrideFiles(folder.dir)...)
	}
	return found
}

// overrideFiles reports the files in a source's folder that change its settings. Argo CD's image updater writes them.
func (s source) overrideFiles(dir string) (sites []*scan.Site) {
	metadata := s.app.Get("metadata")
	app := appset.Action().ReplaceAllString(metadata.Get("name").Text(), "*")
	// Outside Argo CD's own namespace, an Application's name has its namespace in front.
	for _, suffix := range []string{"", "-" + app, "-" + cmp.Or(literal(metadata.Get("namespace")), "*") + "_" + app} {
		names, _ := fs.Glob(os.DirFS(dir), ".argocd-source"+suffix+".yaml") // a valid name is a valid pattern
		for _, name := range names {
			sites = append(sites, scan.Unread(s.Node, s.kind(), name, "the settings in this file are not applied"))
		}
	}
	return slices.CompactFunc(sites, func(a, b *scan.Site) bool { return a.Text == b.Text })
}

// staticPath returns the folder that holds all the paths that the source may have, whatever its unknown parameters are.
func (s source) staticPath() string {
	static, _, generated := strings.Cut(s.text("path"), "{{")
	if generated {
		return path.Dir(static + "x")
	}
	return static
}

// published returns the chart that a source names in a chart repository. For one in Git it has no name.
func (s source) published() chart.Source {
	from := s.fetches()
	if s.text("chart") == "" && path.Clean(s.text("path")) != "." { // a folder in an artifact
		from.Name = ""
	}
	return from
}

// chartOf returns the chart that a source names, or nil if it names none that is available.
func (r *Reader) chartOf(ctx context.Context, s source) (*chart.Chart, error) {
	from := s.published()
	hasFolder := r.hasFolder(ctx, s)
	if from.Name != "" && !hasFolder {
		if err := s.checkKnown("repoURL", "chart", "targetRevision", "helm"); err != nil {
			return nil, err
		}
		return r.Charts.Get(ctx, from)
	}
	if !hasFolder || !s.mayBeChart() {
		return nil, nil
	}
	folder := cmp.Or(s.git().Chart(s.text("path"), r.Charts.Copies), r.generatedChart(s))
	open := r.Charts.Open
	if folder == "" {
		folder, _ = r.download(s) // readFolder reports it
		open = r.OpenChart
		if !s.isChart(folder) {
			return nil, nil
		}
	}
	if err := s.checkKnown("helm"); err != nil {
		return nil, err
	}
	return open(ctx, folder)
}

// checkKnown fails if one of some fields needs a parameter that only the cluster knows.
func (s source) checkKnown(keys ...string) error {
	for _, key := range keys {
		if field := s.built.Get(key); s.generated != nil && field != nil && s.generated.Unknown.In(field.Source()) {
			return fmt.Errorf("%s depends on the generators of the ApplicationSet, which cannot all be run here; %s",
				key, scanGenerated)
		}
	}
	return nil
}

// generatedChart returns the folder of a chart that a generator names in a tree with no .git, or "".
func (r *Reader) generatedChart(s source) string {
	name := path.Clean(s.text("path"))
	for _, parent := range s.git().Find(path.Dir(name), r.Inputs.Folders()) {
		folder := filepath.Join(parent, path.Base(name))
		if _, err := os.Stat(filepath.Join(folder, chart.MetadataFile)); err == nil && s.hasOwnFiles() {
			return fspath.Display(folder)
		}
	}
	return ""
}
