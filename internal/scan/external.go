package scan

import "github.com/pinmirror/pinmirror/internal/document"

// Unscanned is the reason for manifests or values that were not read.
func Unscanned(why string) Skip { return Skip{NotScanned, "not scanned: " + why} }

// Unread returns the site of manifests or values that were not read. A skip pattern can match the name.
func Unread(at *document.Node, rule, name, why string) *Site {
	return &Site{File: at.File().Name, Line: at.Line(), Rule: rule, Text: name, Skip: Unscanned(why)}
}

// externalManifests takes the name of manifests that a controller fetches. In a sample it means nothing.
func (w *walker) externalManifests(in scope, n *document.Node) {
	if !in.uncertain && n.Text() != "" {
		w.found.Sites = append(w.found.Sites, Unread(n, in.rule, n.Text(), "these manifests are fetched from elsewhere"))
	}
}

// isReferent reports whether objects that other code reads may refer to one of this kind.
func isReferent(kind, group string) bool {
	return kind == "ConfigMap" || kind == "HelmChartConfig" || kind == "CatalogSource" ||
		group == "source.toolkit.fluxcd.io" ||
		group == "source.extensions.fluxcd.io"
}
