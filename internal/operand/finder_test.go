package operand

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/catalog/layers"
	"github.com/pinmirror/pinmirror/internal/operand/gobinary"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/internal/testing/gotest"
	"github.com/pinmirror/pinmirror/internal/testing/registrytest"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var stripped = sync.OnceValue(func() []byte { return must(gotest.Build("testdata/operator", nil, "-ldflags=-s -w")) })

// public stands for the public registries. It has every tag, as a repository with a long history nearly does.
type public struct {
	mu    sync.Mutex
	asked []ref.Ref
	// down and private are hosts.
	down, private string
	// only, if set, is all that they have.
	only []string
}

var (
	cache = "quay.io/orchard/cache@sha256:" + strings.Repeat("1", 64)
	login = "ghcr.io/orchard/login@sha256:" + strings.Repeat("2", 64)
)

func (p *public) Digest(_ context.Context, image ref.Ref) (digest.Digest, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asked = append(p.asked, image)
	switch text := image.String(); {
	case image.Repo.Host == p.down:
		return "", errors.New("no route to host")
	case image.Repo.Host == p.private:
		return "", registry.ErrDenied
	case p.only != nil && !slices.Contains(p.only, text):
		return "", registry.ErrNotFound
	case p.only == nil && image.Pinned() && text != cache && text != login, strings.Contains(text, "withdrawn"):
		return "", registry.ErrNotFound
	}
	return digest.FromString(image.String()), nil
}

type files = map[string][]byte

// layerOf takes a content that starts with "-> " as a symbolic link.
func layerOf(entries files) registrytest.Layer {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if target, isLink := bytes.CutPrefix(entries[name], []byte("-> ")); isLink {
			_ = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: string(target)})
			continue
		}
		_ = archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(entries[name]))})
		_, _ = archive.Write(entries[name])
	}
	_ = archive.Close()
	blob := v1.Descriptor{MediaType: v1.MediaTypeImageLayer, Digest: digest.FromBytes(packed.Bytes()), Size: int64(packed.Len())}
	return registrytest.Layer{Descriptor: blob, Bytes: packed.Bytes()}
}

type world struct {
	*Finder
	public   *public
	source   *registrytest.Registry
	operator ref.Ref
}

func newWorld(t *testing.T, config v1.ImageConfig, stack ...files) *world {
	source, certs := registrytest.Start(registrytest.Quirks{}), t.TempDir()
	t.Cleanup(source.Close)
	if err := source.Trust(certs); err != nil {
		t.Fatal(err)
	}
	var all []registrytest.Layer
	for _, entries := range stack {
		all = append(all, layerOf(entries))
	}
	store := layers.NewStore(must(registry.New(registry.Options{CertDir: certs})))
	t.Cleanup(func() { store.Close() })
	w := &world{public: &public{}, source: source}
	w.operator = source.Put("operator", "1", registrytest.NewImage("amd64", config, all...)).ByDigest()
	w.Finder = &Finder{Scope: All, Store: store, Source: w.public, Earlier: func() Earlier { return Earlier{} }}
	return w
}

// find returns a line for each operand of a pod whose container has more fields.
func (w *world) find(t *testing.T, fields string) (lines []string) {
	pod := fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {}, spec: {containers: [{image: '%s', %s}]}}", w.operator, fields)
	found := new(scan.Scanner).Manifests("pod.yaml", []byte("---\n"+pod)).Found
	w.Add(t.Context(), &found)
	if len(found.Problems) > 0 {
		t.Fatal(found.Problems)
	}
	for _, site := range found.Sites {
		state := map[scan.SkipKind]string{scan.Unpaired: " unpaired", scan.MaybePulled: " in doubt", scan.NotPulled: " not pulled"}
		if site.Role == scan.Operand {
			lines = append(lines, site.Text+" "+strings.TrimPrefix(site.Rule, "operand/")+state[site.Skip.Kind])
		}
	}
	return lines
}

