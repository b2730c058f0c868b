package signing

import (
	"bytes"
	"context"
	"crypto"
	"encoding/base64"
	"errors"
	"fmt"
	"io"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/pinmirror/pinmirror/internal/signing/simple"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// CosignLayerType is that of each layer of a .sig tag. The layer is a claim, and has its signature in an annotation.
const CosignLayerType = "application/vnd.dev.cosign.simplesigning.v1+json"

const (
	signatureAnnotation   = "dev.cosignproject.cosign/signature"
	certificateAnnotation = "dev.sigstore.cosign/certificate"
	chainAnnotation       = "dev.sigstore.cosign/chain"
	rekorAnnotation       = "dev.sigstore.cosign/bundle"
)

// cosignSignature is a layer with its content.
type cosignSignature struct {
	v1.Descriptor
	claim []byte
}

// cosignLayers returns the layers of a manifest's .sig tag, or none.
func cosignLayers(ctx context.Context, store mirror.Source, subject ref.Ref) ([]v1.Descriptor, error) {
	m, err := store.Manifest(ctx, mirror.AttachmentTag(subject, mirror.CosignSuffix))
	if errors.Is(err, registry.ErrNotFound) {
		return nil, nil
	}
	return layersOf(m), err
}

func readCosignSignature(
	ctx context.Context, store mirror.Source, repo ref.Repo, layer v1.Descriptor,
) (cosignSignature, error) {
	if layer.Size > simple.MaxSize {
		return cosignSignature{}, fmt.Errorf("the signed text has more than %d bytes", simple.MaxSize)
	}
	body, err := store.OpenBlob(ctx, registry.BlobRead{Repo: repo, Blob: layer})
	if err != nil {
		return cosignSignature{}, fmt.Errorf("reading the signature: %w", err)
	}
	defer body.Close()
	claim, err := io.ReadAll(registry.Verify(body, layer))
	return cosignSignature{layer, claim}, err
}

// value returns nil if the annotation is not base64, which no key then accepts.
func (s cosignSignature) value() []byte {
	value, err := base64.StdEncoding.DecodeString(s.Annotations[signatureAnnotation])
	if err != nil {
		return nil
	}
	return value
}

func (s cosignSignature) isFrom(key crypto.PublicKey) bool {
	verifier, err := signature.LoadVerifier(key, crypto.SHA256)
	return err == nil && verifier.VerifySignature(bytes.NewReader(s.value()), bytes.NewReader(s.claim)) == nil
}
