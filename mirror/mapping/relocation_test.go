package mapping_test

import (
	"testing"

	"github.com/opencontainers/go-digest"
	"pgregory.net/rapid"

	"github.com/pinmirror/pinmirror/mirror/mapping"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

var (
	hosts    = rapid.SampledFrom([]string{"quay.io", "docker.io", "a-b.example.com:5000", "localhost:5000", "10.0.0.1", "[fd00::1]:5000"})
	paths    = rapid.StringMatching(`[ab](([._-]|__)[ab])?(/[ab]([.-][ab])?){0,2}`)
	prefixes = rapid.SampledFrom([]ref.Prefix{{Host: "mirror.internal"}, {Host: "mirror.internal:8443", Path: "a/b"}})
	images   = rapid.Custom(func(t *rapid.T) resolve.Image {
		repo := ref.Repo{Host: hosts.Draw(t, "host"), Path: paths.Draw(t, "path")}
		return resolve.Image{Ref: repo.Tagged("v1").WithDigest(digest.FromString(repo.String()))}
	})
)

func TestRelocatingAndTracingAreInverse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		layout := rapid.SampledFrom([]mapping.Layout{mapping.LayoutHost, mapping.LayoutOCMirror, mapping.LayoutFlat})
		target := mapping.Mapping{To: prefixes.Draw(t, "to"), Layout: layout.Draw(t, "layout")}
		lock := &resolve.Lock{Images: rapid.SliceOfN(images, 1, 8).Draw(t, "images")}
		var sources []ref.Repo
		for _, image := range lock.Images {
			sources = append(sources, image.Ref.Repo)
		}
		if target.CheckDistinct(sources) != nil {
			t.Skip("a relocation refuses these")
		}
		// Only the names are kept, as in a repository's file of relocations.
		names := &resolve.Lock{}
		for _, source := range sources {
			names.Images = append(names.Images, resolve.Image{Ref: ref.Ref{Repo: source}})
		}
		r := &mapping.Relocation{Target: target}
		r.Add(target, names)
		for _, image := range lock.Refs() {
			relocated := image
			relocated.Repo = r.Place(image.Repo)
			if _, inMirror := target.To.Cut(relocated.Repo); !inMirror {
				t.Fatalf("%s goes to %s", image, relocated)
			}
			if traced := r.Trace(relocated); traced != image || r.Trace(traced) != image {
				t.Fatalf("%s goes to %s, and back to %s", image, relocated, traced)
			}
			if again := r.Place(relocated.Repo); again != relocated.Repo {
				t.Fatalf("%s goes to %s, and then to %s", image, relocated, again)
			}
		}
	})
}

func TestTracingByTheNameAlone(t *testing.T) {
	r := new(mapping.Relocation)
	r.Add(mapping.Mapping{To: ref.Prefix{Host: "mirror.internal", Path: "m"}}, &resolve.Lock{})
	for name, want := range map[string]string{
		"mirror.internal/m/quay.io/a/b":         "quay.io/a/b",
		"mirror.internal/m/a.example_5000/b":    "a.example:5000/b",
		"mirror.internal/m/10.0.0.1/b":          "10.0.0.1/b",
		"mirror.internal/m/team/app":            "mirror.internal/m/team/app",
		"mirror.internal/m/v1.2/app":            "mirror.internal/m/v1.2/app",
		"mirror.internal/m/quay.io":             "mirror.internal/m/quay.io",
		"mirror.internal/other/quay.io/a/b":     "mirror.internal/other/quay.io/a/b",
		"cache.example.com/m/docker.io/library": "cache.example.com/m/docker.io/library",
	} {
		image, err := ref.Parse(name)
		if got := r.Source(image.Repo).String(); err != nil || got != want {
			t.Errorf("%s is traced to %s (%v), want %s", name, got, err, want)
		}
	}
}

func TestTracingSourcesThatShareARepository(t *testing.T) {
	target := mapping.Mapping{To: ref.Prefix{Host: "mirror.internal"}, Layout: mapping.LayoutOCMirror}
	lock := &resolve.Lock{}
	for _, host := range []string{"a.example", "b.example"} {
		image := ref.Repo{Host: host, Path: "ubi"}.Tagged("9").WithDigest(digest.FromString(host))
		lock.Images = append(lock.Images, resolve.Image{Ref: image})
	}
	r := new(mapping.Relocation)
	r.Add(target, lock)
	for _, image := range lock.Refs() {
		if got := r.Trace(target.Repo(image.Repo).At(image.Digest)); got != image.ByDigest() {
			t.Errorf("%s is traced to %s", image, got)
		}
	}
}
