package signing

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/pinmirror/pinmirror/resolve/ref"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if want == "" && err != nil || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestAMistakeInAPolicyIsRefused(t *testing.T) {
	one := func(requirement string) string { return `{"default": [` + requirement + `]}` }
	for text, want := range map[string]string{
		``:                                   "not valid JSON",
		`[]`:                                 "wrong form",
		`{}`:                                 "at least one requirement",
		`{"Default": [{"type": "reject"}]}`:  `"Default" is not a known field`,
		one(`{"type": "accept"}`):            "not a type of requirement",
		one(`{"type": "reject", "type": 1}`): "duplicate",
		one(`{"type": "insecureAcceptAnything", "keyPath": "k"}`):                                                  `"keyPath" is not a known field`,
		one(`{"type": "signedBy", "keyPath": "k"}`):                                                                "keyType GPGKeys",
		one(`{"type": "signedBy", "keyType": "GPGKeys", "keyData": "not base64"}`):                                 "wrong form",
		one(`{"type": "sigstoreSigned"}`):                                                                          "needs one of",
		one(`{"type": "sigstoreSigned", "keyPath": "k", "keyData": "YQ=="}`):                                       "needs one of",
		one(`{"type": "sigstoreSigned", "fulcio": {}}`):                                                            "needs Rekor's public key",
		one(`{"type": "sigstoreSigned", "fulcio": {"caPath": "c"}, "rekorPublicKeyPath":"r"}`):                     "needs oidcIssuer",
		one(`{"type": "sigstoreSigned", "pki": {"caRootsPath": "c"}}`):                                             "needs subjectEmail",
		one(`{"type": "sigstoreSigned", "keyPath": "k", "signedIdentity": {"type": "any"}}`):                       "not a type of signedIdentity",
		one(`{"type": "sigstoreSigned", "keyPath": "k", "signedIdentity": {"type": "matchExact", "prefix": "a"}}`): "fields",
		`{"default": [{"type": "reject"}], "transports": {"docker": {"example.com": []}}}`:                         `the scope "example.com"`,
		`{"default": [{"type": "reject"}], "transports": {"dir": {"": [{"type": "reject"}]}}}`:                     "",
	} {
		t.Run(text, func(t *testing.T) {
			_, err := parsePolicy([]byte(text))
			wantError(t, err, want)
		})
	}
}

