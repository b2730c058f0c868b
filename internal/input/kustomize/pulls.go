package kustomize

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// Pull is an entry of helmCharts that names a repository.
type Pull struct {
	Source chart.Source
	// Entry is the whole kustomization if the chart is named in a deprecated field.
	Entry *document.Node
	// OnDisk says that kustomize finds a copy here. That may be left from a build, and be in no other checkout.
	OnDisk bool
}

// Pulls returns those of all that is installed. Call it after [Tracer.Run].
func (tr *Tracer) Pulls() (pulls []Pull) {
	seen := map[*kustomization]bool{}
	for _, t := range tr.installs {
		for _, k := range t.tree {
			if !seen[k] && tr.files[k.path] != nil {
				seen[k] = true
				pulls = append(pulls, k.pulls()...)
			}
		}
	}
	return pulls
}

func (k *kustomization) pulls() (pulls []Pull) {
	entries := slices.Clone(k.root.GetFold("helmCharts").Items())
	for _, r := range k.releases {
		pull := Pull{
			Source: chart.Source{Repository: r.Repo, Name: r.Name, Version: r.Version},
			Entry:  k.root,
			OnDisk: r.pulled == nil,
		}
		i := slices.IndexFunc(entries, func(entry *document.Node) bool {
			text := func(key string) string { return entry.GetFold(key).Text() }
			return text("repo") == r.Repo && text("name") == r.Name && text("version") == r.Version
		})
		if i >= 0 {
			pull.Entry = entries[i]
			entries = slices.Delete(entries, i, i+1)
		}
		if r.Repo != "" {
			pulls = append(pulls, pull)
		}
	}
	return pulls
}

// keepChartRepositories takes back the relocation of helmCharts in an edited spec. The mirror gets what was fetched.
func (k *kustomization) keepChartRepositories() {
	written := k.root.GetFold("helmCharts").Items()
	for i := range min(len(written), len(k.spec.HelmCharts)) {
		k.spec.HelmCharts[i].Repo = written[i].GetFold("repo").Text()
	}
}

// addressed is the Pinner of a chart or an artifact that objects name.
type addressed interface {
	// Addresses returns the values that a relocation replaces.
	Addresses() []*document.Node
}

// proveAddresses is a [scan.Proof]. It builds the install again if a chart or an artifact of its objects is relocated.
func (t *install) proveAddresses(ctx context.Context, changes []document.Change, pins []scan.Pin) scan.Problems {
	addresses := t.addressesIn(t.plainBuild(ctx).Claimed, pins)
	if len(addresses) == 0 {
		return nil
	}
	v := t.partOfPlan(changes, pins)
	return t.provedAddresses.unlessHeld(v, func() scan.Problems { return t.compareAddresses(ctx, v, addresses) })
}

func (t *install) compareAddresses(ctx context.Context, v buildOptions, addresses []address) (problems scan.Problems) {
	before := t.plainBuild(ctx).Claimed
	built, err := t.build(ctx, v)
	var after []*document.Node
	if err == nil {
		after = t.tracer.scanner.Manifests("", built.objects).Claimed
	}
	for _, a := range addresses {
		var why string
		switch {
		case err != nil:
			why = "fails: " + lastCause(err)
		case len(after) != len(before):
			why = "has other objects"
		case a.isKept(before[a.object], after[a.object]):
			why = "still has the old address, which something else sets"
		case isMixed(after[a.object]) && !isMixed(before[a.object]):
			why = "has a HelmRepository whose type does not fit its url; set the type in the patch that sets the url"
		default:
			continue
		}
		cause := fmt.Sprintf("it cannot be relocated: with the edit, %s %s", t.label, why)
		problems = append(problems, a.site.Problem(cause, ""))
	}
	return problems
}

// address is a value that is relocated, in a part of one of a build's objects.
type address struct {
	site   *scan.Site
	text   string
	object int
}

func (t *install) addressesIn(objects []*document.Node, pins []scan.Pin) (addresses []address) {
	for _, pin := range pins {
		pinner, ok := pin.Site.Pinner.(addressed)
		if !ok {
			continue
		}
		for _, field := range pinner.Addresses() {
			holds := func(part *document.Node) bool { return part.File() == field.File() && part.Holds(field) }
			for i, object := range objects {
				if slices.ContainsFunc(t.tracer.objects[object].Parts, holds) {
					addresses = append(addresses, address{pin.Site, field.Text(), i})
				}
			}
		}
	}
	return addresses
}

// isKept reports whether a built object has the address as often after the edit as before it.
func (a address) isKept(before, after *document.Node) bool {
	count := func(object *document.Node) (n int) {
		for scalar := range object.Scalars() {
			if scalar.Text() == a.text {
				n++
			}
		}
		return n
	}
	return strings.ContainsAny(a.text, "./") && count(before) > 0 && count(after) >= count(before)
}

func isMixed(object *document.Node) bool {
	spec := object.Get("spec")
	isRegistry := strings.HasPrefix(spec.Get("url").Text(), "oci://")
	return kindOf(object) == "HelmRepository" && isRegistry != (spec.Get("type").Text() == "oci")
}
