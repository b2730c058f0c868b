package workflow

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/pinmirror/pinmirror/internal/archive"
	"github.com/pinmirror/pinmirror/internal/operand"
	"github.com/pinmirror/pinmirror/resolve"
)

// A target is where a job takes its images. It is opened as late as it can be, so that faults in the inputs show first.
type target interface {
	// open does nothing once it has succeeded.
	open(ctx context.Context, found *Found) error
	// earlier returns what an open target has of earlier runs.
	earlier() operand.Earlier
}

type mirrorTarget struct {
	*destination
	// connects is false for a job that does not ask the mirror.
	connects, isOpen bool
}

func (t *mirrorTarget) open(ctx context.Context, found *Found) (err error) {
	if t.isOpen {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(found.Locks)) {
		err = cmp.Or(err, t.adoptLayout(found.Locks[name], name))
	}
	if err == nil && t.connects && t.client == nil { // a relocation has connected already
		err = t.connect(ctx)
	}
	t.isOpen = err == nil
	return err
}

func (t *mirrorTarget) earlier() operand.Earlier {
	earlier := operand.Earlier{Locks: []*resolve.Lock{t.folder, t.record.Lock()}, Place: t.Mapping.Repo}
	if t.client != nil {
		earlier.Images = t.client
	}
	return earlier
}

type archiveTarget struct {
	job    SaveJob
	far    *farSide
	writer *archive.Writer
}

func (t *archiveTarget) open(_ context.Context, found *Found) (err error) {
	if t.writer != nil {
		return nil
	}
	t.writer, err = archive.Create(t.job.To, archive.Options{
		VolumeSize: cmp.Or(t.job.VolumeSize, found.imageSets.ArchiveSize()),
		Platforms:  t.job.Copy.Platforms,
		Have:       t.far.blobs,
		Rehash:     t.job.Copy.Repair,
		DryRun:     t.job.Copy.DryRun,
	})
	if err == nil {
		t.far.add(t.writer.Lock)
	}
	return err
}

func (t *archiveTarget) earlier() operand.Earlier {
	return operand.Earlier{Locks: []*resolve.Lock{t.far.held}, Images: t.writer}
}

func (t *archiveTarget) close() {
	if t.writer != nil {
		_ = t.writer.Close() // what must reach the disk was synced before
	}
}
