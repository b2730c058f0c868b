package kustomize

import "github.com/pinmirror/pinmirror/internal/document"

// possibleClaims returns the shared objects, such as Subscriptions, of the builds that only the cluster knows to be
// deployed. Such a build may be only a base, so its objects replace none in a file.
func (tr *Tracer) possibleClaims() (claims []claim) {
	isShared := func(n *document.Node) bool { return tr.scanner.Shares != nil && tr.scanner.Shares(n) }
	seen := map[*install]bool{}
	for _, target := range tr.targets {
		t := target.install
		if t == nil || t.role != possible || seen[t] {
			continue
		}
		seen[t] = true
		hasShared := len(keep(t.parts, func(p part) bool { return isShared(p.Node) })) > 0
		if hasShared && t.buildable() && t.plainBuild(tr.ctx).err == nil {
			claims = append(claims, keep(tr.claimsOf(t), func(c claim) bool { return isShared(c.node) })...)
		}
	}
	return claims
}
