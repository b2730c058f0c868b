package simple

import (
	"bytes"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/testing/signingtest"
)

func TestVersion3(t *testing.T) {
	entity, err := openpgp.NewEntity("Publisher", "", "", &packet.Config{RSABits: 1024, KeyLifetimeSecs: 3600})
	if err != nil {
		t.Fatal(err)
	}
	manifest := digest.FromString("manifest")
	text := []byte(signingtest.Claim(string(OpenPGP), "example.com/app:v1", manifest))
	hashed := []byte{0, 1, 2, 3, 4}
	sum := sha256.Sum256(slices.Concat(text, hashed))
	value, err := rsa.SignPKCS1v15(nil, entity.PrivateKey.PrivateKey.(*rsa.PrivateKey), crypto.SHA256, sum[:])
	if err != nil {
		t.Fatal(err)
	}
	id := binary.BigEndian.AppendUint64(nil, entity.PrimaryKey.KeyId)
	var message bytes.Buffer
	for _, p := range []packet.OpaquePacket{
		{Tag: literalTag, Contents: slices.Concat([]byte{'b', 0, 0, 0, 0, 0}, text)},
		{Tag: signatureTag, Contents: slices.Concat([]byte{3, 5}, hashed, id, []byte{1, 8}, sum[:2], []byte{4, 0}, value)},
	} {
		if err := p.Serialize(&message); err != nil {
			t.Fatal(err)
		}
	}
	good := message.Bytes()
	ring := Keyring{openpgp.EntityList{entity}}
	if claim, err := ring.Verify(good, manifest, time.Now()); err != nil || claim.Identity != "example.com/app:v1" {
		t.Errorf("got %+v, %v", claim, err)
	}
	for want, test := range map[string]struct {
		ring      Keyring
		signature []byte
		after     time.Duration
	}{
		"not valid":   {ring, bytes.Replace(good, []byte(":v1"), []byte(":v2"), 1), 0},
		"unknown key": {Keyring{}, good, 0},
		"has expired": {ring, good, 2 * time.Hour},
	} {
		_, err := test.ring.Verify(test.signature, manifest, time.Now().Add(test.after))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