func FuzzParsePolicy(f *testing.F) {
	f.Add(`{"default": [{"type": "sigstoreSigned", "keyData": "YQ==", "signedIdentity": {"type": "matchExact"}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		policy, err := parsePolicy([]byte(text))
		if err == nil && len(policy.fallback) == 0 && !strings.Contains(text, "insecureAcceptAnything") && !strings.Contains(text, `\`) {
			t.Error("the policy accepts anything, and does not say so")
		}
	})
}

func TestTheNarrowestScopeDecides(t *testing.T) {
	policy := &Policy{byScope: map[string][]requirement{
		"a.example.com/b/c:v1": nil, "a.example.com/b": nil, "a.example.com:5000": nil, "*.example.com": nil, "docker.io/library": nil,
	}}
	for pull, want := range map[string]string{
		"a.example.com/b/c:v1":     `the scope "a.example.com/b/c:v1"`,
		"a.example.com/b/c:v2":     `the scope "a.example.com/b"`,
		"a.example.com/bc:v1":      `the scope "*.example.com"`,
		"a.example.com:5000/b:v1":  `the scope "a.example.com:5000"`,
		"x.y.example.com:443/b:v1": `the scope "*.example.com"`,
		"nginx:1":                  `the scope "docker.io/library"`,
		"example.com/b:v1":         "the default",
	} {
		if _, got := policy.requirementsOf(ref.MustParse(pull)); got != want {
			t.Errorf("%s: got %s, want %s", pull, got, want)
		}
	}
}

// party is a key, with a certificate if it has an issuer.
type party struct {
	*ecdsa.PrivateKey
	certificate *x509.Certificate
}

func newParty(template *x509.Certificate, issuer *party) *party {
	p := &party{PrivateKey: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), certificate: template}
	if issuer == nil {
		issuer = p
	}
	der := must(x509.CreateCertificate(rand.Reader, template, issuer.certificate, p.Public(), issuer.PrivateKey))
	p.certificate = must(x509.ParseCertificate(der))
	return p
}

func (p *party) sign(data []byte) []byte {
	sum := sha256.Sum256(data)
	return must(ecdsa.SignASN1(rand.Reader, p.PrivateKey, sum[:]))
}

func (p *party) publicKey() []byte { return must(cryptoutils.MarshalPublicKeyToPEM(p.Public())) }

func (p *party) certificatePEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.certificate.Raw})
}

// log returns what Rekor says of a signature.
func (p *party) log(claim, signature, signer []byte, at time.Time) string {
	type fields = map[string]any
	body := must(json.Marshal(fields{"apiVersion": "0.0.1", "kind": "hashedrekord", "spec": fields{
		"data":      fields{"hash": fields{"algorithm": "sha256", "value": digest.FromBytes(claim).Encoded()}},
		"signature": fields{"content": signature, "publicKey": fields{"content": signer}},
	}}))
	payload := fields{"body": body, "integratedTime": at.Unix(), "logID": "a", "logIndex": 1}
	bundle := fields{"SignedEntryTimestamp": p.sign(must(json.Marshal(payload))), "Payload": payload}
	return string(must(json.MarshalIndent(bundle, "", " ")))
}

func TestKeysCertificatesAndRekor(t *testing.T) {
	now := time.Now()
	yesterday := now.Add(-24 * time.Hour)
	newAuthority := func(name string, issuer *party) *party {
		return newParty(&x509.Certificate{
			Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true,
			NotBefore: now.AddDate(-1, 0, 0), NotAfter: now.AddDate(1, 0, 0),
		}, issuer)
	}
	root, rekor, stranger := newAuthority("root", nil), newAuthority("rekor", nil), newAuthority("stranger", nil)
	intermediate := newAuthority("intermediate", root)
	newSigner := func(until time.Time) *party {
		return newParty(&x509.Certificate{
			NotBefore: yesterday.Add(-time.Minute), NotAfter: until, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning},
			EmailAddresses: []string{"release@example.com"}, DNSNames: []string{"build.example.com"},
			ExtraExtensions: []pkix.Extension{{Id: issuerV1, Value: []byte("https://login.example.com")}},
		}, intermediate)
	}
	brief, lasting := newSigner(yesterday.Add(10*time.Minute)), newSigner(now.Add(time.Hour))
	claim := []byte("a claim")
	values := map[*party][]byte{brief: brief.sign(claim), lasting: lasting.sign(claim)}
	signed := func(by *party, entry string) map[string]string {
		return map[string]string{
			signatureAnnotation: base64.StdEncoding.EncodeToString(values[by]), rekorAnnotation: entry,
			certificateAnnotation: string(by.certificatePEM()), chainAnnotation: string(intermediate.certificatePEM()),
		}
	}
	keyless := signed(brief, rekor.log(claim, values[brief], brief.certificatePEM(), yesterday))
	logged := signed(lasting, rekor.log(claim, values[lasting], lasting.publicKey(), now))
	with := func(annotations map[string]string, key, value string) map[string]string {
		changed := maps.Clone(annotations)
		changed[key] = value
		return changed
	}

	data := func(file []byte) string { return string(must(json.Marshal(file))) }
	withRekor := `, "rekorPublicKeyData": ` + data(rekor.publicKey())
	key := `"keyDatas": [` + data(stranger.publicKey()) + `, ` + data(lasting.publicKey()) + `]`
	fulcio := func(ca *party, issuer, email string) string {
		return fmt.Sprintf(`"fulcio": {"caData": %s, "oidcIssuer": %q, "subjectEmail": %q}`, data(ca.certificatePEM()), issuer, email) + withRekor
	}
	login := fulcio(root, "https://login.example.com", "release@example.com")
	pki := func(hostname string) string {
		return fmt.Sprintf(`"pki": {"caRootsData": %s, "subjectHostname": %q}`, data(root.certificatePEM()), hostname)
	}
	for _, test := range []struct {
		name, fields string
		annotations  map[string]string
		want         string
	}{
		{"key", key, signed(lasting, ""), ""},
		{"other key", key, keyless, "not from a key of the policy"},
		{"key in Rekor", key + withRekor, logged, ""},
		{"key not in Rekor", key + withRekor, signed(lasting, ""), "no entry in Rekor"},
		{"other Rekor", key + withRekor, signed(lasting, stranger.log(claim, values[lasting], lasting.publicKey(), now)), "not from the Rekor"},
		{"entry of another key", key + withRekor, signed(lasting, rekor.log(claim, values[lasting], brief.publicKey(), now)), "another signature"},
		{"entry of another claim", key + withRekor, signed(lasting, rekor.log(nil, values[lasting], lasting.publicKey(), now)), "another signature"},
		{"keyless", login, keyless, ""},
		{"entry of another signature", login, with(keyless, rekorAnnotation, logged[rekorAnnotation]), "another signature"},
		{"entry of another certificate", login, with(keyless, certificateAnnotation, logged[certificateAnnotation]), "another signature"},
		{"signed after the certificate", login, signed(brief, rekor.log(claim, values[brief], brief.certificatePEM(), now)), "expired"},
		{"no chain", login, with(keyless, chainAnnotation, ""), "not trusted"},
		{"other authority", fulcio(stranger, "https://login.example.com", "release@example.com"), keyless, "not trusted"},
		{"other login", fulcio(root, "https://example.com", "release@example.com"), keyless, "for a login at"},
		{"other address", fulcio(root, "https://login.example.com", "test@example.com"), keyless, "not for test@example.com"},
		{"pki", pki("build.example.com"), logged, ""},
		{"other host", pki("example.com"), logged, "not trusted"},
		{"expired", pki("build.example.com"), keyless, "expired"},
		{"certificate of another key", pki("build.example.com"), with(keyless, certificateAnnotation, logged[certificateAnnotation]), "not from a key"},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := must(parseRequirement([]byte(`{"type": "sigstoreSigned", ` + test.fields + `}`)))
			trust := must(r.(*sigstoreSigned).trust())
			wantError(t, trust.verify(cosignSignature{v1.Descriptor{Annotations: test.annotations}, claim}), test.want)
		})
	}
}
