package kustomize

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/files/text"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/remote"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// Stores fetch what kustomizations name. The zero value fetches nothing.
type Stores struct {
	Remote *remote.Store
	Charts *chart.Store
}

// maxRemoteDepth bounds the chain of remote bases that name more of them.
const maxRemoteDepth = 16

var (
	errRemote  = errors.New("it is remote")
	errTooDeep = fmt.Errorf("remote bases are nested past the limit of %d", maxRemoteDepth)
)

// request is a file, a base or a chart to fetch.
type request struct {
	address string
	isBase  bool // it may be a folder of a Git repository
	chart   chart.Source
}

// fetched is the answer to a request.
type fetched struct {
	download *remote.Download
	path     string
	chart    *chart.Chart
	err      error
}

// fetchAll fetches what some trees name, level by level, and reads again each kustomization that named something.
func (g *Graph) fetchAll(ctx context.Context, roots []*kustomization) {
	for depth := 0; ; depth++ {
		waiting := keep(treesOf(roots), func(k *kustomization) bool { return len(k.wanted) > 0 })
		if len(waiting) == 0 {
			return
		}
		var requests []request
		for _, k := range waiting {
			requests = append(requests, k.wanted...)
		}
		g.answer(ctx, requests, depth)
		for _, k := range waiting {
			k.read()
		}
	}
}

func (g *Graph) answer(ctx context.Context, requests []request, depth int) {
	answers := parallel.Map(remote.Concurrency, requests, func(r request) fetched {
		if depth >= maxRemoteDepth {
			return fetched{err: errTooDeep}
		}
		return g.fetch(ctx, r)
	})
	for i, r := range requests {
		g.fetched[r] = answers[i]
	}
}

func (g *Graph) fetch(ctx context.Context, r request) fetched {
	if r.address == "" {
		c, err := g.stores.Charts.Get(ctx, r.chart)
		return fetched{chart: c, err: err}
	}
	// kustomize first tries each URL as a file. The order here spares requests that must fail.
	base, err := parseGitAddress(r.address)
	mayBeFile := isHTTP(r.address) && err == nil && (!base.marked || looksLikeManifest(r.address))
	switch {
	case isHTTP(r.address) && (!r.isBase || errors.Is(err, errNoRepository)), mayBeFile && looksLikeManifest(r.address):
		return g.fetchFile(ctx, r.address)
	case !r.isBase:
		return fetched{err: errors.New("kustomize fetches such a file only from an http or https URL")}
	case err != nil:
		return fetched{err: err}
	}
	download, err := g.stores.Remote.Git(ctx, base.Git)
	if err == nil {
		return fetched{download: download, path: filepath.Join(download.Path, filepath.FromSlash(base.folder))}
	}
	if !mayBeFile {
		return fetched{err: err}
	}
	file := g.fetchFile(ctx, r.address)
	if data, _ := text.ReadFile(file.path); file.err == nil && !bytes.Contains(data, []byte("kind")) {
		file.err = errors.New("it holds no Kubernetes object") // such as the page that asks for a login
	}
	if file.err != nil && !errors.Is(file.err, remote.ErrOffline) {
		file.err = fmt.Errorf("as a repository, %w; as a file, %w", err, file.err)
	}
	return file
}

func (g *Graph) fetchFile(ctx context.Context, address string) fetched {
	download, err := g.stores.Remote.File(ctx, address)
	if err != nil {
		return fetched{err: err}
	}
	return fetched{download: download, path: download.Path}
}

// ask returns the answer to a request. If there is none yet, it notes the request for [Graph.fetchAll].
func (k *kustomization) ask(r request, name string) fetched {
	answer, done := k.graph.fetched[r]
	if done {
		return answer
	}
	if !k.graph.stores.Remote.Skips(name) {
		k.wanted = append(k.wanted, r)
	}
	return fetched{err: errRemote}
}

