package workflow

import (
	"archive/tar"
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
)

// serveChart answers as a repository with one empty chart.
func serveChart(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/index.yaml" {
		fmt.Fprint(w, "entries: {web: [{version: 1.0.0, urls: [web.tgz]}]}")
		return
	}
	const metadata = "apiVersion: v2\nname: web\nversion: 1.0.0\n"
	zipped := gzip.NewWriter(w)
	defer zipped.Close()
	archive := tar.NewWriter(zipped)
	defer archive.Close()
	_ = archive.WriteHeader(&tar.Header{Name: "web/Chart.yaml", Size: int64(len(metadata))})
	fmt.Fprint(archive, metadata)
}

func TestTLSSettingsOfAHelmRepository(t *testing.T) {
	for name, test := range map[string]struct {
		settings        string
		needsClientCert bool
		failure         string
	}{
		"none":                   {failure: "certificate"},
		"an authority":           {settings: "caFile: cert.pem"},
		"no verification":        {settings: "insecure_skip_tls_verify: true"},
		"a client certificate":   {settings: "caFile: cert.pem, certFile: cert.pem, keyFile: key.pem", needsClientCert: true},
		"no client certificate":  {settings: "caFile: cert.pem", needsClientCert: true, failure: "403"},
		"a key as the authority": {settings: "caFile: key.pem", failure: "key.pem has no PEM certificate"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if test.needsClientCert && len(r.TLS.PeerCertificates) == 0 {
					w.WriteHeader(http.StatusForbidden)
					return
				}
				serveChart(w, r)
			}))
			server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
			server.StartTLS()
			defer server.Close()
			key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
			if err != nil {
				t.Fatal(err)
			}
			t.Chdir(t.TempDir())
			t.Setenv("HELM_REPOSITORY_CONFIG", "repositories.yaml")
			for file, data := range map[string][]byte{
				"cert.pem":          pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
				"key.pem":           pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
				"repositories.yaml": fmt.Appendf(nil, "repositories: [{name: r, url: %q, %s}]", server.URL, test.settings),
				"auth.json":         []byte("{}"),
			} {
				if err := os.WriteFile(file, data, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			runner := new(Runner)
			runner.Network.AuthFile = "auth.json"
			client, err := runner.SourceClient()
			if err != nil {
				t.Fatal(err)
			}
			store := runner.newChartStore(Inputs{}, client)
			_, err = store.Get(t.Context(), chart.Source{Repository: server.URL, Name: "web"})
			if (err == nil) != (test.failure == "") || err != nil && !strings.Contains(err.Error(), test.failure) {
				t.Errorf("got %v, want %q", err, test.failure)
			}
		})
	}
}
