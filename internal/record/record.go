// Package record keeps, in the mirror itself, what each job has put there and why.
//
// A record is never needed for a copy. It lets a fresh checkout continue a job, and says which images may be deleted.
// Anyone who can push to the mirror can write one, so all that is read is validated.
package record

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Version is the newest version of the record format that this release reads, and the one it writes.
const Version = 2

// Deletion names the record in which a deletion notes the manifests that it is about to remove. No job can have this name.
const Deletion = "_deletion"

// Record is the lock of one job, with the dates and owners that no committed file has.
type Record struct {
	Version int `json:"recordVersion"`
	// Name is that of the job.
	Name     string           `json:"name"`
	Settings resolve.Settings `json:"settings,omitzero"`
	Written  time.Time        `json:"written"`
	// NewestDisk is when the newest archive that was loaded had been saved.
	NewestDisk time.Time        `json:"newestDisk,omitzero"`
	Images     []Entry          `json:"images"`
	Catalogs   []Catalog        `json:"catalogs,omitempty"`
	Remotes    []resolve.Remote `json:"remotes,omitempty"`
}

// Entry is an image that the job has put in the mirror.
type Entry struct {
	resolve.Image
	resolve.Details
	// Path is that of its repository, below the mirror's prefix.
	Path  string    `json:"path"`
	Added time.Time `json:"added,omitzero"`
	// Resolved is when its tag was seen to mean its digest, if it is pulled by that tag.
	Resolved time.Time `json:"resolved,omitzero"`
	// Foreign says that the mirror had it under its tag before pinmirror came.
	Foreign bool `json:"foreign,omitempty"`
	// Owners still need it. An entry with none may be deleted.
	Owners Owners `json:"owners,omitempty"`
}

// Needed reports whether the job still needs the image.
func (e Entry) Needed() bool { return len(e.Owners) > 0 }

// In returns the image's place in a mirror, by digest.
func (e Entry) In(prefix ref.Prefix) ref.Ref { return prefix.Repo(e.Path).At(e.Ref.Digest) }

type entryKey struct {
	path  string
	image ref.Ref
}

func (e Entry) key() entryKey { return entryKey{e.Path, e.Ref} }

// Catalog is an operator catalog with its history. A record has one for each name and source.
type Catalog struct {
	resolve.Catalog
	// Owners are those that asked for each package.
	Owners map[string]Owners `json:"owners,omitempty"`
}

// Owners name the output folders that need something, so that jobs with no name can share a record.
type Owners []string

const (
	// maxOwners keeps a record from growing with each run of a pipeline that starts from an empty folder.
	maxOwners = 4
	// manyOwners stands for all the others. No run can take it away.
	manyOwners = "*"
)

func (o Owners) with(others ...string) Owners {
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(o, others))))
	if len(all) > maxOwners || slices.Contains(all, manyOwners) {
		return Owners{manyOwners}
	}
	return all
}

func (o Owners) mayInclude(owner string) bool {
	return slices.Contains(o, owner) || slices.Contains(o, manyOwners)
}

func (o Owners) without(owner string) Owners {
	return slices.DeleteFunc(slices.Clone(o), func(each string) bool { return each == owner })
}

// Lock returns the images that the job needs, with their details.
func (r *Record) Lock() *resolve.Lock {
	lock := &resolve.Lock{Mirror: r.Settings, Remotes: r.Remotes}
	for _, c := range r.Catalogs {
		lock.AddCatalog(c.Catalog)
	}
	for _, entry := range r.Images {
		if entry.Needed() {
			lock.Images = append(lock.Images, entry.Image)
			lock.Describe(entry.Ref, entry.Details)
		}
	}
	return lock
}

// History returns the job's catalogs. Several may have one name, if its source has changed.
func (r *Record) History() []resolve.Catalog {
	history := make([]resolve.Catalog, len(r.Catalogs))
	for i, c := range r.Catalogs {
		history[i] = c.Catalog
	}
	return history
}

// PackagesOfOthers returns the operators that anyone but owner has asked for.
func (r *Record) PackagesOfOthers(owner string) map[string]bool {
	packages := map[string]bool{}
	for _, c := range r.Catalogs {
		for name, owners := range c.Owners {
			if len(owners.without(owner)) > 0 {
				packages[name] = true
			}
		}
	}
	return packages
}

