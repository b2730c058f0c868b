package resolve

import (
	"cmp"
	"slices"

	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Reading is what was found in an operator's image. One with no operands says that there are none to find.
type Reading struct {
	// Reader is the version of the search. A newer one reads the image again.
	Reader int `json:"reader"`
	// Command is a hash of the container's command and of its variables for versions, or empty if it has none.
	Command string `json:"command,omitempty"`
	// Programs are the paths of the Go programs that were read.
	Programs []string `json:"programs,omitempty"`
	// Unsupported says that the image has code, but none that can be read.
	Unsupported bool      `json:"unsupported,omitempty"`
	Operands    []Operand `json:"operands,omitempty"`
}

// Operand is an image that an operator names.
type Operand struct {
	// Image is as the operator pulls it. It has neither a tag nor a digest if none was found.
	Image    ref.Ref  `json:"image"`
	Evidence Evidence `json:"evidence"`
	// File is the program or the manifest that names it.
	File string `json:"file"`
	// Settings are the variables and flags that, if all are set, take its place.
	Settings []string `json:"settings,omitempty"`
	// Unproven says that no registry has confirmed it.
	Unproven bool `json:"unproven,omitempty"`
	// Doubt, if set, says why the operator may not pull it. It is then only reported.
	Doubt Doubt `json:"doubt,omitempty"`
	// Tags are some that the operator names and the registry has, if Image is a repository alone.
	Tags []string `json:"tags,omitempty"`
	// Prefix, if set, is all that is known of some names. Image is then the same text as a repository.
	Prefix string `json:"prefix,omitempty"`
}

// Doubt is a reason to think that an image is not one of an operator's defaults.
type Doubt string

// The doubts.
const (
	// DoubtOff is for an image that a chart's default values turn off.
	DoubtOff Doubt = "off"
	// DoubtVersion is for other versions of an operand.
	DoubtVersion Doubt = "version"
	// DoubtLatest is for a "latest" that no code refers to, beside a version that some does.
	DoubtLatest Doubt = "latest"
	// DoubtText is for a reference among other words.
	DoubtText Doubt = "text"
	// DoubtRegistry is for a name that exists in more than one of the registries that the operator names.
	DoubtRegistry Doubt = "registry"
)

// Evidence says how an operator names an operand.
type Evidence string

// The kinds of evidence.
const (
	// EvidenceReference is one constant with a name and a tag or a digest.
	EvidenceReference Evidence = "reference"
	// EvidenceDigest and EvidenceTag are a name, with its version in another constant.
	EvidenceDigest Evidence = "digest"
	EvidenceTag    Evidence = "tag"
	// EvidenceName is a name alone.
	EvidenceName     Evidence = "name"
	EvidenceManifest Evidence = "manifest"
	EvidenceChart    Evidence = "chart"
)

// mergeReadings keeps the last reading for each command.
func mergeReadings(earlier, later []Reading) []Reading {
	all := slices.Concat(later, earlier)
	slices.SortStableFunc(all, func(a, b Reading) int { return cmp.Compare(a.Command, b.Command) })
	return slices.CompactFunc(all, func(a, b Reading) bool { return a.Command == b.Command })
}

// OperandTags returns the tags that the operators among the lock's images have compiled in.
func (l *Lock) OperandTags() map[ref.Ref]bool {
	tags := map[ref.Ref]bool{}
	for _, image := range l.Images {
		for _, reading := range l.DetailsOf(image.Ref).Readings {
			for _, operand := range reading.Operands {
				if operand.Image.Tag != "" && !operand.Image.Pinned() {
					tags[operand.Image] = true
				}
			}
		}
	}
	return tags
}
