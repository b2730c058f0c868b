package outdir

import (
	"bytes"
	"maps"
	"slices"

	"github.com/pinmirror/pinmirror/icsp"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Pending is the part of a folder that the cluster does not have yet.
// Unless [Options.Cluster] says otherwise, the cluster is taken to have what earlier runs wrote.
type Pending struct {
	// Access says that no ImageDigestMirrorSet or the like sends nodes to the mirror's registry yet.
	Access bool
	// Objects says that some mirror object is new.
	Objects bool
	// Formats are those without objects whose files have changed.
	Formats []Format
	// Lookaside says that [SignaturesFile] has changed for lookaside signatures, and that no format installs it.
	Lookaside bool
	// CatalogFiles are the files of catalog objects to apply, and FirstCatalogFiles those of them that are new.
	CatalogFiles, FirstCatalogFiles []string
	// ReleaseFiles are the files with the objects of releases that are to be applied.
	ReleaseFiles []string
	// Catalogs hold only the channels that were asked for, of operators that are new.
	Catalogs []resolve.Catalog
	// NewCatalogs are those whose names are new.
	NewCatalogs []resolve.Catalog
	// DroppedOperators are the packages that a catalog no longer has.
	DroppedOperators []string
}

// pending compares a result with the folder as it was. earlier are the catalogs that the folder had.
func (f *folder) pending(r *Result, options Options, earlier []resolve.Catalog) (p Pending) {
	applied, before := f.objects, f.files
	if options.Cluster != nil {
		applied = options.Cluster.Objects
	}
	p.Objects = len(except(r.Objects, names(applied))) > 0
	p.Access = p.Objects && !sendsTo(applied, options.NodeAddress().Host)
	changed := r.changed(before)
	for _, format := range r.Formats {
		if !format.HasObjects() && slices.ContainsFunc(changed, format.owns) {
			p.Formats = append(p.Formats, format)
		}
	}
	p.Lookaside = r.hasLookaside && slices.Contains(changed, SignaturesFile) &&
		!slices.Contains(p.Formats, RegistriesConf)
	if p.Access && options.Cluster != nil {
		before, earlier = nil, nil // this cluster has nothing of the earlier runs
	}
	for _, file := range []string{CatalogSourceFile, ClusterCatalogFile} {
		if r.files[file] == nil {
			continue
		}
		// A cluster that lacks rules of an earlier run lacks that run's catalog too.
		if !bytes.Equal(before[file], r.files[file]) || p.Objects && options.Cluster != nil {
			p.CatalogFiles = append(p.CatalogFiles, file)
		}
		if before[file] == nil {
			p.FirstCatalogFiles = append(p.FirstCatalogFiles, file)
		}
	}
	for _, file := range []string{ReleaseSignaturesFile, UpdateServiceFile} {
		if r.files[file] != nil && !bytes.Equal(before[file], r.files[file]) {
			p.ReleaseFiles = append(p.ReleaseFiles, file)
		}
	}
	p.Catalogs = newOperators(r.Catalogs, earlier)
	p.DroppedOperators = droppedOperators(r.Catalogs, slices.AppendSeq(slices.Clip(earlier), maps.Values(options.Earlier)))
	p.NewCatalogs = slices.DeleteFunc(slices.Clone(r.Catalogs), func(c resolve.Catalog) bool {
		return slices.ContainsFunc(earlier, func(old resolve.Catalog) bool { return old.Name == c.Name })
	})
	return p
}

// changed returns the files that are new, or differ from before.
func (r *Result) changed(before map[string][]byte) []string {
	return slices.DeleteFunc(slices.Clone(r.Files), func(file string) bool { return bytes.Equal(before[file], r.files[file]) })
}

func sendsTo(objects []icsp.Object, host string) bool {
	return slices.ContainsFunc(icsp.Merge(objects...).Entries(), func(entry icsp.Entry) bool {
		return slices.ContainsFunc(entry.DigestMirrors, func(mirror ref.Prefix) bool { return mirror.Host == host })
	})
}

func droppedOperators(catalogs, earlier []resolve.Catalog) (packages []string) {
	type operator struct{ catalog, name string }
	kept := map[operator]bool{}
	for _, catalog := range catalogs {
		for _, channel := range catalog.Channels {
			kept[operator{catalog.Name, channel.Package}] = true
		}
	}
	for _, catalog := range earlier {
		for _, channel := range catalog.Channels {
			if !kept[operator{catalog.Name, channel.Package}] {
				packages = append(packages, channel.Package)
			}
		}
	}
	slices.Sort(packages)
	return slices.Compact(packages)
}

func newOperators(catalogs, earlier []resolve.Catalog) (added []resolve.Catalog) {
	known := map[string]bool{}
	for _, catalog := range earlier {
		for _, channel := range catalog.Channels {
			known[channel.Package] = true
		}
	}
	for _, catalog := range catalogs {
		catalog.Channels = slices.DeleteFunc(slices.Clone(catalog.Channels), func(c resolve.Channel) bool {
			return !c.Asked || known[c.Package]
		})
		if len(catalog.Channels) > 0 {
			added = append(added, catalog)
		}
	}
	return added
}
