package scan_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// definition returns a CustomResourceDefinition with the lines of a schema, and then a pod.
func definition(schema string) string {
	return "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: a}\nspec:\n" +
		"  versions:\n  - schema:\n      openAPIV3Schema:" + strings.ReplaceAll("\n"+schema, "\n", "\n        ") + "\n" +
		"    served: true\n---\napiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - image: r.io/pod:1\n"
}

func placesOf(found scan.Batch) (text string) {
	for _, site := range found.Sites {
		text += fmt.Sprintln(site.Line, site.Rule, site.Text, site.Span.Text())
	}
	return text
}

// sameAsFullParse compares the scan of a file with that of its documents, and returns how many sites it has.
func sameAsFullParse(t *testing.T, scanner *scan.Scanner, text string) int {
	_, roots, err := document.Parse("a.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	var want scan.Batch
	for _, root := range roots {
		want.Add(scanner.Document(root))
	}
	if got := scanner.Manifests("a.yaml", []byte(text)); placesOf(got) != placesOf(want) || len(got.Problems) > 0 {
		t.Fatalf("got %q (%v), want %q, in\n%s", placesOf(got), got.Problems, placesOf(want), text)
	}
	return len(want.Sites)
}

func TestImagesInSchemasAreFound(t *testing.T) {
	for _, schema := range []string{
		"properties:\n  image:\n    description: |\n      a: b\n\n    # c\n    default: r.io/a:1",
		"properties:\n  sidecarImage:\n    default:\n      r.io/a:1",
		"properties:\n  image: {default: \"r.io/a:1\"}",
		"properties:\n  \"image\":\n    default: r.io/a:1",
		"properties:\n  image: # a\n    default: >-\n      r.io/a:1",
		"x: &a r.io/a:1\nproperties:\n  image:\n    default: *a",
		"default:\n- name: a\n  image: r.io/a:1",
		"default:\n-   name: a\n    image: r.io/a:1",
		"default:\n- - image: r.io/a:1",
		"default:\n- \"image\": r.io/a:1",
		"default:\n- image:\tr.io/a:1",
		"example:\n  apiVersion: v1\n  kind: Pod\n  spec:\n    containers:\n    - image: r.io/a:1",
		"description: \"a\u2028          b\"\ndefault:\n  image: r.io/a:1",
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			if sameAsFullParse(t, new(scan.Scanner), strings.ReplaceAll(definition(schema), "\n", newline)) != 2 {
				t.Errorf("the image is not found in %q", schema)
			}
		}
	}
}

func TestOwnRulesSeeSchemas(t *testing.T) {
	scanner := new(scan.Scanner)
	if err := scanner.AddRules([]scan.Rule{{Name: "own", Paths: []string{"**.example"}, As: scan.AsImage}}); err != nil {
		t.Fatal(err)
	}
	if sameAsFullParse(t, scanner, definition("example: r.io/a:1")) != 2 {
		t.Error("the image is not found")
	}
}

func randomSchema(random *rand.Rand, depth int) any {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	switch shape := random.IntN(6); {
	case depth == 0 || shape == 0:
		return pick("r.io/a:1", "nginx", "object", "a: b", "one\ndefault: r.io/b:1\n", strings.Repeat("long text ", 20), "")
	case shape == 1:
		return []any{randomSchema(random, depth-1), randomSchema(random, depth-1)}
	}
	fields := map[string]any{}
	for range random.IntN(4) {
		fields[pick("properties", "properties", "image", "imageName", "default", "type", "description")] = randomSchema(random, depth-1)
	}
	return fields
}

func TestRandomSchemasScanAsIfParsedInFull(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0)) //nolint:gosec // a test
	scanner := new(scan.Scanner)
	withImage := 0
	for range 1000 {
		schema, _ := yaml.Marshal(map[string]any{"properties": randomSchema(random, 4)})
		withImage += min(1, sameAsFullParse(t, scanner, definition(string(schema)))-1)
	}
	if withImage < 20 {
		t.Errorf("only %d schemas have an image", withImage)
	}
}

func BenchmarkDefinition(b *testing.B) {
	field := "  field:\n    description: |-\n      It says how: see the manual.\n    default: TCP\n    type: string\n"
	data := []byte(definition("properties:\n" + strings.Repeat(field, 5000)))
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		if found := new(scan.Scanner).Manifests("a.yaml", data); len(found.Sites) != 1 {
			b.Fatalf("found %d sites", len(found.Sites))
		}
	}
}
