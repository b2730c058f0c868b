package kustomize

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/helm"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// deployment is a Deployment whose settings change the build.
type deployment struct {
	Deployment
	claims    []claimKey // of the objects that say this
	images    imageList
	entries   []*entry
	unscanned []*scan.Site // in the settings
	warnings  scan.Problems
	err       error // in the settings
}

type deploymentKey struct {
	dir, settings, variables string
	reportAt                 *document.Node
}

func (tr *Tracer) deployedInstall(c claim, d Deployment, vars *variables) *install {
	reportAt := cmp.Or(tr.objects[c.node].reportAt, c.node)
	key := deploymentKey{dir: d.Dir, variables: vars.String(), reportAt: reportAt}
	if d.Settings != nil {
		key.settings = d.Settings.Resolved().Source()
	}
	if tr.deployed[key] == nil {
		tr.deployed[key] = tr.newDeployedInstall(d, reportAt, c.path)
		tr.deployed[key].variables = vars
	}
	t := tr.deployed[key]
	if !slices.Contains(t.deployment.claims, tr.keyOf(c)) {
		t.deployment.claims = append(t.deployment.claims, tr.keyOf(c))
	}
	return t
}

func (tr *Tracer) newDeployedInstall(d Deployment, reportAt *document.Node, reportPath string) *install {
	own := tr.kustomizationIn(d, d.Dir)
	if own == nil {
		own = tr.generated(d)
	}
	k := *own // a copy, since other objects may deploy the folder with other settings
	added, err := tr.additions(d.Dir, d.Settings, reportAt)
	dep := &deployment{Deployment: d, err: err}
	if err == nil {
		k.children = slices.Concat(k.children, added.children)
		k.unscanned = slices.Concat(k.unscanned, added.unscanned)
		k.unreadSteps = slices.Concat(k.unreadSteps, added.unreadSteps)
		maps.Copy(added.files, k.files)
		k.files = added.files
		dep.unscanned = added.unscanned
		dep.warnings = added.warnings
	}
	t := tr.newInstall(&k)
	t.label = "the build of " + tr.name(d.Dir) + " for " + kindOf(reportAt) + "/" + nameOf(reportAt)
	t.reportAt, t.reportPath = reportAt, reportPath
	t.deployment = dep

	dep.images = imageList{path: reportPath, key: "images", asText: d.Controller == ArgoCD}
	items := d.Settings.Get("images").Items()
	if written := tr.writtenSettings(d, "images"); written != nil {
		dep.images.parent = written
		dep.images.path = tr.pathOf[written.File().Name]
		items = written.Get("images").Items()
	} else if path := tr.sourcePath(d); path != "" {
		dep.images.parent = d.Source
		dep.images.within = settingsKey
		dep.images.path = path
	}
	for _, item := range items {
		dep.entries = append(dep.entries, newEntry(dep.imageOf(item), item, dep.images))
	}
	return t
}

// settingsKey is the field of an Argo CD source that has its settings.
const settingsKey = "kustomize"

// sourcePath returns the file of an Argo CD source that has no settings yet, or "".
func (tr *Tracer) sourcePath(d Deployment) string {
	if d.Source == nil || d.Settings != nil {
		return ""
	}
	return tr.pathOf[d.Source.File().Name]
}

// writtenSettings returns the last of the written settings that has the deployed value at keys, or nil.
func (tr *Tracer) writtenSettings(d Deployment, keys ...string) *document.Node {
	for _, written := range slices.Backward(d.Written) {
		if tr.pathOf[written.File().Name] != "" && document.Equal(written.Get(keys...), d.Settings.Get(keys...)) {
			return written
		}
	}
	return nil
}

// holds reports whether a node is part of the written settings.
func (d *deployment) holds(n *document.Node) bool {
	return slices.ContainsFunc(d.Written, func(written *document.Node) bool {
		return written.File().Name == n.File().Name && written.Resolved().Holds(n)
	})
}

// additions returns the patches and components of some settings, as a kustomization in dir.
func (tr *Tracer) additions(dir string, settings, reportAt *document.Node) (*kustomization, error) {
	k := tr.newKustomization(dir, reportAt)
	items := slices.Concat(settings.Get("patches").Items(), settings.Get("patchesJson6902").Items())
	for _, body := range settings.Get("patchesStrategicMerge").Items() {
		items = append(items, document.Map().With("patch", body))
	}
	for _, item := range items {
		patch, err := patchOf(item)
		if err != nil {
			return nil, err
		}
		k.spec.Patches = append(k.spec.Patches, patch)
	}
	for _, item := range settings.Get("components").Items() {
		_, err := os.Stat(k.resolve(item.Text()))
		if err == nil || isRemote(item.Text()) || settings.Get("ignoreMissingComponents").Text() != "true" {
			k.spec.Components = append(k.spec.Components, item.Text())
		}
	}
	k.resolveIncludes()
	for _, component := range k.children {
		if tr.files[component.path] == nil {
			k.notScanned(tr.name(component.dir), errors.New("this component is not among the inputs"))
		}
	}
	return k, k.err
}

