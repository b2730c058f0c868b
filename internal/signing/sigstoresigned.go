package signing

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/signing/simple"
)

// sigstoreSigned requires a signature under cosign's .sig tag, from a key or with a certificate.
type sigstoreSigned struct {
	typed
	KeyPath    string    `json:"keyPath"`
	KeyPaths   []string  `json:"keyPaths"`
	KeyData    []byte    `json:"keyData"`
	KeyDatas   [][]byte  `json:"keyDatas"`
	Fulcio     *fulcio   `json:"fulcio"`
	PKI        *pki      `json:"pki"`
	RekorPath  string    `json:"rekorPublicKeyPath"`
	RekorPaths []string  `json:"rekorPublicKeyPaths"`
	RekorData  []byte    `json:"rekorPublicKeyData"`
	RekorDatas [][]byte  `json:"rekorPublicKeyDatas"`
	Identity   *identity `json:"signedIdentity"`

	trust func() (trustRoot, error)
}

// trustRoot is what the files of a requirement hold. It has either keys or an authority.
type trustRoot struct {
	keys, rekorKeys []crypto.PublicKey
	authority       *authority
}

func parseSigstoreSigned(data []byte) (requirement, error) {
	r := &sigstoreSigned{}
	if err := decodeStrictly(data, r); err != nil {
		return nil, err
	}
	keys := keyFiles{r.KeyPath, r.KeyPaths, r.KeyData, r.KeyDatas}
	rekor := keyFiles{r.RekorPath, r.RekorPaths, r.RekorData, r.RekorDatas}
	switch {
	case keys.ways()+countTrue(r.Fulcio != nil, r.PKI != nil) != 1:
		return nil, errors.New("sigstoreSigned needs one of keyPath, keyPaths, keyData, keyDatas, fulcio and pki")
	case rekor.ways() > 1:
		return nil, errors.New("sigstoreSigned gives Rekor's public key in more than one field")
	case r.Fulcio != nil && rekor.ways() == 0:
		return nil, errors.New("fulcio needs Rekor's public key")
	case r.PKI != nil && rekor.ways() > 0:
		return nil, errors.New("pki does not go with Rekor's public key")
	}
	r.trust = sync.OnceValues(func() (trust trustRoot, err error) {
		switch {
		case r.Fulcio != nil:
			trust.authority, err = r.Fulcio.authority()
		case r.PKI != nil:
			trust.authority, err = r.PKI.authority()
		default:
			trust.keys, err = readPublicKeys(keys)
		}
		if err == nil {
			trust.rekorKeys, err = readPublicKeys(rekor)
		}
		return trust, err
	})
	return r, errors.Join(r.Fulcio.validate(), r.PKI.validate(), r.Identity.validate())
}

func readPublicKeys(from keyFiles) ([]crypto.PublicKey, error) {
	files, err := from.read()
	if err != nil {
		return nil, err
	}
	keys := make([]crypto.PublicKey, len(files))
	for i, file := range files {
		if keys[i], err = cryptoutils.UnmarshalPEMToPublicKey(file); err != nil {
			return nil, fmt.Errorf("it is not a public key in PEM: %w", err)
		}
	}
	return keys, nil
}

var errNoCosign = errors.New("it has no cosign signature under a .sig tag, which is the only form that a node reads")

func (r *sigstoreSigned) check(ctx context.Context, m signedManifest) error {
	trust, err := r.trust()
	if err != nil {
		return fmt.Errorf("reading the policy's key: %w", err)
	}
	layers, err := cosignLayers(ctx, m.store, m.at)
	if err != nil {
		return err
	}
	isOther := func(layer v1.Descriptor) bool { return layer.MediaType != CosignLayerType }
	layers = slices.DeleteFunc(slices.Clone(layers), isOther)
	if len(layers) == 0 {
		return errNoCosign
	}
	verdicts := parallel.Map(signaturesInFlight, layers, func(layer v1.Descriptor) error {
		signature, err := readCosignSignature(ctx, m.store, m.at.Repo, layer)
		if err != nil {
			return err
		}
		if err := trust.verify(signature); err != nil {
			return err
		}
		claim, err := simple.ReadClaim(signature.claim, simple.Cosign, m.at.Digest)
		if err != nil {
			return err
		}
		return r.Identity.check(claim.Identity, m.pull)
	})
	return anyAccepted(verdicts)
}

// verify fails unless someone who is trusted has signed the claim.
func (t trustRoot) verify(s cosignSignature) error {
	keys := t.keys
	signedAt := time.Now()
	var logged *rekorEntry
	if len(t.rekorKeys) > 0 {
		var err error
		if logged, err = readRekorEntry(s, t.rekorKeys); err != nil {
			return err
		}
		signedAt = logged.time
	}
	if t.authority != nil {
		certificate, err := t.authority.verify(s, signedAt)
		if err != nil {
			return err
		}
		if logged != nil && !logged.isBy(certificate.Raw) {
			return errOtherEntry
		}
		keys = []crypto.PublicKey{certificate.PublicKey}
	}
	i := slices.IndexFunc(keys, s.isFrom)
	if i < 0 {
		return errors.New("the signature is not from a key of the policy")
	}
	if logged != nil && t.authority == nil {
		if key, err := cryptoutils.MarshalPublicKeyToDER(keys[i]); err != nil || !logged.isBy(key) {
			return errOtherEntry
		}
	}
	return nil
}
