package argo

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/input/gitops"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
)

// valueFiles returns a layer for each of the source's values files, and expands globs.
// Each file counts once, and one that is also named keeps that place.
func (s source) valueFiles(c *chart.Chart) (_ []*render.Layer, err error) {
	ignoreMissing := s.text("helm", "ignoreMissingValueFiles") == "true"
	var entries, files []gitops.File
	for _, entry := range s.Get("helm", "valueFiles").Items() {
		file, err := s.file(c, entry.Text())
		if err != nil {
			return nil, fmt.Errorf("reading the values file %s: %w", entry.Text(), err)
		}
		entries = append(entries, file)
	}
	for _, entry := range entries {
		matches := []gitops.File{entry}
		if strings.ContainsAny(entry.Name, "*?[") {
			matches, err = entry.Glob()
			if err != nil && (!ignoreMissing || !errors.Is(err, fs.ErrNotExist)) {
				return nil, fmt.Errorf("looking for the values files %s: %w", entry.Name, err)
			}
			matches = slices.DeleteFunc(matches, func(match gitops.File) bool {
				return slices.ContainsFunc(entries, match.Is)
			})
		}
		for _, match := range matches {
			if !slices.ContainsFunc(files, match.Is) {
				files = append(files, match)
			}
		}
	}
	return gitops.ReadValues(files, ignoreMissing)
}

// file returns the file that the source means by a name: in another source's repository after $ref, from
// the root of its own repository after a slash, and otherwise from the chart's folder.
func (s source) file(c *chart.Chart, name string) (gitops.File, error) {
	first, rest, _ := strings.Cut(name, "/")
	for _, other := range sourcesOf(s.app) {
		if other.text("ref") != "" && first == "$"+other.text("ref") {
			expanded, err := s.expandPath(c, rest)
			return gitops.File{Git: s.repository(other), Name: fromRoot(expanded)}, err
		}
	}
	if strings.HasPrefix(first, "$") && !strings.Contains(first, "ARGOCD_") {
		return gitops.File{}, fmt.Errorf("no source has the ref %s", first[1:])
	}
	name, err := s.expandPath(c, name)
	if err != nil {
		return gitops.File{}, err
	}
	if strings.Contains(name, "://") {
		return gitops.File{}, errors.New("values are not fetched from a URL")
	}
	if s.published().Name != "" {
		return gitops.File{Chart: c, ChartPath: ".", Name: fromRoot(name)}, nil
	}
	folder := fromRoot(s.text("path"))
	if !path.IsAbs(name) {
		name = path.Join(folder, name)
	}
	return gitops.File{Git: s.git(), Chart: c, ChartPath: folder, Name: fromRoot(name)}, nil
}

func fromRoot(name string) string { return path.Clean(strings.TrimLeft(name, "/")) }

// fileParameters returns a layer for each value that Argo CD passes as --set-file.
func (s source) fileParameters(c *chart.Chart) (layers []*render.Layer, err error) {
	for _, parameter := range s.Get("helm", "fileParameters").Items() {
		name := parameter.Get("path").Text()
		layer, err := s.fileParameter(c, parameter.Get("name").Text(), name)
		if err != nil {
			return nil, fmt.Errorf("reading the file parameter %s: %w", name, err)
		}
		layers = append(layers, layer)
	}
	return layers, nil
}

func (s source) fileParameter(c *chart.Chart, key, name string) (*render.Layer, error) {
	file, err := s.file(c, name)
	if err != nil {
		return nil, err
	}
	data, err := file.Read()
	if err != nil {
		return nil, err
	}
	return render.Assign("the file parameter "+name, render.Assignment{Text: key + "=" + string(data), Literal: true})
}
