package fbc

import (
	"slices"

	"github.com/pinmirror/pinmirror/resolve"
)

// Scope is the place from which a Subscription looks at catalogs. A namespace that is not known is empty.
// OLM meets its requirements only from the catalogs of its own namespace and of the global one.
type Scope struct {
	// Namespace is that of the Subscription, and SourceNamespace that of its CatalogSource.
	Namespace, SourceNamespace string
}

// sees reports whether OLM may take a bundle from a catalog in some namespaces.
// A cluster has only one of the usual global namespaces.
func (scope Scope) sees(namespaces []string) bool {
	return len(namespaces) == 0 || slices.ContainsFunc(namespaces, func(namespace string) bool {
		return namespace == scope.Namespace || namespace == scope.SourceNamespace ||
			resolve.IsGlobalNamespace(namespace) && !resolve.IsGlobalNamespace(scope.SourceNamespace)
	})
}

// ownScope stands for a Subscription that is not among the inputs.
func (s *Selection) ownScope() Scope {
	if len(s.Namespaces) == 0 {
		return Scope{}
	}
	if i := slices.IndexFunc(s.Namespaces, resolve.IsGlobalNamespace); i >= 0 {
		return Scope{SourceNamespace: s.Namespaces[i]}
	}
	return Scope{SourceNamespace: s.Namespaces[0]}
}

// installIn notes that OLM may install a package for a Subscription.
func (s *Selection) installIn(scope Scope, p *Package) {
	if !slices.Contains(s.scopes[p], scope) {
		s.scopes[p] = append(s.scopes[p], scope)
	}
}

// install is a bundle that OLM may install for the Subscriptions of one scope.
type install struct {
	*Bundle
	home  *Selection
	scope Scope
}

func (s *Selection) installsOf(b *Bundle) (installs []install) {
	for _, scope := range s.scopes[b.Package] {
		installs = append(installs, install{b, s, scope})
	}
	if len(installs) == 0 {
		return []install{{b, s, s.ownScope()}}
	}
	return installs
}

func (i install) sees(s *Selection) bool { return s == i.home || i.scope.sees(s.Namespaces) }

// SourceNamespaces returns those of the Subscriptions that install from the selection, also as a requirement.
func (s *Selection) SourceNamespaces() (namespaces []string) {
	for _, scopes := range s.scopes {
		for _, scope := range scopes {
			if scope.SourceNamespace != "" {
				namespaces = append(namespaces, scope.SourceNamespace)
			}
		}
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}
