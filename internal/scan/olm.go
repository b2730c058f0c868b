package scan

import (
	"path"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
)

// OLMPackage returns the site of a package that OLM installs. A skip pattern can match the name.
func OLMPackage(at Place, name string) *Site {
	return &Site{File: at.File, Line: at.Line, Rule: "olm-package", Text: name, Skip: fromCatalog}
}

var fromCatalog = Skip{FromCatalog, "OLM installs this package from a catalog, which names its images"}

// olmPackage takes the name of a package that OLM installs. In a sample it means nothing.
func (w *walker) olmPackage(in scope, n *document.Node) {
	if !in.uncertain && n.Text() != "" {
		name := path.Join(in.object.Get("kind").Text(), n.Text())
		w.unknown(in, n, name, "").Skip = fromCatalog
	}
}

// share hands an object to other code, if that code wants it and the cluster gets it as it is written.
func (w *walker) share(in scope, at fieldPath, object *document.Node) {
	if w.Shares == nil || !w.Shares(object) {
		return
	}
	// A policy of Open Cluster Management may hold its objects in a string, and may forbid them.
	inPolicy := in.deployed && at.key() == "objectDefinition"
	forbidden := strings.EqualFold(at.sibling("complianceType").Text(), "mustnothave")
	if forbidden || (in.uncertain || in.patch) && !inPolicy {
		return
	}
	w.found.Claimed = append(w.found.Claimed, object)
	if in.inTemplate {
		w.parameters.Set(object, in.variables)
	}
}

// Fill returns a text of a shared object, with the default parameters of the OpenShift Template that holds the object.
func (s *Scanner) Fill(object *document.Node, text string) string {
	if parameters := s.parameters.Get(object); parameters != nil {
		return parameters.fill(text)
	}
	return text
}
