package kustomize

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// A Reader reads the objects that the scanner leaves to others, such as a HelmRelease. These are the claimed objects.
type Reader interface {
	// ReadObject returns the images that an object stands for. Calls may be concurrent.
	ReadObject(ctx context.Context, object *document.Node) scan.Batch
	// Deployments returns the folders that an object deploys, and may fetch them. Calls may be concurrent.
	Deployments(ctx context.Context, object *document.Node) []Deployment
	// Include scans more files, which are in downloads. It leaves out those that the user excludes.
	Include(ctx context.Context, files map[string]Use) map[string]*scan.Batch
}

// Object is a claimed object as a build yields it.
type Object struct {
	*document.Node
	// Parts are the objects in files that it is made of, where those are known: its base, and then its patches.
	Parts []*document.Node
	// Referents are the objects of the same build that it may refer to.
	Referents []*document.Node
	// MayBeFetched says that the build reads a download.
	MayBeFetched bool
	// Possible says that the build may be only a base, and so the object may hold placeholders.
	Possible bool

	reportAt *document.Node // the last part, or else the place of the install
}

// claim is a claimed object that is deployed, and so must be read.
type claim struct {
	node *document.Node
	path string   // of the file in which its sites belong
	from *install // nil if no build yields it
}

// claimKey is the same for objects that stand for the same images. Many clusters build one base.
type claimKey struct {
	path, object, referents string
	written                 *document.Node
	possible                bool
}

func (tr *Tracer) keyOf(c claim) claimKey {
	if c.from == nil {
		return claimKey{written: c.node}
	}
	return claimKey{path: c.path, object: c.node.Source(), referents: c.from.referents, possible: c.isPossible()}
}

// Objects returns what is known of the claims that builds yield. [Tracer.Run] adds to it.
func (tr *Tracer) Objects() map[*document.Node]Object { return tr.objects }

// reading is what the reader found in one claim.
type reading struct {
	claim
	found scan.Batch
}

// readClaims reads every deployed object once. A chart can render objects that deploy more, so it repeats.
func (tr *Tracer) readClaims() (all []reading) {
	for unread := tr.unreadClaims(); len(unread) > 0; unread = tr.unreadClaims() {
		limit := 4 * runtime.GOMAXPROCS(0) // some readers wait on the network
		for _, readings := range parallel.Map(limit, unread, tr.readClaim) {
			for i, r := range readings {
				if i > 0 {
					tr.rendered = append(tr.rendered, r.claim)
				}
				tr.read[tr.keyOf(r.claim)] = slices.Clone(r.found.Sites) // the reading loses some later
				all = append(all, r)
			}
		}
	}
	return all
}

func (tr *Tracer) unreadClaims() (unread []claim) {
	for _, c := range tr.findInstalls() {
		if _, done := tr.read[tr.keyOf(c)]; !done {
			tr.read[tr.keyOf(c)] = nil
			unread = append(unread, c)
		}
	}
	return unread
}

// readClaim reads an object, and then the claimed objects that its chart renders.
func (tr *Tracer) readClaim(c claim) (readings []reading) {
	for queue := []claim{c}; len(queue) > 0 && tr.ctx.Err() == nil; queue = queue[1:] {
		found := tr.reader.ReadObject(tr.ctx, queue[0].node)
		if c.from != nil {
			tr.objects[c.node].moveToFile(&found)
		}
		if queue[0].isPossible() {
			found.AllowPlaceholders()
		}
		for _, object := range found.Claimed {
			queue = append(queue, claim{node: object, path: c.path})
		}
		readings = append(readings, reading{queue[0], found})
	}
	return readings
}

// maxRounds bounds the chain of objects that deploy folders which hold more such objects.
const maxRounds = 32

// findInstalls chooses the installs, and returns their claims. A deployment changes the build
// of its folder, which may hold more deployments, so it repeats until they stay the same.
func (tr *Tracer) findInstalls() (claims []claim) {
	for range maxRounds {
		tr.chooseInstalls(tr.targets)
		claims = tr.claims()
		next := tr.targetsOf(slices.Concat(claims, tr.rendered))
		if slices.Equal(next, tr.targets) {
			return claims
		}
		tr.targets = next
	}
	cause := fmt.Sprintf("Applications or Kustomizations deploy one another past the limit of %d levels", maxRounds)
	tr.result.Add(scan.Failed(scan.Problem{Cause: cause}))
	return claims
}

// moveToFile moves what a reader found in the output of a build to a file. It can be shown there, but not pinned.
func (o Object) moveToFile(found *scan.Batch) {
	build := o.File().Name
	reportAt := placeOf(o.reportAt)
	for _, site := range found.Sites {
		if site.File == build {
			site.MoveTo(reportAt)
			site.MarkUnpinnable(build+" changes its "+kindOf(o.Node)+", and no single file holds the result", pinTheOutput)
		}
	}
	for i, problem := range found.Problems {
		if problem.File == build {
			found.Problems[i].File, found.Problems[i].Line = reportAt.File, reportAt.Line
		}
	}
}

