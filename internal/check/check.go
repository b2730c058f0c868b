// Package check answers whether what was found would work in a cluster with no internet. It uses no network.
package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/icsp"
	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Code names a kind of finding.
type Code string

// The codes. Each [icsp.Problem] is a code too.
const (
	PulledByTag       Code = "pulled-by-tag"
	StaleDigest       Code = "stale-digest"
	TagConflict       Code = "tag-conflict"
	MisspeltHost      Code = "misspelt-host"
	NotRelated        Code = "missing-related-image"
	FalseClaim        Code = "false-disconnected-claim"
	NotScanned        Code = "not-scanned"
	UnknownImage      Code = "unknown-image"
	UntaggedName      Code = "untagged-name"
	Unserved          Code = "unserved-subscription"
	UnpairedOperand   Code = "unpaired-operand"
	CatalogSecurity   Code = "catalog-security-context"
	PolicyConflict    Code = "policy-conflict"
	Notice            Code = "notice"
	NotFromMirror     Code = "not-from-mirror"
	FetchedFromSource Code = "fetched-from-source"
	NotMirrored       Code = "not-mirrored"
)

// Finding is one reason why the inputs would not work or, if it is a warning, might not.
type Finding struct { //nolint:errname // it may be a warning
	Code Code
	scan.Problem
}

// Severity returns "error" or "warning".
func (f Finding) Severity() string {
	if f.Warning {
		return "warning"
	}
	return "error"
}

// Cluster is what is known of the cluster. Any of it may be left out.
type Cluster struct {
	// Policy holds its mirror rules.
	Policy *icsp.Table
	// OnlyFrom are the mirrors that every reference must name, if no rule is to be relied on.
	OnlyFrom ref.Prefixes
	// Reachable are other servers inside the gap.
	Reachable ref.Prefixes
	// Mirrored is the lock of the output folder that Policy comes from. It must have each chart and artifact in its mirror.
	Mirrored *resolve.Lock
}

// checker collects the findings of one set of manifests.
type checker struct {
	Cluster
	// mirrors are the hosts that Policy sends pulls to.
	mirrors ref.Prefixes
	// pin is the advice that gets these manifests pinned.
	pin      advice.Advice
	findings []Finding
}

// Inputs returns the findings in order of place. The lock may be nil.
func Inputs(found *scan.Found, cluster Cluster, lock *resolve.Lock) []Finding {
	c := &checker{Cluster: cluster, pin: advice.RunPin.With("")}
	if lock != nil {
		found.MarkStaleByLock(lock.Refs())
		c.add(TagConflict, found.LockConflicts(lock.Refs())...)
	}
	c.add(TagConflict, found.TagConflicts((*scan.Site).Tracked)...)
	if c.Policy != nil {
		c.mirrors = mirrorHosts(c.Policy)
		c.checkPolicy()
	}
	return c.check(found)
}

// Bundle returns the findings of a bundle as it is published.
func Bundle(found *scan.Found, cluster Cluster) []Finding {
	c := &checker{Cluster: cluster, pin: advice.RepairBundles.With("")}
	return c.check(found)
}

func (c *checker) add(code Code, problems ...scan.Problem) {
	for _, problem := range problems {
		c.findings = append(c.findings, Finding{code, problem})
	}
}

func (c *checker) check(found *scan.Found) []Finding {
	for _, problem := range found.Problems.Failures() {
		code := NotScanned
		if problem.Site != nil && problem.Site.Skip.Kind == scan.FromCatalog {
			code = Unserved
		}
		c.add(code, problem)
	}
	c.add(Notice, found.Problems.Warnings()...)
	c.add(UntaggedName, found.Untagged()...)
	for _, problem := range found.Unpaired() {
		problem.Warning = problem.Site.Skip.Kind == scan.MaybePulled // operators are read only on request
		c.add(UnpairedOperand, problem)
	}
	for _, problem := range found.Unknown() {
		code := UnknownImage
		if problem.Site.IsUnread() {
			code = NotScanned
		}
		c.add(code, problem)
	}
	inPods := map[ref.Ref]bool{} // thousands of pods may run one image
	for _, site := range found.Sites {
		if site.IsInPod() && !site.IsSkipped() {
			if inPods[site.Ref] {
				continue
			}
			inPods[site.Ref] = true
		}
		c.checkSite(site)
	}
	for _, csv := range found.CSVs {
		c.checkCSV(csv)
	}
	for _, source := range found.CatalogSources {
		c.checkCatalogSource(source)
	}
	slices.SortStableFunc(c.findings, func(a, b Finding) int { return a.Place().Compare(b.Place()) })
	return slices.CompactFunc(c.findings, func(a, b Finding) bool {
		return a.Code == b.Code && a.Compare(b.Problem) == 0
	})
}

