package input

import (
	"context"

	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/fetched"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/kustomize"
	"github.com/pinmirror/pinmirror/internal/input/remote"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// helmChartSites returns the sites of the charts that kustomize has Helm pull.
func helmChartSites(ctx context.Context, store *chart.Store, pulls []kustomize.Pull) (found scan.Batch) {
	if store == nil {
		return found
	}
	sites := func(pull kustomize.Pull) scan.Batch { return helmChart(ctx, store, pull) }
	for _, batch := range parallel.Map(remote.Concurrency, pulls, sites) {
		found.Add(batch)
	}
	return found
}

func helmChart(ctx context.Context, store *chart.Store, pull kustomize.Pull) scan.Batch {
	repo := pull.Entry.GetFold("repo")
	use := fetched.Use{At: fetched.PlaceOf(pull.Entry), By: "helmCharts"}
	if pull.OnDisk && !store.Copying {
		use.Origin = store.Name(pull.Source)
	} else {
		use.Origin = store.Locate(ctx, pull.Source)
	}
	if repo == nil {
		use.Obstacle = "a deprecated field names it; move it to helmCharts"
	}
	use.Pinner = &fetched.Rewrite{
		Fields: func() []*document.Node { return []*document.Node{repo} },
		Move: func(m *fetched.Move) error {
			repository, err := m.Repository(pull.Source.Name, "kustomize")
			m.Set(repo, "oci://"+repository)
			return err
		},
	}
	found := use.Sites()
	if pull.OnDisk { // a build that has this copy needs no other
		found.Problems = found.Problems.AsWarnings()
	}
	return found
}
