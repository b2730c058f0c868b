// Package release chooses releases of OpenShift and OKD, verifies their signatures, and finds all their images.
package release

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/internal/updategraph"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// DefaultArchitecture is that of a request which names none.
const DefaultArchitecture = "amd64"

var architectures = []string{DefaultArchitecture, "arm64", "ppc64le", "s390x", resolve.MultiArchitecture}

// Request asks for releases.
type Request struct {
	// Place is where it is written.
	Place scan.Place
	// Channels and Versions are for one cluster, so a path must lead from each to the next.
	Channels []Channel
	Versions []string
	// Images name one release each, with no update graph.
	Images []ref.Ref
	// Architectures apply to Channels and Versions. Each has release images of its own.
	Architectures []string
	// Only are the platforms to take of a multi-architecture release. Empty means all.
	Only resolve.PlatformSet
	// KubeVirt adds the disk image from which KubeVirt boots nodes.
	KubeVirt bool
	// Graph asks for the image from which an update service reads its graph.
	Graph   bool
	Blocked catalog.Blocked
}

// Channel is a range of one of OpenShift's or OKD's channels.
type Channel struct {
	updategraph.Range
	OKD bool
}

// IsEmpty reports whether the request asks for no image.
func (r Request) IsEmpty() bool {
	return len(r.Channels)+len(r.Versions)+len(r.Images) == 0 && !r.Graph
}

func (r Request) architectures() []string {
	switch {
	case r.Only != "":
		return []string{resolve.MultiArchitecture}
	case len(r.Architectures) == 0:
		return []string{DefaultArchitecture}
	}
	return slices.Compact(slices.Sorted(slices.Values(r.Architectures)))
}

func (r Request) problem(image string, err error) scan.Problem {
	return scan.Problem{File: r.Place.File, Line: r.Place.Line, Image: image, Cause: err.Error(), Err: err}
}

// ParseArchitecture accepts Go's name or that in a release's tag, and returns Go's.
func ParseArchitecture(text string) (string, error) {
	for _, name := range architectures {
		if text == name || text == resolve.MachineArchitecture(name) {
			return name, nil
		}
	}
	return "", fmt.Errorf("%.100q is not an architecture of releases: choose from %s",
		text, strings.Join(architectures, ", "))
}

// Add adds a version, an image, or a channel as [ParseChannel] reads it.
func (r *Request) Add(text string) error {
	switch {
	case strings.Contains(text, "/"):
		image, err := ref.Parse(strings.TrimPrefix(text, "docker://"))
		r.Images = append(r.Images, image)
		return err
	case updategraph.IsVersion(text):
		r.Versions = append(r.Versions, text)
		return nil
	}
	channel, err := ParseChannel(text)
	if err != nil {
		return err
	}
	r.Channels = append(r.Channels, channel)
	return nil
}

// ParseChannel reads [okd:]CHANNEL[@VERSION] or [okd:]CHANNEL@[FROM]..[TO]. A range asks for its shortest path.
func ParseChannel(text string) (Channel, error) {
	var c Channel
	text, c.OKD = strings.CutPrefix(text, "okd:")
	name, bounds, hasBounds := strings.Cut(text, "@")
	c.Channel = name
	c.Min, c.Max, c.ShortestPath = strings.Cut(bounds, "..")
	c.Full = c.ShortestPath
	if hasBounds && !c.ShortestPath {
		c.Max = c.Min
		c.ShortestPath = true
	}
	if hasBounds && bounds == "" {
		return c, errors.New("@ needs a version or a range after it, as in stable-4.18@4.18.1..4.18.9")
	}
	if !c.OKD && strings.Trim(name, "v0123456789.") == "" {
		return c, fmt.Errorf("%.100q is not a whole version, such as 4.18.1, or a channel, such as stable-4.18", name)
	}
	return c, c.Validate()
}

func isOKD(version string) bool { return strings.Contains(version, "okd") }

// usualImage returns the tag under which a version is published.
func usualImage(version, architecture string) ref.Ref {
	release := resolve.Release{Version: version, Architecture: architecture, OKD: isOKD(version)}
	repo := resolve.ReleaseRepo
	if strings.Contains(version, "okd-scos") {
		repo.Path = "okd/scos-release"
	} else if release.OKD {
		repo.Path = "openshift/okd"
	}
	return repo.Tagged(release.Name())
}

// Names reports whether the request names a release, as far as that is known without the update graph.
// A channel without bounds names all its releases, since no lock says which was its newest.
func (r Request) Names(image ref.Ref, release *resolve.Release) bool {
	if slices.ContainsFunc(r.Images, func(named ref.Ref) bool {
		return named.Digest == image.Digest || !named.Pinned() && named.ByTag() == image.ByTag()
	}) {
		return true
	}
	inChannel := func(c Channel) bool {
		return c.OKD == release.OKD && c.Holds(release.Version) &&
			(slices.Contains(release.Graph.Channels, c.Channel) || c.Min != "" && c.Max != "")
	}
	return slices.Contains(r.architectures(), release.Architecture) &&
		(slices.Contains(r.Versions, release.Version) || slices.ContainsFunc(r.Channels, inChannel))
}

// MayNeed is [Request.Names], and also holds for each release that may be on a path between the request's channels.
func (r Request) MayNeed(image ref.Ref, release *resolve.Release) bool {
	isAbove := func(c Channel) bool { return updategraph.Range{Min: c.Min}.Holds(release.Version) }
	isBelow := func(c Channel) bool { return updategraph.Range{Max: c.Max}.Holds(release.Version) }
	return r.Names(image, release) || slices.Contains(r.architectures(), release.Architecture) &&
		slices.ContainsFunc(r.Channels, isAbove) && slices.ContainsFunc(r.Channels, isBelow)
}
