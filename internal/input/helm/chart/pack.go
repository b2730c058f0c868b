package chart

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	helm "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/pinmirror/pinmirror/internal/input/oci"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// The media types of Helm's artifact.
const (
	configType     = "application/vnd.cncf.helm.config.v1+json"
	LayerType      = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	provenanceType = "application/vnd.cncf.helm.chart.provenance.v1.prov"
)

// provenanceSuffix follows the name of an archive, in that of its provenance file.
const provenanceSuffix = ".prov"

// chartLayers are the media types of a chart in an OCI manifest: today's, and that before Helm 3.7.
var chartLayers = []string{LayerType, "application/tar+gzip"}

// pack adds the artifact that helm push makes of an archive to the store. Its Ref has no repository.
// It has no date, so the same bytes always give the same digest. provenance may be empty.
func (s *Store) pack(tgz, provenance []byte) (oci.Artifact, error) {
	c, err := LoadArchive("", bytes.NewReader(tgz))
	if err != nil {
		return oci.Artifact{}, err
	}
	tag := oci.Version{Tag: oci.TagOf(c.Version())}
	if _, err := tag.In(ref.Repo{}); err != nil {
		return oci.Artifact{}, fmt.Errorf("the chart's version: %w", err)
	}
	config, err := json.Marshal(c.Helm.Metadata)
	if err != nil {
		return oci.Artifact{}, err
	}
	blobs := [][]byte{config, tgz}
	// The chart comes first, since an OCIRepository takes the first layer unless it is told otherwise.
	body := v1.Manifest{
		MediaType:   v1.MediaTypeImageManifest,
		Config:      describe(configType, config),
		Layers:      []v1.Descriptor{describe(LayerType, tgz)},
		Annotations: annotationsOf(c.Helm.Metadata),
	}
	body.SchemaVersion = 2
	if len(provenance) > 0 {
		blobs = append(blobs, provenance)
		body.Layers = append(body.Layers, describe(provenanceType, provenance))
	}
	data, err := json.Marshal(body)
	if err != nil {
		return oci.Artifact{}, err
	}
	manifest, err := registry.ParseManifest(data, body.MediaType, "")
	if err != nil {
		return oci.Artifact{}, err
	}
	s.Artifacts.Add(manifest, blobs...)
	return oci.Artifact{Ref: ref.Ref{Tag: tag.Tag, Digest: manifest.Digest}, Manifest: manifest}, nil
}

func describe(mediaType string, data []byte) v1.Descriptor {
	return v1.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
}

func annotationsOf(metadata *helm.Metadata) map[string]string {
	var authors []string
	for _, maintainer := range metadata.Maintainers {
		author := maintainer.Name
		if maintainer.Email != "" {
			author += " (" + maintainer.Email + ")"
		}
		authors = append(authors, author)
	}
	annotations := map[string]string{
		v1.AnnotationDescription: metadata.Description,
		v1.AnnotationURL:         metadata.Home,
		v1.AnnotationAuthors:     strings.Join(authors, ", "),
	}
	if len(metadata.Sources) > 0 {
		annotations[v1.AnnotationSource] = metadata.Sources[0]
	}
	maps.DeleteFunc(annotations, func(_, value string) bool { return strings.TrimSpace(value) == "" })
	maps.Copy(annotations, metadata.Annotations)
	annotations[v1.AnnotationTitle] = metadata.Name
	annotations[v1.AnnotationVersion] = metadata.Version
	return annotations
}

func nameOf(packed oci.Artifact) string { return packed.Manifest.Annotations[v1.AnnotationTitle] }

func findLayer(artifact oci.Artifact, mediaTypes ...string) (v1.Descriptor, bool) {
	blobs := artifact.Manifest.Blobs
	i := slices.IndexFunc(blobs, func(blob v1.Descriptor) bool { return slices.Contains(mediaTypes, blob.MediaType) })
	if i < 0 {
		return v1.Descriptor{}, false
	}
	return blobs[i], true
}

// layer returns the first layer that has one of some media types, or nil if there is none.
func (s *Store) layer(ctx context.Context, artifact oci.Artifact, mediaTypes ...string) ([]byte, error) {
	layer, found := findLayer(artifact, mediaTypes...)
	if !found {
		return nil, nil
	}
	return s.Artifacts.Blob(ctx, artifact, layer, MaxBytes)
}
