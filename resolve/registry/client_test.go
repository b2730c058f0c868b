package registry

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"pgregory.net/rapid"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/testing/registrytest"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

func start(t *testing.T, quirks registrytest.Quirks) *registrytest.Registry {
	r := registrytest.Start(quirks)
	t.Cleanup(r.Close)
	return r
}

// connect returns a client that trusts registries, and has no login unless options name a file.
func connect(t *testing.T, options Options, registries ...*registrytest.Registry) *Client {
	t.Helper()
	if options.CertDir == "" {
		options.CertDir = t.TempDir()
	}
	if options.AuthFile == "" {
		options.AuthFile = writeFile(t, t.TempDir()+"/auth.json", "{}")
	}
	for _, r := range registries {
		if err := r.Trust(options.CertDir); err != nil {
			t.Fatal(err)
		}
	}
	c, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("want an error with %q, got: %v", want, err)
	}
}

func expectAdvice(t *testing.T, err error, option advice.Option, value string) {
	t.Helper()
	if got := advice.Of(err); len(got) != 1 || got[0].Option != option || got[0].Value != value {
		t.Errorf("want option %d with %q, got %v from: %v", option, value, got, err)
	}
}

func TestDigestUsesGETOnlyWhereHEADDoesNotTell(t *testing.T) {
	for name, c := range map[string]struct {
		quirks registrytest.Quirks
		fault  registrytest.Fault
		gets   int
	}{
		"HEAD":             {},
		"no digest header": {quirks: registrytest.Quirks{NoDigestHeader: true}, gets: 1},
		"no HEAD":          {fault: registrytest.On("^HEAD", -1, registrytest.Answer(http.StatusMethodNotAllowed, "UNSUPPORTED")), gets: 1},
	} {
		r := start(t, c.quirks)
		r.SetFault(c.fault)
		image := r.Put("a", "v1", registrytest.MultiArch("a", 10))
		d, err := connect(t, Options{}, r).Digest(t.Context(), image.ByTag())
		if gets := r.Traffic().Count("^GET .*/manifests/"); err != nil || d != image.Digest || gets != c.gets {
			t.Errorf("%s: %s, %v, %d GETs", name, d, err, gets)
		}
	}
}

func TestACopyReadsItsFirstManifestsWithTheirTags(t *testing.T) {
	r := start(t, registrytest.Quirks{})
	c := connect(t, Options{}, r)
	c.ExpectCopy()
	const later = 3
	for i := range maxEarlyReads + later {
		image := r.Put("a", fmt.Sprint("v", i), registrytest.MultiArch(fmt.Sprint(i), 10))
		d, err := c.Digest(t.Context(), image.ByTag())
		m, readErr := c.Manifest(t.Context(), image.ByDigest())
		if err != nil || readErr != nil || d != image.Digest || m.Digest != image.Digest {
			t.Fatalf("%s: %s, %v, %s, %v", image, d, err, m.Digest, readErr)
		}
		if _, err := c.Manifest(t.Context(), r.Repo("b").At(d)); !errors.Is(err, ErrNotFound) {
			t.Fatalf("another repository has %s: %v", d, err)
		}
	}
	traffic := r.Traffic()
	if heads, gets := traffic.Count("^HEAD /v2/a/"), traffic.Count("^GET /v2/a/"); heads != later || gets != maxEarlyReads+later {
		t.Errorf("%d HEADs and %d GETs", heads, gets)
	}
}

func TestACopyLooksForSignaturesWithHEAD(t *testing.T) {
	r := start(t, registrytest.Quirks{})
	image := r.Put("a", "v1", registrytest.MultiArch("a", 10))
	c := connect(t, Options{}, r)
	c.ExpectCopy()
	_, err := c.Digest(t.Context(), image.Repo.Tagged(ReferrersTag(image.Digest)+".sig"))
	if gets := r.Traffic().Count("^GET .*/manifests/"); !errors.Is(err, ErrNotFound) || gets != 0 {
		t.Errorf("%v, after %d GETs", err, gets)
	}
}

