package resolve

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Kind says what an image is to a cluster.
type Kind string

// The kinds.
const (
	KindImage   Kind = "image"
	KindBundle  Kind = "bundle"
	KindCatalog Kind = "catalog"
	// KindChart is a Helm chart, and KindArtifact any other OCI artifact that a controller fetches.
	KindChart    Kind = "chart"
	KindArtifact Kind = "artifact"
	// KindRelease is a release image of OpenShift or OKD, and KindGraph the image with the data of their update graph.
	KindRelease Kind = "release"
	KindGraph   Kind = "graph"
)

// IsFetched reports whether a controller fetches this kind itself. No node pulls it, so it gets no mirror rule.
func (k Kind) IsFetched() bool { return k == KindChart || k == KindArtifact }

// rank decides between two kinds of one digest. A bundle is also named as a plain image, in lists and in
// its own relatedImages. An artifact may also be an image that a node pulls, and then needs its rule.
func (k Kind) rank() int {
	if i := slices.Index([]Kind{"", KindArtifact, KindChart, KindImage}, k); i >= 0 {
		return i
	}
	return math.MaxInt
}

// Details are what a lock knows of an image beside its name. Any of them may be unknown.
type Details struct {
	Kind     Kind   `json:"kind,omitempty"`
	NeededBy []Need `json:"neededBy,omitempty"`
	// Original is the published image of which this one is a rebuild.
	Original ref.Ref `json:"original,omitzero"`
	// URL is the HTTP repository that a chart was made from, or the address of its archive. No registry has that chart.
	URL string `json:"url,omitempty"`
	// TargetPath is that of its repository below the mirror's prefix, if the user chose one.
	TargetPath string `json:"targetPath,omitempty"`
	// Size counts the bytes of its manifests and blobs.
	Size      int64    `json:"size,omitempty"`
	Platforms []string `json:"platforms,omitempty"`
	// Signatures counts its signatures and other attachments.
	Signatures int `json:"signatures,omitempty"`
	// Lookaside says that some of those came from a lookaside server, where nodes must find them too.
	Lookaside bool `json:"lookaside,omitempty"`
	// Readings are what was found in it, if it was read as an operator.
	Readings []Reading `json:"readings,omitempty"`
	// Release is set for [KindRelease].
	Release *Release `json:"release,omitempty"`
	// Saved is when it was put in an archive. No other lock has a date.
	Saved time.Time `json:"saved,omitzero"`
}

// IsBuilt reports whether pinmirror made the image, so that no publisher has signed it.
func (d Details) IsBuilt() bool { return d.Kind == KindCatalog || d.Original != ref.Ref{} }

// Need is one thing that needs an image: a line of a file, an operator's bundle, a catalog, or a release.
type Need struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Package string `json:"package,omitempty"`
	Bundle  string `json:"bundle,omitempty"`
	Catalog string `json:"catalog,omitempty"`
	// Release is a [Release.Name].
	Release string `json:"release,omitempty"`
	// RelocatedTo is the repository of a mirror that the file names, so that it needs no rule.
	RelocatedTo ref.Repo `json:"relocatedTo,omitzero"`
}

// IsRelocated reports whether the file names the image at a mirror.
func (n Need) IsRelocated() bool { return n.RelocatedTo != ref.Repo{} }

// String returns "file:line", "bundle NAME", "catalog NAME" or "release NAME".
func (n Need) String() string {
	switch {
	case n.Bundle != "":
		return "bundle " + n.Bundle
	case n.Catalog != "":
		return "catalog " + n.Catalog
	case n.Release != "":
		return "release " + n.Release
	case n.Line > 0:
		return fmt.Sprintf("%s:%d", n.File, n.Line)
	}
	return n.File
}

// SortNeeds returns needs in order, each once.
func SortNeeds(needs []Need) []Need {
	slices.SortFunc(needs, func(a, b Need) int {
		return cmp.Or(cmp.Compare(a.Release, b.Release), cmp.Compare(a.Catalog, b.Catalog),
			cmp.Compare(a.Bundle, b.Bundle), cmp.Compare(a.File, b.File), a.Line-b.Line)
	})
	return slices.Compact(needs)
}

