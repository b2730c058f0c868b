package resolve

import (
	"slices"
	"strings"
)

// PlatformSet names the platforms that are wanted of an index. The zero value means all.
// It is a string, such as "linux/amd64,linux/arm64", so that an [Image] can be compared.
type PlatformSet string

// OnlyPlatforms returns the set of some names of the form os/arch[/variant].
func OnlyPlatforms(names ...string) PlatformSet {
	return PlatformSet(strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ","))
}

// Names returns nothing for the set of all platforms.
func (s PlatformSet) Names() []string {
	return strings.FieldsFunc(string(s), func(r rune) bool { return r == ',' })
}

// Union returns the platforms that either set has.
func (s PlatformSet) Union(other PlatformSet) PlatformSet {
	if s == "" || other == "" {
		return ""
	}
	return OnlyPlatforms(slices.Concat(s.Names(), other.Names())...)
}
