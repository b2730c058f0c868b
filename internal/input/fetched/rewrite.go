package fetched

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Rewrite is a [scan.Pinner] that makes objects name a chart or an artifact at another place.
type Rewrite struct {
	// Fields returns the values that say where it is now. Each must lie in a file that may be written.
	// It is called once all inputs are read.
	Fields func() []*document.Node
	// Move adds the edits for a move.
	Move func(m *Move) error

	// others are those of the same site in other builds.
	others []*Rewrite
}

// Move is the relocation of one site.
type Move struct {
	Site *scan.Site
	To   ref.Repo

	edits    []document.Edit
	warnings scan.Problems
}

// Set changes a value.
func (m *Move) Set(field *document.Node, text string) {
	if field.Text() != text {
		m.edits = append(m.edits, document.Set(field, text))
	}
}

// Put sets a key of a mapping, which need not be there yet.
func (m *Move) Put(mapping *document.Node, key, text string) {
	if mapping.Get(key).Text() != text {
		m.edits = append(m.edits, document.Put(mapping, []string{key}, document.String(text)))
	}
}

// Warn says what is left for the user to do.
func (m *Move) Warn(at *document.Node, cause, fix string) {
	place := PlaceOf(at)
	problem := scan.Problem{File: place.File, Line: place.Line, Cause: cause, Fix: fix}
	m.warnings = append(m.warnings, problem.AsWarning())
}

// WarnOfSettings names those of an object's fields that were set for the old host.
func (m *Move) WarnOfSettings(field func(key string) *document.Node, keys ...string) {
	for _, key := range keys {
		if setting := field(key); !setting.IsNull() {
			m.Warn(setting, key+" was set for the old host, and now applies to the mirror", "change it or remove it")
		}
	}
}

// Split returns the new place as a repository of charts and a name in it. The name stays as it is, if it can.
func (m *Move) Split(name string) (repository, newName string) {
	if repository, same := strings.CutSuffix(m.To.String(), "/"+name); same {
		return repository, name
	}
	return path.Dir(m.To.String()), path.Base(m.To.Path)
}

// Repository is [Move.Split] for a program that looks in the unpacked chart for a folder of that name.
func (m *Move) Repository(name, program string) (string, error) {
	repository, newName := m.Split(name)
	switch newName {
	case name:
		return repository, nil
	case strings.ToLower(name):
		return "", fmt.Errorf("%s needs the chart under its own name, and a registry allows no upper case", program)
	}
	err := fmt.Errorf("%s needs the chart under its own name, and the mirror's layout calls it %s", program, newName)
	return "", advice.Attach(err, advice.Layout.To("keep the name", "host"))
}

// Addresses returns the Fields of all the builds that have the site.
func (r *Rewrite) Addresses() []*document.Node {
	fields := r.Fields()
	for _, other := range r.others {
		fields = slices.Concat(fields, other.Fields())
	}
	return fields
}

// Pin implements [scan.Pinner].
func (r *Rewrite) Pin(_ context.Context, pins []scan.Pin) ([]document.Edit, scan.Problems) {
	return moveEach(pins, func(m *Move) error {
		err := r.Move(m)
		for _, other := range r.others {
			if err == nil {
				err = other.Move(m)
			}
		}
		return err
	})
}

func moveEach(pins []scan.Pin, move func(*Move) error) (edits []document.Edit, problems scan.Problems) {
	for _, pin := range pins {
		if !pin.Relocates() {
			continue
		}
		m := &Move{Site: pin.Site, To: pin.Repo}
		if err := move(m); err != nil {
			problem := pin.Site.Problem("it cannot be relocated: "+err.Error(), "")
			problem.Err = err
			problems = append(problems, problem)
			continue
		}
		edits = append(edits, m.edits...)
		problems = append(problems, m.warnings...)
	}
	return edits, problems
}
