package helm

import (
	"slices"
	"strings"
	"testing"

	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/mirror/mapping"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// relocate pins and relocates all images, and checks that they are still the same ones.
func (in *install) relocate(layout mapping.Layout) {
	in.t.Helper()
	sources := func() (tags []string) {
		for _, site := range in.scan().Sites {
			tags = append(tags, site.Tracked().ByTag().String())
		}
		slices.Sort(tags)
		return tags
	}
	before := sources()
	if in.relocation == nil {
		in.relocation = &mapping.Relocation{Target: mapping.Mapping{To: ref.Prefix{Host: "m.io", Path: "p"}, Layout: layout}}
	}
	for _, site := range in.scan().Sites {
		in.relocation.Add(in.relocation.Target, &resolve.Lock{Images: []resolve.Image{{Ref: site.Ref}}})
	}
	in.pin()
	if left := in.images(func(site *scan.Site) bool { return !site.IsRelocated() }); left != nil {
		in.t.Errorf("%v do not name the mirror", left)
	}
	if after := sources(); !slices.Equal(before, after) {
		in.t.Errorf("the images were %v, and are %v", before, after)
	}
}

func TestRelocation(t *testing.T) {
	const byParts = `"{{ .Values.image.registry }}/{{ .Values.image.repository }}:{{ .Values.image.tag }}"`
	for name, test := range map[string]struct {
		values    string
		images    []string
		hostValue string // what the layout with hosts writes
	}{
		"one value":  {"image: redis:7\n", []string{"{{ .Values.image }}"}, "image: m.io/p/docker.io/library/redis:7@"},
		"name, tag":  {blankTag, []string{byAppVersion}, "repository: m.io/p/r.io/app"},
		"a registry": {"image: {registry: r.io, repository: a/b, tag: v1}\n", []string{byParts}, "registry: m.io/p/r.io\n"},
		"a shared registry": {
			"hub: docker.io\na: {name: redis, tag: v1}\nb: {name: x/y, tag: v2}\n",
			[]string{`"{{ .Values.hub }}/{{ .Values.a.name }}:{{ .Values.a.tag }}"`, `"{{ .Values.hub }}/{{ .Values.b.name }}:{{ .Values.b.tag }}"`},
			"name: library/redis",
		},
		"a global registry that wins": {
			"global: {imageRegistry: r.io}\nimage: {registry: r.io, repository: a/b, tag: v1}\n",
			[]string{`"{{ .Values.global.imageRegistry | default .Values.image.registry }}/{{ .Values.image.repository }}:{{ .Values.image.tag }}"`},
			"imageRegistry: m.io/p/r.io",
		},
		"a registry with a default in the template": {
			"image: {registry: '', repository: a/b, tag: v1}\n",
			[]string{`"{{ .Values.image.registry | default "r.io" }}/{{ .Values.image.repository }}:{{ .Values.image.tag }}"`},
			"registry: m.io/p/r.io",
		},
		"a digest in the defaults": {
			"image: {registry: r.io, repository: a/b, tag: v1, digest: '" + digestOf(&scan.Site{Ref: ref.Repo{Host: "r.io", Path: "a/b"}.Tagged("v1")}).String() + "'}\n",
			[]string{strings.TrimSuffix(byParts, `"`) + `@{{ .Values.image.digest }}"`},
			"registry: m.io/p/r.io",
		},
		"a chart that refuses other names": {
			"global: {security: {allowInsecureImages: false}}\nimage: {registry: r.io, repository: a/b, tag: v1}\n",
			[]string{byParts + `{{ if not (or .Values.global.security.allowInsecureImages (eq .Values.image.registry "r.io")) }}` +
				`{{ fail "set global.security.allowInsecureImages" }}{{ end }}`},
			`allowInsecureImages: "true"`,
		},
	} {
		for _, layout := range []mapping.Layout{mapping.LayoutHost, mapping.LayoutOCMirror, mapping.LayoutFlat} {
			t.Run(name+"/"+layout.String(), func(t *testing.T) {
				in := newInstall(t, files{"demo/values.yaml": test.values, "demo/templates/pod.yaml": pod("v", test.images...)})
				in.settings.PinsFile = "pins.yaml"
				in.relocate(layout)
				if pins := read(t, "pins.yaml"); layout == mapping.LayoutHost && !strings.Contains(pins, test.hostValue) {
					t.Errorf("the values lack %q:\n%s", test.hostValue, pins)
				}
			})
		}
	}
}

func TestRelocationInTemplates(t *testing.T) {
	in := newInstall(t, files{
		"demo/values.yaml":        "name: app\ntag: v1\n",
		"demo/templates/pod.yaml": pod("v", "busybox:1", `"r.io/{{ .Values.name }}:{{ .Values.tag }}"`, "r.io/other:2"),
	})
	in.relocate(mapping.LayoutHost)
}

func TestARelocatedDefaultFollowsTheChart(t *testing.T) {
	for _, layout := range []mapping.Layout{mapping.LayoutHost, mapping.LayoutFlat} {
		in := newInstall(t, files{"demo/values.yaml": "image: r.io/app:v1\n", "demo/templates/pod.yaml": pod("v", "{{ .Values.image }}")})
		in.settings.PinsFile = "pins.yaml"
		in.relocate(layout)
		for _, step := range [][2]string{{"r.io/app:v1", "r.io/app:v2"}, {"r.io/app:v2", "r.io/fork:v3"}} {
			in.edit("demo/values.yaml", step[0], step[1])
			in.wantStale(step[1])
			in.relocate(layout)
		}
	}
}

func TestANameThatIsAlsoALabelIsNotRelocated(t *testing.T) {
	in := newInstall(t, files{
		"demo/values.yaml":        "image: {name: app, tag: v1}\n",
		"demo/templates/pod.yaml": pod("{{ .Values.image.name }}", `"{{ .Values.image.name }}:{{ .Values.image.tag }}"`),
	})
	site := in.scan().Sites[0]
	edits, problems := site.Pinner.Pin(t.Context(), []scan.Pin{{Site: site, Repo: ref.Repo{Host: "m.io", Path: "app"}}})
	if err := problems.Err(); edits != nil || err == nil || !strings.Contains(err.Error(), "give it the name m.io/app by hand") {
		t.Errorf("got %d edits, and %v", len(edits), err)
	}
}
