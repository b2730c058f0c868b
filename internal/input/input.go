// Package input turns the INPUT arguments of a command into what they hold.
//
// It walks folders, scans manifests, lists, locks and Dockerfiles, and builds kustomizations.
// Any other kind of input is added as a [PathReader] or an [ObjectReader]. The function load has the order of the steps.
package input

import (
	"context"
	"io"
	"runtime"
	"slices"

	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/input/fetched"
	"github.com/pinmirror/pinmirror/internal/input/kustomize"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/mirror/mapping"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Stdin is the input, and the file name, that stands for standard input.
const Stdin = "-"

// Options says what to read.
type Options struct {
	// Paths are files, folders and [Stdin].
	Paths []string
	Stdin io.Reader
	// EmptyStdin accepts standard input with nothing on it, which Helm passes for a chart that renders nothing.
	EmptyStdin bool
	Config
	// PathReaders and ObjectReaders add kinds of input. The first that claims something reads it.
	PathReaders   []PathReader
	ObjectReaders []ObjectReader
	// SharedReader, if it is set, reads objects to which the rules apply as well.
	SharedReader ObjectReader
	// Stores fetch what kustomizations name. The readers must use the same ones.
	Stores kustomize.Stores
	// Relocation traces the references that name a mirror. It may be nil.
	Relocation *mapping.Relocation
	// Index, if it is set, is filled for the ObjectReaders.
	Index *Index
}

// A PathReader reads files or folders that are not plain manifests, such as charts. Calls may be concurrent.
type PathReader interface {
	// ClaimsPath is asked about every folder and file that is named, and those that a walk meets.
	// The walk does not go into a folder that is claimed.
	ClaimsPath(path string, isDir, named bool) bool
	ReadPath(ctx context.Context, scanner *scan.Scanner, path string) scan.Batch
}

// An ObjectReader reads objects that stand for images that they do not name. Calls may be concurrent.
type ObjectReader interface {
	// ClaimsObject is asked about every Kubernetes object. No rule is applied to one that is claimed.
	ClaimsObject(object *document.Node) bool
	ReadObject(ctx context.Context, scanner *scan.Scanner, object *document.Node) scan.Batch
}

// A Deployer is an [ObjectReader] whose objects can deploy a folder, as an Argo CD Application does.
type Deployer interface {
	// Deployments returns the folders that a claimed object deploys: among the inputs, or in downloads.
	Deployments(ctx context.Context, object *document.Node) []kustomize.Deployment
}

// Result is all that the inputs hold. Its sites are in order of file and line.
type Result struct {
	scan.Found
	// PassedOver lists the folders that a walk did not go into, though they may hold manifests.
	PassedOver []string
	// Locks are the lock files among the inputs, by name.
	Locks map[string]*resolve.Lock
	// Piped is what was read from standard input.
	Piped []byte
	// Scanner has the rules that were used, for more scanning of the same kind.
	Scanner *scan.Scanner

	rename func(string) string // nil if nothing was fetched
}

// LockedRefs returns the images of the locks among the inputs.
func (r *Result) LockedRefs() []ref.Ref {
	var refs []ref.Ref
	for _, lock := range r.Locks {
		refs = append(refs, lock.Refs()...)
	}
	return refs
}

// Load reads the inputs. It continues after a fault, and reports each one in the result's Problems.
// It returns as soon as ctx ends. Renders and builds stop, but a parse that has started runs on.
func Load(ctx context.Context, options Options) *Result {
	result, err := parallel.Await(ctx, func() *Result { return load(ctx, options) })
	if err != nil {
		return failedResult("", err)
	}
	return result
}

func failedResult(file string, err error) *Result {
	return &Result{Found: scan.Failed(scan.ProblemOf(file, err, "")).Found, Scanner: new(scan.Scanner)}
}

// load runs the steps. Each one needs all that come before it.
func load(ctx context.Context, options Options) *Result {
	l, err := newLoader(options)
	if err != nil {
		return failedResult(ConfigName, err)
	}
	l.findSources()
	graph := l.readKustomizations(ctx) // adds the files that they include
	l.scanSources(ctx, l.sources)
	l.traceBuilds(ctx, graph) // also runs the ObjectReaders
	l.dropRenderedValues()
	l.mergeSources()
	fetched.Finish(&l.Found, l.writable)
	l.traceArtifacts()
	l.Scanner.Finish(&l.Found)        // applies the rules that look at more than one file
	l.protectDownloads()              // also gives them the names that skip patterns match
	options.Exceptions.Apply(l.Sites) //nolint:staticcheck // the field's name says what is applied
	l.addExtraImages()                // after the exceptions, since no skip pattern applies to them
	l.finishProblems()
	slices.SortStableFunc(l.Sites, func(a, b *scan.Site) int { return a.Place().Compare(b.Place()) })
	return &l.Result
}

type loader struct {
	Options
	Result
	namedPaths    []string // Paths, as real paths
	sources       []*source
	byPath        map[string]*source // by real path
	walked        map[string]bool    // real paths of folders
	excludedPaths []string           // real paths that a walk met and left out
}

func newLoader(options Options) (*loader, error) {
	l := &loader{Options: options, byPath: map[string]*source{}, walked: map[string]bool{}}
	l.Locks = map[string]*resolve.Lock{}
	l.Scanner = &scan.Scanner{
		DefaultRegistry: options.DefaultRegistry,
		Relocation:      options.Relocation,
		Claims:          func(object *document.Node) bool { return l.objectReader(object) != nil },
	}
	if options.SharedReader != nil {
		l.Scanner.Shares = options.SharedReader.ClaimsObject
	}
	return l, l.Scanner.AddRules(options.Rules)
}

func (l *loader) objectReader(object *document.Node) ObjectReader {
	for _, reader := range l.ObjectReaders {
		if reader.ClaimsObject(object) {
			return reader
		}
	}
	return nil
}

func (l *loader) scanSources(ctx context.Context, sources []*source) {
	limit := 4 * runtime.GOMAXPROCS(0) // some readers wait on the network
	batches := parallel.Map(limit, sources, func(s *source) scan.Batch { return l.scanSource(ctx, s) })
	for i, s := range sources {
		s.found = batches[i]
	}
}

// dropRenderedValues forgets what was found in the values of a rendered chart. The render has their images.
func (l *loader) dropRenderedValues() {
	texts := map[string]bool{}
	for _, s := range l.sources {
		for _, name := range s.found.ValuesFiles {
			if values := l.byPath[fspath.Real(name)]; values != nil && values != s && values.reader == nil {
				values.found = scan.Batch{}
			}
		}
		for _, text := range s.found.ValuesTexts {
			texts[text] = text != ""
		}
	}
	for _, s := range l.sources {
		s.found.Sites = slices.DeleteFunc(s.found.Sites, func(site *scan.Site) bool {
			return len(texts) > 0 && site.Span.Node != nil && texts[site.Span.Node.Outermost().Text()]
		})
	}
}

func (l *loader) mergeSources() {
	for _, s := range l.sources {
		if s.outside {
			s.markReadOnly()
		}
		if s.lock != nil {
			l.Locks[s.name] = s.lock
		}
		l.Add(s.found.Found)
		s.found = scan.Batch{Found: s.found.Found} // frees the parsed objects
	}
}

// writable implements [fetched.Writable].
func (l *loader) writable(file string) (name string, ok bool) {
	if s := l.byPath[fspath.Real(file)]; s != nil {
		return s.name, !s.outside && !l.Stores.Remote.Holds(s.path)
	}
	return file, file == Stdin
}

// traceArtifacts traces the charts and artifacts that name a mirror. The scanner has done that for images.
func (l *loader) traceArtifacts() {
	for _, site := range l.Sites {
		if site.Kind.IsFetched() {
			l.Scanner.Trace(site)
		}
	}
}

// addExtraImages adds the images that the user names one by one.
func (l *loader) addExtraImages() {
	for _, image := range l.Images {
		site := &scan.Site{File: "--image", Rule: "extra-image", Text: image, Certainty: scan.Sure, Form: scan.Unwritten}
		l.Scanner.Classify(site)
		if site.Ref.Repo.Host == "" {
			site.MarkMalformed()
		}
		scan.Exceptions{AllowTags: l.AllowTags}.Apply([]*scan.Site{site})
		l.Sites = append(l.Sites, site)
	}
}

// finishProblems reports malformed references, and drops the problems of the sites that the user skips.
func (l *loader) finishProblems() {
	l.Problems = slices.DeleteFunc(append(l.Problems, l.Malformed()...), func(p scan.Problem) bool {
		return p.Site != nil && p.Site.Skip.Kind == scan.ByUser
	})
}
