package argo

import (
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// overrides returns the images that a source sets for kustomize, a plugin or Jsonnet.
func (s source) overrides(scanner *scan.Scanner) (found scan.Batch) {
	for _, tool := range []string{"kustomize", "plugin", "directory"} {
		if settings := s.Get(tool); settings != nil {
			found.Add(scanner.Values(settings))
		}
	}
	for _, entry := range s.Get("kustomize", "images").Items() {
		found.Sites = slices.DeleteFunc(found.Sites, func(site *scan.Site) bool { return site.Span.Node == entry })
		found.Sites = append(found.Sites, kustomizeImage(scanner, entry))
	}
	return found
}

// kustomizeImage reads [old=]new[:tag][@digest]. The tag stays beside a digest, since Argo CD shows it.
func kustomizeImage(scanner *scan.Scanner, entry *document.Node) *scan.Site {
	span := scan.Whole(entry)
	span.From = strings.IndexByte(entry.Text(), '=') + 1
	site := &scan.Site{
		File: entry.File().Name, Line: entry.Line(), Rule: "argo-kustomize-images",
		Text: span.Text(), Span: span, Certainty: scan.Sure, Form: scan.Read, KeepName: true,
	}
	if _, version := scan.SplitName(site.Text); version == "" || version == ":*" {
		site.SkipAs(scan.UnknownImage, "it gives no tag, so the tag is that of manifests elsewhere")
		return site
	}
	scanner.Classify(site)
	if span.From == 0 {
		site.NameAfterOld()
	}
	if scan.Respelt(site.Text) != site.Text { // only a new name may be respelt
		site.PinAsPulled(span.From == 0)
	}
	return site
}