func TestOnlyACopyConnectsForItsBlobsEarly(t *testing.T) {
	r := start(t, registrytest.Quirks{})
	layer := registrytest.RandomLayer("a", minDownloads*rangeSize)
	image := r.Put("a", "v1", registrytest.NewImage("amd64", v1.ImageConfig{}, layer))
	asked := make(chan string, 2*defaultDownloads)
	r.SetFault(registrytest.On("^GET .*/blobs/", -1, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		asked <- req.Header.Get("Range")
		next.ServeHTTP(w, req)
	}))
	c := connect(t, Options{}, r)
	read := func() {
		if _, err := c.Manifest(t.Context(), image); err != nil {
			t.Fatal(err)
		}
	}
	read()
	if memo.At(&c.servers, r.Host).probed.Load() {
		t.Error("it connects for a copy that is not expected")
	}
	c.ExpectCopy()
	read()
	for range defaultDownloads {
		if got := <-asked; got != "bytes=0-0" {
			t.Errorf("it asks for %q", got)
		}
	}
}

func TestACopyLooksUpTagsWithNoQuotaLeft(t *testing.T) {
	r := start(t, registrytest.Quirks{})
	r.SetFault(registrytest.PullQuota(0))
	image := r.Put("a", "v1", registrytest.MultiArch("a", 10))
	c := connect(t, Options{}, r)
	c.ExpectCopy()
	if d, err := c.Digest(t.Context(), image.ByTag()); err != nil || d != image.Digest {
		t.Errorf("%s, %v", d, err)
	}
}

func TestTLSIsVerifiedAndPlainHTTPIsOptIn(t *testing.T) {
	secure, plain := start(t, registrytest.Quirks{}), start(t, registrytest.Quirks{PlainHTTP: true, RedirectBlobs: true})
	expectError(t, connect(t, Options{}).Ping(t.Context(), secure.Host), "certs.d/"+secure.Host+"/ca.crt")
	expectAdvice(t, connect(t, Options{}).Ping(t.Context(), plain.Host), advice.PlainHTTP, plain.Host)
	expectAdvice(t, connect(t, Options{PlainHTTP: []string{secure.Host}}).Ping(t.Context(), secure.Host), advice.DropPlainHTTP, "")
	if got := plain.Traffic().Requests; len(got) > 0 {
		t.Errorf("sent without TLS: %v", got)
	}
	allowed := connect(t, Options{SkipVerify: []string{secure.Host}, PlainHTTP: []string{plain.Host}})
	if err := errors.Join(allowed.Ping(t.Context(), secure.Host), allowed.Ping(t.Context(), plain.Host)); err != nil {
		t.Error(err)
	}
	layer := registrytest.RandomLayer("a", 10)
	plain.Put("a", "", registrytest.NewImage("amd64", v1.ImageConfig{}, layer))
	_, err := allowed.ReadBlob(t.Context(), plain.Repo("a"), layer.Descriptor, 1<<20)
	expectError(t, err, "has no TLS") // the object store is another host
}

func TestClientCertificates(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	host, dir := server.Listener.Addr().String(), t.TempDir()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	writeFile(t, dir+"/"+host+"/ca.crt", certificate)
	expectError(t, connect(t, Options{CertDir: dir}).Ping(t.Context(), host), "client.cert and client.key")

	key, _ := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	writeFile(t, dir+"/"+host+"/client.cert", certificate)
	writeFile(t, dir+"/"+host+"/client.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	if err := connect(t, Options{CertDir: dir}).Ping(t.Context(), host); err != nil {
		t.Error(err)
	}
}

func TestALoginGoesToNoOtherHost(t *testing.T) {
	for _, redirected := range []string{"/manifests/", "/token"} {
		home := start(t, registrytest.Quirks{User: "me", Password: "pass:word", Tokens: redirected == "/token"})
		other := start(t, registrytest.Quirks{User: "anyone"}) // which asks for a login too
		var visits, leaks atomic.Int64
		other.SetFault(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			if visits.Add(1); req.Header.Get("Authorization") != "" {
				leaks.Add(1)
			}
			next.ServeHTTP(w, req)
		})
		home.SetFault(registrytest.On(redirected, -1, func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
			http.Redirect(w, req, "https://"+other.Host+req.URL.RequestURI(), http.StatusTemporaryRedirect)
		}))
		c := connect(t, Options{AuthFile: writeFile(t, t.TempDir()+"/auth.json", auths(home.Host, "me"))}, home, other)
		_, err := c.Digest(t.Context(), home.Repo("a").Tagged("v1"))
		if expectError(t, err, other.Host); leaks.Load() > 0 {
			t.Errorf("%s: %d of %d requests carried the login", redirected, leaks.Load(), visits.Load())
		}
	}
}

