package catalog

import (
	"fmt"
	"regexp"

	"github.com/Masterminds/semver/v3"

	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Default is a catalog that OpenShift comes with.
type Default struct {
	// Name is that of its CatalogSource.
	Name string
	Repo ref.Repo
	// lastTag is that of the last version of OpenShift that has it, if there is one.
	lastTag string
}

// Defaults are in the order of their priority.
var Defaults = []Default{
	{Name: "redhat-operators", Repo: redHatIndex("redhat-operator-index")},
	{Name: "certified-operators", Repo: redHatIndex("certified-operator-index")},
	{Name: "redhat-marketplace", Repo: redHatIndex("redhat-marketplace-index"), lastTag: "v4.21"},
	{Name: "community-operators", Repo: redHatIndex("community-operator-index")},
}

func redHatIndex(name string) ref.Repo {
	return ref.Repo{Host: "registry.redhat.io", Path: "redhat/" + name}
}

// ClusterCatalogName returns the name that the catalog has in OLM v1.
func (d Default) ClusterCatalogName() string { return "openshift-" + d.Name }

// DefaultNamed returns the default catalog whose CatalogSource or ClusterCatalog has a name.
func DefaultNamed(name string) (Default, bool) {
	for _, d := range Defaults {
		if name == d.Name || name == d.ClusterCatalogName() {
			return d, true
		}
	}
	return Default{}, false
}

var openShiftVersion = regexp.MustCompile(`^v?([4-9]\.(?:0|[1-9]\d?))(\.\d+(-[\w.-]+)?)?$`)

// DefaultTag returns the tag that the default catalogs have in a version of OpenShift, such as 4.18 or 4.18.3.
func DefaultTag(version string) (string, error) {
	match := openShiftVersion.FindStringSubmatch(version)
	if match == nil {
		return "", fmt.Errorf("%q is not a version of OpenShift: write one such as 4.18", version)
	}
	return "v" + match[1], nil
}

// IsIn reports whether OpenShift has the catalog in the version of a [DefaultTag].
func (d Default) IsIn(tag string) bool {
	return d.lastTag == "" || !semver.MustParse(tag).GreaterThan(semver.MustParse(d.lastTag))
}
