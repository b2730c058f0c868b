// Package report says what a mirror, an archive or a lock holds, and why.
package report

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/record"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// Row is one image in one place. What is not known is zero.
type Row struct {
	Source ref.Repo      `json:"source"`
	Tags   []string      `json:"tags"`
	Digest digest.Digest `json:"digest"`
	// Place is its repository in the mirror.
	Place ref.Repo `json:"place,omitzero"`
	resolve.Details
	Signed bool `json:"signed"`
	// Jobs are the names of those that need it, in a mirror.
	Jobs []string `json:"jobs,omitempty"`
	// Unneeded marks an image that the mirror has, and that no job needs any more.
	Unneeded bool      `json:"unneeded,omitempty"`
	Added    time.Time `json:"added,omitzero"`
}

func (r *Row) image() ref.Ref { return r.Source.At(r.Digest) }

// table joins the entries of one image.
type table map[[2]ref.Ref]*Row

func (t table) add(image ref.Ref, place ref.Repo, details resolve.Details, added time.Time) *Row {
	key := [2]ref.Ref{image.ByDigest(), {Repo: place}}
	row := t[key]
	if row == nil {
		row = &Row{Source: image.Repo, Digest: image.Digest, Place: place, Tags: []string{}}
		t[key] = row
	}
	if image.Tag != "" && !slices.Contains(row.Tags, image.Tag) {
		row.Tags = append(row.Tags, image.Tag)
	}
	if row.Added.IsZero() || !added.IsZero() && added.Before(row.Added) {
		row.Added = added
	}
	needs := slices.Concat(row.NeededBy, details.NeededBy)
	row.Details = row.Update(details)
	row.Readings = nil // each operand has a row of its own
	row.NeededBy = resolve.SortNeeds(needs)
	row.Saved = time.Time{}
	row.Release = nil // its kind and tag say enough
	row.Signed = row.Signatures > 0
	return row
}

func (t table) rows() []*Row {
	return slices.SortedFunc(maps.Values(t), func(a, b *Row) int {
		return cmp.Or(ref.CompareRepos(a.Source, b.Source), slices.Compare(a.Tags, b.Tags),
			cmp.Compare(a.Digest, b.Digest), ref.CompareRepos(a.Place, b.Place))
	})
}

// OfLock returns the rows of an archive's lock, or of a lock file.
func OfLock(lock *resolve.Lock) []*Row {
	mapping := mirror.Mapping{To: lock.Mirror.To}.WithPaths(lock.TargetPaths())
	hasPlaces := mapping.Layout.UnmarshalText([]byte(lock.Mirror.Layout)) == nil
	t := table{}
	for _, image := range lock.Images {
		var place ref.Repo
		if hasPlaces {
			place = mapping.Repo(image.Ref.Repo)
		}
		details := lock.DetailsOf(image.Ref)
		t.add(image.Ref, place, details, details.Saved)
	}
	return t.rows()
}

// OfRecords returns the rows of a mirror. An image that some job needs shows only what needs it now.
func OfRecords(store *record.Store) []*Row {
	t := table{}
	for _, needed := range []bool{true, false} {
		for _, r := range store.Records() {
			for _, entry := range r.Images {
				if entry.Needed() == needed && r.Name != record.Deletion {
					t.addEntry(r.Name, entry, entry.In(store.Prefix).Repo)
				}
			}
		}
	}
	return t.rows()
}

func (t table) addEntry(job string, entry record.Entry, place ref.Repo) {
	if row := t[[2]ref.Ref{entry.Ref.ByDigest(), {Repo: place}}]; row != nil && !row.Unneeded && !entry.Needed() {
		entry.NeededBy = nil
	}
	row := t.add(entry.Ref, place, entry.Details, entry.Added)
	if entry.Needed() && !slices.Contains(row.Jobs, job) {
		row.Jobs = append(row.Jobs, job)
	}
	row.Unneeded = len(row.Jobs) == 0
}

// Filter narrows a report. The zero value keeps every row.
type Filter struct {
	// Images are patterns for the source, the place in the mirror, or a digest.
	Images scan.Patterns
	// Packages are the names of operators.
	Packages []string
}

