// Package signingtest makes keys and signatures as publishers do, with another library than the one that checks them.
package signingtest

import (
	"bytes"
	"fmt"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/opencontainers/go-digest"
)

// Failer ends a test.
type Failer interface{ Fatal(args ...any) }

// GPG is an OpenPGP key.
type GPG struct {
	// PublicKey is armored.
	PublicKey []byte
	// Config gives the time and the lifetime of later signatures.
	Config packet.Config

	entity *openpgp.Entity
}

// NewGPG returns a new key. A config may give its time and its lifetime.
func NewGPG(t Failer, config ...packet.Config) *GPG {
	g := &GPG{}
	if len(config) > 0 {
		g.Config = config[0]
	}
	g.Config.Algorithm = packet.PubKeyAlgoECDSA // an RSA key takes long to make
	g.Config.Curve = packet.CurveNistP256
	var err error
	g.entity, err = openpgp.NewEntity("Publisher", "", "publisher@example.com", &g.Config)
	must(t, err)
	g.entity.Subkeys = nil
	var public bytes.Buffer
	w, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	must(t, err)
	must(t, g.entity.Serialize(w))
	must(t, w.Close())
	g.PublicKey = append(public.Bytes(), '\n')
	return g
}

// Sign returns a signature which says that a manifest has a name.
func (g *GPG) Sign(t Failer, identity string, manifest digest.Digest) []byte {
	return g.SignText(t, Claim("atomic container signature", identity, manifest))
}

// SignText returns any text as a signed message.
func (g *GPG) SignText(t Failer, text string) []byte {
	var message bytes.Buffer
	w, err := openpgp.Sign(&message, g.entity, &openpgp.FileHints{IsBinary: true}, &g.Config)
	must(t, err)
	_, err = w.Write([]byte(text))
	must(t, err)
	must(t, w.Close())
	return message.Bytes()
}

// Claim returns the text that is signed.
func Claim(kind, identity string, manifest digest.Digest) string {
	return fmt.Sprintf(`{"critical":{"type":%q,"image":{"docker-manifest-digest":%q},`+
		`"identity":{"docker-reference":%q}},"optional":{"creator":"test"}}`, kind, manifest, identity)
}

func must(t Failer, err error) {
	if err != nil {
		t.Fatal(err)
	}
}
