package argo

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/gitops"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/kustomize"
	"github.com/pinmirror/pinmirror/internal/input/remote"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// revisionOf reads a revision as Argo CD does.
func revisionOf(url, revision string) remote.Git {
	return remote.Git{URL: url, Revision: revision, Range: remote.IsRange(revision), BranchFirst: true, Submodules: true}
}

// withDownloads returns a source whose files, and those of the sources beside it, are fetched if they are not local.
func (r *Reader) withDownloads(ctx context.Context, s source) source {
	s.repository = func(of source) gitops.Git {
		from := gitops.Upstream{
			Git:   revisionOf(of.text("repoURL"), of.text("targetRevision")),
			Names: []string{s.folderName(), s.text("path")},
		}
		if of.isArtifact() {
			from.Artifact = of.fetches()
			from.Layer = remote.FirstArchive
		}
		return r.Repository(ctx, s.object, s.home, from)
	}
	return s
}

// folderName is the name by which a user can skip a source's folder.
func (s source) folderName() string {
	return path.Join(gitops.Git{URL: s.text("repoURL")}.Name(), s.text("path"))
}

// hasFolder reports whether a source deploys a folder of a Git repository or of an artifact. That may hold a chart.
func (r *Reader) hasFolder(ctx context.Context, s source) bool {
	switch {
	case s.text("chart") != "":
		return false
	case s.published().Name == "":
		return s.built.Get("path") != nil
	case s.checkKnown("repoURL", "targetRevision") != nil:
		return false
	}
	origin := r.Charts.Locate(ctx, s.fetches())
	return origin.Manifest.Bytes != nil && !origin.IsChart()
}

// download returns a source's folder in a download, or "" if the folder is local.
func (r *Reader) download(s source) (string, error) {
	if s.git().IsLocal(s.staticPath(), r.Inputs.Folders()) {
		return "", nil
	}
	if err := s.checkKnown("repoURL", "targetRevision"); err != nil {
		return "", err
	}
	dir, err := s.git().FetchFolder(s.staticPath())
	if err == nil && s.staticPath() != s.text("path") {
		return "", errors.New("its path depends on parameters that only the cluster knows; " + scanGenerated)
	}
	return dir, err
}

// isChart reports whether Argo CD takes a fetched folder for a chart.
func (s source) isChart(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, chart.MetadataFile))
	return dir != "" && err == nil && s.mayBeChart()
}

func (s source) mayBeChart() bool {
	return s.Get("kustomize") == nil && s.Get("directory") == nil && s.Get("plugin") == nil
}

// readDownload reports what is not scanned of a fetched folder.
func (s source) readDownload(dir string) (found scan.Batch) {
	found.Problems = s.git().Warnings(s.Node)
	found.Sites = s.overrideFiles(dir)
	switch {
	case s.built.Get("plugin") != nil:
		found.Sites = append(found.Sites, scan.Unread(s.Node, s.kind(), s.folderName(), "a plugin makes these manifests"))
	case kustomize.FileIn(dir) == "" && s.takesJsonnet(dir):
		found.Sites = append(found.Sites, scan.Unread(s.Node, s.kind(), s.folderName(), "its Jsonnet files are not run"))
	}
	return found
}

func (s source) takesJsonnet(dir string) (found bool) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, _ error) error {
		found = found || strings.HasSuffix(name, ".jsonnet") && s.selects(name)
		return nil
	})
	return found
}

// writtenAs is the same for the sources that one template gives.
func (s source) writtenAs() *document.Node { return cmp.Or(s.template, s.built) }

// takesImages reports whether kustomize.images can be added to a source as it is written.
// That field makes Argo CD run kustomize, so each source that is written in the same place must have a kustomization.
func (r *Reader) takesImages(written *document.Node, all []source) bool {
	for _, other := range all {
		if other.writtenAs() != written {
			continue
		}
		dir, _ := r.download(other)
		if local := other.folders(r.Inputs.Folders()); dir == "" && len(local) == 1 {
			dir = local[0].dir
		}
		namesTool := cmp.Or(other.built.Get("helm"), other.built.Get("directory"), other.built.Get("plugin")) != nil
		if dir == "" || kustomize.FileIn(dir) == "" || namesTool || other.isChart(dir) {
			return false
		}
	}
	return true
}
