package imageset

import (
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/catalog/fbc"
	"github.com/pinmirror/pinmirror/internal/document"
)

func (c *config) operators(section *document.Node, path string, blocked catalog.Blocked) (requests []catalog.Request) {
	operators := c.list(section, path+".operators", "catalog", "full", "packages", "skipDependencies",
		"targetCatalog", "targetTag", "targetCatalogSourceTemplate", "platforms")
	for _, operator := range operators {
		full := c.flag(operator, "full")
		request := catalog.Request{Catalog: operator.GetFold("catalog").Text(), KeepDefaults: true, Blocked: blocked}
		request.Defaults = map[string]string{}
		request.SkipRequirements = c.flag(operator, "skipDependencies")
		request.Target = c.target(operator, path+".operators[]", "targetCatalog")
		if path == "mirror" { // a deletion writes no CatalogSource
			request.Template = c.template(operator)
		}
		packages := c.list(operator, path+".operators[].packages",
			"name", "defaultChannel", "minVersion", "maxVersion", "channels")
		for _, p := range packages {
			request.Defaults[p.GetFold("name").Text()] = c.text(p, "defaultChannel")
			request.Wants = append(request.Wants, c.wants(p, path, full)...)
		}
		if len(request.Wants) == 0 {
			request.Wants = []fbc.Want{{Package: fbc.All, Channel: fbc.All, Versions: c.versions(nil, full)}}
		}
		requests = append(requests, request)
	}
	return requests
}

func (c *config) wants(p *document.Node, path string, full bool) (wants []fbc.Want) {
	name := p.GetFold("name").Text()
	hasBounds := func(n *document.Node) bool { return c.text(n, "minVersion")+c.text(n, "maxVersion") != "" }
	for _, channel := range c.list(p, path+".operators[].packages[].channels", "name", "minVersion", "maxVersion") {
		bounded := p
		if hasBounds(channel) {
			bounded = channel
		}
		if hasBounds(channel) && hasBounds(p) {
			c.fail(channel, name+" has a minVersion or maxVersion both of its own and in a channel", "keep one of them")
		}
		wants = append(wants, fbc.Want{
			Package: name, Channel: channel.GetFold("name").Text(), Versions: c.versions(bounded, full),
		})
	}
	if len(wants) == 0 {
		return []fbc.Want{{Package: name, Channel: fbc.All, Versions: c.versions(p, full)}}
	}
	return wants
}

// versions returns the range of a package or a channel, or nil for the head. Bounds limit full too.
func (c *config) versions(bounded *document.Node, full bool) *semver.Constraints {
	var bounds []string
	if lowest := c.version(bounded, "minVersion"); lowest != nil {
		bound := ">=" + lowest.String()
		if isPartial(lowest) {
			bound += "-0" // 4.18.0-202502250302 is a 4.18 too
		}
		bounds = append(bounds, bound)
	}
	if highest := c.version(bounded, "maxVersion"); highest != nil {
		bounds = append(bounds, "<="+highest.Original()) // as it is written, so that 4.18 includes every 4.18.x
	}
	switch {
	case len(bounds) > 0:
	case full:
		bounds = []string{fbc.All}
	default:
		return nil
	}
	versions, _ := fbc.ParseVersions(strings.Join(bounds, " ")) // each bound was parsed above
	return versions
}

// wildcards ends a version such as 4.18.x, which means the same as 4.18.
var wildcards = regexp.MustCompile(`(\.[xX*])+$`)

// version returns a field that may be absent.
func (c *config) version(parent *document.Node, key string) *semver.Version {
	text := c.text(parent, key)
	if text == "" {
		return nil
	}
	version, err := semver.NewVersion(wildcards.ReplaceAllString(text, ""))
	if err != nil {
		c.fail(parent.GetFold(key), key+" must be a version such as 1.2.3", "")
	}
	return version
}

// isPartial reports whether a version was written as 4 or 4.18.
func isPartial(version *semver.Version) bool {
	return version.Prerelease() == "" && version.Metadata() == "" && strings.Count(version.Original(), ".") < 2
}
