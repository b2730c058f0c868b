package kustomize

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func randomWorkload(random *rand.Rand, number int) string {
	image := func() string {
		return pick(random, "a", "ab", "r.io/a", "rxio/a", "r.io:5000/a", "b") + pick(random, "", ":1", ":2@sha256:0", "@sha256:1")
	}
	spec := pick(random,
		`{containers: [{image: "%s"}, {name: none}], initContainers: [{image: "%s"}]}`,
		`{volumes: [{image: {reference: "%s"}}, {name: none}], ephemeralContainers: [{image: "%s"}]}`,
		`{containers: [{image: &shared "%s"}, {image: *shared}], initContainers: null, image: "%s"}`,
	)
	place := pick(random, "%s", "{template: {spec: %s}}", "{jobTemplate: {spec: {template: {spec: %s}}}}", "{steps: [%s]}")
	kind := pick(random, "Pod", "Deployment", "CronJob", "CustomResourceDefinition")
	return fmt.Sprintf("---\napiVersion: v1\nkind: %s\nmetadata: {name: n%d}\nspec: %s\n",
		kind, number, fmt.Sprintf(place, fmt.Sprintf(spec, image(), image())))
}

func libraryBuild(t *testing.T, objects string, entries []types.Image) resmap.ResMap {
	fs := filesys.MakeFsInMemory()
	spec, _ := json.Marshal(types.Kustomization{Resources: []string{"all.yaml"}, Images: entries})
	_ = fs.WriteFile("/kustomization.yaml", spec)
	_ = fs.WriteFile("/all.yaml", []byte(objects))
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(fs, "/")
	if err != nil {
		t.Fatal(err)
	}
	return built
}

func TestSetImagesEqualsTheLibrary(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // a test
		var objects strings.Builder
		var entries []types.Image
		for i := range 8 {
			objects.WriteString(randomWorkload(random, i))
			entries = append(entries, types.Image{
				Name:    pick(random, "a", "b", "r.io/a", "r.io:5000/a", "a:1", "a$", ".*", "x|b", "(", "a)(", `b\`, "~?a", ""),
				NewName: pick(random, "", "", "a", "b", "r.io/a"), NewTag: pick(random, "", "1", "3@sha256:3"),
				Digest: pick(random, "", "", "sha256:2"), TagSuffix: pick(random, "", "-x"),
			})
		}
		short := libraryBuild(t, objects.String(), entries[:1])
		if err := setImages(short.Resources(), entries[1:]); err != nil {
			t.Fatal(err)
		}
		got, _ := short.AsYaml()
		want, _ := libraryBuild(t, objects.String(), entries).AsYaml()
		if !bytes.Equal(got, want) {
			t.Fatalf("with %+v, got\n%s\nwant\n%s", entries, got, want)
		}
	}
}

// randomNode has the mixes of tag, style and text that patches and replacements leave behind.
func randomNode(random *rand.Rand, kind yaml.Kind, depth int) *yaml.Node {
	if kind == yaml.ScalarNode {
		text := func() string {
			return pick(random, "a", "b", "0", "12", "-", "true", "null", "~", "no", "0x1", ".5", "2001-01-01", "<<",
				" ", "\n", "\t", "\r", ": ", " #", "'", `"`, "é", "\u2028", "\u0085", "\ufeff", "\x00", "\xff", "---")
		}
		return &yaml.Node{
			Kind: kind, Value: pick(random, text(), text(), text()+text(), text()+text()+text()+text(), ""),
			Tag:   pick(random, "", "", "!!str", "!!str", "!!str", "!!str", "!!int", "!!bool", "!!null", "!!float"),
			Style: pick(random, 0, 0, 0, 0, yaml.DoubleQuotedStyle, yaml.SingleQuotedStyle, yaml.LiteralStyle, yaml.FoldedStyle),
		}
	}
	n := &yaml.Node{Kind: kind, Style: pick(random, 0, 0, yaml.FlowStyle)}
	for range random.IntN(3) {
		if kind == yaml.MappingNode {
			n.Content = append(n.Content, randomNode(random, yaml.ScalarNode, 0))
		}
		inner := yaml.ScalarNode
		if depth > 0 {
			inner = pick(random, yaml.ScalarNode, yaml.MappingNode, yaml.SequenceNode)
		}
		n.Content = append(n.Content, randomNode(random, inner, depth-1))
	}
	return n
}

func TestMarshalJSONEqualsTheLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0)) //nolint:gosec // a test
	for range 30000 {
		object := yaml.NewRNode(randomNode(random, yaml.MappingNode, 2))
		got, err := marshalJSON(object)
		want, wantErr := object.MarshalJSON()
		if !bytes.Equal(got, want) || (err == nil) != (wantErr == nil) {
			text, _ := object.String()
			t.Fatalf("%q gives %s (%v), want %s (%v)", text, got, err, want, wantErr)
		}
	}
}
