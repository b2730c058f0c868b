package argo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// setProof checks the pins in a set's template and generators, which reach many Applications and many fields.
type setProof struct {
	set     *applicationSet
	scanner *scan.Scanner
	// rendered marks the sources whose values are proved by a render of their chart.
	rendered []bool
}

// sideEffectError is a text that a pin must not give.
type sideEffectError struct{ app, text string }

func (e sideEffectError) Error() string {
	return fmt.Sprintf("the Application %s would get %.200q", e.app, e.text)
}

// prove is a [scan.Proof]. It generates the Applications again, and allows only the pins of their own images.
func (p setProof) prove(ctx context.Context, changes []document.Change, pins []scan.Pin) (problems scan.Problems) {
	for _, change := range changes {
		isChanged := func(s source) bool { return s.File().Name == change.Name }
		if p.set.holder.File().Name != change.Name && !slices.ContainsFunc(p.set.templates, isChanged) {
			continue
		}
		after, err := p.set.after(ctx, change.Name, change.After)
		for i := 0; err == nil && i < len(after); i++ {
			err = p.compare(i, after[i], pins)
		}
		if err == nil {
			continue
		}
		cause := "a pin in the ApplicationSet is not right for all its Applications: " + err.Error()
		for _, pin := range blamed(pins, change.Name, err) {
			problems = append(problems, pin.Site.Problem(cause, "give each image a parameter of its own"))
		}
		if problems == nil {
			problems = scan.Problems{{File: change.Name, Cause: cause}}
		}
	}
	return problems
}

// blamed returns the pins of a file whose digests show in a side effect. If none does, it returns all.
func blamed(pins []scan.Pin, file string, err error) (shown []scan.Pin) {
	pins = slices.DeleteFunc(slices.Clone(pins), func(pin scan.Pin) bool { return pin.Site.File != file })
	effect, _ := errors.AsType[sideEffectError](err)
	for _, pin := range pins {
		if pin.Digest != "" && strings.Contains(effect.text, pin.Digest.Encoded()) {
			shown = append(shown, pin)
		}
	}
	if shown == nil {
		return pins
	}
	return shown
}

func (p setProof) compare(i int, after source, pins []scan.Pin) error {
	before := p.set.sources[i]
	app := before.app.Get("metadata", "name").Text()
	fixed := after.fixedFields()
	for j, field := range before.fixedFields() {
		if !document.Equal(field, fixed[j]) {
			return sideEffectError{app, cmp.Or(fixed[j], field).Source()}
		}
	}
	had := p.references(i, before)
	for _, site := range p.references(i, after) {
		wasThere := func(old *scan.Site) bool { return old.Text == site.Text }
		isPin := func(pin scan.Pin) bool { return pin.Ref().ByDigest() == site.Ref.ByDigest() }
		counts := !site.IsSkipped() || strings.Contains(site.Text, "@")
		if counts && !slices.ContainsFunc(had, wasThere) && !slices.ContainsFunc(pins, isPin) {
			return sideEffectError{app, site.Text}
		}
	}
	for scalar := range after.built.Scalars() {
		if twoDigests().MatchString(scalar.Text()) {
			return sideEffectError{app, scalar.Text()}
		}
	}
	return nil
}

// twoDigests is what the pins of two images make of a tag that they share.
var twoDigests = render.LazyRegexp(`:[0-9a-f]{64,}@\w+:`)

// fixedFields returns what no pin may change.
func (s source) fixedFields() []*document.Node {
	return []*document.Node{
		s.app.Get("metadata"), s.app.Get("spec", "destination"),
		s.built.Get("path"), s.built.Get("helm", "releaseName"), s.built.Get("helm", "valueFiles"),
	}
}

// references returns those of a source that no render proves.
func (p setProof) references(i int, s source) []*scan.Site {
	found := s.overrides(p.scanner)
	if !p.rendered[i] {
		found.Add(s.scanValues(p.scanner))
	}
	return found.Sites
}
