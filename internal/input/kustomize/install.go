package kustomize

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// role says how much the build of an install counts. Builds are traced from the highest role down.
type role uint8

const (
	unused role = iota
	// An external install is not an input, but includes one. No pin may break its build.
	external
	// An externalOwner also includes an input that no other install builds, so it decides what is replaced there.
	externalOwner
	// A possible install may be only a base. Its entries count, and so do the references that are not placeholders.
	possible
	// A certain install is deployed as it builds.
	certain
)

// install is one build: of a kustomization, or of a folder with the settings of an object that deploys it.
type install struct {
	*kustomization
	tracer *Tracer
	role   role
	label  string // such as "the build of base/kustomization.yaml"
	// reportAt is where a site is shown if it has no better place, and reportPath is its file.
	reportAt   *document.Node
	reportPath string

	deployment *deployment
	variables  *variables // nil if none are substituted

	tree      []*kustomization
	files     map[string]Use
	paths     []string // the keys of files, sorted
	origins   []*origin
	parts     []part
	standIns  map[*kustomization][]*origin
	referents string // the text of the build's referents

	bases []*install // those that are incomplete

	failingOnce sync.Once
	failing     map[step]bool
	plainOnce   sync.Once
	plain       *scannedBuild

	provedPins, provedAddresses lastProof
}

// scannedBuild is a build with what was found in it.
type scannedBuild struct {
	*output
	scan.Batch
	err error
}

func (t *install) scan(out *output, err error) *scannedBuild {
	if err != nil {
		return &scannedBuild{err: err}
	}
	return &scannedBuild{output: out, Batch: t.tracer.scanner.Manifests(t.label, out.objects)}
}

// plainBuild returns the build with no marker and no change. It is made once.
func (t *install) plainBuild(ctx context.Context) *scannedBuild {
	t.plainOnce.Do(func() { t.plain = t.scan(t.build(ctx, buildOptions{})) })
	return t.plain
}

func (tr *Tracer) newInstall(k *kustomization) *install {
	t := &install{
		kustomization: k, tracer: tr, tree: k.tree(),
		label: "the build of " + tr.name(k.path), reportAt: k.root, reportPath: k.path,
	}
	t.files = filesOf(t.tree)
	t.paths = slices.Sorted(maps.Keys(t.files))
	for _, path := range t.paths {
		tr.markFile(path)
		t.origins = append(t.origins, tr.origins[path]...)
	}
	t.parts = tr.partsOf(t)
	t.standIns = t.findStandIns()
	t.bases = t.incompleteBases()
	return t
}

func (tr *Tracer) plainInstall(k *kustomization) *install {
	if tr.installOf[k] == nil {
		tr.installOf[k] = tr.newInstall(k)
	}
	return tr.installOf[k]
}

// chooseInstalls sets the installs, given what objects deploy.
func (tr *Tracer) chooseInstalls(targets []target) {
	for _, t := range tr.installs {
		t.role = unused
	}
	tr.installs = nil
	tr.plainFiles = map[string]role{}
	overridden := map[string]bool{} // the folders that are deployed with an object's settings
	for _, target := range targets {
		if target.install == nil {
			tr.plainFiles[target.file] = max(tr.plainFiles[target.file], target.role)
			continue
		}
		tr.add(target.install, target.role)
		if target.install.deployment != nil && target.role == certain {
			for _, k := range target.install.tree {
				overridden[k.dir] = true
			}
		}
	}
	tops := outermost(tr.inputs)
	for _, k := range tr.inputs {
		named := slices.Contains(tr.paths.Named, k.dir) || slices.Contains(tr.paths.Named, k.path)
		switch {
		case k.isComponent() || tr.isFetched(k.dir):
		case (named || slices.Contains(tops, k)) && !overridden[k.dir]:
			tr.add(tr.plainInstall(k), certain)
		case named || len(k.entries) > 0:
			tr.add(tr.plainInstall(k), possible)
		}
	}
	tr.addExternal()
	slices.SortStableFunc(tr.installs, func(a, b *install) int { return cmp.Compare(b.role, a.role) })
}

func (tr *Tracer) add(t *install, r role) {
	if t.role == unused {
		tr.installs = append(tr.installs, t)
	}
	t.role = max(t.role, r)
}

// addExternal adds the kustomizations that are not inputs, but include one.
func (tr *Tracer) addExternal() {
	isBuilt := map[string]bool{} // for each input
	for _, path := range slices.Concat(tr.paths.Manifests, slices.Collect(maps.Keys(tr.Files()))) {
		isBuilt[path] = false
	}
	for _, t := range tr.installs {
		for path := range t.files {
			isBuilt[path] = true
		}
	}
	for _, k := range tr.external {
		if slices.Contains(tr.inputs, k) {
			continue
		}
		for path := range filesOf(k.tree()) {
			if built, isInput := isBuilt[path]; built {
				tr.add(tr.plainInstall(k), external)
			} else if isInput {
				tr.add(tr.plainInstall(k), externalOwner)
			}
		}
	}
}

// allEntries returns the images entries of the install, in the order in which they apply.
func (t *install) allEntries() (entries []*entry) {
	for _, k := range t.tree {
		entries = append(entries, k.entries...)
	}
	if t.deployment != nil {
		entries = append(entries, t.deployment.entries...)
	}
	return entries
}

// images returns the list whose entries apply last.
func (t *install) images() imageList {
	if t.deployment != nil {
		return t.deployment.images
	}
	return imageList{path: t.path, parent: t.root, key: t.root.KeyFold("images")}
}

func (t *install) has(feature func(*types.Kustomization) bool) bool {
	return slices.ContainsFunc(t.tree, func(k *kustomization) bool { return feature(&k.spec) })
}

// copiesValues reports whether a build may put a value together from others.
//
//nolint:staticcheck // users still write the deprecated fields
func copiesValues(spec *types.Kustomization) bool {
	return len(spec.Replacements)+len(spec.Vars)+len(spec.Transformers) > 0
}

// changesImages reports whether a build may yield other images than its files name.
//
//nolint:staticcheck // users still write the deprecated fields
func changesImages(spec *types.Kustomization) bool {
	patches := len(spec.Patches) + len(spec.PatchesStrategicMerge) + len(spec.PatchesJson6902)
	return copiesValues(spec) || len(spec.Images)+patches+len(spec.ConfigMapGenerator)+len(spec.Generators) > 0
}

// needsBuild reports whether only a build can tell the install's images.
func (t *install) needsBuild() bool {
	return t.deployment != nil || t.has(changesImages) || t.hasCharts() || t.hasDownloads()
}

func (t *install) hasCharts() bool {
	return slices.ContainsFunc(t.tree, func(k *kustomization) bool { return len(k.releases) > 0 })
}

// buildable is false if the tree has a fault, which is then reported already.
func (t *install) buildable() bool {
	isFault := func(p scan.Problem) bool { return !p.Warning && p.Site == nil }
	for path := range t.files {
		if found := t.tracer.files[path]; found != nil && slices.ContainsFunc(found.Problems, isFault) {
			return false
		}
	}
	return !slices.ContainsFunc(t.tree, func(k *kustomization) bool { return k.err != nil })
}
