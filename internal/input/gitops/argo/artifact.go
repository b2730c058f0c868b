package argo

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/fetched"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/oci"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
)

const ociScheme = "oci://"

// isArtifact reports whether repoURL is the whole address of an artifact. Argo CD then ignores chart,
// which many fill in all the same. One that repoURL does not end in is taken to be a chart below it.
func (s source) isArtifact() bool {
	address := s.text("repoURL")
	return strings.HasPrefix(address, ociScheme) && (s.text("chart") == "" || s.text("chart") == path.Base(address))
}

// fetches returns the chart or the artifact that a source names. For a source in Git it has no name.
func (s source) fetches() chart.Source {
	from := chart.Source{Repository: s.text("repoURL"), Name: s.text("chart"), Version: s.text("targetRevision")}
	if s.isArtifact() {
		from.Repository, from.Name = path.Split(strings.TrimSuffix(from.Repository, "/"))
		from.Selected = oci.ParseVersion(from.Version)
	}
	return from
}

// fetchedSites returns the sites of the chart or the artifact. c is the source's chart, if that could be loaded.
func (r *Reader) fetchedSites(ctx context.Context, s source, c *chart.Chart) scan.Batch {
	from := s.fetches()
	if from.Name == "" || c == nil && !s.isArtifact() || s.checkKnown("repoURL", "targetRevision") != nil {
		return scan.Batch{}
	}
	holder := r.holderOf(s, "repoURL")
	address := holder.Get("repoURL")
	use := fetched.Use{At: fetched.PlaceOf(address), By: s.kind(), Origin: r.Charts.Locate(ctx, from)}
	if holder == s.built && s.home != s.object {
		use.At = fetched.PlaceOf(s.home)
	}
	if c == nil && !use.Origin.IsChart() {
		use.Kind = resolve.KindArtifact
	}
	if address.IsFilled() {
		use.Obstacle = "the ApplicationSet fills in repoURL from a file, or from several parts"
	}
	use.Pinner = &fetched.Rewrite{
		Fields: func() []*document.Node { return []*document.Node{address} },
		Move:   func(m *fetched.Move) error { return r.move(m, s, holder) },
	}
	return use.Sites()
}

// holderOf returns the source in the last file that has one of its values, if any file does.
func (r *Reader) holderOf(s source, key string) *document.Node {
	for _, part := range slices.Backward(r.Inputs.Parts(s.object)) {
		for _, written := range sourcesOf(part) {
			if slices.Equal(written.at, s.at) && document.Equal(written.Get(key), s.built.Get(key)) {
				return written.Node
			}
		}
	}
	if s.generated != nil {
		return s.Node // which leads to the parameter that has the value
	}
	return s.built
}

// move keeps the form of a source where it can. Argo CD takes a repoURL with no scheme for a registry of charts.
func (r *Reader) move(m *fetched.Move, s source, holder *document.Node) error {
	address := holder.Get("repoURL")
	repository, name := m.Split(s.text("chart"))
	switch {
	case name == s.text("chart") && !s.isArtifact():
		m.Set(address, repository)
		warnOfAccess(m, address, "a Helm repository with enableOCI")
		return nil
	case name == s.text("chart") || s.text("chart") == "":
	default:
		// It looks in a chart from such a registry for a folder of the name that it asked for.
		nameHolder := r.holderOf(s, "chart")
		if s.generated != nil || nameHolder != holder {
			err := errors.New("the mirror's layout renames the chart, and other charts may share its repoURL")
			return advice.Attach(err, advice.Layout.To("keep the name", "host"))
		}
		m.Put(holder, "chart", "")
		m.Put(holder, "path", ".")
		m.Warn(address, "the mirror renames the chart, so it is now an oci:// source, which needs Argo CD 3.1", "")
	}
	m.Set(address, ociScheme+m.To.String())
	warnOfAccess(m, address, "a repository of type oci")
	return nil
}

func warnOfAccess(m *fetched.Move, at *document.Node, registration string) {
	m.Warn(at, "Argo CD now fetches this from "+m.To.Host+", which the sourceRepos of its project must allow",
		"if that needs a login, register the new repoURL as "+registration)
}
