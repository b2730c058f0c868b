// Package ignore reads patterns with the syntax of a .gitignore file.
package ignore

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Rules are lines of such files. The last one that matches a file decides.
type Rules []rule

type rule struct {
	folder, glob         string
	negated, onlyFolders bool
}

// Parse reads the file of a folder, whose name is empty or ends in a slash.
func Parse(folder, text string) (rules Rules) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		r := rule{folder: folder}
		line, r.negated = strings.CutPrefix(line, "!")
		line, r.onlyFolders = strings.CutSuffix(line, "/")
		if !strings.Contains(line, "/") {
			line = "**/" + line
		}
		r.glob = strings.TrimPrefix(line, "/")
		rules = append(rules, r)
	}
	return rules
}

// Match reports whether a file is ignored. Its name has slashes.
func (rules Rules) Match(name string) bool {
	for _, r := range slices.Backward(rules) {
		within, ok := strings.CutPrefix(name, r.folder)
		if ok && (doublestar.MatchUnvalidated(r.glob+"/**/*", within) ||
			!r.onlyFolders && doublestar.MatchUnvalidated(r.glob, within)) {
			return !r.negated
		}
	}
	return false
}
