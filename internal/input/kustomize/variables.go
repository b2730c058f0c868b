package kustomize

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/pinmirror/pinmirror/internal/scan"
)

// variables are what a Flux Kustomization substitutes after its build. With nil, nothing is substituted.
type variables struct {
	byName map[string]variable
	// partial is set if a Secret, or a ConfigMap that was not read, may set others.
	partial bool
}

type variable struct {
	value string
	// span is where the value is written, in the file at path. Both are zero if that is not known.
	span scan.Span
	path string
}

func hasVariable(text string) bool { return strings.Contains(text, "${") }

// String is the same for variables that give the same build and the same pins.
func (v *variables) String() string {
	if v == nil {
		return ""
	}
	text := fmt.Sprint(v.partial)
	for _, name := range slices.Sorted(maps.Keys(v.byName)) {
		text += fmt.Sprintf(" %s=%q in %s", name, v.byName[name].value, v.byName[name].path)
	}
	return text
}

func (v *variables) with(more map[string]variable) *variables {
	merged := &variables{byName: map[string]variable{}, partial: v.partial}
	maps.Copy(merged.byName, v.byName)
	maps.Copy(merged.byName, more)
	return merged
}

// holds reports whether a span is the value of a variable.
func (v *variables) holds(span scan.Span) bool {
	isAt := func(each variable) bool { return sameSpan(each.span, span) }
	return v != nil && slices.ContainsFunc(slices.Collect(maps.Values(v.byName)), isAt)
}

// sameSpan allows for spans from different parses of a file.
func sameSpan(a, b scan.Span) bool {
	return a.Node != nil && b.Node != nil && a.From == b.From && a.To == b.To &&
		a.Node.File().Name == b.Node.File().Name && a.Node.Outermost().Holds(b.Node)
}

// after returns the variables once some pins are written.
func (v *variables) after(pins []scan.Pin) *variables {
	if v == nil {
		return nil
	}
	pinned := map[string]variable{}
	for name, each := range v.byName {
		for _, pin := range pins {
			if sameSpan(each.span, pin.Site.Span) {
				pinned[name] = variable{value: pinnedValue(each.value, pin)}
			}
		}
	}
	return v.with(pinned)
}

// pinnedValue returns what a pin makes of a tag, or of a whole reference.
func pinnedValue(value string, pin scan.Pin) string {
	if name, version := scan.SplitName(value); pin.Relocates() && name == pin.Site.WrittenName() {
		value = pin.Repo.String() + version
	}
	if !pin.Moves() {
		return value
	}
	return withoutDigest(value) + "@" + pin.Digest.String()
}

// braces matches ${…} with one level of nesting.
const braces = `\$\{(?:[^{}]|\{[^{}]*\})*\}`

var (
	// expression matches what Flux replaces, which includes an escaped dollar sign.
	expression = regexp.MustCompile(`\$\$|` + braces)
	// expressionWord matches text that holds a variable and may become an image.
	expressionWord = regexp.MustCompile(`[\w./:@-]*(?:` + braces + `[\w./:@-]*)+`)
)

// expand substitutes the variables in text. An expression whose value is not known stays, so that it is reported.
func (v *variables) expand(text string) string {
	return expression.ReplaceAllStringFunc(text, func(written string) string {
		known := true
		value, err := envsubst.Eval(written, func(name string) (string, bool) {
			each, set := v.byName[name]
			known = known && (set || !v.partial)
			return each.value, set
		})
		if err != nil || !known {
			return written
		}
		return value
	})
}

const substituteKey = "kustomize.toolkit.fluxcd.io/substitute"

// apply returns an object as JSON, which is quicker to make and to scan than YAML.
// It counts the words that hold a variable.
func (v *variables) apply(object *resource.Resource, expressions map[string]int) ([]byte, error) {
	data, err := marshalJSON(&object.RNode)
	if v == nil || err != nil || !strings.Contains(string(data), "$") {
		return data, err
	}
	if object.GetLabels()[substituteKey] == "disabled" || object.GetAnnotations()[substituteKey] == "disabled" {
		return data, nil
	}
	lines := strings.ReplaceAll(string(data), `\n`, "\n") // or the n of a line break would join the next word
	for _, word := range expressionWord.FindAllString(lines, -1) {
		expressions[word]++
	}
	// Flux substitutes in YAML, where a value can turn into a number or a boolean.
	text, err := yaml.JSONToYAML(data)
	if err != nil {
		return nil, err
	}
	return yaml.YAMLToJSON([]byte(v.expand(string(text))))
}
