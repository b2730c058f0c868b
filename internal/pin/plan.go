package pin

import (
	"cmp"

	"github.com/pinmirror/pinmirror/internal/content"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/files/atomicfile"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Plan is the proved result of pinning, in memory.
type Plan struct {
	// Changes are the files that differ, by name.
	Changes []document.Change
	// Pins are those that the changes make.
	Pins []scan.Pin
	// Related counts the entries that are added to relatedImages.
	Related int
	// Problems are those of the scan, the look-ups and the edits.
	Problems scan.Problems

	resolution     *resolution
	relatedUpdates map[*scan.Site]ref.Ref
}

// Items returns what each site pulls once the plan is written.
func (p *Plan) Items() []content.Item {
	rewritten := p.rewritten()
	places := map[*scan.Site]ref.Repo{}
	for _, pin := range p.Pins {
		places[pin.Site] = pin.Repo
	}
	var items []content.Item
	for _, site := range p.resolution.found.Sites {
		if image, known := p.resolution.imageOf(site, rewritten[site]); known {
			item := content.New(image, cmp.Or(site.Kind, resolve.KindImage), resolve.Need{File: site.File, Line: site.Line})
			item.TagAllowed = site.TagAllowed
			item.URL = site.URL
			if place := cmp.Or(places[site], site.Asked()); place != site.Ref.Repo {
				item.NeededBy[0].RelocatedTo = place
			}
			items = append(items, item.At(site.Target)...)
		}
	}
	return items
}

// TagConflicts returns a failure for each tag that has two digests once the plan is written.
func (p *Plan) TagConflicts() scan.Problems {
	rewritten := p.rewritten()
	return p.resolution.found.TagConflicts(func(site *scan.Site) ref.Ref {
		return cmp.Or(rewritten[site], site.Tracked())
	})
}

func (p *Plan) rewritten() map[*scan.Site]ref.Ref {
	rewritten := map[*scan.Site]ref.Ref{}
	for _, pin := range p.Pins {
		if pin.Moves() || !pin.Relocates() {
			rewritten[pin.Site] = p.ImageOf(pin)
		}
	}
	return rewritten
}

// ImageOf returns the image that one of Pins writes.
func (p *Plan) ImageOf(pin scan.Pin) ref.Ref { return cmp.Or(p.relatedUpdates[pin.Site], pin.Ref()) }

// WriteLock records the plan's images in a lock, and writes it.
func (p *Plan) WriteLock(name string, lock *resolve.Lock) error {
	items := p.Items()
	lock.Record(content.Images(items)...)
	for image, details := range content.ByDigest(items) {
		if details.Kind.IsFetched() {
			lock.Describe(image, resolve.Details{Kind: details.Kind, URL: details.URL})
		}
	}
	lock.Remotes = resolve.MergeRemotes(lock.Remotes, p.resolution.found.Remotes)
	data, err := lock.Marshal()
	if err != nil {
		return err
	}
	return atomicfile.Write(name, data)
}
