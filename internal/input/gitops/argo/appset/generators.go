package appset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/pinmirror/pinmirror/internal/input/helm/render"
)

// generator has the settings of every kind of generator.
type generator struct {
	Elements     []object `json:"elements"`
	ElementsYAML string   `json:"elementsYaml"`

	RepoURL         string    `json:"repoURL"`
	Revision        string    `json:"revision"`
	Directories     []pattern `json:"directories"`
	Files           []pattern `json:"files"`
	PathParamPrefix string    `json:"pathParamPrefix"`

	Generators []object `json:"generators"`
	MergeKeys  []string `json:"mergeKeys"`

	Values object `json:"values"`

	at render.Path // from the set's generators to these settings
	// unknown are the parameters of a matrix's first generator that may be left in the settings.
	unknown Unknown
}

// generate runs one item of a list of generators.
func (e *expansion) generate(ctx context.Context, item object, at render.Path, u Unknown) ([]parameters, error) {
	var all []parameters
	for _, kind := range slices.Sorted(maps.Keys(item)) {
		if kind == "selector" || item[kind] == nil {
			continue
		}
		g := generator{at: at.Child(kind), unknown: u}
		err := decode(item[kind], &g)
		if err != nil {
			return nil, fmt.Errorf("reading a %s generator: %w", kind, err)
		}
		sets, err := e.run(ctx, kind, g)
		if err == nil {
			err = e.step(ctx, len(sets)+1)
		}
		for i := 0; err == nil && i < len(sets); i++ {
			sets[i].unknown = slices.Concat(sets[i].unknown, u)
			err = e.addValues(ctx, &sets[i], g.Values)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, sets...)
	}
	var s selector
	if err := decode(item["selector"], &s); err != nil {
		return nil, fmt.Errorf("reading a selector: %w", err)
	}
	return slices.DeleteFunc(all, s.rejects), nil
}

func (e *expansion) step(ctx context.Context, steps int) error {
	e.steps += steps
	if e.steps > maxSteps {
		return errTooMany
	}
	return context.Cause(ctx)
}

func (e *expansion) run(ctx context.Context, kind string, g generator) ([]parameters, error) {
	switch kind {
	case "list":
		return e.list(g)
	case "git":
		return e.git(g)
	case "matrix":
		return e.matrix(ctx, g)
	case "merge":
		return e.merge(ctx, g)
	case "clusters":
		return []parameters{{known: object{}, unknown: clusterParameters}}, nil
	}
	return notRun(), nil
}

// notRun returns what stands for the result of a generator that cannot be run here.
func notRun() []parameters { return []parameters{{known: object{}, unknown: anyParameter}} }

func (e *expansion) addValues(ctx context.Context, p *parameters, values object) error {
	if len(values) == 0 {
		return nil
	}
	filled, err := e.fill(ctx, values, *p, e.GoTemplateOptions)
	maps.Copy(p.known, e.parametersOf(object{"values": filled}).known)
	return err
}

func (e *expansion) list(g generator) (sets []parameters, _ error) {
	for i, element := range g.Elements {
		p := e.parametersOf(element)
		p.elements = []render.Path{g.at.Child("elements").Child(i)}
		sets = append(sets, p)
	}
	if g.unknown.In(g.ElementsYAML) {
		return append(sets, notRun()...), nil
	}
	var elements []object
	if err := yaml.Unmarshal([]byte(g.ElementsYAML), &elements); err != nil {
		return nil, fmt.Errorf("reading elementsYaml: %w", err)
	}
	for _, element := range elements {
		sets = append(sets, e.parametersOf(element))
	}
	return sets, nil
}

func (e *expansion) matrix(ctx context.Context, g generator) (sets []parameters, _ error) {
	if len(g.Generators) != 2 {
		return nil, errors.New("a matrix generator must have two generators")
	}
	at := g.at.Child("generators")
	firsts, err := e.generate(ctx, g.Generators[0], at.Child(0), g.unknown)
	if err != nil {
		return nil, err
	}
	for _, first := range firsts {
		item, err := e.fillGenerator(ctx, g.Generators[1], first)
		if err != nil {
			return nil, err
		}
		seconds, err := e.generate(ctx, item, at.Child(1), first.unknown)
		if err != nil {
			return nil, err
		}
		for _, second := range seconds {
			sets = append(sets, second.overriddenBy(first))
		}
	}
	return sets, nil
}

