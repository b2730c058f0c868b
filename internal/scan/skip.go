package scan

// SkipKind is a reason why a site is neither looked up nor changed.
type SkipKind uint8

// The kinds.
const (
	NotSkipped SkipKind = iota
	// NotPulled text stands for no pull from outside: it is blank, a pattern, or replaced by a build.
	NotPulled
	// NeverPulled images have that pull policy, which an overlay may still change.
	NeverPulled
	// BuiltByTask is a Tekton argument, unless a step is found that runs it.
	BuiltByTask
	// PushTarget images are built, pushed or deleted.
	PushTarget
	// ByUser sites are left out on request.
	ByUser
	// Malformed text stands in a place that must hold a reference.
	Malformed
	// NoTag is a likely name, to which a program may add a tag.
	NoTag
	// Unpaired is a name in an operator's image, for which no registry has confirmed an image.
	Unpaired
	// MaybePulled is an image that an operator names, and that is not one of its defaults.
	MaybePulled
	// ChartUnavailable stands for a chart that could not be read. A problem says why.
	ChartUnavailable
	// FromCatalog stands for an operator, whose images are those of a catalog's bundles.
	FromCatalog

	// The rest stand for images that will be pulled, and cannot be known.

	// UnknownImage is named by a variable, or chosen by a controller.
	UnknownImage
	// UnknownTag has a name that is known.
	UnknownTag
	// NotScanned stands for manifests or values that were not read.
	NotScanned
)

// Skip says why a site is skipped. The zero value means that it is not.
type Skip struct {
	Kind SkipKind
	// Why is for users to read.
	Why string
}

var (
	neverPulled = Skip{NeverPulled, "its pull policy is Never"}
	pushTarget  = Skip{PushTarget, "it seems to be built or pushed, not pulled"}
)

// IsSkipped reports whether the site is neither looked up nor changed.
func (s *Site) IsSkipped() bool { return s.Skip.Kind != NotSkipped }

// IsUnknown reports whether the site stands for images that will be pulled, and cannot be known.
func (s *Site) IsUnknown() bool { return s.Skip.Kind >= UnknownImage }

// IsUnread reports whether the site stands for manifests that were not read, and not for one image.
func (s *Site) IsUnread() bool { return s.Skip.Kind == NotScanned || s.Skip.Kind == ChartUnavailable }

// SkipAs skips the site for this reason, in place of any other. A digest that is not used is not stale.
func (s *Site) SkipAs(kind SkipKind, why string) {
	s.Skip = Skip{kind, why}
	s.Stale = ""
}

// SkipBecause says that an error kept the site's manifests from being read.
func (s *Site) SkipBecause(err error) {
	s.Skip = Unscanned(err.Error())
	s.skipErr = err
}

// Unskip takes back a reason that other inputs have shown to be wrong.
func (s *Site) Unskip() { s.Skip = Skip{} }

// unknownIf is the kind for text that names no image, but may stand for one that is pulled.
func unknownIf(pulled bool) SkipKind {
	if pulled {
		return UnknownImage
	}
	return NotPulled
}
