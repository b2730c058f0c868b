package kustomize

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io/fs"
	"maps"
	"path/filepath"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// A download is built like any other folder, but it is never edited.
// Its images are pinned by new entries in the images of the user's own kustomization or object.

// includeDownloads makes inputs of the files that some deployments take from downloads.
func (tr *Tracer) includeDownloads(deployments []Deployment) {
	var roots []*kustomization
	files := map[string]Use{}
	for _, d := range deployments {
		roots = append(roots, tr.fetchedComponents(d)...)
		if !tr.isFetched(d.Dir) {
			continue
		}
		if k := tr.kustomizationIn(d, d.Dir); k != nil {
			roots = append(roots, k)
			continue
		}
		plain, folders := tr.walkDownload(d)
		roots = append(roots, folders...)
		for _, path := range plain {
			files[path] = Manifest
		}
	}
	tr.fetchAll(tr.ctx, roots)
	tree := keep(treesOf(roots), func(k *kustomization) bool { return tr.files[k.path] == nil })
	maps.Copy(files, filesOf(tree))
	maps.DeleteFunc(files, func(path string, _ Use) bool { return tr.files[path] != nil })
	if len(files) == 0 {
		return
	}
	found := tr.reader.Include(tr.ctx, files)
	for path := range found {
		tr.onlyIfDeployed[path] = true
	}
	tr.addFiles(found, tree)
}

// fetchedComponents returns those in a deployment's settings that are in downloads.
func (tr *Tracer) fetchedComponents(d Deployment) []*kustomization {
	if len(d.Settings.Get("components").Items()) == 0 {
		return nil
	}
	added, _ := tr.additions(d.Dir, d.Settings, d.Settings) // the build reports any fault
	if added != nil && len(added.wanted) > 0 {
		tr.answer(tr.ctx, added.wanted, 0)
		added, _ = tr.additions(d.Dir, d.Settings, d.Settings)
	}
	if added == nil {
		return nil
	}
	return keep(added.children, func(k *kustomization) bool { return tr.isFetched(k.dir) })
}

// walkDownload returns what a controller takes from a fetched folder that has no kustomization.
func (tr *Tracer) walkDownload(d Deployment) (files []string, folders []*kustomization) {
	_ = filepath.WalkDir(d.Dir, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(d.Dir, path)
		switch {
		case err != nil: // the cache has just verified the folder
		case !entry.IsDir():
			if d.takes(name) {
				files = append(files, fspath.Real(path))
			}
		case d.Controller == Flux && path != d.Dir:
			if k := tr.kustomizationIn(d, path); k != nil {
				folders = append(folders, k)
				return fs.SkipDir
			}
		}
		return nil
	})
	return files, keep(folders, func(k *kustomization) bool { return !k.isComponent() })
}

// kustomizationIn returns the kustomization that a deployment finds in a folder, or nil.
func (tr *Tracer) kustomizationIn(d Deployment, dir string) *kustomization {
	if !tr.isFetched(dir) {
		return tr.byDir[dir]
	}
	name, _ := filepath.Rel(d.Dir, FileIn(dir))
	if d.Controller == Flux && d.Selects != nil && !d.Selects(filepath.ToSlash(name)) {
		return nil
	}
	return tr.load(dir)
}

// undeployed returns the fetched files that only an earlier round deployed. A patch may have changed its object since.
func (tr *Tracer) undeployed() map[string]bool {
	unused := maps.Clone(tr.onlyIfDeployed)
	for _, t := range tr.installs {
		for path := range t.files {
			delete(unused, path)
		}
	}
	for path := range tr.plainFiles {
		delete(unused, path)
	}
	return unused
}

// isEditable reports whether a file is an input of the user's own.
func (tr *Tracer) isEditable(path string) bool { return tr.files[path] != nil && !tr.isFetched(path) }

// carry moves the site of a fetched image to the install's own images, if an entry there can pin it.
// built is the image in the marked build.
func (tr *Tracer) carry(t *install, o *origin, built *scan.Site, reachable map[string]bool) bool {
	list := t.images()
	switch {
	case t.role == externalOwner:
		return true // the install that is an input carries it
	case t.role == possible && o.entry == nil && !hasVersion(built), !tr.isEditable(list.path):
		return false
	case list.parent == nil:
		o.site.MarkUnpinnable("it is in remote manifests, and no single file can take an images setting for " +
			kindOf(t.reportAt) + "/" + nameOf(t.reportAt) + "; set the image with its digest where that is made")
		return false
	case built.Role != scan.Container || !reachable[built.Text]:
		o.site.MarkUnpinnable("it is in remote manifests, in a field that an images entry does not reach; " +
			"set that field with a patch in " + tr.name(list.path))
		return false
	}
	at := t.entryLeadingTo(o.path)
	site := tr.addBuiltSiteAt(t, builtImage{o.site.Text, entryRule, scan.Sure}, o, at, list)
	o.carriedAt = cmp.Or(o.carriedAt, site.Place())
	return true
}

// entryLeadingTo returns the entry of the install's kustomization that includes a file, or else the install's place.
func (t *install) entryLeadingTo(path string) *document.Node {
	if t.deployment != nil {
		return t.reportAt
	}
	for _, field := range []string{"resources", "bases", "components"} {
		for _, item := range t.root.GetFold(field).Items() {
			target := cmp.Or(t.graph.fetched[request{address: item.Text(), isBase: true}].path, t.resolve(item.Text()))
			if _, included := filesOf(t.graph.byDir[fspath.Real(target)].tree())[path]; included || target == path {
				return item
			}
		}
	}
	return t.reportAt
}

// reachableImages returns the images of a build that are in the fields that an images entry changes.
func reachableImages(objects []byte) map[string]bool {
	images := map[string]bool{}
	var visit func(key string, value any)
	visit = func(key string, value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				visit(key, item)
			}
		case map[string]any:
			if image, ok := value["image"].(string); ok && (key == "containers" || key == "initContainers") {
				images[image] = true
			}
			if image, ok := value["reference"].(string); ok && key == "image" { // of a volume
				images[image] = true
			}
			for key, field := range value {
				visit(key, field)
			}
		}
	}
	for line := range bytes.Lines(objects) {
		var object any
		_ = json.Unmarshal(line, &object) // the build has encoded it
		visit("", object)
	}
	return images
}

// explainPlainFile says why no object can pin the images of a fetched file that Argo CD deploys as it is.
func (tr *Tracer) explainPlainFile(path string) {
	for _, site := range tr.files[path].Sites {
		site.MarkUnpinnable("it is in a remote folder with no kustomization, where Argo CD cannot set an image; " +
			"deploy a kustomization of your own that lists its files, or copy them")
	}
}
