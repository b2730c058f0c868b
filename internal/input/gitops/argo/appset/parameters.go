package appset

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pinmirror/pinmirror/internal/input/helm/render"
)

// parameters are what a generator gives for one Application.
type parameters struct {
	// known are nested for Go templates. For the others, they are strings with dots in their names.
	known    object
	unknown  Unknown
	elements []render.Path
	guessed  bool
}

// Unknown holds the first parts of the names of parameters that only the cluster knows.
type Unknown []string

var (
	anyParameter      = Unknown{"*"}
	clusterParameters = Unknown{"name", "nameNormalized", "server", "project", "metadata", "clusters"}
)

// Action matches a parameter that is left in a text, and its name.
var Action = render.LazyRegexp(`\{\{\s*(.*?)\s*\}\}`)

func (u Unknown) has(name string) bool {
	first, _, _ := strings.Cut(name, ".")
	return slices.Contains(u, "*") || slices.Contains(u, first)
}

// In reports whether a text that has been filled in still holds one of the parameters.
func (u Unknown) In(text string) bool {
	return u != nil && slices.ContainsFunc(Action().FindAllStringSubmatch(text, -1), func(match []string) bool {
		return u.has(match[1])
	})
}

// lacks reports whether only the cluster knows the value at some keys. If so, it returns the parameter to blame.
func (p parameters) lacks(keys ...string) (name string, lacks bool) {
	value := lookup(p.known, keys...)
	if value == nil {
		return strings.Join(keys, "."), p.unknown.has(keys[0])
	}
	for _, match := range Action().FindAllStringSubmatch(fmt.Sprint(value), -1) {
		if p.unknown.has(match[1]) {
			return match[1], true
		}
	}
	return "", false
}

// overriddenBy returns the parameters of both. Where both have one, that of other counts.
func (p parameters) overriddenBy(other parameters) parameters {
	known := maps.Clone(p.known)
	maps.DeleteFunc(known, func(name string, _ any) bool { return slices.Contains(other.unknown, name) })
	return parameters{
		known:    overlay(known, other.known, func(any) bool { return true }),
		unknown:  slices.Concat(p.unknown, other.unknown),
		elements: slices.Concat(p.elements, other.elements),
		guessed:  p.guessed || other.guessed,
	}
}

// overlay merges mappings at every depth, and changes neither. Of over's other values, it takes those that count.
func overlay(base, over object, counts func(any) bool) object {
	merged := object{}
	maps.Copy(merged, base)
	for key, value := range over {
		if inner, isMapping := value.(object); isMapping {
			below, _ := merged[key].(object)
			merged[key] = overlay(below, inner, counts)
		} else if counts(value) {
			merged[key] = value
		}
	}
	return merged
}

func lookup(value any, keys ...string) any {
	for _, key := range keys {
		mapping, _ := value.(object)
		value = mapping[key]
	}
	return value
}

// flatten returns each scalar as a string, with its keys and indexes joined by dots.
func flatten(data object) object {
	flat := object{}
	var add func(name string, value any)
	add = func(name string, value any) {
		switch value := value.(type) {
		case object:
			for key, child := range value {
				add(name+"."+key, child)
			}
		case []any:
			for i, child := range value {
				add(name+"."+strconv.Itoa(i), child)
			}
		default:
			flat[name] = fmt.Sprint(value)
		}
	}
	for key, value := range data {
		add(key, value)
	}
	return flat
}

// parametersOf returns data as the set's kind of template takes it.
func (e *expansion) parametersOf(data object) parameters {
	if !e.GoTemplate || data == nil {
		return parameters{known: flatten(data)}
	}
	return parameters{known: maps.Clone(data)}
}
