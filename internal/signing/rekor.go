package signing

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/opencontainers/go-digest"
)

var errOtherEntry = errors.New("the signature's entry in Rekor is about another signature")

// rekorEntry is Rekor's statement that it logged a signature.
type rekorEntry struct {
	time time.Time
	// signer is the key or the certificate, in PEM.
	signer []byte
}

type hashedRekord struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Data struct {
			Hash struct {
				Algorithm string `json:"algorithm"`
				Value     string `json:"value"`
			} `json:"hash"`
		} `json:"data"`
		Signature struct {
			Content   []byte `json:"content"`
			PublicKey struct {
				Content []byte `json:"content"`
			} `json:"publicKey"`
		} `json:"signature"`
	} `json:"spec"`
}

// readRekorEntry checks the statement that a signature carries. It uses no network.
func readRekorEntry(s cosignSignature, rekorKeys []crypto.PublicKey) (*rekorEntry, error) {
	var bundle struct {
		SignedEntryTimestamp []byte
		Payload              jsontext.Value
	}
	if json.Unmarshal([]byte(s.Annotations[rekorAnnotation]), &bundle) != nil || bundle.Payload.Canonicalize() != nil {
		return nil, errors.New("the signature has no entry in Rekor")
	}
	sum := sha256.Sum256(bundle.Payload)
	if !slices.ContainsFunc(rekorKeys, func(key crypto.PublicKey) bool {
		public, isECDSA := key.(*ecdsa.PublicKey)
		return isECDSA && ecdsa.VerifyASN1(public, sum[:], bundle.SignedEntryTimestamp)
	}) {
		return nil, errors.New("the signature's entry is not from the Rekor of the policy")
	}
	var payload struct {
		Body []byte `json:"body"`
		Time int64  `json:"integratedTime"`
	}
	var record hashedRekord
	if json.Unmarshal(bundle.Payload, &payload) != nil || json.Unmarshal(payload.Body, &record) != nil ||
		record.Kind != "hashedrekord" || record.APIVersion != "0.0.1" {
		return nil, errors.New("the signature's entry in Rekor is not a hashedrekord of version 0.0.1")
	}
	hash := record.Spec.Data.Hash
	isOfClaim := hash.Algorithm+":"+hash.Value == digest.FromBytes(s.claim).String()
	if !isOfClaim || !bytes.Equal(record.Spec.Signature.Content, s.value()) {
		return nil, errOtherEntry
	}
	return &rekorEntry{time: time.Unix(payload.Time, 0), signer: record.Spec.Signature.PublicKey.Content}, nil
}

// isBy reports whether the entry has a key or a certificate, given in DER.
func (e *rekorEntry) isBy(signer []byte) bool {
	block, rest := pem.Decode(e.signer)
	return block != nil && len(rest) == 0 && bytes.Equal(block.Bytes, signer)
}
