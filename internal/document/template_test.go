package document

import (
	"strings"
	"testing"
)

func TestEditsGoToTheTemplateOrItsParameters(t *testing.T) {
	const text = "tag: v1\ntemplate:\n  same: a\n  whole: '{{tag}}'\n  part: r.io/a:{{ .tag }}\n  upper: '{{upper .tag}}'\n" +
		"  text: |\n    host: {{other}}\n    fixed: b\n    tag: {{tag}}\n"
	const result = `{"same": "a", "whole": "v1", "part": "r.io/a:v1", "upper": "V1", "patched": {},` +
		`"text": "host: example.com\nfixed: b\ntag: v1\n"}`
	_, written, _ := Parse("set.yaml", []byte(text))
	_, results, _ := Parse("", []byte(result))
	template := Template{Written: written[0].Get("template"), Parameters: map[string]*Node{"tag": written[0].Get("tag")}}
	n := template.Place(results[0])
	inText, _ := n.Get("text").Embedded().Root()

	for name, c := range map[string]struct {
		edit    Edit
		changes []string // pairs of old and new text; nil if it is refused
	}{
		"what is as written":     {Set(n.Get("same"), "b"), []string{"same: a", "same: b"}},
		"a parameter":            {Set(n.Get("whole"), "v2"), []string{"tag: v1", "tag: v2"}},
		"a parameter in a part":  {Set(n.Get("part"), "r.io/a:v1@d"), []string{"tag: v1", "tag: v1@d"}},
		"a name and a parameter": {Set(n.Get("part"), "m.io:5/r.io/a:v1@d"), []string{"tag: v1", "tag: v1@d", "r.io", "m.io:5/r.io"}},
		"a line of a string":     {Set(inText.Get("fixed"), "c"), []string{"fixed: b", "fixed: c"}},
		"a parameter in that":    {Set(inText.Get("tag"), "v1@d"), []string{"tag: v1", "tag: v1@d"}},
		"an addition to that":    {Put(inText, []string{"new"}, String("x")), []string{"{{tag}}\n", "{{tag}}\n    new: x\n"}},
		"an unknown parameter":   {Set(inText.Get("host"), "example.com@d"), nil},
		"a function's result":    {Set(n.Get("upper"), "V1@d"), nil},
		"what a patch added":     {Put(n, []string{"patched", "new"}, String("x")), nil},
	} {
		t.Run(name, func(t *testing.T) {
			changes, err := Apply(c.edit)
			if (err != nil) != (c.changes == nil) {
				t.Fatalf("the error is %v", err)
			}
			if err == nil && string(changes[0].After) != strings.NewReplacer(c.changes...).Replace(text) {
				t.Errorf("the file became:\n%s", changes[0].After)
			}
		})
	}
	if n.Get("upper").Line() != 6 || inText.Get("fixed").Line() != 9 {
		t.Errorf("the lines are %d and %d", n.Get("upper").Line(), inText.Get("fixed").Line())
	}
}
