// Package fetched makes the sites of the charts and artifacts that controllers fetch for themselves.
//
// No node pulls them, so they get no digest in a file and no mirror rule. Their Pinners only relocate them.
package fetched

import (
	"cmp"
	"errors"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/oci"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Use is one place that names a chart or an artifact.
type Use struct {
	At scan.Place
	// By is the kind of the object, or the field, that names it.
	By string
	// Kind is that of a chart, unless it is set.
	Kind   resolve.Kind
	Origin chart.Origin
	// Pinner relocates it. It is nil for what no controller fetches.
	Pinner scan.Pinner
	// Obstacle says why it cannot be relocated.
	Obstacle string
}

// PlaceOf returns where a node is written.
func PlaceOf(n *document.Node) scan.Place { return scan.Place{File: n.File().Name, Line: n.Line()} }

// Sites returns a site for each tag that the mirror must serve, and the reason if there is nothing to copy.
func (u Use) Sites() scan.Batch {
	origin := u.Origin
	if origin.Ref.Repo == (ref.Repo{}) {
		return u.unknownRepository()
	}
	site := u.site(origin.Ref)
	site.PinWith(u.Pinner)
	if u.Obstacle != "" {
		site.MarkUnpinnable(u.Obstacle)
	}
	found := scan.BatchOf(site)
	for _, alias := range origin.Aliases {
		found.Sites = append(found.Sites, u.site(origin.Ref.Repo.Tagged(alias).WithDigest(origin.Ref.Digest)))
	}
	switch {
	case !origin.ToCopy && (origin.Err == nil || errors.Is(origin.Err, oci.ErrOffline)):
	case !origin.ToCopy:
		found.Problems = scan.Problems{site.Problem("it cannot be looked up: "+origin.Err.Error(), "").AsWarning()}
	case origin.Err != nil:
		problem := site.Problem("it cannot be copied: "+origin.Err.Error(), "")
		problem.Err = origin.Err
		if site.Kind == resolve.KindChart {
			problem = problem.With(advice.Chart.To("copy a packaged chart in its place", ""))
		}
		found.Problems = scan.Problems{problem.With(advice.Skip.To("leave it out", site.Text))}
	case origin.NoProvenance != nil:
		cause := "it is mirrored with no provenance file, since asking for one fails: " + origin.NoProvenance.Error()
		found.Problems = scan.Problems{site.Problem(cause, "").AsWarning()}
	case origin.Unsigned != nil:
		cause := "the local copy is mirrored, with none of the registry's signatures: " + origin.Unsigned.Error()
		found.Problems = scan.Problems{site.Problem(cause, "").AsWarning()}
	}
	return found
}

func (u Use) site(name ref.Ref) *scan.Site {
	kind := cmp.Or(u.Kind, resolve.KindChart)
	written := name
	if name.Tag != "" {
		written = name.ByTag()
	}
	return &scan.Site{
		File: u.At.File, Line: u.At.Line, Rule: string(kind) + "/" + u.By, Text: written.String(),
		Ref: name, Kind: kind, URL: u.Origin.URL,
		Certainty: scan.Sure, Form: scan.Unwritten, Locked: name.Tag != "" && name.Pinned(),
	}
}

// unknownRepository warns of a chart whose source the inputs do not give.
func (u Use) unknownRepository() scan.Batch {
	if !u.Origin.ToCopy {
		return scan.Batch{}
	}
	err := cmp.Or(u.Origin.Err, errors.New("its repository is not among the inputs"))
	return scan.Failed(scan.Problem{
		File: u.At.File, Line: u.At.Line, Warning: true,
		Cause: "its chart is not mirrored: " + err.Error(),
	})
}
