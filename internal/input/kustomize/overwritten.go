package kustomize

import (
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// refuseOverwritten refuses a pin that is written into a claimed object, and that the build then drops.
// A reader proves a pin with the object as it is in its file, so it cannot see a patch that replaces all the values.
func (t *install) refuseOverwritten(old *scannedBuild, out []byte, v buildOptions) (problems scan.Problems) {
	if len(old.Claimed) == 0 {
		return nil
	}
	rebuilt := map[objectName]string{}
	for _, object := range t.tracer.scanner.Manifests("", out).Claimed {
		rebuilt[objectNameOf(object)] = object.Source()
	}
	pins := map[string][]scan.Pin{} // by the text of their sites
	for _, pin := range v.pins {
		if !pin.Site.Kind.IsFetched() {
			pins[pin.Site.Text] = append(pins[pin.Site.Text], pin)
		}
	}
	for _, object := range old.Claimed {
		parts := t.tracer.objects[object].Parts
		if len(parts) == 0 {
			continue
		}
		before, after := t.textsOf(parts, v.changed)
		path := t.tracer.pathOf[parts[len(parts)-1].File().Name]
		for _, site := range t.tracer.read[t.tracer.keyOf(claim{node: object, path: path, from: t})] {
			for _, pin := range pins[site.Text] {
				isLost := adds(pin, before, after) && !adds(pin, object.Source(), rebuilt[objectNameOf(object)])
				if isLost && pin.Site.Place() == site.Place() {
					cause := t.label + " replaces the field of its " + kindOf(object) + " that would hold the pin"
					problems = append(problems, pin.Site.Problem(cause, "set those values in a patch file, by a merge"))
				}
			}
		}
	}
	return problems
}

type objectName struct{ kind, namespace, name string }

func objectNameOf(object *document.Node) objectName {
	return objectName{kindOf(object), object.Get("metadata", "namespace").Text(), nameOf(object)}
}

// textsOf returns the text of an object's parts without and with the changes.
func (t *install) textsOf(parts []*document.Node, changed map[string][]byte) (before, after string) {
	for _, part := range parts {
		edited, err := part.After(changed[t.tracer.pathOf[part.File().Name]])
		if err == nil { // otherwise its file has no change
			before += part.Source()
			after += edited.Source()
		}
	}
	return before, after
}

// adds reports whether a text has gained a pin's digest or, for a pin that gives none, the host of its new name.
func adds(pin scan.Pin, before, after string) bool {
	mark := pin.Repo.Host
	if pin.Digest != "" && pin.Digest != pin.Site.Ref.Digest {
		mark = pin.Digest.Encoded()
	}
	return mark != "" && strings.Count(after, mark) > strings.Count(before, mark)
}
