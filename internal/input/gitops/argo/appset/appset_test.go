package appset

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"sigs.k8s.io/yaml"
)

var repository = map[string]string{
	"apps/Web_UI/prod/kustomization.yaml": "",
	"apps/api/config.json":                `{"chart": {"name": "api", "replicas": 2}, "tags": ["a", "b"]}`,
	"apps/api/deep/config.json":           `[{"chart": {"name": "one"}}, {"chart": {"name": "two"}}]`,
	"apps/.hidden/file":                   "",
	"clusters/east/addons.yaml":           "addons: [{name: dns}, {name: logs}]",
	"clusters/west/addons.yaml":           "",
	"broken/config.json":                  "text",
}

func expand(t *testing.T, text string) ([]Application, error) {
	root := filepath.Join(t.TempDir(), "clone")
	tree := fstest.MapFS{}
	for name, text := range repository {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	outside := filepath.Join(root, "..", "secret.json")
	err := errors.Join(os.CopyFS(root, tree), os.WriteFile(outside, []byte("{}"), 0o600))
	var set object
	if err := errors.Join(err, yaml.Unmarshal([]byte(text), &set)); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(text, "link.json") && os.Symlink(outside, filepath.Join(root, "link.json")) != nil {
		t.Skip("links cannot be made here")
	}
	return Expand(t.Context(), set, func(url, _ string, _ []string) (string, error) {
		if url == "other" {
			return "", os.ErrNotExist
		}
		return root, nil
	})
}

// namesOf returns the name of each Application, with a ? after one that is guessed.
func namesOf(t *testing.T, apps []Application) (names []string) {
	for _, app := range apps {
		var data object
		if err := json.Unmarshal(app.JSON, &data); err != nil {
			t.Fatal(err)
		}
		name, _ := lookup(data, "metadata", "name").(string)
		if app.Guessed {
			name += "?"
		}
		if app.Unpatched {
			name += " unpatched"
		}
		names = append(names, name)
	}
	return names
}

func plain(name string, generators ...string) string {
	return "template: {metadata: {name: '" + name + "'}}\ngenerators: [" + strings.Join(generators, ", ") + "]\n"
}

func golang(name string, generators ...string) string {
	return "goTemplate: true\n" + plain(name, generators...)
}

func matrix(a, b string) string { return "{matrix: {generators: [" + a + ", " + b + "]}}" }

const (
	two      = "{list: {elements: [{env: dev, values: {size: s}}, {env: prod}]}}"
	clusters = "{clusters: {}}"
	folders  = "{git: {directories: [{path: 'apps/*'}]}}"
)

func TestExpand(t *testing.T) {
	for name, c := range map[string]struct {
		set  string
		want []string
	}{
		"a list":         {plain("{{ env }}-{{values.size}}", two), []string{"dev-s", "prod-{{values.size}}"}},
		"two generators": {plain("{{env}}", two, "{list: {elementsYaml: '[{env: test}]'}}"), []string{"dev", "prod", "test"}},
		"functions": {
			golang(`{{ dig "values" "size" "m" . | upper }} {{ normalize "A_b" }} {{ slugify 6 "one.two three" }}`, two),
			[]string{"S a-b one", "M a-b one"},
		},
		"folders": {
			plain("{{path}} {{path[0]}} {{path.basenameNormalized}}", folders),
			[]string{"apps/Web_UI apps web-ui", "apps/api apps api"},
		},
		"an exclusion wins": {
			golang("{{index .path.segments 1}}", "{git: {directories: [{path: apps/api, exclude: true}, {path: 'apps/*'}]}}"),
			[]string{"Web_UI"},
		},
		"a prefix and values": {
			golang("{{.values.at}}", "{git: {directories: [{path: apps/api}], pathParamPrefix: p, values: {at: '{{.p.path.path}}'}}}"),
			[]string{"apps/api"},
		},
		"a star in files matches slashes": {
			plain("{{chart.name}} {{tags.1}} {{p.path}}/{{p.path.filename}}", "{git: {files: [{path: 'apps/*.json'}], pathParamPrefix: p}}"),
			[]string{"api b apps/api/config.json", "one {{tags.1}} apps/api/deep/config.json", "two {{tags.1}} apps/api/deep/config.json"},
		},
		"excluded files": {
			golang("{{.chart.replicas}}", "{git: {files: [{path: 'apps/api/**/config.json'}, {path: 'apps/api/deep/*', exclude: true}]}}"),
			[]string{"2"},
		},
		"the second generator uses the first": {
			golang("{{.path.basename}}-{{.name}}", matrix(
				"{git: {files: [{path: 'clusters/*/addons.yaml'}]}}", "{list: {elementsYaml: '{{ .addons | toJson }}'}}")),
			[]string{"east-dns", "east-logs"},
		},
		"values of the second generator": {
			golang("{{.values.a}} {{.values.b}}", matrix("{list: {elements: [{env: dev}]}}",
				"{git: {directories: [{path: apps/api}], values: {a: '{{.env}}', b: '{{.path.basename}}'}}}")),
			[]string{"dev api"},
		},
		"the first generator wins": {
			golang("{{.env}}", matrix(two, "{list: {elements: [{env: other}]}}")), []string{"dev", "prod"},
		},
		"a merge": {
			plain("{{env}}{{n}}", "{merge: {mergeKeys: [env], generators: ["+two+", {list: {elements: [{env: prod, 'n': '1'}, {env: x}]}}]}}"),
			[]string{"dev{{n}}", "prod1"},
		},
		"a merge that may match a cluster": {
			golang("{{.values.v}}", "{merge: {mergeKeys: [server], generators: [{clusters: {values: {v: old}}}, "+
				"{list: {elements: [{server: a, values: {v: new}}]}}]}}"),
			[]string{"old", "new"},
		},
		"a selector": {
			golang("{{.env}}", strings.TrimSuffix(two, "}")+", selector: {matchLabels: {values.size: s}}}"), []string{"dev"},
		},
		"a selector on a cluster's label": {
			plain("{{env}}", strings.TrimSuffix(matrix(clusters, two), "}")+
				", selector: {matchLabels: {metadata.labels.a: b}, matchExpressions: [{key: env, operator: NotIn, values: [dev]}]}}"),
			[]string{"prod"},
		},
		"a generator's template": {
			plain("set", "{list: {elements: [{a: b}], template: {metadata: {name: 'own-{{a}}'}}}}",
				"{list: {elements: [{a: b}], template: {metadata: {name: ''}}}}"),
			[]string{"own-b", "set"},
		},
		"a patch": {
			golang("{{.env}}", two) + `templatePatch: '{{ if eq .env "prod" }}metadata: {name: patched}{{ end }}'`,
			[]string{"dev", "patched"},
		},
		"a patch that needs a cluster": {
			golang("a", clusters) + `templatePatch: '{{ if eq .name "prod" }}spec: {source: {path: b}}{{ end }}'`,
			[]string{"a unpatched"},
		},
		"a cluster's parameters stay": {
			golang(`{{ .metadata.labels.tier | default "x" }}/{{ .env }}/{{ .other | default "y" }}`, matrix(clusters, two)),
			[]string{"{{metadata.labels.tier}}/dev/y", "{{metadata.labels.tier}}/prod/y"},
		},
		"they stay through variables and conditions": {
			golang(`{{ $n := .name }}{{ $v := "a" }}{{ upper $n }}{{ if hasKey . "server" }}{{ $v = "b" }}{{ end }}{{ $v }}`, clusters),
			[]string{"{{name}}{{server}}{{server}}"},
		},
		"they stay through values": {
			golang("{{ .values.a | upper }}", "{clusters: {values: {a: 'x{{.name}}'}}}"), []string{"{{name}}"},
		},
		"folders that a cluster chooses": {
			plain("{{path}}", matrix(clusters, "{git: {directories: [{path: 'clusters/{{name}}'}]}}")),
			[]string{"clusters/east?", "clusters/west?"},
		},
		"another repository": {
			golang("{{.path.path}}", "{git: {repoURL: other, directories: [{path: 'apps/*'}]}}"), []string{"{{path.path}}"},
		},
		"pull requests": {golang("pr-{{.number}}", "{pullRequest: {github: {}}}"), []string{"pr-{{number}}"}},
	} {
		t.Run(name, func(t *testing.T) {
			apps, err := expand(t, c.set)
			if got := namesOf(t, apps); err != nil || !slices.Equal(got, c.want) {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}

func TestExpandRefuses(t *testing.T) {
	many := "{list: {elementsYaml: '[" + strings.Repeat("{a: b},", 500) + "]'}}"
	for want, set := range map[string]string{
		`function "env" not defined`:           golang(`{{ env "HOME" }}`, two),
		`function "expandenv" not defined`:     golang(`{{ expandenv "$HOME" }}`, two),
		`function "getHostByName" not defined`: golang(`{{ getHostByName "localhost" }}`, two),
		"count past the limit":                 golang("{{ range until 2000000 }}{{ end }}", two),
		"output is past the limit":             golang(`{{ repeat 5000000 "a" }}`, two),
		"more Applications than the limit":     plain("a", matrix(many, many)),
		`no entry for key "absent"`:            golang("{{ .absent }}", two) + "goTemplateOptions: [missingkey=error]",
		"not an option":                        golang("{{ .env }}", two) + "goTemplateOptions: [strict]",
		"must have two generators":             plain("a", "{matrix: {generators: ["+two+"]}}"),
		"elements cannot be":                   plain("a", "{list: {elements: text}}"),
		"not a mapping":                        plain("a", "{git: {files: [{path: broken}]}}"),
		"not a file of the repository":         plain("a", "{git: {files: [{path: link.json}]}}"),
	} {
		t.Run(want, func(t *testing.T) {
			if _, err := expand(t, set); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("the error is %v", err)
			}
		})
	}
}

func TestValuesFilesThatClustersChoose(t *testing.T) {
	const own = "source: {repoURL: clone, path: clusters, helm: "
	for spec, want := range map[string][]string{
		own + "{valueFiles: ['{{name}}/addons.yaml']}}": {"east/addons.yaml", "west/addons.yaml"},
		own + "{valueFiles: ['/apps/{{metadata.labels.app}}/config.json'], ignoreMissingValueFiles: true}}": {
			"/apps/any-other-cluster/config.json", "/apps/api/config.json",
		},
		"sources: [{chart: a, helm: {valueFiles: ['$v/apps/{{name}}/config.json']}}, {repoURL: clone, ref: v}]": {
			"$v/apps/api/config.json",
		},
		own + "{valueFiles: ['{{name}}/absent.yaml']}}":                    {"{{name}}/absent.yaml"},
		own + "{valueFiles: ['{{metadata.annotations.at}}/addons.yaml']}}": {"{{metadata.annotations.at}}/addons.yaml"},
	} {
		apps, err := expand(t, "generators: [{clusters: {}}]\ntemplate: {spec: {"+spec+"}}")
		var got []string
		for _, app := range apps {
			var decoded application
			err = errors.Join(err, json.Unmarshal(app.JSON, &decoded))
			got = append(got, append(decoded.Spec.Sources, decoded.Spec.Source)[0].Helm.ValueFiles...)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v; want %q", spec, got, err, want)
		}
	}
}
