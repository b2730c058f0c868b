// Package prune deletes the images that a mirror's records once needed, and that none needs now.
//
// [NewPlan] only reads. It takes the records as hints, and decides from what each repository really holds.
// [Plan.Run] deletes. Whatever is in doubt is kept, with a [Reason].
package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/record"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// These bound memory. The registry client sets the pace.
const (
	reposInFlight    = 32
	requestsInFlight = 32
)

// ErrNoRecords is the error for a prefix that has no record.
var ErrNoRecords = errors.New("there is no record")

// Options narrow what is deleted.
type Options struct {
	// Keep is protected, beside all that the records need.
	Keep Set
	// Only, if set, is all that may be deleted.
	Only *Set
}

// Status says what becomes of an image.
type Status string

// The states.
const (
	Planned Status = "planned"
	Deleted Status = "deleted"
	Kept    Status = "kept"
	// Absent is an image that is gone already, so that only its entry in a record is left.
	Absent Status = "absent"
)

// Image is one that a job has given up, in one place.
type Image struct {
	// Source has a tag if a record knows one.
	Source ref.Ref `json:"image"`
	// Place is its repository in the mirror.
	Place  ref.Repo `json:"place"`
	Status Status   `json:"status"`
	Reason Reason   `json:"reason,omitzero"`
	// Bytes is the space that deleting it frees. A blob of several deleted images counts for the first.
	Bytes int64 `json:"bytes"`
	// Jobs and NeededBy say what needed it last.
	Jobs     []string       `json:"jobs"`
	NeededBy []resolve.Need `json:"lastNeededBy,omitempty"`
}

// Plan says what to delete from a mirror.
type Plan struct {
	Images []*Image `json:"images"`
	// Manifests counts all that are to be deleted, with children, signatures and what an interrupted run has left.
	Manifests int `json:"manifests"`
	// Deleted counts those that [Plan.Run] has deleted.
	Deleted int `json:"manifestsDeleted"`
	// Bytes is the size of all, and of their blobs that nothing which is kept shares.
	Bytes int64 `json:"bytes"`
	// Problems do not stop the rest of the plan.
	Problems scan.Problems `json:"-"`

	client  *registry.Client
	records *records
	repos   map[ref.Repo]*repository
}

// NewPlan reads the records of a mirror, and the repositories in which they have given up an image.
// It fails if any record that could name one of those repositories cannot be read.
func NewPlan(ctx context.Context, client *registry.Client, prefix ref.Prefix, options Options) (*Plan, error) {
	records, err := openRecords(ctx, client, prefix)
	if err != nil {
		return nil, err
	}
	p := &Plan{Images: []*Image{}, client: client, records: records, repos: map[ref.Repo]*repository{}}
	p.choose(options.Only)
	repos := p.sortedRepos()
	if err := records.openOthers(ctx, client, repos); err != nil {
		return nil, err
	}
	keep := newKeepList(options.Keep, records)
	errs := parallel.Map(reposInFlight, repos, func(repo *repository) error {
		if err := repo.read(ctx, client, records.entries[repo.name]); err != nil {
			return err
		}
		repo.decide(records, keep)
		return nil
	})
	for i, err := range errs {
		if err != nil {
			cause := fmt.Sprintf("nothing is deleted from this repository, because it cannot be read: %v", err)
			p.Problems = append(p.Problems, scan.Problem{Image: repos[i].name.String(), Cause: cause, Err: err})
			delete(p.repos, repos[i].name)
		}
	}
	p.keepComponents(keep)
	for _, image := range p.Images {
		image.Status, image.Reason = p.repos[image.Place].statusOf(image.Source.Digest)
	}
	p.measure(ctx)
	return p, ctx.Err()
}

// choose finds the images that the mirror's own records have given up.
func (p *Plan) choose(only *Set) {
	selected := func(entry) bool { return true }
	if only != nil {
		selected = p.records.withComponents(only.selects)
		p.Problems = only.check(p.records)
	}
	for name, entries := range p.records.entries {
		images := map[digest.Digest]*Image{}
		for _, e := range entries {
			d := e.Ref.Digest
			switch {
			case e.job.Name == record.Deletion:
				p.repo(name).leftovers = append(p.repo(name).leftovers, d)
			case selected(e) && p.records.reasons[e.place].Kind != Needed:
				if images[d] == nil {
					images[d] = &Image{Source: e.Ref, Place: name}
					p.Images = append(p.Images, images[d])
					p.repo(name).images = append(p.repo(name).images, d)
				}
				images[d].add(e)
			}
		}
	}
	slices.SortFunc(p.Images, func(a, b *Image) int {
		return cmp.Or(ref.Compare(a.Source, b.Source), ref.CompareRepos(a.Place, b.Place))
	})
}

func (i *Image) add(e entry) {
	i.Source.Tag = cmp.Or(i.Source.Tag, e.Ref.Tag)
	i.NeededBy = resolve.SortNeeds(append(i.NeededBy, e.NeededBy...))
	if !slices.Contains(i.Jobs, e.job.Name) {
		i.Jobs = append(i.Jobs, e.job.Name)
	}
}

func (p *Plan) repo(name ref.Repo) *repository {
	if p.repos[name] == nil {
		p.repos[name] = &repository{name: name, manifests: map[digest.Digest]*manifest{}, tags: map[string]*manifest{}}
	}
	return p.repos[name]
}

func (p *Plan) sortedRepos() []*repository {
	return slices.SortedFunc(maps.Values(p.repos), func(a, b *repository) int { return ref.CompareRepos(a.name, b.name) })
}

// Count returns how many images have a status.
func (p *Plan) Count(status Status) int {
	n := 0
	for _, image := range p.Images {
		if image.Status == status {
			n++
		}
	}
	return n
}
