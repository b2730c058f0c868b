package scan

import (
	"cmp"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Running says what a cluster runs for a tag.
type Running struct {
	// Digest stands for the site in place of what its tag means today. It is empty if it is not known.
	Digest digest.Digest
	// Pod is set if the site is a container of a pod in the cluster, which no edit to a file changes.
	Pod *PodStatus
	// Outdated is set if the tag stands for another digest, which other pods run.
	Outdated bool
}

// PodStatus is what a pod's status says of one container.
type PodStatus struct {
	// HasImage is set once the node has pulled the image by its tag.
	HasImage bool
	// ImageID is the manifest that runs. It is zero if the node gives only an ID of its own.
	// Its repository is any name under which the node has the image.
	ImageID ref.Ref
	// Started is in RFC 3339 and UTC, so that it sorts as text.
	Started string
}

// RunningDigest returns the digest that a cluster runs for the site's tag, or "".
func (s *Site) RunningDigest() digest.Digest {
	if s.Running == nil {
		return ""
	}
	return s.Running.Digest
}

// IsInPod reports whether the site is a container of a pod in a cluster.
func (s *Site) IsInPod() bool { return s.Running != nil && s.Running.Pod != nil }

// RunAs makes the site stand for a digest that a cluster runs or, if that is empty, for what its tag means today.
func (s *Site) RunAs(d digest.Digest, outdated bool) {
	s.Running = cmp.Or(s.Running, &Running{})
	s.Running.Digest = d
	s.Running.Outdated = outdated
}

var statusLists = map[string]string{
	"containers":          "containerStatuses",
	"initContainers":      "initContainerStatuses",
	"ephemeralContainers": "ephemeralContainerStatuses",
}

// readPodStatus notes what runs for the image of a container, if that lies in a pod with a status.
func (w *walker) readPodStatus(at fieldPath, site *Site) {
	list := statusLists[at.up().up().key()]
	spec := at.up().up().up().last()
	status := spec.parent.Get("status")
	kind := cmp.Or(spec.parent.Get("kind").Text(), "Pod")
	if list == "" || spec.key != "spec" || kind != "Pod" || site.IsSkipped() {
		return
	}
	if cmp.Or(status.Get("phase"), status.Get(list)) == nil {
		return
	}
	pod := &PodStatus{}
	site.Running = &Running{Pod: pod}
	if site.Ref.Pinned() { // the status may give another digest of the same image
		return
	}
	for _, container := range status.Get(list).Items() {
		if container.Get("name").Text() == site.Name && !w.isOfEarlierSpec(container, site.Ref) {
			pod.HasImage = container.Get("imageID").Text() != ""
			pod.ImageID = cmp.Or(w.imageID(container.Get("imageID")), w.imageID(container.Get("image")))
			pod.Started = cmp.Or(status.Get("startTime"), spec.parent.Get("metadata", "creationTimestamp")).Text()
			for _, state := range container.Get("state").Entries() {
				pod.Started = cmp.Or(state.Get("startedAt").Text(), pod.Started)
			}
		}
	}
	if pod.ImageID.Repo == site.Ref.Repo {
		site.Running.Digest = pod.ImageID.Digest
	}
}

// isOfEarlierSpec reports whether a container waits for an image that has replaced the one in its status.
// For one that has started, another name there is a second name of the same image.
func (w *walker) isOfEarlierSpec(container *document.Node, image ref.Ref) bool {
	waiting := container.Get("state", "waiting")
	if waiting == nil || waiting.Get("reason").Text() == "CrashLoopBackOff" {
		return false
	}
	return strings.Contains(waiting.Get("reason").Text(), "Image") ||
		w.parse(container.Get("image").Text()).ByTag() != image.ByTag()
}

// imageID returns the zero value unless a text names a manifest. A bare ID is the digest of a config.
func (w *walker) imageID(n *document.Node) ref.Ref {
	image := w.parse(strings.TrimPrefix(n.Text(), "docker-pullable://"))
	if !image.Pinned() {
		return ref.Ref{}
	}
	return image.ByDigest()
}
