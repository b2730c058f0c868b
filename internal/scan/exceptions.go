package scan

import (
	"slices"

	"github.com/pinmirror/pinmirror/internal/advice"
)

// Exceptions are the images that the user wants treated differently.
type Exceptions struct {
	// Skip leaves images out altogether.
	Skip Patterns `json:"skip,omitempty"`
	// AllowTags leaves images unpinned. They are mirrored by tag.
	AllowTags Patterns `json:"allowTags,omitempty"`
}

// Apply marks the sites that the patterns match.
func (e Exceptions) Apply(sites []*Site) {
	for _, site := range sites {
		if e.Skip.Match(site) {
			site.SkipAs(ByUser, "a skip pattern names it")
		}
		// A stale digest is still what is pulled, so its tag is not in use.
		if site.Status() == Tagged && site.Stale == "" && e.AllowTags.Match(site) {
			site.TagAllowed = true
		}
	}
}

// Patterns match images. In them, * stands for any characters.
type Patterns []string

// Match tries each pattern on a site's reference as it is written and in full, with and without tag and digest.
func (patterns Patterns) Match(site *Site) bool {
	if len(patterns) == 0 {
		return false
	}
	name, _ := SplitName(site.Text)
	spellings := []string{site.Text, name, site.skipPattern()}
	if r := site.Tracked(); r.Repo.Host != "" {
		spellings = append(spellings,
			site.Ref.String(), r.Repo.String(), r.ByTag().String(), r.ByDigest().String(), name+":"+r.ByTag().Tag)
	}
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return slices.ContainsFunc(spellings, func(text string) bool { return Match(pattern, text) })
	})
}

// anyTag stands for the tag of a name that has none.
const anyTag = ":?"

// skipPattern matches this site. A name alone would also match every tag that other places pull.
func (s *Site) skipPattern() string {
	if s.Skip.Kind == NoTag || s.Role == Operand && s.Ref.Tag == "" && !s.Ref.Pinned() {
		return s.Text + anyTag
	}
	return s.Text
}

// AllowTagAdvice is the advice for a tag that cannot be pinned.
func (s *Site) AllowTagAdvice() advice.Advice {
	return advice.AllowTag.To("mirror it by tag", s.Ref.Repo.String())
}