func (c *checker) checkPolicy() {
	if err := c.Policy.Validate(); err != nil {
		for cause := range strings.Lines(err.Error()) {
			c.add(PolicyConflict, scan.Problem{Cause: strings.TrimSpace(cause)})
		}
	}
}

func (c *checker) checkSite(site *scan.Site) {
	if site.IsSkipped() {
		c.checkOperator(site)
		return
	}
	if site.Stale != "" {
		c.add(StaleDigest, c.withPinAdvice(site.Staleness()))
	}
	c.checkOrigin(site)
	if !c.needsRule(site) {
		return
	}
	if site.Stale == "" && c.isUnmirroredTag(site) {
		c.add(PulledByTag, c.tagProblem(site))
	}
	if site.MisspeltHost() != "" {
		c.add(MisspeltHost, c.withPinAdvice(site.Misspelling("")))
	}
	if c.Policy == nil {
		return
	}
	for _, audit := range c.Policy.Audit(pulled(site)) {
		c.add(Code(audit.Problem), site.Problem(audit.Message, ""))
	}
}

func (c *checker) withPinAdvice(problem scan.Problem) scan.Problem {
	if obstacle := problem.Site.Unpinnable; obstacle != nil {
		problem.Fix = obstacle.Error()
		problem.Err = obstacle
		return problem
	}
	return problem.With(c.pin)
}

// isUnmirroredTag reports whether a site is pulled by a tag that is not allowed and has no mirror rule.
func (c *checker) isUnmirroredTag(site *scan.Site) bool {
	if site.Status() != scan.Tagged || site.TagAllowed || !c.needsRule(site) {
		return false
	}
	return c.Policy == nil || site.Stale != "" || len(c.Policy.Route(pulled(site))) == 0
}

func (c *checker) tagProblem(site *scan.Site) scan.Problem {
	problem := site.Problem("it is pulled by tag, which mirror rules for digests do not redirect", "")
	switch {
	case site.Unpinnable != nil:
		return c.withPinAdvice(problem).With(site.AllowTagAdvice())
	case site.IsInPod():
		problem.Fix = "pin the manifests that the pod comes from, or mirror these pods, which writes a rule for tags"
		return problem
	case site.Form == scan.Unwritten && site.Pinner == nil:
		problem.Fix = "change what pulls it to use a digest"
		return problem.With(site.AllowTagAdvice())
	case site.Certainty == scan.Likely:
		return problem.With(c.pin, advice.Advice{Purpose: "if it is not an image", Option: advice.Skip, Value: site.Image()})
	}
	return problem.With(c.pin)
}

func (c *checker) checkCSV(csv *scan.CSV) {
	missing := csv.MissingRelatedImages((*scan.Site).Tracked)
	for _, site := range missing {
		const cause = "it is missing from relatedImages, so tools that mirror a catalog leave it out"
		fix := c.pin
		if site.Role == scan.Operand && fix.Option == advice.RunPin {
			fix.Option = advice.RunPinOperands
		}
		c.add(NotRelated, site.Problem(cause, "").With(fix))
	}
	byTag := slices.ContainsFunc(csv.Sites, func(site *scan.Site) bool {
		return site.Role != scan.NoRole && (c.isUnmirroredTag(site) || site.IsUnknown())
	})
	claim := csv.DisconnectedClaim()
	if claim != nil && (byTag || len(missing) > 0) {
		c.add(FalseClaim, scan.Problem{
			File: claim.File().Name, Line: claim.Line(),
			Cause: "the CSV claims to work disconnected, but not all its images are pinned and in relatedImages",
		}.With(c.pin))
	}
}

func (c *checker) checkCatalogSource(source scan.CatalogSource) {
	if source.HasSecurityContext {
		return
	}
	c.add(CatalogSecurity, scan.Problem{
		File: source.File, Line: source.Line, Warning: true,
		Cause: "the CatalogSource has no securityContextConfig, so OLM v0.23 to v0.27 cannot " +
			"create its pod in a namespace that enforces restricted PodSecurity",
		Fix: "set spec.grpcPodConfig.securityContextConfig to restricted",
	})
}

// pulled returns what a node asks for.
func pulled(site *scan.Site) ref.Ref {
	if site.Locked {
		return site.Ref.ByTag()
	}
	return site.Ref.WithDigest(cmp.Or(site.Stale, site.Ref.Digest))
}

// Failures counts the findings that are not warnings.
func Failures(findings []Finding) int {
	return len(slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Warning }))
}
