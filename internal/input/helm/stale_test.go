package helm

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/mirror/mapping"
)

// install is a chart in a folder, with the arguments that it is rendered with.
type install struct {
	t        *testing.T
	settings Settings
	renames  map[string]string
	// relocation, if it is set, has each pin relocate its image.
	relocation *mapping.Relocation
}

func newInstall(t *testing.T, content files) *install {
	t.Chdir(t.TempDir())
	files{"demo/" + chart.MetadataFile: metadata, "demo/templates/_h.tpl": replacing}.write(t, "")
	content.write(t, "")
	return &install{t: t}
}

func (in *install) scan() scan.Batch {
	c, err := chart.Load("demo")
	if err != nil {
		in.t.Fatal(err)
	}
	options, err := in.settings.Load()
	if err != nil {
		in.t.Fatal(err)
	}
	options.Renames = map[string]*document.Node{}
	for name, newName := range in.renames {
		options.Renames[name] = document.String(newName)
	}
	found := Scan(in.t.Context(), &scan.Scanner{Relocation: in.relocation}, c, options)
	found.Sites = slices.DeleteFunc(found.Sites, func(s *scan.Site) bool { return s.IsSkipped() && !s.IsUnknown() })
	return found
}

// digestOf differs for each repository and tag.
func digestOf(site *scan.Site) digest.Digest {
	return digest.FromString(site.Tracked().ByTag().String())
}

// pin pins each tag, and checks that every image then has its own digest.
func (in *install) pin() {
	in.t.Helper()
	found := in.scan()
	var pins []scan.Pin
	for _, site := range found.Sites {
		pin := scan.Pin{Site: site, Digest: digestOf(site)}
		if place := in.relocation.Place(site.Ref.Repo); in.relocation != nil && place != site.Asked() {
			pin.Repo = place
		}
		if site.Status() == scan.Tagged || pin.Relocates() {
			pins = append(pins, pin)
		}
	}
	if pins == nil {
		in.t.Fatalf("nothing is left to pin: %v", found.Problems)
	}
	edits, problems := pins[0].Site.Pinner.Pin(in.t.Context(), pins)
	changes, err := document.Apply(edits...)
	if err = cmp.Or(problems.Err(), err, found.Proofs[0](in.t.Context(), changes, pins).Err()); err != nil {
		in.t.Fatal(err)
	}
	for _, change := range changes {
		files{change.Name: string(change.After)}.write(in.t, "")
	}
	for _, site := range in.scan().Sites {
		if site.Ref.Digest != digestOf(site) {
			in.t.Errorf("after pin, %s stands for %s and is stale: %t", site.Text, site.Tracked(), site.Stale != "")
		}
	}
}

func (in *install) edit(name, old, text string) {
	before := read(in.t, name)
	if !strings.Contains(before, old) {
		in.t.Fatalf("%s has no %q:\n%s", name, old, before)
	}
	files{name: strings.Replace(before, old, text, 1)}.write(in.t, "")
}

func (in *install) images(keep func(*scan.Site) bool) (images []string) {
	for _, site := range in.scan().Sites {
		if keep(site) {
			images = append(images, site.Image())
		}
	}
	slices.Sort(images)
	return slices.Compact(images)
}

func (in *install) wantStale(want ...string) {
	in.t.Helper()
	if got := in.images(func(site *scan.Site) bool { return site.Stale != "" }); !slices.Equal(got, want) {
		in.t.Fatalf("the stale images are %v, want %v", got, want)
	}
}

const (
	byAppVersion = `"{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"`
	blankTag     = "image:\n  repository: r.io/app\n  tag: \"\"\n"
)

