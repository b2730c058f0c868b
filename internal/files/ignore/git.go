package ignore

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/pinmirror/pinmirror/internal/files/fspath"
)

// ByGit reports whether the .gitignore files of a repository keep a file out of it.
func ByGit(file string) bool {
	file = fspath.Real(file)
	root := fspath.Repository(file)
	name, err := filepath.Rel(root, file)
	if root == "" || err != nil {
		return false
	}
	name = filepath.ToSlash(name)
	var rules Rules
	var folder string
	for step := range strings.SplitAfterSeq(name, "/") {
		text, _ := os.ReadFile(filepath.Join(root, folder, ".gitignore")) // most folders have none
		rules = append(rules, Parse(folder, string(text))...)
		folder += step
	}
	return rules.Match(name)
}
