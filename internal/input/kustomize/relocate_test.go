package kustomize_test

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/pinmirror/pinmirror/mirror/mapping"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

func relocationTo(layout mapping.Layout) *mapping.Relocation {
	r := &mapping.Relocation{Target: mapping.Mapping{To: ref.Prefix{Host: "mirror.example.com", Path: "m"}, Layout: layout}}
	r.Add(r.Target, &resolve.Lock{})
	return r
}

// relocate pins and relocates the working folder. It checks that all then names the mirror, and stays as it is.
func relocate(t *testing.T, c pinCase) {
	if failures := c.pin(t) + c.check(t); failures != "" {
		t.Fatalf("%s\nin %q", failures, contents(t))
	}
	for _, site := range c.load(t).Sites {
		if !site.IsSkipped() && !site.IsRelocated() {
			t.Errorf("%s still names %s, in %q", site.Place(), site.Text, contents(t))
		}
	}
	once := contents(t)
	if failures := c.pin(t); failures != "" || !maps.Equal(once, contents(t)) {
		t.Errorf("a second run says %q, and changes\n%q\nto\n%q", failures, once, contents(t))
	}
}

func contents(t *testing.T) files {
	all := files{}
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = os.ReadFile(name)
			all[name] = string(data)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// Random overlays are relocated, some of them pinned before. Each must build the same images, at the mirror.
func TestRelocatedOverlaysBuildTheSameImages(t *testing.T) {
	for seed := range uint64(48) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1)) //nolint:gosec // a test
			pick := func(from ...string) string { return from[random.IntN(len(from))] }
			t.Chdir(t.TempDir())
			write(t, base(nil, "~/web:v1", pick("~/web:v2", "~/db:v1")))
			dirs := []string{"base"}
			for len(dirs) <= 4 {
				change := pick("newTag: v3", "newTag: v5", "newName: ~/fips", "newName: ~/db", "newName: ~/edge, newTag: v4")
				entry := fmt.Sprintf("{name: ~/%s, %s}", pick("web", "web", "db", "fips", "edge"), change)
				dir := fmt.Sprint("overlay", len(dirs))
				write(t, files{dir + "/kustomization.yaml": overlay("../"+pick(dirs...), entry)})
				dirs = append(dirs, dir)
			}
			dirs = dirs[random.IntN(2):] // the base may be an install too
			want := map[string]string{}
			for _, dir := range dirs {
				want[dir] = builtTags(t, dir)
			}
			c := pinCase{args: dirs}
			if seed%2 == 0 {
				c.pin(t)
			}
			c.relocation = relocationTo(mapping.Layout(seed % 3))
			relocate(t, c)
			for dir, tags := range want {
				sameImages(t, dir, tracedImages(t, c.relocation, dir), tags)
			}
		})
	}
}

// tracedImages returns the sources of the images that a folder builds, each of which must name the mirror.
func tracedImages(t *testing.T, relocation *mapping.Relocation, dir string) (sources []string) {
	for _, text := range builtImages(t, dir) {
		image, err := ref.Parse(text)
		if err != nil || image.Repo.Host != relocation.Target.To.Host {
			t.Fatalf("%s builds %s: %v", dir, text, err)
		}
		sources = append(sources, relocation.Trace(image).String())
	}
	return sources
}

func TestRelocationByGitOpsObjects(t *testing.T) {
	const mirror = "mirror.example.com/m/~/"
	for name, test := range map[string]struct{ files, holds files }{
		"an entry of Argo CD keeps matching the folder's own name": {
			base(files{"app.yaml": application("base", "kustomize: {images: ['~/web:v2']}")}, "~/web:v1"),
			files{"app.yaml": "'~/web=" + mirror + "web:v2@<web:v2>'", "base/pod.yaml": "image: ~/web:v1"},
		},
		"an entry of Argo CD follows a base that another Application deploys": {
			base(files{
				"app.yaml":   application("base", "kustomize: {images: ['~/web:v2']}"),
				"plain.yaml": strings.Replace(application("base"), "name: a", "name: b", 1),
			}, "~/web:v1"),
			files{"app.yaml": "['" + mirror + "web:v2@<web:v2>']", "base/pod.yaml": "image: " + mirror + "web@<web:v1>"},
		},
		"an entry of Flux gets a new name": {
			base(files{"flux.yaml": flux("a", "base", "images:", "- name: ~/web", "  newTag: v2")}, "~/web:v1"),
			files{"flux.yaml": "name: ~/web\n    newTag: v2@<web:v2>\n    newName: " + mirror + "web\n"},
		},
		"an entry of Flux follows a base that another Kustomization deploys": {
			base(files{"flux.yaml": flux("a", "base", "images:", "- name: ~/web", "  newTag: v2") + flux("b", "base")}, "~/web:v1"),
			files{"flux.yaml": "name: " + mirror + "web\n    newTag: v2@<web:v2>\n"},
		},
		"a variable gives the tag": {
			base(files{"flux.yaml": flux("a", "base", "postBuild: {substitute: {TAG: v2}}")}, "~/web:${TAG}"),
			files{"flux.yaml": "v2@<web:v2>", "base/pod.yaml": "image: " + mirror + "web:${TAG}"},
		},
		"a variable gives all of the image": {
			base(files{"flux.yaml": flux("a", "base", "postBuild: {substitute: {IMAGE: '~/web:v2'}}")}, "${IMAGE}"),
			files{"flux.yaml": mirror + "web:v2@<web:v2>", "base/pod.yaml": "image: ${IMAGE}"},
		},
		"a variable gives the registry": {
			base(files{"flux.yaml": flux("a", "base", "postBuild: {substitute: {HUB: "+host+"}}")}, "${HUB}/web:v2"),
			files{"base/pod.yaml": "image: " + mirror + "web:v2@<web:v2>"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			write(t, test.files)
			write(t, files{".git/config": "[remote \"origin\"]\nurl = https://git.example.com/team/ops.git"})
			c := pinCase{relocation: relocationTo(mapping.LayoutHost), holds: test.holds}
			relocate(t, c)
			c.verify(t)
		})
	}
}
