package release

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/catalog/layers"
	"github.com/pinmirror/pinmirror/internal/content"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// DefaultGraphBase has the shell that copies the graph's data out of the image.
const DefaultGraphBase = "registry.access.redhat.com/ubi9/ubi:latest"

// The update service runs the graph image as an init container, which copies its data to a volume.
const (
	graphDataDir   = "/var/lib/cincinnati-graph-data"
	graphVolumeDir = "/var/lib/cincinnati/graph-data"
)

// graphImage has the path and the tag that oc-mirror gives it.
var graphImage = ref.Repo{Host: layers.LocalHost, Path: "openshift/graph-image"}.Tagged("latest")

// GraphImage builds the graph image, if a request asks for it.
// Where another update service stands in for Red Hat's and has no data,
// the mirror's graph image stays, as in oc-mirror.
func (j *Job) GraphImage(ctx context.Context) ([]content.Item, scan.Problems) {
	i := slices.IndexFunc(j.Requests, func(r Request) bool { return r.Graph })
	if i < 0 {
		return nil, nil
	}
	request := j.Requests[i]
	need := resolve.Need{File: request.Place.File, Line: request.Place.Line}
	earlier, hasEarlier := j.Earlier.GraphImage()
	files, err := j.graphData(ctx, hasEarlier)
	if errors.Is(err, errNoOwnGraphData) {
		item := content.New(earlier, resolve.KindGraph, need)
		item.Original = j.Earlier.DetailsOf(earlier.Ref).Original
		warning := request.problem("the graph image", fmt.Errorf("that of an earlier run stays, because %w", err))
		return []content.Item{item}, scan.Problems{warning.AsWarning()}
	}
	var item content.Item
	if err == nil {
		item, err = j.buildGraphImage(ctx, files, need)
	}
	if err != nil {
		return nil, scan.Problems{request.problem("the graph image", err)}
	}
	return []content.Item{item}, nil
}

// buildGraphImage puts the graph's data on the base image. The same data and base give the same digest.
func (j *Job) buildGraphImage(ctx context.Context, files map[string][]byte, need resolve.Need) (content.Item, error) {
	name := cmp.Or(j.GraphBase, DefaultGraphBase)
	base, err := j.openBase(ctx, name)
	if err != nil {
		err = fmt.Errorf("reading its base, %s: %w", name, err)
		return content.Item{}, advice.Attach(err, advice.GraphBase.To("use another image that has bash and cp", ""))
	}
	layer, err := j.Store.NewLayer(func(w *layers.Writer) error {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if err := w.File(path.Join(graphDataDir, name), files[name]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return content.Item{}, err
	}
	built, err := base.Derive(ctx, layers.Change{
		Repo: graphImage.Repo,
		Add:  []layers.Layer{layer},
		Why:  "the data of the update graph",
		Configure: func(c *v1.ImageConfig) {
			c.Entrypoint = nil
			c.Cmd = []string{"/bin/bash", "-c", "exec cp -rp " + graphDataDir + "/* " + graphVolumeDir}
		},
	})
	image := resolve.Image{Ref: graphImage.WithDigest(built.Digest), OwnTag: true}
	item := content.New(image, resolve.KindGraph, need)
	item.Original = base.Ref
	return item, err
}

func (j *Job) openBase(ctx context.Context, name string) (*layers.Image, error) {
	image, err := ref.Parse(name)
	if err == nil {
		image, err = j.pin(ctx, image)
	}
	if err != nil {
		return nil, err
	}
	return j.Store.Open(ctx, image)
}

// unpackGraphData returns the files of a gzipped tar, by their paths.
func unpackGraphData(data []byte) (map[string][]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	limited := &io.LimitedReader{R: unzipped, N: maxGraphDataSize}
	archive := tar.NewReader(limited)
	files := map[string][]byte{}
	for size := int64(0); ; {
		header, err := archive.Next()
		if err == nil && header.Typeflag == tar.TypeReg {
			size += header.Size
			if header.Size <= maxGraphDataSize && size <= maxGraphDataSize {
				files[layers.Clean(header.Name)], err = io.ReadAll(archive)
			}
		}
		switch {
		case limited.N == 0, size < 0, size > maxGraphDataSize:
			return nil, fmt.Errorf("it unpacks to more than the limit of %d MiB", maxGraphDataSize>>20)
		case errors.Is(err, io.EOF) && files["version"] == nil:
			return nil, errors.New("it has no file named version")
		case errors.Is(err, io.EOF):
			return files, nil
		case err != nil:
			return nil, err
		}
	}
}
