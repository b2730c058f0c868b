package helm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// search looks for candidates. It tries many in one render, each with a made-up digest that shows where it ends up.
type search struct {
	*Release
	wanted  map[*scan.Site]digest.Digest
	schemas []render.SchemaCheck

	accepted []pinCandidate
	pinned   map[*renderedImage]digest.Digest // by the accepted candidates, with their made-up digests
	tried    map[candidateID]error            // why each candidate was refused, if it was
	// reach holds the sites that a value feeds, once a trial has shown that.
	// It saves trying each value for each image.
	reach   map[*render.Leaf]map[*scan.Site]bool
	guessed map[guessKey][]pinCandidate // those whose refusal helps to explain why an image is not pinned
}

// guessKey holds all that a guess reads of an image, so that a sidecar in many templates is guessed only once.
type guessKey struct {
	nameValue, digestValue *render.Leaf
	text                   string
	form                   scan.Form
	target                 ref.Ref
	stale                  digest.Digest
}

func (img *renderedImage) guessKey() guessKey {
	return guessKey{img.nameValue, img.digestValue, img.rendered.Text, img.rendered.Form, img.target(), img.listed.Stale}
}

// candidateID is equal for two candidates that make the same change.
type candidateID struct {
	place   string
	from    int
	prefix  string
	hexOnly bool
}

func (s pinCandidate) id() candidateID { return candidateID{s.String(), s.from, s.prefix, s.hexOnly} }

func (s pinCandidate) mark() digest.Digest { return digest.FromString(fmt.Sprint(s.id())) }

// markStart is the start of the made-up digest. It still shows in a label that is cut short.
func (s pinCandidate) markStart() string { return s.mark().Encoded()[:markStartLength] }

const markStartLength = 12

// search tries each guess until the pins that move have candidates, or no guess is left.
func (r *Release) search(pins []scan.Pin) *search {
	s := &search{
		Release: r, wanted: map[*scan.Site]digest.Digest{}, pinned: map[*renderedImage]digest.Digest{},
		tried: map[candidateID]error{}, reach: map[*render.Leaf]map[*scan.Site]bool{},
		guessed: map[guessKey][]pinCandidate{},
	}
	for _, pin := range pins {
		if pin.Moves() {
			s.wanted[pin.Site] = pin.Digest
		}
	}
	s.schemas = r.SchemaChecks()
	for s.round((*Release).presentPins, true) {
	}
	for _, guess := range guesses {
		for s.round(guess, false) {
		}
	}
	return s
}

// unpinnedImages returns the images that are to be pinned and have no candidate yet.
func (s *search) unpinnedImages() []*renderedImage {
	return slices.DeleteFunc(slices.Clone(s.images), func(img *renderedImage) bool { return !s.isUnpinned(img) })
}

func (s *search) isUnpinned(img *renderedImage) bool {
	return s.wanted[img.listed] != "" && s.pinned[img] == ""
}

// round tries one batch of a guess's candidates, and reports whether there was any.
// A guess is either for the images that have a digest now, or for those that have none.
func (s *search) round(guess func(*Release, *renderedImage) []pinCandidate, hasDigest bool) bool {
	var batch []pinCandidate
	taken := map[string][]pinCandidate{} // by place
	for _, each := range s.accepted {
		taken[each.String()] = append(taken[each.String()], each)
	}
	asked := map[guessKey]bool{}
	for _, img := range s.unpinnedImages() {
		like := img.guessKey()
		if asked[like] || img.rendered.Ref.Pinned() != hasDigest {
			continue
		}
		asked[like] = true
		for _, candidate := range guess(s.Release, img) {
			if !s.mayFeed(candidate, img) {
				continue
			}
			if candidate.concerns(img) {
				s.guessed[like] = append(s.guessed[like], candidate)
			}
			id := candidate.id()
			if _, done := s.tried[id]; done || slices.ContainsFunc(taken[id.place], candidate.overlaps) {
				continue
			}
			s.tried[id] = nil
			taken[id.place] = append(taken[id.place], candidate)
			batch = append(batch, candidate)
		}
	}
	s.try(batch)
	return batch != nil && s.Aborted == nil
}

// mayFeed is false if a trial has shown that a candidate's value has nothing to do with an image.
func (s *search) mayFeed(candidate pinCandidate, img *renderedImage) bool {
	reach, known := s.reach[candidate.value]
	return !known || reach[img.listed] || candidate.value == img.nameValue || candidate.value == img.digestValue
}