// patchOf reads a patch and its target. In Flux's older fields the patch is data, not text.
func patchOf(item *document.Node) (patch types.Patch, err error) {
	if err := checkInlinePatches(item); err != nil {
		return patch, err
	}
	fields, err := helm.ValuesOf(item)
	if err != nil {
		return patch, err
	}
	if body := item.Get("patch"); !body.IsNull() && !body.IsString() {
		text, _ := json.Marshal(fields["patch"]) // plain data always encodes
		fields["patch"] = string(text)
	}
	data, _ := json.Marshal(fields)
	err = json.Unmarshal(data, &patch)
	return patch, err
}

// imageOf reads an item of images. Argo CD's are [old=]new[:tag][@digest].
func (d *deployment) imageOf(item *document.Node) types.Image {
	if d.Controller == Flux {
		return imageOf(item)
	}
	old, text, renames := strings.Cut(item.Text(), "=")
	if !renames {
		text = old
	}
	name, version := scan.SplitName(withoutDigest(text))
	image := types.Image{Name: name, NewTag: strings.TrimPrefix(version, ":"), Digest: digestOf(text)}
	if renames {
		image.Name, image.NewName = old, name
	}
	return image
}

// applySettings edits the deployed folder's own kustomization, as Flux and Argo CD do. Neither makes an overlay.
func (t *install) applySettings(k *kustomization, spec *types.Kustomization, v buildOptions) error {
	d := t.deployment
	if d == nil || k != t.kustomization {
		return nil
	}
	settings, err := t.tracer.settingsAfter(d.Deployment, v.changed)
	if err != nil {
		return err
	}
	added, err := t.tracer.additions(d.Dir, settings, t.reportAt)
	if err != nil {
		return err
	}
	spec.Patches = slices.Concat(spec.Patches, added.spec.Patches)
	spec.Components = slices.Concat(spec.Components, added.spec.Components)
	spec.Images = slices.Clone(spec.Images)
	for _, item := range settings.Get("images").Items() {
		image := d.imageOf(item)
		if v.marked {
			image.Name = t.markName(image.Name)
		}
		spec.Images = setImage(spec.Images, image)
	}
	if d.Controller == ArgoCD && len(d.entries) > 0 { // it runs kustomize edit, which sorts them
		slices.SortStableFunc(spec.Images, func(a, b types.Image) int { return cmp.Compare(a.Name, b.Name) })
	}
	return nil
}

// setImage adds an entry, or replaces the one that has its name. A field of * keeps the old value.
func setImage(images []types.Image, image types.Image) []types.Image {
	i := slices.IndexFunc(images, func(old types.Image) bool { return old.Name == image.Name })
	if i < 0 {
		i = len(images)
		images = append(images, types.Image{})
	}
	orOld := func(value, old string) string {
		if value == "*" {
			return old
		}
		return value
	}
	image.NewName = orOld(image.NewName, images[i].NewName)
	image.NewTag = orOld(image.NewTag, images[i].NewTag)
	image.Digest = orOld(image.Digest, images[i].Digest)
	images[i] = image
	return images
}

// settingsAfter returns the settings once some files have changed.
func (tr *Tracer) settingsAfter(d Deployment, changed map[string][]byte) (settings *document.Node, err error) {
	if edited := changed[tr.sourcePath(d)]; edited != nil {
		source, err := d.Source.After(edited)
		return source.Get(settingsKey), err
	}
	settings = document.Map()
	for _, key := range append([]string{"ignoreMissingComponents"}, buildSettings...) {
		from := d.Settings
		if written := tr.writtenSettings(d, key); written != nil && changed[tr.pathOf[written.File().Name]] != nil {
			if from, err = written.After(changed[tr.pathOf[written.File().Name]]); err != nil {
				return nil, err
			}
		}
		if value := from.Get(key); value != nil {
			settings.With(key, value)
		}
	}
	return settings, nil
}

// settingsSites returns what the readers found in the objects that deploy an install.
func (tr *Tracer) settingsSites(t *install) (sites []*scan.Site) {
	if t.deployment != nil {
		for _, key := range t.deployment.claims {
			sites = append(sites, tr.read[key]...)
		}
	}
	return sites
}

// correctSettingsSites corrects the sites in an install's settings, now that its folder is known.
// It returns those that hold a variable.
func (tr *Tracer) correctSettingsSites(t *install) (origins []*origin) {
	d := t.deployment
	if d == nil {
		return nil
	}
	found := tr.files[t.reportPath]
	found.Sites = append(found.Sites, d.unscanned...)
	found.Problems = append(found.Problems, d.warnings...)
	for _, site := range tr.settingsSites(t) {
		if site.Span.Node == nil {
			continue
		}
		i := slices.IndexFunc(d.entries, func(e *entry) bool { return e.holds(site) })
		switch {
		case hasVariable(site.Text):
			if tr.bySite[site] == nil {
				tr.addOrigin(&origin{site: site})
			}
			origins = append(origins, tr.bySite[site])
		case i < 0:
		case !d.entries[i].setsVersion() || d.entries[i].NewTag == "*":
			site.SkipAs(scan.NotPulled, "it sets no tag, so the images that it gives are listed from "+t.label)
		case !site.IsSkipped():
			site.RaiseCertainty(scan.Sure)
		}
	}
	return origins
}