func TestAMissingLoginNamesTheFileThatWasRead(t *testing.T) {
	r := start(t, registrytest.Quirks{User: "me", Tokens: true})
	file := writeFile(t, t.TempDir()+"/auth.json", auths("other.example.com", "me"))
	_, err := connect(t, Options{AuthFile: file}, r).Digest(t.Context(), r.Repo("a").Tagged("v1"))
	if expectError(t, err, "no login for it in "+file+": run 'podman login "+r.Host); !errors.Is(err, ErrDenied) {
		t.Errorf("not ErrDenied: %v", err)
	}
}

func TestATokenIsKeptForTheLifeThatItClaims(t *testing.T) {
	r := start(t, registrytest.Quirks{Tokens: true, Quay: true, TokenLife: time.Hour})
	image := r.Put("a", "v1", registrytest.NewIndex())
	c := connect(t, Options{}, r)
	if _, err := c.Digest(t.Context(), image); err != nil {
		t.Fatal(err)
	}
	granted, err := c.token(t.Context(), tokenKey{r.Host, access{repo: image.Repo}})
	if err != nil || time.Until(granted.expires) < 30*time.Minute || time.Until(granted.expires) > time.Hour {
		t.Errorf("token %+v, %v", granted, err)
	}
}

func TestUploadedBytes(t *testing.T) {
	for header, want := range map[string]int64{"0-99": 100, "bytes=0-100": 100, "0-0": 0, "bytes=0-0": 0, "0--1": 0, "5-9": 0, "": 0} {
		if got := uploadedBytes(header); got != want {
			t.Errorf("%q: got %d, want %d", header, got, want)
		}
	}
}

func FuzzAnswersOfARegistry(f *testing.F) {
	f.Add("bytes=0-100")
	f.Add("e30.eyJpYXQiOjEsImV4cCI6MzYwMX0.")
	f.Fuzz(func(t *testing.T, text string) {
		if uploadedBytes(text) < 0 || jwtLife(text) < 0 {
			t.Errorf("%d bytes, a life of %s", uploadedBytes(text), jwtLife(text))
		}
	})
}

func TestListsFollowTheirPages(t *testing.T) {
	r := start(t, registrytest.Quirks{PageSize: 2, Tokens: true})
	want := []string{"a", "b", "c", "d", "e"}
	for _, name := range want {
		r.Put("m/"+name, "v1", registrytest.NewIndex())
		r.Put("mx", name, registrytest.NewIndex())
	}
	c := connect(t, Options{}, r)
	tags, err := c.Tags(t.Context(), r.Repo("mx"))
	repos, reposErr := c.Repositories(t.Context(), ref.Prefix{Host: r.Host, Path: "m"})
	if err != nil || reposErr != nil || !slices.Equal(tags, want) || len(repos) != len(want) {
		t.Errorf("tags %v (%v), repositories %v (%v)", tags, err, repos, reposErr)
	}
}

func TestAnyOffsetOfABlobReadsBackThroughCuts(t *testing.T) {
	layer := registrytest.RandomLayer("a", 3*rangeSize)
	r := start(t, registrytest.Quirks{})
	r.Put("a", "", registrytest.NewImage("amd64", v1.ImageConfig{}, layer))
	c := connect(t, Options{Patience: time.Second}, r)
	for _, offset := range []int64{0, 1, rangeSize - 1, rangeSize, layer.Size - rangeSize, layer.Size - 1, layer.Size} {
		r.SetFault(registrytest.On("/blobs/", 4, registrytest.CutAnswer(pageSize+1)))
		body, err := c.OpenBlob(t.Context(), BlobRead{Repo: r.Repo("a"), Blob: layer.Descriptor, Offset: offset})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(body); err != nil || !bytes.Equal(got, layer.Bytes[offset:]) {
			t.Errorf("from %d: %d bytes, %v", offset, len(got), err)
		}
		body.Close()
	}
	abandoned, _ := c.OpenBlob(t.Context(), BlobRead{Repo: r.Repo("a"), Blob: layer.Descriptor})
	if abandoned.Close(); !c.buffers.TryAcquire(readAheadBytes) {
		t.Error("a closed reader keeps its memory")
	}
}

