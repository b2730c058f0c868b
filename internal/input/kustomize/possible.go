package kustomize

import "slices"

// possibleClaims returns the claimed objects that only the cluster knows to be deployed, but for those that are among
// the certain claims. Their folder may be only a base, so they replace no object in a file.
func (tr *Tracer) possibleClaims(certain []claim) []claim {
	isCertain := map[claimKey]bool{}
	for _, c := range certain {
		isCertain[tr.keyOf(c)] = true
	}
	return keep(slices.Concat(tr.claimsOfPossibleBuilds(), tr.claimsOfPossibleFiles()), func(c claim) bool {
		key := tr.keyOf(c)
		key.possible = false
		return !isCertain[key]
	})
}

func (tr *Tracer) claimsOfPossibleBuilds() (claims []claim) {
	seen := map[*install]bool{}
	for _, target := range tr.targets {
		t := target.install
		if t == nil || seen[t] {
			continue
		}
		seen[t] = true
		if t.mayYieldClaims() && t.plainBuild(tr.ctx).err == nil {
			claims = append(claims, tr.claimsOf(t)...)
		}
	}
	return claims
}

// claimsOfPossibleFiles is for folders with no kustomization. A build may take a file from there, and change it.
func (tr *Tracer) claimsOfPossibleFiles() (claims []claim) {
	uses := tr.Files()
	for _, path := range tr.sortedPaths {
		if tr.plainFiles[path] != possible || uses[path] == Patch {
			continue
		}
		for _, object := range tr.files[path].Claimed {
			claims = append(claims, claim{node: object, path: path})
		}
	}
	return claims
}

func (t *install) mayYieldClaims() bool {
	return t.role == possible && (len(t.parts) > 0 || t.hasCharts()) && t.buildable()
}

func (c claim) isPossible() bool { return c.from != nil && c.from.role == possible }
