package resolve

import (
	"cmp"
	"slices"

	"github.com/opencontainers/go-digest"
)

// Remote records manifests that were read from a Git repository or a file server. They are not mirrored.
type Remote struct {
	// URL has no password.
	URL string `json:"url"`
	// Revision is what the inputs ask of a Git repository, and Commit is what that was.
	Revision string `json:"revision,omitempty"`
	Commit   string `json:"commit,omitempty"`
	// Digest is that of a file.
	Digest digest.Digest `json:"digest,omitempty"`
}

// MergeRemotes returns both lists in order. An entry of later replaces one with the same URL and revision.
func MergeRemotes(earlier, later []Remote) []Remote {
	compare := func(a, b Remote) int { return cmp.Or(cmp.Compare(a.URL, b.URL), cmp.Compare(a.Revision, b.Revision)) }
	all := slices.Concat(later, earlier)
	slices.SortStableFunc(all, compare)
	return slices.CompactFunc(all, func(a, b Remote) bool { return compare(a, b) == 0 })
}
