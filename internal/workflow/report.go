package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/pinmirror/pinmirror/internal/archive"
	"github.com/pinmirror/pinmirror/internal/record"
	"github.com/pinmirror/pinmirror/internal/report"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// ReportMirror returns a row for each image that the mirror's records name. It asks no source.
// Rows are returned also with an error, which names what could not be read.
func (r *Runner) ReportMirror(ctx context.Context, prefix ref.Prefix, filter report.Filter) ([]*report.Row, error) {
	client, err := r.reachMirror(ctx, prefix.Host, false)
	if err != nil {
		return nil, err
	}
	store, unread := record.Open(ctx, client, prefix)
	if len(store.Records()) == 0 {
		return nil, cmp.Or(unread, noRecords(prefix))
	}
	rows := filter.Apply(report.OfRecords(store))
	return rows, errors.Join(unread, report.Measure(ctx, mirror.WithTagLists(client), rows, nil))
}

func noRecords(prefix ref.Prefix) error {
	return fmt.Errorf("no record can be read at %s; check the prefix and the login. "+
		"A mirror that an earlier release has filled gets its record when you copy to it again", prefix.Repo(record.Repository))
}

// ReportArchive is [Runner.ReportMirror] for an archive.
func ReportArchive(ctx context.Context, saved *archive.Archive, filter report.Filter) ([]*report.Row, error) {
	rows := filter.Apply(report.OfLock(saved.Lock))
	return rows, report.Measure(ctx, saved, rows, saved.Platforms())
}
