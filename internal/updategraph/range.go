package updategraph

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/pinmirror/pinmirror/resolve"
)

// Range chooses releases of one channel, as oc-mirror does. With only a channel, it chooses the newest.
type Range struct {
	Channel string
	// Min and Max are included. Each is a version, a series such as 4.18, or empty for that end of the channel.
	Min, Max string
	// Full takes the whole channel if there are no bounds.
	Full bool
	// ShortestPath takes only both ends and a path between them.
	ShortestPath bool
}

// series is a minor version, such as 4.18.
type series struct{ major, minor uint64 }

func seriesOf(version string) series {
	v := resolve.ParseVersion(version)
	return series{v.Major, v.Minor}
}

func (s series) String() string { return fmt.Sprintf("%d.%d", s.major, s.minor) }

func (s series) compare(other series) int {
	return cmp.Or(cmp.Compare(s.major, other.major), cmp.Compare(s.minor, other.minor))
}

var seriesPattern = regexp.MustCompile(`^\d{1,9}\.\d{1,9}$`)

// IsVersion reports whether text is a whole version, such as 4.18.1.
func IsVersion(text string) bool {
	_, err := semver.Parse(text)
	return err == nil && resolve.ValidateReleaseWord(text) == nil
}

// compareBound compares a version with a bound, to which every version of a series is equal.
func compareBound(version, bound string) int {
	if seriesPattern.MatchString(bound) {
		return seriesOf(version).compare(seriesOf(bound))
	}
	return resolve.CompareVersions(version, bound)
}

// Validate reports a range that can hold no release.
func (r Range) Validate() error {
	if err := resolve.ValidateReleaseWord(r.Channel); err != nil {
		return err
	}
	for _, bound := range []string{r.Min, r.Max} {
		if bound != "" && !IsVersion(bound) && !seriesPattern.MatchString(bound) {
			return fmt.Errorf("%.100q is not a version, such as 4.18.1, or a series, such as 4.18", bound)
		}
	}
	if r.Min != "" && r.Max != "" && compareBound(r.Min, r.Max) > 0 && compareBound(r.Max, r.Min) < 0 {
		return fmt.Errorf("the lowest version, %s, is above the highest, %s", r.Min, r.Max)
	}
	return nil
}

// Holds reports whether a version is within the bounds.
func (r Range) Holds(version string) bool {
	return (r.Min == "" || compareBound(version, r.Min) >= 0) && (r.Max == "" || compareBound(version, r.Max) <= 0)
}

// trimOpenEnds moves each end that has no bound to the nearest version that a filter matches. The filter may be nil.
func (r Range) trimOpenEnds(versions []string, filter *regexp.Regexp) []string {
	if filter == nil {
		return versions
	}
	for r.Min == "" && len(versions) > 0 && !filter.MatchString(versions[0]) {
		versions = versions[1:]
	}
	for r.Max == "" && len(versions) > 0 && !filter.MatchString(versions[len(versions)-1]) {
		versions = versions[:len(versions)-1]
	}
	return versions
}

func (r Range) bounds() string {
	if r.Min == r.Max {
		return r.Min
	}
	return "from " + cmp.Or(r.Min, "its oldest") + " to " + cmp.Or(r.Max, "its newest")
}

// sibling returns the channel of another series that is as stable as this one, or "" if its name has no series.
func sibling(channel string, s series) string {
	at := strings.LastIndexByte(channel, '-')
	if at < 0 || !seriesPattern.MatchString(channel[at+1:]) {
		return ""
	}
	if channel[:at] == "eus" && s.minor%2 == 1 { // only even series have one
		return "stable-" + s.String()
	}
	return channel[:at+1] + s.String()
}

// ChannelsFor returns the channels that may have a version of OpenShift, the most stable first.
func ChannelsFor(version string) []string {
	s := seriesOf(version).String()
	return []string{"stable-" + s, "fast-" + s, "candidate-" + s}
}
