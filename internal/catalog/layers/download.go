package layers

import (
	"context"
	"fmt"
	"os"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/pinmirror/pinmirror/internal/files/disk"
)

// maxLayers is above what a runtime can mount.
const maxLayers = 256

// Download is the layers of an image, on disk.
type Download struct {
	store  *Store
	limit  int64
	layers []downloadedLayer
}

type downloadedLayer struct {
	v1.Descriptor
	file string
	// owned says that the store does not keep it.
	owned bool
}

// Download gets the layers. limit bounds the bytes of all of them, packed and unpacked.
// They stay in the store for a copy to take, while it has room. The caller calls Remove.
func (i *Image) Download(ctx context.Context, limit int64) (*Download, error) {
	d := &Download{store: i.store, limit: limit}
	left := limit
	for _, blob := range i.read.Blobs[1:] {
		left -= blob.Size
		if left < 0 || len(d.layers) == maxLayers {
			return nil, tooLarge(limit)
		}
		d.layers = append(d.layers, downloadedLayer{Descriptor: blob})
	}
	// A layer that another image shares must not fail because this one has.
	var group errgroup.Group
	group.SetLimit(layersInFlight)
	for n := range d.layers {
		group.Go(func() error { return i.download(ctx, &d.layers[n]) })
	}
	if err := group.Wait(); err != nil {
		d.Remove()
		return nil, err
	}
	return d, nil
}

func (i *Image) download(ctx context.Context, layer *downloadedLayer) (err error) {
	s := i.store
	defer s.lockBlob(layer.Digest)()
	isNew := s.blobs.Get(layer.Digest) == ""
	if layer.file, err = s.download(ctx, i.Ref.Repo, layer.Descriptor, i.near); err != nil {
		return fmt.Errorf("reading layer %.19s: %w", layer.Digest, err)
	}
	if isNew && !s.keeps(layer.Size) {
		s.blobs.Set(layer.Digest, "")
		layer.owned = true
	}
	return nil
}

// keeps reports whether the store has room for one more layer. Together they take at most half of what is free.
func (s *Store) keeps(size int64) bool {
	free, known := disk.Free(s.dir)
	if kept := s.keptLayers.Add(size); known && kept > free {
		s.keptLayers.Add(-size)
		return false
	}
	return true
}

// Remove deletes the layers that the store does not keep.
func (d *Download) Remove() {
	for _, layer := range d.layers {
		if layer.owned {
			_ = os.Remove(layer.file) // Store.Close removes what stays
		}
	}
}
