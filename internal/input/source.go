package input

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
)

// source is a file, or a folder that a reader claims.
type source struct {
	name    string // as messages show it
	path    string // absolute, with no symlinks
	named   bool   // by an argument
	isData  bool   // a kustomization makes a ConfigMap of it
	outside bool   // a link or a kustomization leads to it from another folder or repository
	reader  PathReader
	found   scan.Batch
	lock    *resolve.Lock // if it is one
}

func (l *loader) scanSource(ctx context.Context, s *source) scan.Batch {
	if ctx.Err() != nil {
		return scan.Batch{} // Load reports it
	}
	if s.reader != nil {
		return s.reader.ReadPath(ctx, l.Scanner, s.name)
	}
	data, err := l.bytesOf(s)
	var file *document.File
	if err == nil {
		file, err = document.OpenText(s.name, data)
	}
	switch base := strings.ToLower(filepath.Base(s.name)); {
	case err != nil:
		return scan.Unreadable(s.name, err)
	case s.isData:
		return l.Scanner.Text(s.name, data)
	case inventoryStart.MatchString(file.Whole().Text()):
		return s.leaveInventory()
	case !s.named:
		return l.Scanner.Manifests(s.name, data)
	case strings.Trim(file.Whole().Text(), " \t\r\n-") == "" && !l.EmptyStdin:
		return scan.Failed(emptyInput(s.name))
	case isLock(base, file.Whole().Text()):
		return s.readLock([]byte(file.Whole().Text()))
	case isManifest(base):
		return l.Scanner.Manifests(s.name, data)
	case strings.Contains(base, "dockerfile") || strings.Contains(base, "containerfile"):
		return l.Scanner.Dockerfile(s.name, data)
	case filepath.Ext(base) == ".txt" || scan.IsList(data):
		return l.Scanner.List(s.name, data)
	}
	return l.Scanner.Manifests(s.name, data)
}

func (l *loader) bytesOf(s *source) ([]byte, error) {
	if s.name != Stdin {
		return document.ReadFile(s.name)
	}
	data, err := document.Read(Stdin, l.Stdin)
	l.Piped = data
	return data, err
}

// emptyInput is a failure, because a failed command in a pipe leaves an empty input.
func emptyInput(name string) scan.Problem {
	return scan.Problem{File: name, Cause: "the input is empty", Fix: "check whether the command that made it failed"}
}

func isManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// isLock goes by the text too, since standard input has no name.
func isLock(name, text string) bool {
	startsWithList := strings.HasPrefix(text, "images:") || strings.HasPrefix(text, "catalogs:")
	return filepath.Ext(name) == ".lock" || strings.HasPrefix(text, "lockVersion:") ||
		startsWithList && strings.Contains(text, "\nlockVersion:")
}

var inventoryStart = regexp.MustCompile(`^\s*\{\s*"inventoryVersion"`)

// leaveInventory finds no image in an inventory. It names what a mirror has, and not what a cluster needs.
func (s *source) leaveInventory() scan.Batch {
	if !s.named {
		return scan.Batch{}
	}
	problem := scan.Problem{File: s.name, Cause: "it is an inventory, and not an input"}
	return scan.Failed(problem.With(advice.Have.To("leave out what the mirror has", s.name)))
}

func (s *source) readLock(data []byte) (found scan.Batch) {
	lock, err := resolve.ParseLock(data)
	if err != nil {
		return scan.Failed(scan.ProblemOf(s.name, err, ""))
	}
	s.lock = lock
	found.Remotes = lock.Remotes
	lines := make([]int, len(lock.Images))
	if _, roots, _ := document.Parse(s.name, data); len(roots) > 0 {
		entries := roots[0].Get("images").Items()
		for i := range min(len(entries), len(lines)) {
			lines[i] = entries[i].Line()
		}
	}
	for i, image := range lock.Images {
		details := lock.DetailsOf(image.Ref)
		if details.Kind == resolve.KindGraph { // like an artifact, it is copied and needs no rule
			details.Kind = resolve.KindArtifact
		} else if !details.Kind.IsFetched() {
			details.Kind = ""
		}
		found.Sites = append(found.Sites, &scan.Site{
			File: s.name, Line: lines[i], Rule: "lock", Text: image.Ref.String(), Ref: image.Ref,
			Kind: details.Kind, URL: details.URL,
			Certainty: scan.Sure, Form: scan.Unwritten, Locked: image.ByTag,
		})
	}
	return found
}

// markReadOnly keeps pins out of a file that the user did not ask for.
func (s *source) markReadOnly() {
	for _, site := range s.found.Sites {
		site.MarkUnpinnable("a symbolic link or a kustomization leads out of the tree to this file; " +
			"to have it changed, add " + s.path + " as an input")
	}
	for _, csv := range s.found.CSVs {
		csv.ReadOnly = true
	}
}
