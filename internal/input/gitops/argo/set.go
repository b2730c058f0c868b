package argo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/input/gitops"
	"github.com/pinmirror/pinmirror/internal/input/gitops/argo/appset"
	"github.com/pinmirror/pinmirror/internal/input/helm"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
)

const setKind = "ApplicationSet"

// settingsKeys are the fields of a source that can take a pin.
var settingsKeys = []string{"helm", "kustomize", "plugin", "directory"}

// applicationSet is one with the Applications that it generates.
type applicationSet struct {
	object       *document.Node // as it is deployed
	home         *document.Node // the same in a file
	holder       *document.Node // the part that has its generators
	templates    []source       // the sources of its template
	repositories appset.Repositories
	fetches      atomic.Bool // a generator reads a download

	apps []appset.Application
	err  error // of expanding it; its template then stands for its Applications
	// sources are those of all the Applications. Their nodes lie in the template, or in a list generator.
	sources []source
	edited  memo.Map[editedFile, []source]
}

type editedFile struct{ name, text string }

// setOf expands an ApplicationSet, once.
func (r *Reader) setOf(ctx context.Context, object *document.Node) *applicationSet {
	set, _ := r.sets.Do(object, func() (*applicationSet, error) {
		set := &applicationSet{object: object, home: object, holder: r.Inputs.Holder(object, "spec", "generators")}
		if parts := r.Inputs.Parts(object); len(parts) > 0 {
			set.home = parts[len(parts)-1]
		}
		for _, s := range sourcesOf(object) {
			set.templates = append(set.templates, r.written(s))
		}
		set.repositories = func(url, revision string, starts []string) (string, error) {
			from := gitops.Upstream{Git: revisionOf(url, revision), Names: []string{set.name()}}
			folder, err := r.repositoryFolder(r.Repository(ctx, object, set.home, from), starts)
			if r.Remote.Holds(folder) {
				set.fetches.Store(true)
			}
			return folder, err
		}
		set.expand(ctx)
		for i, s := range set.sources {
			set.sources[i] = r.withDownloads(ctx, s)
		}
		return set, nil
	})
	return set
}

func (set *applicationSet) name() string {
	return cmp.Or(set.object.Get("metadata", "name").Text(), setKind)
}

// repositoryFolder returns the folder that holds a Git repository, for a Git generator to read. starts are the folders
// with which its patterns start. The clone that the set lies in is read as it is checked out.
func (r *Reader) repositoryFolder(git gitops.Git, starts []string) (string, error) {
	isLocal := func(name string) bool { return git.IsLocal(name, r.Inputs.Folders()) }
	if len(starts) == 0 {
		starts = []string{"."}
	}
	if !git.HasRemote() && !slices.ContainsFunc(starts, isLocal) {
		if root, err := git.Fetch("."); err == nil {
			return root, nil
		}
	}
	return r.localFolder(git)
}

func (r *Reader) localFolder(git gitops.Git) (string, error) {
	root, err := git.Local(".")
	if err == nil {
		return root, nil
	}
	if named := git.Find(".", r.Inputs.Folders()); len(named) > 0 {
		return named[0], nil
	}
	if around := git.Around(r.Inputs.Folders()); around != "" {
		return around, nil
	}
	return "", err
}

func (set *applicationSet) expand(ctx context.Context) {
	spec, err := helm.ValuesOf(set.object.Get("spec"))
	if err == nil {
		set.apps, err = appset.Expand(ctx, spec, set.repositories)
	}
	if err != nil && set.fetches.Load() { // the download may have used up the time, and is now at hand
		set.apps, err = appset.Expand(ctx, spec, set.repositories)
	}
	if err == nil {
		set.sources, err = set.sourcesOf(set.apps)
	}
	if err != nil {
		set.err = err
		set.apps = []appset.Application{appset.Unexpanded(spec)}
		set.sources, _ = set.sourcesOf(set.apps) // the first error is reported
	}
	for i := range set.sources {
		set.place(ctx, i)
	}
}

