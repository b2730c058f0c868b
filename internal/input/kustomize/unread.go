package kustomize

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/scan"
)

// unreadStep is a plugin, or a remote patch or component.
type unreadStep struct {
	site     *scan.Site
	settings string // of a plugin, where they can be read
}

// asStep wraps include, so that an entry that it leaves out is noted as an unread step.
func (k *kustomization) asStep(include func(entry string) bool) func(string) bool {
	return func(entry string) bool {
		before := len(k.unscanned)
		included := include(entry)
		if !included && len(k.unscanned) > before {
			k.unreadSteps = append(k.unreadSteps, unreadStep{k.unscanned[before], k.settingsOf(entry)})
		}
		return included
	}
}

// settingsOf returns the text of a transformer's settings, which may be a folder of files.
func (k *kustomization) settingsOf(entry string) string {
	if isInline(entry) {
		return entry
	}
	if isRemote(entry) || k.graph.isFetched(k.dir) && !k.readable[k.resolve(entry)] {
		return ""
	}
	files := map[string]Use{k.resolve(entry): Manifest}
	if folder := k.graph.load(k.resolve(entry)); folder != nil {
		files = filesOf(folder.tree())
	}
	var text strings.Builder
	for path := range files {
		data, _ := readRegular(path) // with none, nothing is known of the step
		text.Write(data)
	}
	return text.String()
}

// refuseRenamable refuses each pin whose image may be renamed by a step that is not run.
// The new name would get the digest of the old one.
func (t *install) refuseRenamable(ctx context.Context, pins []scan.Pin) (problems scan.Problems) {
	for _, k := range t.tree {
		for _, pin := range pins {
			if name := t.unreadRenamer(ctx, k, pin.Site); name != "" && t.reaches(k, pin.Site) {
				cause := name + " in " + t.tracer.name(k.path) + " may rename it and is not run, so a pin cannot be verified"
				problems = append(problems, pin.Site.Problem(cause, "").With(pinTheOutput))
			}
		}
	}
	return problems
}

// unreadRenamer names a step of k that builds leave out and that may rename an image, or returns "".
func (t *install) unreadRenamer(ctx context.Context, k *kustomization, site *scan.Site) string {
	for _, s := range k.unreadSteps {
		if s.mayRename(site) {
			return s.site.Text
		}
	}
	for i, replacement := range k.spec.Replacements {
		if !t.failingSteps(ctx)[step{k.path, "replacements", i}] {
			continue
		}
		inline, _ := json.Marshal(replacement) // it was read from JSON
		text := string(inline)
		if replacement.Path != "" {
			text = k.settingsOf(replacement.Path)
		}
		if strings.Contains(text, "image") && strings.Contains(text, "delimiter") { // otherwise it replaces the digest too
			return "a replacement"
		}
	}
	return ""
}

// reaches reports whether the steps of k apply to what a site gives.
func (t *install) reaches(k *kustomization, site *scan.Site) bool {
	if k == t.kustomization || k.isComponent() {
		return true
	}
	_, included := filesOf(k.tree())[t.tracer.pathOf[site.File]]
	return included
}

// mayRename looks for the image in the step's settings. If those are not known, it is true until the user skips the step.
func (s unreadStep) mayRename(site *scan.Site) bool {
	if s.settings == "" {
		return s.site.IsUnread()
	}
	name, _ := scan.SplitName(site.Text)
	return slices.ContainsFunc(wordsOf(s.settings), func(word string) bool {
		word, _ = scan.SplitName(strings.TrimRight(word, ":/$"))
		return word == name || strings.HasPrefix(name, word+"/")
	})
}
