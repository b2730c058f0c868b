package scan

import (
	"iter"
	"slices"

	"github.com/pinmirror/pinmirror/internal/document"
)

const (
	definitionKind  = "CustomResourceDefinition"
	definitionGroup = "apiextensions.k8s.io"
)

// documentsOf leaves out the schemas that have no default for an image. They are most of the bytes of many repositories.
func (s *Scanner) documentsOf(f *document.File) iter.Seq2[*document.Node, error] {
	rules := s.rulesFor(definitionKind, definitionGroup)
	if slices.ContainsFunc(s.extra, func(m *matcher) bool { return slices.Contains(rules.matchers, m) }) {
		return f.Documents() // a user's rule may depend on more than the keys
	}
	var at fieldPath
	needs := func(keys []string) bool {
		switch keys[len(keys)-1] {
		case "kind", "op", "schema", "Schema": // other rules apply to an object or a patch
			return true
		}
		if !slices.Contains(keys, "default") {
			return false
		}
		at = at[:0]
		for _, key := range keys {
			at = append(at, step{key: key})
		}
		m := rules.match(at, "any:value")
		return m != nil && m.As != AsNothing
	}
	return f.Skim(document.Skim{Kind: definitionKind, Key: "openAPIV3Schema", Needs: needs})
}