// Update returns d with all that later knows. Where later names a file, its lines replace those of d.
func (d Details) Update(later Details) Details {
	files := map[string]bool{}
	for _, need := range later.NeededBy {
		files[need.File] = need.File != ""
	}
	needs := slices.DeleteFunc(slices.Clone(d.NeededBy), func(need Need) bool { return files[need.File] })
	d.NeededBy = SortNeeds(append(needs, later.NeededBy...))
	if later.Kind.rank() >= d.Kind.rank() {
		d.Kind = later.Kind
	}
	d.Original = cmp.Or(later.Original, d.Original)
	d.URL = cmp.Or(later.URL, d.URL)
	d.TargetPath = cmp.Or(later.TargetPath, d.TargetPath)
	d.Lookaside = d.Lookaside || later.Lookaside
	d.Release = d.Release.update(later.Release)
	d.Size = cmp.Or(later.Size, d.Size)
	d.Signatures = cmp.Or(later.Signatures, d.Signatures)
	d.Saved = cmp.Or(later.Saved, d.Saved)
	d.Readings = mergeReadings(d.Readings, later.Readings)
	if len(later.Platforms) > 0 {
		d.Platforms = later.Platforms
	}
	return d
}

// DetailsOf returns what the lock knows of an image, under whichever tag.
func (l *Lock) DetailsOf(image ref.Ref) Details { return l.details[image.ByDigest()] }

// TargetPaths returns each [Details.TargetPath], by the repository that has it.
func (l *Lock) TargetPaths() map[ref.Repo]string {
	paths := map[ref.Repo]string{}
	for _, image := range l.Images {
		if path := l.DetailsOf(image.Ref).TargetPath; path != "" {
			paths[image.Ref.Repo] = path
		}
	}
	return paths
}

// Pulled returns those of some images that nodes pull, as far as the lock knows.
// A tag that every input names at the mirror is not pulled from its source, and so needs no rule that drains the nodes.
func (l *Lock) Pulled(images []Image) (pulled []Image) {
	for _, image := range images {
		details := l.DetailsOf(image.Ref)
		image.ByTag = image.ByTag && !details.IsRelocated()
		if !details.Kind.IsFetched() && details.Kind != KindGraph { // the UpdateService names that at the mirror
			pulled = append(pulled, image)
		}
	}
	return pulled
}

// IsRelocated reports whether all that needs the image names it at the mirror.
func (d Details) IsRelocated() bool {
	return len(d.NeededBy) > 0 && !slices.ContainsFunc(d.NeededBy, func(need Need) bool { return !need.IsRelocated() })
}

// Describe adds to what the lock knows of an image, as [Details.Update] does.
func (l *Lock) Describe(image ref.Ref, details Details) {
	l.SetDetails(image, l.DetailsOf(image).Update(details))
}

// SetDetails replaces what the lock knows of an image.
func (l *Lock) SetDetails(image ref.Ref, details Details) {
	if l.details == nil {
		l.details = map[ref.Ref]Details{}
	}
	l.details[image.ByDigest()] = details
}

// Settings are those with which a mirror was filled, and its rules were written. Later runs take them over.
type Settings struct {
	To ref.Prefix `json:"to,omitzero"`
	// Layout and Scope are the names of a mirror.Layout and an icsp.Scope.
	Layout   string     `json:"layout,omitempty"`
	PullFrom ref.Prefix `json:"pullFrom,omitzero"`
	// Name is empty for a job that was given none.
	Name               string `json:"name,omitempty"`
	Scope              string `json:"scope,omitempty"`
	NeverContactSource bool   `json:"neverContactSource,omitempty"`
	// Lookaside is the URL at which nodes read the signatures that no registry serves.
	Lookaside string `json:"lookaside,omitempty"`
}
