// Package flux finds and pins the images of Flux's HelmReleases and Kustomizations.
package flux

import (
	"cmp"
	"context"
	"slices"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/gitops"
	"github.com/pinmirror/pinmirror/internal/scan"
)

const (
	helmRelease    = "HelmRelease.helm.toolkit.fluxcd.io"
	kustomization  = "Kustomization.kustomize.toolkit.fluxcd.io"
	helmChart      = "HelmChart.source.toolkit.fluxcd.io"
	helmRepository = "HelmRepository.source.toolkit.fluxcd.io"
	ociRepository  = "OCIRepository.source.toolkit.fluxcd.io"
)

// Reader reads HelmReleases and Kustomizations, and the sources of their charts and artifacts.
type Reader struct{ *gitops.Env }

// object is one of them while it is read.
type object struct{ *gitops.Object }

// ClaimsObject reports whether an object is one of those.
func (Reader) ClaimsObject(node *document.Node) bool {
	kinds := []string{helmRelease, kustomization, helmChart, helmRepository, ociRepository}
	return slices.Contains(kinds, gitops.TypeOf(node))
}

// ReadObject returns the images that an object stands for.
func (r Reader) ReadObject(ctx context.Context, scanner *scan.Scanner, node *document.Node) scan.Batch {
	return r.ReadOnce(node, func() scan.Batch {
		o := object{r.Open(node)}
		switch gitops.TypeOf(node) {
		case helmRelease:
			o.readHelmRelease(ctx, scanner)
		case helmChart:
			o.readHelmChart(ctx)
		case helmRepository:
			o.AddSource(node)
		case ociRepository:
			o.readOCIRepository(ctx)
		default:
			o.readKustomization(ctx, scanner)
		}
		return o.Found
	})
}

// follow returns the object that a reference leads to, or nil.
func (o object) follow(reference *document.Node) *document.Node {
	namespace := cmp.Or(reference.Get("namespace").Text(), o.Namespace())
	return o.Inputs.Find(o.Node, reference.Get("kind").Text(), namespace, reference.Get("name").Text())
}

func describe(reference *document.Node) string {
	return reference.Get("kind").Text() + "/" + reference.Get("name").Text()
}
