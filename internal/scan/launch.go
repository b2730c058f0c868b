package scan

import (
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/document"
)

// Launch is how a container starts its image.
type Launch struct {
	Command, Args []string
	// Settings are those of its variables and flags whose values may be images.
	Settings []NamedValue
	// Versions are its variables that are named for a version or a tag.
	Versions []NamedValue
}

// NamedValue is a variable or a flag.
type NamedValue struct{ Name, Value string }

// launchOf returns nil unless the value is the image of a container.
func launchOf(at fieldPath) *Launch {
	if list := at.up().up().key(); list != "containers" && list != "initContainers" {
		return nil
	}
	launch := &Launch{Command: textsOf(at.sibling("command")), Args: textsOf(at.sibling("args"))}
	for _, key := range []string{"env", "command", "args"} {
		for _, s := range settingsIn(at.sibling(key)) {
			if value := s.value.Text(); strings.Contains(value, ":") && looksLikeImage(value, mentionsImage(s.name)) {
				launch.Settings = append(launch.Settings, NamedValue{strings.TrimLeft(s.name, "-"), value})
			} else if key == "env" && (strings.HasSuffix(s.name, "VERSION") || strings.HasSuffix(s.name, "TAG")) {
				launch.Versions = append(launch.Versions, NamedValue{s.name, value})
			}
		}
	}
	return launch
}

func textsOf(list *document.Node) (texts []string) {
	for _, item := range list.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}

// LaunchAs notes how a container that a build or a render yields starts the site's image.
func (s *Site) LaunchAs(built *Site) {
	if built.Launch != nil {
		s.Launch = built.Launch
	}
}

// LockTo records what the tag of a site means, where nothing can be pinned.
func (s *Site) LockTo(d digest.Digest) {
	s.Ref.Digest = d
	s.Locked = true
}

// ImageSettingWords returns what the name of a variable or a flag says beside "image": "dex" for RELATED_IMAGE_DEX.
// It returns nil for a name that is not that of an image.
func ImageSettingWords(name string) []string {
	if !mentionsImage(name) && !strings.HasPrefix(name, "RELATED_IMAGE_") {
		return nil
	}
	return slices.DeleteFunc(nameWords(name), func(word string) bool {
		return slices.Contains(partWords, word) || word == "related" || word == "default"
	})
}

// Unpaired returns a warning for each name in an operator for which no image was found, or none is taken.
func (f *Found) Unpaired() Problems {
	return f.skipProblems(func(site *Site) bool {
		return site.Skip.Kind == Unpaired || site.Skip.Kind == MaybePulled
	}).AsWarnings()
}

// OperandProblem returns the failure of an [Operand] that is skipped, with the ways to solve it.
func (s *Site) OperandProblem() Problem {
	image := s.Text
	if s.Ref.Tag == "" && !s.Ref.Pinned() {
		image += ":TAG"
	}
	return s.Problem(s.Skip.Why, "").With(
		advice.Image.To("mirror it", image), advice.Skip.To("leave it out", s.skipPattern()))
}

// DisconnectedClaim returns the annotation by which a CSV says that it works disconnected, or nil.
func (c *CSV) DisconnectedClaim() *document.Node {
	annotations := c.Root.Get("metadata", "annotations")
	if claim := annotations.Get("features.operators.openshift.io/disconnected"); claim != nil {
		if strings.EqualFold(claim.Text(), "true") {
			return claim
		}
		return nil // this annotation wins over the older one
	}
	claim := annotations.Get("operators.openshift.io/infrastructure-features")
	if strings.Contains(strings.ToLower(claim.Text()), "disconnected") {
		return claim
	}
	return nil
}
