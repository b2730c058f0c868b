// Package appset works out the Applications that an Argo CD ApplicationSet generates.
//
// It runs the list, Git, matrix and merge generators. Only a cluster or a server can run the others, so each
// of those stands for one Application, in which the parameters that it would give stay as {{name}}.
package appset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"github.com/pinmirror/pinmirror/internal/input/helm/render"
)

// Limits on one ApplicationSet.
const (
	maxApplications = 10_000
	maxSteps        = 20 * maxApplications // sets of parameters, with those that selectors drop
	maxBytes        = 100 << 20            // of the Applications, and of the files that generators read
)

// object is a mapping of plain data.
type object = map[string]any

// Repositories returns the folder that holds a Git repository at a revision.
// starts are the folders with which a generator's patterns start, by which a clone may be recognised.
type Repositories func(url, revision string, starts []string) (folder string, err error)

// Application is one that is generated.
type Application struct {
	// JSON has its metadata and its spec.
	JSON []byte
	// Elements lead from the set's generators to the list elements that gave it parameters.
	Elements []render.Path
	// Unknown are the parameters that could not be filled in.
	Unknown Unknown
	// Guessed is set if only the cluster knows whether it is generated.
	Guessed bool
	// Unpatched is set if templatePatch is left out, because it needs unknown parameters, and may change a source.
	Unpatched bool
}

type spec struct {
	GoTemplate        bool     `json:"goTemplate"`
	GoTemplateOptions []string `json:"goTemplateOptions"`
	Generators        []object `json:"generators"`
	Template          object   `json:"template"`
	TemplatePatch     string   `json:"templatePatch"`
}

// expansion is the work on one set.
type expansion struct {
	spec
	repositories Repositories
	trees        map[string]*tree // by folder
	steps, bytes int
}

// Expand returns the Applications of a set, given its spec.
func Expand(ctx context.Context, setSpec map[string]any, repositories Repositories) ([]Application, error) {
	tooSlow := fmt.Errorf("it runs past the limit of %v", render.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, render.Timeout, tooSlow)
	defer cancel()
	e := &expansion{repositories: repositories, trees: map[string]*tree{}}
	if err := decode(setSpec, &e.spec); err != nil {
		return nil, err
	}
	if e.Generators == nil { // a patch may give them
		return []Application{Unexpanded(setSpec)}, nil
	}
	var apps []Application
	for i, generator := range e.Generators {
		sets, err := e.generate(ctx, generator, render.Path{i}, nil)
		if err != nil {
			return nil, err
		}
		if len(apps)+len(sets) > maxApplications {
			return nil, errTooMany
		}
		template := e.templateOf(generator)
		for _, p := range sets {
			app, err := e.application(ctx, template, p)
			if err != nil {
				return nil, err
			}
			variants, err := e.variants(app)
			if err != nil {
				return nil, err
			}
			apps = append(apps, variants...)
		}
	}
	if len(apps) > maxApplications {
		return nil, errTooMany
	}
	return distinct(apps), nil
}

// distinct drops the copies that come of merging generators which only the cluster can run.
func distinct(apps []Application) []Application {
	seen := map[string]bool{}
	return slices.DeleteFunc(apps, func(app Application) bool {
		key := fmt.Sprint(string(app.JSON), app.Elements, app.Unpatched)
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}

var errTooMany = fmt.Errorf("it generates more Applications than the limit of %d", maxApplications)

// Unexpanded returns a set's template as an Application of which no parameter is known.
func Unexpanded(setSpec map[string]any) Application {
	data, _ := json.Marshal(setSpec["template"]) // with none, it has no source
	return Application{JSON: data, Unknown: anyParameter}
}

func decode(data, into any) error {
	text, err := json.Marshal(data)
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be of the type %s", wrong.Field, wrong.Value)
	}
	return err
}

func (e *expansion) count(bytes int) error {
	e.bytes += bytes
	if e.bytes > maxBytes {
		return fmt.Errorf("its files and Applications are past the limit of %d MiB", maxBytes>>20)
	}
	return nil
}

// templateOf returns the set's template with what a generator's own template sets.
func (e *expansion) templateOf(generator object) object {
	template := e.Template
	for _, settings := range generator {
		if own, ok := lookup(settings, "template").(object); ok {
			template = overlay(template, own, func(value any) bool { return !isBlank(value) })
		}
	}
	return template
}

func isBlank(value any) bool {
	list, isList := value.([]any)
	return value == nil || value == "" || value == false || isList && len(list) == 0
}

func (e *expansion) application(ctx context.Context, template object, p parameters) (Application, error) {
	app := Application{Elements: p.elements, Unknown: p.unknown, Guessed: p.guessed}
	filled, err := e.fill(ctx, template, p, e.GoTemplateOptions)
	if err != nil {
		return app, err
	}
	if app.JSON, err = json.Marshal(filled); err != nil {
		return app, err
	}
	if err := e.patch(ctx, &app, p); err != nil {
		return app, fmt.Errorf("applying templatePatch: %w", err)
	}
	return app, e.count(len(app.JSON))
}

// patch applies templatePatch. No list of an Application's sources has a merge key, so it is a JSON merge patch.
func (e *expansion) patch(ctx context.Context, app *Application, p parameters) error {
	text, err := e.fillText(ctx, e.TemplatePatch, p, e.GoTemplateOptions)
	if err != nil {
		return err
	}
	if p.unknown.In(text) {
		app.Unpatched = strings.Contains(e.TemplatePatch, "source")
		return nil
	}
	patch, err := yaml.YAMLToJSON([]byte(text))
	if err != nil || string(patch) == "null" {
		return err
	}
	app.JSON, err = jsonpatch.MergePatch(app.JSON, patch)
	return err
}
