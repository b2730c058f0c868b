package archive

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/files/disk"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
)

// fileOverhead is what a blob takes beyond its bytes: the rest of a disk block,
// and its share of the manifests and lists.
const fileOverhead = 6 << 10

// CheckRoom reads the manifests of images, and says whether the disk can take the blobs that the archive lacks.
// It returns a source that keeps those manifests, so that the copy does not ask for them again.
func (w *Writer) CheckRoom(ctx context.Context, source mirror.Source, images []resolve.Image,
	progress *mirror.Progress,
) (mirror.Source, error) {
	source = mirror.CacheManifests(source)
	planned, err := mirror.Copy(ctx, source, w, images, mirror.Options{
		Platforms: w.options.Platforms, SkipSignatures: true, Repair: true, DryRun: true, Progress: progress,
	})
	if err != nil {
		return nil, err
	}
	return source, w.fits(planned.Totals)
}

func (w *Writer) fits(planned mirror.Totals) error {
	need := planned.Bytes + planned.Fetched*fileOverhead - w.files.draftBytes()
	if size := w.options.VolumeSize; size > 0 && need/size >= maxVolumes {
		return withPath(w.path, errTooManyVolumes)
	}
	dir := w.at.dir
	for _, err := os.Stat(dir); err != nil && dir != filepath.Dir(dir); _, err = os.Stat(dir) {
		dir = filepath.Dir(dir) // a dry run has made no folder
	}
	if free, known := disk.Free(dir); known && need > free {
		err := fmt.Errorf("it needs %s more, and its disk has %s free: free some space",
			humanize.Bytes(uint64(need)), humanize.Bytes(uint64(free)))
		return withPath(w.path, advice.Attach(err, advice.Have.To("leave out what the mirror already has", "")))
	}
	return nil
}
