package workflow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/catalog/layers"
	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/content"
	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/internal/signing"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Signatures say what jobs do with signatures, beyond copying them.
type Signatures struct {
	// Servers have the lookaside signatures of the sources.
	Servers signing.Servers
	// Policy, if set, decides which images may be copied.
	Policy *signing.Policy
	// Key, if set, signs the images that pinmirror builds.
	Key *signing.Key
}

// withLookaside has a client of its own, so that a server which fails does not count against the registry on its host.
func (r *Runner) withLookaside(source mirror.Source) *signing.Lookaside {
	return &signing.Lookaside{Source: source, Servers: r.Signatures.Servers, Web: sync.OnceValues(r.SourceClient)}
}

func (r *Runner) warnOfUnreachable(lookaside *signing.Lookaside) {
	for _, err := range lookaside.Unreachable() {
		problem := scan.Problem{
			Cause: "Red Hat's OpenPGP signatures are not mirrored: " + err.Error(), Err: err,
			Fix: "if your nodes check those, let this machine reach that server, and run this again",
		}
		r.warn(problem)
	}
}

// signedCopy is one copy, with the steps for signatures around each image.
type signedCopy struct {
	from mirror.Source
	to   mirror.Store
	// mirror is nil if to is an archive.
	mirror  *destination
	details func(ref.Ref) resolve.Details
	// builder is nil if from has the built images as an earlier run made them.
	builder *layers.Store

	signatures Signatures
	options    mirror.Options
	signed     atomic.Int64
}

// copy is [Runner.copy] for some of the set's items.
func (s *imageSet) copy(
	ctx context.Context, to mirror.Store, d *destination, images []resolve.Image, options mirror.Options,
) (mirror.Report, error) {
	details := sync.OnceValue(func() map[ref.Ref]resolve.Details { return content.ByDigest(s.items) })
	return s.runner.copySigned(ctx, images, &signedCopy{
		from: s.from, to: to, mirror: d, options: options, builder: s.catalogs.job.Store,
		details: func(image ref.Ref) resolve.Details { return details()[image.ByDigest()] },
	})
}

func (r *Runner) copySigned(ctx context.Context, images []resolve.Image, c *signedCopy) (mirror.Report, error) {
	c.signatures = r.Signatures
	if c.signatures.Policy != nil {
		c.options.Admit = c.admit
	}
	if !c.options.DryRun {
		c.options.Finish = c.finish
	}
	report, err := r.copy(ctx, c.from, c.to, images, c.options)
	if n := c.signed.Load(); n > 0 {
		r.report(Signed{int(n)})
	}
	return report, err
}

// admit judges an image that this job builds by what it is made of. Otherwise building would hide an unsigned catalog.
func (c *signedCopy) admit(ctx context.Context, image resolve.Image) error {
	policy := c.signatures.Policy
	walk := mirror.WalkOptions{Platforms: c.options.Platforms}
	if c.builder == nil || !c.builder.IsDerived(image.Ref) {
		err := policy.Check(ctx, c.from, image, walk)
		if err != nil && c.builder == nil {
			return explainUnsigned(err, c.details(image.Ref))
		}
		return err
	}
	for _, origin := range slices.Compact([]ref.Ref{c.details(image.Ref).Original, c.builder.BaseOf(image.Ref)}) {
		if !origin.Pinned() || origin.Repo.Host == layers.LocalHost {
			continue // the user's own files
		}
		if err := policy.Check(ctx, c.from, resolve.Image{Ref: origin, Only: image.Only}, walk); err != nil {
			return fmt.Errorf("it is built from %s: %w", origin, err)
		}
	}
	return nil
}

// explainUnsigned adds to the refusal of an image that an earlier run has built.
func explainUnsigned(refusal error, details resolve.Details) error {
	if !details.IsBuilt() {
		return refusal
	}
	err := fmt.Errorf("%w; pinmirror built it, so the policy must trust your own key for this repository", refusal)
	return advice.Attach(err, advice.SignKey.To("sign it when it is built", ""))
}

func (c *signedCopy) finish(ctx context.Context, outcome *mirror.Outcome, nodes []*mirror.Node) error {
	if outcome.Lookaside && c.mirror != nil {
		if err := c.mirror.writeLookaside(nodes); err != nil {
			return err
		}
	}
	if c.signatures.Key == nil || !c.details(outcome.Image.Ref).IsBuilt() {
		return nil
	}
	if err := c.sign(ctx, outcome, nodes); err != nil {
		return fmt.Errorf("signing it: %w", err)
	}
	return nil
}

// sign covers each platform's manifest, which a node checks, and the index, which cosign checks.
func (c *signedCopy) sign(ctx context.Context, outcome *mirror.Outcome, nodes []*mirror.Node) error {
	names := c.namesOf(outcome.Image.Ref)
	isNew := false
	for _, n := range nodes {
		if n.Attached {
			continue
		}
		added, err := c.signatures.Key.Sign(ctx, c.to, outcome.To.At(n.Ref.Digest), names)
		if err != nil {
			return err
		}
		isNew = isNew || added
		isCounted := func(a *mirror.Node) bool { return a.IsAttachment(mirror.CosignSuffix) && a.Parent.Ref == n.Ref }
		if !slices.ContainsFunc(nodes, isCounted) {
			outcome.Signatures++
		}
	}
	if isNew {
		c.signed.Add(1)
	}
	return nil
}

// namesOf returns those by which a node may pull an image: its source's, through a rule, and the mirror's own.
func (c *signedCopy) namesOf(image ref.Ref) []ref.Ref {
	name := image.ByDigest()
	if image.Tag != "" {
		name = image.ByTag() // which also serves a pull by digest
	}
	if c.mirror == nil {
		return []ref.Ref{name}
	}
	atMirror := name
	atMirror.Repo = c.mirror.NodeMapping().Repo(name.Repo)
	if name.Repo.Host == layers.LocalHost {
		return []ref.Ref{atMirror}
	}
	return []ref.Ref{atMirror, name}
}

// writeLookaside puts an image's lookaside signatures in the output folder, since no node reads them from a registry.
func (d *destination) writeLookaside(nodes []*mirror.Node) error {
	for _, n := range nodes {
		if !n.IsAttachment(mirror.LookasideSuffix) {
			continue
		}
		subject := d.NodeMapping().Repo(n.Ref.Repo).At(n.Parent.Ref.Digest)
		changed, err := outdir.WriteLookaside(d.Dir, subject, n.Manifest)
		if err != nil {
			return err
		}
		if changed {
			d.newSignatures.Store(true)
		}
	}
	return nil
}

// checkPolicy fails the verified images that a node with the policy would refuse.
func (r *Runner) checkPolicy(
	ctx context.Context, store mirror.Source, report mirror.Report, options mirror.VerifyOptions,
) {
	if r.Signatures.Policy == nil {
		return
	}
	walk := mirror.WalkOptions{Place: options.Place, Platforms: options.Platforms}
	for i, err := range parallel.Map(lookupsInFlight, report.Outcomes, func(o mirror.Outcome) error {
		if o.Err != nil {
			return nil
		}
		if err := r.Signatures.Policy.Check(ctx, store, o.Image, walk); err != nil {
			return fmt.Errorf("verifying %s: %w", o.Image.Ref, err)
		}
		return nil
	}) {
		report.Outcomes[i].Err = cmp.Or(report.Outcomes[i].Err, err)
	}
}
