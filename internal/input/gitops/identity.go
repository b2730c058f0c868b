package gitops

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"al.essio.dev/pkg/shellescape"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/fetched"
	"github.com/pinmirror/pinmirror/internal/input/remote"
	"github.com/pinmirror/pinmirror/internal/redact"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// identities holds what a run has learnt about trees that have no remote of the repository that they may be.
type identities struct {
	compared memo.Map[comparison, bool]

	mu      sync.Mutex
	guesses map[string]scan.Problem // by URL
}

type comparison struct{ root, download, file, kind string }

// isAt reports whether a tree is the repository. Where its remotes cannot tell, a download does.
// If there is none, a tree that may be a copy or a mirror is taken for the repository, and [Env.Guesses] says so.
func (g Git) isAt(root string) bool {
	if g.URL == "" {
		return true
	}
	kin := kinshipOf(g.URL, remotesOf(root))
	switch {
	case kin == unrelated || kin == cloned:
		return kin == cloned
	case g.download == nil || g.bootstrapped:
		return true
	}
	download, err := g.download()
	if err == nil {
		return g.isSameProject(root, download)
	}
	if kin == possible && !errors.Is(err, errSkipped) {
		g.identities.noteGuess(g, err)
	}
	return kin == possible
}

// isSameProject reports whether a tree has the commit of a download, or the download has the object or one beside it.
func (g Git) isSameProject(root string, download *remote.Download) bool {
	file, _ := g.own()
	kind := g.Object.Get("kind").Text()
	same, _ := g.identities.compared.Do(comparison{root, download.Path, file, kind}, func() (bool, error) {
		name, err := filepath.Rel(root, file)
		holdsObject := err == nil && filepath.IsLocal(name)
		if holdsObject && sharesObject(file, filepath.Join(download.Path, name), kind) {
			return true, nil
		}
		return g.isInHistory(download, gitDirOf(root)), nil
	})
	return same
}

// sharesObject reports whether two files are the same, or if two files
// of one name in their folders have an object of a kind with the same name.
func sharesObject(file, other, kind string) bool {
	ours, _ := document.ReadFile(file) // the object was read from there
	if theirs, err := document.ReadFile(other); err == nil && bytes.Equal(ours, theirs) {
		return true
	}
	entries, _ := os.ReadDir(filepath.Dir(other)) // another project need not have the folder
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		names := namesIn(filepath.Join(filepath.Dir(file), entry.Name()), kind)
		return len(names) > 0 && slices.ContainsFunc(namesIn(filepath.Join(filepath.Dir(other), entry.Name()), kind),
			func(name string) bool { return slices.Contains(names, name) })
	})
}

// namesIn returns the names of the objects of a kind in a file. One that cannot be parsed has none.
func namesIn(file, kind string) (names []string) {
	data, _ := document.ReadFile(file)
	_, objects, _ := document.Parse(file, data)
	for _, object := range objects {
		if name := object.Get("metadata", "name").Text(); name != "" && object.Get("kind").Text() == kind {
			names = append(names, name)
		}
	}
	return names
}

// noteGuess keeps the first place that names each repository.
func (ids *identities) noteGuess(g Git, err error) {
	address := redact.Text(g.URL)
	at := fetched.PlaceOf(g.Object)
	warning := scan.Problem{
		File: at.File, Line: at.Line, Image: address, Warning: true,
		Cause: "your files are read in its place, but no Git remote has this address, " +
			"and it cannot be fetched to compare (" + err.Error() + ")",
		Fix: "if they are this repository, run git remote add deployed " + shellescape.Quote(address),
	}.With(advice.Of(err)...)

	ids.mu.Lock()
	defer ids.mu.Unlock()
	if ids.guesses == nil {
		ids.guesses = map[string]scan.Problem{}
	}
	first, noted := ids.guesses[address]
	if !noted || at.Compare(scan.Place{File: first.File, Line: first.Line}) < 0 {
		ids.guesses[address] = warning
	}
}

// Guesses returns a warning for each repository for which local files were read, with nothing to show that they are it.
func (e *Env) Guesses() (warnings scan.Problems) {
	e.identities.mu.Lock()
	defer e.identities.mu.Unlock()
	for _, address := range slices.Sorted(maps.Keys(e.identities.guesses)) {
		warnings = append(warnings, e.identities.guesses[address])
	}
	return warnings
}
