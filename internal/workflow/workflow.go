// Package workflow holds the order of the steps in each job: list, check, pin, mirror, save, load and verify.
//
// A front end fills in a job, gives it to a [Runner], and shows the events and the result.
// A job goes on past every fault that it can, so it may return both a result and an error. The error joins all failures.
package workflow

import (
	"context"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/files/cache"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// Runner runs jobs, one at a time. The zero value uses the default logins and reports no events.
type Runner struct {
	// Network configures the connections to the sources and to the mirror.
	Network registry.Options
	// Cache keeps the charts and the remote manifests that are fetched.
	Cache      *cache.Cache
	Signatures Signatures
	// Report hears of the steps as they happen.
	Report func(Event)
}

// OptionError is a mistake in a job itself, and not in what it reads.
type OptionError struct{ Err error }

func (e OptionError) Error() string { return e.Err.Error() }

// Unwrap returns the cause.
func (e OptionError) Unwrap() error { return e.Err }

func (r *Runner) report(event Event) {
	if r.Report != nil {
		r.Report(event)
	}
}

// Failures reports the warnings among problems, and returns the rest.
func (r *Runner) Failures(problems ...scan.Problems) error {
	all := slices.Concat(problems...)
	if warnings := all.Warnings(); len(warnings) > 0 {
		r.report(Warned{warnings})
	}
	return all.Err()
}

func (r *Runner) warn(problem scan.Problem) {
	r.report(Warned{scan.Problems{problem.AsWarning()}})
}

// SourceClient returns a client for the registries that images come from.
func (r *Runner) SourceClient() (*registry.Client, error) {
	options := r.Network
	options.SkipVerify = append(options.Routes.Insecure(), options.SkipVerify...)
	return registry.New(options)
}

// reachMirror follows no routes, since what another registry holds says nothing about the mirror.
// It fails for a mirror that does not answer, so that this is one error and not one for each image.
func (r *Runner) reachMirror(ctx context.Context, host string, push bool) (*registry.Client, error) {
	options := r.Network
	options.Routes = registry.Routes{}
	options.Mirror = true
	options.Push = push
	client, err := registry.New(options)
	if err != nil {
		return nil, err
	}
	return client, client.Ping(ctx, host)
}

// ProblemsIn returns each failure that the error of a job joins.
func ProblemsIn(err error) scan.Problems {
	if err == nil {
		return nil
	}
	if problem, ok := err.(scan.Problem); ok { //nolint:errorlint // an error that wraps one adds words of its own
		return scan.Problems{problem}
	}
	if usage, ok := err.(OptionError); ok { //nolint:errorlint // as above
		return ProblemsIn(usage.Err)
	}
	joined, ok := err.(interface{ Unwrap() []error })
	// An error that wraps several in a sentence of its own stays whole.
	if !ok || !strings.HasPrefix(err.Error()+"\n", joined.Unwrap()[0].Error()+"\n") {
		return scan.Problems{{Cause: err.Error(), Err: err}}
	}
	var all scan.Problems
	for _, each := range joined.Unwrap() {
		all = append(all, ProblemsIn(each)...)
	}
	return all
}
