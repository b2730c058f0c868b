package chart

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/pinmirror/pinmirror/internal/input/oci"
	"github.com/pinmirror/pinmirror/internal/testing/registrytest"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

func TestWhatServersSayOfProvenance(t *testing.T) {
	t.Setenv("HELM_REPOSITORY_CONFIG", "absent")
	tgz := registrytest.FilesLayer(map[string][]byte{"web/Chart.yaml": []byte("{name: web, version: 1.0.0}")}).Bytes
	for name, test := range map[string]struct {
		answer func(http.ResponseWriter)
		layers int
		warns  bool
	}{
		"a file":     {func(w http.ResponseWriter) { fmt.Fprint(w, "-----BEGIN PGP SIGNED MESSAGE-----") }, 2, false},
		"a web page": {func(w http.ResponseWriter) { fmt.Fprint(w, "<html>") }, 1, false},
		"a refusal":  {func(w http.ResponseWriter) { w.WriteHeader(http.StatusForbidden) }, 1, false},
		"a fault":    {func(w http.ResponseWriter) { w.WriteHeader(http.StatusInternalServerError) }, 1, true},
		"nothing":    {func(http.ResponseWriter) { panic(http.ErrAbortHandler) }, 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				switch path.Ext(req.URL.Path) {
				case ".yaml":
					fmt.Fprint(w, "entries: {web: [{version: 1.0.0, urls: [web.tgz]}]}")
				case ".tgz":
					_, _ = w.Write(tgz)
				default:
					test.answer(w)
				}
			}))
			defer server.Close()
			client, err := registry.New(registry.Options{
				PlainHTTP: []string{server.Listener.Addr().String()}, Patience: 3 * time.Second,
				Keychain: authn.NewMultiKeychain(),
			})
			if err != nil {
				t.Fatal(err)
			}
			store := &Store{Artifacts: oci.Store{Client: client}}
			got := store.Locate(t.Context(), Source{Repository: server.URL, Name: "web"})
			if got.Err != nil || len(got.Manifest.Blobs) != 1+test.layers || (got.NoProvenance != nil) != test.warns {
				t.Errorf("got %d blobs, %v, %v", len(got.Manifest.Blobs), got.Err, got.NoProvenance)
			}
		})
	}
}
