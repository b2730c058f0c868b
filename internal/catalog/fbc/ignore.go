package fbc

import (
	"path"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/files/ignore"
	"github.com/pinmirror/pinmirror/internal/files/text"
)

const ignoreFile = ".indexignore"

// WithoutIgnored returns the files that opm would read, by name.
// Their names are paths within the catalog, with slashes.
func WithoutIgnored(files []File) ([]File, error) {
	// By depth, so that the rules of a folder come after those above it, and win.
	depth := func(f File) int { return strings.Count(f.Name, "/") }
	var rules ignore.Rules
	for _, f := range slices.SortedStableFunc(slices.Values(files), func(a, b File) int { return depth(a) - depth(b) }) {
		if folder, name := path.Split(f.Name); name == ignoreFile {
			data, err := text.ReadFile(f.Path)
			if err != nil {
				return nil, err
			}
			rules = append(rules, ignore.Parse(folder, string(data))...)
		}
	}
	read := slices.DeleteFunc(slices.Clone(files), func(f File) bool {
		return path.Base(f.Name) == ignoreFile || rules.Match(f.Name)
	})
	slices.SortFunc(read, func(a, b File) int { return strings.Compare(a.Name, b.Name) })
	return read, nil
}