// useDownloads replaces each address in the spec with the path of its download, if there is one.
//
//nolint:staticcheck // users still write the deprecated fields
func (k *kustomization) useDownloads() {
	s := &k.spec
	for _, bases := range [][]string{s.Resources, s.Components} {
		for i := range bases {
			bases[i] = k.downloadOf(request{address: bases[i], isBase: true})
		}
	}
	files := [][]string{s.Crds, s.Configurations, s.Generators, s.Transformers}
	for i := range s.ConfigMapGenerator {
		generator := &s.ConfigMapGenerator[i]
		files = append(files, generator.EnvSources)
		for j, source := range generator.FileSources {
			generator.FileSources[j] = k.keyedFile(source)
		}
	}
	for i := range s.HelmCharts {
		s.HelmCharts[i].ValuesFile = k.file(s.HelmCharts[i].ValuesFile)
		files = append(files, s.HelmCharts[i].AdditionalValuesFiles)
	}
	for _, names := range files {
		for i := range names {
			names[i] = k.file(names[i])
		}
	}
	for _, patches := range [][]types.Patch{s.Patches, s.PatchesJson6902} {
		for i := range patches {
			patches[i].Path = k.file(patches[i].Path)
		}
	}
	for i, patch := range s.PatchesStrategicMerge {
		s.PatchesStrategicMerge[i] = types.PatchStrategicMerge(k.file(string(patch)))
	}
	for i := range s.Replacements {
		s.Replacements[i].Path = k.file(s.Replacements[i].Path)
	}
	if s.OpenAPI["path"] != "" {
		s.OpenAPI["path"] = k.file(s.OpenAPI["path"])
	}
}

func (k *kustomization) file(entry string) string { return k.downloadOf(request{address: entry}) }

// keyedFile is file for a source that is written as [key=]path. Without a key, the file's name is one.
func (k *kustomization) keyedFile(source string) string {
	address := withoutKey(source)
	local := k.file(address)
	if local != address && address == source {
		return path.Base(address) + "=" + local
	}
	return strings.TrimSuffix(source, address) + local
}

// downloadOf returns the entry by which a build reads what was fetched, or else the entry as it is written.
func (k *kustomization) downloadOf(r request) string {
	if isInline(r.address) || !isRemote(r.address) {
		return r.address
	}
	answer := k.ask(r, r.address)
	var relative string
	if answer.err == nil {
		relative, answer.err = filepath.Rel(k.dir, answer.path) // the library refuses a folder's absolute path
	}
	if errors.Is(answer.err, errRemote) {
		return r.address
	}
	if answer.err != nil {
		k.failures[r.address] = fmt.Errorf("it is remote, and cannot be fetched: %w", answer.err)
		return r.address
	}
	entry := "./" + filepath.ToSlash(relative)
	k.addresses[entry] = r.address
	at := scan.Place{File: k.root.File().Name, Line: k.lineOf(r.address)}
	k.warnings = append(k.warnings, answer.download.Warnings(at)...)
	return entry
}

// isFetched reports whether a path lies in a download.
func (g *Graph) isFetched(path string) bool { return g.stores.Remote.Holds(path) }

// confine fails if k must not read what an entry names. Otherwise it lets a build read that.
func (k *kustomization) confine(entry string) error {
	path := k.resolve(entry)
	if k.addresses[entry] == "" {
		err := k.graph.disk.confine(k.dir, path)
		if err != nil && k.graph.isFetched(k.dir) {
			return fmt.Errorf("%s is outside the download, so it is not read", entry)
		}
		if err != nil {
			return err
		}
	}
	k.readable[path] = true
	return nil
}

// hasDownloads reports whether any file of the install was fetched.
func (t *install) hasDownloads() bool {
	return slices.ContainsFunc(t.tree, func(k *kustomization) bool {
		return len(k.addresses) > 0 || t.tracer.isFetched(k.dir)
	})
}
