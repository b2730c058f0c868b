package workflow

import (
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Changes are what a run has changed since the last one.
type Changes struct {
	Operators       []OperatorChange `json:"operators"`
	ReleasesAdded   []ReleaseChange  `json:"releasesAdded,omitempty"`
	ReleasesDropped []ReleaseChange  `json:"releasesDropped,omitempty"`
	// Added and Dropped are images by digest.
	Added     []ref.Ref  `json:"imagesAdded"`
	Dropped   []ref.Ref  `json:"imagesDropped"`
	MovedTags []MovedTag `json:"tagsMoved"`
	Rules     int        `json:"rulesAdded"`
	// Drains says that nodes drain when the cluster gets these changes.
	Drains bool `json:"drainsNodes"`
}

// OperatorChange is a channel with another head. From is empty for a new channel, and To for one that is dropped.
type OperatorChange struct {
	Package string `json:"package"`
	Channel string `json:"channel"`
	From    string `json:"from,omitempty"`
	To      string `json:"to,omitempty"`
}

// MovedTag is a tag that now means another digest.
type MovedTag struct {
	Tag  ref.Ref       `json:"tag"`
	From digest.Digest `json:"from"`
	To   digest.Digest `json:"to"`
}

// changesSince compares what arrived with what was there. It returns nil for a first run.
// dropFrom holds what the run gives up unless it has arrived again.
func changesSince(before, arrived, dropFrom *resolve.Lock) *Changes {
	if len(before.Images) == 0 {
		return nil
	}
	c := &Changes{Operators: []OperatorChange{}, MovedTags: []MovedTag{}}
	c.Added = imagesNotIn(before, arrived)
	c.Dropped = imagesNotIn(arrived, dropFrom)
	c.ReleasesAdded = releasesAmong(c.Added, arrived)
	c.ReleasesDropped = releasesAmong(c.Dropped, dropFrom)

	known := map[ref.Ref]bool{}
	meant := map[ref.Ref]resolve.Image{}
	for _, image := range before.Images {
		known[image.Ref] = true
		if image.Ref.Tag != "" && !meant[image.Ref.ByTag()].ByTag {
			meant[image.Ref.ByTag()] = image
		}
	}
	for _, image := range arrived.Images {
		old, had := meant[image.Ref.Repo.Tagged(image.Ref.Tag)]
		if had && old.Ref != image.Ref && (!known[image.Ref] || old.ByTag && image.ByTag) {
			c.MovedTags = append(c.MovedTags, MovedTag{image.Ref.ByTag(), old.Ref.Digest, image.Ref.Digest})
		}
	}

	for _, now := range arrived.Catalogs {
		for _, channel := range now.Channels {
			c.addOperator(channel, headOf(before.Catalog(now.Name), channel), headOf(now, channel))
		}
	}
	for _, old := range dropFrom.Catalogs {
		for _, channel := range old.Channels {
			if !arrived.Catalog(old.Name).Has(channel) {
				c.addOperator(channel, headOf(old, channel), "")
			}
		}
	}
	return c
}

func (c *Changes) addOperator(channel resolve.Channel, from, to string) {
	change := OperatorChange{channel.Package, channel.Name, from, to}
	if from != to && !slices.Contains(c.Operators, change) {
		c.Operators = append(c.Operators, change)
	}
}

// headOf returns the newest version that a catalog has of a channel, or "".
func headOf(c resolve.Catalog, channel resolve.Channel) string {
	for _, own := range c.Channels {
		if own.Package == channel.Package && own.Name == channel.Name {
			bundle, _ := own.Newest()
			return own.Versions[bundle]
		}
	}
	return ""
}

// newRepositories counts those that a lock pulls from by digest and by tag, and that an earlier one did not.
func newRepositories(before, now *resolve.Lock) (byDigest, byTag int) {
	pulled, pulledByTag := map[ref.Repo]bool{}, map[ref.Repo]bool{}
	add := func(lock *resolve.Lock) {
		for _, image := range lock.Pulled(lock.Images) {
			pulled[image.Ref.Repo] = true
			if image.ByTag {
				pulledByTag[image.Ref.Repo] = true
			}
		}
	}
	add(before)
	byDigest, byTag = len(pulled), len(pulledByTag)
	add(now)
	return len(pulled) - byDigest, len(pulledByTag) - byTag
}

// imagesNotIn returns the images of a lock that another lacks.
func imagesNotIn(other, lock *resolve.Lock) []ref.Ref {
	seen := map[ref.Ref]bool{}
	for _, image := range other.Images {
		seen[image.Ref.ByDigest()] = true
	}
	images := []ref.Ref{}
	for _, image := range lock.Images {
		if r := image.Ref.ByDigest(); !seen[r] {
			seen[r] = true
			images = append(images, r)
		}
	}
	return images
}
