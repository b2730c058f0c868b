package kustomize

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// trace follows the references of one install through its marked build.
func (tr *Tracer) trace(t *install, built *scannedBuild) error {
	origins := slices.Concat(t.origins, tr.correctSettingsSites(t))
	entries := t.allEntries()
	for _, o := range origins {
		o.keepSpelling(entries)
	}
	if t.role == external {
		return nil
	}
	if built == nil || built.err != nil {
		return t.traceUnbuilt(origins, built)
	}
	for _, o := range origins {
		o.built = cmp.Or(o.built, t)
		if t.incomplete() && t.mayReachUnread(o) {
			o.neededBy(t.role)
		}
	}
	known := tr.matchMarkers(t, origins, built)
	if t.role == externalOwner {
		return nil
	}
	maps.Copy(known, tr.addVariableSites(t, built))
	if t.has(copiesValues) && hasBrokenMarker(built.objects) {
		built = t.plainBuild(tr.ctx)
		if built.err != nil {
			return built.err
		}
	}
	tr.addUnmarkedImages(t, built.Sites, known)
	return built.Problems.Err()
}

// traceUnbuilt takes the references of an install that was not built as they are written.
func (t *install) traceUnbuilt(origins []*origin, built *scannedBuild) error {
	if built != nil && t.role == possible {
		return built.err // it does not build on its own, so nobody installs it
	}
	replacing := keep(t.allEntries(), (*entry).setsVersion)
	for _, o := range origins {
		o.built = cmp.Or(o.built, t)
		if o.entry != nil || !slices.ContainsFunc(replacing, o.replacedBy) {
			o.neededBy(t.role)
		}
	}
	if built != nil {
		return built.err
	}
	if t.yieldsClaims() {
		return t.plainBuild(t.tracer.ctx).err
	}
	return nil
}

func (o *origin) replacedBy(e *entry) bool {
	return o.site.Role == scan.Container && e.mayMatch(o.site.Text)
}

// keepSpelling keeps a pin from changing what an entry matches on.
func (o *origin) keepSpelling(entries []*entry) {
	for _, e := range entries {
		if o.entry == nil && e.mayMatch(o.site.Text) {
			_, version := scan.SplitName(e.Name)
			o.site.KeepSpelling(version != "" || !e.setsVersion())
		}
	}
}

// matchMarkers finds the origin of each marked image of a build, and returns all the images that are accounted for.
func (tr *Tracer) matchMarkers(t *install, origins []*origin, built *scannedBuild) map[string]bool {
	known := map[string]bool{}
	seen := map[*origin]bool{}
	unmarked := map[string]bool{}
	reachable := sync.OnceValue(func() map[string]bool { return reachableImages(built.objects) })
	for _, site := range built.Sites {
		text, marker, _ := strings.Cut(site.Text, "@")
		o := tr.byMarker[marker[:min(len(marker), markerLength)]]
		if o == nil {
			unmarked[site.Text] = true
			continue
		}
		seen[o] = true
		digest := strings.TrimPrefix(o.site.Text, withoutDigest(o.site.Text))
		known[text+digest] = true
		switch {
		case site.Skip.Kind == scan.NeverPulled:
			if o.site.Skip.Kind == scan.NeverPulled { // it keeps its own reason
				o.neededBy(t.role)
			}
		case text == withoutDigest(o.site.Text):
			if o.site.Skip.Kind == scan.NeverPulled { // a patch has changed the policy
				o.site.Unskip()
			}
			if !o.fetched || !tr.carry(t, o, site, reachable()) {
				o.neededBy(t.role)
			}
			o.site.RaiseCertainty(site.Certainty)
			o.site.LaunchAs(site)
		case t.role == certain, t.role == possible && (o.need == certain || o.entry != nil || hasVersion(site)):
			tr.addBuiltSite(t, builtImage{text + digest, entryRule, scan.Sure}, o).LaunchAs(site)
		}
	}
	// The scan of the build does not show variables, nor markers in places that no rule covers.
	for _, o := range origins {
		text := o.site.Text
		switch {
		case o.marker == "":
			if unmarked[text] || bytes.Contains(built.objects, []byte(text)) {
				o.neededBy(t.role)
				if o.site.IsSkipped() && !o.site.IsUnknown() && t.variables != nil && strings.Contains(text, "/") {
					o.site.SkipAs(scan.UnknownImage, o.site.Skip.Why)
				}
			}
		case !seen[o] && bytes.Contains(built.objects, []byte(path.Base(withoutDigest(text))+"@"+o.marker)):
			o.neededBy(t.role)
			known[text] = true
		}
	}
	return known
}

// neededBy notes that an install yields the reference unchanged.
func (o *origin) neededBy(r role) {
	switch {
	case r != possible || o.entry != nil && !o.site.IsSkipped():
		o.need = certain
	case o.need != certain && hasVersion(o.site):
		o.need = possible
	}
}

// hasVersion tells a real image from a placeholder, which as a rule has no tag, or latest.
func hasVersion(site *scan.Site) bool {
	return !site.IsSkipped() && (site.Ref.Tag != "" && site.Ref.Tag != "latest" || site.Ref.Pinned())
}

// skipIfReplaced skips a reference that no install yields.
func (o *origin) skipIfReplaced() {
	switch {
	case o.built == nil || o.need == certain:
	case o.need == possible:
		o.site.LowerCertainty(scan.Likely) // it may still be a placeholder
	case o.carriedAt.File != "":
		o.site.SkipAs(scan.NotPulled, "it is listed at "+o.carriedAt.String()+", which can carry its pin")
	case o.entry != nil:
		o.site.SkipAs(scan.NotPulled, "it decides no image in "+o.built.label)
	default:
		o.site.SkipAs(scan.NotPulled, o.built.label+" replaces it")
	}
}

// linkPins makes a pin also update each entry that matches on its digest.
func (tr *Tracer) linkPins() {
	for _, t := range tr.installs {
		for _, e := range t.allEntries() {
			name := e.node.GetFold("name")
			if digestOf(name.Text()) == "" || e.list.parent == nil || !tr.isEditable(e.list.path) {
				continue
			}
			for _, o := range t.origins {
				if o.entry == nil && o.site.CommentTag != "" && digestOf(o.site.Text) == digestOf(e.Name) {
					o.linkEntry(name)
				}
			}
		}
	}
}

func (o *origin) linkEntry(name *document.Node) {
	if o.site.Pinner == nil {
		o.site.PinWith(&linkedPin{})
	}
	if linked, ok := o.site.Pinner.(*linkedPin); ok && !slices.Contains(linked.names, name) {
		linked.names = append(linked.names, name)
	}
}
