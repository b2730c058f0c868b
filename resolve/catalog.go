package resolve

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pinmirror/pinmirror/resolve/ref"
)

// The namespaces whose CatalogSources OLM offers to the whole cluster.
const (
	OpenShiftNamespace = "openshift-marketplace"
	UpstreamNamespace  = "olm"
)

// IsGlobalNamespace reports whether a namespace is one of those.
func IsGlobalNamespace(name string) bool {
	return name == OpenShiftNamespace || name == UpstreamNamespace
}

// BuiltFromAnnotation gives the source of a built catalog on its cluster objects, for when manifests include a copy.
const BuiltFromAnnotation = "pinmirror/built-from"

// Catalog records an operator catalog that was built for a mirror. It holds all that its cluster objects need.
type Catalog struct {
	// Name is that of its cluster objects, and tells it from the lock's other catalogs.
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// SourceNamespaces are those in which Subscriptions look for it. Each gets a CatalogSource too.
	SourceNamespaces []string `json:"sourceNamespaces,omitempty"`
	// ClusterCatalog asks for one beside the CatalogSource.
	ClusterCatalog bool `json:"clusterCatalog,omitempty"`
	// Source is the repository and the tag of the original. The catalog's history follows these.
	// An original that was named by digest has that instead of a tag. A lock of version 1 gives neither.
	Source ref.Ref `json:"source,omitzero"`
	// Image is the built catalog by digest, in the repository of the original.
	Image ref.Ref `json:"image"`
	// Tag is one that the built catalog has in the mirror, if it was given one.
	Tag string `json:"tag,omitempty"`
	// Template holds what the user adds to its CatalogSource.
	Template *CatalogTemplate `json:"template,omitempty"`
	// Originals are unfiltered images that the cluster may use in its place. Its bundles are mirrored as they name them.
	Originals []ref.Ref `json:"originals,omitempty"`
	// Needs are the bundles that it offers and all their images, by digest.
	Needs []ref.Ref `json:"needs,omitempty"`
	// Rebuilt are those of its bundles that were repaired. Like Image, they are in no source.
	Rebuilt []ref.Ref `json:"rebuilt,omitempty"`
	// Channels hold every version that was ever mirrored, since a cluster may still run it.
	Channels []Channel `json:"channels"`
}

// CatalogTemplate is part of a CatalogSource.
type CatalogTemplate struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Spec        map[string]any    `json:"spec,omitempty"`
}

// Polls reports whether OLM is to look for a new image, which it can do only by a tag. t may be nil.
func (t *CatalogTemplate) Polls() bool { return t != nil && t.Spec["updateStrategy"] != nil }

// Channel records the mirrored versions of one channel of an operator.
type Channel struct {
	Package string `json:"package"`
	Name    string `json:"channel"`
	// Default marks the package's default channel in the built catalog.
	Default bool `json:"default,omitempty"`
	// Asked marks a channel that the last run was asked for, and did not add on its own.
	Asked bool `json:"asked,omitempty"`
	// Subscribed marks one that a Subscription or a ClusterExtension asked for.
	Subscribed bool `json:"subscribed,omitempty"`
	// RequiredBy are the packages that have ever required it. OLM then makes a Subscription to it, and never deletes that.
	RequiredBy []string `json:"requiredBy,omitempty"`
	// Versions holds the version of each bundle, by the bundle's name.
	Versions map[string]string `json:"versions"`
	// Offers names those of the bundles that the built catalog has.
	Offers []string `json:"offers,omitempty"`
	// Replaces and SkipRanges are the bundles outside the built catalog that it upgrades, by name and by version.
	Replaces   []string `json:"replaces,omitempty"`
	SkipRanges []string `json:"skipRanges,omitempty"`
}

// Validate reports a record from which no cluster objects can be made.
func (c Catalog) Validate() error {
	if err := ValidateCatalogName(c.Name); err != nil {
		return err
	}
	if !c.Image.Pinned() {
		return fmt.Errorf("the image of catalog %s has no digest", c.Name)
	}
	for _, namespace := range c.Namespaces() {
		if err := ValidateNamespace(namespace); err != nil {
			return err
		}
	}
	return nil
}

// Namespaces returns all that get a CatalogSource, in order.
func (c Catalog) Namespaces() []string {
	all := append([]string{c.Namespace}, c.SourceNamespaces...)
	slices.Sort(all)
	return slices.Compact(all)
}

// IsSubscribed reports whether manifests count on the catalog's name.
func (c Catalog) IsSubscribed() bool {
	isSubscribed := func(own Channel) bool { return own.Subscribed }
	return len(c.SourceNamespaces) > 0 || slices.ContainsFunc(c.Channels, isSubscribed)
}

