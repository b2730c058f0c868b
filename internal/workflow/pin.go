package workflow

import (
	"context"
	"errors"
	"io/fs"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/input"
	"github.com/pinmirror/pinmirror/internal/operand"
	"github.com/pinmirror/pinmirror/internal/pin"
	"github.com/pinmirror/pinmirror/mirror/mapping"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// PinJob replaces tags with digests, in the files themselves.
type PinJob struct {
	Inputs Inputs
	// Update and KeepTag are as in [pin.Options].
	Update, KeepTag bool
	// LockFile records the digests, and shows which existing pins are stale.
	LockFile string
	// Offline takes the digests from LockFile, and records nothing.
	Offline bool
	// DryRun writes nothing.
	DryRun bool
	// KeepGoing writes what can be pinned, though something else fails.
	KeepGoing bool
	Relocate  Relocate
	// Mirror is the one that references name, or are to. What it leaves out is taken from earlier relocations.
	Mirror      mapping.Mapping
	LayoutGiven bool
}

// PinResult is what a [PinJob] wrote or, in a dry run, would write.
type PinResult struct {
	*pin.Plan
	// Stdin is the pinned standard input, which is left to the caller.
	Stdin []byte
	// Noted are the files of relocations that have changed.
	Noted []string
}

// Pin writes all the files or none. The result is nil if a failure kept it from writing.
func (r *Runner) Pin(ctx context.Context, job PinJob) (*PinResult, error) {
	pinning, err := r.StartPin(ctx, job)
	if err != nil {
		return nil, err
	}
	end := r.startStep(LookUpStep)
	plan, err := pinning.Plan(ctx, pin.RecheckAll)
	end()
	if err != nil {
		return nil, err
	}
	failed := r.Failures(plan.Problems, plan.TagConflicts())
	if failed != nil && !job.KeepGoing && !job.DryRun {
		return nil, errors.Join(failed, advice.Attach(errors.New("nothing was written"), advice.KeepGoing.To("pin the rest", "")))
	}
	r.report(NeedsRemotes{pinning.Found.Remotes})
	result, err := pinning.Write(ctx, plan)
	return result, errors.Join(failed, err)
}

// Pinning is a [PinJob] whose inputs are read. It lets a front end narrow what was found, or reword the problems.
type Pinning struct {
	Found *Found
	// Source gives the digests.
	Source resolve.Source

	job  PinJob
	lock *resolve.Lock
	// operands is nil unless the job asks for them.
	operands    *operand.Finder
	relocations *relocations
}

// StartPin reads the lock and the inputs.
func (r *Runner) StartPin(ctx context.Context, job PinJob) (*Pinning, error) {
	lock, err := resolve.ReadLock(job.LockFile)
	if errors.Is(err, fs.ErrNotExist) && !job.Offline {
		lock, err = &resolve.Lock{}, nil
	}
	if err != nil {
		return nil, err
	}
	p := &Pinning{Source: lock, job: job, lock: lock}
	if p.relocations, err = readRelocations(job.Inputs.Paths); err != nil {
		return nil, err
	}
	switch mirror := p.relocations.complete(job.Mirror, job.LayoutGiven); {
	case mirror.To != ref.Prefix{}:
		p.relocations.aimAt(mirror, lock)
	case job.Relocate.Scope != "":
		return nil, errNoTarget
	}
	job.Inputs.Relocation = p.relocations.Relocation
	var client *registry.Client
	if !job.Offline {
		if client, err = r.SourceClient(); err != nil {
			return nil, err
		}
		p.Source = client
	}
	p.Found, err = r.read(ctx, job.Inputs, client)
	if err == nil && job.Inputs.Operands == AllOperands {
		defer r.startStep(ReadOperatorsStep)()
		p.addOperands(ctx, client)
		r.reportOperands(p.operands)
	}
	return p, err
}

// Plan looks up the tags and works out the edits. An image that cannot be known is only a warning here.
func (p *Pinning) Plan(ctx context.Context, recheck pin.Recheck) (*pin.Plan, error) {
	p.Found.MarkStaleByLock(p.lock.Refs())
	plan, err := pin.Prepare(ctx, &p.Found.Found, p.Source, pin.Options{
		Update:    p.job.Update,
		KeepTag:   p.job.KeepTag || p.Found.Config.KeepTag,
		Recheck:   recheck,
		Relocate:  p.job.Relocate.with(p.relocations),
		Confirmed: append(p.lock.Refs(), p.Found.LockedRefs()...),
	})
	if err != nil {
		return nil, err
	}
	plan.Problems.Reword(p.Found.Shown)
	plan.Problems = append(plan.Problems, p.Found.Unknown().AsWarnings()...)
	if p.job.Relocate.Scope != "" {
		plan.Problems = append(plan.Problems, p.job.Relocate.notRelocated(p.Found, plan, p.relocations.Target.To)...)
	}
	return plan, nil
}

// Write carries out a plan, unless the job is a dry run.
func (p *Pinning) Write(ctx context.Context, plan *pin.Plan) (*PinResult, error) {
	result := &PinResult{Plan: plan, Stdin: plan.After(input.Stdin, p.Found.Piped)}
	if p.job.DryRun {
		return result, nil
	}
	// The lock goes first, so that a wrong path for it leaves the files as they were.
	if p.job.LockFile != "" && !p.job.Offline {
		if p.operands != nil {
			p.operands.Record(p.lock)
		}
		if err := plan.WriteLock(p.job.LockFile, p.lock); err != nil {
			return nil, err
		}
	}
	var err error
	if result.Noted, err = p.relocations.write(ctx, plan, p.Found.describe(plan.Items())); err != nil {
		return nil, err
	}
	return result, nil
}
