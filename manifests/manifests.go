// Package manifests finds, pins and checks the images of Kubernetes manifests: ClusterServiceVersions,
// kustomize trees, Helm charts, and the objects of Argo CD and Flux.
//
// [Pin] returns the images that packages mirror and icsp start from.
//
// A chart is rendered in a child process, so that its time and memory can be limited. The child is a copy of
// the calling program, which this package takes over before main starts.
package manifests

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/pinmirror/pinmirror/icsp"
	"github.com/pinmirror/pinmirror/internal/check"
	"github.com/pinmirror/pinmirror/internal/content"
	"github.com/pinmirror/pinmirror/internal/files/cache"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/internal/workflow"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// Inputs say what to read. The nearest pinmirror.yaml of each path adds to them.
type Inputs struct {
	// Paths are files, folders and charts. The path - stands for Stdin.
	Paths []string
	Stdin io.Reader
	// Images are needed though no file names them.
	Images []string
	// Skip leaves images out, and AllowTags leaves them unpinned. In these patterns, * stands for anything.
	Skip, AllowTags []string
	// Exclude holds globs for paths to leave out.
	Exclude []string
	// DefaultRegistry is the host of a short name, if not Docker Hub.
	DefaultRegistry string

	// Values and Set are given to every chart, as helm takes them.
	Values, Set []string
	// Namespace and KubeVersion are those that charts are rendered for.
	Namespace, KubeVersion string
	// Charts are the paths of local copies of the charts that objects name.
	Charts []string
}

func (in Inputs) job() workflow.Inputs {
	job := workflow.Inputs{Paths: in.Paths, Stdin: in.Stdin, ChartCopies: in.Charts}
	job.Images = in.Images
	job.Exceptions = scan.Exceptions{Skip: in.Skip, AllowTags: in.AllowTags}
	job.Exclude = in.Exclude
	job.DefaultRegistry = in.DefaultRegistry
	job.Render.Values = in.Values
	job.Render.Set = in.Set
	job.Render.Namespace = in.Namespace
	job.Render.KubeVersion = in.KubeVersion
	return job
}

// Reference is one place that names an image.
type Reference struct {
	File string
	Line int
	// Text is the reference as it is written.
	Text string
	// Image is what it means. It is zero if Text is not a reference.
	Image ref.Ref
	// Kind is empty for an image. A chart or an artifact is fetched by a controller, and is not pinned.
	Kind resolve.Kind
	// Skipped says why the reference is neither pinned nor mirrored, if it is not.
	Skipped string
}

// Scan returns the references in order of file and line. Files need no network.
//
// The error joins a [Problem] for each input that cannot be read, and for each image that
// will be pulled and cannot be known. The references that were found are returned with it.
func Scan(ctx context.Context, in Inputs) ([]Reference, error) {
	found, err := new(workflow.Runner).List(ctx, workflow.ListJob{Inputs: in.job()})
	if err != nil {
		return nil, publicError(err)
	}
	references := make([]Reference, len(found.Sites))
	for i, site := range found.Sites {
		references[i] = Reference{
			File: site.File, Line: site.Line, Text: site.Text, Image: site.Tracked(), Kind: site.Kind, Skipped: site.Skip.Why,
		}
	}
	return references, publicError(append(found.Problems, found.Unknown()...).Err())
}

// PinOptions change how pins are made. The zero value asks the registries, with the user's logins.
type PinOptions struct {
	Registry registry.Options
	// Update moves the pins whose tags now point elsewhere.
	Update bool
	// KeepTag writes name:tag@digest where the tag would go into a comment.
	KeepTag bool
	// LockFile records the digests. With Offline it gives them, and no network is used.
	LockFile string
	Offline  bool
	// DryRun writes no file.
	DryRun bool
}

// Pinned is the result of [Pin].
type Pinned struct {
	// Images are all that nodes pull for the pinned inputs. Charts and artifacts are not among them.
	Images []resolve.Image
	// Diff shows the changes, as a unified diff.
	Diff string
	// Stdin is the pinned text of [Inputs.Stdin].
	Stdin []byte
	// Warnings include the images that cannot be known, on which [Check] fails.
	Warnings []Problem
}

// Pin replaces each tag with its digest, in the files themselves. If anything fails, no
// file is written, and the error joins a [Problem] for each failure.
func Pin(ctx context.Context, in Inputs, options PinOptions) (*Pinned, error) {
	downloads := new(cache.Cache)
	defer downloads.Close()
	result, err := (&workflow.Runner{Network: options.Registry, Cache: downloads}).Pin(ctx, workflow.PinJob{
		Inputs: in.job(), Update: options.Update, KeepTag: options.KeepTag,
		LockFile: options.LockFile, Offline: options.Offline, DryRun: options.DryRun,
	})
	if err != nil {
		return nil, publicError(err)
	}
	images := slices.DeleteFunc(result.Items(), func(item content.Item) bool { return item.Kind.IsFetched() })
	pinned := &Pinned{Images: content.Images(images), Diff: result.Diff(), Stdin: result.Stdin}
	for _, warning := range result.Problems.Warnings() {
		pinned.Warnings = append(pinned.Warnings, publicProblem(warning))
	}
	return pinned, nil
}

// CheckOptions add to what is checked.
type CheckOptions struct {
	// Policy holds a cluster's mirror rules, which must redirect every pull.
	Policy *icsp.Table
	// Lock must agree with every pin.
	Lock *resolve.Lock
}

// Check fails if the inputs would not work in a cluster with no internet. Files need no network.
// It returns the warnings, and an error that joins a [Problem] for each failure.
func Check(ctx context.Context, in Inputs, options CheckOptions) (warnings []Problem, err error) {
	job := workflow.CheckJob{ListJob: workflow.ListJob{Inputs: in.job()}, Cluster: check.Cluster{Policy: options.Policy}, Lock: options.Lock}
	result, err := new(workflow.Runner).Check(ctx, job)
	if err != nil {
		return nil, publicError(err)
	}
	var failures []error
	for _, finding := range result.Findings {
		problem := publicProblem(finding.Problem)
		problem.Code = string(finding.Code)
		if finding.Warning {
			warnings = append(warnings, problem)
		} else {
			failures = append(failures, problem)
		}
	}
	return warnings, errors.Join(failures...)
}
