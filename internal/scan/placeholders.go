package scan

import (
	"errors"

	"github.com/pinmirror/pinmirror/resolve/registry"
)

// MayBePlaceholder goes before the cause of a failure in an object that may never be deployed as it is.
const MayBePlaceholder = "it may be only a base with placeholders, and would fail if it is deployed: "

type undeployableError struct{ error }

func (e undeployableError) Unwrap() error { return e.error }

// Undeployable marks an error that a cluster would get too, such as that of a version which does not exist.
func Undeployable(err error) error { return undeployableError{err} }

func isUndeployable(err error) bool {
	return errors.As(err, new(undeployableError)) || errors.Is(err, registry.ErrNotFound)
}

// AllowPlaceholders is for what was found in an object that may be only a base for others.
// What no cluster could deploy becomes a warning. Any other failure may hide an image, so it stays.
func (f *Found) AllowPlaceholders() {
	const why = "it is taken for a placeholder"
	for _, site := range f.Sites {
		if site.Skip.Kind == Malformed || site.IsUnknown() && isUndeployable(site.skipErr) {
			f.Problems = append(f.Problems, site.Problem(MayBePlaceholder+site.Skip.Why, "").AsWarning())
			site.SkipAs(NotPulled, why)
		}
		if !site.Kind.IsFetched() {
			site.LowerCertainty(Likely)
		}
	}
	for i, problem := range f.Problems {
		if problem.Warning || !isUndeployable(problem.Err) {
			continue
		}
		f.Problems[i] = Problem{
			File: problem.File, Line: problem.Line, Image: problem.Image, Site: problem.Site,
			Cause: MayBePlaceholder + problem.Cause, Warning: true,
		}
		if problem.Site != nil {
			problem.Site.SkipAs(NotPulled, why)
		}
	}
}