func expect(t *testing.T, got, want []string) {
	t.Helper()
	for _, line := range want {
		if !slices.Contains(got, line) {
			t.Errorf("missing: %s", line)
		}
	}
	for _, line := range got {
		if !slices.Contains(want, line) {
			t.Errorf("unexpected: %s", line)
		}
	}
}

var (
	entrypoint = v1.ImageConfig{Entrypoint: []string{"/manager"}}
	inOperator = []string{
		cache + " digest",
		login + " digest",
		"docker.io/grafana/grafana:10.4.0 tag",
		"docker.io/library/memcached:1.6.9-alpine reference",
		"docker.io/library/redis:7 reference",
		"quay.io/orchard/agent:v0.8.1 reference",
		"quay.io/orchard/asset:5.0 manifest",
		"quay.io/orchard/backup name unpaired",
		"quay.io/orchard/db:15.4 tag",
		"quay.io/orchard/db:16.2 tag",
		"quay.io/orchard/example:1.0 manifest in doubt",
		"quay.io/orchard/exporter:v1.3.0 tag",
		"quay.io/orchard/job:2.0 manifest",
		"quay.io/orchard/packed:1.0 manifest",
		"quay.io/orchard/part:3.1 manifest",
		"quay.io/orchard/proxy:2.8.1 tag",
		"quay.io/orchard/reloader:v0.9.0-slim tag",
		"quay.io/orchard/router:1.1 reference",
		"quay.io/orchard/scanner:v4.0.0 reference",
		"quay.io/orchard/shop:6.1 chart",
		"quay.io/orchard/updater:v1.2.1 tag",
		"quay.io/orchard/web name in doubt",
		"quay.io/orchard/web:1.10 tag",
		"quay.io/orchard/withdrawn:1.0.0 reference unpaired",
		"registry.corp.example/team/tool:1.0.0 reference unpaired",
		"registry.k8s.io/orchard/pause:3.9 reference",
	}
)

func TestEveryKindOfBuild(t *testing.T) {
	arm64, cgo := []string{"GOARCH=arm64"}, []string{"GOARCH=" + runtime.GOARCH, "CGO_ENABLED=1"}
	for name, build := range map[string]struct{ env, flags []string }{
		"stripped":  {nil, []string{"-ldflags=-s -w"}},
		"symbols":   {nil, nil},
		"PIE":       {nil, []string{"-ldflags=-s -w", "-buildmode=pie"}},
		"arm64":     {arm64, []string{"-ldflags=-s -w"}},
		"arm64 PIE": {arm64, []string{"-buildmode=pie"}},
		"cgo":       {cgo, []string{"-ldflags=-s -w -linkmode=external"}},
		"cgo PIE":   {cgo, []string{"-ldflags=-s -w -linkmode=external", "-buildmode=pie"}},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := exec.LookPath("gcc"); strings.HasPrefix(name, "cgo") && (err != nil || runtime.GOOS != "linux") {
				t.Skip("needs gcc on Linux")
			}
			w := newWorld(t, entrypoint, files{"manager": must(gotest.Build("testdata/operator", build.env, build.flags...))})
			expect(t, w.find(t, ""), inOperator)
			for _, image := range w.public.asked {
				if !slices.Contains([]string{"docker.io", "quay.io", "ghcr.io", "registry.k8s.io"}, image.Repo.Host) {
					t.Errorf("asked for %s", image)
				}
			}
		})
	}
}

