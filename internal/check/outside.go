package check

import (
	"cmp"
	"slices"

	"github.com/pinmirror/pinmirror/icsp"
	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// IsOutside reports whether the cluster would ask for a site at a server that is not among those inside the gap.
func IsOutside(site *scan.Site, inside ref.Prefixes) bool {
	return !site.IsSkipped() && !site.IsRelocated() && !inside.Hold(site.Ref.Repo)
}

// IsFetchedByCluster reports whether a controller fetches a site, so that only a relocation can send it to the mirror.
func IsFetchedByCluster(site *scan.Site) bool {
	return site.IsFetched() && (site.Form != scan.Unwritten || site.Pinner != nil || site.Unpinnable != nil)
}

// FetchedOutside returns the failure of a site that is both.
func FetchedOutside(site *scan.Site) scan.Problem {
	cause := cmp.Or(site.FetchedBy, "a controller") + " fetches it from its source, and mirror rules reach only the nodes"
	return site.Problem(cause, "").With(
		advice.RelocateSources.To("fetch it from the mirror", ""),
		advice.Advice{Purpose: "if its server is inside", Option: advice.Reachable, Value: site.Ref.Repo.Host})
}

// checkOrigin reports a site that the cluster would ask for outside the gap, whatever its rules say.
func (c *checker) checkOrigin(site *scan.Site) {
	switch {
	case site.Kind.IsFetched() && site.IsRelocated() && c.wasNotCopied(site):
		problem := site.Problem("it names the mirror, and no run has copied this version there", "")
		c.add(NotMirrored, problem.With(advice.RunMirror.With("")))
	case c.Reachable.Hold(site.Asked()), c.OnlyFrom.Hold(site.Asked()):
	case site.Kind.IsFetched() && !IsFetchedByCluster(site): // it is only to be copied
	case c.OnlyFrom != nil:
		problem := site.Problem("the cluster asks "+site.Asked().Host+" for it, and not "+c.OnlyFrom[0].String(), "")
		c.add(NotFromMirror, problem.With(advice.RunRelocate.With("")))
	case c.Policy != nil && IsFetchedByCluster(site) && IsOutside(site, c.mirrors):
		c.add(FetchedFromSource, FetchedOutside(site))
	}
}

// wasNotCopied reports whether a site names the mirror of a lock that lacks it. A tag may have moved at its source since.
func (c *checker) wasNotCopied(site *scan.Site) bool {
	if c.Mirrored == nil {
		return false
	}
	_, inMirror := cmp.Or(c.Mirrored.Mirror.PullFrom, c.Mirrored.Mirror.To).Cut(site.Asked())
	return inMirror && !slices.ContainsFunc(c.Mirrored.Images, func(image resolve.Image) bool {
		if site.Ref.Tag == "" {
			return image.Ref.ByDigest() == site.Ref
		}
		return image.Ref.ByTag() == site.Ref.ByTag()
	})
}

// checkOperator reports an operator from a catalog where no rule is to be relied on. Its bundle names its images.
func (c *checker) checkOperator(site *scan.Site) {
	if site.Skip.Kind == scan.FromCatalog && c.OnlyFrom != nil && c.Policy == nil {
		const cause = "an operator from a catalog pulls its images by their sources' names, so the nodes need mirror rules"
		c.add(NotFromMirror, site.Problem(cause, "").With(advice.Policy.To("check it against those rules", "")))
	}
}

// needsRule reports whether only a mirror rule can take a node's pull of the site to the mirror.
func (c *checker) needsRule(site *scan.Site) bool {
	return !site.Kind.IsFetched() && c.OnlyFrom == nil && IsOutside(site, c.Reachable)
}

// mirrorHosts returns the registries to which a cluster's rules send pulls.
func mirrorHosts(policy *icsp.Table) (hosts ref.Prefixes) {
	for _, entry := range policy.Entries() {
		for _, mirror := range slices.Concat(entry.DigestMirrors, entry.TagMirrors) {
			if host := (ref.Prefix{Host: mirror.Host}); !slices.Contains(hosts, host) {
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}
