package kustomize

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// buildOptions says how a build differs from the files on disk.
type buildOptions struct {
	changed map[string][]byte // by path
	pins    []scan.Pin        // that made those changes
	marked  bool              // give each images entry its marker
	without map[step]bool
}

// output is what a build yields.
type output struct {
	objects []byte // one JSON object a line
	// expressions counts the words that held a variable before Flux substituted it.
	expressions map[string]int
}

// buildFS is the disk as a build sees it.
type buildFS struct {
	filesys.FileSystem
	buildOptions
	ctx     context.Context //nolint:containedctx // the library passes none to its file system
	install *install
	// dropSchemas leaves out the schemas of CustomResourceDefinitions, and droppedSchemas says that there were some.
	dropSchemas, droppedSchemas bool
	// virtual holds the files that are not on disk, by path.
	virtual map[string]func() ([]byte, error)
	// lastImages are the entries that are kept from the library, for [setImages].
	lastImages []types.Image
}

// build returns what the install yields, without the steps that need remote or generated objects.
func (t *install) build(ctx context.Context, v buildOptions) (*output, error) {
	if t.deployment != nil && t.deployment.err != nil {
		return nil, t.deployment.err
	}
	if out := t.buildBeforeSearch(ctx, v); out != nil {
		return out, nil
	}
	v.without = t.failingSteps(ctx)
	return t.run(ctx, v)
}

func (t *install) run(ctx context.Context, v buildOptions) (*output, error) {
	defer t.lockSchema()()
	if t.has(printsWarnings) {
		defer silence()()
	}
	fs := &buildFS{
		FileSystem: t.graph.disk, buildOptions: v, ctx: ctx, install: t, dropSchemas: true,
		virtual: map[string]func() ([]byte, error){},
	}
	out, err := fs.run()
	if err != nil && fs.droppedSchemas && !lacksObject(err) {
		fs.dropSchemas = false // a patch may reach into a schema
		out, err = fs.run()
	}
	return out, err
}

func (fs *buildFS) run() (out *output, err error) {
	defer func() {
		if fault := recover(); fault != nil { // the library panics on some malformed patches
			err = fmt.Errorf("%v", fault)
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone
	resources, err := krusty.MakeKustomizer(options).Run(fs, fs.install.dir)
	if err != nil {
		return nil, cmp.Or(fs.ctx.Err(), err)
	}
	if err := setImages(resources.Resources(), fs.lastImages); err != nil {
		return nil, err
	}
	out = &output{expressions: map[string]int{}}
	variables := fs.install.variables.after(fs.pins)
	for _, resource := range resources.Resources() {
		object, err := variables.apply(resource, out.expressions)
		if err != nil {
			return nil, err
		}
		out.objects = append(append(out.objects, object...), '\n')
	}
	return out, nil
}

// ReadFile serves kustomizations without what would fetch or run something.
func (fs *buildFS) ReadFile(name string) ([]byte, error) {
	if err := fs.ctx.Err(); err != nil { // only this can stop the library
		return nil, err
	}
	if fs.IsDir(name) { // the library tries each base as a file first, and this spares the checks below
		return nil, fmt.Errorf("%s is not a file", name)
	}
	path := fs.install.graph.disk.real(name)
	data, changed := fs.changed[path]
	if i := slices.IndexFunc(fs.install.tree, func(k *kustomization) bool { return k.path == path }); i >= 0 {
		return fs.kustomizationFile(fs.install.tree[i], data)
	}
	if read := fs.virtual[name]; read != nil {
		return read()
	}
	if IsFile(name) {
		return nil, fmt.Errorf("%s is not a kustomization", name)
	}
	use, included := fs.install.files[path]
	if !included { // resolveIncludes has checked the included files
		if err := fs.install.confine(path); err != nil {
			return nil, err
		}
	}
	if !changed {
		var err error
		if data, err = readRegular(path); err != nil {
			return nil, err
		}
	}
	data = chart.AsUTF8(data) // the library splits documents before it decodes them
	if fs.dropSchemas && included && use == Manifest && !fs.install.patchesDefinitionIn(data) {
		slim := withoutSchemas(data)
		fs.droppedSchemas = fs.droppedSchemas || len(slim) < len(data)
		return slim, nil
	}
	return data, nil
}

// confine checks a file against the repository of the kustomization above it, since a base may be in another one.
// The library does not say who asks, so in a tree with downloads a file must be one that a kustomization may read.
func (t *install) confine(path string) error {
	if t.hasDownloads() && !slices.ContainsFunc(t.tree, func(k *kustomization) bool { return k.readable[path] }) {
		return fmt.Errorf("%s is outside the repository, so it is not read", fspath.Display(path))
	}
	if t.tracer.isFetched(path) {
		return nil
	}
	if i := slices.IndexFunc(t.tree, func(k *kustomization) bool { return fspath.Within(k.dir, path) }); i >= 0 {
		return t.graph.disk.confine(t.tree[i].dir, path)
	}
	return t.graph.disk.confine(t.dir, path)
}

// kustomizationFile returns the kustomization file that a build gets. changed is its new content, or nil.
func (fs *buildFS) kustomizationFile(k *kustomization, changed []byte) ([]byte, error) {
	current := k
	if changed != nil {
		current = k.graph.newKustomization(k.dir, k.root)
		if err := current.decode(changed); err != nil {
			return nil, err
		}
		current.keepChartRepositories()
		current.resolveIncludes()
	}
	spec := current.spec
	for i, release := range current.releases {
		fs.addResource(k, &spec, fmt.Sprintf("helmCharts[%d]", i), func() ([]byte, error) {
			return release.rendered.Do(release.folder, func() ([]byte, error) {
				return release.template(fs.ctx, k.graph.stores.Charts)
			})
		})
	}
	if images := fs.install.standIns[k]; len(images) > 0 {
		fs.addResource(k, &spec, standInName, func() ([]byte, error) { return fs.standIn(k, images) })
	}
	if fs.marked {
		spec.Images = fs.install.markEntries(k, spec.Images)
	}
	if err := fs.install.applySettings(k, &spec, fs.buildOptions); err != nil {
		return nil, err
	}
	if fs.install.appliesToUnread(k) {
		k.splitPatches(&spec, fs.ReadFile)
	}
	filterSteps(k, &spec, func(s step) bool { return !fs.without[s] })
	if k == fs.install.kustomization && len(spec.Images) > 1 && fs.install.endsWithImages() {
		fs.lastImages = spec.Images[1:]
		spec.Images = spec.Images[:1]
	}
	// A name that depends on content would change with every pin.
	options := *cmp.Or(spec.GeneratorOptions, &types.GeneratorOptions{})
	options.DisableNameSuffixHash = true
	spec.GeneratorOptions = &options
	return json.Marshal(spec)
}

// addResource adds a file that is not on disk to the resources of a kustomization.
func (fs *buildFS) addResource(k *kustomization, spec *types.Kustomization, name string, read func() ([]byte, error)) {
	fs.virtual[filepath.Join(k.dir, name)] = read
	spec.Resources = append(slices.Clip(spec.Resources), name)
}
