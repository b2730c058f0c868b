package resolve

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/pinmirror/pinmirror/resolve/ref"
)

// MultiArchitecture is that of a release which has an image for each platform.
const MultiArchitecture = "multi"

// ReleaseRepo is where Red Hat publishes the release images of OpenShift.
var ReleaseRepo = ref.Repo{Host: "quay.io", Path: "openshift-release-dev/ocp-release"}

// Release is what a lock knows of a release image of OpenShift or OKD. It holds all that its cluster objects need.
// Copies of [Details] share it, so it is replaced and never changed.
type Release struct {
	Version string `json:"version"`
	// Architecture is as Go spells it, or [MultiArchitecture].
	Architecture string `json:"architecture"`
	OKD          bool   `json:"okd,omitempty"`
	// Signature is the OpenPGP message that the cluster-version operator asks for before an update.
	Signature []byte `json:"signature,omitempty"`
	// Needs are its components, by digest.
	Needs []ref.Ref `json:"needs,omitempty"`
	// Graph is empty for a release that was not taken from an update graph.
	Graph GraphNode `json:"graph,omitzero"`
	// PathFrom are the earlier releases from which a run planned a path through this one.
	// PathPruned says that it gave them up.
	// They let a later run finish that path, or repeat it.
	PathFrom   []string `json:"pathFrom,omitempty"`
	PathPruned bool     `json:"pathPruned,omitempty"`
}

// GraphNode is the part of the update graph that leads to one release.
type GraphNode struct {
	Channels []string `json:"channels,omitempty"`
	// URL is that of the release notes.
	URL     string   `json:"url,omitempty"`
	Updates []Update `json:"updates,omitempty"`
	// Risks are those that the updates name.
	Risks []Risk `json:"risks,omitempty"`
	// Oldest is the lowest version in the channels that were read. They say nothing of updates from below it.
	Oldest string `json:"oldest,omitempty"`
}

// Update is an edge of the update graph. One with risks is conditional.
type Update struct {
	From string `json:"from"`
	// Image is the release image of From, which may not be mirrored.
	Image ref.Ref  `json:"image"`
	Risks []string `json:"risks,omitempty"`
}

// Risk is a known fault of an update, as the update graph spells it.
type Risk struct {
	Name    string `json:"name"`
	Message string `json:"message"`
	URL     string `json:"url"`
	// MatchingRules tell a cluster whether the risk applies to it.
	MatchingRules []map[string]any `json:"matchingRules"`
}

// MachineArchitecture returns an architecture as tags and boot images spell it.
func MachineArchitecture(architecture string) string {
	return cmp.Or(map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[architecture], architecture)
}

// Name returns the release's usual tag, such as 4.18.1-x86_64. That of OKD has no architecture.
func (r *Release) Name() string {
	name := strings.ReplaceAll(r.Version, "+", "_")
	if r.OKD {
		return name
	}
	return name + "-" + MachineArchitecture(r.Architecture)
}

// releaseWord matches what can stand in a tag, a file's name and a shell command.
var releaseWord = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.+_-]{0,99}$`)

// ValidateReleaseWord reports text that cannot be a version, an architecture or a channel.
func ValidateReleaseWord(text string) error {
	if !releaseWord.MatchString(text) {
		return fmt.Errorf("%.110q is not a valid version, architecture or channel", text)
	}
	return nil
}

// Validate reports a release from which no files can be made. It accepts nil.
func (r *Release) Validate() error {
	if r == nil {
		return nil
	}
	words := append([]string{r.Version, r.Architecture}, r.Graph.Channels...)
	for _, update := range r.Graph.Updates {
		words = append(words, update.From)
	}
	for _, word := range words {
		if err := ValidateReleaseWord(word); err != nil {
			return err
		}
	}
	return nil
}

// CompareVersions orders the versions of releases. One that does not parse is the lowest.
func CompareVersions(a, b string) int {
	return cmp.Or(ParseVersion(a).Compare(ParseVersion(b)), cmp.Compare(a, b))
}

// ParseVersion returns a release's version in a form that sorts by age, or zero.
func ParseVersion(text string) semver.Version {
	// OKD's previews, such as 4.19.0-okd-scos.ec.9, come before 4.19.0-okd-scos.0.
	version, _ := semver.ParseTolerant(strings.Replace(text, "-okd-scos.ec.", "-okd-ec.", 1))
	return version
}

// update returns r with all that later knows. Either may be nil.
func (r *Release) update(later *Release) *Release {
	if r == nil || later == nil {
		return cmp.Or(later, r)
	}
	merged := *later
	if merged.Signature == nil {
		merged.Signature = r.Signature
	}
	if merged.PathFrom == nil {
		merged.PathFrom = r.PathFrom
		merged.PathPruned = r.PathPruned
	}
	merged.Graph = r.Graph.update(later.Graph)
	return &merged
}

// update takes the later edges, since one may have been withdrawn,
// and keeps those that the later channels do not cover.
func (n GraphNode) update(later GraphNode) GraphNode {
	if len(later.Channels) == 0 {
		return n
	}
	later.Channels = slices.Compact(slices.Sorted(slices.Values(slices.Concat(n.Channels, later.Channels))))
	older := slices.DeleteFunc(slices.Clone(n.Updates), func(u Update) bool {
		return CompareVersions(u.From, later.Oldest) >= 0
	})
	if len(older) == 0 {
		return later
	}
	later.Oldest = n.Oldest
	later.Updates = append(older, later.Updates...)
	for _, risk := range n.Risks {
		isNamed := slices.ContainsFunc(older, func(u Update) bool { return slices.Contains(u.Risks, risk.Name) })
		if isNamed && later.Risk(risk.Name).Name == "" {
			later.Risks = append(slices.Clip(later.Risks), risk)
		}
	}
	return later
}

// Risk returns the risk of a name, or the zero value.
func (n GraphNode) Risk(name string) Risk {
	if i := slices.IndexFunc(n.Risks, func(risk Risk) bool { return risk.Name == name }); i >= 0 {
		return n.Risks[i]
	}
	return Risk{}
}

// LockedRelease is a release with its image, by digest.
type LockedRelease struct {
	Image ref.Ref
	*Release
}

// Releases returns those among the lock's images, oldest first.
func (l *Lock) Releases() []LockedRelease {
	var all []LockedRelease
	for _, image := range l.Images {
		if release := l.DetailsOf(image.Ref).Release; release != nil {
			all = append(all, LockedRelease{image.Ref.ByDigest(), release})
		}
	}
	slices.SortFunc(all, func(a, b LockedRelease) int {
		return cmp.Or(CompareVersions(a.Version, b.Version), cmp.Compare(a.Architecture, b.Architecture),
			ref.Compare(a.Image, b.Image))
	})
	return slices.CompactFunc(all, func(a, b LockedRelease) bool { return a.Image == b.Image })
}

// GraphImage returns the one that has its tag, if the lock has any.
func (l *Lock) GraphImage() (Image, bool) {
	for _, image := range l.Images {
		if image.OwnTag && l.DetailsOf(image.Ref).Kind == KindGraph {
			return image, true
		}
	}
	return Image{}, false
}

// SetTargetPaths gives a [Details.TargetPath] to each image of some repositories that has none.
func (l *Lock) SetTargetPaths(paths map[ref.Repo]string) {
	for _, image := range l.Images {
		if details := l.DetailsOf(image.Ref); details.TargetPath == "" {
			details.TargetPath = paths[image.Ref.Repo]
			l.SetDetails(image.Ref, details)
		}
	}
}
