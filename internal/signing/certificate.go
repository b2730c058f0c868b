package signing

import (
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
)

// fulcio trusts the short-lived certificates of one login.
type fulcio struct {
	CAPath       string `json:"caPath"`
	CAData       []byte `json:"caData"`
	OIDCIssuer   string `json:"oidcIssuer"`
	SubjectEmail string `json:"subjectEmail"`
}

func (f *fulcio) roots() keyFiles { return keyFiles{path: f.CAPath, data: f.CAData} }

func (f *fulcio) validate() error {
	if f != nil && (f.roots().ways() != 1 || f.OIDCIssuer == "" || f.SubjectEmail == "") {
		return errors.New("fulcio needs oidcIssuer, subjectEmail, and one of caPath and caData")
	}
	return nil
}

func (f *fulcio) authority() (*authority, error) {
	roots, err := readPool(f.roots())
	return &authority{roots: roots, intermediates: x509.NewCertPool(), issuer: f.OIDCIssuer, email: f.SubjectEmail}, err
}

// pki trusts the certificates of an organization's own authority.
type pki struct {
	RootsPath         string `json:"caRootsPath"`
	RootsData         []byte `json:"caRootsData"`
	IntermediatesPath string `json:"caIntermediatesPath"`
	IntermediatesData []byte `json:"caIntermediatesData"`
	SubjectEmail      string `json:"subjectEmail"`
	SubjectHostname   string `json:"subjectHostname"`
}

func (p *pki) roots() keyFiles { return keyFiles{path: p.RootsPath, data: p.RootsData} }

func (p *pki) validate() error {
	if p != nil && (p.roots().ways() != 1 || p.SubjectEmail+p.SubjectHostname == "") {
		return errors.New("pki needs subjectEmail or subjectHostname, and one of caRootsPath and caRootsData")
	}
	return nil
}

func (p *pki) authority() (*authority, error) {
	roots, rootsErr := readPool(p.roots())
	intermediates, err := readPool(keyFiles{path: p.IntermediatesPath, data: p.IntermediatesData})
	a := &authority{roots: roots, intermediates: intermediates, email: p.SubjectEmail, hostname: p.SubjectHostname}
	return a, errors.Join(rootsErr, err)
}

// readPool never returns nil without an error, since that would stand for the system's roots.
func readPool(from keyFiles) (*x509.CertPool, error) {
	files, err := from.read()
	pool := x509.NewCertPool()
	for _, file := range files {
		if !pool.AppendCertsFromPEM(file) {
			return nil, errors.New("it is not a certificate in PEM")
		}
	}
	return pool, err
}

// authority is who must have issued a signature's certificate, and to whom. An empty name is not checked.
type authority struct {
	roots, intermediates    *x509.CertPool
	issuer, email, hostname string
}

// verify returns the certificate of a signature, if it was valid at a time.
func (a *authority) verify(s cosignSignature, at time.Time) (*x509.Certificate, error) {
	own, err := cryptoutils.UnmarshalCertificatesFromPEM([]byte(s.Annotations[certificateAnnotation]))
	if err != nil || len(own) != 1 {
		return nil, errors.New("the signature has no certificate")
	}
	certificate := own[0]
	// Fulcio may give a name of a kind that Go does not know, in this critical extension.
	unhandled := certificate.UnhandledCriticalExtensions
	certificate.UnhandledCriticalExtensions = slices.DeleteFunc(unhandled, cryptoutils.SANOID.Equal)
	intermediates := a.intermediates.Clone()
	intermediates.AppendCertsFromPEM([]byte(s.Annotations[chainAnnotation]))
	_, err = certificate.Verify(x509.VerifyOptions{
		Roots: a.roots, Intermediates: intermediates, CurrentTime: at, DNSName: a.hostname,
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning},
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("the signature's certificate is not trusted: %w", err)
	case a.email != "" && !slices.Contains(certificate.EmailAddresses, a.email):
		return nil, fmt.Errorf("the signature's certificate is for %q, and not for %s",
			certificate.EmailAddresses, a.email)
	case a.issuer != "" && !slices.Equal(issuersOf(certificate), []string{a.issuer}):
		return nil, fmt.Errorf("the signature's certificate is for a login at %q, and not at %s",
			issuersOf(certificate), a.issuer)
	}
	return certificate, nil
}

// Fulcio's extensions for the OIDC issuer: the first holds bare text, and the second ASN.1.
var (
	issuerV1 = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57264, 1, 1}
	issuerV2 = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57264, 1, 8}
)

// issuersOf returns the distinct OIDC issuers that a certificate names.
func issuersOf(certificate *x509.Certificate) (issuers []string) {
	for _, extension := range certificate.Extensions {
		switch {
		case extension.Id.Equal(issuerV1):
			issuers = append(issuers, string(extension.Value))
		case extension.Id.Equal(issuerV2):
			var issuer string
			_, _ = asn1.Unmarshal(extension.Value, &issuer) // it then stays empty, which matches nothing
			issuers = append(issuers, issuer)
		}
	}
	return slices.Compact(issuers)
}
