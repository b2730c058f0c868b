package appset

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/pinmirror/pinmirror/internal/input/helm/render"
)

// maxText limits one string of a template, and what it becomes. Kubernetes stores no larger object.
const maxText = 2 << 20

var errLongText = fmt.Errorf("a string of its template is past the limit of %d MiB", maxText>>20)

// fill puts parameters into each string and each key of some data.
func (e *expansion) fill(ctx context.Context, data object, p parameters, options []string) (object, error) {
	var templates []string
	mapStrings(data, func(text string) string {
		if strings.Contains(text, "{{") {
			templates = append(templates, text)
		}
		return text
	})
	filled, err := e.fillAll(ctx, templates, p, options)
	if err != nil {
		return nil, err
	}
	return mapStrings(data, func(text string) string {
		if result, ok := filled[text]; ok {
			return result
		}
		return text
	}).(object), nil
}

func (e *expansion) fillText(ctx context.Context, text string, p parameters, options []string) (string, error) {
	filled, err := e.fill(ctx, object{"": text}, p, options)
	result, _ := filled[""].(string)
	return result, err
}

// mapStrings returns a copy of some data, with each string and each key changed.
func mapStrings(data any, change func(string) string) any {
	switch data := data.(type) {
	case string:
		return change(data)
	case []any:
		list := make([]any, len(data))
		for i, item := range data {
			list[i] = mapStrings(item, change)
		}
		return list
	case object:
		mapping := object{}
		for key, value := range data {
			mapping[change(key)] = mapStrings(value, change)
		}
		return mapping
	}
	return data
}

// fillAll returns the result of each template, by its text.
func (e *expansion) fillAll(
	ctx context.Context, templates []string, p parameters, options []string,
) (filled map[string]string, err error) {
	filled = map[string]string{}
	if len(templates) == 0 || len(p.known)+len(p.unknown) == 0 {
		return filled, nil
	}
	if e.GoTemplate {
		return execute(ctx, templates, p, options)
	}
	for _, text := range templates {
		if filled[text], err = substitute(text, p.known); err != nil {
			return nil, err
		}
		if err := e.count(len(filled[text])); err != nil {
			return nil, err
		}
	}
	return filled, nil
}

// substitute fills in a template of the older style. What is no parameter stays as it is.
func substitute(template string, known object) (string, error) {
	size := len(template)
	filled := Action().ReplaceAllStringFunc(template, func(action string) string {
		value, ok := known[strings.TrimSpace(action[len("{{"):len(action)-len("}}")])].(string)
		size += len(value)
		if !ok || size > maxText {
			return action
		}
		return value
	})
	if size > maxText {
		return "", errLongText
	}
	return filled, nil
}

// execute runs Go templates, in another process, since they can loop and fill memory.
func execute(ctx context.Context, templates []string, p parameters, options []string) (map[string]string, error) {
	data, err := json.Marshal(p.known)
	if err != nil {
		return nil, err
	}
	texts := render.Texts{Data: data, Options: options}
	for _, text := range templates {
		runnable, err := hideUnknown(text, p)
		if err != nil {
			return nil, err
		}
		texts.Templates = append(texts.Templates, runnable)
	}
	rendered, err := texts.Render(ctx)
	filled := map[string]string{}
	for i, text := range templates {
		filled[text] = rendered[texts.Templates[i]]
	}
	return filled, err
}
