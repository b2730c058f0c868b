package operand

import (
	"slices"
	"strings"
	"testing"

	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/internal/testing/gotest"
	"github.com/pinmirror/pinmirror/internal/testing/registrytest"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

var inStyles = []string{
	"docker.io/curlimages/curl name unpaired",
	"docker.io/grove/typha:v3.27.0 tag",
	"docker.io/grovetools/helper name unpaired",
	"docker.io/grovetools/withdrawn:1.2.3 reference unpaired",
	"docker.io/library/busybox name unpaired",
	"docker.io/library/debian:bookworm-slim reference",
	"docker.io/library/nginx:stable-alpine reference",
	"ghcr.io/grove/gateway:v2.4.0 tag",
	"ghcr.io/hedge/spilo-NAME name unpaired",
	"images.grove.example/team/vault name unpaired",
	"public.ecr.aws/grove/typha:v3.27.0 tag in doubt",
	"quay.io/grove/alerts:v0.33.1 tag",
	"quay.io/grove/listed:1.0 manifest",
	"quay.io/grove/log:3.0 manifest",
	"quay.io/grove/pg:15.6 reference",
	"quay.io/grove/pg:16.2 reference",
	"quay.io/grove/probe:2.0 manifest",
	"quay.io/grove/queue name unpaired",
	"quay.io/grove/reloader:latest reference in doubt",
	"quay.io/grove/reloader:v0.9.0 reference",
	"quay.io/grove/store name unpaired",
	"quay.io/grove/store:7.0 reference",
	"quay.io/grove/web name in doubt",
	"quay.io/grove/web:1.9 tag",
	"quay.io/hedge/NAME name unpaired",
	"quay.io/thicket/handler:v0.5.0 tag",
	"registry.k8s.io/sig-grove/resizer:v1.9.0 tag",
}

func TestNamesInPartsAndVersionsElsewhere(t *testing.T) {
	held := strings.Fields(`quay.io/grove/queue:3.1.0 quay.io/grove/queue:3.2.0 quay.io/grove/web:1.8
		docker.io/library/postgres:latest docker.io/library/redis:latest ghcr.io/gateway:v2.4.0`)
	for _, line := range inStyles {
		if image, err := ref.Parse(strings.Fields(line)[0]); err == nil && !strings.Contains(line, "withdrawn") {
			held = append(held, image.ByTag().String())
		}
	}
	for _, arch := range []string{"amd64", "arm64"} {
		t.Run(arch, func(t *testing.T) {
			program := must(gotest.Build("testdata/styles", []string{"GOARCH=" + arch}, "-ldflags=-s -w"))
			w := newWorld(t, entrypoint, files{"manager": program})
			w.public.only = held
			expect(t, w.find(t, ""), inStyles)
			for _, image := range w.public.asked {
				if !isPublic(image.Repo.Host) {
					t.Errorf("asked for %s", image)
				}
			}
		})
	}
}

// searchOf takes each text as the literals of one function.
func searchOf(t *testing.T, source *public, used string, functions ...string) (*search, []string) {
	s := newSearch(source, parser{hosts{}.with([]*scan.Site{{Ref: ref.MustParse(used)}}), ref.DockerHub})
	if err := s.addLiterals("/manager", literalsOf(functions...)); err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, o := range must(s.prove(t.Context())) {
		words := append([]string{o.Image.String(), string(o.Doubt)}, o.Tags...)
		if o.Unproven {
			words = append(words, "unproven")
		}
		lines = append(lines, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	return s, lines
}

func TestEvidenceInOtherFunctions(t *testing.T) {
	sum := "sha256:" + strings.Repeat("4", 64)
	held := strings.Fields(`quay.io/a/db:7.0.0 quay.io/a/db:7.2.1 quay.io/a/db:8.0.3 quay.io/a/db:latest
		hub.acme.example/db@` + sum)
	for name, test := range map[string]struct{ functions, want []string }{
		"a default":                {[]string{"quay.io/a/db", "7.2.1 db"}, []string{"quay.io/a/db:7.2.1"}},
		"a default of a variable":  {[]string{"quay.io/a/db", "DB_VERSION 7.2.1"}, []string{"quay.io/a/db:7.2.1"}},
		"the version of a feature": {[]string{"quay.io/a/db", "7.0.0 db"}, []string{"quay.io/a/db 7.0.0 unproven"}},
		"an unrelated version":     {[]string{"quay.io/a/db", "7.2.1 web"}, []string{"quay.io/a/db unproven"}},
		"a further version": {
			[]string{"quay.io/a/db 8.0.3", "7.2.1 db"}, []string{"quay.io/a/db:8.0.3", "quay.io/a/db version 7.2.1"},
		},
		"a latest that code uses": {
			[]string{"quay.io/a/db:8.0.3", "quay.io/a/db:latest"}, []string{"quay.io/a/db:8.0.3", "quay.io/a/db:latest"},
		},
		"a digest on the operator's host": {
			[]string{"hub.acme.example/db hub.acme.example/owner", sum}, []string{"hub.acme.example/db@" + sum},
		},
		"a name beside the operator": {[]string{"hub.acme.example/team/web"}, []string{"hub.acme.example/team/web unproven"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, got := searchOf(t, &public{only: held}, "hub.acme.example/team/operator:1", test.functions...)
			expect(t, got, test.want)
		})
	}
}

func TestWeakEvidenceDoesNotFailWhereARegistryIsBlocked(t *testing.T) {
	s, got := searchOf(t, &public{down: ref.DockerHub}, "quay.io/a/operator:1", "busybox")
	expect(t, got, []string{"docker.io/library/busybox unproven"})
	if len(s.proof.failures) > 0 {
		t.Errorf("failed with %v", s.proof.failures)
	}
}

func TestReferencesAmongOtherText(t *testing.T) {
	for text, want := range map[string]string{
		"quay.io/a/b:1 quay.io/a/c:2":                      "quay.io/a/b:1, quay.io/a/c:2",
		"export DB_IMAGE='quay.io/a/b:1'\r\n":              "quay.io/a/b:1",
		`[{"name":"b","image":"quay.io/a/b:1"}]`:           "quay.io/a/b:1",
		"kubectl run x --image=quay.io/a/b:1 -- true":      "quay.io/a/b:1 text",
		"the image to run, e.g. quay.io/a/b:1":             "",
		"# quay.io/a/b:1":                                  "",
		"see https://quay.io/a/b:1 or docs.acme.org/a/b:1": "",
		"run quay.io/a/b:v%s now":                          "",
	} {
		s := newSearch(&public{}, parser{defaultHost: ref.DockerHub})
		s.addManifest("/manager", file{Data: []byte(text)})
		var got []string
		for _, o := range must(s.prove(t.Context())) {
			got = append(got, strings.TrimSpace(o.Image.String()+" "+string(o.Doubt)))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

const podOf = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - image: "

func TestImagesThatAChartTurnsOff(t *testing.T) {
	image := files{}
	for name, text := range map[string]string{
		"shop/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0, " +
			"dependencies: [{name: db, version: 1.0.0, condition: db.enabled}]}",
		"shop/values.yaml": "db: {enabled: false}\nimage: {registry: quay.io, repository: o/shop, tag: '1.0'}\n" +
			"metrics: {enabled: false, image: {repository: quay.io/o/exporter, tag: '0.9'}}\n" +
			"backup: {enabled: false, image: {repository: quay.io/o/backup, tag: ''}}\n",
		"shop/templates/a.yaml":           podOf + "{{ with .Values.image }}{{ .registry }}/{{ .repository }}:{{ .tag }}{{ end }}\n",
		"shop/templates/b.yaml":           "{{ if .Values.legacy }}\n" + podOf + "quay.io/o/shop:0.5\n  - image: busybox\n{{ end }}\n",
		"shop/charts/db/Chart.yaml":       "{apiVersion: v2, name: db, version: 1.0.0}",
		"shop/charts/db/values.yaml":      "image: quay.io/o/db:15\n",
		"shop/charts/db/templates/a.yaml": podOf + "{{ .Values.image }}\n",
	} {
		image[name] = []byte(text)
	}
	expect(t, newWorld(t, entrypoint, image).find(t, ""), []string{
		"docker.io/library/busybox chart in doubt",
		"quay.io/o/backup chart in doubt",
		"quay.io/o/db:15 chart in doubt",
		"quay.io/o/exporter:0.9 chart in doubt",
		"quay.io/o/shop:0.5 chart in doubt",
		"quay.io/o/shop:1.0 chart",
	})
}

func TestAnOperatorThatStartsAnother(t *testing.T) {
	w := newWorld(t, entrypoint)
	put := func(repo, starts string) ref.Ref {
		layer := layerOf(files{"pod.yaml": []byte(podOf + starts + "\n")})
		return w.source.Put(repo, "1", registrytest.NewImage("amd64", entrypoint, layer)).ByDigest()
	}
	plain := put("db", "quay.io/o/example:1.0")
	inner := put("db-operator", plain.String())
	w.operator = put("suite", inner.String())
	w.public.only = []string{plain.String(), inner.String(), "quay.io/o/example:1.0"}
	expect(t, w.find(t, ""), []string{inner.String() + " manifest", plain.String() + " manifest"})

	lock := &resolve.Lock{}
	w.Record(lock)
	w.Finder = &Finder{Scope: All, RecallOnly: true, Earlier: func() Earlier { return Earlier{Locks: []*resolve.Lock{lock}} }}
	expect(t, w.find(t, ""), []string{inner.String() + " manifest", plain.String() + " manifest"})
}

func TestTheOperatorsDigestDoesNotStandForATagOfItsRepository(t *testing.T) {
	w := newWorld(t, entrypoint)
	own := w.operator.Repo.String()
	layer := layerOf(files{"job.yaml.j2": []byte(podOf + own + ":{{ version }}\n")})
	w.operator = w.source.Put("operator", "2", registrytest.NewImage("amd64", entrypoint, layer)).ByDigest()
	expect(t, w.find(t, ""), []string{own + " manifest unpaired"})
}

func TestOtherCodeIsReportedBesideItsManifests(t *testing.T) {
	w := newWorld(t, entrypoint, files{"manager": []byte("\x7fELF, and not Go"), "pod.yaml": []byte(podOf + "quay.io/o/a:1.0\n")})
	expect(t, w.find(t, ""), []string{"quay.io/o/a:1.0 manifest"})
	if got := w.Summary().Unsupported; !slices.Contains(got, w.operator.Repo) {
		t.Errorf("got %v", got)
	}
}
