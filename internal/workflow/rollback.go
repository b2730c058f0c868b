package workflow

import (
	"slices"
	"time"

	"github.com/blang/semver/v4"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/record"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
)

var adviseRollback = advice.Rollback.To("go back to this archive", "")

// holdBack says if an archive is older than what the mirror has. Unless the job asks for a rollback,
// it then changes the lock so that no tag moves back, and fails for those tags and for pruning.
func (d *destination) holdBack(saved *resolve.Lock) error {
	movesBack := d.movesBack(saved)
	if len(movesBack) == 0 && !d.isOlder(saved) {
		return nil
	}
	warning := scan.Problem{Cause: "this is a rollback: the archive is older than what the mirror has"}
	if d.Rollback {
		d.runner.warn(warning)
		return nil
	}
	warning.Cause += ", so its images are added, and no tag or catalog goes back"
	d.runner.warn(warning.With(adviseRollback))

	var problems scan.Problems
	for i, image := range saved.Images {
		if slices.Contains(movesBack, image) {
			saved.Images[i].ByTag = false
			saved.Images[i].OwnTag = false
			problem := scan.Problem{
				Image: image.Ref.ByTag().String(),
				Cause: "the mirror has a newer image under this tag, so the tag stays as it is",
			}
			problems = append(problems, problem.With(adviseRollback))
		}
	}
	if d.Prune {
		problems = append(problems, scan.Problem{Cause: "pruning would drop the newer images"}.With(adviseRollback))
	}
	return problems.Err()
}

// movesBack asks the records of all jobs, since they share the mirror's tags.
func (d *destination) movesBack(saved *resolve.Lock) (images []resolve.Image) {
	records := d.sameLayout()
	if !d.record.HasImages() {
		ofFolder := &record.Record{}
		ofFolder.Apply(record.Run{Mapping: d.Mapping, Held: d.folder, Arrived: &resolve.Lock{}})
		records = append(records, ofFolder)
	}
	for _, r := range records {
		images = append(images, r.MovesBack(saved)...)
	}
	return images
}

// isOlder reports whether a newer archive was loaded before, or whether an operator would go back to an older version.
func (d *destination) isOlder(saved *resolve.Lock) bool {
	var date time.Time
	for _, image := range saved.Images {
		if t := saved.DetailsOf(image.Ref).Saved; t.After(date) {
			date = t
		}
	}
	history := d.past()
	goesBack := slices.ContainsFunc(saved.Catalogs, func(c resolve.Catalog) bool {
		return slices.ContainsFunc(history.Of(c).Channels, func(old resolve.Channel) bool {
			_, was := old.Newest()
			now, err := semver.Parse(headOf(c, old))
			return err == nil && now.LT(was)
		})
	})
	return goesBack || !date.IsZero() && date.Before(d.record.NewestDisk)
}
