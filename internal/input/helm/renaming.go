package helm

import (
	"path"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/input/helm/render"
)

// renaming is one way in which an image may get a new name: some text for one or more values or templates.
type renaming []choice

func (way renaming) clashesWith(choices []choice) bool {
	return slices.ContainsFunc(way, func(own choice) bool {
		return slices.ContainsFunc(choices, func(other choice) bool {
			// A digest may directly follow a name, but two texts cannot both fill one blank.
			touches := own.from < other.to && other.from < own.to || own.from == other.from
			return touches && own.sharesPlace(other.pinCandidate) && !own.isSameAs(other)
		})
	})
}

func (c choice) isSameAs(other choice) bool { return c.id() == other.id() && c.to == other.to }

// addTo adds the choices that are not there yet. Images that share a value ask for the same one.
func (way renaming) addTo(choices []choice) []choice {
	for _, c := range way {
		if !slices.ContainsFunc(choices, c.isSameAs) {
			choices = append(slices.Clip(choices), c)
		}
	}
	return choices
}

func setValue(img *renderedImage, l *render.Leaf, text string) choice {
	return choice{pinCandidate: wholeValue(l, text, nameText), image: img}
}

// replacingWord returns the renaming that replaces each occurrence of a word in one value or template.
func replacingWord(img *renderedImage, place pinCandidate, old, text, notBefore string) (way renaming) {
	place.kind = nameText
	place.prefix = text
	for _, at := range occurrences(place.text(), old, notBefore) {
		// In a longer path, the word is the end of another name.
		if !strings.HasSuffix(place.text()[:at], "/") || strings.HasSuffix(place.text()[:at], "//") {
			place.from, place.to = at, at+len(old)
			way = append(way, choice{pinCandidate: place, image: img})
		}
	}
	return way
}

// renamings lists the ways to give an image a new name, best first.
// A way that changes only a registry is better, since a later version of the chart can still change the rest.
func (r *Release) renamings(img *renderedImage, name string) []renaming {
	written := fullNameOf(img.rendered)
	end := r.endInNameValue(img)
	start := strings.TrimSuffix(strings.TrimSuffix(written, end), "/")
	var inValues, inBlanks, inTemplates []renaming
	if end == written {
		inValues = append(inValues, setEnd(img, end, name))
	}
	if end != "" {
		inValues = append(inValues, splitOver(img, r.holding(start, img), start, end, name)...)
		inBlanks = splitOver(img, r.blankRegistries(img), start, end, name)
	}
	for _, first := range startsOf(written) {
		newFirst, keepsRest := strings.CutSuffix(name, strings.TrimPrefix(written, first))
		if !keepsRest {
			continue
		}
		for _, l := range r.holding(first, img) {
			inValues = append(inValues, replacingWord(img, pinCandidate{value: l}, first, newFirst, ""))
		}
		for _, l := range r.blankRegistries(img) {
			inBlanks = append(inBlanks, renaming{setValue(img, l, newFirst)})
		}
		inTemplates = append(inTemplates, r.inTemplates(img, first, newFirst)...)
	}
	ways := slices.Concat(inValues, inBlanks, r.inOneValue(img, start, end, name), inTemplates)
	return slices.DeleteFunc(ways, func(way renaming) bool { return way == nil })
}

// startsOf returns a name, and then each start of it that ends before a slash, longest first.
func startsOf(name string) (starts []string) {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		starts = append(starts, name)
	}
	return starts
}

// endInNameValue returns the longest end of an image's name that the value which names it holds, or "".
func (r *Release) endInNameValue(img *renderedImage) string {
	end := fullNameOf(img.rendered)
	for end != "" && (img.nameValue == nil || setEnd(img, end, "") == nil) {
		_, end, _ = strings.Cut(end, "/")
	}
	return end
}

// setEnd replaces that end. One that stays is not written, so that a later version of the chart can change it.
func setEnd(img *renderedImage, end, text string) renaming {
	if text == end {
		return nil
	}
	return replacingWord(img, pinCandidate{value: img.nameValue}, end, text, "/")
}

// splitOver lists the ways to put the start of a new name into one of some values, and the rest into the name's own.
func splitOver(img *renderedImage, registries []*render.Leaf, start, end, name string) (ways []renaming) {
	for _, l := range registries {
		for _, newEnd := range newEnds(img, start, end, name) {
			newStart := strings.TrimSuffix(name, "/"+newEnd)
			if strings.HasSuffix(l.Text, "/") {
				newStart += "/"
			}
			ways = append(ways, append(renaming{setValue(img, l, newStart)}, setEnd(img, end, newEnd)...))
		}
	}
	return ways
}