func TestWaysToStartAProgram(t *testing.T) {
	program := stripped()
	script := func(text string) []byte { return []byte("#!/bin/sh\n" + text + "\n") }
	start := v1.ImageConfig{Entrypoint: []string{"/start"}, Env: []string{"OPERATOR=/opt/op"}}
	for name, test := range map[string]struct {
		config v1.ImageConfig
		stack  []files
		fields string
		want   string
	}{
		"cmd":     {v1.ImageConfig{Cmd: []string{"./op"}, WorkingDir: "/opt"}, []files{{"opt/op": program, "op": program}}, "", "/opt/op"},
		"command": {entrypoint, []files{{"manager": program, "webhook": program}}, "command: [/webhook]", "/webhook"},
		"args":    {v1.ImageConfig{Entrypoint: []string{"tini", "--"}}, []files{{"op": program}}, "args: [/op, --debug]", "/op"},
		"PATH": {
			v1.ImageConfig{Env: []string{"PATH=/a:/b"}}, []files{{"b/op": program, "c/op": program}}, "command: [op]", "/b/op",
		},
		"links": {
			v1.ImageConfig{Entrypoint: []string{"/bin/manager"}},
			[]files{{"bin": []byte("-> usr/bin")}, {"usr/bin/manager": []byte("-> ../../opt/op"), "opt/op": program}}, "", "/opt/op",
		},
		"link loop":  {entrypoint, []files{{"manager": []byte("-> /manager"), "op": program}}, "", ""},
		"deleted":    {entrypoint, []files{{"manager": program}, {".wh.manager": nil}}, "", ""},
		"subcommand": {entrypoint, []files{{"manager": program, "bin/serve": program}}, "args: [serve]", "/manager"},
		"sh -c":      {v1.ImageConfig{}, []files{{"op": program}}, "command: [sh, -c, 'sleep 1 && exec /op']", "/op"},
		"script": {
			start, []files{{"start": script("# /old\nkubectl wait\nexec ${OPERATOR} \"$@\""), "opt/op": program, "old": program, "bin/kubectl": program}},
			"", "/opt/op",
		},
		"script's variable": {start, []files{{"start": script(`BIN="${BIN:-/x/op}"` + "\nexec $BIN"), "x/op": program}}, "", "/x/op"},
		"script's folder":   {start, []files{{"start": script(`exec "$(dirname "$0")/op"`), "x/op": program}}, "", "/x/op"},
		"script loop":       {start, []files{{"start": script("/start")}}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, test.config, test.stack...)
			found := w.find(t, test.fields)
			lock := &resolve.Lock{}
			w.Record(lock)
			if got := strings.Join(lock.DetailsOf(w.operator).Readings[0].Programs, " "); got != test.want || (got == "") != (found == nil) {
				t.Errorf("read %q and found %d operands, want %q", got, len(found), test.want)
			}
		})
	}
}

func TestOverrides(t *testing.T) {
	pinned := "@sha256:" + strings.Repeat("3", 64)
	for name, test := range map[string]struct {
		fields string
		want   []string
	}{
		"a variable that the code reads": {"env: [{name: RELATED_IMAGE_SCANNER, value: r.io/x/y" + pinned + "}]", []string{"scanner:v4.0.0"}},
		"another variable for that name": {"env: [{name: RELATED_IMAGE_OTHER, value: r.io/scanner" + pinned + "}]", nil},
		"an empty variable":              {"env: [{name: RELATED_IMAGE_SCANNER, value: ''}]", nil},
		"the same name":                  {"env: [{name: RELATED_IMAGE_A, value: r.io/agent" + pinned + "}]", []string{"agent:v0.8.1"}},
		"a flag":                         {"args: [--reloader=quay.io/orchard/reloader:v1.0]", []string{"reloader:v0.9.0-slim"}},
		"one of two versions":            {"env: [{name: DB_IMAGE, value: r.io/db" + pinned + "}]", nil},
		"that one by its tag":            {"args: [--db-image, 'r.io/db:15.4']", []string{"db:15.4"}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, line := range newWorld(t, entrypoint, files{"manager": stripped()}).find(t, test.fields) {
				if strings.HasSuffix(line, "not pulled") {
					got = append(got, strings.TrimPrefix(strings.Fields(line)[0], "quay.io/orchard/"))
				}
			}
			expect(t, got, test.want)
		})
	}
}

