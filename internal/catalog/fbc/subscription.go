package fbc

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/pinmirror/pinmirror/resolve"
)

// Subscription is what a Subscription or a ClusterExtension asks of a package.
// It takes the bundles that OLM may install, and the upgrade path from those to the head.
type Subscription struct {
	Package string
	Scope
	// Channels may be empty, and then OLM chooses one.
	Channels []string
	// StartingCSV names the bundle that is installed first.
	StartingCSV string
	// Versions is the range of a ClusterExtension. Nil is any version.
	Versions *semver.Constraints
	// Extension marks a ClusterExtension. OLM v1 goes by the highest version, and ignores the default channel.
	Extension bool
}

// Check reports why a catalog cannot serve the subscription.
func (s Subscription) Check(c *Catalog) error {
	_, err := s.entries(c)
	return err
}

// entries returns what the subscription takes of a catalog, by channel.
func (s Subscription) entries(c *Catalog) (map[*Channel][]*Entry, error) {
	p, err := c.Lookup(s.Package)
	if err != nil {
		return nil, err
	}
	channels := slices.DeleteFunc(p.SortedChannels(), func(c *Channel) bool { return !s.follows(c.Name) })
	if len(channels) == 0 {
		return nil, s.noChannel(channelNames(p.SortedChannels()))
	}
	taken := map[*Channel][]*Entry{}
	for _, channel := range channels {
		for _, e := range channel.NewestFirst() {
			if s.accepts(e.Name, rangeVersion(e.Bundle)) {
				taken[channel] = append(taken[channel], e)
			}
		}
	}
	if len(taken) == 0 {
		return nil, s.noVersion(channelNames(channels))
	}
	if len(s.Channels) == 0 {
		chosen := s.chooseChannel(channels, taken)
		taken = map[*Channel][]*Entry{chosen: taken[chosen]}
	}
	for channel, accepted := range taken {
		head, err := channel.Head()
		if err != nil {
			return nil, err
		}
		taken[channel] = append(s.starts(accepted), head)
	}
	return taken, nil
}

func (s Subscription) follows(channel string) bool {
	return len(s.Channels) == 0 || slices.Contains(s.Channels, channel)
}

func (s Subscription) accepts(bundle string, version *semver.Version) bool {
	return (s.StartingCSV == "" || s.StartingCSV == bundle) && (s.Versions == nil || s.Versions.Check(version))
}

// chooseChannel returns the one that OLM installs from. Channels has the default one first.
func (s Subscription) chooseChannel(channels []*Channel, accepted map[*Channel][]*Entry) *Channel {
	channels = slices.DeleteFunc(channels, func(c *Channel) bool { return accepted[c] == nil })
	if !s.Extension {
		return channels[0]
	}
	return slices.MaxFunc(channels, func(a, b *Channel) int { return compareEntries(accepted[a][0], accepted[b][0]) })
}

// starts returns those of a channel's accepted entries, newest first, that are needed beside its head.
func (s Subscription) starts(accepted []*Entry) []*Entry {
	switch {
	case s.StartingCSV != "" || s.Versions != nil:
		return accepted
	case s.Extension:
		return accepted[:1]
	}
	return nil
}

// CheckBuilt reports why a catalog that was built for a mirror cannot serve the subscription.
func (s Subscription) CheckBuilt(c resolve.Catalog) error {
	offered := c.Offered(s.Package)
	if len(offered) == 0 {
		return fmt.Errorf("it has no package %q", s.Package)
	}
	names := slices.Sorted(maps.Keys(offered))
	followed := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !s.follows(name) })
	if len(followed) == 0 {
		return s.noChannel(strings.Join(names, ", "))
	}
	for _, channel := range followed {
		for bundle, version := range offered[channel] {
			if s.accepts(bundle, rangeVersion(&Bundle{Version: version})) {
				return nil
			}
		}
	}
	return s.noVersion(strings.Join(followed, ", "))
}

func (s Subscription) noChannel(has string) error {
	return fmt.Errorf("%s has no channel %q, only %s", s.Package, strings.Join(s.Channels, ", "), has)
}

func (s Subscription) noVersion(channels string) error {
	if s.StartingCSV != "" {
		return fmt.Errorf("%s has no bundle %s in the channel %s", s.Package, s.StartingCSV, channels)
	}
	return fmt.Errorf("%s has no version %s in the channel %s", s.Package, s.Versions, channels)
}

// subscribe takes what a subscription asks for.
func (s *Selection) subscribe(subscription Subscription) error {
	taken, err := subscription.entries(s.Catalog)
	for channel, entries := range taken {
		s.subscribed[channel] = true
		s.installIn(subscription.Scope, channel.Package)
		s.add(channel, "", entries...)
	}
	return err
}

// keepChannelSwitches keeps an upgrade path into each subscribed channel, from those that subscriptions have left.
func (s *Selection) keepChannelSwitches() {
	for _, old := range slices.Concat(s.Earlier, s.Droppable) {
		p := s.Catalog.Packages[old.Package]
		if p == nil || len(s.wanted[p.Channels[old.Name]]) > 0 || len(old.Versions) == 0 {
			continue
		}
		name, version := old.Newest()
		installed := release{name, version}
		for _, channel := range p.SortedChannels() {
			if !s.subscribed[channel] {
				continue
			}
			if step := channel.routesTo(s.wanted[channel]).stepFrom(installed); step != nil {
				s.switched[channel] = append(s.switched[channel], installed)
				s.add(channel, fmt.Sprintf("it leads on from %s in channel %s", name, old.Name), step)
			}
		}
	}
}
