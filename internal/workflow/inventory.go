package workflow

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/archive/inventory"
	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/internal/record"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// InventoryJob lists the blobs that a mirror holds, and its records.
type InventoryJob struct {
	Mapping mirror.Mapping
	// Lock names the repositories. Without one, the registry lists them.
	Lock *resolve.Lock
}

var adviseLock = advice.Lock.To("take the repositories from the lock of an earlier run",
	filepath.Join(outdir.DefaultDir, outdir.LockFile))

// Inventory returns the blobs of the repositories that could be read, and the failures of the others.
func (r *Runner) Inventory(ctx context.Context, job InventoryJob) (*inventory.File, error) {
	client, err := r.reachMirror(ctx, job.Mapping.To.Host, false)
	if err != nil {
		return nil, err
	}
	records, unread := record.Open(ctx, client, job.Mapping.To)
	var repos []ref.Repo
	if job.Lock != nil {
		mapping := job.Mapping.WithPaths(job.Lock.TargetPaths())
		for _, image := range job.Lock.Images {
			repos = append(repos, mapping.Repo(image.Ref.Repo))
		}
	} else {
		repos, err = client.Repositories(ctx, job.Mapping.To)
	}
	// Many registries list no repositories, and then the records do.
	for _, each := range records.Records() {
		for _, entry := range each.Images {
			repos = append(repos, entry.In(job.Mapping.To).Repo)
		}
	}
	if err != nil && len(repos) == 0 {
		return nil, advice.Attach(fmt.Errorf("listing the repositories: %w", err), adviseLock)
	}
	repos = slices.DeleteFunc(repos, func(repo ref.Repo) bool { return path.Base(repo.Path) == record.Repository })
	slices.SortFunc(repos, ref.CompareRepos)
	blobs, failed := inventory.Take(ctx, client, slices.Compact(repos))
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case len(repos) == 0 && job.Lock == nil:
		r.warn(scan.Problem{Cause: "the registry lists no repository there"}.With(adviseLock))
	case len(blobs) == 0 && job.Lock != nil:
		r.warn(scan.Problem{Cause: "no repository of the lock is there",
			Fix: "check the prefix"}.With(advice.Layout.To("use another layout", "")))
	}
	return &inventory.File{Blobs: blobs, Records: records.Records()}, errors.Join(unread, failed)
}
