package scan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// pulledImage takes a value that is nothing but an image.
func (w *walker) pulledImage(in scope, at fieldPath, n *document.Node, as Content) {
	site := &Site{Certainty: Sure, Form: Pulled, Role: Container, Name: at.sibling("name").Text()}
	if as == AsOLM {
		site.Form = DigestOnly
	}
	if as == AsOLM && firstSibling(at, "pollIntervalMinutes") != nil {
		site.MarkTagUnpinnable("OLM refuses a ClusterCatalog that polls a digest; remove pollIntervalMinutes")
	}
	switch list := at.up().up().key(); {
	case list == "relatedImages":
		site.Role = Related
	case list == "env":
		site.Role = Setting
		site.Name = strings.TrimPrefix(site.Name, "RELATED_IMAGE_")
	case at.up().key() == "annotations":
		site.Role = NoRole
	case setByTrigger(in.object, site.Name, n.Text()):
		site.SkipAs(NotPulled, "an image change trigger sets it")
	case isNeverPulled(at):
		site.Skip = neverPulled
	}
	if strings.Contains(n.Text(), "params.") {
		in.variables = taskParameters(at)
		w.defineStepImage(in, n)
	}
	if in.uncertain {
		site.Form = Read
		// A complete object in a string, such as a helper's pod, is created as it is written.
		created := in.depth > 0 && in.object != nil && in.role != Example
		if !created || as != AsContainer || w.parse(n.Text()).Repo.Host == "" {
			site.Certainty = Likely
		}
	}
	if !in.uncertain {
		site.Launch = launchOf(at)
	}
	w.add(in, site, withoutScheme(trimmed(n)))
	w.readPodStatus(at, site)
	w.checkSharedStream(in, site)
	w.requireTag(in, site, "image")
}

// pushedImage lists the target of a build as skipped, so that a user can see that it was left out.
func (w *walker) pushedImage(in scope, n *document.Node) {
	if span := withoutScheme(trimmed(n)); w.parse(span.Text()) != (ref.Ref{}) && looksLikeImage(span.Text(), true) {
		w.add(in, &Site{Skip: pushTarget}, span)
	}
}

// isNeverPulled reports whether the pull policy beside an image says that it is on the node already.
func isNeverPulled(at fieldPath) bool {
	return cmp.Or(at.sibling("imagePullPolicy"), at.sibling("pullPolicy")).Text() == "Never"
}

// setByTrigger reports whether OpenShift fills in a container's image from an ImageStream.
func setByTrigger(object *document.Node, container, image string) bool {
	annotation := object.Get("metadata", "annotations", "image.openshift.io/triggers").Text()
	if !ref.HasHost(image) && strings.Contains(strings.ReplaceAll(annotation, `\"`, "'"), "@.name=='"+container+"'") {
		return true
	}
	for _, trigger := range object.Get("spec", "triggers").Items() {
		names := trigger.Get("imageChangeParams", "containerNames").Items()
		if slices.ContainsFunc(names, func(name *document.Node) bool { return name.Text() == container }) {
			return true
		}
	}
	return false
}
