// Package running decides which digest each tag stands for, when the inputs hold the pods of a cluster.
//
// A mirror serves one digest under a tag. Pods may run several, and a node may report a manifest of one
// platform, or that of another repository, where the pod pulled an index.
package running

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/mirror/mapping"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// tagsInFlight is above the client's own limits for a host.
const tagsInFlight = 64

// Choose gives a digest to each site whose tag a pod runs, also to those outside pods.
// It asks only the repositories that the sites name. With a nil client, it takes each status at its word.
func Choose(ctx context.Context, sites []*scan.Site, client *registry.Client, moved *mapping.Relocation) scan.Problems {
	byTag := map[ref.Ref]*tag{}
	for _, site := range sites {
		if site.IsInPod() && !site.IsSkipped() && site.Running.Pod.HasImage {
			name := site.Ref.ByTag()
			byTag[name] = cmp.Or(byTag[name], &tag{name: name})
			byTag[name].pods = append(byTag[name].pods, site)
		}
	}
	if len(byTag) == 0 {
		return nil
	}
	names := slices.SortedFunc(maps.Keys(byTag), ref.Compare)
	problems := parallel.Map(tagsInFlight, names, func(name ref.Ref) scan.Problems {
		source := name
		source.Repo = moved.Source(name.Repo)
		return byTag[name].choose(ctx, &repository{client: client, tag: source})
	})
	for _, site := range sites {
		if t := byTag[site.Ref.ByTag()]; t != nil && site.Status() == scan.Tagged && !site.Locked {
			t.apply(site)
		}
	}
	return slices.Concat(problems...)
}

// tag is one that pods run.
type tag struct {
	name ref.Ref
	pods []*scan.Site
	// versions has what to mirror for each digest in a status: itself, or the index that holds it.
	versions map[digest.Digest]digest.Digest
	served   digest.Digest // under the tag; empty for what it means today
}

func (t *tag) apply(site *scan.Site) {
	d := t.served
	if site.IsInPod() {
		d = cmp.Or(t.versions[site.Running.Pod.ImageID.Digest], d)
	}
	site.RunAs(d, d != t.served)
}

func (t *tag) choose(ctx context.Context, repo *repository) (problems scan.Problems) {
	// The pod that started last comes first.
	slices.SortStableFunc(t.pods, func(a, b *scan.Site) int {
		return strings.Compare(b.Running.Pod.Started, a.Running.Pod.Started)
	})
	t.versions = map[digest.Digest]digest.Digest{}
	var held, absent []*scan.Site
	for _, pod := range t.pods {
		d := reported(pod)
		if _, seen := t.versions[d]; seen || d == "" {
			continue
		}
		t.versions[d] = ""
		switch {
		case repo.client == nil && pod.Running.Pod.ImageID.Repo != t.name.Repo: // it cannot be checked
		case repo.lacks(ctx, d):
			absent = append(absent, pod)
		default:
			held = append(held, pod)
		}
	}
	if len(held) == 0 {
		return t.withoutDigest(ctx, repo, absent)
	}
	var distinct []digest.Digest
	for _, pod := range held {
		version := repo.indexOf(ctx, reported(pod), held)
		t.versions[reported(pod)] = version
		if !slices.Contains(distinct, version) {
			distinct = append(distinct, version)
		}
	}
	t.served = distinct[0]
	if today := repo.today(ctx); slices.Contains(distinct, today) {
		t.served = today
	}
	for _, pod := range absent {
		cause := fmt.Sprintf("the registry does not have %.19s…, which this pod runs, so it gets what others run",
			reported(pod))
		problems = append(problems, pod.Problem(cause, "").AsWarning())
	}
	switch {
	case len(distinct) > 1 && repo.client == nil: // they may be platforms of one index
		t.served = ""
	case len(distinct) > 1:
		problems = append(problems, t.conflict(ctx, repo, held[0], distinct))
	case repo.lacksIndex(ctx, t.served):
		const cause = "its tag has moved, and the node reports an image of one platform, so no other platform is taken"
		problems = append(problems, held[0].Problem(cause, "").AsWarning())
	}
	return problems
}

func reported(pod *scan.Site) digest.Digest { return pod.Running.Pod.ImageID.Digest }

// withoutDigest reports a tag of which no digest that runs can be mirrored.
func (t *tag) withoutDigest(ctx context.Context, repo *repository, absent []*scan.Site) scan.Problems {
	const today = ", so what its tag means today is taken"
	for _, pod := range absent {
		if pod.Running.Pod.ImageID.Repo == t.name.Repo {
			t.served = reported(pod) // no other version may take its place
			cause := fmt.Sprintf("the registry no longer has %.19s…, which this pod runs", reported(pod))
			return scan.Problems{pod.Problem(cause, "").With(
				advice.Image.To("take what its tag means today", t.name.String()),
				advice.Advice{Purpose: "then, to accept it", Option: advice.Skip, Value: t.name.String()})}
		}
	}
	switch {
	case repo.today(ctx) == "": // the look-up of the tag reports why, if there is one
		return nil
	case len(absent) > 0:
		cause := fmt.Sprintf("the node knows it as %s, and its own repository lacks that digest",
			absent[0].Running.Pod.ImageID)
		return scan.Problems{absent[0].Problem(cause+today, "").AsWarning()}
	}
	return scan.Problems{t.pods[0].Problem("the pod's status names no manifest"+today, "").AsWarning()}
}

// conflict reports pods that run several digests. It is a failure if some nodes could not run the one that is served.
func (t *tag) conflict(ctx context.Context, repo *repository, pod *scan.Site, versions []digest.Digest) scan.Problem {
	served := repo.platforms(ctx, t.served)
	for _, version := range versions {
		needed := repo.platforms(ctx, version)
		if len(needed) == 1 && len(served) > 0 && !slices.Contains(served, needed[0]) {
			cause := fmt.Sprintf("pods run it for %s and for %s, and its tag has moved, so their index is not known",
				strings.Join(served, ", "), needed[0])
			return pod.Problem(cause, "restart the pods, so that they pull what the tag means today").
				With(advice.Skip.To("leave it out", t.name.String()))
		}
	}
	cause := fmt.Sprintf("pods run %d digests of this tag; all are taken, and the tag stands for %.19s…",
		len(versions), t.served)
	return pod.Problem(cause, "").AsWarning()
}
