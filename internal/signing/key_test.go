package signing

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
)

func TestEachKindOfKeySignsAlikeEachTime(t *testing.T) {
	for name, private := range map[string]crypto.Signer{
		"P-256":   must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)),
		"P-384":   must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)),
		"RSA":     must(rsa.GenerateKey(rand.Reader, 2048)),
		"Ed25519": ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)),
	} {
		key := must(ReadKey(writeKey(t, must(cryptoutils.MarshalPrivateKeyToPEM(private))), nil))
		claim := []byte("a claim")
		first, second := must(key.layer(claim)), must(key.layer(claim))
		if !(cosignSignature{first, claim}).isFrom(private.Public()) {
			t.Errorf("%s: the signature is not valid", name)
		}
		if first.Annotations[signatureAnnotation] != second.Annotations[signatureAnnotation] {
			t.Errorf("%s: two signatures differ", name)
		}
	}
}

func TestReadKey(t *testing.T) {
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	encrypted := func(password string) []byte {
		der := must(cryptoutils.MarshalPrivateKeyToEncryptedDER(private, cryptoutils.StaticPasswordFunc(append([]byte{}, password...))))
		return pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED SIGSTORE PRIVATE KEY", Bytes: der})
	}
	for _, test := range []struct {
		file           []byte
		password, want string
	}{
		{encrypted("secret"), "secret", ""},
		{encrypted(""), "", ""},
		{encrypted("secret"), "", "the password is wrong"},
		{must(cryptoutils.MarshalPublicKeyToPEM(private.Public())), "", "is not a private key"},
		{pem.EncodeToMemory(&pem.Block{Type: "OPENSSH PRIVATE KEY"}), "", "cannot be used"},
	} {
		_, err := ReadKey(writeKey(t, test.file), func() ([]byte, error) { return []byte(test.password), nil })
		wantError(t, err, test.want)
	}
}

func writeKey(t *testing.T, data []byte) string {
	name := filepath.Join(t.TempDir(), "cosign.key")
	if err := os.WriteFile(name, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}
