package workflow

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// targetPaths returns the repositories that have a path of their own. All of one repository goes to one place.
func (s *imageSet) targetPaths() (map[ref.Repo]string, error) {
	paths := map[ref.Repo]string{}
	var errs []error
	for _, item := range s.items {
		repo := item.Ref.Repo
		switch other := paths[repo]; {
		case item.TargetPath == "":
		case other != "" && other != item.TargetPath:
			errs = append(errs, fmt.Errorf("%s has two targets, %s and %s, but a repository goes to one place: "+
				"give it one targetRepo, or use a job for each", repo, other, item.TargetPath))
		default:
			paths[repo] = item.TargetPath
		}
	}
	for _, part := range s.catalogs.job.Parts {
		if part.Target.Path != "" {
			paths[part.Repo()] = part.Target.Path
		}
	}
	return paths, errors.Join(errs...)
}

// usePaths makes the mapping follow those of this run, and those that earlier runs chose for other repositories.
// It refuses to move a repository, unless the job starts again by pruning.
func (d *destination) usePaths(paths map[ref.Repo]string) error {
	earlier := d.kept()
	all := earlier.TargetPaths()
	before := d.Mapping.WithPaths(maps.Clone(all))
	maps.Copy(all, paths)
	d.Mapping = d.Mapping.WithPaths(all)

	var errs []error
	for _, repo := range slices.SortedFunc(maps.Keys(paths), ref.CompareRepos) {
		isMirrored := slices.ContainsFunc(earlier.Images, func(i resolve.Image) bool { return i.Ref.Repo == repo })
		if was, now := before.Repo(repo), d.Mapping.Repo(repo); isMirrored && was != now {
			err := fmt.Errorf("earlier runs have put %s at %s, and this run asks for %s", repo, was, now)
			way := advice.Prune.To("move it, and drop what these inputs no longer need", "")
			errs = append(errs, advice.Attach(err, way))
		}
	}
	return errors.Join(errs...)
}

// kept returns what earlier runs have put in the mirror, unless the job starts again by pruning.
func (d *destination) kept() *resolve.Lock {
	earlier := &resolve.Lock{}
	if !d.Prune {
		earlier.Merge(d.record.Lock())
	}
	if !d.Prune && d.continuesFolder() {
		earlier.Merge(d.folder)
	}
	return earlier
}

// followPaths gives what an archive had of each repository the path that this run has chosen, or none.
func followPaths(lock, arrived *resolve.Lock) {
	paths := arrived.TargetPaths()
	saved := map[ref.Repo]bool{}
	for _, image := range arrived.Images {
		saved[image.Ref.Repo] = true
	}
	for _, image := range lock.Images {
		if saved[image.Ref.Repo] {
			details := lock.DetailsOf(image.Ref)
			details.TargetPath = paths[image.Ref.Repo]
			lock.SetDetails(image.Ref, details)
		}
	}
}
