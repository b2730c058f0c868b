package helm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// newNames holds the name that each image is to have in the render: its place in a mirror, or its host respelt.
type newNames map[*renderedImage]string

func (r *Release) newNames(pins []scan.Pin) newNames {
	names := newNames{}
	bySite := pinsBySite(pins)
	for _, img := range r.images {
		switch pin, wanted := bySite[img.listed]; {
		case !wanted:
		case pin.Relocates() && img.renamed == nil: // otherwise the post-renderer takes the name
			names[img] = pin.Repo.String()
		case img.rendered.MisspeltHost() != "":
			names[img] = scan.Respelt(fullNameOf(img.rendered))
		}
	}
	return names
}

// renameSearch looks for the values and templates that give images new names. Renders tell which of them work.
type renameSearch struct {
	*search
	names newNames
	// choices are the digests, and then the renamings that were accepted.
	choices []choice
	untried map[*renderedImage][]renaming
	done    map[*renderedImage]bool
}

// rename adds to the choices of digests those that give each image its new name.
// It returns a failure for each site where none do.
func (s *search) rename(digests []choice, pins []scan.Pin) (choices []choice, problems scan.Problems) {
	names := s.newNames(pins)
	if len(names) == 0 {
		return digests, nil
	}
	r := &renameSearch{search: s, names: names, untried: map[*renderedImage][]renaming{}, done: map[*renderedImage]bool{}}
	for _, c := range digests {
		r.choices = append(r.choices, c.withName(names[c.image]))
	}
	if !slices.Equal(r.choices, digests) {
		r.try(nil)
	}
	for img, name := range names {
		r.untried[img] = slices.DeleteFunc(s.renamings(img, name), r.cannotWrite)
	}
	for batch := r.nextBatch(); batch != nil && r.Aborted == nil; batch = r.nextBatch() {
		r.try(batch)
	}
	bySite := pinsBySite(pins)
	for _, img := range s.images {
		if names[img] != "" && !r.done[img] {
			problems = append(problems, r.explain(img, bySite[img.listed]))
		}
	}
	return r.choices, problems
}

// withName returns a choice that writes a whole reference, with another name in it.
func (c choice) withName(name string) choice {
	written, version := scan.SplitName(c.prefix)
	img := c.image
	known := []string{fullNameOf(img.rendered), fullNameOf(cmp.Or(img.unpinned, img.rendered)), img.target().Repo.String()}
	if name != "" && strings.HasPrefix(version, ":") && slices.Contains(known, written) {
		c.prefix = name + version
	}
	return c
}

func (r *renameSearch) cannotWrite(way renaming) bool {
	return slices.ContainsFunc(way, func(c choice) bool { return r.canWrite(c.pinCandidate, c.image) != nil })
}

// nextBatch takes the best renaming that each image has left. One that clashes with another in the batch waits.
func (r *renameSearch) nextBatch() (batch []renaming) {
	var taken []choice
	for _, img := range r.images {
		if r.done[img] {
			continue
		}
		ways := slices.DeleteFunc(r.untried[img], func(way renaming) bool { return way.clashesWith(r.choices) })
		if len(ways) > 0 && !ways[0].clashesWith(taken) {
			batch = append(batch, ways[0])
			taken = append(taken, ways[0]...)
			ways = ways[1:]
		}
		r.untried[img] = ways
	}
	return batch
}

// try accepts the renamings that give their images the right names, and do no harm.
func (r *renameSearch) try(batch []renaming) {
	choices := r.choices
	for _, way := range batch {
		choices = way.addTo(choices)
	}
	v := r.trialOf(choices, r.names)
	if needsConsent(v) && !slices.ContainsFunc(choices, isConsent) {
		choices = r.consent().addTo(choices)
		v = r.trialOf(choices, r.names)
	}
	isRight := func(img *renderedImage) bool { return v.nameOf(img) == r.names[img] }
	undoes := slices.ContainsFunc(r.images, func(img *renderedImage) bool { return r.done[img] && !isRight(img) })
	working := slices.DeleteFunc(slices.Clone(batch), func(way renaming) bool { return !isRight(way[0].image) })
	switch harms := len(v.faults) > 0 || undoes; {
	case r.Aborted != nil, len(batch) <= 1 && (harms || len(working) < len(batch)):
	case harms:
		r.try(batch[:len(batch)/2])
		r.try(batch[len(batch)/2:])
	case len(working) == 0 && batch != nil:
	case len(working) < len(batch):
		r.try(working)
	default:
		r.choices = choices
		for img := range r.names {
			r.done[img] = isRight(img)
		}
	}
}

func (r *renameSearch) explain(img *renderedImage, pin scan.Pin) scan.Problem {
	if !pin.Relocates() {
		return img.listed.Misspelling("give the chart a value with that spelling")
	}
	for _, way := range r.renamings(img, r.names[img]) {
		if problem, found := r.explainNoFile(way[0].pinCandidate, r.canWrite(way[0].pinCandidate, img), img); found {
			return problem
		}
	}
	problem := pin.NotRelocated("no value of the chart was found that sets its name")
	if r.isNamedByObject() {
		return problem
	}
	return problem.With(advice.PipeToPin.To("relocate it in a Helm post-renderer", ""))
}

// consentPath is the value without which Bitnami's charts, and those that copy them, refuse an image of another name.
var consentPath = render.Path{"global", "security", "allowInsecureImages"}

func needsConsent(v renderDiff) bool {
	return slices.ContainsFunc(v.faults, func(f fault) bool { return strings.Contains(f.cause, consentPath.String()) })
}

func isConsent(c choice) bool { return c.value != nil && c.value.Name == consentPath.String() }

// consent sets that value, in the layer that the first of the images is renamed in.
func (r *renameSearch) consent() renaming {
	first := slices.IndexFunc(r.images, func(img *renderedImage) bool { return r.names[img] != "" })
	way := renaming{setValue(r.images[first], render.NewLeaf(consentPath, ""), "true")}
	if r.cannotWrite(way) {
		return nil
	}
	return way
}

func (r *Release) consentWarnings(choices []choice) scan.Problems {
	if !slices.ContainsFunc(choices, isConsent) {
		return nil
	}
	cause := consentPath.String() + " is set, since the chart refuses an image of another name without it"
	return scan.Problems{{File: r.File, Line: r.Line, Cause: cause, Warning: true}}
}