// fillGenerator gives the second generator of a matrix the parameters of the first.
// Each of its values that needs other parameters stays as it is, for the generator's own to fill in.
func (e *expansion) fillGenerator(ctx context.Context, item object, first parameters) (object, error) {
	result := object{}
	for kind, settings := range item {
		rest, _ := settings.(object)
		values, _ := rest["values"].(object)
		rest = maps.Clone(rest)
		delete(rest, "values")
		delete(rest, "template") // Argo CD ignores it here
		filled, err := e.fill(ctx, rest, first, e.GoTemplateOptions)
		if err != nil {
			return nil, err
		}
		values = maps.Clone(values)
		for name, value := range values {
			if text, err := e.fillText(ctx, fmt.Sprint(value), first, []string{"missingkey=error"}); err == nil {
				values[name] = text
			}
		}
		filled["values"] = values
		if settings != nil {
			result[kind] = filled
		}
	}
	return result, nil
}

func (e *expansion) merge(ctx context.Context, g generator) (sets []parameters, _ error) {
	if len(g.Generators) < 2 || len(g.MergeKeys) == 0 {
		return nil, errors.New("a merge generator must have mergeKeys and at least two generators")
	}
	for i, item := range g.Generators {
		next, err := e.generate(ctx, item, g.at.Child("generators").Child(i), g.unknown)
		if err == nil && i > 0 {
			next, err = e.override(ctx, sets, next, g.MergeKeys)
		}
		if err != nil {
			return nil, err
		}
		sets = next
	}
	return sets, nil
}

// override merges each base with the override that has its keys.
// Where only the cluster knows whether they match, it returns both results.
func (e *expansion) override(ctx context.Context, bases, overrides []parameters, keys []string) ([]parameters, error) {
	byKey := map[string]parameters{}
	var withUnknownKey, sets []parameters
	for _, over := range overrides {
		if key, known := over.mergeKey(keys); known {
			byKey[key] = over
		} else {
			withUnknownKey = append(withUnknownKey, over)
		}
	}
	for _, base := range bases {
		key, known := base.mergeKey(keys)
		possible := withUnknownKey
		if !known {
			possible = overrides
		} else if over, matches := byKey[key]; matches {
			base = base.overriddenBy(over)
		}
		if err := e.step(ctx, len(possible)); err != nil {
			return nil, err
		}
		sets = append(sets, base)
		for _, over := range possible {
			sets = append(sets, base.overriddenBy(over))
		}
	}
	return sets, nil
}

func (p parameters) mergeKey(names []string) (_ string, known bool) {
	var values []any
	for _, name := range names {
		if _, lacks := p.lacks(name); lacks {
			return "", false
		}
		values = append(values, p.known[name])
	}
	key, _ := json.Marshal(values) // plain data always encodes
	return string(key), true
}

// selector is a label selector. Unlike that of Kubernetes, it takes any text as a value.
type selector struct {
	MatchLabels      map[string]string `json:"matchLabels"`
	MatchExpressions []requirement     `json:"matchExpressions"`
}

type requirement struct {
	Key      string   `json:"key"`
	Operator string   `json:"operator"`
	Values   []string `json:"values"`
}

// rejects reports whether it is known that the parameters do not match.
func (s selector) rejects(p parameters) bool {
	requirements := slices.Clone(s.MatchExpressions)
	for key, value := range s.MatchLabels {
		requirements = append(requirements, requirement{key, "In", []string{value}})
	}
	if len(requirements) == 0 {
		return false
	}
	p.known = flatten(p.known)
	return slices.ContainsFunc(requirements, func(r requirement) bool {
		if _, lacks := p.lacks(r.Key); lacks || slices.ContainsFunc(r.Values, p.unknown.In) {
			return false
		}
		value, exists := p.known[r.Key].(string)
		isIn := exists && slices.Contains(r.Values, value)
		return map[string]bool{"In": !isIn, "NotIn": isIn, "Exists": !exists, "DoesNotExist": exists}[r.Operator]
	})
}
