package pin_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/pinmirror/pinmirror/internal/pin"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/mirror/mapping"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

var anyDigest = regexp.MustCompile(`sha256:[0-9a-f]{64}`)

// relocated returns a file after a relocation to m.example/p, and the failures.
func relocated(t *testing.T, relocation *mapping.Relocation, scope pin.Scope, text string) (string, error) {
	scanner := &scan.Scanner{Relocation: relocation}
	found := scanner.Manifests("a.yaml", []byte(text)).Found
	scan.Exceptions{AllowTags: scan.Patterns{"*/tagged"}}.Apply(found.Sites)
	plan := prepare(t, &found, everyTag{}, pin.Options{Relocate: pin.Relocate{
		Scope: scope, Reachable: ref.Prefixes{{Host: "inside.example"}}, Relocation: relocation,
	}})
	return string(plan.After("a.yaml", []byte(text))), plan.Problems.Err()
}

func relocationIn(layout mapping.Layout) *mapping.Relocation {
	r := &mapping.Relocation{Target: mapping.Mapping{To: ref.Prefix{Host: "m.example", Path: "p"}, Layout: layout}}
	r.Add(r.Target, &resolve.Lock{})
	return r
}

const (
	podHead      = "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - "
	resourceHead = "apiVersion: a.example/v1\nkind: Thing\nspec:\n  "
	templateHead = "kind: Template\nmetadata: {name: t}\nobjects:\n- {kind: Pod, metadata: {name: p}, spec: {containers: [{image: '"
)

func TestRelocation(t *testing.T) {
	old := "sha256:" + strings.Repeat("1", 64)
	for name, test := range map[string]struct {
		layout        mapping.Layout
		head, in, out string
	}{
		"a short name":     {head: podHead, in: "image: redis:7", out: "image: m.example/p/docker.io/library/redis@D # redis:7"},
		"no tag":           {head: podHead, in: "image: a.example:5000/b", out: "image: m.example/p/a.example_5000/b@D # b:latest"},
		"a misspelt host":  {head: podHead, in: "image: A.example/b@" + old, out: "image: m.example/p/a.example/b@D"},
		"an allowed tag":   {head: podHead, in: "image: 'a.example/tagged:1'", out: "image: 'm.example/p/a.example/tagged:1'"},
		"a server inside":  {head: podHead, in: "image: inside.example/b:1", out: "image: inside.example/b@D # b:1"},
		"the mirror's own": {head: podHead, in: "image: m.example/p/team/b:1", out: "image: m.example/p/team/b@D # b:1"},
		"the comment keeps the source's name": {
			mapping.LayoutFlat, podHead, "image: a.example/b/c:1", "image: m.example/p/a.example-b-c@D # c:1",
		},
		"an argument": {
			mapping.LayoutOCMirror, podHead, "args: ['--images=a.example/b:1,a.example/c:2']",
			"args: ['--images=m.example/p/b:1@D,m.example/p/c:2@D']",
		},
		"variables for the parts": {
			head: podHead,
			in:   "env: [{name: X_IMAGE_REGISTRY, value: a.example/}, {name: X_IMAGE, value: b/c}, {name: X_IMAGE_TAG, value: v1}]",
			out: "env: [{name: X_IMAGE_REGISTRY, value: m.example/p/a.example/}, {name: X_IMAGE, value: b/c}, " +
				"{name: X_IMAGE_TAG, value: v1@D}]",
		},
		"a registry that images share": {
			head: resourceHead,
			in:   "registry: docker.io\n  a: {image: {repository: redis, tag: v1}}\n  b: {image: {repository: b/c, tag: v1}}",
			out: "registry: m.example/p/docker.io\n  a: {image: {repository: library/redis, tag: v1@D}}\n" +
				"  b: {image: {repository: b/c, tag: v1@D}}",
		},
		"three fields": {
			mapping.LayoutFlat, resourceHead, "image: {registry: a.example, repository: b, name: c, tag: v1}",
			"image: {registry: m.example, repository: p, name: a.example-b-c, tag: v1@D}",
		},
		"a tag that cannot be pinned": {
			head: resourceHead, in: "image: a.example/tagged\n  version: v1", out: "image: m.example/p/a.example/tagged\n  version: v1",
		},
		"a parameter for the name": {
			head: templateHead, in: "${NAME}:v1'}]}}\nparameters: [{name: NAME, value: a.example/b}]",
			out: "${NAME}:v1@D'}]}}\nparameters: [{name: NAME, value: m.example/p/a.example/b}]",
		},
		"a parameter for a part of it": {
			head: templateHead, in: "${HUB}/b:v1'}]}}\nparameters: [{name: HUB, value: a.example}]",
			out: "m.example/p/a.example/b:v1@D'}]}}\nparameters: [{name: HUB, value: a.example}]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			relocation := relocationIn(test.layout)
			once, err := relocated(t, relocation, pin.All, test.head+test.in+"\n")
			if got := anyDigest.ReplaceAllString(once, "D"); err != nil || got != test.head+test.out+"\n" {
				t.Fatalf("got %v, and\n%s\nwant\n%s", err, got, test.head+test.out)
			}
			if twice, err := relocated(t, relocation, pin.All, once); err != nil || twice != once {
				t.Errorf("a second run gives %v, and\n%s", err, twice)
			}
		})
	}
}

func TestRelocatingSourcesLeavesWhatNodesPull(t *testing.T) {
	for text, moves := range map[string]bool{
		podHead + "image: a.example/b:v1": false,
		"apiVersion: serving.knative.dev/v1\nkind: Service\nspec: {containers: [{image: a.example/b:v1}]}":      false,
		"apiVersion: serving.knative.dev/v1\nkind: Service\nspec: {containers: [{image: a.example/tagged:v1}]}": true,
		"apiVersion: pkg.crossplane.io/v1\nkind: Provider\nspec: {package: a.example/b:v1}":                     true,
		"apiVersion: extensions.istio.io/v1alpha1\nkind: WasmPlugin\nspec: {url: 'oci://a.example/b:v1'}":       true,
		"apiVersion: tekton.dev/v1\nkind: TaskRun\nspec: {params: [{name: bundle, value: a.example/b:v1}]}":     true,
	} {
		got, err := relocated(t, relocationIn(mapping.LayoutHost), pin.Sources, text)
		if err != nil || strings.Contains(got, "m.example/p/a.example/") != moves {
			t.Errorf("got %v, and\n%s", err, got)
		}
	}
}

func TestSourcesCannotShareARelocatedName(t *testing.T) {
	_, err := relocated(t, relocationIn(mapping.LayoutOCMirror), pin.All, podHead+"image: a.example/b:1\n  - image: c.example/b:1\n")
	if err == nil || !strings.Contains(err.Error(), "would both go to m.example/p/b") {
		t.Errorf("got %v", err)
	}
}

func FuzzRelocate(f *testing.F) {
	f.Add(podHead+"image: redis:7\n", uint8(0))
	f.Add(resourceHead+"image: {registry: a.example, repository: b, name: c, tag: v1}\n", uint8(2))
	f.Add(templateHead+"${NAME}:v1'}]}}\nparameters: [{name: NAME, value: a.example/b}]\n", uint8(1))
	f.Fuzz(func(t *testing.T, text string, layout uint8) {
		relocation := relocationIn(mapping.Layout(layout % 3))
		once, err := relocated(t, relocation, pin.All, text)
		if err != nil {
			return
		}
		if twice, _ := relocated(t, relocation, pin.All, once); strings.Count(twice, "m.example/p/m.example") > 0 {
			t.Errorf("%q is relocated twice: %q", text, twice)
		}
	})
}