func TestHelmAndAnsibleOperators(t *testing.T) {
	const pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - image: "
	image := files{}
	for name, text := range map[string]string{
		"opt/helm/watches.yaml": "- chart: helm-charts/shop\n  overrideValues: {image.tag: '2.0', proxy: $RELATED_IMAGE_PROXY}\n",

		"opt/helm/helm-charts/shop/Chart.yaml":           "{apiVersion: v2, name: shop, version: 1.0.0}",
		"opt/helm/helm-charts/shop/values.yaml":          "image: {repository: quay.io/o/shop, tag: '1.0'}\nproxy: nginx:1.25\n",
		"opt/helm/helm-charts/shop/templates/a.yaml":     pod + "{{ .Values.image.repository }}:{{ .Values.image.tag }}\n",
		"opt/helm/helm-charts/shop/templates/b.yaml":     pod + "{{ .Values.proxy }}\n",
		"opt/helm/helm-charts/sample/Chart.yaml":         "{apiVersion: v2, name: strict, version: 1.0.0}",
		"opt/helm/helm-charts/sample/values.yaml":        "image: quay.io/o/strict:3.0\n",
		"opt/helm/helm-charts/sample/templates/pod.yaml": pod + `{{ .Values.image }}{{ fail "set a licence" }}`,

		"opt/ansible/roles/a/defaults/main.yml": "db_image: quay.io/o/db\ndb_image_version: '15'\nweb_image: quay.io/o/web:1.2\n" +
			"app_image: quay.io/o/app\napp_image_version: \"{{ lookup('env', 'APP_VERSION') or 'latest' }}\"\n" +
			"job_image: \"quay.io/o/web:{{ app_image_version }}\"\nlog_version: '8.1'\n",
		"opt/ansible/roles/a/tasks/main.yml": "- k8s:\n    definition:\n      kind: Pod\n      apiVersion: v1\n" +
			"      spec: {containers: [{image: 'docker.io/memcached:1.4.36-alpine'}]}\n",
		"opt/ansible/roles/a/templates/pod.yaml.j2": "{% if x %}\n" + pod + "\"{{ image | default('quay.io/o/task:4.0') }}\"\n" +
			"  - image: quay.io/o/log:{{ log_version }}\n  - image: quay.io/o/db:{{ log_version.split('.')[0] }}\n" +
			"  - image: quay.io/o/side:{{ version }}\n  # image: quay.io/o/old:1.0\n{% endif %}\n",

		"opt/ansible/molecule/default/pod.yaml":      pod + "quay.io/o/test:1.0\n",
		"usr/lib/python3/site-packages/k8s/pod.yaml": pod + "quay.io/o/library:1.0\n",
		"sbom.json": `{"image": "quay.io/o/builder:1.0"}`,
	} {
		image[name] = []byte(text)
	}
	image["opt/charts/packed-1.0.0.tgz"] = registrytest.FilesLayer(files{
		"packed/Chart.yaml":         []byte("{apiVersion: v2, name: packed, version: 1.0.0}"),
		"packed/templates/pod.yaml": []byte(pod + "quay.io/o/packed:{{ .Chart.Version }}\n"),
	}).Bytes
	expect(t, newWorld(t, entrypoint, image).find(t, "env: [{name: APP_VERSION, value: '7.7'}]"), []string{
		"docker.io/library/memcached:1.4.36-alpine manifest",
		"docker.io/library/nginx:1.25 chart",
		"quay.io/o/app:7.7 manifest",
		"quay.io/o/db manifest unpaired",
		"quay.io/o/log:8.1 manifest",
		"quay.io/o/web:7.7 manifest",
		"quay.io/o/db:15 manifest",
		"quay.io/o/packed:1.0.0 chart",
		"quay.io/o/shop:2.0 chart",
		"quay.io/o/side manifest unpaired",
		"quay.io/o/strict:3.0 chart",
		"quay.io/o/task:4.0 manifest",
		"quay.io/o/web:1.2 manifest",
	})
}

func TestARegistryThatIsDownFailsAndIsNotRemembered(t *testing.T) {
	w := newWorld(t, entrypoint, files{"manager": stripped()})
	w.public.down = "ghcr.io"
	found := scan.BatchOf(&scan.Site{Ref: w.operator, Certainty: scan.Sure}).Found
	w.Add(t.Context(), &found)
	if failures := found.Problems.Failures(); len(failures) != 1 || failures[0].Image != "ghcr.io/orchard/login" {
		t.Errorf("got %v", failures)
	}
	lock := &resolve.Lock{}
	w.Record(lock)
	if readings := lock.DetailsOf(w.operator).Readings; readings != nil {
		t.Errorf("remembered %v", readings)
	}
}

