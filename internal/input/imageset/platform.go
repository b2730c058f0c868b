package imageset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/release"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/internal/updategraph"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Releases returns what the configurations ask of OpenShift and OKD.
func (r *Reader) Releases() []release.Request {
	return slices.SortedFunc(slices.Values(r.releases), func(a, b release.Request) int { return a.Place.Compare(b.Place) })
}

// releases reads the field platform. It returns at most one request.
func (c *config) releases(section *document.Node, path string, blocked catalog.Blocked) []release.Request {
	path += ".platform"
	platform := c.fields(section.GetFold("platform"), path,
		"channels", "release", "architectures", "platforms", "graph", "kubeVirtContainer")
	if platform == nil {
		return nil
	}
	request := release.Request{
		Place:         scan.Place{File: platform.File().Name, Line: platform.Line()},
		Channels:      c.releaseChannels(platform, path),
		Architectures: c.architectures(platform.GetFold("architectures")),
		Only:          c.platforms(platform, path),
		KubeVirt:      c.flag(platform, "kubeVirtContainer"),
		Graph:         c.flag(platform, "graph"),
		Blocked:       blocked,
	}
	if request.Only != "" && len(request.Architectures) > 0 {
		c.fail(platform, path+" has both platforms and architectures", "keep one of them")
	}
	if text := c.text(platform, "release"); text != "" {
		image, err := ref.Parse(strings.TrimPrefix(text, "docker://"))
		if err != nil {
			c.fail(platform.GetFold("release"), err.Error(), "")
		}
		request.Images = []ref.Ref{image}
		request.Channels = nil // as in oc-mirror
	}
	if request.IsEmpty() {
		return nil
	}
	return []release.Request{request}
}

func (c *config) releaseChannels(platform *document.Node, path string) (channels []release.Channel) {
	items := c.list(platform, path+".channels", "name", "type", "minVersion", "maxVersion", "shortestPath", "full")
	for _, item := range items {
		product := c.text(item, "type")
		channel := release.Channel{OKD: product == "okd", Range: updategraph.Range{
			Channel:      c.text(item, "name"),
			Min:          c.text(item, "minVersion"),
			Max:          c.text(item, "maxVersion"),
			Full:         c.flag(item, "full"),
			ShortestPath: c.flag(item, "shortestPath"),
		}}
		if err := channel.Validate(); err != nil {
			c.fail(item, err.Error(), "")
		}
		if !slices.Contains([]string{"", "ocp", "okd"}, product) {
			c.fail(item.GetFold("type"), "type must be ocp or okd", "")
		}
		if slices.ContainsFunc(channels, func(other release.Channel) bool { return other.Channel == channel.Channel }) {
			c.fail(item, fmt.Sprintf("the channel %s is given twice", channel.Channel), "join the two")
		}
		channels = append(channels, channel)
	}
	return channels
}

func (c *config) architectures(list *document.Node) (names []string) {
	if !list.IsNull() && !list.Is(document.Sequence) {
		c.fail(list, "architectures must be a list", "")
	}
	for _, item := range list.Items() {
		name, err := release.ParseArchitecture(item.Text())
		if err != nil {
			c.fail(item, err.Error(), "")
		}
		names = append(names, name)
	}
	return names
}

// platforms reads the list of that name, which may be absent.
func (c *config) platforms(parent *document.Node, path string) resolve.PlatformSet {
	var names []string
	for _, item := range c.list(parent, path+".platforms", "architecture", "os") {
		name := c.text(item, "os") + "/" + c.text(item, "architecture")
		if _, err := mirror.ParsePlatforms([]string{name}); err != nil {
			c.fail(item, path+".platforms[] needs an os and an architecture, such as linux and amd64", "")
		}
		names = append(names, name)
	}
	return resolve.OnlyPlatforms(names...)
}
