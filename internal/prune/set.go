package prune

import (
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/catalog/fbc"
	"github.com/pinmirror/pinmirror/internal/record"
	"github.com/pinmirror/pinmirror/internal/release"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Set is the images, operators and releases that some inputs name. It is matched against the records, and asks no source.
type Set struct {
	Images    []Named
	Operators []Operator
	Releases  []release.Request
}

// Named is an image by its source or by its place in the mirror. If it has a digest, its tag does not count.
type Named struct {
	Ref   ref.Ref
	Place scan.Place
}

// Operator names bundles of a catalog. Without versions it means all, since no record says which was a channel's head.
type Operator struct {
	Catalog ref.Ref
	// Place is that of a Subscription, which names no Catalog.
	Place scan.Place
	fbc.Want
}

func (n Named) selects(e entry) bool {
	if n.Ref.Repo != e.Ref.Repo && n.Ref.Repo != e.place.Repo {
		return false
	}
	if n.Ref.Pinned() {
		return n.Ref.Digest == e.Ref.Digest
	}
	return n.Ref.ByTag().Tag == e.Ref.Tag
}

// selectsCatalog reports whether e was built from a catalog that is named without packages.
// Only the job's history has the tag. Once the job has dropped the catalog, the repository decides.
func (o Operator) selectsCatalog(e entry) bool {
	if o.Package != fbc.All || e.Kind != resolve.KindCatalog || e.Ref.Repo != o.Catalog.Repo {
		return false
	}
	if o.Catalog.Pinned() {
		return e.Original.Digest == o.Catalog.Digest
	}
	return !slices.ContainsFunc(e.job.Catalogs, func(c record.Catalog) bool {
		return slices.Contains(e.NeededBy, resolve.Need{Catalog: c.Name}) && !c.IsFrom(o.Catalog)
	})
}

// selectsBundle goes by the job's history. That forgets a channel which the job has dropped, and then the name decides.
func (o Operator) selectsBundle(job *record.Record, need resolve.Need) bool {
	if need.Bundle == "" || o.Package != fbc.All && o.Package != need.Package {
		return false
	}
	inHistory := false
	for _, c := range job.Catalogs {
		for _, channel := range c.Channels {
			version, has := channel.Versions[need.Bundle]
			inHistory = inHistory || has
			if has && c.IsFrom(o.Catalog) && (o.Channel == fbc.All || o.Channel == channel.Name) && o.allows(version) {
				return true
			}
		}
	}
	_, version, _ := strings.Cut(need.Bundle, ".")
	return !inHistory && o.Package != fbc.All && o.allows(version)
}

func (o Operator) allows(text string) bool {
	version, err := semver.NewVersion(text)
	return o.Versions == nil || err == nil && o.Versions.Check(version)
}

// selects reports whether the set names an image, or every bundle that has needed it.
func (s *Set) selects(e entry) bool {
	if slices.ContainsFunc(s.Images, func(n Named) bool { return n.selects(e) }) ||
		slices.ContainsFunc(s.Releases, func(r release.Request) bool { return namesRelease(r, e) }) ||
		slices.ContainsFunc(s.Operators, func(o Operator) bool { return o.selectsCatalog(e) }) {
		return true
	}
	for _, need := range e.NeededBy {
		if !slices.ContainsFunc(s.Operators, func(o Operator) bool { return o.selectsBundle(e.job, need) }) {
			return false
		}
	}
	return len(e.NeededBy) > 0
}

// check returns a failure for each thing in the set that a job still needs, and a warning for each that no record has.
func (s *Set) check(records *records) scan.Problems {
	var problems scan.Problems
	for _, n := range s.Images {
		about := scan.Problem{File: n.Place.File, Line: n.Place.Line, Image: n.Ref.String()}
		problems = append(problems, checkNamed(records, about, n.selects)...)
	}
	for _, request := range s.Releases {
		about := scan.Problem{File: request.Place.File, Line: request.Place.Line}
		problems = append(problems, checkNamed(records, about, func(e entry) bool { return namesRelease(request, e) })...)
	}
	for _, o := range s.Operators {
		about := scan.Problem{File: o.Catalog.String()}
		if o.Package != fbc.All {
			about.Image = o.Package
		}
		problems = append(problems, checkNamed(records, about, func(e entry) bool {
			return o.selectsCatalog(e) ||
				slices.ContainsFunc(e.NeededBy, func(need resolve.Need) bool { return o.selectsBundle(e.job, need) })
		})...)
	}
	return problems
}

func checkNamed(records *records, about scan.Problem, selects func(entry) bool) scan.Problems {
	var problems scan.Problems
	known := false
	for _, entries := range records.entries {
		for _, e := range entries {
			if e.job.Name == record.Deletion || !selects(e) {
				continue
			}
			known = true
			if e.Needed() {
				problem := about
				problem.Cause = fmt.Sprintf("it stays, because the job %s still needs it", e.job.Name)
				problem.Fix = "take it out of that job's inputs, and copy again"
				problems = append(problems, problem.With(advice.Prune.To("make that copy give it up", "")))
			}
		}
	}
	if !known {
		about.Cause = "no record has it: it is deleted already, or pinmirror did not put it there"
		return scan.Problems{about.AsWarning()}
	}
	return problems
}
