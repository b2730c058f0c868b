// Package content holds the one record of a thing to mirror. Every source of such things yields it.
package content

import (
	"slices"

	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Item is something to copy, with its kind and what needs it.
type Item struct {
	resolve.Image
	resolve.Details
	// TagAllowed says that the user means it to be pulled by tag.
	TagAllowed bool
}

// New returns an item that one thing needs.
func New(image resolve.Image, kind resolve.Kind, need resolve.Need) Item {
	return Item{Image: image, Details: resolve.Details{Kind: kind, NeededBy: []resolve.Need{need}}}
}

// At returns an item as a target wants it, which may be nil. A target with only a tag makes a second item.
func (i Item) At(target *resolve.Target) []Item {
	if target == nil {
		return []Item{i}
	}
	i.Only = target.Only
	i.TargetPath = target.Path
	if target.Tag == "" {
		return []Item{i}
	}
	tagged := i
	tagged.Image = resolve.Image{Ref: i.Ref, OwnTag: true, Only: i.Only}
	tagged.Ref.Tag = target.Tag
	if target.Path != "" { // that repository may hold other images under the source's tag
		return []Item{tagged}
	}
	tagged.NeededBy = slices.Clone(i.NeededBy)
	return []Item{i, tagged}
}

// Images returns the images of items, sorted and each once.
func Images(items []Item) []resolve.Image {
	images := make([]resolve.Image, len(items))
	for i, item := range items {
		images[i] = item.Image
	}
	return resolve.Distinct(images)
}

// ByDigest joins the details of the items that are the same image, under whichever tag.
func ByDigest(items []Item) map[ref.Ref]resolve.Details {
	joined := map[ref.Ref]resolve.Details{}
	needs := map[ref.Ref][]resolve.Need{}
	for _, item := range items {
		key := item.Ref.ByDigest()
		needs[key] = append(needs[key], item.NeededBy...)
		item.NeededBy = nil
		joined[key] = joined[key].Update(item.Details)
	}
	for key, details := range joined {
		details.NeededBy = slices.Clip(resolve.SortNeeds(needs[key]))
		joined[key] = details
	}
	return joined
}
