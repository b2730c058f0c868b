package olm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/input"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/mirror/mapping"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Objects are those of OLM that the inputs deploy.
type Objects struct {
	// subscribers are in order of place, without those that the user skips.
	subscribers []*subscriber
	// definitions are in order of priority.
	definitions []*definition
	skipped     int
}

// image is what is known of the image of a definition.
type image struct {
	// ref names it at its source, with the tag that a pin records. It is zero if the image cannot be read from outside.
	ref ref.Ref
	// skipped says that the user does not want it mirrored.
	skipped bool
	// built marks a catalog that an earlier run made. Then ref is zero if its source is not known.
	built digest.Digest
}

// Objects returns what was read, once all inputs are. It leaves one site for a subscriber that several builds yield.
func (r *Reader) Objects(found *input.Result, relocation *mapping.Relocation) *Objects {
	o := &Objects{definitions: r.definitions}
	type listing struct {
		scan.Place
		text string
	}
	listed := map[listing]bool{}
	sites := map[ref.Ref]*scan.Site{}
	found.Sites = slices.DeleteFunc(found.Sites, func(site *scan.Site) bool {
		s := r.subscriberAt(site)
		if s == nil {
			noteImage(sites, site)
			return false
		}
		s.Via = found.Shown(s.Via)
		if site.Skip.Kind == scan.ByUser {
			o.skipped++
		} else {
			o.subscribers = append(o.subscribers, s)
		}
		key := listing{site.Place(), site.Text}
		repeated := listed[key]
		listed[key] = true
		return repeated
	})
	o.findImages(found, sites, relocation.Lock())
	slices.SortFunc(o.definitions, func(a, b *definition) int {
		return cmp.Or(b.priority-a.priority, a.place.Compare(b.place), cmp.Compare(a.text, b.text),
			cmp.Compare(a.name, b.name), cmp.Compare(a.namespace, b.namespace))
	})
	// The first of a name gives its name to the built catalog.
	possible := slices.DeleteFunc(slices.Clone(o.definitions), func(d *definition) bool { return !d.possible })
	o.definitions = append(slices.DeleteFunc(o.definitions, func(d *definition) bool { return d.possible }), possible...)
	return o
}

// findImages gives each definition its image. It skips the sites of those that an earlier run built.
func (o *Objects) findImages(found *input.Result, sites map[ref.Ref]*scan.Site, mirrored *resolve.Lock) {
	built := map[digest.Digest]bool{}
	for _, d := range o.definitions {
		d.place.File = found.Shown(d.place.File)
		written := &scan.Site{Text: d.text, Certainty: scan.Sure}
		found.Scanner.Classify(written)
		d.image = d.imageAt(cmp.Or(sites[written.Ref], written), mirrored)
		if d.built != "" {
			built[d.built] = true
		}
	}
	for _, site := range found.Sites {
		if built[site.Ref.Digest] && found.Locks[site.File] == nil {
			site.SkipAs(scan.NotPulled, "an earlier run built it, so no source has it")
		}
	}
}

// subscriberAt returns the subscriber that a site stands for, or nil. A user's search rule gives only the package.
func (r *Reader) subscriberAt(site *scan.Site) *subscriber {
	if s := r.subscribers[site]; s != nil || site.Skip.Kind != scan.FromCatalog {
		return s
	}
	s := &subscriber{selector: labels.Everything()}
	s.Site = site
	s.Package = site.Text[strings.LastIndexByte(site.Text, '/')+1:]
	return s
}

// noteImage keeps, for each image as it is written, the site that knows most of it.
func noteImage(sites map[ref.Ref]*scan.Site, site *scan.Site) {
	if site.Ref == (ref.Ref{}) || site.IsSkipped() && site.Skip.Kind != scan.ByUser {
		return
	}
	written := site.Ref
	if site.Stale != "" {
		written = written.WithDigest(site.Stale)
	}
	if known := sites[written]; known == nil || known.Tracked().Tag == "" {
		sites[written] = site
	}
}

// imageAt returns what the site of the definition's image says of that.
func (d *definition) imageAt(site *scan.Site, mirrored *resolve.Lock) image {
	if site.IsSkipped() && site.Skip.Kind != scan.ByUser {
		return image{}
	}
	source := site.Tracked()
	switch {
	case mirrored.DetailsOf(source).Kind == resolve.KindCatalog:
		return image{ref: mirrored.Catalog(d.name).Source, built: source.Digest}
	case d.builtFrom != ref.Ref{} && source.Pinned() && source.Tag == "": // a user's own pin has a tag
		return image{ref: d.builtFrom, built: source.Digest}
	}
	return image{ref: source, skipped: site.IsSkipped()}
}

// HasSubscribers reports whether the inputs install any operator, even one that the user skips.
func (o *Objects) HasSubscribers() bool { return len(o.subscribers)+o.skipped > 0 }

// Packages returns those that the inputs install, each with the first place that does.
func (o *Objects) Packages() map[string]scan.Place {
	places := map[string]scan.Place{}
	for _, s := range slices.Backward(o.subscribers) {
		places[s.Package] = s.Site.Place()
	}
	return places
}

// definitionsFor returns the definitions that a subscriber may use, as a list for each name.
// A list has several if the inputs are for several clusters, and then each must serve the subscriber.
func (o *Objects) definitionsFor(s *subscriber) (byName [][]*definition) {
	for _, d := range o.definitions {
		if d.clusterCatalog != s.Extension || s.source != "" && s.source != d.name || !s.selector.Matches(d.labels) {
			continue
		}
		if d.possible && !s.Possible {
			continue
		}
		i := slices.IndexFunc(byName, func(list []*definition) bool { return list[0].name == d.name })
		if i < 0 {
			byName = append(byName, []*definition{d})
		} else {
			byName[i] = append(byName[i], d)
		}
	}
	for i, list := range byName {
		list = prefer(list, s.looksIn)
		list = prefer(list, func(d *definition) bool { return d.text == s.ownImage })
		byName[i] = fspath.Nearest(s.Site.File, list, func(d *definition) string { return d.place.File })
	}
	return byName
}

// looksIn reports whether a definition may be in the namespace that the subscriber names.
func (s *subscriber) looksIn(d *definition) bool {
	return s.SourceNamespace == "" || d.namespace == "" || s.SourceNamespace == d.namespace
}

// prefer returns the definitions that are wanted, or all if none is.
func prefer(all []*definition, wanted func(*definition) bool) []*definition {
	if !slices.ContainsFunc(all, wanted) {
		return all
	}
	return slices.DeleteFunc(all, func(d *definition) bool { return !wanted(d) })
}

// matchesName reports whether a subscriber may use a catalog that has no label but its name.
func (s *subscriber) matchesName(name string) bool {
	return (s.source == "" || s.source == name) && s.selector.Matches(labels.Set{nameLabel: name})
}
