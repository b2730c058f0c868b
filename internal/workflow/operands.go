package workflow

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/catalog/layers"
	"github.com/pinmirror/pinmirror/internal/operand"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// OperandScope says whose images are searched for operands. The zero value is the default of the job.
type OperandScope uint8

// The scopes.
const (
	// DefaultOperands is none for pin, list and check. For the other jobs it is each CSV
	// that does not declare itself fit for disconnected use.
	DefaultOperands OperandScope = iota
	AllOperands
	NoOperands
)

// newFinder returns a finder that reads operators only on request. It also serves the bundles of a catalog job.
func newFinder(in Inputs, found *Found, job *catalog.Job, earlier func() operand.Earlier) *operand.Finder {
	finder := &operand.Finder{
		Scope:           operand.None,
		Store:           job.Store,
		Source:          job.Tags,
		Inputs:          found.Sites,
		Exceptions:      found.Config.Exceptions,
		DefaultRegistry: found.Config.DefaultRegistry,
		Relocation:      found.Scanner.Relocation,
	}
	if in.Operands == AllOperands {
		finder.Scope = operand.All
	}
	finder.Earlier = sync.OnceValue(func() operand.Earlier {
		known := earlier()
		for _, name := range slices.Sorted(maps.Keys(found.Locks)) {
			known.Locks = append(known.Locks, found.Locks[name])
		}
		return known
	})
	job.AddOperands = finder.Add
	return finder
}

// recorded is what a job knows that has only a lock, which may be nil.
func recorded(lock *resolve.Lock) func() operand.Earlier {
	return func() operand.Earlier { return operand.Earlier{Locks: []*resolve.Lock{cmp.Or(lock, &resolve.Lock{})}} }
}

// findOperands adds those of a selection's inputs. It opens the target if there is an operator among them,
// since that may remember the operator, or hold its layers.
func findOperands(ctx context.Context, selection Selection, found *Found, job *catalog.Job, to target,
) (*operand.Finder, error) {
	in := selection.Inputs
	finder := newFinder(in, found, job, to.earlier)
	finder.Platforms = selection.platforms
	finder.IgnoreAbsent = true
	if in.Operands == DefaultOperands {
		finder.Scope = operand.Undeclared
		// Pinned files need no source in these jobs. A catalog does, and its bundles must be repaired as a copy would.
		finder.RecallOnly = in.verifying || selection.rulesOnly
		defer func() { finder.RecallOnly = in.verifying }()
	}
	if !finder.HasOperators(&found.Found) {
		return finder, nil
	}
	if err := to.open(ctx, found); err != nil {
		return nil, err
	}
	addOperands(ctx, finder, found)
	return finder, ctx.Err()
}

// addOperands takes them from the lock alone if client is nil.
func (p *Pinning) addOperands(ctx context.Context, client *registry.Client) {
	p.Source = &tagsOnce{source: p.Source}
	job := &catalog.Job{Store: layers.NewStore(client), Tags: p.Source}
	defer job.Store.Close()
	p.operands = newFinder(p.job.Inputs, p.Found, job, recorded(p.lock))
	p.operands.RecallOnly = client == nil
	addOperands(ctx, p.operands, p.Found)
}

// addOperands adds those of the inputs, each after the container that it belongs to.
func addOperands(ctx context.Context, finder *operand.Finder, found *Found) {
	before := len(found.Sites)
	finder.Add(ctx, &found.Found)
	if len(found.Sites) > before {
		found.Sites = slices.Clone(found.Sites) // the finder has the old list
		slices.SortStableFunc(found.Sites, func(a, b *scan.Site) int { return a.Place().Compare(b.Place()) })
	}
}

// reportOperands says what the operators' images have yielded, if any was searched.
func (r *Runner) reportOperands(finder *operand.Finder) {
	if summary := finder.Summary(); summary.Operators > 0 {
		r.report(FoundOperands{summary})
	}
}
