package signing

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/testing/registrytest"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// everywhere answers each request of a client itself.
type everywhere http.HandlerFunc

func (handler everywhere) RoundTrip(req *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	handler(recorder, req)
	response := recorder.Result()
	response.Request = req
	return response, nil
}

func noLogins(t *testing.T) string {
	name := filepath.Join(t.TempDir(), "auth.json")
	if err := os.WriteFile(name, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

// lookasideOf returns a source whose registries have nothing, and whose lookaside servers answer with a handler.
func lookasideOf(t *testing.T, server http.HandlerFunc) *Lookaside {
	client := must(registry.New(registry.Options{AuthFile: noLogins(t), Transport: everywhere(func(w http.ResponseWriter, req *http.Request) {
		switch {
		case req.URL.Path == "/v2/":
		case strings.HasPrefix(req.URL.Path, "/v2/"):
			registrytest.Refuse(w, http.StatusNotFound, "MANIFEST_UNKNOWN")
		default:
			server(w, req)
		}
	})}))
	return &Lookaside{Source: client, Web: func() (*registry.Client, error) { return client, nil }}
}

func lookasideTag(repo, seed string) ref.Ref {
	return mirror.AttachmentTag(ref.MustParse(repo).WithDigest(digest.FromString(seed)), mirror.LookasideSuffix)
}

func TestRedHatsSignaturesAreReadInOrder(t *testing.T) {
	for repo, folder := range map[string]string{
		"registry.redhat.io/ubi9/ubi":    "https://registry.redhat.io/containers/sigstore/ubi9/ubi@",
		"registry.access.redhat.com/ubi": "https://access.redhat.com/webassets/docker/content/sigstore/ubi@",
	} {
		for _, count := range []int{0, 1, 9, 12} {
			files := map[string][]byte{}
			var want [][]byte
			for i := range count {
				want = append(want, []byte{0xa3, byte(i)})
				files[fmt.Sprintf("%ssha256=%s/signature-%d", folder, digest.FromString("a").Encoded(), i+1)] = want[i]
			}
			var requests atomic.Int64
			l := lookasideOf(t, func(w http.ResponseWriter, req *http.Request) {
				requests.Add(1)
				if files[req.URL.String()] == nil {
					w.WriteHeader(http.StatusNotFound)
				}
				_, _ = w.Write(files[req.URL.String()])
			})
			_, _ = l.Digest(t.Context(), lookasideTag(repo, "a"))
			_, _ = l.Digest(t.Context(), lookasideTag("quay.io/ubi", "a"))
			m, err := l.Manifest(t.Context(), lookasideTag(repo, "a"))
			if got := must(UnpackLookaside(m)); !slices.EqualFunc(got, want, slices.Equal) || count == 0 && requests.Load() != 1 {
				t.Errorf("%s: got %v in %d requests (%v), want %v", repo, got, requests.Load(), err, want)
			}
		}
	}
}

func TestAServerThatFails(t *testing.T) {
	const repo = "registry.redhat.io/ubi9/ubi"
	forbid := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }
	for _, test := range []struct {
		name        string
		server      http.HandlerFunc
		named       bool
		want        string
		unreachable int
	}{
		{"behind a firewall", forbid, false, "404", 1},
		{"behind a login page", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }, false, "404", 1},
		{"named by the user", forbid, true, "403", 0},
		{"endless", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte{0xa3}) }, true, "more than 128", 0},
		{"after it has answered", func(w http.ResponseWriter, req *http.Request) {
			if strings.HasSuffix(path.Dir(req.URL.Path), digest.FromString("first").Encoded()) {
				w.WriteHeader(http.StatusNotFound)
			}
			forbid(w, req)
		}, false, "403", 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			l := lookasideOf(t, test.server)
			if test.named {
				l.Servers.byScope = map[string]*url.URL{"registry.redhat.io": must(ParseServer("https://example.com"))}
			}
			_, _ = l.Digest(t.Context(), lookasideTag(repo, "first"))
			_, err := l.Digest(t.Context(), lookasideTag(repo, "second"))
			wantError(t, err, test.want)
			if got := l.Unreachable(); len(got) != test.unreachable {
				t.Errorf("unreachable: %v", got)
			}
		})
	}
}

func TestReadServers(t *testing.T) {
	for text, want := range map[string]string{
		"docker: {example.com: {sigstore: 'https://example.com/s'}, other.example.com: null}": "",
		"default-docker: {lookaside-staging: 'file:///var/lib/containers/sigstore'}\ndocker:": "",
		"docker: {example.com: {lookaside: /var/lib/sigstore}}":                               "must start with",
		"docker: {quay.io: {lookaside: 'https://example.com'}}":                               "another file gives it too",
		"docker: []": "b.yaml",
	} {
		dir := t.TempDir()
		for name, text := range map[string]string{"a.yaml": "docker: {quay.io: {lookaside: 'file:///s'}}", "b.yaml": text, "c.txt": "["} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		_, err := ReadServers(dir)
		wantError(t, err, want)
	}
}
