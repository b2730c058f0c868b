// Package gitops holds what the readers for Argo CD, Flux and k3s share.
//
// Their objects have a controller install a chart or a folder, so they stand for images that they do not name.
// Each reader decodes its objects into a [Release]. This package renders that, or reports it as not scanned.
package gitops

import (
	"fmt"
	"strings"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/helm"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/input/remote"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// Index tells what else the inputs hold.
type Index interface {
	// Folders returns the real paths of the folders that were scanned.
	Folders() []string
	// Parts returns the object itself or, if kustomize built it, its base and then its patches.
	Parts(object *document.Node) []*document.Node
	// Holder returns the last part that has the object's value at some keys, or else the object.
	Holder(object *document.Node, keys ...string) *document.Node
	// IsFetched reports whether an object comes from a download.
	IsFetched(object *document.Node) bool
	// Find returns an object that another refers to, or nil.
	Find(from *document.Node, kind, namespace, name string) *document.Node
}

// Env is what the readers of one run share. It is safe for concurrent use.
type Env struct {
	Charts *chart.Store
	Remote *remote.Store
	// Cluster gives the Kubernetes version and the API versions.
	Cluster render.Options
	Inputs  Index

	twins      helm.Twins
	rendered   memo.Map[renderedObject, *document.Node]
	sources    sources
	identities identities
}

type renderedObject struct{ origin, text string }

// maxDepth limits the chain of charts that render objects that name other charts.
const maxDepth = 4

// TypeOf returns an object's kind and group, as in HelmChart.helm.cattle.io.
func TypeOf(object *document.Node) string {
	group, _, _ := strings.Cut(object.Get("apiVersion").Text(), "/")
	return object.Get("kind").Text() + "." + group
}

// ReadOnce calls read, unless a chart has rendered the same object before.
// A rendered object lies in no file, so it takes no pin itself.
func (e *Env) ReadOnce(object *document.Node, read func() scan.Batch) scan.Batch {
	origin := object.File().Origin
	if !origin.IsRendered() {
		return read()
	}
	// An object that manages itself renders itself again.
	key := renderedObject{origin.Path, object.Source()}
	first, _ := e.rendered.Do(key, func() (*document.Node, error) { return object, nil })
	if first != object {
		return scan.Batch{}
	}
	if origin.Depth > maxDepth {
		cause := fmt.Sprintf("charts name other charts past the limit of %d levels", maxDepth)
		return scan.Failed(scan.Problem{File: origin.Path, Cause: cause})
	}
	found := read()
	for _, site := range found.Sites {
		if _, inChartFiles := site.Pinner.(*helm.Release); !inChartFiles && !site.Kind.IsFetched() {
			site.MarkUnpinnable("its " + object.Get("kind").Text() +
				" is rendered by a chart; add the digest to the values that the chart gives it")
		}
	}
	return found
}
