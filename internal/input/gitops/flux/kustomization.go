package flux

import (
	"context"
	"path"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/gitops"
	"github.com/pinmirror/pinmirror/internal/input/kustomize"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// imageSettings are the fields of a Kustomization that can hold an image.
var imageSettings = [][]string{
	{"images"}, {"patches"}, {"patchesStrategicMerge"}, {"patchesJson6902"}, {"postBuild", "substitute"},
}

// readKustomization scans what a Kustomization sets, and reports its folder unless that is among the inputs.
func (o object) readKustomization(scanner *scan.Scanner) {
	for _, keys := range imageSettings {
		if o.Spec(keys...) != nil {
			settings := document.Map().With(keys[len(keys)-1], o.WrittenSpec(keys...))
			o.Found.Add(scanner.Document(settings))
		}
	}
	if source := o.Spec("sourceRef"); source != nil && len(o.folders()) == 0 {
		name := path.Join(source.Get("name").Text(), path.Clean(o.Spec("path").Text()))
		o.ReportUnread(name, "these manifests of "+describe(source)+" are not among the inputs")
	}
}

// folders returns those of the inputs that are a Kustomization's path.
func (o object) folders() []string {
	git, ok := o.git(o.Spec("sourceRef"))
	if !ok {
		return nil
	}
	return git.Find(o.Spec("path").Text(), o.Inputs.Folders())
}

// Deployments returns the folder that a Kustomization deploys, if it is among the inputs.
func (r Reader) Deployments(_ context.Context, node *document.Node) (deployments []kustomize.Deployment) {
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
	for _, d.Dir = range o.folders() {
		deployments = append(deployments, d)
	}
	return deployments
}
