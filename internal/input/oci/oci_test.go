package oci

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/files/cache"
	"github.com/pinmirror/pinmirror/internal/testing/registrytest"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

func TestParseVersion(t *testing.T) {
	d := digest.FromString("")
	for text, want := range map[string]Version{
		"1.2.0":    {Tag: "1.2.0"},
		"1.2":      {Tag: "1.2"},
		"1.2.0+up": {Tag: "1.2.0_up"},
		"main":     {Tag: "main"},
		"1.x":      {Range: "1.x"},
		">=1 <2":   {Range: ">=1 <2"},
		d.String(): {Digest: d},
	} {
		if got := ParseVersion(text); got != want {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
	}
}

func TestHighest(t *testing.T) {
	tags := strings.Fields("latest 1.9 v1.2.0 1.2.0 1.1.0 2.0.0-rc.1 2.0.0-beta.2 v3.0.0_up1")
	for want, version := range map[string]Version{
		"1.2.0":        {Range: "1.x"},
		"v3.0.0_up1":   {Range: "*"},
		"2.0.0-beta.2": {Range: ">=0.0.0-0", Filter: "beta"},
		"":             {Range: "4.x"},
	} {
		if got, err := version.highest(tags); got != want || (err != nil) != (want == "") {
			t.Errorf("%+v: got %q, %v, want %q", version, got, err, want)
		}
	}
}

func FuzzVersion(f *testing.F) {
	for _, seed := range []string{"1.2.0+a", "1.x", "../a", "a@sha256:0", "a?b"} {
		f.Add(seed)
	}
	repo := ref.Repo{Host: "r.io", Path: "a"}
	f.Fuzz(func(t *testing.T, text string) {
		name, err := ParseVersion(text).In(repo)
		if again, _ := ref.Parse(name.String()); err == nil && again != name {
			t.Errorf("%q gives %s, which is read as %s", text, name, again)
		}
	})
}

func TestOneDigestInAJobAndTheCacheAfterIt(t *testing.T) {
	source := registrytest.Start(registrytest.Quirks{})
	defer source.Close()
	first, second := registrytest.NewArtifact("a/b", nil, "first"), registrytest.NewArtifact("a/b", nil, "second")
	repo, version := source.Put("barn", "2", first).Repo, Version{Tag: "2"}
	kept := &cache.Cache{Dir: t.TempDir()}
	dir := t.TempDir()
	client, err := registry.New(registry.Options{CertDir: dir, Keychain: authn.NewMultiKeychain()})
	if err := errors.Join(err, source.Trust(dir)); err != nil {
		t.Fatal(err)
	}
	read := func(store *Store, want *registrytest.Image) {
		t.Helper()
		found, err := store.Resolve(t.Context(), repo, version)
		if err == nil {
			_, err = store.Blob(t.Context(), found, found.Manifest.Blobs[1], 1<<20)
		}
		if err != nil || found.Ref.Digest != want.Digest {
			t.Fatalf("got %s, %v, want %s", found.Ref, err, want.Digest)
		}
	}
	if _, err := (&Store{Cache: kept}).Resolve(t.Context(), repo, version); !errors.Is(err, ErrOffline) {
		t.Errorf("with an empty cache: %v", err)
	}
	job := &Store{Client: client, Cache: kept}
	read(job, first)
	source.Traffic()
	read(&Store{Client: client, Cache: kept}, first)
	if traffic := source.Traffic(); traffic.Count("^GET") > 0 {
		t.Errorf("a second job downloads again: %v", traffic.Requests)
	}

	source.Put("barn", "2", second)
	read(job, first)
	read(&Store{Cache: kept}, first)
	read(&Store{Client: client, Cache: kept}, second)
	read(&Store{Cache: kept}, second)
}
