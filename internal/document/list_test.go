package document

import (
	"fmt"
	"strings"
	"testing"
)

func repeatItem(format, separator string) string {
	var items []string
	for i := range longList {
		items = append(items, fmt.Sprintf(format, i))
	}
	return strings.Join(items, separator)
}

func TestLongListIsReadByItem(t *testing.T) {
	inYAML := repeatItem("- kind: Pod\n  note: |\n    - é\n  name: p%d\n", "")
	inJSON := repeatItem("\n"+`{"kind": "Pod", "name": "p%d"}`, ",")
	for name, c := range map[string]struct {
		text            string
		documents, line int
	}{
		"YAML":      {"apiVersion: v1\nitems:\n" + inYAML + "kind: List\nmetadata:\n  resourceVersion: ''\n", longList, 402},
		"CRLF":      {strings.ReplaceAll("kind: List\nitems:\n"+inYAML, "\n", "\r\n"), longList, 402},
		"JSON":      {`{"items": [` + inJSON + `], "kind": "List"}`, longList, 101},
		"an alias":  {"kind: List\nitems:\n- &a {name: a}\n- {<<: *a}\n" + inYAML, longList + 2, 404},
		"a PodList": {`{"kind": "PodList", "items": [{"name": "p99"}]}`, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			_, roots, err := Parse("pods", []byte(c.text))
			if err != nil || len(roots) != c.documents {
				t.Fatalf("%d documents, %v", len(roots), err)
			}
			last := roots[len(roots)-1].Get("name")
			changes, err := Apply(Set(last, "last"))
			if err != nil || last.Line() != c.line || string(changes[0].After) != strings.Replace(c.text, "p99", "last", 1) {
				t.Errorf("the last name is on line %d, and an edit gives %v", last.Line(), err)
			}
		})
	}
}

func TestOtherListsStayWhole(t *testing.T) {
	items := "items:\n" + repeatItem("- name: p%d\n", "")
	for text, documents := range map[string]int{
		"kind: ResourceList\n" + items:                                        1,
		"kind: List\n" + items + "other: field\n":                             1,
		"kind: List\n" + items + "---\nkind: List\n":                          2,
		`{"kind": "List", "items": [` + repeatItem("%d", ",") + `]} {"a": 1}`: 2,
	} {
		if _, roots, err := Parse("list", []byte(text)); err != nil || len(roots) != documents {
			t.Errorf("%.30q…: %d documents, %v", text, len(roots), err)
		}
	}
	if _, _, err := Parse("list", []byte("kind: List\n"+items+"- [\n")); err == nil {
		t.Error("a broken item is accepted")
	}
}