// newEnds lists what the value with the end of a name may become, where another value has the start.
// The first suits all the images that share that other value.
func newEnds(img *renderedImage, start, end, name string) []string {
	ends := []string{end, path.Base(name)}
	if !strings.Contains(start, "/") {
		ends = slices.Insert(ends, 0, img.target().Repo.Path) // with Docker Hub's library/
	}
	_, belowHost, _ := strings.Cut(name, "/")
	ends = append(ends, belowHost)
	return slices.DeleteFunc(slices.Compact(ends), func(end string) bool { return !strings.HasSuffix(name, "/"+end) })
}

// holding returns the values that are all of some text, the nearest to the image's name first.
func (r *Release) holding(text string, img *renderedImage) []*render.Leaf {
	return r.nearest(img, func(l *render.Leaf) bool { return text != "" && strings.TrimSuffix(l.Text, "/") == text })
}

// blankRegistries are the values that may put a registry before a name, in place of the chart's default.
func (r *Release) blankRegistries(img *renderedImage) []*render.Leaf {
	blanks := r.nearest(img, func(l *render.Leaf) bool {
		applies := l.Beside(img.nameValue) || slices.Contains(l.Path, "global") || len(l.Path) == 1
		return l.Text == "" && applies && render.EndsWith(l.Path.Key(), "registry", "hub")
	})
	return append(blanks, r.unset(img, "registry")...)
}

func (r *Release) nearest(img *renderedImage, wanted func(*render.Leaf) bool) []*render.Leaf {
	distance := func(l *render.Leaf) int {
		if img.nameValue == nil {
			return len(l.Path)
		}
		shared := 0
		for shared < min(len(l.Path), len(img.nameValue.Path)) && l.Path[shared] == img.nameValue.Path[shared] {
			shared++
		}
		return len(l.Path) - 1 - shared // the steps away from the way to the name
	}
	leaves := slices.DeleteFunc(slices.Clone(r.Leaves), func(l *render.Leaf) bool { return !wanted(l) })
	slices.SortStableFunc(leaves, func(a, b *render.Leaf) int { return len(b.Path) - len(a.Path) })
	slices.SortStableFunc(leaves, func(a, b *render.Leaf) int { return distance(a) - distance(b) })
	return leaves
}

// inOneValue lists the ways to put all of a new name into one value.
func (r *Release) inOneValue(img *renderedImage, start, end, name string) (ways []renaming) {
	if end != "" {
		ways = append(ways, setEnd(img, end, name))
		for _, l := range r.holding(start, img) {
			ways = append(ways, append(setEnd(img, end, name), setValue(img, l, "")))
		}
	}
	written := fullNameOf(img.rendered)
	for _, l := range r.Leaves {
		switch {
		case l.Text == "" && l.Beside(img.nameValue) && render.EndsWith(l.Path.Key(), "repository", "repo", "image", "override"):
			ways = append(ways, renaming{setValue(img, l, name)})
		case l != img.nameValue && strings.Contains(written, "/"):
			ways = append(ways, replacingWord(img, pinCandidate{value: l}, written, name, "/"))
		}
	}
	return ways
}

// inTemplates lists the files that spell out the start of an image's name, first the one that renders it.
func (r *Release) inTemplates(img *renderedImage, start, newStart string) (ways []renaming) {
	for _, f := range r.Files {
		way := slices.DeleteFunc(replacingWord(img, pinCandidate{file: f}, start, newStart, ""), func(c choice) bool {
			before, after := c.text()[:c.from], c.text()[c.to:]
			if start != fullNameOf(img.rendered) { // the rest must come from a value, or it is another image's
				return !strings.HasPrefix(after, "/{{") && !strings.HasPrefix(after, "/%s") && !strings.HasPrefix(after, `"`)
			}
			line := before[strings.LastIndexByte(before, '\n')+1:]
			isReference := strings.IndexAny(after, ":@") == 0 && !strings.HasPrefix(after, ": ") && !strings.HasPrefix(after, ":\n")
			return strings.HasPrefix(after, "/") || !isReference && !strings.Contains(strings.ToLower(line), "image")
		})
		switch {
		case len(way) == 0:
		case f.Template == img.Template:
			ways = slices.Insert(ways, 0, way)
		default:
			ways = append(ways, way)
		}
	}
	return ways
}
