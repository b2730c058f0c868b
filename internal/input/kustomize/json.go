package kustomize

import (
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// marshalJSON returns the same bytes as the library, which prints an object as YAML and parses that again.
// That is left for the objects with a value whose meaning depends on how it is printed.
func marshalJSON(object *yaml.RNode) ([]byte, error) {
	if value, ok := plainValue(object.YNode()); ok {
		return json.Marshal(value)
	}
	return object.MarshalJSON()
}

func plainValue(n *yaml.Node) (value any, ok bool) {
	if n.Style&(yaml.TaggedStyle|yaml.FoldedStyle) != 0 {
		return nil, false
	}
	switch tag := n.ShortTag(); {
	case n.Kind == yaml.ScalarNode:
		return plainScalar(n, tag)
	case n.Kind == yaml.MappingNode && tag == yaml.NodeTagMap:
		return plainMapping(n)
	case n.Kind == yaml.SequenceNode && tag == yaml.NodeTagSeq:
		items := make([]any, len(n.Content))
		for i, item := range n.Content {
			if items[i], ok = plainValue(item); !ok {
				return nil, false
			}
		}
		return items, true
	}
	return nil, false
}

func plainMapping(n *yaml.Node) (fields map[string]any, ok bool) {
	fields = make(map[string]any, len(n.Content)/2)
	for i := 0; i+1 < len(n.Content); i += 2 {
		key, isPlain := plainValue(n.Content[i])
		name, isString := key.(string)
		if !isPlain || !isString {
			return nil, false
		}
		if fields[name], ok = plainValue(n.Content[i+1]); !ok {
			return nil, false
		}
	}
	return fields, 2*len(fields) == len(n.Content) // the library refuses a repeated key
}

func plainScalar(n *yaml.Node, tag string) (value any, ok bool) {
	switch {
	case tag == yaml.NodeTagString:
		startsWithBlank := strings.TrimLeft(n.Value, " \t\r\n\u0085\u2028\u2029") != n.Value
		return n.Value, utf8.ValidString(n.Value) && !startsWithBlank && n.Value != "<<"
	case n.Style != 0:
		return nil, false
	case tag == yaml.NodeTagInt:
		number, err := strconv.Atoi(n.Value)
		return number, err == nil && strconv.Itoa(number) == n.Value
	case tag == yaml.NodeTagBool:
		return n.Value == "true", n.Value == "true" || n.Value == "false"
	}
	return nil, tag == yaml.NodeTagNull && n.Value == "null"
}
