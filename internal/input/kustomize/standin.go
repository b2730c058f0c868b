package kustomize

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/scan"
)

// standInName names the containers of a stand-in. No real container can have it.
const standInName = "pinmirror_stand_in"

const standInKind = "StandIn"

// findStandIns returns the images that each kustomization may give to objects that were not read.
func (t *install) findStandIns() map[*kustomization][]*origin {
	standIns := map[*kustomization][]*origin{}
	for _, k := range keep(t.tree, t.appliesToUnread) {
		for _, path := range slices.Sorted(maps.Keys(k.files)) {
			if path == k.path || k.files[path] != Manifest {
				standIns[k] = append(standIns[k], t.tracer.origins[path]...)
			}
		}
	}
	return standIns
}

// mayReachUnread reports whether a reference may be pulled by an object that was not read, though no stand-in shows it.
func (t *install) mayReachUnread(o *origin) bool {
	for _, origins := range t.standIns {
		if slices.Contains(origins, o) {
			return o.entry != nil || !o.isContainer()
		}
	}
	return false
}

func (o *origin) isContainer() bool { return o.marker != "" && o.site.Role == scan.Container }

// standIn returns an object with a container for each image, so that the build shows what later entries do to it.
func (fs *buildFS) standIn(k *kustomization, origins []*origin) ([]byte, error) {
	var containers []map[string]string
	for _, o := range origins {
		image := o.site.Text
		pin := slices.IndexFunc(fs.pins, func(pin scan.Pin) bool { return pin.Site == o.site })
		switch {
		case o.entry != nil:
			image = strings.TrimSuffix(o.entry.Name, "$")
		case !o.isContainer():
			continue
		case fs.marked:
			image = withoutDigest(image) + "@" + o.marker
		case pin >= 0:
			image = pinnedValue(image, fs.pins[pin])
		}
		containers = append(containers, map[string]string{"name": standInName, "image": image})
	}
	return json.Marshal(map[string]any{
		"apiVersion": "pinmirror.invalid/v1",
		"kind":       standInKind,
		"metadata":   map[string]string{"name": fmt.Sprint("stand-in-", slices.Index(fs.install.tree, k))},
		"spec":       map[string]any{"containers": containers},
	})
}
