package release

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/testing/registrytest"
	"github.com/pinmirror/pinmirror/internal/testing/releasetest"
	"github.com/pinmirror/pinmirror/internal/testing/signingtest"
	"github.com/pinmirror/pinmirror/internal/updategraph"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

func TestTheBuiltInKeys(t *testing.T) {
	for okd, want := range map[bool]string{
		false: "[567E347AD0044ADE55BA8A5F199E2F91FD431D51 B08B659EE86AF623BC90E8DB938A80CAF21541EB]",
		true:  "[6A9588F07F2D3AE7973AD2A9193E53CCD2E2F7A4]",
	} {
		trusted, err := Options{}.trust(okd)
		if got := fmt.Sprint(trusted.keys.Fingerprints()); err != nil || got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestSignature(t *testing.T) {
	service := releasetest.StartService(t)
	defer service.Close()
	yesterday := func() time.Time { return time.Now().Add(-24 * time.Hour) }
	brief := signingtest.NewGPG(t, packet.Config{Time: yesterday, SigLifetimeSecs: 60})
	stranger := signingtest.NewGPG(t)
	keys := filepath.Join(t.TempDir(), "keys.asc")
	if err := os.WriteFile(keys, append(brief.PublicKey, service.Key.PublicKey...), 0o600); err != nil {
		t.Fatal(err)
	}
	options := Options{
		SignatureStores: []*url.URL{mustParseURL(service.URL + "/empty"), mustParseURL(service.SignatureURL())},
		KeyFiles:        []string{keys},
	}
	client, err := registry.New(registry.Options{PlainHTTP: options.PlainHosts()})
	if err != nil {
		t.Fatal(err)
	}
	withOptional := func(fields string) func(digest.Digest) []byte {
		return func(d digest.Digest) []byte {
			claim := signingtest.Claim("atomic container signature", "release", d)
			return service.Key.SignText(t, strings.Replace(claim, `"creator":"test"`, fields, 1))
		}
	}
	by := func(key *signingtest.GPG) func(digest.Digest) []byte {
		return func(d digest.Digest) []byte { return key.Sign(t, "release", d) }
	}
	for i, test := range []struct {
		signatures []func(digest.Digest) []byte
		want       string
	}{
		{[]func(digest.Digest) []byte{by(stranger), withOptional(`"creator":"a","timestamp":5`)}, "<nil>"},
		{nil, "it has no signature at"},
		{[]func(digest.Digest) []byte{by(stranger)}, "unknown key"},
		{[]func(digest.Digest) []byte{by(brief)}, "has expired"},
		{[]func(digest.Digest) []byte{withOptional(`"note":"a"`)}, "refuses its field optional.note"},
		{[]func(digest.Digest) []byte{withOptional(`"timestamp":"5"`)}, "refuses its field optional.timestamp"},
	} {
		image := digest.FromString(fmt.Sprint(i))
		for n, sign := range test.signatures {
			service.SetSignature(image, n+1, sign(image))
		}
		_, err := (&Services{Options: options, Client: client}).signature(t.Context(), image, false)
		if !strings.Contains(fmt.Sprint(err), test.want) || errors.Is(err, errNoSignature) != (test.signatures == nil) {
			t.Errorf("got %v, want %s", err, test.want)
		}
	}
}

func TestParseChannel(t *testing.T) {
	for text, want := range map[string]Channel{
		"stable-4.18":        {Range: updategraph.Range{Channel: "stable-4.18"}},
		"okd:4-stable":       {Range: updategraph.Range{Channel: "4-stable"}, OKD: true},
		"fast-4.18@4.18.1":   {Range: updategraph.Range{Channel: "fast-4.18", Min: "4.18.1", Max: "4.18.1", ShortestPath: true}},
		"eus-4.20@4.18.30..": {Range: updategraph.Range{Channel: "eus-4.20", Min: "4.18.30", ShortestPath: true, Full: true}},
	} {
		if got, err := ParseChannel(text); got != want || err != nil {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "4.18", "v4.18.1", "stable-4.18@", "a b", "stable-4.18@latest", "a@4.19..4.18.5"} {
		if got, err := ParseChannel(text); err == nil {
			t.Errorf("%q gives %+v", text, got)
		}
	}
}

func TestGraphURLs(t *testing.T) {
	s := &Services{Options: Options{UpdateURL: mustParseURL("https://updates.example.com/graph?token=a")}}
	got := fmt.Sprint(s.graphURLs("stable-4.18", "arm64", false), s.graphURLs("4-stable", "amd64", true))
	want := "[https://updates.example.com/graph?arch=arm64&channel=stable-4.18&token=a] " +
		"[https://amd64.origin.releases.ci.openshift.org/graph https://origin-release.ci.openshift.org/graph]"
	if got != want {
		t.Errorf("got %s", got)
	}
}

func TestKubeVirtDisksOfEveryStream(t *testing.T) {
	stream := func(seed string) string {
		return fmt.Sprintf(`{"architectures": {"s390x": {"images": {"kubevirt": {"digest-ref": "not valid"}}},
			"x86_64": {"images": {"kubevirt": {"digest-ref": "example.com/%s@%s"}}}}}`, seed, digest.FromString(seed))
	}
	p := payload{bootImages: fmt.Appendf(nil, "data: {stream: %q, streams: %q}", stream("nine"), `{"rhel-10": `+stream("ten")+"}")}
	disks, err := p.kubeVirtDisks([]string{"amd64"})
	if err != nil || len(disks) != 2 || disks[1].image.Repo.Path != "ten" {
		t.Errorf("got %v, %v", disks, err)
	}
	if _, err := p.kubeVirtDisks([]string{"arm64"}); err == nil {
		t.Error("arm64 has a disk")
	}
}

func TestGraphDataStaysInItsFolder(t *testing.T) {
	files, err := unpackGraphData(registrytest.FilesLayer(map[string][]byte{"./version": {'1'}, "../../etc/a": {'2'}}).Bytes)
	if err != nil || len(files) != 2 || files["etc/a"] == nil {
		t.Errorf("got %v, %v", files, err)
	}
	if _, err := unpackGraphData(registrytest.FilesLayer(map[string][]byte{"index.html": {'1'}}).Bytes); err == nil {
		t.Error("any archive counts as the graph's data")
	}
}

func FuzzParsePayload(f *testing.F) {
	f.Add([]byte(`{"metadata": {"name": "4.18.1"}, "spec": {"tags": [{"name": "a", "from": {"name": "a.io/b:1"}}]}}`), []byte("{}"))
	f.Fuzz(func(t *testing.T, references, metadata []byte) {
		p, err := parsePayload(map[string][]byte{referencesFile: references, metadataFile: metadata}, "amd64")
		if err == nil && (len(p.components) == 0 || strings.ContainsAny(p.version, "/ \n")) {
			t.Errorf("got %+v", p)
		}
	})
}
