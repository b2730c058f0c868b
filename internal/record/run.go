package record

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Run is what one mirror or load has done.
type Run struct {
	// Owner is the job's name or, for a job with none, the ID of its output folder.
	Owner    string
	Settings resolve.Settings
	Mapping  mirror.Mapping
	// Arrived holds the images and catalogs of this run, and Held those that its output folder had before.
	Arrived, Held *resolve.Lock
	// Foreign are the images that the mirror had under their tags before pinmirror came.
	Foreign map[ref.Ref]bool
	// Prune gives up what Owner needed, and this run does not.
	Prune bool
	Now   time.Time
}

// Apply adds a run to the record.
func (r *Record) Apply(run Run) {
	r.Settings = run.Settings
	r.add(run, r.unrecorded(run), time.Time{})
	if run.Prune {
		r.release(run)
		r.Remotes = nil
	}
	r.Remotes = resolve.MergeRemotes(r.Remotes, run.Arrived.Remotes)
	r.add(run, run.Arrived, run.Now)
}

// unrecorded returns what the run's folder has, and the record does not know it to need.
// The folder may be older than the record, or the mirror may have refused a write.
func (r *Record) unrecorded(run Run) *resolve.Lock {
	owned := map[ref.Ref]bool{}
	for _, entry := range r.Images {
		if entry.Owners.mayInclude(run.Owner) {
			owned[entry.Ref.ByDigest()] = true
		}
	}
	isOwned := func(image resolve.Image) bool { return owned[image.Ref.ByDigest()] }
	lock := run.Held.Only(slices.DeleteFunc(slices.Clone(run.Held.Images), isOwned))
	lock.Catalogs = slices.DeleteFunc(slices.Clone(run.Held.Catalogs), func(c resolve.Catalog) bool { return owned[c.Image] })
	return lock
}

func (r *Record) add(run Run, lock *resolve.Lock, now time.Time) {
	pulled := r.pulledTags()
	moved := map[ref.Ref]bool{}
	var entries []Entry
	for _, image := range lock.Images {
		details := lock.DetailsOf(image.Ref)
		entry := Entry{Image: image, Details: details, Added: now, Foreign: run.Foreign[image.Ref], Owners: Owners{run.Owner}}
		entry.Path, _ = run.Mapping.To.Cut(run.Mapping.Repo(image.Ref.Repo))
		entry.Saved = time.Time{}
		r.NewestDisk = latest(r.NewestDisk, details.Saved)
		entry.Resolved = details.Saved
		if before := pulled[image.Ref.ByTag()].Ref; image.NeedsTag() && before != image.Ref && !now.IsZero() {
			entry.Resolved = cmp.Or(details.Saved, now)
			moved[before] = true
		}
		entries = append(entries, entry)
	}
	// The dates do not decide for these, since the run may be a rollback.
	r.unpull(func(e Entry) bool { return moved[e.Ref] })
	r.addEntries(entries)
	for _, c := range lock.Catalogs {
		owners := map[string]Owners{}
		for _, channel := range c.Channels {
			if channel.Asked {
				owners[channel.Package] = Owners{run.Owner}
			}
		}
		r.addCatalog(Catalog{c, owners})
	}
}

// release takes the run's owner off all that it may give up. What the run still needs is added again afterwards.
func (r *Record) release(run Run) {
	held, arrived := digestsOf(run.Held), digestsOf(run.Arrived)
	for i, entry := range r.Images {
		// A copy of an output folder has the same ID, and may have become another job.
		if run.Settings.Name != "" || held[entry.Ref.ByDigest()] {
			r.Images[i].Owners = entry.Owners.without(run.Owner)
		}
		if arrived[entry.Ref.ByDigest()] && !r.Images[i].Needed() {
			r.Images[i].NeededBy = nil
		}
	}
	for i, c := range r.Catalogs {
		for name, owners := range c.Owners {
			c.Owners[name] = owners.without(run.Owner)
		}
		maps.DeleteFunc(c.Owners, func(_ string, owners Owners) bool { return len(owners) == 0 })
		if now := run.Arrived.Catalog(c.Name); now.IsFrom(c.Source) {
			r.Catalogs[i].Channels = slices.DeleteFunc(c.Channels, func(old resolve.Channel) bool { return !now.Has(old) })
		}
	}
	r.Catalogs = slices.DeleteFunc(r.Catalogs, func(c Catalog) bool {
		return len(c.Owners) == 0 && !run.Arrived.Catalog(c.Name).IsFrom(c.Source)
	})
}

// NeededByOthers counts the images that stay needed after a run that pruned, though the run does not need them.
func (r *Record) NeededByOthers(run Run) int {
	needed := digestsOf(r.Lock())
	for image := range digestsOf(run.Arrived) {
		delete(needed, image)
	}
	return len(needed)
}

func digestsOf(lock *resolve.Lock) map[ref.Ref]bool {
	digests := map[ref.Ref]bool{}
	for _, image := range lock.Images {
		digests[image.Ref.ByDigest()] = true
	}
	return digests
}

// MovesBack returns the images of an archive whose tags the job has since moved on to other digests.
func (r *Record) MovesBack(archive *resolve.Lock) []resolve.Image {
	pulled := r.pulledTags()
	known := map[ref.Ref]bool{}
	for _, entry := range r.Images {
		known[entry.Ref] = true
	}
	return slices.DeleteFunc(slices.Clone(archive.Images), func(image resolve.Image) bool {
		now, isPulled := pulled[image.Ref.ByTag()]
		if !image.NeedsTag() || !isPulled || now.Ref == image.Ref {
			return true
		}
		// Without both dates, an earlier meaning of the tag shows that the archive is older.
		saved := archive.DetailsOf(image.Ref).Saved
		if saved.IsZero() || now.Resolved.IsZero() {
			return !known[image.Ref]
		}
		return saved.After(now.Resolved)
	})
}
