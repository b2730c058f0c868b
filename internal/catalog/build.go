package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/catalog/fbc"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Built is a catalog image that the job's store has.
type Built struct {
	resolve.Catalog
	// Bundles counts what it offers.
	Bundles int
	// Repaired are the names of those that were rebuilt.
	Repaired []string
	// Original is the image that it was made from. It is zero for a folder.
	Original ref.Ref
	// Target says how it is wanted in the mirror.
	Target resolve.Target
}

// Build makes a catalog of each part, from the bundles that have all their images among arrived.
func (j *Job) Build(ctx context.Context, arrived []resolve.Image) (built []Built, problems scan.Problems) {
	if err := ctx.Err(); err != nil && len(j.Parts) > 0 {
		return nil, scan.Problems{scan.ProblemOf(j.Parts[0].Source, err, "")}
	}
	// A tag that is pulled must have arrived as a tag.
	key := func(image resolve.Image) ref.Ref {
		if image.ByTag {
			return image.Ref
		}
		return image.Ref.ByDigest()
	}
	held := map[ref.Ref]bool{}
	complete := map[*fbc.Bundle]bool{}
	for _, image := range arrived {
		held[key(image)] = true
		held[image.Ref.ByDigest()] = true
	}
	isMissing := func(image resolve.Image) bool { return !held[key(image)] }
	for _, p := range j.Parts {
		for b, ready := range p.prepared {
			inOthers, isShared := complete[b] // a catalog with two names has two parts
			complete[b] = (inOthers || !isShared) && ready.usable && !slices.ContainsFunc(ready.images(), isMissing)
		}
	}
	fbc.Narrow(j.selections(), j.Installed, func(b *fbc.Bundle) bool { return complete[b] })
	for _, p := range j.Parts {
		problems = append(problems, p.leftOut(complete)...)
		if j.Pin {
			problems = append(problems, p.unrepaired()...)
		}
		if catalog, err := j.build(ctx, p); err != nil {
			problems = append(problems, scan.Problem{File: p.Source, Cause: err.Error(), Err: err})
		} else {
			built = append(built, catalog)
			problems = append(problems, p.unserved(catalog.Catalog)...)
		}
	}
	return built, problems
}

// leftOut names the chosen bundles that the catalog does not offer, where nothing else has said so.
func (p *Part) leftOut(complete map[*fbc.Bundle]bool) (problems scan.Problems) {
	missing := maps.Clone(p.prepared)
	for _, choice := range p.Bundles() {
		delete(missing, choice.Bundle)
	}
	for b, ready := range missing {
		switch {
		case complete[b]:
			const cause = "it is left out of the catalog, since a bundle that it requires or upgrades to is left out"
			problems = append(problems, scan.Problem{File: b.Name, Cause: cause})
		case ready.usable || ready.problems.Err() != nil:
			const cause = "it is left out of the catalog, since not all its images arrived"
			problems = append(problems, scan.Problem{File: b.Name, Cause: cause, Warning: true})
		}
	}
	return problems
}

func (j *Job) build(ctx context.Context, p *Part) (Built, error) {
	if names := p.Abandoned(); len(names) > 0 {
		return Built{}, fmt.Errorf("the catalog %s stays as it was, since a new one would have no upgrade path from %s",
			p.Name, strings.Join(names, ", "))
	}
	built := Built{Bundles: len(p.Bundles()), Catalog: resolve.Catalog{
		Name: p.Name, Source: p.Identity(), Namespace: cmp.Or(p.earlier.Namespace, resolve.OpenShiftNamespace),
		ClusterCatalog: p.earlier.ClusterCatalog || p.clusterCatalog, Channels: p.Record(),
		SourceNamespaces: slices.Compact(slices.Sorted(slices.Values(p.namespaces))),
		Originals:        slices.Compact(slices.SortedFunc(slices.Values(p.originals), ref.Compare)),
	}}
	built.Template = p.Template
	built.Tag = p.mirrorTag()
	built.Target = resolve.Target{Path: p.Target.Path, Tag: built.Tag, Only: p.Target.Only}
	if built.Bundles == 0 {
		return built, errors.New("no catalog is built, since it would offer no bundle")
	}
	for _, choice := range p.Bundles() {
		ready := p.prepared[choice.Bundle]
		for _, image := range ready.images() {
			built.Needs = append(built.Needs, image.Ref.ByDigest())
		}
		if ready.rebuilt.Pinned() {
			built.Rebuilt = append(built.Rebuilt, ready.rebuilt)
			built.Repaired = append(built.Repaired, choice.Name)
		}
	}
	slices.SortFunc(built.Needs, ref.Compare)
	built.Needs = slices.Compact(built.Needs)
	var err error
	if built.Image, err = j.buildImage(ctx, p); err != nil {
		return built, fmt.Errorf("building the catalog: %w", err)
	}
	if p.source.image != nil {
		built.Original = p.source.image.Ref
	}
	built.Catalog = built.After(resolve.Catalog{Channels: p.Earlier})
	return built, nil
}