func TestANewDefaultIsNoticed(t *testing.T) {
	sub := files{
		"demo/charts/sub/Chart.yaml": strings.Replace(metadata, "demo", "sub", 1), "demo/charts/sub/values.yaml": blankTag,
		"demo/charts/sub/templates/p.yaml": pod("a", byAppVersion),
	}
	tests := map[string]struct {
		values, image, user, want string
		pins                      bool
		more                      files
	}{
		"a blank tag":            {values: blankTag},
		"a tag with a comment":   {values: "image:\n  repository: r.io/app\n  tag: # see:docs\n"},
		"a tag with Flux's mark": {values: "image:\n  repository: r.io/app\n  tag: \"\" # {\"$imagepolicy\": \"a:b:tag\"}\n"},
		"no tag key":             {values: "image:\n  repository: r.io/app\n"},
		"flow style":             {values: "image: {repository: r.io/app, tag: \"\"}\n"},
		"JSON":                   {values: `{"image": {"repository": "r.io/app", "tag": ""}}`},
		"a user's file":          {values: blankTag, user: "image:\n  repository: r.io/app\n"},
		"a user's JSON":          {values: blankTag, user: `{"image": {"repository": "r.io/app"}}`},
		"a user's blank tag":     {values: splitValues, user: "image:\n  tag: \"\"\n"},
		"a template that adds the v": {
			values: blankTag, want: "r.io/app:v3.3",
			image: `{{ .Values.image.repository }}:v{{ .Values.image.tag | default .Chart.AppVersion }}`,
		},
		"a digest key in JSON": {
			values: `{"image": {"repository": "r.io/app", "digest": ""}}`,
			image:  `{{ with .Values.image }}{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ $.Chart.AppVersion }}{{ end }}{{ end }}`,
		},
		"an override of the whole name": {
			values: "image:\n  repository: r.io/app\n  override: \"\"\n",
			image:  `{{ .Values.image.override | default (printf "%s:%s" .Values.image.repository .Chart.AppVersion) }}`,
		},
		"a name that may be a reference": {
			values: "image: app\n",
			image:  `{{ if contains "/" .Values.image }}{{ .Values.image }}{{ else }}r.io/{{ .Values.image }}:{{ .Chart.AppVersion }}{{ end }}`,
		},
		"an empty mapping":         {values: blankTag, user: "image: {}\n", pins: true},
		"an empty mapping in flow": {values: blankTag, user: "{image: {}}\n", pins: true},
		"an empty file of JSON":    {values: blankTag, user: "{}", pins: true},
		"a subchart":               {more: sub},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			content, chartFile := test.more, "demo/charts/sub/Chart.yaml"
			if content == nil {
				content = files{"demo/values.yaml": test.values, "demo/templates/p.yaml": pod("a", cmp.Or(test.image, byAppVersion))}
				chartFile = "demo/Chart.yaml"
			}
			in := newInstall(t, content)
			if test.user != "" {
				files{"user.yaml": test.user}.write(t, "")
				in.settings.Values = []string{"user.yaml"}
			}
			if test.pins {
				in.settings.PinsFile = "user.yaml"
			}
			in.pin()
			in.edit(chartFile, "3.2", "3.3")
			in.wantStale(cmp.Or(test.want, "r.io/app:3.3"))
			in.pin()

			values := read(t, "demo/values.yaml")
			if _, comment, _ := strings.Cut(test.values, "#"); !strings.Contains(values, comment) {
				t.Errorf("the comment is lost:\n%s", values)
			}
			if json.Valid([]byte(test.values)) && !json.Valid([]byte(values)) {
				t.Errorf("it is no longer JSON:\n%s", values)
			}
		})
	}
}

func TestCopiesOfListsAndTextsFollowTheChart(t *testing.T) {
	for name, test := range map[string][2]string{
		"a list": {"more:\n- image: r.io/a:1\n- image: r.io/b:1\n", "{{ toYaml .Values.more | indent 2 }}"},
		"a text": {"more: |\n  - image: r.io/a:1\n  - image: r.io/b:1\n", "{{ .Values.more | indent 2 }}"},
	} {
		t.Run(name, func(t *testing.T) {
			in := newInstall(t, files{"demo/values.yaml": test[0], "demo/templates/p.yaml": pod("a") + test[1]})
			in.settings.PinsFile = "pins.yaml"
			in.pin()
			in.edit("demo/values.yaml", "r.io/a:1", "r.io/a:2")
			in.wantStale("r.io/a:2")
			in.pin()
			in.edit("demo/values.yaml", "r.io/a:2", "r.io/a:3")
			in.wantStale("r.io/a:3")
		})
	}
}

func TestADefaultIsNeverHiddenWithoutANote(t *testing.T) {
	dir := t.TempDir()
	files{
		chart.MetadataFile: metadata, chart.ValuesFile: `{"image": {"repository": "r.io/app", "tag": ""}}`, "templates/p.yaml": pod("a", byAppVersion),
		"values.schema.json": `{"properties": {"image": {}}, "additionalProperties": false}`,
	}.write(t, dir)
	if err := pinDir(t, dir); err == nil || !strings.Contains(err.Error(), "it would hide the chart's default") {
		t.Errorf("got %v", err)
	}
}

func TestAPinLooksThroughAnother(t *testing.T) {
	in := newInstall(t, files{"demo/values.yaml": blankTag, "demo/templates/p.yaml": pod("a", byAppVersion)})
	in.pin()
	in.edit("demo/Chart.yaml", "3.2", "3.3")
	files{"demo.tgz": string(files{
		chart.MetadataFile: read(t, "demo/Chart.yaml"), chart.ValuesFile: read(t, "demo/values.yaml"), "templates/p.yaml": pod("a", byAppVersion),
	}.packed())}.write(t, "")
	packed, err := chart.Load("demo.tgz")
	if err != nil {
		t.Fatal(err)
	}
	if sites := Scan(in.t.Context(), new(scan.Scanner), packed, render.Options{}).Sites; len(sites) != 1 || sites[0].Stale == "" {
		t.Errorf("the pin in the packaged chart is not stale: %v", sites)
	}
	in.settings.PinsFile = "pins.yaml"
	in.pin()
	in.edit("demo/Chart.yaml", "3.3", "3.4")
	in.wantStale("r.io/app:3.4")
}

