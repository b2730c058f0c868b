package input

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/files/cache"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/input/kustomize"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// readKustomizations loads those among the sources, and makes sources of the files that they include.
func (l *loader) readKustomizations(ctx context.Context) *kustomize.Graph {
	graph := kustomize.Read(ctx, l.kustomizePaths(), l.Stores, l.nameOf)
	l.dropCharts(graph.Charts())
	l.addIncluded(graph.Files())
	l.PassedOver = slices.DeleteFunc(l.PassedOver, func(dir string) bool {
		return l.byPath[kustomize.FileIn(fspath.Real(dir))] != nil
	})
	return graph
}

func (l *loader) kustomizePaths() (paths kustomize.Paths) {
	for _, s := range l.sources {
		switch {
		case s.reader != nil || s.name == Stdin:
		case kustomize.IsFile(s.name):
			path := filepath.Join(fspath.Real(filepath.Dir(s.name)), filepath.Base(s.name))
			paths.Kustomizations = append(paths.Kustomizations, path)
		case isManifest(s.name):
			paths.Manifests = append(paths.Manifests, s.path)
		}
	}
	paths.Named = l.namedPaths
	if len(paths.Kustomizations)+len(paths.Manifests) > 0 {
		paths.External = l.externalKustomizations()
	}
	return paths
}

// addIncluded makes sources of the files that kustomizations read.
func (l *loader) addIncluded(files map[string]kustomize.Use) {
	var repositories []string
	for _, path := range l.namedPaths {
		if root := fspath.Repository(path); root != "" {
			repositories = append(repositories, root)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		isData := files[path] == kustomize.Data
		if s := l.byPath[path]; s != nil {
			s.isData = isData
		} else if !l.isExcluded(path) {
			outside := len(repositories) > 0 && !withinAny(repositories, path) && !l.Stores.Remote.Holds(path)
			l.addSource(&source{name: l.nameOf(path), path: path, isData: isData, outside: outside})
		}
	}
}

func withinAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return fspath.Within(dir, path) })
}

// dropCharts leaves the charts that kustomizations render to their builds, unless they are named.
// A pin in the chart's default values could be wrong for such a build.
func (l *loader) dropCharts(folders []string) {
	folders = slices.DeleteFunc(folders, func(dir string) bool {
		return slices.ContainsFunc(l.namedPaths, func(path string) bool { return fspath.Within(dir, path) })
	})
	l.sources = slices.DeleteFunc(l.sources, func(s *source) bool { return s.reader != nil && withinAny(folders, s.path) })
}

// isExcluded reports whether a glob matches a real path, or a walk left out a folder above it.
func (l *loader) isExcluded(path string) bool {
	if l.Stores.Remote.Holds(path) {
		return l.excludesDownload(path)
	}
	return l.excludes(fspath.Display(path), "") || withinAny(l.excludedPaths, path)
}

func (l *loader) nameOf(path string) string {
	if s := l.byPath[path]; s != nil {
		return s.name
	}
	if l.Stores.Remote.Holds(path) {
		return path // until protectDownloads
	}
	return fspath.Display(path)
}

// externalKustomizations returns those that may include an input: all in its repository,
// or else those in the folders above it.
func (l *loader) externalKustomizations() (paths []string) {
	add := func(dir string) {
		if path := kustomize.FileIn(dir); path != "" && !l.isExcluded(path) {
			paths = append(paths, path)
		}
	}
	searched := map[string]bool{}
	for _, input := range l.Paths {
		dirs := foldersAbove(input)
		switch root := dirs[len(dirs)-1]; {
		case input == Stdin || searched[root] || l.walked[root]:
		case !fspath.IsRepository(root):
			for _, dir := range dirs {
				add(dir)
			}
		default:
			searched[root] = true
			// A folder that cannot be read is no fault here, since it is not an input.
			_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.IsDir() && path != root && isIgnoredFolder(entry.Name()) {
					return fs.SkipDir
				}
				if filepath.Base(path) == cache.Marker { // it sorts before the cache's folders
					return fs.SkipDir
				}
				if kustomize.IsFile(path) {
					add(filepath.Dir(path))
				}
				return nil
			})
		}
	}
	return paths
}

// traceBuilds corrects the scan by what kustomize builds, and has the ObjectReaders read their objects.
// The two go together, since a build yields such objects, and an object can change a build.
func (l *loader) traceBuilds(ctx context.Context, graph *kustomize.Graph) {
	files := map[string]*scan.Batch{}
	for _, s := range l.sources {
		files[s.path] = &s.found
	}
	tracer := graph.NewTracer(l.Scanner, files, l)
	if l.Index != nil {
		*l.Index = l.newIndex(tracer.Objects())
	}
	l.Add(tracer.Run(ctx).Found)
	l.Add(helmChartSites(ctx, l.Stores.Charts, tracer.Pulls()).Found)
}

// ReadObject implements [kustomize.Reader].
func (l *loader) ReadObject(ctx context.Context, object *document.Node) scan.Batch {
	return cmp.Or(l.objectReader(object), l.SharedReader).ReadObject(ctx, l.Scanner, object)
}

// Deployments implements [kustomize.Reader].
func (l *loader) Deployments(ctx context.Context, object *document.Node) []kustomize.Deployment {
	if deployer, ok := l.objectReader(object).(Deployer); ok {
		return deployer.Deployments(ctx, object)
	}
	return nil
}
