package kustomize

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// Tracer finds the installs of a graph, and corrects what was found in the files by what those build.
type Tracer struct {
	*Graph
	scanner     *scan.Scanner
	files       map[string]*scan.Batch
	sortedPaths []string
	pathOf      map[string]string       // by the name of a file
	written     map[string][]*scan.Site // what each file has before any build
	reader      Reader
	ctx         context.Context //nolint:containedctx // that of Run, deep below which builds start on demand
	result      scan.Batch      // what belongs to no one file

	// onlyIfDeployed holds the fetched files that an object has led to.
	onlyIfDeployed map[string]bool

	targets    []target
	installs   []*install
	plainFiles map[string]role        // the files that are deployed as they are written
	configMaps map[string][]configMap // by name, once looked up
	installOf  map[*kustomization]*install
	deployed   map[deploymentKey]*install

	objects  map[*document.Node]Object
	rendered []claim                   // the objects that charts render
	read     map[claimKey][]*scan.Site // what the reader of each claim found

	origins    map[string][]*origin // by path
	bySite     map[*scan.Site]*origin
	byMarker   map[string]*origin
	marked     map[string]func() ([]byte, error) // each file with its markers, or nil if it has none
	builtSites map[builtSiteKey]*scan.Site
	tagSources []*tagSource
}

// NewTracer takes what the scan found in each input file, by path. [Tracer.Run] changes those batches.
// A file that is not among them is built, but nothing in it is reported.
func (g *Graph) NewTracer(scanner *scan.Scanner, files map[string]*scan.Batch, reader Reader) *Tracer {
	tr := &Tracer{
		Graph:      g,
		scanner:    scanner,
		files:      map[string]*scan.Batch{},
		pathOf:     map[string]string{},
		written:    map[string][]*scan.Site{},
		reader:     reader,
		installOf:  map[*kustomization]*install{},
		deployed:   map[deploymentKey]*install{},
		objects:    map[*document.Node]Object{},
		read:       map[claimKey][]*scan.Site{},
		origins:    map[string][]*origin{},
		bySite:     map[*scan.Site]*origin{},
		byMarker:   map[string]*origin{},
		marked:     map[string]func() ([]byte, error){},
		builtSites: map[builtSiteKey]*scan.Site{},

		onlyIfDeployed: map[string]bool{},
	}
	tr.addFiles(files, g.inputs)
	return tr
}

// addFiles takes what the scan found in some files, and the kustomizations among them.
func (tr *Tracer) addFiles(files map[string]*scan.Batch, tree []*kustomization) {
	maps.Copy(tr.files, files)
	tr.sortedPaths = slices.Sorted(maps.Keys(tr.files))
	tr.addEntrySites(tree)
	for path, found := range files {
		tr.pathOf[tr.name(path)] = path
		tr.written[path] = slices.Clip(found.Sites)
	}
}

// addEntrySites replaces the scanner's sites in each kustomization file with those of its images entries.
func (tr *Tracer) addEntrySites(tree []*kustomization) {
	for path, use := range filesOf(tree) {
		if found := tr.files[path]; found != nil && use == Patch {
			found.CSVs, found.CatalogSources = nil, nil // a patch has only parts of them
		}
	}
	for _, k := range tree {
		found := tr.files[k.path]
		if found == nil {
			continue
		}
		if k.err != nil {
			if len(found.Problems) == 0 {
				found.Add(scan.Unreadable(tr.name(k.path), k.err))
			}
			continue
		}
		found.Sites = slices.DeleteFunc(found.Sites, func(site *scan.Site) bool {
			return site.Rule == entryRule || k.isChartValue(site)
		})
		for _, r := range k.releases {
			found.ValuesFiles = append(found.ValuesFiles, r.valuesFiles...)
		}
		found.Sites = append(found.Sites, k.unscanned...)
		found.Problems = append(found.Problems, k.warnings...)
		for _, e := range k.entries {
			if site := e.site(tr.scanner); site != nil {
				found.Sites = append(found.Sites, site)
				e.marker = tr.addOrigin(&origin{site: site, path: k.path, entry: e})
			}
		}
	}
}

