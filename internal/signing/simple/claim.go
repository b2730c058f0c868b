// Package simple checks signatures in the simple signing format: a JSON claim that a manifest has a name.
//
// Red Hat wraps a claim in an OpenPGP message, for its images and its releases.
// Cosign signs the same claim with a bare key.
package simple

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/opencontainers/go-digest"
)

// Type says how a claim is signed, so that a signature of one form cannot serve as the other.
type Type string

// The types.
const (
	OpenPGP Type = "atomic container signature"
	Cosign  Type = "cosign container image signature"
)

// Claim is what a signature says.
type Claim struct {
	Type   Type
	Digest digest.Digest
	// Identity is the image's name, as the signer wrote it.
	Identity string
	// Optional holds notes, such as the creator.
	Optional map[string]any
}

type claimFile struct {
	Critical struct {
		Identity struct {
			Reference string `json:"docker-reference"`
		} `json:"identity"`
		Image struct {
			Digest digest.Digest `json:"docker-manifest-digest"`
		} `json:"image"`
		Type Type `json:"type"`
	} `json:"critical"`
	Optional map[string]any `json:"optional"`
}

// Marshal returns the bytes to sign. The same claim gives the same bytes.
func (c Claim) Marshal() ([]byte, error) {
	file := claimFile{Optional: c.Optional}
	file.Critical.Identity.Reference = c.Identity
	file.Critical.Image.Digest = c.Digest
	file.Critical.Type = c.Type
	return json.Marshal(file, json.Deterministic(true))
}

// ReadClaim reads bytes whose signature has been checked, and requires that they have a type and are about a manifest.
// As a runtime does, it refuses a field that is repeated, and one outside optional that it does not know.
func ReadClaim(data []byte, want Type, manifest digest.Digest) (Claim, error) {
	var file claimFile
	if err := json.Unmarshal(data, &file, json.RejectUnknownMembers(true)); err != nil {
		return Claim{}, fmt.Errorf("the signed text is not valid: %w", err)
	}
	critical := file.Critical
	switch {
	case critical.Type != want:
		return Claim{}, fmt.Errorf("the signature has the type %q, and not %q", critical.Type, want)
	case critical.Image.Digest != manifest:
		return Claim{}, fmt.Errorf("the signature is for another digest, %q", critical.Image.Digest)
	case critical.Identity.Reference == "":
		return Claim{}, errors.New("the signature names no image")
	}
	return Claim{Type: want, Digest: manifest, Identity: critical.Identity.Reference, Optional: file.Optional}, nil
}
