package remote

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/input/oci"
)

// A Layer chooses the layer of an artifact that has the manifests, by its media type.
type Layer string

const (
	// FirstLayer is Flux's choice, if no media type is given.
	FirstLayer Layer = ""
	// FirstArchive is Argo CD's choice.
	FirstArchive Layer = "*"
)

func (l Layer) matches(layer v1.Descriptor) bool {
	if l == FirstArchive {
		return strings.HasSuffix(strings.TrimSuffix(layer.MediaType, "+gzip"), "tar")
	}
	return l == FirstLayer || layer.MediaType == string(l)
}

// Artifact unpacks one layer of an artifact that from has looked up.
func (s *Store) Artifact(ctx context.Context, from *oci.Store, artifact oci.Artifact, which Layer) (*Download, error) {
	if s == nil {
		return nil, ErrOffline
	}
	layers := artifact.Manifest.Blobs[min(1, len(artifact.Manifest.Blobs)):] // after the config
	i := slices.IndexFunc(layers, which.matches)
	if i < 0 {
		return nil, errors.New("the artifact has no layer of the media type that is asked for")
	}
	name := from.Relocation.Trace(artifact.Ref)
	dir, err := s.folder(fmt.Sprint("layer ", name.Repo, " ", layers[i].Digest), func(t *tree) error {
		if err := s.countDownload(); err != nil {
			return err
		}
		data, err := from.Blob(ctx, artifact, layers[i], maxFileBytes)
		if err != nil {
			return err
		}
		if err := t.addArchive(data); err != nil {
			return fmt.Errorf("unpacking the artifact: %w", err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if name.Tag != "" {
		name = name.ByTag()
	}
	return s.add(&Download{Path: dir}, "oci://"+name.String()), nil
}

// addArchive unpacks a tar archive, which may be compressed with gzip.
func (t *tree) addArchive(data []byte) error {
	archive := tar.NewReader(bytes.NewReader(data))
	if unzipped, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		archive = tar.NewReader(io.LimitReader(unzipped, 2*maxBytes)) // headers count too
	}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := t.addTarEntry(header, archive); err != nil {
			return err
		}
	}
}

func (t *tree) addTarEntry(header *tar.Header, content io.Reader) error {
	if err := t.reserve(header.Size); err != nil {
		return err
	}
	name := path.Clean(strings.TrimLeft(header.Name, "/"))
	switch header.Typeflag {
	case tar.TypeReg:
		return t.addFile(name, content)
	case tar.TypeSymlink:
		t.links[name] = header.Linkname
	case tar.TypeLink:
		t.links[name] = strings.Repeat("../", strings.Count(name, "/")) + header.Linkname
	}
	return nil
}