func (set *applicationSet) sourcesOf(apps []appset.Application) (sources []source, _ error) {
	for i, app := range apps {
		_, roots, err := document.Parse(set.object.File().Name, app.JSON)
		if err != nil {
			return nil, err
		}
		for _, root := range roots {
			for _, s := range sourcesOf(root) {
				s.object = set.object
				s.home = set.home
				s.generated = &apps[i]
				sources = append(sources, s)
			}
		}
	}
	return sources, nil
}

// place gives a generated source the nodes of its template, so that its images are shown and pinned there.
func (set *applicationSet) place(ctx context.Context, i int) {
	s := &set.sources[i]
	template := document.Template{Written: cmp.Or(set.home.Get("metadata", "name"), set.home)}
	for _, t := range set.templates {
		if slices.Equal(t.at, s.at) {
			template.Written = t.Node
			s.home = t.home
			s.template = t.built
		}
	}
	file := template.Written.File().Name
	if set.holder.File().Name == file {
		template.Parameters = map[string]*document.Node{}
		for _, element := range s.generated.Elements {
			addScalars(template.Parameters, "", element.Node(set.holder.Get("spec", "generators")))
		}
	}
	template.Refill = func(edited []byte) (*document.Node, error) {
		sources, err := set.after(ctx, file, edited)
		if err != nil {
			return nil, err
		}
		return sources[i].built, nil
	}
	s.Node = template.Place(s.built)
}

func addScalars(byName map[string]*document.Node, prefix string, mapping *document.Node) {
	for key, value := range mapping.Entries() {
		if value.Is(document.Scalar) {
			byName[prefix+key] = value
		}
		addScalars(byName, prefix+key+".", value)
	}
}

// after returns the generated sources once a file has been edited.
func (set *applicationSet) after(ctx context.Context, file string, edited []byte) ([]source, error) {
	return set.edited.Do(editedFile{file, string(edited)}, func() ([]source, error) {
		spec, err := set.specAfter(file, edited)
		if err != nil {
			return nil, err
		}
		apps := []appset.Application{appset.Unexpanded(spec)}
		if set.err == nil {
			if apps, err = appset.Expand(ctx, spec, set.repositories); err != nil {
				return nil, err
			}
		}
		sources, err := set.sourcesOf(apps)
		if err == nil && len(sources) != len(set.sources) {
			return nil, errors.New("the ApplicationSet generates other Applications")
		}
		return sources, err
	})
}

// specAfter returns the spec as it is deployed, with the generators and the settings of an edited file.
func (set *applicationSet) specAfter(file string, edited []byte) (map[string]any, error) {
	spec, err := helm.ValuesOf(set.object.Get("spec"))
	take := func(written *document.Node, into render.Path, keys ...string) {
		if err != nil || written.File().Name != file {
			return
		}
		var values map[string]any
		if written, err = written.After(edited); err == nil {
			values, err = helm.ValuesOf(written)
		}
		for _, key := range keys {
			if values[key] != nil {
				spec, _ = into.Child(key).With(spec, values[key]).(map[string]any)
			}
		}
	}
	take(set.holder.Get("spec"), nil, "generators")
	for _, t := range set.templates {
		take(t.Node, slices.Concat(render.Path{"template"}, t.at), settingsKeys...)
	}
	return spec, err
}

// readSet returns the images of all that a set generates, and the references in its generators.
func (r *Reader) readSet(ctx context.Context, scanner *scan.Scanner, set *applicationSet) (found scan.Batch) {
	if set.holder.Get("spec") == nil {
		return found
	}
	if generators := set.holder.Get("spec", "generators"); generators != nil {
		found = scanner.Values(generators)
	}
	found.Add(set.gaps())
	proof := setProof{set: set, scanner: scanner}
	read := func(s source) scan.Batch { return r.readSource(ctx, scanner, s) }
	for i, batch := range parallel.Map(4*runtime.GOMAXPROCS(0), set.sources, read) {
		proof.rendered = append(proof.rendered, len(batch.Proofs) > 0)
		found.Add(set.sources[i].overrides(scanner))
		found.Add(batch)
		found.Add(set.sources[i].unknownChart())
	}
	for _, site := range found.Sites {
		if err := site.Span.Node.CheckWritable(); err != nil {
			site.MarkUnpinnable(err.Error())
		}
	}
	found.Sites = withoutRepeatedSkips(found.Sites)
	found.Proofs = append(found.Proofs, proof.prove)
	return found
}

