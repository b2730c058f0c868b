package outdir

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/icsp"
	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

var adviseOtherFolder = advice.Out.To("use another folder", "")

// Options say what goes in the folder. Dir and Mapping are required.
type Options struct {
	Dir     string
	Mapping mirror.Mapping
	// PullFrom stands for Mapping.To in the rules, where nodes know the mirror by another address.
	PullFrom ref.Prefix
	// Formats defaults to IDMS. Those that the folder has already are kept up to date too.
	Formats            []Format
	Scope              icsp.Scope
	Name               string
	NeverContactSource bool
	// Lookaside is the URL at which nodes read [LookasideDir]. NewSignatures says that the run has added to that.
	Lookaside     string
	NewSignatures bool
	// Prune drops the images, rules and formats that this run does not need.
	Prune bool
	// Cluster is the mirror objects that the cluster has. Nil means that they are not known.
	Cluster *Cluster
	// CatalogNamespace is that of every CatalogSource of this run, if the user names one.
	CatalogNamespace string
	// Earlier holds more history of the catalogs than the folder has, by name.
	Earlier map[string]resolve.Catalog
	// Keep names the operators that Prune may not drop.
	Keep map[string]bool
	// Rollback takes a catalog even if it has no upgrade path from an earlier one.
	Rollback bool
	// ID, if set, becomes that of a folder which has none.
	ID string
	// DryRun says that the folder will not be written, so it need not be writable.
	DryRun bool
}

// Cluster is an export of a cluster's mirror objects.
type Cluster struct{ Objects []icsp.Object }

// Result is a folder as a run leaves it.
type Result struct {
	Dir string `json:"dir"`
	// Files are all the files of the folder, by their paths within it.
	Files   []string `json:"files"`
	Formats []Format `json:"formats"`
	// Objects are all the folder's cluster objects, as kind/name, and Added those that this run made.
	Objects []string `json:"objects"`
	Added   []string `json:"added"`
	// Delete are the pruned objects, to delete from the cluster once the folder is applied.
	Delete []string `json:"delete"`
	// ByTag are the images of this run that an input still pulls by tag.
	ByTag []ref.Ref `json:"pulledByTag"`
	// Drains says that the folder has an ImageTagMirrorSet that the cluster is not known to have.
	Drains bool `json:"drainsNodes"`
	// Contacted are the sources that keep AllowContactingSource although NeverContactSource was asked for.
	Contacted []ref.Prefix `json:"stillContacted,omitempty"`
	// Catalogs are all those of the folder. Refused are those of this run that would have left a mirrored operator with no upgrade path.
	Catalogs []resolve.Catalog `json:"catalogs,omitempty"`
	Refused  []Refusal         `json:"refusedCatalogs,omitempty"`
	// Releases are all those of the folder, oldest first.
	Releases []Release `json:"releases,omitempty"`
	// DeleteCatalogs are the catalog objects that the folder no longer has, each as arguments for oc delete.
	DeleteCatalogs [][]string `json:"deleteCatalogs,omitempty"`
	Pending        Pending    `json:"-"`
	// Accepted are the catalogs of this run that the folder now has.
	Accepted []resolve.Catalog `json:"-"`
	// Pruned is false if the run was to prune, but a catalog was refused.
	Pruned bool `json:"-"`
	// AddedRules counts the rules that are new in this run, and AddedTagRules says that some are for tags.
	AddedRules    int  `json:"-"`
	AddedTagRules bool `json:"-"`
	// ID tells the folder from those of other jobs with no name.
	ID string `json:"-"`

	hasLookaside  bool
	objects       []icsp.Object
	files, before map[string][]byte
}

// NodeAddress returns the mirror's address in the rules.
func (o Options) NodeAddress() ref.Prefix { return cmp.Or(o.PullFrom, o.Mapping.To) }

// NodeMapping returns where nodes find each repository.
func (o Options) NodeMapping() mirror.Mapping {
	nodes := o.Mapping
	nodes.To = o.NodeAddress()
	return nodes
}

// Validate reports options that do not go together. It reads no file.
func (o Options) Validate() error { return o.rules(o.Formats).Validate() }

