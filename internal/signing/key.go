package signing

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/signing/simple"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// ErrPassword is the error for an encrypted key that the password does not open.
var ErrPassword = errors.New("the password is wrong")

// Key is a private key that signs as cosign does under a .sig tag.
type Key struct {
	signer crypto.Signer
	tags   memo.Map[ref.Ref, *sync.Mutex]
}

// ReadKey reads a key of cosign generate-key-pair, or a plain one in PEM. It calls password only for the first kind.
func ReadKey(name string, password func() ([]byte, error)) (*Key, error) {
	data, err := readText(name)
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode(data)
	if block == nil || !strings.HasSuffix(block.Type, "PRIVATE KEY") {
		return nil, fmt.Errorf("%s is not a private key: give the cosign.key of cosign generate-key-pair", name)
	}
	var secret []byte
	encrypted := strings.HasPrefix(block.Type, "ENCRYPTED ")
	if encrypted {
		if secret, err = password(); err != nil {
			return nil, err
		}
	}
	// The library takes a nil password to mean that the key is not encrypted.
	secret = append([]byte{}, secret...)
	private, err := cryptoutils.UnmarshalPEMToPrivateKey(data, cryptoutils.StaticPasswordFunc(secret))
	if encrypted && err != nil && strings.Contains(err.Error(), "decryption failed") {
		return nil, fmt.Errorf("%s is encrypted, and %w", name, ErrPassword)
	}
	signer, canSign := private.(crypto.Signer)
	if err != nil || !canSign {
		return nil, fmt.Errorf("%s has a key that cannot be used: convert it with cosign import-key-pair", name)
	}
	return &Key{signer: signer}, nil
}

// Sign makes a store hold a signature of a manifest for each of some names, and reports whether it had to add one.
// The signatures of other keys stay.
//
// Each name must have a tag or a digest. cosign signs the bare repository, which a node's default policy refuses.
func (k *Key) Sign(ctx context.Context, store mirror.Store, subject ref.Ref, names []ref.Ref) (added bool, err error) {
	turn := memo.At(&k.tags, subject)
	turn.Lock()
	defer turn.Unlock()
	layers, err := cosignLayers(ctx, store, subject)
	if err != nil {
		return false, err
	}
	for _, name := range names {
		claim, err := simple.Claim{Type: simple.Cosign, Digest: subject.Digest, Identity: name.String()}.Marshal()
		if err != nil {
			return false, err
		}
		// Also for a signature that is there, since a repair must bring back a blob that the store has lost.
		if err := putBlob(ctx, store, subject.Repo, CosignLayerType, claim); err != nil {
			return false, err
		}
		isOurs := func(layer v1.Descriptor) bool { return cosignSignature{layer, claim}.isFrom(k.signer.Public()) }
		if slices.ContainsFunc(layers, isOurs) {
			continue
		}
		layer, err := k.layer(claim)
		if err != nil {
			return false, err
		}
		layers = append(slices.Clip(layers), layer)
		added = true
	}
	if !added {
		return false, nil
	}
	return true, putCosignTag(ctx, store, subject, layers)
}

// layer uses no random numbers (RFC 6979), so that two archives of one image have the same signature.
func (k *Key) layer(claim []byte) (v1.Descriptor, error) {
	sum := sha256.Sum256(claim)
	message, hash := sum[:], crypto.SHA256
	if _, hashesItself := k.signer.(ed25519.PrivateKey); hashesItself {
		message, hash = claim, 0
	}
	value, err := k.signer.Sign(nil, message, hash)
	layer := describe(CosignLayerType, claim)
	layer.Annotations = map[string]string{signatureAnnotation: base64.StdEncoding.EncodeToString(value)}
	return layer, err
}

func putBlob(ctx context.Context, store mirror.Store, repo ref.Repo, mediaType string, data []byte) error {
	blob := describe(mediaType, data)
	if held, err := store.HasBlob(ctx, repo, blob); held || err != nil {
		return err
	}
	return store.PutBlob(ctx, registry.BlobWrite{Repo: repo, Blob: blob, Open: openBytes(data)})
}

// putCosignTag gives the manifest a digest tag too, which tells a later deletion that it is ours.
func putCosignTag(ctx context.Context, store mirror.Store, subject ref.Ref, layers []v1.Descriptor) error {
	m, config, err := newAttachment(layers)
	if err != nil {
		return err
	}
	if err := putBlob(ctx, store, subject.Repo, v1.MediaTypeImageConfig, config); err != nil {
		return err
	}
	if err := store.PutManifest(ctx, subject.Repo.Tagged(mirror.DigestTag(m.Digest)), m); err != nil {
		return err
	}
	return store.PutManifest(ctx, mirror.AttachmentTag(subject, mirror.CosignSuffix), m)
}
