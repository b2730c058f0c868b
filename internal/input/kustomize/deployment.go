package kustomize

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/remote"
)

// Controller is the program that deploys a folder.
type Controller uint8

// The controllers.
const (
	Flux Controller = iota
	ArgoCD
)

// Deployment is a folder that Flux or Argo CD deploys, with the settings of the object that says so.
type Deployment struct {
	Controller Controller
	// Dir is the real path of the folder.
	Dir string
	// Settings are the spec of a Flux Kustomization, or the kustomize field of an Argo CD source, as they are deployed.
	Settings *document.Node
	// Written are the settings as files have them: in the base, and then in its patches.
	Written []*document.Node
	// Source is the Argo CD source in a file, to which settings can be added if none are written.
	Source *document.Node
	// Selects picks the files that are taken from a folder with no kustomization, by their paths below it.
	// If it is nil, all are.
	Selects func(name string) bool
	// Guessed is set if only the cluster knows whether the object names this folder.
	Guessed bool
}

// takes reports whether the controller reads a file of a folder that has no kustomization.
func (d Deployment) takes(name string) bool {
	extension := filepath.Ext(name)
	isManifest := extension == ".yaml" || extension == ".yml" || extension == ".json" && d.Controller == ArgoCD
	return isManifest && (d.Selects == nil || d.Selects(filepath.ToSlash(name)))
}

// target is one thing that a deployment installs: a build, or else a file as it is written.
type target struct {
	install *install
	file    string
	role    role
}

// targetsOf returns all that some objects deploy.
func (tr *Tracer) targetsOf(claims []claim) []target {
	var targets []target
	tr.configMaps = map[string][]configMap{} // the installs have changed
	deployments := parallel.Map(remote.Concurrency, claims, func(c claim) []Deployment {
		return tr.reader.Deployments(tr.ctx, c.node)
	})
	tr.includeDownloads(slices.Concat(deployments...))
	for i, c := range claims {
		for _, d := range deployments[i] {
			for _, vars := range tr.variablesOf(c, d) {
				targets = append(targets, tr.deploy(c, d, vars)...)
			}
		}
	}
	return targets
}

var buildSettings = []string{"images", "components", "patches", "patchesStrategicMerge", "patchesJson6902"}

func (tr *Tracer) deploy(c claim, d Deployment, vars *variables) (targets []target) {
	r := certain
	if d.Guessed || c.isPossible() {
		r = possible
	}
	k := tr.kustomizationIn(d, d.Dir)
	isSet := func(key string) bool { return len(d.Settings.Get(key).Items()) > 0 }
	changesBuild := vars != nil || slices.ContainsFunc(buildSettings, isSet)
	changesBuild = changesBuild || tr.isFetched(d.Dir) // only the settings can pin its images
	switch {
	case k != nil && (tr.files[k.path] == nil || k.isComponent() && d.Guessed):
		return nil
	case changesBuild && (k != nil || d.Controller == Flux):
		return []target{{install: tr.deployedInstall(c, d, vars), role: r}}
	case k != nil:
		return []target{{install: tr.plainInstall(k), role: r}}
	}
	files, folders := tr.contents(d)
	for _, path := range files {
		targets = append(targets, target{file: path, role: r})
	}
	for _, k := range folders {
		targets = append(targets, target{install: tr.plainInstall(k), role: r})
	}
	return targets
}

// contents returns what a controller takes from a folder that has no kustomization.
func (tr *Tracer) contents(d Deployment) (files []string, folders []*kustomization) {
	if tr.isFetched(d.Dir) {
		files, folders = tr.walkDownload(d)
		return keep(files, func(path string) bool { return tr.files[path] != nil }), folders
	}
	prefix := d.Dir + string(filepath.Separator)
	first, _ := slices.BinarySearch(tr.sortedPaths, prefix)
	for _, path := range tr.sortedPaths[first:] {
		name, below := strings.CutPrefix(path, prefix)
		if !below {
			break
		}
		switch k := tr.outermostBetween(d.Dir, path); {
		case d.Controller == ArgoCD:
			if d.Selects(filepath.ToSlash(name)) {
				files = append(files, path)
			}
		case k == nil && (filepath.Ext(name) == ".yaml" || filepath.Ext(name) == ".yml"):
			files = append(files, path)
		case k != nil && k.path == path && !k.isComponent():
			folders = append(folders, k)
		}
	}
	return files, folders
}

// outermostBetween returns the first kustomization on the way from a folder down to a file.
func (tr *Tracer) outermostBetween(dir, file string) (k *kustomization) {
	for folder := filepath.Dir(file); folder != dir; folder = filepath.Dir(folder) {
		k = cmp.Or(tr.byDir[folder], k)
	}
	return k
}

// generated returns the kustomization that Flux writes into a folder that has none.
func (tr *Tracer) generated(d Deployment) *kustomization {
	path := filepath.Join(d.Dir, konfig.DefaultKustomizationFileName())
	k := tr.newKustomization(d.Dir, nil)
	k.path = path
	k.spec.FixKustomization()
	files, folders := tr.contents(d)
	k.children = folders
	for _, file := range files {
		// Flux fails on other YAML, so its source must be set to ignore that.
		data, _ := readRegular(file)
		if bytes.Contains(data, []byte("apiVersion")) && bytes.Contains(data, []byte("metadata")) {
			k.files[file] = Manifest
			k.spec.Resources = append(k.spec.Resources, file)
		}
	}
	for _, child := range k.children {
		relative, _ := filepath.Rel(d.Dir, child.dir) // the library refuses a folder's absolute path
		k.spec.Resources = append(k.spec.Resources, relative)
	}
	return k
}
