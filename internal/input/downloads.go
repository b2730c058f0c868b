package input

import (
	"context"
	"slices"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/kustomize"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
)

// Include implements [kustomize.Reader].
func (l *loader) Include(ctx context.Context, files map[string]kustomize.Use) map[string]*scan.Batch {
	known := len(l.sources)
	l.addIncluded(files)
	added := l.sources[known:]
	l.scanSources(ctx, added)
	if l.Index != nil {
		l.Index.addReferents(added)
	}
	found := map[string]*scan.Batch{}
	for _, s := range added {
		found[s.path] = &s.found
	}
	return found
}

// excludesDownload tries the globs on the name that messages give a fetched file. Those for local paths do not apply.
func (l *loader) excludesDownload(path string) bool {
	if len(l.Exclude) == 0 {
		return false
	}
	name := l.Stores.Remote.Name(path)
	return slices.ContainsFunc(l.Exclude, func(pattern string) bool { return pattern == name || matchGlob(pattern, name) })
}

// protectDownloads keeps pins out of the files that were fetched, and names each by its address.
func (l *loader) protectDownloads() {
	store := l.Stores.Remote
	rename := store.Namer()
	if rename == nil {
		return
	}
	l.Remotes = resolve.MergeRemotes(l.Remotes, store.Remotes())
	for _, site := range l.Sites {
		if store.Holds(site.File) && site.Unpinnable == nil && (site.Form != scan.Unwritten || site.Pinner != nil) {
			site.MarkUnpinnable("it is in remote manifests, which are not edited; " +
				"set it with a patch of your own, or copy the manifests to your repository")
		}
	}
	for _, csv := range l.CSVs {
		csv.ReadOnly = csv.ReadOnly || store.Holds(csv.Root.File().Name)
	}
	l.Proofs = append(l.Proofs, l.proveNoDownloadChanges)
	l.Reword(rename)
	l.rename = rename
}

// Shown returns a text that a reader has kept, with each file that was fetched named by its address.
func (r *Result) Shown(text string) string {
	if r.rename == nil {
		return text
	}
	return r.rename(text)
}

// proveNoDownloadChanges is a [scan.Proof], for a pin whose site is in one file and whose edit is in another.
func (l *loader) proveNoDownloadChanges(_ context.Context, changes []document.Change, _ []scan.Pin) scan.Problems {
	var problems scan.Problems
	for _, change := range changes {
		if l.Stores.Remote.Holds(change.Name) {
			problems = append(problems, scan.Problem{
				File: change.Name, Cause: "a pin would have to change this remote file", Fix: "copy it to your repository",
			})
		}
	}
	return problems
}
