package catalog

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/catalog/fbc"
	"github.com/pinmirror/pinmirror/internal/content"
	"github.com/pinmirror/pinmirror/internal/pin"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// prepared is a bundle that is ready to be copied. It holds none of the bundle's text, since there may be thousands.
type prepared struct {
	part     *Part
	bundle   *fbc.Bundle
	items    []content.Item
	problems scan.Problems
	// usable says that the catalog can offer the bundle once its images have arrived.
	usable  bool
	rebuilt ref.Ref // zero if it keeps its digest
	entry   string  // a temporary file, if the entry was changed
	size    int64   // of the entry
}

// Prepare pulls the chosen bundles, resolves their tags and, with Pin, repairs them. It returns what they need copied.
func (j *Job) Prepare(ctx context.Context) (items []content.Item, problems scan.Problems) {
	for _, p := range j.Parts {
		p.prepared = map[*fbc.Bundle]*prepared{}
	}
	all := eachBundle(j.Parts, func(p *Part, chosen *fbc.Bundle) *prepared {
		return j.prepare(ctx, p, j.read(ctx, p, chosen))
	})
	for _, b := range all {
		b.part.prepared[b.bundle] = b
	}
	problems = j.dropOversized(maxServedSize)
	for _, b := range all {
		problems = append(problems, b.problems...)
		if b.usable {
			items = append(items, b.items...)
		}
	}
	return items, problems
}

func (j *Job) prepare(ctx context.Context, p *Part, b *bundle) *prepared {
	result := &prepared{part: p, bundle: b.Bundle, size: b.size}
	if len(b.self) > 0 && b.self[0].IsSkipped() {
		problem := b.self[0].Problem("the bundle is left out of the catalog: "+b.self[0].Skip.Why, "")
		problem.Warning = !b.self[0].IsUnknown() && b.self[0].Skip.Kind != scan.Malformed
		result.problems = scan.Problems{problem}
		return result
	}
	found := b.published
	found.Add(b.listed)
	found.Sites = slices.DeleteFunc(found.Sites, func(site *scan.Site) bool { return slices.Contains(b.self, site) })
	// An unfiltered catalog names each bundle as it is published.
	b.pinned = !p.Request.Unfiltered && (j.Pin || p.repairedBefore(b))
	plan, err := pin.Prepare(ctx, &found, j.Tags, pin.Options{ResolveOnly: !b.pinned})
	if err == nil {
		result.items = plan.Items()
		result.problems = slices.Concat(plan.Problems, found.Unknown())
	}
	if err == nil && result.problems.Err() == nil {
		err = j.repair(ctx, b, plan, result)
	}
	if p.Request.Unfiltered && b.image != nil && !b.self[0].Ref.Pinned() {
		byTag := resolve.Image{Ref: b.self[0].Ref.ByTag().WithDigest(b.image.Ref.Digest), ByTag: true}
		result.items = append(result.items, content.New(byTag, resolve.KindBundle, resolve.Need{File: b.Name}))
	}
	if err != nil {
		result.problems = append(result.problems, scan.ProblemOf(b.Name, err, ""))
	}
	result.usable = result.problems.Err() == nil
	result.problems = b.distinct(result.problems)
	result.detach()
	return result
}

// repairedBefore reports whether a bundle that this run did not ask for was mirrored with its images pinned.
// It must not go back to tags.
func (p *Part) repairedBefore(b *bundle) bool {
	return b.image != nil && !p.Asked(b.Bundle) &&
		slices.ContainsFunc(p.earlier.Rebuilt, func(r ref.Ref) bool { return r.Repo == b.image.Ref.Repo }) &&
		slices.ContainsFunc(p.earlier.Channels, func(c resolve.Channel) bool { return c.Versions[b.Name] != "" })
}

// detach names the bundle in each item. It also copies the text that points into the bundle's files, so that those can be freed.
func (p *prepared) detach() {
	for i := range p.items {
		need := &p.items[i].NeededBy[0]
		need.Package = p.bundle.Package.Name
		need.Bundle = p.bundle.Name
		p.items[i].Only = p.part.Target.Only
		p.items[i].Original = clone(p.items[i].Original)
		p.items[i].Ref = clone(p.items[i].Ref)
	}
	for i := range p.problems {
		p.problems[i].Site = nil
		p.problems[i].Image = strings.Clone(p.problems[i].Image)
	}
}

func (p *prepared) images() []resolve.Image { return content.Images(p.items) }

func clone(r ref.Ref) ref.Ref {
	repo := ref.Repo{Host: strings.Clone(r.Repo.Host), Path: strings.Clone(r.Repo.Path)}
	return repo.Tagged(strings.Clone(r.Tag)).WithDigest(digest.Digest(strings.Clone(r.Digest.String())))
}

// json returns the bundle's entry as the built catalog has it.
func (p *prepared) json() ([]byte, error) {
	if p.entry == "" {
		return p.bundle.JSON()
	}
	return os.ReadFile(p.entry)
}
