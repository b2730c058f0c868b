package flux

import (
	"path"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
)

// folderSource returns the reference to the source of a Kustomization's folder, and the folder's path there.
// For an artifact that an ArtifactGenerator cuts out of one source, that is the generator's source.
func (o object) folderSource() (reference *document.Node, folder string) {
	reference = o.Spec("sourceRef")
	folder = o.Spec("path").Text()
	generator := o.follow(reference)
	for _, artifact := range generator.Get("spec", "artifacts").Items() {
		if artifact.Get("name").Text() != reference.Get("name").Text() {
			continue
		}
		alias, inSource := traceCopies(artifact.Get("copy").Items(), path.Clean("/"+folder))
		for _, source := range generator.Get("spec", "sources").Items() {
			if alias != "" && source.Get("alias").Text() == alias {
				return source, inSource
			}
		}
	}
	return reference, folder
}

// traceCopies returns the source and the path that a folder of an artifact is copied from. Paths start with a slash.
// The alias is empty unless all copies are of whole folders, and keep them where they are to one another.
func traceCopies(copies []*document.Node, folder string) (alias, inSource string) {
	var root string // the folder of the source, with its alias, that stands for the artifact's root
	for _, each := range copies {
		from, isFolder := strings.CutSuffix(each.Get("from").Text(), "/**")
		to := strings.TrimSuffix(strings.TrimPrefix(each.Get("to").Text(), "@artifact"), "/")
		if !isFolder || strings.ContainsAny(from, "*?[{") || each.Get("strategy").Text() == "Merge" {
			return "", ""
		}
		above, keepsName := strings.CutSuffix(from, to)
		if len(copies) > 1 && (!keepsName || root != "" && root != above) {
			return "", ""
		}
		root = above
		if below, inside := strings.CutPrefix(folder+"/", to+"/"); inside {
			alias, inSource, _ = strings.Cut(strings.TrimPrefix(from, "@"), "/")
			inSource = path.Join("/", inSource, below)
		}
	}
	return alias, inSource
}
