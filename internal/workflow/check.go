package workflow

import (
	"context"
	"slices"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/check"
	"github.com/pinmirror/pinmirror/internal/input/olm"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/mirror/mapping"
	"github.com/pinmirror/pinmirror/resolve"
)

// ListJob finds references. Files need no network.
type ListJob struct {
	Inputs    Inputs
	Operators Operators
	Releases  Releases

	// asMirrored says that subscribers are held against built catalogs, so that Fetch reads no published one.
	asMirrored bool
}

// List returns all that the inputs and the chosen bundles name. Faults in them are among the result's Problems.
func (r *Runner) List(ctx context.Context, job ListJob) (*scan.Found, error) {
	s, err := r.scan(ctx, job, nil)
	if err != nil {
		return nil, err
	}
	found := &s.found.Found
	found.Problems = slices.Concat(found.Problems, s.order.Problems.AsWarnings())
	for _, subscriber := range s.unread {
		problem := subscriber.Site.Problem("its images are not listed, since its catalog is not read", "")
		found.Problems = append(found.Problems, problem.AsWarning().With(advice.Fetch.To("read it", "")))
	}
	for _, bundle := range s.bundles {
		found.Add(bundle.Found)
	}
	return found, nil
}

// scanned is what the inputs and their operators name.
type scanned struct {
	found   *Found
	order   olm.Order
	bundles []catalog.Scanned
	// unread are the subscribers whose catalogs are not read, since the job uses no network.
	unread []catalog.Subscriber
}

// scan takes what a lock knows of operators in place of reading them. The lock may be nil.
func (r *Runner) scan(ctx context.Context, job ListJob, lock *resolve.Lock) (*scanned, error) {
	found, err := r.Read(ctx, job.Inputs)
	if err != nil {
		return nil, err
	}
	if err := r.scanReleases(ctx, found, job.Releases); err != nil {
		return nil, err
	}
	s := &scanned{found: found, order: found.order(job.Operators)}
	readsCatalogs := found.namesCatalogs(job.Operators) || job.Inputs.Fetch && !job.asMirrored && !s.order.IsEmpty()
	if !readsCatalogs {
		s.unread = s.order.Subscribers
	}
	if !readsCatalogs && job.Inputs.Operands != AllOperands {
		return s, nil
	}
	client, err := r.SourceClient()
	if err != nil {
		return nil, err
	}
	catalogs := r.newCatalogSource(client, found, job.Operators, s.order.Order)
	defer catalogs.job.Store.Close()
	defer r.startStep(ReadCatalogsStep)()
	operands := newFinder(job.Inputs, found, catalogs.job, recorded(lock))
	defer r.reportOperands(operands)
	addOperands(ctx, operands, found)
	if readsCatalogs {
		found.Problems = append(found.Problems, catalogs.choose(ctx)...)
		s.bundles = catalogs.job.Scan(ctx)
	}
	return s, ctx.Err()
}

// CheckJob asks whether the inputs would work in a cluster with no internet.
type CheckJob struct {
	ListJob
	Cluster check.Cluster
	// Lock is compared with the pins, if it is set.
	Lock *resolve.Lock
	// Mirrored is the lock of the output folder that Policy comes from, if any. Its catalogs must serve each subscriber.
	Mirrored *resolve.Lock
}

// CheckResult holds the findings of the inputs, and then those of each bundle.
type CheckResult struct {
	Findings []check.Finding
	// Bundles holds the findings of each chosen bundle again.
	Bundles []BundleFindings
	// References counts all that were checked.
	References int
}

// BundleFindings are those of one bundle, as it is published.
type BundleFindings struct {
	Name     string
	Findings []check.Finding
}

// Check returns the findings. Its error is only for a job that cannot start.
func (r *Runner) Check(ctx context.Context, job CheckJob) (*CheckResult, error) {
	if job.Lock != nil {
		job.Operators.built = job.Lock.Catalogs
	}
	earlier, err := readRelocations(job.Inputs.Paths)
	if err != nil {
		return nil, err
	}
	for _, prefix := range job.Cluster.OnlyFrom {
		earlier.Add(mapping.Mapping{To: prefix}, &resolve.Lock{})
	}
	if job.Mirrored != nil {
		earlier.addOutput(job.Mirrored)
		job.asMirrored = true
		job.Cluster.Mirrored = job.Mirrored
	}
	job.Inputs.Relocation = earlier.Relocation
	s, err := r.scan(ctx, job.ListJob, job.Lock)
	if err != nil {
		return nil, err
	}
	unserved := s.order.Problems
	if job.Mirrored != nil {
		unserved = s.found.operators.Check(job.Mirrored.Catalogs)
	}
	found := &s.found.Found
	found.Problems = append(found.Problems, unserved...)
	result := &CheckResult{Findings: check.Inputs(found, job.Cluster, job.Lock), References: len(found.Sites)}
	for _, bundle := range s.bundles {
		findings := check.Bundle(&bundle.Found, check.Cluster{Policy: job.Cluster.Policy, Reachable: job.Cluster.Reachable})
		result.Bundles = append(result.Bundles, BundleFindings{bundle.Name, findings})
		result.Findings = append(result.Findings, findings...)
		result.References += len(bundle.Sites)
	}
	return result, nil
}
