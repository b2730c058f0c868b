package helm

import (
	"path"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// nameOf returns the last part of an image's name, which charts rarely split across values.
func nameOf(site *scan.Site) string { return path.Base(fullNameOf(site)) }

func fullNameOf(site *scan.Site) string { return site.WrittenName() }

// sourceNameOf returns the last part that an image's name had before any relocation.
func sourceNameOf(site *scan.Site) string { return path.Base(site.Ref.Repo.Path) }

// tailOf returns a reference from the last part of its name on.
func tailOf(site *scan.Site) string {
	_, version := scan.SplitName(site.Text)
	return nameOf(site) + version
}

// occurrences returns the offsets at which word stands in text.
// It must not be part of a longer name, or be followed by one of notBefore.
func occurrences(text, word, notBefore string) (offsets []int) {
	for at := 0; word != ""; at += len(word) {
		i := strings.Index(text[at:], word)
		if i < 0 {
			break
		}
		at += i
		after := text[at+len(word):]
		joinsBefore := at > 0 && inName(word[0]) && inName(text[at-1])
		joinsAfter := after != "" && (inName(after[0]) || strings.Contains(notBefore, after[:1]))
		if !joinsBefore && !joinsAfter {
			offsets = append(offsets, at)
		}
	}
	return offsets
}

func inName(c byte) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '.' || c == '_' || c == '-'
}

// splice replaces the bytes from one offset up to another.
type splice struct {
	from, to int
	text     string
}

// spliced returns text with splices made. They must not overlap.
func spliced(text string, splices []splice) string {
	for _, s := range slices.SortedFunc(slices.Values(splices), func(a, b splice) int { return b.from - a.from }) {
		text = text[:s.from] + s.text + text[s.to:]
	}
	return text
}

func isDigestKey(p render.Path) bool {
	return strings.Contains(strings.ToLower(p.Key()), "digest") || render.EndsWith(p.Key(), "sha", "sha256", "shasum") ||
		render.EndsWith(p.Parent().Key(), "digests")
}

func isTagKey(p render.Path) bool {
	return render.EndsWith(p.Key(), "tag", "version") || render.EndsWith(p.Parent().Key(), "tags")
}

func isImageKey(p render.Path) bool {
	return strings.Contains(strings.ToLower(p.Parent().Key()+" "+p.Key()), "image") ||
		render.EndsWith(p.Key(), "repository", "repo")
}
