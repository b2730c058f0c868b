package simple_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/signing/simple"
	"github.com/pinmirror/pinmirror/internal/testing/signingtest"
)

const name = "registry.example.com/app:v1"

var manifest = digest.FromString("manifest")

func TestVerify(t *testing.T) {
	key := signingtest.NewGPG(t)
	shortKey := signingtest.NewGPG(t, packet.Config{KeyLifetimeSecs: 3600})
	shortSignatures := signingtest.NewGPG(t, packet.Config{SigLifetimeSecs: 3600})
	ring, err := simple.ReadKeyring(slices.Concat(shortKey.PublicKey, key.PublicKey), shortSignatures.PublicKey)
	if err != nil || len(ring.Fingerprints()) != 3 {
		t.Fatal(ring.Fingerprints(), err)
	}
	good := key.Sign(t, name, manifest)
	edited := func(old, replacement string) []byte {
		return key.SignText(t, strings.Replace(signingtest.Claim(string(simple.OpenPGP), name, manifest), old, replacement, 1))
	}
	for _, test := range []struct {
		name      string
		signature []byte
		want      string
	}{
		{"good", good, ""},
		{"any note", edited(`"creator"`, `"note"`), ""},
		{"unknown key", signingtest.NewGPG(t).Sign(t, name, manifest), "unknown key"},
		{"other digest", key.Sign(t, name, digest.FromString("other")), "another digest"},
		{"no name", key.Sign(t, "", manifest), "names no image"},
		{"changed after signing", bytes.Replace(good, []byte("app:v1"), []byte("app:v2"), 1), "not valid"},
		{"cut off", good[:len(good)-20], "not valid"},
		{"expired key", shortKey.Sign(t, name, manifest), "key that has expired"},
		{"expired signature", shortSignatures.Sign(t, name, manifest), "signature has expired"},
		{"cosign's type", edited("atomic container", "cosign container image"), "has the type"},
		{"unknown field", edited(`"type"`, `"more":1,"type"`), "not valid"},
		{"repeated field", edited(`"type"`, `"type":"x","type"`), "not valid"},
		{"too large", edited("test", strings.Repeat("a", simple.MaxSize)), "more than"},
		{"a web page", []byte("<html>"), "not an OpenPGP signature"},
	} {
		t.Run(test.name, func(t *testing.T) {
			claim, err := ring.Verify(test.signature, manifest, time.Now().Add(24*time.Hour))
			if test.want == "" && (err != nil || claim.Identity != name) {
				t.Errorf("got %+v, %v", claim, err)
			}
			if test.want != "" && (err == nil || !strings.Contains(err.Error(), test.want)) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func FuzzVerify(f *testing.F) {
	key := signingtest.NewGPG(f)
	ring, err := simple.ReadKeyring(key.PublicKey)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(key.Sign(f, name, manifest))
	f.Fuzz(func(t *testing.T, signature []byte) {
		if claim, err := ring.Verify(signature, manifest, time.Now()); err == nil && claim.Identity != name {
			t.Errorf("accepted %+v, which was never signed", claim)
		}
	})
}