// part is a claimed object in a file of a tree.
type part struct {
	*document.Node
	path string
	use  Use
}

// partsOf returns the claimed objects of a tree's files, in the order in which they apply.
func (tr *Tracer) partsOf(t *install) (parts []part) {
	for _, k := range t.tree {
		for _, path := range slices.Sorted(maps.Keys(k.files)) {
			if found := tr.files[path]; found != nil {
				for _, object := range found.Claimed {
					parts = append(parts, part{object, path, k.files[path]})
				}
			}
		}
	}
	return parts
}

// claims returns the claimed objects of the installs' builds, and those in files that no build stands for.
func (tr *Tracer) claims() []claim {
	installs := keep(tr.installs, (*install).yieldsClaims)
	builds := parallel.Map(runtime.GOMAXPROCS(0), installs, func(t *install) *scannedBuild { return t.plainBuild(tr.ctx) })
	var claims []claim
	replaced := map[*document.Node]bool{}
	for i, t := range installs {
		if builds[i].err != nil {
			continue
		}
		claims = append(claims, tr.claimsOf(t)...)
		for _, p := range t.parts {
			// Such a patch may be for an object that was not read.
			replaced[p.Node] = replaced[p.Node] || p.use != Patch || !t.incomplete()
		}
	}
	for _, c := range claims {
		for _, p := range tr.objects[c.node].Parts {
			replaced[p] = true
		}
	}
	undeployed := tr.undeployed()
	for _, path := range tr.sortedPaths {
		for _, object := range tr.files[path].Claimed {
			if !replaced[object] && !undeployed[path] || tr.plainFiles[path] == certain {
				claims = append(claims, claim{node: object, path: path})
			}
		}
	}
	return append(claims, tr.possibleClaims(claims)...)
}

func (t *install) yieldsClaims() bool {
	return (t.role == certain || t.role == externalOwner) && (len(t.parts) > 0 || t.hasCharts()) && t.buildable()
}

// claimsOf returns the claimed objects of a build. They stand for those in the tree's files.
func (tr *Tracer) claimsOf(t *install) []claim {
	built := t.plainBuild(tr.ctx)
	var referents strings.Builder
	for _, referent := range built.Referents {
		referents.WriteString(referent.Source())
	}
	t.referents = referents.String()
	var claims []claim
	for _, n := range built.Claimed {
		o := Object{Node: n, Referents: built.Referents, MayBeFetched: t.hasDownloads(), reportAt: t.reportAt}
		o.Possible = t.role == possible
		c := claim{node: n, path: t.reportPath, from: t}
		for _, p := range matchParts(n, t.parts) {
			o.Parts = append(o.Parts, p.Node)
			o.reportAt = p.Node
			c.path = p.path
		}
		if tr.files[c.path] != nil {
			tr.objects[n] = o
			claims = append(claims, c)
		}
	}
	return claims
}

// matchParts picks the parts of a built object by kind and name, to which a build may add a prefix and a suffix.
// The reader checks them against the object.
func matchParts(built *document.Node, all []part) []part {
	parts := keep(all, func(p part) bool {
		return kindOf(p.Node) == kindOf(built) && strings.Contains(nameOf(built), nameOf(p.Node))
	})
	narrow := func(wanted func(part) bool) {
		if slices.ContainsFunc(parts, wanted) {
			parts = keep(parts, wanted)
		}
	}
	longest := 0
	for _, p := range parts {
		longest = max(longest, len(nameOf(p.Node)))
	}
	narrow(func(p part) bool { return len(nameOf(p.Node)) == longest })
	patches := keep(parts, func(p part) bool { return p.use == Patch })
	parts = keep(parts, func(p part) bool { return p.use != Patch })
	narrow(func(p part) bool {
		return document.Equal(p.Get("metadata", "namespace"), built.Get("metadata", "namespace"))
	})
	narrow(func(p part) bool { return sameSpec(p.Node, built) })
	switch {
	case len(parts) > 1:
		return nil
	case len(parts) == 1 && sameSpec(parts[0].Node, built):
		return parts
	}
	return append(parts, patches...)
}

// provedByReader reports whether the reader's own proof covers an object of the build.
func (t *install) provedByReader(object *document.Node) bool {
	isWritten := slices.ContainsFunc(t.parts, func(p part) bool { return sameSpec(p.Node, object) })
	return t.tracer.scanner.Claims(object) && (t.role != external || isWritten)
}
