package plugin

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pinmirror/pinmirror/internal/scan"
)

const configHead = "kind: ResourceList\nfunctionConfig:\n  apiVersion: pinmirror/v1\n  kind: Pin\n  "

var specCases = map[string]string{
	"kind: ResourceList": "{ false {[] []} { []}  <nil>} <nil>",
	configHead + "spec:": "{ false {[] []} { []}  <nil>} <nil>",
	configHead + "spec: {lock: a, offline: true, skip: [b, 'c*'], allowTags: [d]}": "{a true {[b c*] [d]} { []}  <nil>} <nil>",
	configHead + "spec: {relocate: true, to: m.example/a, layout: flat}":           "{all []} m.example/a flat} <nil>",
	configHead + "spec: {relocate: sources, reachable: [n.example]}":               "{sources [n.example]}  <nil>} <nil>",
	configHead + "spec: {relocate: some}":                                          `"relocate" cannot be read`,
	configHead + "spec: {to: 'https://m.example'}":                                 `"to" cannot be read`,
	configHead + "spec: {offline: true}":                                           "offline needs a lock",
	configHead + "spec: {ofline: true}":                                            `"ofline" cannot be read`,
	configHead + "spec: {lock: a, offline: maybe}":                                 `"offline" cannot be read`,
	configHead + "spec: {skip: b}":                                                 `"skip" cannot be read`,
	configHead + "spec: [lock]":                                                    "in a mapping under spec",
	configHead + "offline: true":                                                   "in a mapping under spec",
	"kind: ResourceList\nfunctionConfig: [a]":                                      "reads only apiVersion: pinmirror/v1",
	"kind: Pod": "not a ResourceList",
	"":          "not a ResourceList",
}

func TestParseSpec(t *testing.T) {
	for text, want := range specCases {
		if got := fmt.Sprintln(ParseSpec("-", []byte(text))); !strings.Contains(got, want) {
			t.Errorf("%s\ngot %swant %s", text, got, want)
		}
	}
}

func FuzzParseSpec(f *testing.F) {
	for text := range specCases {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if spec, err := ParseSpec("-", data); err == nil && spec.Offline && spec.Lock == "" {
			t.Error("offline with no lock")
		}
		Locate(scan.Problems{{File: "-", Line: 2}}, "-", data)
	})
}

func TestLocate(t *testing.T) {
	const a, b = `{"kind": "Pod", "metadata": {"name": "a"}}`, `{"kind": "Pod", "metadata": {"name": "b"}}`
	for stream, want := range map[string]string{
		"# no object\n" + a + "\n---\n" + b:                          "Pod/a",
		`{"kind": "ResourceList", "items": [` + a + ",\n" + b + "]}": "Pod/b",
		`{"kind": "ResourceList", "items": [` + a + "," + b + "]}":   "-:2", // the line does not tell which
	} {
		problems := scan.Problems{{File: "-", Line: 2}}
		if Locate(problems, "-", []byte(stream)); problems[0].Place().String() != want {
			t.Errorf("%s\ngot %v, want %s", stream, problems, want)
		}
	}
}
