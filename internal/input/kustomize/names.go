package kustomize

import (
	"maps"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/scan"
)

// nameGroup holds the places that give images one name, and the entries that match on that name.
// If an entry matches an image that is also pulled as it is, then to relocate that image would end the match.
// So all the places get the new name together, which changes nothing else in any build.
type nameGroup struct {
	// matched are the sites that are pulled, and that an entry matches.
	matched map[*scan.Site]bool
	// fields hold the name, and are no site's own.
	fields []scan.Span
	// entries match the name, and lists get entries that must.
	entries map[*entry]*install
	listed  []*scan.Site
}

// nameFlow follows the names of images through the entries of one install.
type nameFlow struct {
	groups map[string]*nameGroup
	// sites and fields hold, by name, what gives the images that the next entry sees.
	sites  map[string][]*scan.Site
	fields map[string][]scan.Span
	// fetched holds the names that a download gives. They cannot change, so an entry must go on matching them.
	fetched map[string]bool
}

// linkNames makes the relocation of a reference also rename the entries that match it.
func (tr *Tracer) linkNames() {
	built := map[imageList][]*scan.Site{}
	for key, site := range tr.builtSites {
		built[key.list] = append(built[key.list], site)
	}
	groups := map[string]*nameGroup{}
	for _, t := range tr.installs {
		flow := nameFlow{groups, map[string][]*scan.Site{}, map[string][]scan.Span{}, map[string]bool{}}
		for _, o := range t.origins {
			if o.fetched {
				flow.fetched[o.site.WrittenName()] = true
			} else if o.entry == nil {
				flow.add(o.site, scan.NameIn(o.site.Span))
			}
		}
		for _, k := range t.tree {
			flow.apply(t, k.entries, built[imageList{path: k.path, parent: k.root, key: k.root.KeyFold("images")}])
		}
		if t.deployment != nil {
			flow.apply(t, t.deployment.entries, built[t.deployment.images])
		}
	}
	for _, group := range groups {
		tr.link(group)
	}
}

// add notes what gives images a name. field holds that name, unless only an entry's own name does.
func (f nameFlow) add(site *scan.Site, field scan.Span) {
	name := site.WrittenName()
	switch {
	case !site.IsSkipped():
		f.sites[name] = append(f.sites[name], site)
	case site.Skip.Kind == scan.NotPulled && field.Node != nil:
		f.fields[name] = append(f.fields[name], field)
	}
}

// group returns that of a name which reaches this point, or nil if nothing in the inputs gives an image that name.
func (f nameFlow) group(name string) *nameGroup {
	if f.fetched[name] || f.sites[name] == nil && f.fields[name] == nil {
		return nil
	}
	if f.groups[name] == nil {
		f.groups[name] = &nameGroup{matched: map[*scan.Site]bool{}, entries: map[*entry]*install{}}
	}
	group := f.groups[name]
	group.fields = append(group.fields, f.fields[name]...)
	for _, site := range f.sites[name] {
		group.matched[site] = true
	}
	return group
}

// apply passes the entries of one list, and then those that the pins of its built images will add.
func (f nameFlow) apply(t *install, entries []*entry, built []*scan.Site) {
	for _, e := range entries {
		if t.tracer.isFetched(e.list.path) && e.NewName != "" {
			f.fetched[e.NewName] = true
		}
		if e.list.parent == nil || !t.tracer.isEditable(e.list.path) {
			continue
		}
		if group := f.group(e.matchedName().Text()); group != nil {
			group.entries[e] = t
		}
		switch site := t.tracer.siteOf(e, t); {
		case site != nil:
			f.add(site, e.newName())
		case e.NewName != "":
			f.fields[e.NewName] = append(f.fields[e.NewName], e.newName())
		}
	}
	for _, site := range built {
		if group := f.group(site.WrittenName()); group != nil {
			group.listed = append(group.listed, site)
		}
	}
	for _, site := range built {
		f.add(site, scan.Span{})
	}
}

func (tr *Tracer) link(group *nameGroup) {
	if len(group.matched) == 0 {
		return // each entry can take a newName of its own
	}
	for e, t := range group.entries {
		group.fields = append(group.fields, e.matchedName())
		if e.NewName == e.matchedName().Text() { // as kustomize edit writes it
			group.fields = append(group.fields, e.newName())
		}
		if site := tr.siteOf(e, t); site != nil && e.NewName == "" {
			site.NameAt(e.matchedName())
		}
	}
	for _, site := range group.listed {
		if list, ok := site.Pinner.(imageList); ok {
			list.renamed = true
			site.PinWith(list)
		}
	}
	distinct := map[scan.Span]bool{}
	for _, field := range group.fields {
		distinct[field] = true
	}
	for site := range group.matched {
		site.AlsoNameAt(slices.Collect(maps.Keys(distinct))...)
	}
}

// siteOf returns the site of an entry of an install, or nil.
func (tr *Tracer) siteOf(e *entry, t *install) *scan.Site {
	if o := tr.byMarker[e.marker]; o != nil {
		return o.site
	}
	for _, site := range tr.settingsSites(t) {
		if e.holds(site) {
			return site
		}
	}
	return nil
}

func (e *entry) holds(site *scan.Site) bool {
	node := site.Span.Node
	return node != nil && e.node.File() == node.File() && e.node.Resolved().Holds(node)
}

// matchedName returns the place of the name that an entry matches, without a version or the marks of a pattern.
func (e *entry) matchedName() scan.Span {
	span := scan.Whole(e.node.GetFold("name"))
	if e.list.asText {
		span = scan.Whole(e.node)
	}
	text, _, _ := strings.Cut(span.Text(), "=")
	span.To = len(strings.TrimSuffix(text, "$"))
	if strings.HasPrefix(text, "~?") {
		span.From = len("~?")
	}
	return scan.NameIn(span)
}

// newName returns the place of the name that an entry gives. It has no node if the entry gives none.
func (e *entry) newName() scan.Span {
	span := scan.Whole(e.node.GetFold("newName"))
	if e.list.asText && e.NewName != "" {
		span = scan.Whole(e.node)
		span.From = strings.IndexByte(span.Text(), '=') + 1
	}
	return scan.NameIn(span)
}