// HasImages reports whether the record has any entry.
func (r *Record) HasImages() bool { return len(r.Images) > 0 }

// Validate refuses a record that this release cannot use safely.
func (r *Record) Validate() error {
	switch {
	case r.Version < 1:
		return errors.New("it has no recordVersion")
	case r.Version > Version:
		return fmt.Errorf("recordVersion %d is newer than this release reads (%d): upgrade pinmirror", r.Version, Version)
	}
	for _, entry := range r.Images {
		// The path is joined to the prefix, and must not lead out of it.
		place, err := ref.Parse("mirror.invalid/" + entry.Path)
		if err != nil || place != (ref.Ref{Repo: ref.Repo{Host: "mirror.invalid", Path: entry.Path}}) {
			return fmt.Errorf("%.100q is not the path of a repository", entry.Path)
		}
		if !entry.Ref.Pinned() {
			return fmt.Errorf("the image at %s has no digest", entry.Path)
		}
	}
	for _, c := range r.Catalogs {
		if err := c.Validate(); err != nil {
			return err
		}
	}
	return nil
}

// merge takes in a record that was written at the same time. What either needs stays needed.
func (r *Record) merge(later *Record) {
	r.Settings = cmp.Or(later.Settings, r.Settings)
	r.Written = later.Written
	r.NewestDisk = latest(r.NewestDisk, later.NewestDisk)
	r.addEntries(later.Images)
	r.Remotes = resolve.MergeRemotes(r.Remotes, later.Remotes)
	for _, c := range later.Catalogs {
		r.addCatalog(c)
	}
}

func (r *Record) addEntries(added []Entry) {
	entries := map[entryKey]Entry{}
	for _, entry := range slices.Concat(r.Images, added) {
		if old, known := entries[entry.key()]; known {
			entry = old.updated(entry)
		}
		entries[entry.key()] = entry
	}
	r.Images = slices.SortedFunc(maps.Values(entries), func(a, b Entry) int {
		return cmp.Or(ref.Compare(a.Ref, b.Ref), cmp.Compare(a.Path, b.Path))
	})
	newest := r.pulledTags()
	r.unpull(func(e Entry) bool { return newest[e.Ref.ByTag()].Ref != e.Ref })
}

func (e Entry) updated(later Entry) Entry {
	e.Details = e.Update(later.Details)
	e.Added = cmp.Or(e.Added, later.Added)
	e.Foreign = e.Foreign || later.Foreign
	e.Owners = e.Owners.with(later.Owners...)
	e.ByTag = e.ByTag || later.ByTag
	e.OwnTag = e.OwnTag || later.OwnTag
	e.Only = e.Only.Union(later.Only)
	e.Resolved = latest(e.Resolved, later.Resolved)
	return e
}

// unpull notes that the tags of some entries now mean other digests.
func (r *Record) unpull(outdated func(Entry) bool) {
	for i, entry := range r.Images {
		if outdated(entry) {
			r.Images[i].ByTag = false
			r.Images[i].OwnTag = false
			r.Images[i].Resolved = time.Time{}
		}
	}
}

// pulledTags returns the entry that each tag meant last.
func (r *Record) pulledTags() map[ref.Ref]Entry {
	newest := map[ref.Ref]Entry{}
	for _, entry := range r.Images {
		other, known := newest[entry.Ref.ByTag()]
		if entry.NeedsTag() && (!known || entry.Resolved.After(other.Resolved)) {
			newest[entry.Ref.ByTag()] = entry
		}
	}
	return newest
}

// addCatalog makes c the last catalog, with the history and the owners of the one that it replaces.
func (r *Record) addCatalog(c Catalog) {
	c.Owners = maps.Collect(maps.All(c.Owners))
	if i := r.catalogIndex(c.Catalog); i >= 0 {
		old := r.Catalogs[i]
		c.Catalog = c.After(old.Catalog)
		for name, owners := range old.Owners {
			c.Owners[name] = owners.with(c.Owners[name]...)
		}
		r.Catalogs = slices.Delete(r.Catalogs, i, i+1)
	}
	r.Catalogs = append(r.Catalogs, c)
}

func (r *Record) catalogIndex(c resolve.Catalog) int {
	return slices.IndexFunc(r.Catalogs, func(old Catalog) bool { return old.Name == c.Name && old.IsFrom(c.Source) })
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