// learnReach notes the images in which the made-up digest of each value of a batch shows.
func (s *search) learnReach(batch []pinCandidate, v renderDiff) {
	reaches := map[string]map[*scan.Site]bool{} // by the start of a mark
	for _, candidate := range batch {
		reaches[candidate.markStart()] = map[*scan.Site]bool{}
	}
	for img, text := range v.texts {
		for at := range len(text) - markStartLength + 1 {
			if reach := reaches[text[at:at+markStartLength]]; reach != nil {
				reach[img.listed] = true
			}
		}
	}
	for _, candidate := range batch {
		if candidate.value == nil || !candidate.isAtEnd() {
			continue
		}
		reach := reaches[candidate.markStart()]
		unread := len(v.faults) == 0 && candidate.value.Text == ""
		if s.reach[candidate.value] == nil && (len(reach) > 0 || unread) {
			s.reach[candidate.value] = reach
		}
	}
}

// isAtEnd tells a candidate that stands for its whole value from one of several in a longer text.
func (s pinCandidate) isAtEnd() bool {
	return s.to == len(s.value.Text) && !strings.ContainsAny(s.value.Text, " ,;\n")
}

// concerns reports whether a candidate is more than a blank key somewhere in the values.
func (s pinCandidate) concerns(img *renderedImage) bool {
	return s.file != nil || s.value.Text != "" || s.value.Beside(img.nameValue)
}

// try accepts the candidates that pin something and change nothing else.
func (s *search) try(batch []pinCandidate) {
	if len(batch) == 0 || s.Aborted != nil {
		return
	}
	v := s.trial(slices.Concat(s.accepted, batch))
	s.learnReach(batch, v)
	blamed := s.blame(batch, v.faults)
	fed := s.byMark(v.pinned)
	remaining := slices.DeleteFunc(slices.Clone(batch), func(candidate pinCandidate) bool {
		err := blamed[candidate]
		if len(v.faults) == 0 {
			err = s.checkUsable(candidate, fed[candidate.mark()])
		}
		s.tried[candidate.id()] = err
		return err != nil
	})
	switch {
	case len(remaining) < len(batch):
		s.try(remaining)
	case len(v.faults) > 0:
		s.try(batch[:len(batch)/2])
		s.try(batch[len(batch)/2:])
	default:
		s.accept(batch, fed)
	}
}

// checkUsable says why a candidate that renders well cannot be used: it feeds two images, or cannot be written.
func (s *search) checkUsable(candidate pinCandidate, fed []*renderedImage) error {
	if len(fed) == 0 {
		return nil
	}
	for _, img := range fed {
		if img.pulled() != fed[0].pulled() {
			return fmt.Errorf("it feeds both %s and %s", fed[0].pulled(), img.pulled())
		}
	}
	return s.canWrite(candidate, fed[0])
}

// byMark returns, in order, the images that have each made-up digest.
func (s *search) byMark(pinned map[*renderedImage]digest.Digest) map[digest.Digest][]*renderedImage {
	fed := map[digest.Digest][]*renderedImage{}
	for _, img := range s.images {
		fed[pinned[img]] = append(fed[pinned[img]], img)
	}
	return fed
}

func (s *search) accept(batch []pinCandidate, fed map[digest.Digest][]*renderedImage) {
	for _, candidate := range batch {
		mark := candidate.mark()
		if !slices.ContainsFunc(fed[mark], s.isUnpinned) {
			continue
		}
		s.accepted = append(s.accepted, candidate)
		for _, img := range fed[mark] {
			s.pinned[img] = mark
		}
	}
}

// variantWith returns the variant in which some choices are made.
func variantWith(choices []choice, schemas []render.SchemaCheck) render.Variant {
	v := render.Variant{Files: map[*common.File]string{}, Schemas: schemas}
	for _, group := range byPlace(choices) {
		first := group[0]
		text := spliced(first.text(), splicesOf(group))
		if first.file != nil {
			v.Files[first.file.File] = text
		} else {
			v.Values = append(v.Values, render.Setting{Path: first.value.Path, Value: text})
		}
	}
	return v
}

// trial renders with each candidate's made-up digest in its place.
func (s *search) trial(candidates []pinCandidate) renderDiff {
	var choices []choice
	for _, each := range candidates {
		choices = append(choices, choice{pinCandidate: each, digest: each.mark()})
	}
	return s.trialOf(choices, nil)
}

func (s *search) trialOf(choices []choice, names newNames) renderDiff {
	after, err := s.Render(variantWith(choices, s.schemas))
	if err != nil {
		return renderDiff{faults: faultsOf(err)}
	}
	return s.diffRender(after, names)
}
