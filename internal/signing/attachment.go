package signing

import (
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/resolve/registry"
)

// lookasideAnnotation holds a lookaside signature, in base64, on a layer of its attachment.
const lookasideAnnotation = "io.github.pinmirror.lookaside-signature"

// emptyTar is each layer of a lookaside attachment. With the signatures in the manifest, a delta never leaves them out.
var emptyTar = make([]byte, 1024)

func describe(mediaType string, data []byte) v1.Descriptor {
	return v1.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
}

// newAttachment returns an ordinary image of some layers, which every registry takes, and its config.
func newAttachment(layers []v1.Descriptor) (registry.Manifest, []byte, error) {
	image := v1.Image{
		Platform: v1.Platform{OS: "unknown", Architecture: "unknown"},
		RootFS:   v1.RootFS{Type: "layers"},
	}
	for _, layer := range layers {
		image.RootFS.DiffIDs = append(image.RootFS.DiffIDs, layer.Digest)
	}
	config, err := json.Marshal(image)
	if err != nil {
		return registry.Manifest{}, nil, err
	}
	data, err := json.Marshal(v1.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2},
		MediaType: v1.MediaTypeImageManifest,
		Config:    describe(v1.MediaTypeImageConfig, config),
		Layers:    layers,
	})
	if err != nil {
		return registry.Manifest{}, nil, err
	}
	m, err := registry.ParseManifest(data, "", "")
	return m, config, err
}

func layersOf(m registry.Manifest) []v1.Descriptor { return m.Blobs[min(1, len(m.Blobs)):] }

func packLookaside(signatures [][]byte) (registry.Manifest, []byte, error) {
	var layers []v1.Descriptor
	for _, signature := range signatures {
		layer := describe(v1.MediaTypeImageLayer, emptyTar)
		layer.Annotations = map[string]string{lookasideAnnotation: base64.StdEncoding.EncodeToString(signature)}
		layers = append(layers, layer)
	}
	return newAttachment(layers)
}

// UnpackLookaside returns the signatures in the attachment that has [mirror.LookasideSuffix], in their order.
func UnpackLookaside(attachment registry.Manifest) ([][]byte, error) {
	var signatures [][]byte
	for i, layer := range layersOf(attachment) {
		signature, err := base64.StdEncoding.DecodeString(layer.Annotations[lookasideAnnotation])
		if err != nil || len(signature) == 0 {
			return nil, fmt.Errorf("layer %d of %s holds no lookaside signature", i+1, attachment.Digest)
		}
		signatures = append(signatures, signature)
	}
	return signatures, nil
}
