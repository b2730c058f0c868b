package signing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/signing/simple"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// signedBy requires a lookaside signature from an OpenPGP key.
type signedBy struct {
	typed
	KeyType  string    `json:"keyType"`
	KeyPath  string    `json:"keyPath"`
	KeyPaths []string  `json:"keyPaths"`
	KeyData  []byte    `json:"keyData"`
	Identity *identity `json:"signedIdentity"`

	keyring func() (simple.Keyring, error)
}

func parseSignedBy(data []byte) (requirement, error) {
	r := &signedBy{}
	if err := decodeStrictly(data, r); err != nil {
		return nil, err
	}
	if slices.Contains([]string{"signedByGPGKeys", "X509Certificates", "signedByX509CAs"}, r.KeyType) {
		return rejection{}, nil // no runtime implements these, and each refuses the image
	}
	keys := keyFiles{path: r.KeyPath, paths: r.KeyPaths, data: r.KeyData}
	if r.KeyType != "GPGKeys" || keys.ways() != 1 {
		return nil, errors.New("signedBy needs the keyType GPGKeys, and one of keyPath, keyPaths and keyData")
	}
	r.keyring = sync.OnceValues(func() (simple.Keyring, error) {
		files, err := keys.read()
		if err != nil {
			return simple.Keyring{}, err
		}
		return simple.ReadKeyring(files...)
	})
	return r, r.Identity.validate()
}

var errNoLookaside = advice.Attach(errors.New("it has no OpenPGP signature"),
	advice.RegistriesD.To("name the lookaside server that has it", ""))

func (r *signedBy) check(ctx context.Context, m signedManifest) error {
	keyring, err := r.keyring()
	if err != nil {
		return fmt.Errorf("reading the policy's key: %w", err)
	}
	attachment, err := m.store.Manifest(ctx, mirror.AttachmentTag(m.at, mirror.LookasideSuffix))
	if err != nil && !errors.Is(err, registry.ErrNotFound) {
		return err
	}
	signatures, err := UnpackLookaside(attachment)
	if err != nil {
		return err
	}
	if len(signatures) == 0 {
		return errNoLookaside
	}
	verdicts := parallel.Map(1, signatures, func(signature []byte) error {
		claim, err := keyring.Verify(signature, m.at.Digest, time.Now())
		if err != nil {
			return err
		}
		return r.Identity.check(claim.Identity, m.pull)
	})
	return anyAccepted(verdicts)
}