// gaps reports what keeps the set from being expanded in full.
func (set *applicationSet) gaps() scan.Batch {
	name := set.name()
	switch {
	case set.err != nil:
		why := "its Applications cannot be generated: " + set.err.Error()
		return scan.BatchOf(scan.Unread(set.home, setKind, name, why))
	case slices.ContainsFunc(set.apps, func(app appset.Application) bool { return app.Unpatched }):
		const why = "its templatePatch needs parameters that only the cluster knows; " + scanGenerated
		return scan.BatchOf(scan.Unread(set.home, setKind, name, why))
	case len(set.apps) == 0:
		return scan.Failed(scan.Problem{
			File: set.home.File().Name, Line: set.home.Line(), Warning: true,
			Cause: fmt.Sprintf("the ApplicationSet %s generates no Application", name),
		})
	}
	return scan.Batch{}
}

// unknownChart reports settings for Helm that are not applied, because only the cluster knows the chart's folder.
func (s source) unknownChart() scan.Batch {
	err := s.checkKnown("path")
	if err == nil || s.built.Get("helm") == nil {
		return scan.Batch{}
	}
	return scan.BatchOf(scan.Unread(s.Node, setKind, path.Join(s.git().Name(), s.text("path")), err.Error()))
}

const scanGenerated = "scan what 'argocd appset generate' prints"

// withoutRepeatedSkips reports once what many Applications lack.
func withoutRepeatedSkips(sites []*scan.Site) []*scan.Site {
	type key struct {
		scan.Place
		kind scan.SkipKind
		text string
	}
	seen := map[key]bool{}
	return slices.DeleteFunc(sites, func(site *scan.Site) bool {
		k := key{site.Place(), site.Skip.Kind, site.Text}
		repeated := seen[k]
		seen[k] = true
		return repeated && site.IsUnknown() // a problem may refer to any other site
	})
}

// hasOwnFiles reports whether the generators choose the source's chart or its values files.
func (s source) hasOwnFiles() bool {
	differs := func(keys ...string) bool { return !document.Equal(s.built.Get(keys...), s.template.Get(keys...)) }
	return s.generated != nil &&
		(differs("repoURL") || differs("chart") || differs("path") || differs("helm", "valueFiles"))
}

// pinInFiles sends a release's new values to its chart or its values files, if one of those is among the inputs.
// The template is shared with Applications that have other files, so it keeps only the pins of values that it has.
func (r *Reader) pinInFiles(release *gitops.Release) {
	inInputs := func(name string) bool {
		_, found := slices.BinarySearch(r.Inputs.Folders(), filepath.Dir(fspath.Real(name)))
		return found
	}
	chartIsInput := !release.Chart.Packed && inInputs(release.Chart.Path)
	isInput := func(layer *render.Layer) bool {
		inChart := chartIsInput && fspath.Within(fspath.Real(release.Chart.Path), fspath.Real(layer.Name))
		return layer.OwnsFile && layer.Reread != nil && (inChart || inInputs(layer.Name))
	}
	if !chartIsInput && !slices.ContainsFunc(release.Options.Layers, isInput) {
		return
	}
	if !chartIsInput {
		release.Chart = release.Chart.ReadOnly()
	}
	release.Options.Pins = nil
	for i, layer := range release.Options.Layers {
		if !layer.OwnsFile {
			layer.Root = nil
		} else if !isInput(layer) {
			release.Options.Layers[i] = layer.ReadOnly()
		}
	}
}