// Offered returns the versions that the built catalog has of a package, by channel and bundle.
// Of a catalog that does not record its offers, only the newest version of each channel is sure.
func (c Catalog) Offered(pkg string) map[string]map[string]semver.Version {
	recordsOffers := slices.ContainsFunc(c.Channels, func(own Channel) bool { return len(own.Offers) > 0 })
	offered := map[string]map[string]semver.Version{}
	for _, channel := range c.Channels {
		if channel.Package != pkg {
			continue
		}
		bundles := channel.Offers
		if newest, _ := channel.Newest(); !recordsOffers && newest != "" {
			bundles = []string{newest}
		}
		for _, bundle := range bundles {
			if offered[channel.Name] == nil {
				offered[channel.Name] = map[string]semver.Version{}
			}
			offered[channel.Name][bundle], _ = semver.Parse(channel.Versions[bundle])
		}
	}
	return offered
}

// ValidateCatalogName reports a name that OLM could not give to a catalog's Service.
func ValidateCatalogName(name string) error {
	if len(validation.IsDNS1035Label(name)) > 0 {
		return fmt.Errorf("%q is not a valid name for a catalog: "+
			"use up to 63 lower-case letters, digits and hyphens, and start with a letter", name)
	}
	return nil
}

// ValidateNamespace reports a name that no namespace can have.
func ValidateNamespace(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%q is not a valid namespace: use up to 63 lower-case letters, digits and hyphens", name)
	}
	return nil
}

// Catalog returns the catalog of a name, or the zero value.
func (l *Lock) Catalog(name string) Catalog {
	if i := slices.IndexFunc(l.Catalogs, func(c Catalog) bool { return c.Name == name }); i >= 0 {
		return l.Catalogs[i]
	}
	return Catalog{}
}

// AddCatalog records a catalog in place of the one of that name, whose versions it keeps.
func (l *Lock) AddCatalog(c Catalog) {
	c = c.After(l.Catalog(c.Name))
	l.Catalogs = append(slices.DeleteFunc(slices.Clone(l.Catalogs), func(old Catalog) bool { return old.Name == c.Name }), c)
	slices.SortFunc(l.Catalogs, func(a, b Catalog) int { return cmp.Compare(a.Name, b.Name) })
}

// IsFrom reports whether the catalog was built from the repository and tag of source.
func (c Catalog) IsFrom(source ref.Ref) bool {
	return c.Source.Repo == source.Repo && c.Source.Tag == source.Tag
}

// After returns c with the versions of an earlier catalog added to its history.
func (c Catalog) After(earlier Catalog) Catalog {
	c.Channels = mergeChannels(earlier.Channels, c.Channels)
	return c
}

// Has reports whether c has a channel of the same package and name.
func (c Catalog) Has(channel Channel) bool {
	return slices.ContainsFunc(c.Channels, func(own Channel) bool { return own.Package == channel.Package && own.Name == channel.Name })
}

// Newest returns the channel's highest version that was mirrored, with the name of its bundle.
func (c Channel) Newest() (bundle string, version semver.Version) {
	for _, name := range slices.Sorted(maps.Keys(c.Versions)) {
		v, _ := semver.Parse(c.Versions[name]) // one that does not parse counts as the lowest
		if bundle == "" || v.GTE(version) {
			bundle, version = name, v
		}
	}
	return bundle, version
}

// Abandons returns the newest bundle of each channel of earlier that c was built without knowing of, and does not upgrade.
func (c Catalog) Abandons(earlier Catalog) (bundles []string) {
	for _, old := range earlier.Channels {
		newest, version := old.Newest()
		if newest != "" && !slices.ContainsFunc(c.Channels, func(now Channel) bool {
			return now.Package == old.Package && now.Name == old.Name && now.covers(newest, version)
		}) {
			bundles = append(bundles, newest)
		}
	}
	return bundles
}

func (c Channel) covers(bundle string, version semver.Version) bool {
	_, known := c.Versions[bundle]
	return known || slices.Contains(c.Replaces, bundle) || slices.ContainsFunc(c.SkipRanges, func(text string) bool {
		inRange, err := semver.ParseRange(text)
		return err == nil && inRange(version)
	})
}

func mergeChannels(earlier, later []Channel) []Channel {
	merged := map[[2]string]Channel{}
	for i, channel := range slices.Concat(earlier, later) {
		key, versions := [2]string{channel.Package, channel.Name}, map[string]string{}
		maps.Copy(versions, merged[key].Versions)
		maps.Copy(versions, channel.Versions)
		requiredBy := slices.Concat(merged[key].RequiredBy, channel.RequiredBy)
		if channel.Versions = versions; i < len(earlier) {
			channel = Channel{Package: channel.Package, Name: channel.Name, Versions: versions}
		}
		channel.RequiredBy = slices.Compact(slices.Sorted(slices.Values(requiredBy)))
		merged[key] = channel
	}
	return slices.SortedFunc(maps.Values(merged), func(a, b Channel) int {
		return cmp.Or(cmp.Compare(a.Package, b.Package), cmp.Compare(a.Name, b.Name))
	})
}
