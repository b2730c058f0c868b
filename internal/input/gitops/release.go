package gitops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/input/fetched"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/input/oci"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// Release is a Helm release, as an Application, a HelmRelease or a HelmChart describes it.
type Release struct {
	// At is where it is described, and Kind is that of the object.
	At   *document.Node
	Kind string
	// Name is the name by which a user can skip it.
	Name  string
	Chart *chart.Chart
	// Version is the version or the range that the object asks for in VersionField.
	// VersionField is empty for a chart that does not come from a chart repository.
	Version, VersionField string
	// Options need not have the cluster's settings, or the place.
	Options render.Options
	// Use is the site of its chart. It is nil if another object has that, or the chart is in no chart repository.
	Use *fetched.Use
	// ScanValues returns the references in the object's own values. It is called if the chart cannot be rendered.
	ScanValues func() scan.Batch
}

// NotAmongInputsError says why the inputs do not lead to a chart. The release is then reported as not scanned.
type NotAmongInputsError string

func (e NotAmongInputsError) Error() string { return string(e) }

var useCopy = advice.Chart.To("use a local copy of the chart", "")

// NoLocalCopy returns the error for a chart that is in no repository that can be read, and has no local copy.
func NoLocalCopy(why string) error {
	err := NotAmongInputsError(why + ", and no local copy of the chart is given")
	return advice.Attach(err, useCopy)
}

// SecretNotRead is the reason why values in a Secret are not scanned.
const SecretNotRead = "the chart is rendered without these values, since no Secret is read"

// Scan renders a release and returns its images and its charts. err is the error of decoding it, if there was one.
func (e *Env) Scan(ctx context.Context, scanner *scan.Scanner, r Release, err error) scan.Batch {
	found := e.scanImages(ctx, scanner, r, err)
	if r.Chart != nil {
		found.Add(fetched.Dependencies(r.Chart, fetched.PlaceOf(r.At)))
	}
	if r.Chart != nil && r.Use != nil {
		found.Add(r.Use.Sites())
	}
	return found
}

func (e *Env) scanImages(ctx context.Context, scanner *scan.Scanner, r Release, err error) scan.Batch {
	if err != nil {
		found := r.notScanned(err)
		found.Add(r.ScanValues())
		return found
	}
	options := r.Options
	options.KubeVersion = cmp.Or(options.KubeVersion, e.Cluster.KubeVersion)
	options.APIVersions = slices.Concat(e.Cluster.APIVersions, options.APIVersions)
	options.WithoutOpenShift = e.Cluster.WithoutOpenShift
	options.File = r.At.File().Name
	options.Line = cmp.Or(options.Line, r.At.Line())
	options.Origin = r.At.File().Origin
	scanChart := e.twins.Scan
	if options.Origin.IsRendered() {
		scanChart = e.scanNested
	}
	found := scanChart(ctx, scanner, r.Chart, options)
	found.Problems = append(found.Problems, r.warnVersionRange()...)
	return found
}

// scanNested scans the chart of an object that another chart renders.
// Pins can go only to the chart's own files and its values files, where those are among the inputs.
func (e *Env) scanNested(ctx context.Context, scanner *scan.Scanner, c *chart.Chart, options render.Options) scan.Batch {
	isInput := func(folder string) bool { return slices.Contains(e.Inputs.Folders(), folder) }
	writable := !c.Packed && isInput(fspath.Real(c.Path))
	if !writable {
		c = c.ReadOnly()
	}
	options.Pins = nil
	options.Layers = slices.Clone(options.Layers)
	for i, layer := range options.Layers {
		if !layer.Rendered && layer.Reread != nil && isInput(filepath.Dir(fspath.Real(layer.Name))) {
			writable = true
			continue
		}
		options.Layers[i] = layer.ReadOnly()
		if layer.Rendered {
			options.Layers[i].Name = "the rendered object"
		}
	}
	found := e.twins.Scan(ctx, scanner, c, options)
	if !writable {
		for _, site := range found.Sites {
			site.PinWith(nil)
		}
	}
	return found
}

// notScanned reports a chart that could not be loaded, or could not be given its values.
func (r Release) notScanned(err error) scan.Batch {
	site := scan.Unread(r.At, r.Kind, r.Name, err.Error())
	found := scan.BatchOf(site)
	problem := scan.Problem{File: site.File, Line: site.Line, Site: site, Cause: "its chart is not scanned", Err: err}
	if errors.As(err, new(NotAmongInputsError)) {
		if advice.Of(err) != nil { // the site gives the reason, but it cannot carry advice
			found.Problems = scan.Problems{problem.AsWarning()}
		} else {
			site.SkipBecause(err)
		}
		return found
	}
	site.SkipAs(scan.ChartUnavailable, "not scanned: its chart")
	problem.Cause += ": " + err.Error()
	if errors.Is(err, oci.ErrOffline) {
		problem.Cause = err.Error()
	}
	found.Problems = scan.Problems{problem.With(useCopy, advice.Skip.To("leave it out", r.Name))}
	return found
}

func (r Release) warnVersionRange() scan.Problems {
	isRange := r.Version == "" || strings.ContainsAny(r.Version, "*xX^~<>|")
	if r.VersionField == "" || !isRange || r.Version == r.Chart.Version() {
		return nil
	}
	return scan.Problems{{
		File: r.At.File().Name, Line: r.At.Line(), Warning: true, Fix: "name one version",
		Cause: fmt.Sprintf("%s is a range, so the cluster may move from version %s to one with other images",
			r.VersionField, r.Chart.Version()),
	}}
}