// Apply returns the rows that match any of the filter's images or packages.
func (f Filter) Apply(rows []*Row) []*Row {
	if len(f.Images)+len(f.Packages) == 0 {
		return rows
	}
	return slices.DeleteFunc(rows, func(row *Row) bool { return !f.matches(row) })
}

func (f Filter) matches(row *Row) bool {
	if slices.ContainsFunc(row.NeededBy, func(need resolve.Need) bool { return slices.Contains(f.Packages, need.Package) }) {
		return true
	}
	spellings := []string{row.Digest.String()}
	for _, repo := range []ref.Repo{row.Source, row.Place} {
		spellings = append(spellings, repo.String(), repo.At(row.Digest).String())
		for _, tag := range row.Tags {
			spellings = append(spellings, repo.Tagged(tag).String(), repo.Tagged(tag).WithDigest(row.Digest).String())
		}
	}
	return slices.ContainsFunc(f.Images, func(pattern string) bool {
		short, _ := ref.Parse(pattern) // zero if it has a *
		return slices.ContainsFunc(spellings, func(text string) bool { return scan.Match(pattern, text) || text == short.String() })
	})
}

const (
	rowsInFlight = 64
	maxConfig    = 4 << 20
)

// Measure reads each row's size, platforms and signatures from the store that has the image.
// The error names the images that cannot be read there.
func Measure(ctx context.Context, store mirror.Source, rows []*Row, platforms mirror.Platforms) error {
	return errors.Join(parallel.Map(rowsInFlight, rows, func(row *Row) error { return measure(ctx, store, row, platforms) })...)
}

func measure(ctx context.Context, store mirror.Source, row *Row, platforms mirror.Platforms) error {
	var mu sync.Mutex
	sizes := map[digest.Digest]int64{}
	var names []string
	options := mirror.WalkOptions{
		Place:     func(source ref.Repo) ref.Repo { return cmp.Or(row.Place, source) },
		Platforms: platforms,
		// A mirror that was filled for some platforms lacks the others.
		IgnoreError: func(err error) bool { return errors.Is(err, registry.ErrNotFound) },
		Skip:        func(n *mirror.Node) bool { return n.Attached },
		Manifest: func(ctx context.Context, n *mirror.Node) error {
			name := n.Platform()
			if n.Parent == nil {
				name = configPlatform(ctx, store, n)
			}
			mu.Lock()
			defer mu.Unlock()
			for _, part := range append([]v1.Descriptor{n.Manifest.Descriptor}, n.Manifest.Blobs...) {
				sizes[part.Digest] = part.Size
			}
			if name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
			return nil
		},
	}
	walked, err := mirror.Walk(ctx, store, []resolve.Image{{Ref: row.image()}}, options)
	if err = cmp.Or(err, walked.Err()); err != nil {
		return err
	}
	if len(sizes) == 0 && !row.Unneeded {
		return scan.Problem{Image: row.image().String(), Cause: "it is recorded, but it is not there", Err: mirror.ErrMissing}
	}
	row.Size = 0
	for _, size := range sizes {
		row.Size += size
	}
	row.Platforms = slices.Sorted(slices.Values(names))
	row.Signatures = walked.Outcomes[0].Signatures
	row.Signed = row.Signatures > 0
	return nil
}

// configPlatform returns the platform of an image that has no index, or "" if its config does not say.
func configPlatform(ctx context.Context, store mirror.Source, n *mirror.Node) string {
	if len(n.Manifest.Blobs) == 0 {
		return ""
	}
	body, err := store.OpenBlob(ctx, registry.BlobRead{Repo: n.Ref.Repo, Blob: n.Manifest.Blobs[0]})
	if err != nil {
		return "" // an archive may leave it to the mirror
	}
	defer body.Close()
	var platform v1.Platform
	_ = json.NewDecoder(io.LimitReader(body, maxConfig)).Decode(&platform) // an artifact's config may be anything
	return path.Join(platform.OS, platform.Architecture, platform.Variant)
}
