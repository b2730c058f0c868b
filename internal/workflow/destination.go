package workflow

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/internal/record"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// destination is a mirror and its output folder, with all that they remember of earlier runs.
type destination struct {
	settings
	runner *Runner
	// folder is the lock of the output folder.
	folder *resolve.Lock
	// client and records are nil for a job that does not ask the mirror.
	client  *registry.Client
	records *record.Store
	// record is that of this job. It is empty if the mirror has none.
	record *record.Record
	// newSignatures says that this run has written a lookaside signature to the folder.
	newSignatures atomic.Bool
}

// openFolder reads the output folder, and takes over its settings if it is for the same mirror.
func (r *Runner) openFolder(out Output) (*destination, error) {
	folder, id, err := outdir.Read(out.Dir)
	if err != nil {
		return nil, err
	}
	out.ID = id
	d := &destination{settings: settings{Output: &out}, runner: r, folder: folder, record: &record.Record{}}
	if !d.continuesFolder() {
		return d, nil
	}
	return d, d.adopt(folder.Mirror, out.Dir)
}

func (d *destination) continuesFolder() bool { return d.folder.Mirror.To == d.Mapping.To }

// adoptName takes the name under which an archive was saved, unless the user or the folder has said which job this is.
func (d *destination) adoptName(name string) error {
	if name == "" || d.Given.Name || d.continuesFolder() {
		return nil
	}
	d.Name = name
	return d.Validate()
}

// adoptLayout takes only the layout of a lock among the inputs. The rules may be for another cluster.
func (d *destination) adoptLayout(lock *resolve.Lock, place string) error {
	if lock.Mirror.To != d.Mapping.To {
		return nil
	}
	return d.adopt(resolve.Settings{Layout: lock.Mirror.Layout}, place)
}

// connect reaches the mirror, and reads the job's record there. A record that cannot be read stops nothing.
func (d *destination) connect(ctx context.Context) (err error) {
	if d.client, err = d.runner.reachMirror(ctx, d.Mapping.To.Host, !d.DryRun); err != nil {
		return err
	}
	d.records, err = record.Open(ctx, d.client, d.Mapping.To)
	if err != nil && ctx.Err() == nil {
		d.runner.warn(scan.Problem{Cause: "the mirror's history is not complete: " + err.Error(), Err: err})
	}
	d.record = d.records.Record(d.RecordName())
	d.ID = cmp.Or(d.ID, rand.Text())
	if !d.continuesFolder() {
		return d.adoptRecord()
	}
	// The folder's settings stand, since jobs with no name share a record.
	if own := d.folder.Mirror.Name; own != "" && own != d.Name && d.record.HasImages() {
		err := fmt.Errorf("%s is the folder of the job %s, and the mirror has another job named %s", d.Dir, own, d.Name)
		return OptionError{advice.Attach(err, advice.Out.To("use the folder of that job, or a new one", ""))}
	}
	return nil
}

func (d *destination) adoptRecord() error {
	pullFrom := d.PullFrom
	if err := d.adopt(d.record.Settings, "the mirror "+d.Mapping.To.String()); err != nil {
		return err
	}
	// Nodes will trust this address, and anyone who can push to the mirror can write it there.
	if d.PullFrom != pullFrom {
		cause := fmt.Sprintf("the rules send nodes to %s, which is the address in the mirror's record", d.PullFrom)
		d.runner.warn(scan.Problem{Cause: cause}.With(advice.PullFrom.To("confirm it", d.PullFrom.String())))
	}
	return nil
}

// owner returns who this run is to the record.
func (d *destination) owner() string { return cmp.Or(d.Settings().Name, d.ID) }

func (d *destination) past() past {
	return past{
		History: catalog.History{
			Locks:    [][]resolve.Catalog{d.folder.Catalogs, d.record.History()},
			OCMirror: d.Mapping.Layout == mirror.LayoutOCMirror,
		},
		held:  d.before,
		prune: d.Prune,
		keep:  d.record.PackagesOfOthers(d.owner()),
	}
}

// before returns all that the job is known to have had in the mirror.
func (d *destination) before() *resolve.Lock {
	lock := &resolve.Lock{}
	lock.Merge(d.folder)
	lock.Merge(d.record.Lock())
	// The folder says which catalog the cluster has now, and the record also has those before a rollback.
	for i, c := range lock.Catalogs {
		if own := d.folder.Catalog(c.Name); own.Name != "" {
			lock.Catalogs[i] = own
		}
	}
	return lock
}

// sameLayout returns the records of the jobs that put each image where this one does.
func (d *destination) sameLayout() []*record.Record {
	if d.records == nil {
		return nil
	}
	return slices.DeleteFunc(d.records.Records(), func(r *record.Record) bool { return r.Settings.Layout != d.Mapping.Layout.String() })
}

// check finds what would keep rules from being written for images, before they are copied.
func (d *destination) check(wanted *resolve.Lock, more ...ref.Repo) error {
	all := slices.Clone(wanted.Images)
	for _, other := range d.sameLayout() {
		if other != d.record || !d.Prune {
			all = append(all, other.Lock().Images...)
		}
	}
	return cmp.Or(d.checkRelocated(wanted), d.Mapping.CheckTags(all), outdir.Check(d.Options, wanted, more...))
}
