package scan

import (
	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Found is what was found in some inputs.
type Found struct {
	Sites    []*Site
	Problems Problems
	// CSVs are the ClusterServiceVersions, whose relatedImages must be complete.
	CSVs []*CSV
	// CatalogSources are those that OLM starts a pod for.
	CatalogSources []CatalogSource
	// Remotes are the Git revisions and the files that manifests were fetched from.
	Remotes []resolve.Remote
	// Proofs must all hold before pins are written.
	Proofs []Proof

	// pushTargets are kept out of Sites until [Scanner.Finish], since a build may still show that one is pulled.
	pushTargets []*Site
}

// csvLargeFields is most of a ClusterServiceVersion, and of no use once it is scanned.
var csvLargeFields = [][]string{
	{"spec", "install"}, {"spec", "customresourcedefinitions"}, {"spec", "icon"}, {"spec", "description"},
	{"spec", "webhookdefinitions"},
}

// CSV is a ClusterServiceVersion, with the sites in it.
type CSV struct {
	// Root lacks the install strategy, the definitions, the icon and the description.
	Root  *document.Node
	Sites []*Site
	// ReadOnly is set if its file may not be written.
	ReadOnly bool
}

// CatalogSource is the place of one, and whether it sets securityContextConfig.
type CatalogSource struct {
	File               string
	Line               int
	HasSecurityContext bool
}

// Add appends all that other holds.
func (f *Found) Add(other Found) {
	f.Sites = append(f.Sites, other.Sites...)
	f.Problems = append(f.Problems, other.Problems...)
	f.CSVs = append(f.CSVs, other.CSVs...)
	f.CatalogSources = append(f.CatalogSources, other.CatalogSources...)
	f.Remotes = append(f.Remotes, other.Remotes...)
	f.Proofs = append(f.Proofs, other.Proofs...)
	f.pushTargets = append(f.pushTargets, other.pushTargets...)
}

// listPushTargets adds each push target to Sites, unless the same text on its line is a site already.
func (f *Found) listPushTargets() {
	type key struct {
		Place
		text string
	}
	unlisted := map[key]*Site{}
	for _, site := range f.pushTargets {
		unlisted[key{site.Place(), site.Text}] = site
	}
	for _, site := range f.Sites {
		delete(unlisted, key{site.Place(), site.Text})
	}
	for _, site := range f.pushTargets {
		if unlisted[key{site.Place(), site.Text}] == site {
			f.Sites = append(f.Sites, site)
		}
	}
}

// Unknown returns a failure for each site that stands for images that will be pulled and cannot be known.
func (f *Found) Unknown() Problems { return f.skipProblems((*Site).IsUnknown) }

// Untagged returns a warning for each likely name that is skipped because it has no tag.
func (f *Found) Untagged() Problems {
	return f.skipProblems(func(site *Site) bool { return site.Skip.Kind == NoTag }).AsWarnings()
}

// Malformed returns a failure for each sure place that holds no reference. Call it
// last, since kustomize may replace such a value, or the user may skip it.
func (f *Found) Malformed() Problems {
	return f.skipProblems(func(site *Site) bool { return site.Skip.Kind == Malformed })
}

func (f *Found) skipProblems(wanted func(*Site) bool) Problems {
	var problems Problems
	for _, site := range f.Sites {
		if wanted(site) {
			problems = append(problems, site.skipProblem())
		}
	}
	return problems
}

func (s *Site) skipProblem() Problem {
	if s.Role == Operand {
		return s.OperandProblem()
	}
	if s.Skip.Kind == Malformed {
		return s.Problem(s.Skip.Why, "write it as [registry/]name[:tag] with the name in lower case").
			With(advice.Skip.To("leave it out", s.Text))
	}
	return s.Problem(s.Skip.Why, "").With(advice.Of(s.skipErr)...).
		With(advice.Image.To("add each image that it pulls", ""), s.acceptAdvice())
}

// acceptAdvice is the last step for a site whose images the user has added in another way.
func (s *Site) acceptAdvice() advice.Advice {
	return advice.Advice{Purpose: "then, to accept it", Option: advice.Skip, Value: s.skipPattern()}
}

// MissingRelatedImages returns the first site of each image that the CSV needs and its relatedImages lacks: containers
// first, then settings, operands and examples. imageOf gives a site's image, or the zero value to ignore the site.
func (c *CSV) MissingRelatedImages(imageOf func(*Site) ref.Ref) []*Site {
	listed := map[ref.Ref]bool{}
	for _, site := range c.Sites {
		if r := imageOf(site); site.Role == Related && r != (ref.Ref{}) {
			listed[r.ByDigest()] = r.Pinned()
			listed[r.ByTag()] = true
		}
	}
	var missing []*Site
	for _, role := range []Role{Container, Setting, Operand, Example} {
		for _, site := range c.Sites {
			r := imageOf(site)
			pulled := r.ByTag()
			if r.Pinned() {
				pulled = r.ByDigest()
			}
			if site.Locked && listed[r.ByTag()] {
				continue
			}
			if site.Role == role && !site.IsSkipped() && r != (ref.Ref{}) && !listed[pulled] {
				missing = append(missing, site)
				listed[pulled] = true
			}
		}
	}
	return missing
}