// Run has the claimed objects read, and builds each install. It skips the references that every build replaces,
// and adds those that only a build shows. It returns the proofs, and the problems that belong to no input file.
// Once ctx ends, it starts no more builds, and the result is incomplete.
func (tr *Tracer) Run(ctx context.Context) scan.Batch {
	tr.ctx = ctx
	readings := tr.readClaims()
	tr.traceInstalls()
	for path, r := range tr.plainFiles {
		for _, o := range tr.origins[path] {
			o.neededBy(r)
		}
		if tr.isFetched(path) {
			tr.explainPlainFile(path)
		}
	}
	for _, o := range tr.bySite {
		o.skipIfReplaced()
	}
	tr.checkTagSources()
	tr.linkPins()
	tr.linkNames()
	for _, r := range readings {
		r.found.Sites = slices.DeleteFunc(r.found.Sites, tr.addToOwnFile)
		tr.files[r.path].Add(r.found)
	}
	for path := range tr.undeployed() {
		*tr.files[path] = scan.Batch{}
	}
	return tr.result
}

// addToOwnFile gives a site to the file that has its text, and reports whether that file is an input.
// The file gets it only once, though several overlays may read one base.
func (tr *Tracer) addToOwnFile(site *scan.Site) bool {
	found := tr.files[tr.pathOf[site.File]]
	if found == nil || site.Span.Node == nil {
		return false
	}
	same := func(other *scan.Site) bool {
		return other.Span == site.Span && other.Text == site.Text && other.Skip == site.Skip &&
			other.Certainty == site.Certainty && other.Place() == site.Place()
	}
	if !slices.ContainsFunc(found.Sites, same) {
		found.Sites = append(found.Sites, site)
	}
	return true
}

func (tr *Tracer) traceInstalls() {
	builds := tr.buildAll()
	for _, t := range tr.installs {
		err := tr.trace(t, builds[t])
		delete(builds, t) // frees its output
		if err != nil && t.role != possible {
			tr.result.Add(tr.unbuildable(t, err))
		}
		if t.buildable() && (t.incomplete() || t.needsBuild() && err == nil) {
			tr.result.Proofs = append(tr.result.Proofs, t.prove)
		}
		if (t.yieldsClaims() || t.mayYieldClaims()) && err == nil {
			tr.result.Proofs = append(tr.result.Proofs, t.proveAddresses)
		}
	}
}

// unbuildable reports a failed build. Where the cause may lie outside the files, the user can skip it.
func (tr *Tracer) unbuildable(t *install, err error) scan.Batch {
	if t.role == certain && (t.deployment != nil || t.incomplete()) {
		why := t.label + " fails here: " + lastCause(err)
		return scan.BatchOf(scan.Unread(t.reportAt, "kustomization", tr.name(t.dir), why))
	}
	problem := scan.Problem{
		File: tr.name(t.path), Cause: "kustomize cannot build it: " + lastCause(err), Warning: t.role != certain,
	}
	return scan.Failed(problem.With(advice.Exclude.To("leave it out", problem.File)))
}

// lastCause shortens an error of the library, which repeats itself for each base on the way.
func lastCause(err error) string {
	text := err.Error()
	if i := strings.LastIndex(text, "recursed accumulation of path "); i >= 0 {
		text = "in " + text[i+len("recursed accumulation of path "):]
	}
	// Having failed to read a file, it tries it as a folder and reports that too.
	text, _, _ = strings.Cut(text, "': must build at directory")
	text = strings.NewReplacer(
		"accumulating resources: ", "",
		"accumulation err='", "",
		"accumulating resources from", "reading",
	).Replace(text)
	return strings.Join(strings.Fields(text), " ")
}
