package plugin

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input"
	"github.com/pinmirror/pinmirror/internal/pin"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/internal/workflow"
)

// PostRender returns the manifests on the job's standard input with every image pinned, as Helm's post-renderer does.
func PostRender(ctx context.Context, runner *workflow.Runner, job workflow.PinJob) ([]byte, error) {
	job.Inputs.EmptyStdin = true
	pinned, err := pinStdin(ctx, runner, job)
	if err == nil && len(pinned) == 0 {
		return []byte("---\n"), nil // a chart may render nothing, but Helm treats empty output as a failure
	}
	return pinned, err
}

// Function does the same for a ResourceList, as a KRM function does. The list's own configuration completes the job.
func Function(ctx context.Context, runner *workflow.Runner, job workflow.PinJob) ([]byte, error) {
	list, err := document.Read(input.Stdin, job.Inputs.Stdin)
	if err != nil {
		return nil, err
	}
	spec, err := ParseSpec(input.Stdin, list)
	if err != nil {
		return nil, err
	}
	job.LockFile = spec.Lock
	job.Offline = spec.Offline
	job.Relocate.Scope = cmp.Or(spec.Scope, job.Relocate.Scope)
	job.Relocate.Reachable = append(job.Relocate.Reachable, spec.Reachable...)
	job.Mirror.To = cmp.Or(spec.To, job.Mirror.To)
	if spec.Layout != nil {
		job.Mirror.Layout = *spec.Layout
		job.LayoutGiven = true
	}
	job.Inputs.Stdin = bytes.NewReader(list)
	job.Inputs.Exceptions = spec.Exceptions
	job.Inputs.Rules = []scan.Rule{ConfigRule}
	return pinStdin(ctx, runner, job)
}

func pinStdin(ctx context.Context, runner *workflow.Runner, job workflow.PinJob) ([]byte, error) {
	job.KeepTag = true // a comment never reaches the cluster
	pinning, err := runner.StartPin(ctx, job)
	if err != nil {
		return nil, err
	}
	found := pinning.Found
	// The extra images of a pinmirror.yaml are not part of this release.
	found.Sites = slices.DeleteFunc(found.Sites, func(site *scan.Site) bool {
		return site.File != input.Stdin && site.Form == scan.Unwritten
	})
	recheck := pin.RecheckNone
	if job.LockFile != "" && !job.Offline {
		recheck = pin.RecheckUnconfirmed
	}
	plan, err := pinning.Plan(ctx, recheck)
	if err != nil {
		return nil, err
	}
	Locate(plan.Problems, input.Stdin, found.Piped)
	if err := runner.Failures(plan.Problems); err != nil {
		return nil, err
	}
	result, err := pinning.Write(ctx, plan)
	if err != nil {
		return nil, err
	}
	return result.Stdin, nil
}