func (o Options) rules(formats []Format) icsp.Options {
	rules := icsp.Options{
		Mapping: o.NodeMapping(),
		Scope:   o.Scope, Name: o.Name, NeverContactSource: o.NeverContactSource, Prune: o.Prune,
	}
	for format, kind := range map[Format]icsp.Kind{IDMS: icsp.IDMS, ICSP: icsp.ICSP} {
		if slices.Contains(formats, format) {
			rules.Kinds = append(rules.Kinds, kind)
		}
	}
	return rules
}

// Check reports what would keep [Write] from writing rules for a lock's images, and for more
// repositories whose digests are not known yet, so that it can be known before a long copy.
func Check(options Options, wanted *resolve.Lock, more ...ref.Repo) error {
	pulled := slices.DeleteFunc(slices.Clone(wanted.Images), func(image resolve.Image) bool {
		return !image.ByTag && !wanted.DetailsOf(image.Ref).Kind.IsFetched()
	})
	for _, image := range wanted.Pulled(wanted.Images) {
		more = append(more, image.Ref.Repo)
	}
	// Rules do not depend on digests, and one image for each repository is quicker to plan.
	standIn := digest.FromString("")
	for _, repo := range more {
		pulled = append(pulled, resolve.Image{Ref: repo.At(standIn)})
	}
	f, err := readFolder(options.Dir)
	if err != nil {
		return err
	}
	f.describe(options, wanted)
	if _, err := f.plan(options, pulled); err != nil {
		return err
	}
	// The lock stands for what one mirror holds: rules are made from it alone.
	if others := f.copies.elsewhere(options.Mapping); len(others) > 0 {
		source := slices.MinFunc(slices.Collect(maps.Keys(others)), ref.CompareRepos)
		err := fmt.Errorf("%s is for another mirror, with %s at %s", options.Dir, source, others[source])
		return advice.Attach(err, adviseOtherFolder, advice.Prune.To("start this one again", ""))
	}
	if options.DryRun {
		return nil
	}
	return checkWritable(options.Dir)
}

// Plan reads the folder and works out what it holds once what arrived is added. It writes nothing.
func Plan(options Options, arrived *resolve.Lock) (*Result, error) {
	f, err := readFolder(options.Dir)
	if err != nil {
		return nil, err
	}
	accepted, refused := f.admitCatalogs(options, arrived.Catalogs)
	options.Prune = options.Prune && len(refused) == 0
	earlier := f.lock.Catalogs
	earlierReleases := f.lock.Releases()
	f.describe(options, arrived)
	result, err := f.plan(options, arrived.Images)
	if err != nil {
		return nil, err
	}
	result.Refused = refused
	result.Pruned = options.Prune
	result.ID = cmp.Or(f.id, options.ID)
	if options.Prune {
		f.lock.Remotes = nil
	}
	f.lock.Remotes = resolve.MergeRemotes(f.lock.Remotes, arrived.Remotes)
	f.planCatalogs(result, options, accepted)
	f.planReleases(result, earlierReleases)
	if err := f.encode(result, options); err != nil {
		return nil, err
	}
	result.Pending = f.pending(result, options, earlier)
	return result, nil
}

func (f *folder) plan(options Options, images []resolve.Image) (*Result, error) {
	if len(options.Formats) == 0 {
		options.Formats = []Format{IDMS}
	}
	r := &Result{Dir: options.Dir, files: map[string][]byte{}, before: f.files}
	r.Formats = formatsWhere(func(format Format) bool {
		return slices.Contains(options.Formats, format) || f.has(format) && !options.Prune
	})
	images = resolve.Distinct(images)
	mirrored := f.record(options, images)
	sources := make([]ref.Repo, len(mirrored))
	for i, image := range mirrored {
		sources[i] = image.Ref.Repo
	}
	if err := cmp.Or(options.Mapping.Check(sources), options.Mapping.CheckTags(mirrored)); err != nil {
		return nil, err
	}
	if err := f.planObjects(r, options, f.lock.Pulled(mirrored)); err != nil {
		return nil, err
	}
	if err := planOtherFormats(r, options, f.lock.Pulled(mirrored)); err != nil {
		return nil, err
	}
	if err := f.planLookaside(r, options, f.lock.Pulled(mirrored)); err != nil {
		return nil, err
	}
	r.ByTag = []ref.Ref{}
	for _, image := range f.lock.Pulled(images) {
		if image.ByTag {
			r.ByTag = append(r.ByTag, image.Ref.ByTag())
		}
	}
	return r, nil
}

