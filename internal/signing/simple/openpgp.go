package simple

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/opencontainers/go-digest"
)

// MaxSize limits a signature, and the claim in it, which may be compressed. Real ones have under 2 KiB.
const MaxSize = 64 << 10

// Keyring is the OpenPGP keys that are trusted.
type Keyring struct{ keys openpgp.EntityList }

// ReadKeyring reads files of public keys, each of them binary or with any number of armored blocks.
func ReadKeyring(files ...[]byte) (Keyring, error) {
	var ring Keyring
	for _, file := range files {
		keys, err := readKeys(file)
		if err != nil {
			return Keyring{}, fmt.Errorf("it is not an OpenPGP public key: %w", err)
		}
		ring.keys = append(ring.keys, keys...)
	}
	if len(ring.keys) == 0 {
		return Keyring{}, errors.New("it has no OpenPGP public key")
	}
	return ring, nil
}

func readKeys(file []byte) (all openpgp.EntityList, err error) {
	begin := []byte("-----BEGIN PGP PUBLIC KEY BLOCK-----")
	blocks := bytes.Split(file, begin)[1:]
	if len(blocks) == 0 {
		return openpgp.ReadKeyRing(bytes.NewReader(file))
	}
	for _, block := range blocks {
		keys, err := openpgp.ReadArmoredKeyRing(io.MultiReader(bytes.NewReader(begin), bytes.NewReader(block)))
		if err != nil {
			return nil, err
		}
		all = append(all, keys...)
	}
	return all, nil
}

// Fingerprints returns that of each primary key, in upper case.
func (k Keyring) Fingerprints() []string {
	var all []string
	for _, key := range k.keys {
		all = append(all, fmt.Sprintf("%X", key.PrimaryKey.Fingerprint))
	}
	return all
}

// Verify returns the claim of a signature of a manifest. It fails unless one of the keys
// has made it, and if the signature has expired, or that key has expired or is revoked.
func (k Keyring) Verify(signature []byte, manifest digest.Digest, now time.Time) (Claim, error) {
	var text []byte
	var err error
	if old, isOld := readVersion3(signature); isOld {
		text, err = old.verify(k, now)
	} else {
		text, err = k.open(signature, now)
	}
	if err != nil {
		return Claim{}, err
	}
	return ReadClaim(text, OpenPGP, manifest)
}

// open returns the text of a signed message.
func (k Keyring) open(signature []byte, now time.Time) ([]byte, error) {
	config := &packet.Config{Time: func() time.Time { return now }}
	message, err := openpgp.ReadMessage(bytes.NewReader(signature), k.keys, nil, config)
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is not an OpenPGP signature: %w", err)
	case !message.IsSigned:
		return nil, errors.New("it is an OpenPGP message with no signature")
	case message.SignedBy == nil:
		return nil, unknownKey(message.SignedByKeyId)
	}
	// The signature is checked only when the body has been read to its end.
	text, err := io.ReadAll(io.LimitReader(message.UnverifiedBody, MaxSize+1))
	switch err = errors.Join(err, message.SignatureError); {
	case len(text) > MaxSize:
		return nil, fmt.Errorf("the signed text has more than %d bytes", MaxSize)
	case errors.Is(err, pgperrors.ErrKeyExpired):
		return nil, expiredKey(message.SignedByKeyId)
	case errors.Is(err, pgperrors.ErrSignatureExpired):
		return nil, errors.New("the signature has expired, or is dated in the future")
	case err != nil:
		return nil, fmt.Errorf("the signature is not valid: %w", err)
	case message.Signature == nil:
		return nil, errors.New("the signature is not valid: it is cut off")
	}
	return text, nil
}

func unknownKey(id uint64) error {
	return fmt.Errorf("the signature is from an unknown key, %016X", id)
}

func expiredKey(id uint64) error {
	return fmt.Errorf("the signature is from a key that has expired, %016X", id)
}
