package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// Pin finds a value or a template that can carry each digest. The release's proof then renders the edited files.
func (r *Release) Pin(ctx context.Context, pins []scan.Pin) ([]document.Edit, scan.Problems) {
	r.SetContext(ctx)
	s := r.search(pins)
	var problems scan.Problems
	for _, img := range s.unpinnedImages() {
		problems = append(problems, s.explainUnpinned(img))
	}
	pinned := without(pins, problems)
	choices, unnamed := s.rename(s.chosen(pinned), pinned)
	if r.Aborted != nil {
		return nil, r.abortedPins(pins)
	}
	if failures := unnamed.Failures(); len(failures) > 0 { // so that no part of their pins is written
		edits, more := r.Pin(ctx, without(pinned, failures))
		return edits, slices.Concat(problems, failures, more)
	}
	edits := r.edits(choices)
	for _, pin := range pinned {
		edits = append(edits, pin.FieldEdits()...) // in a post-renderer
	}
	return edits, append(problems, unnamed...)
}

// explainNoFile returns the failure of a value that would do, if err says that there is no file to put it in.
func (r *Release) explainNoFile(candidate pinCandidate, err error, img *renderedImage) (_ scan.Problem, found bool) {
	if !errors.As(err, new(noFileError)) {
		return scan.Problem{}, false
	}
	carried := "digest"
	if candidate.kind == nameText {
		carried = "new name"
	}
	cause := fmt.Sprintf("%s can carry its %s, but %v", candidate, carried, err)
	if r.isNamedByObject() {
		return img.listed.Problem(cause, "set that value by hand where the image is set"), true
	}
	return img.listed.Problem(cause, "").With(advice.PinsFile.To("write the pins as a values file", "")), true
}

// abortedPins fails every pin, since a render that did not finish says nothing about the candidates that it tried.
func (r *Release) abortedPins(pins []scan.Pin) (problems scan.Problems) {
	for _, pin := range pins {
		cause := fmt.Sprintf("the chart %s did not finish a render: %v", r.Chart.Name(), r.Aborted)
		problems = append(problems, pin.Site.Problem(cause, ""))
	}
	return problems
}

func without(pins []scan.Pin, failed scan.Problems) []scan.Pin {
	return slices.DeleteFunc(slices.Clone(pins), func(pin scan.Pin) bool {
		return slices.ContainsFunc(failed, func(p scan.Problem) bool { return p.Site == pin.Site })
	})
}

// chosen returns the accepted candidates that feed one of pins, with their real digests.
func (s *search) chosen(pins []scan.Pin) (choices []choice) {
	for _, each := range s.accepted {
		for _, img := range s.fedBy(each, s.pinned) {
			if pin := img.pinAmong(pins); pin != nil {
				choices = append(choices, choice{each, img, pin.Digest})
				break
			}
		}
	}
	return choices
}

// explainUnpinned says why an image has no candidate, and what to do instead.
func (s *search) explainUnpinned(img *renderedImage) scan.Problem {
	const shown = 2
	var places, reasons []string
	for _, guess := range s.guessed[img.guessKey()] {
		err := s.tried[guess.id()]
		if problem, found := s.explainNoFile(guess, err, img); found {
			return problem
		}
		related := guess.file != nil || guess.value.Beside(img.nameValue) || s.reach[guess.value][img.listed]
		helps := related || reasons == nil && s.mayFeed(guess, img)
		if err != nil && helps && !slices.Contains(places, guess.String()) && len(places) < shown {
			places = append(places, guess.String())
			reasons = append(reasons, fmt.Sprintf("not %s, since %v", guess, err))
		}
	}
	cause := "no value of the chart can carry its digest"
	if reasons != nil {
		cause += " (" + strings.Join(reasons, "; ") + ")"
	}
	if s.isNamedByObject() {
		return img.listed.Problem(cause, "")
	}
	return img.listed.Problem(cause, "").With(advice.PipeToPin.To("pin it in a Helm post-renderer", ""))
}

// pinAmong returns the pin of the image's site, or nil.
func (img *renderedImage) pinAmong(pins []scan.Pin) *scan.Pin {
	if i := slices.IndexFunc(pins, func(pin scan.Pin) bool { return pin.Site == img.listed }); i >= 0 {
		return &pins[i]
	}
	return nil
}