func TestALaterLoginNeedsNoSecondReading(t *testing.T) {
	w := newWorld(t, entrypoint, files{"manager": stripped()})
	w.public.private = "quay.io"
	if found := w.find(t, ""); !slices.Contains(found, cache+" digest unpaired") {
		t.Errorf("with no login, got %q", found)
	}
	lock := &resolve.Lock{}
	w.Record(lock)
	w.Finder = &Finder{Scope: All, Source: &public{}, Earlier: func() Earlier { return Earlier{Locks: []*resolve.Lock{lock}} }}
	found := w.find(t, "")
	if !slices.Contains(found, cache+" digest") || !slices.Contains(found, "quay.io/orchard/updater:v1.2.1 tag") {
		t.Errorf("with a login, got %q", found)
	}
}

func TestARecordedReadingCannotNameANewHost(t *testing.T) {
	w := newWorld(t, entrypoint, files{})
	lock := &resolve.Lock{}
	operands := []resolve.Operand{{Image: ref.MustParse("internal.example/a:1"), Evidence: resolve.EvidenceReference}}
	lock.Describe(w.operator, resolve.Details{Readings: []resolve.Reading{{Reader: readerVersion, Operands: operands}}})
	w.Earlier = func() Earlier { return Earlier{Locks: []*resolve.Lock{lock}} }
	expect(t, w.find(t, ""), []string{"internal.example/a:1 reference unpaired"})
	if requests := w.source.Traffic().Requests; len(w.public.asked)+len(requests) > 0 {
		t.Errorf("asked for %v and %v", w.public.asked, requests)
	}
}

func TestTooManyNamesAreRefusedWithNoLookUp(t *testing.T) {
	var list strings.Builder
	for i := range maxLookups + 1 {
		fmt.Fprintf(&list, "- image: quay.io/o/a:1.%d\n", i)
	}
	w := newWorld(t, entrypoint, files{"images.yaml": []byte(list.String())})
	found := scan.BatchOf(&scan.Site{Ref: w.operator, Certainty: scan.Sure}).Found
	w.Add(t.Context(), &found)
	if err := found.Problems.Err(); !errors.Is(err, errPastLimit) || len(w.public.asked) > 0 {
		t.Errorf("got %v after %d look-ups", err, len(w.public.asked))
	}
}

func literalsOf(functions ...string) (literals []gobinary.Literal) {
	for i, text := range functions {
		for word := range strings.FieldsSeq(text) {
			literals = append(literals, gobinary.Literal{Text: word, Function: i + 1, At: uint64(len(literals))})
		}
	}
	return literals
}

// FuzzSearch takes the words of each line as the literals of one function, and the whole as a manifest.
func FuzzSearch(f *testing.F) {
	f.Add("quay.io/a/b v1.2 RELATED_IMAGE_BEE " + cache + " docker.io/ redis :7.2 quay.io/a/c:v%s-x %s/d:1.0")
	f.Add("kind: Pod\napiVersion: v1\nimage: \"{{ a | default('quay.io/a/b:1') }}\"\n")
	f.Fuzz(func(t *testing.T, text string) {
		source := &public{}
		s := newSearch(source, parser{defaultHost: ref.DockerHub})
		_ = s.addLiterals("/manager", literalsOf(strings.Split(text, "\n")...)) // it may be past a limit
		s.addManifest("/a.yaml", file{Name: "a.yaml", Data: []byte(text)})
		operands, _ := s.prove(t.Context())
		for _, operand := range operands {
			if parsed, err := ref.Parse(operand.Image.String()); err != nil || parsed != operand.Image {
				t.Errorf("%#v cannot be read back from a lock: %v", operand.Image, err)
			}
		}
		for _, image := range source.asked {
			if !isPublic(image.Repo.Host) {
				t.Errorf("asked for %s", image)
			}
		}
	})
}
