package flux

import (
	"cmp"
	"context"
	"path"
	"path/filepath"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/input/gitops"
	"github.com/pinmirror/pinmirror/internal/input/kustomize"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// imageSettings are the fields of a Kustomization that can hold an image.
var imageSettings = [][]string{
	{"images"}, {"patches"}, {"patchesStrategicMerge"}, {"patchesJson6902"}, {"postBuild", "substitute"},
}

// readKustomization scans what a Kustomization sets, and reports its folder unless that can be read.
func (o object) readKustomization(ctx context.Context, scanner *scan.Scanner) {
	for _, keys := range imageSettings {
		if o.Spec(keys...) != nil {
			settings := document.Map().With(keys[len(keys)-1], o.WrittenSpec(keys...))
			o.Found.Add(scanner.Document(settings))
		}
	}
	reference, folder := o.folderSource()
	if reference == nil {
		return
	}
	git, _ := o.repository(ctx, reference, o.folderName())
	switch folders, err := o.folders(ctx); {
	case err != nil:
		site := gitops.NotFetched(o.Place(), "Kustomization", o.folderName(), describe(reference), err)
		o.Found.Sites = append(o.Found.Sites, site)
	case len(folders) == 0:
		o.ReportUnread(o.folderName(), "these manifests of "+describe(reference)+" are not among the inputs")
	case o.Remote.Holds(folders[0]):
		o.Found.Problems = append(o.Found.Problems, git.Warnings(o.Place())...)
		o.reportIncludes(o.follow(reference).Get("spec"), folder)
	}
}

// folderName is the name by which a user can skip a Kustomization's folder.
func (o object) folderName() string {
	return path.Join(o.Spec("sourceRef", "name").Text(), path.Clean(o.Spec("path").Text()))
}

// reportIncludes reports the repositories that a GitRepository copies into the Kustomization's folder.
// A build that needs one from another folder fails.
func (o object) reportIncludes(source *document.Node, folder string) {
	own := path.Clean("/" + folder)
	for _, include := range source.Get("include").Items() {
		name := include.Get("repository", "name").Text()
		target := path.Clean("/" + cmp.Or(include.Get("toPath").Text(), name))
		if fspath.Within(own, target) || fspath.Within(target, own) {
			o.ReportUnread(name, "a GitRepository includes these manifests from another one, which is not followed")
		}
	}
}

// folders returns a Kustomization's path: the folders among the inputs, or else the one in a download.
func (o object) folders(ctx context.Context) ([]string, error) {
	reference, name := o.folderSource()
	git, known := o.repository(ctx, reference, o.folderName())
	switch {
	case !known:
		return nil, nil
	case git.IsLocal(name, o.Inputs.Folders()) || o.follow(reference) == nil:
		return git.Find(name, o.Inputs.Folders()), nil
	}
	dir, err := git.FetchFolder(name)
	if err != nil {
		return nil, err
	}
	return []string{dir}, nil
}

// Deployments returns the folder that a Kustomization deploys, if it can be read.
func (r Reader) Deployments(ctx context.Context, node *document.Node) (deployments []kustomize.Deployment) {
	if gitops.TypeOf(node) != kustomization {
		return nil
	}
	o := object{r.Open(node)}
	d := kustomize.Deployment{Controller: kustomize.Flux, Settings: o.Spec()}
	for _, part := range o.Parts {
		if spec := part.Get("spec"); spec != nil {
			d.Written = append(d.Written, spec)
		}
	}
	folders, _ := o.folders(ctx) // readKustomization reports it
	for _, d.Dir = range folders {
		d.Selects = o.selectsIn(d.Dir)
		deployments = append(deployments, d)
	}
	return deployments
}

// selectsIn returns what picks the files of a fetched folder. It is nil for a folder among the inputs.
func (o object) selectsIn(dir string) func(name string) bool {
	root := o.Remote.Root(dir)
	if root == "" {
		return nil
	}
	reference, _ := o.folderSource()
	filter := &sourceFilter{root: root, spec: o.follow(reference).Get("spec")}
	folder, _ := filepath.Rel(root, dir) // root lies above it
	return func(name string) bool { return filter.passes(path.Join(filepath.ToSlash(folder), name)) }
}