func TestVerifyNeverPassesOnAWholeCorruptBlob(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bytesOf := rapid.SliceOfN(rapid.ByteRange(0, 1), 0, 4)
		want, sent := bytesOf.Draw(t, "want"), bytesOf.Draw(t, "sent")
		blob := v1.Descriptor{Digest: digest.FromBytes(want), Size: int64(len(want))}
		got, err := io.ReadAll(Verify(iotest.OneByteReader(bytes.NewReader(sent)), blob))
		if right := bytes.HasPrefix(sent, want); right && (err != nil || !bytes.Equal(got, want)) || !right && (!errors.Is(err, ErrCorrupt) || len(got) >= len(want)) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

func TestRetriesWaitAsAskedAndEndOnlyWithoutProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, start := (&Client{options: Options{Patience: DefaultPatience}}).newRetrier(), time.Now()
		if err := r.pause(t.Context(), &Error{Status: http.StatusTooManyRequests, retryAfter: time.Minute}); err != nil || time.Since(start) < time.Minute {
			t.Errorf("Retry-After: %v after %s", err, time.Since(start))
		}
		for time.Since(start) < 10*DefaultPatience {
			if r.progressed(); r.pause(t.Context(), io.ErrUnexpectedEOF) != nil {
				t.Fatal("it gave up while there was progress")
			}
		}
		start = time.Now()
		err := r.do(t.Context(), func() error { return io.ErrUnexpectedEOF })
		if took := time.Since(start); !errors.Is(err, io.ErrUnexpectedEOF) || took < DefaultPatience*9/10 || took > DefaultPatience*11/10 {
			t.Errorf("%v after %s", err, took)
		}
	})
}

func TestTheBandwidthCapHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const perSecond = 1 << 20
		n := newNetwork(Options{BytesPerSecond: perSecond})
		body := n.throttle(t.Context(), io.NopCloser(bytes.NewReader(make([]byte, 10*perSecond))))
		start := time.Now()
		if _, err := io.ReadAll(body); err != nil || time.Since(start).Round(time.Second) != 10*time.Second {
			t.Errorf("%v after %s", err, time.Since(start))
		}
	})
}

func TestRoutes(t *testing.T) {
	source, near, empty := start(t, registrytest.Quirks{}), start(t, registrytest.Quirks{}), start(t, registrytest.Quirks{})
	layer := registrytest.RandomLayer("a", 10)
	image := registrytest.NewImage("amd64", v1.ImageConfig{}, layer)
	at := source.Put("team/a", "v1", image)
	near.Put("cache/a", "v1", image)
	routes, err := LoadRoutes(writeFile(t, t.TempDir()+"/registries.conf", fmt.Sprintf(`
[[registry]]
location = "%[1]s"
blocked = true
[[registry]]
prefix = "%[1]s/team"
mirror = [{location = "%[3]s/x"}, {location = "%[2]s/cache", pull-from-mirror = "digest-only"}]
`, source.Host, near.Host, empty.Host)))
	if err != nil {
		t.Fatal(err)
	}
	c := connect(t, Options{Routes: routes}, source, near, empty)
	_, manifestErr := c.Manifest(t.Context(), at.ByDigest())
	_, blobErr := c.ReadBlob(t.Context(), at.Repo, layer.Descriptor, 1<<20)
	if asked := source.Traffic().Requests; manifestErr != nil || blobErr != nil || len(asked) > 0 {
		t.Errorf("by digest: %v, %v; the source was asked %v", manifestErr, blobErr, asked)
	}
	if _, err := c.Digest(t.Context(), at.ByTag()); err != nil || near.Traffic().Count("/v1$") > 0 {
		t.Errorf("a tag went to a digest-only mirror, or failed: %v", err)
	}
	if _, err := c.Digest(t.Context(), source.Repo("teams/a").Tagged("v1")); !errors.Is(err, ErrBlocked) {
		t.Errorf("a blocked registry: %v", err)
	}
	_, err = LoadRoutes(writeFile(t, t.TempDir()+"/url.conf", "[[registry]]\nlocation = 'a.io'\n[[registry.mirror]]\nlocation = 'https://b.io'"))
	expectError(t, err, "[[registry]] 1")
}

func FuzzParseManifest(f *testing.F) {
	index := registrytest.MultiArch("a", 10)
	f.Add(index.Bytes)
	f.Add(index.Children[0].Bytes)
	f.Add([]byte(`{"schemaVersion": 2, "manifests": [{"digest": "sha256:../../x"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := ParseManifest(data, "", "")
		for _, named := range slices.Concat(m.Children, m.Blobs) {
			if err == nil && (named.Digest.Validate() != nil || named.Size < 0) {
				t.Errorf("it passes %+v", named)
			}
		}
	})
}
