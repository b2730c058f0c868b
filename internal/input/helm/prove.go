package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// prove renders the release with the changes applied, and checks that only pins differ.
// The changes may include those of other releases of the chart.
func (r *Release) prove(ctx context.Context, changes []document.Change, pins []scan.Pin) scan.Problems {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c document.Change) bool { return !r.Reads(c) })
	if len(changes) == 0 || r.hasProved(changes) {
		return nil
	}
	err := r.verify(ctx, changes, pins)
	if err == nil {
		return nil
	}
	const fix = "give each release and each image values of their own, or pin it by hand"
	var own, others, shown scan.Problems
	effect, _ := errors.AsType[sideEffectError](err)
	for _, pin := range pins {
		if pin.Site.Pinner == scan.Pinner(r) {
			own = append(own, pin.Site.Problem(err.Error(), fix))
		} else if slices.ContainsFunc(changes, func(c document.Change) bool { return c.Name == pin.Site.File }) {
			place := scan.Place{File: r.File, Line: r.Line}
			cause := fmt.Sprintf("the release at %s shares its files with other pins, and %v", place, err)
			others = append(others, pin.Site.Problem(cause, fix))
			if effect.shows(pin) {
				shown = append(shown, pin.Site.Problem(cause, fix))
			}
		}
	}
	// The release's own pins are dropped first, then those that show in its render, and only then all in its files.
	for _, problems := range []scan.Problems{own, shown, others} {
		if problems != nil {
			return problems
		}
	}
	return scan.Problems{{File: changes[0].Name, Cause: err.Error()}}
}

type sideEffectError struct{ fault }

func (e sideEffectError) Error() string { return "one of the pins does more than pin: " + e.cause }

// shows reports whether the changed text has a pin's digest or its new name.
func (e sideEffectError) shows(pin scan.Pin) bool {
	hasDigest := pin.Digest != "" && strings.Contains(e.text, pin.Digest.Encoded())
	return hasDigest || pin.Relocates() && strings.Contains(e.text, pin.Repo.String())
}

// verify checks that changes give each pinned image its own digest, and do nothing else.
func (r *Release) verify(ctx context.Context, changes []document.Change, pins []scan.Pin) error {
	after, err := r.RenderChanged(ctx, changes)
	if err != nil {
		return fmt.Errorf("with the pins written, the chart fails: %w", err)
	}
	for s, original := range r.Duplicates {
		if !after.EqualIn(s, after, original) {
			return fmt.Errorf("with the pins written, the chart renders something else%s", s)
		}
	}
	names := r.newNames(pins)
	v := r.diffRender(after, names)
	if len(v.faults) > 0 {
		return sideEffectError{v.faults[0]}
	}
	bySite := pinsBySite(pins)
	written := map[ref.Ref]bool{}
	for _, pin := range pins {
		written[pin.Ref()] = true
	}
	for _, img := range r.images {
		got := cmp.Or(v.pinned[img], img.rendered.Ref.Digest)
		pin, wanted := bySite[img.listed]
		missed := wanted && pin.Digest != got
		foreign := v.pinned[img] != "" && !written[img.pulled().WithDigest(got)]
		if missed || foreign {
			return fmt.Errorf("with the pins written, %s gets the wrong digest", img.target())
		}
		if name := names[img]; name != "" && v.nameOf(img) != name {
			return fmt.Errorf("with the pins written, %s is not named %s", img.target(), name)
		}
	}
	return nil
}