// describe notes in the lock the run's settings, and what it knows of its images. A committed file has no dates.
func (f *folder) describe(options Options, arrived *resolve.Lock) {
	f.lock.Mirror = options.Settings()
	for _, image := range arrived.Images {
		earlier := f.lock.DetailsOf(image.Ref)
		if options.Prune {
			earlier.NeededBy = nil
			earlier.TargetPath = ""
		}
		details := earlier.Update(arrived.DetailsOf(image.Ref))
		details.Saved = time.Time{}
		f.lock.SetDetails(image.Ref, details)
	}
}

// record adds images to the lock and the copies, and returns all that the mirror is known to hold.
func (f *folder) record(options Options, images []resolve.Image) []resolve.Image {
	if options.Prune {
		f.lock.Images, f.copies = nil, copies{}
	}
	if !slices.ContainsFunc(Formats, func(format Format) bool { return format.ServesTags() && f.has(format) }) {
		// No rule ever served these tags, so one that has since been pinned leaves nothing to keep.
		again := map[ref.Ref]bool{}
		for _, image := range images {
			again[image.Ref] = true
		}
		f.lock.Images = slices.DeleteFunc(f.lock.Images, func(old resolve.Image) bool { return again[old.Ref] })
	}
	f.lock.Add(images...)
	// No registry has a chart that was made from an HTTP repository, so oc cannot copy it.
	f.copies.add(options.Mapping, slices.DeleteFunc(slices.Clone(images), func(image resolve.Image) bool {
		return f.lock.DetailsOf(image.Ref).URL != ""
	}))
	elsewhere := f.copies.elsewhere(options.Mapping)
	return slices.DeleteFunc(slices.Clone(f.lock.Images), func(image resolve.Image) bool {
		_, absent := elsewhere[image.Ref.Repo]
		return absent
	})
}

// planOtherFormats writes the formats that have no objects. They grow with the lock, from which they are made anew.
func planOtherFormats(r *Result, options Options, images []resolve.Image) error {
	if len(images) == 0 || !slices.ContainsFunc(r.Formats, func(format Format) bool { return !format.HasObjects() }) {
		return nil
	}
	change, err := icsp.Plan(images, options.rules(nil), icsp.State{})
	if err != nil {
		return err
	}
	table, files := icsp.Merge(change.Added...), map[string][]byte{}
	for _, format := range r.Formats {
		if err := format.render(table, files); err != nil {
			return err
		}
	}
	for name, data := range files {
		r.files[name] = append([]byte(header+" Each run writes it anew.\n"), data...)
	}
	return nil
}

// encode makes the files that cannot turn out to be impossible, which Check therefore does without.
func (f *folder) encode(r *Result, options Options) (err error) {
	if err := cmp.Or(r.encodeCatalogs(options.NodeMapping()), f.encodeReleases(r, options)); err != nil {
		return err
	}
	for kind, file := range objectFiles {
		switch objects := ofKind(r.objects, kind); {
		case len(objects) == 0:
		case slices.Equal(names(objects), names(ofKind(f.objects, kind))):
			r.files[file] = f.files[file]
		default:
			if r.files[file], err = icsp.Marshal(objects...); err != nil {
				return err
			}
		}
	}
	if len(f.lock.Images) > 0 {
		r.files[MappingFile] = f.copies.marshal()
		r.files[LockFile], err = f.lock.Marshal()
	}
	if len(f.others) > 0 && err == nil {
		var rules []byte
		rules, err = icsp.Marshal(f.others...)
		r.files[clusterFile] = slices.Concat([]byte(header+" These are the cluster's own rules. Do not apply them.\n"), rules)
	}
	r.Files = append([]string{}, slices.Sorted(maps.Keys(r.files))...)
	if r.ID != "" {
		r.files[idFile] = []byte(r.ID + "\n")
	}
	return err
}