func TestADigestStaysWithItsRepository(t *testing.T) {
	const name = "{{ .Values.global.registry | default .Values.image.registry }}/{{ .Values.image.repository }}"
	const values = "global:\n  registry: \"\"\nimage:\n  registry: r.io\n  repository: app\n"
	charts := map[string][2]string{
		"a tag":        {"  tag: \"3.2\"\n", name + ":{{ .Values.image.tag }}"},
		"a blank tag":  {"  tag: \"\"\n", name + ":{{ .Values.image.tag | default .Chart.AppVersion }}"},
		"a digest key": {"  digest: \"\"\n", name + "{{ with .Values.image.digest }}@{{ . }}{{ else }}:3.2{{ end }}"},
		"a template":   {"", name + ":3.2"},
	}
	changes := map[string]struct {
		apply func(*install)
		want  string
	}{
		"a values file": {want: "r.io/team/app:3.2", apply: func(in *install) {
			files{"user.yaml": "image:\n  repository: team/app\n"}.write(in.t, "")
			in.settings.Values = []string{"user.yaml"}
		}},
		"a global registry in JSON": {want: "m.io/app:3.2", apply: func(in *install) {
			files{"user.json": `{"global": {"registry": "m.io"}}`}.write(in.t, "")
			in.settings.Values = []string{"user.json"}
		}},
		"--set above the pins": {want: "m.io/app:3.2", apply: func(in *install) {
			in.settings.Set = []string{"image.registry=m.io"}
			in.settings.PinsFile = "pins.yaml"
		}},
		"a post-renderer": {want: "m.io/fork:3.2", apply: func(in *install) {
			in.renames = map[string]string{"r.io/app": "m.io/fork"}
			in.settings.PinsFile = "pins.yaml"
		}},
	}
	for carrier, c := range charts {
		for by, change := range changes {
			t.Run(carrier+" and "+by, func(t *testing.T) {
				in := newInstall(t, files{"demo/values.yaml": values + c[0], "demo/templates/p.yaml": pod("a", c[1])})
				in.pin()
				change.apply(in)
				in.wantStale(change.want)
				if carrier != "a template" || in.settings.PinsFile == "" { // no value can carry its digest
					in.pin()
				}
			})
		}
		t.Run(carrier+" and an edit beside the pin", func(t *testing.T) {
			in := newInstall(t, files{
				"demo/values.yaml": values + c[0], "demo/templates/p.yaml": pod("a", c[1]), "user.yaml": "image:\n  registry: a.io\n",
			})
			in.settings.Values = []string{"user.yaml"}
			in.pin()
			in.edit("user.yaml", "registry: a.io", "registry: b.io")
			in.wantStale("b.io/app:3.2")
			in.pin()
		})
	}
}

func TestAParentChangesItsSubchartsRepository(t *testing.T) {
	pinned := splitValues + "  digest: " + digest.FromString("r.io/app:v1").String() + "\n"
	in := newInstall(t, files{
		"demo/values.yaml":           "sub:\n  image:\n    pullPolicy: Always\n",
		"demo/charts/sub/Chart.yaml": strings.Replace(metadata, "demo", "sub", 1), "demo/charts/sub/values.yaml": pinned,
		"demo/charts/sub/templates/p.yaml": pod("a", `{{ include "image" .Values.image }}`),
	})
	in.wantStale()
	in.edit("demo/values.yaml", "pullPolicy: Always", "repository: m.io/app")
	in.wantStale("m.io/app:v1")
	in.pin()
}

func TestTwoRepositoriesHoldOneImage(t *testing.T) {
	d := digest.FromString("both").String()
	in := newInstall(t, files{
		"demo/values.yaml":      splitValues + "  digest: " + d + " # app:v1\nother:\n  digest: " + d + " # other:v2\n",
		"demo/templates/p.yaml": pod("a", `{{ include "image" .Values.image }}`, "r.io/copy:latest@"+d, "r.io/other@{{ .Values.other.digest }}"),
	})
	var got []string
	for _, site := range in.scan().Sites {
		got = append(got, site.Tracked().String())
	}
	if want := []string{"r.io/app:v1@" + d, "r.io/copy:latest@" + d, "r.io/other:v2@" + d}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnUntaggedImageKeepsItsTag(t *testing.T) {
	in := newInstall(t, files{"demo/templates/p.yaml": pod("a", "r.io/copy")})
	in.pin()
	if site := in.scan().Sites[0]; site.Tracked().Tag != "latest" {
		t.Errorf("%s has no tag for an update to look up:\n%s", site.Text, read(t, filepath.Join("demo", "templates", "p.yaml")))
	}
}

func TestAMisspeltHostIsCorrectedInItsOwnValue(t *testing.T) {
	in := newInstall(t, files{
		"demo/values.yaml":      "home: R.io\nregistry: R.io\nimage: app:v1\n",
		"demo/templates/p.yaml": pod("{{ .Values.home }}", "{{ .Values.registry }}/{{ .Values.image }}"),
	})
	in.pin()
	if got := read(t, "demo/values.yaml"); !strings.HasPrefix(got, "home: R.io\nregistry: r.io\n") {
		t.Errorf("the values are:\n%s", got)
	}
}
