package gitops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/remote"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// Upstream is where a controller fetches files: a Git revision, or else a layer of an OCI artifact.
type Upstream struct {
	remote.Git
	Artifact chart.Source
	Layer    remote.Layer
	// Names are those by which a user can skip what is read from there. Nothing is then fetched.
	Names []string
	// Bootstrapped says that a tool has set it up as the repository that holds its own objects.
	Bootstrapped bool
}

var (
	errNoUpstream = errors.New("its address is not known")
	errSkipped    = errors.New("a skip pattern names it")
)

// Repository returns the files that an object names. home is the object in a file.
func (e *Env) Repository(ctx context.Context, object, home *document.Node, from Upstream) Git {
	isArtifact := from.Artifact.Name != ""
	g := Git{
		URL: from.URL, Object: home, noClone: isArtifact || e.Inputs.IsFetched(object),
		bootstrapped: from.Bootstrapped, identities: &e.identities, store: e.Remote,
	}
	g.isInHistory = func(download *remote.Download, gitDir string) bool { return download.IsIn(ctx, gitDir) }
	g.download = func() (*remote.Download, error) {
		switch {
		case slices.ContainsFunc(from.Names, e.Remote.Skips):
			return nil, errSkipped
		case isArtifact:
			origin := e.Charts.Locate(ctx, from.Artifact)
			if origin.Err != nil {
				return nil, origin.Err
			}
			return e.Remote.Artifact(ctx, &e.Charts.Artifacts, origin.Artifact, from.Layer)
		case from.URL == "":
			return nil, errNoUpstream
		}
		return e.Remote.Git(ctx, from.Git)
	}
	return g
}

// IsLocal reports whether a folder of the repository is among the inputs, or in the clone that the object lies in.
func (g Git) IsLocal(name string, inputs []string) bool {
	_, err := g.Local(name)
	return err == nil || len(g.Find(name, inputs)) > 0
}

// Fetch returns the real path of a file or a folder in the repository's download.
func (g Git) Fetch(name string) (string, error) {
	if g.download == nil {
		return "", errNoUpstream
	}
	download, err := g.download()
	if err != nil {
		return "", err
	}
	local := filepath.FromSlash(path.Clean(strings.TrimLeft(name, "/")))
	if !filepath.IsLocal(local) {
		return "", errors.New("its path leads out of the repository")
	}
	local = filepath.Join(download.Path, local)
	if _, err := os.Stat(local); err != nil {
		return "", scan.Undeployable(fmt.Errorf("%s: %w", g.store.Name(local), fs.ErrNotExist))
	}
	return fspath.Real(local), nil
}

// FetchFolder is [Git.Fetch], and fails for a file.
func (g Git) FetchFolder(name string) (string, error) {
	dir, err := g.Fetch(name)
	if info, statErr := os.Stat(dir); statErr == nil && !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", g.store.Name(dir))
	}
	return dir, err
}

// Warnings names the revision of a download, if that can move.
func (g Git) Warnings(at *document.Node) scan.Problems {
	if g.download == nil {
		return nil
	}
	download, err := g.download()
	if err != nil {
		return nil // whatever needs it reports that
	}
	return download.Warnings(scan.Place{File: at.File().Name, Line: at.Line()})
}

// Path returns the path of a file or a folder: in the clone, or else in the download.
// A clone that has the repository as a remote is all that is read.
func (g Git) Path(name string) (string, error) {
	local, err := g.Local(name)
	absent := errors.Is(err, fs.ErrNotExist)
	if !absent && !errors.Is(err, errNoClone) || absent && g.HasRemote() || g.download == nil {
		return local, err
	}
	fetched, fetchErr := g.Fetch(name)
	switch {
	case fetchErr == nil || errors.Is(fetchErr, fs.ErrNotExist):
		return fetched, fetchErr
	case absent:
		return "", err
	}
	return "", fmt.Errorf("%w; fetching it: %w", err, fetchErr)
}

// OpenChart loads a chart from a download. Its files take no pin.
func (e *Env) OpenChart(ctx context.Context, dir string) (*chart.Chart, error) {
	c, err := e.Charts.Open(ctx, dir)
	if err != nil {
		return nil, err
	}
	readOnly := c.ReadOnly()
	readOnly.Fetched = c.Fetched
	return readOnly, nil
}

// NotFetched returns the site of manifests that are not among the inputs, and could not be fetched.
func NotFetched(at *document.Node, kind, name, of string, err error) *scan.Site {
	err = fmt.Errorf("these manifests of %s are not among the inputs, and cannot be fetched: %w", of, err)
	return remote.Unread(at, kind, name, err)
}
