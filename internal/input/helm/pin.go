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
	r.proved = nil
	result := r.searchOnce(pins)
	if result.by != r {
		if edits, ok := r.follow(ctx, result, pins); ok {
			return edits, r.consentWarnings(result.choices)
		}
		result = r.choose(pins)
	}
	edits := r.editsOf(result.choices, without(pins, result.problems))
	return edits, slices.Concat(result.problems, r.consentWarnings(result.choices))
}

// choose searches for the places of pins. Its problems are the failures of those that have none.
func (r *Release) choose(pins []scan.Pin) searchResult {
	s := r.search(pins)
	var problems scan.Problems
	for _, img := range s.unpinnedImages() {
		problems = append(problems, s.explainUnpinned(img))
	}
	pinned := without(pins, problems)
	choices, unnamed := s.rename(s.chosen(pinned), pinned)
	if r.Aborted != nil {
		return searchResult{by: r, problems: r.abortedPins(pins)}
	}
	if unnamed != nil { // so that no part of their pins is written
		rest := r.choose(without(pinned, unnamed))
		return searchResult{r, rest.choices, slices.Concat(problems, unnamed, rest.problems)}
	}
	return searchResult{r, choices, problems}
}

func (r *Release) editsOf(choices []choice, pins []scan.Pin) []document.Edit {
	edits := r.edits(choices)
	for _, pin := range pins {
		edits = append(edits, pin.FieldEdits()...) // in a post-renderer
	}
	return edits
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
	bySite := pinsBySite(pins)
	fed := s.byMark(s.pinned)
	for _, each := range s.accepted {
		for _, img := range fed[each.mark()] {
			if pin, wanted := bySite[img.listed]; wanted {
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

func pinsBySite(pins []scan.Pin) map[*scan.Site]scan.Pin {
	bySite := map[*scan.Site]scan.Pin{}
	for _, pin := range pins {
		bySite[pin.Site] = pin
	}
	return bySite
}
