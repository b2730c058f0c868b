package kustomize

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// comparison holds the pins by which two builds may differ.
type comparison []scan.Pin

// gives reports whether one of the pins gives a repository its digest.
func (c comparison) gives(r ref.Ref) bool {
	return slices.ContainsFunc(c, func(pin scan.Pin) bool { return pin.Digest == r.Digest && pin.Site.Ref.Repo == r.Repo })
}

func (c comparison) builds(before, after []byte, exempt func(object *document.Node) bool) error {
	_, olds, oldErr := document.Parse("the build", before)
	_, news, newErr := document.Parse("the build", after)
	if err := cmp.Or(oldErr, newErr); err != nil {
		return err
	}
	if len(olds) != len(news) {
		return errors.New("the number of objects would change")
	}
	for i, old := range olds {
		if effect := c.nodes("", old, news[i], true); effect != nil && !exempt(old) {
			effect.object = kindOf(old) + "/" + nameOf(old)
			if kindOf(old) == standInKind {
				effect.object = "an object in the manifests that were not read"
			}
			return *effect
		}
	}
	return nil
}

func (c comparison) nodes(key string, old, got *document.Node, mayPin bool) *sideEffectError {
	differs := &sideEffectError{key: key, old: old.Text(), new: got.Text()}
	switch {
	case key == "relatedImages":
		return nil
	case old == nil || got == nil || old.Resolved().Kind != got.Resolved().Kind || len(old.Items()) != len(got.Items()):
		return differs
	case old.Text() != got.Text() && (!mayPin || !c.onlyPinned(old.Text(), got.Text())):
		return differs
	}
	for i, item := range old.Items() {
		if effect := c.nodes(key, item, got.Items()[i], mayPin); effect != nil {
			return effect
		}
	}
	for name := range got.Entries() {
		if old.Get(name) == nil && name != "relatedImages" {
			return &sideEffectError{key: name, new: got.Get(name).Text()}
		}
	}
	for name, value := range old.Entries() {
		// A label cannot hold a digest.
		isLabel := name == "labels" || name == "matchLabels"
		if effect := c.nodes(name, value, got.Get(name), mayPin && !isLabel); effect != nil {
			return effect
		}
	}
	return nil
}

// onlyPinned reports whether two texts differ only in words that gained a digest, or have another.
func (c comparison) onlyPinned(old, got string) bool {
	olds, news := wordsOf(old), wordsOf(got)
	if len(olds) == 0 {
		return strings.HasPrefix(got, "sha256:")
	}
	return slices.EqualFunc(olds, news, func(old, got string) bool {
		return old == got || c.isPinOf(old, got) || c.isRelocationOf(old, got)
	})
}

func (c comparison) isPinOf(old, got string) bool {
	oldName, oldTag := scan.SplitName(withoutDigest(old))
	name, tag := scan.SplitName(withoutDigest(got))
	sameName := name == oldName || name == scan.Respelt(oldName) || strings.HasSuffix(name, "/"+oldName)
	sameTag := tag == oldTag || tag == "" || name == "sha256" || oldTag == "" && (tag == ":latest" || digestOf(old) != "")
	return strings.Contains(got, "sha256:") && sameName && sameTag && !c.hasForeignDigest(got)
}

// isRelocationOf reports whether a word has the new name that a pin gives it, or a field of that name.
func (c comparison) isRelocationOf(old, got string) bool {
	for _, pin := range c {
		if !pin.Relocates() {
			continue
		}
		undoes := func(was, now string) bool {
			undone := strings.Replace(got, now, was, 1)
			return undone != got && (undone == old || c.isPinOf(old, undone))
		}
		if undoes(pin.Site.WrittenName(), pin.Repo.String()) ||
			slices.ContainsFunc(pin.Rewrites(), func(r scan.Rewrite) bool { return undoes(r.Span.Text(), r.Text) }) {
			return true
		}
	}
	return false
}

// hasForeignDigest reports whether a word has the digest of another repository.
// That happens when an overlay renames a pinned image.
func (c comparison) hasForeignDigest(word string) (foreign bool) {
	name, _ := scan.SplitName(word)
	for _, pin := range c {
		if !strings.HasSuffix(word, "@"+pin.Digest.String()) {
			continue
		}
		own, _ := scan.SplitName(pin.Site.Text)
		isOwn := name == own || strings.HasSuffix(name, "//"+own) || name == pin.Site.Ref.Repo.String()
		if isOwn || !strings.Contains(name, "/") {
			return false
		}
		foreign = pin.Site.Form != scan.TagField
	}
	return foreign
}

func wordsOf(text string) []string {
	var words []string
	for from, to := range scan.Words(text) {
		words = append(words, text[from:to])
	}
	return words
}
