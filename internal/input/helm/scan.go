// Package helm finds and pins the images of Helm charts by rendering them.
//
// Nothing is assumed about how a chart writes its images. A value names an image if a mark
// put into the value shows up in the image. It can carry a digest if the render then
// differs in that reference alone.
package helm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// Release is a rendered chart with its images. It pins the sites that it finds.
type Release struct {
	*render.Release
	scanner *scan.Scanner
	scanned map[renderedText]scan.Batch
	images  []*renderedImage
	// inPlainRender holds the sites that are rendered without OpenShift's APIs.
	inPlainRender map[*scan.Site]bool
	// blankDigests are the digest keys that have no value yet.
	blankDigests    []*render.Leaf
	ignoresNotesKey *bool       // once it is known
	values          *valueIndex // once it is needed

	twins *Twins
	// proved are the changes that have passed the proof already.
	proved []document.Change
}

// Scan renders a chart and returns its images, each at the value or the line of a template that names it.
// Objects that the scanner leaves to other readers are in the result's Claimed, and lie in no real file.
func Scan(ctx context.Context, scanner *scan.Scanner, c *chart.Chart, options render.Options) scan.Batch {
	return new(Twins).Scan(ctx, scanner, c, options)
}

// Scan is the function of that name, for one of several releases.
func (t *Twins) Scan(ctx context.Context, scanner *scan.Scanner, c *chart.Chart, options render.Options) scan.Batch {
	rendered, err := render.New(ctx, c, options)
	r := &Release{
		Release: rendered, scanner: scanner, twins: t,
		scanned: map[renderedText]scan.Batch{}, inPlainRender: map[*scan.Site]bool{},
	}
	if errors.As(err, new(render.VersionsError)) { // of a template, and not of a limit
		err = scan.Undeployable(err)
	}
	if err != nil {
		return r.failure(err)
	}
	r.blankDigests = slices.DeleteFunc(slices.Clone(r.Leaves), func(l *render.Leaf) bool {
		return l.Text != "" || !isDigestKey(l.Path)
	})
	leftOut, failures := r.AddScenarios()
	found := scan.BatchOf(append(r.unscanned(failures), r.checkLookups()...)...)
	found.Problems = r.warnOfOpenShift(leftOut)
	found.Add(r.find())
	if r.Aborted != nil {
		return r.failure(r.Aborted)
	}
	found.Proofs = []scan.Proof{r.prove}
	for _, layer := range r.Layers {
		if layer.OwnsFile {
			found.ValuesFiles = append(found.ValuesFiles, layer.Name)
		}
	}
	return found
}

// isNamedByObject reports whether an object such as a HelmRelease names the chart, which is then not an input itself.
func (r *Release) isNamedByObject() bool { return r.Line > 0 }

func (r *Release) failure(err error) scan.Batch {
	return scan.Failed(scan.Problem{
		File: r.File, Line: r.Line, Err: err,
		Cause: fmt.Sprintf("the chart %s does not render, so it is not scanned: %v", r.Chart.Name(), err),
		Fix:   "give the values that it is installed with",
	}.With(advice.Exclude.To("leave it out", "")))
}

// unscanned returns a site for each template that failed to render and may hold an image.
// One that fails on a stand-in for lookup is left to checkLookups.
func (r *Release) unscanned(failures []render.Failure) (sites []*scan.Site) {
	for _, failure := range failures {
		why := fmt.Sprintf("it does not render%s without a cluster (%v)", failure.Scenario, failure.Err)
		switch {
		case failure.Scenario.Lookup:
		case failure.File == nil:
			sites = append(sites, r.unscannedSite(r.Chart.Name(), why))
		case r.mayHoldImage(failure.File):
			sites = append(sites, r.unscannedSite(failure.File.Template, why))
		}
	}
	return sites
}

func (r *Release) unscannedSite(name, why string) *scan.Site {
	return &scan.Site{File: r.File, Line: r.Line, Rule: "helm/template", Text: name, Skip: scan.Unscanned(why)}
}

func (r *Release) mayHoldImage(f *render.SourceFile) bool {
	installed := r.scan(f.Template, r.Baseline[render.Output{Template: f.Template}])
	return len(installed.Sites) > 0 || bytes.Contains(bytes.ToLower(f.Data), []byte("image"))
}

// warnOfOpenShift names the images that are only in the renders that were left out.
func (r *Release) warnOfOpenShift(leftOut render.Manifests) (warnings scan.Problems) {
	known := r.imagesIn(r.Baseline)
	for image := range r.imagesIn(leftOut) {
		if !known[image] {
			warnings = append(warnings, scan.Problem{
				File: r.File, Line: r.Line, Image: image, Warning: true,
				Cause: "the chart pulls it only on OpenShift, and this run writes no rules for OpenShift",
			}.With(advice.APIVersions.To("include it", strings.Join(r.OpenShiftAPIs, ","))))
		}
	}
	return warnings
}

func (r *Release) imagesIn(rendered render.Manifests) map[string]bool {
	images := map[string]bool{}
	for out, text := range rendered {
		for _, site := range r.scan(out.Template, text).Sites {
			if !site.IsSkipped() || site.IsUnknown() {
				images[site.Image()] = true
			}
		}
	}
	return images
}
