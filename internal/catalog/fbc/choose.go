package fbc

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
)

// Filter says what is asked of a catalog.
type Filter struct {
	Wants         []Want
	Subscriptions []Subscription
	// Defaults gives packages another default channel.
	Defaults map[string]string
	// SkipRequirements takes all that its bundles require as met.
	SkipRequirements bool
	// Unfiltered says that the cluster sees all of the catalog, so OLM may meet a requirement with any of its bundles.
	Unfiltered bool
}

// Selection is a part of a catalog. Fill in the exported fields, and call [Choose].
type Selection struct {
	// Source names the catalog in messages.
	Source  string
	Catalog *Catalog
	Filter
	// Namespaces are those of its CatalogSources. With none, it is yet to be put where it is needed.
	Namespaces []string
	// Earlier is what was mirrored before. The selection keeps those channels, and a path from each version.
	Earlier []resolve.Channel
	// Droppable was mirrored before too. A channel of it joins Earlier only if a Subscription may still follow it.
	Droppable []resolve.Channel

	wanted      map[*Channel][]*Entry
	subscribed  map[*Channel]bool
	scopes      map[*Package][]Scope
	requiredBy  map[*Channel][]string
	switched    map[*Channel][]release   // that subscriptions bring from other channels
	reasons     map[*Bundle]string       // empty for what was asked for
	subchannels map[*Channel]*subchannel // made when they are needed
}

// Choice is a chosen bundle.
type Choice struct {
	*Bundle
	// Reason says why it was added. It is empty if it was asked for.
	Reason string
}

// Choose fills the selections, which one cluster will have together, so that a requirement may be met by any
// of them. Requirements that name one of installed are taken as met.
func Choose(selections []*Selection, installed []string) (problems scan.Problems) {
	for _, s := range selections {
		s.wanted = map[*Channel][]*Entry{}
		s.subscribed = map[*Channel]bool{}
		s.scopes = map[*Package][]Scope{}
		s.requiredBy = map[*Channel][]string{}
		s.switched = map[*Channel][]release{}
		s.reasons = map[*Bundle]string{}
		s.subchannels = map[*Channel]*subchannel{}
		for _, want := range s.Wants {
			problems = append(problems, s.take(want)...)
		}
		for _, subscription := range s.Subscriptions {
			if err := s.subscribe(subscription); err != nil {
				problems = append(problems, s.problem("", "%v", err))
			}
		}
	}
	r := &resolver{selections: selections, installed: installed, followed: map[install]bool{}}
	r.follow()
	for _, s := range selections {
		s.keepChannelSwitches()
	}
	// What is kept may require a package that has a history of its own.
	for again := true; again; {
		for _, s := range selections {
			r.keepChosen(s)
			problems = append(problems, s.keepEarlier()...)
		}
		r.follow()
		again = slices.ContainsFunc(selections, func(s *Selection) bool { return len(r.staying(s)) > 0 })
	}
	for _, s := range selections {
		problems = append(problems, s.missingUpgradePaths()...)
	}
	return append(problems, r.unmet()...)
}

func (s *Selection) problem(fix, format string, args ...any) scan.Problem {
	return scan.Problem{File: s.Source, Cause: fmt.Sprintf(format, args...), Fix: fix}
}

func (s *Selection) take(want Want) (problems scan.Problems) {
	names := []string{want.Package}
	if want.Package == All {
		names = slices.Sorted(maps.Keys(s.Catalog.Packages))
	}
	for _, name := range names {
		p, err := s.Catalog.Lookup(name)
		var entries map[*Channel][]*Entry
		if err == nil && (want.Package != All || want.Channel == "" || want.Channel == All ||
			p.Channels[want.Channel] != nil) {
			entries, err = want.entries(p)
		}
		if err != nil {
			problems = append(problems, s.problem("", "%v", err).With(advice.RunPackages.To("see what it has", "")))
		}
		for channel, entries := range entries {
			s.installIn(s.ownScope(), p)
			s.add(channel, "", entries...)
		}
	}
	return problems
}

func (s *Selection) add(channel *Channel, reason string, entries ...*Entry) {
	s.wanted[channel] = append(s.wanted[channel], entries...)
	delete(s.subchannels, channel)
	for _, e := range entries {
		if _, known := s.reasons[e.Bundle]; !known {
			s.reasons[e.Bundle] = reason
		}
	}
}

// earlier returns the releases of a channel that were mirrored before, oldest first.
func (s *Selection) earlier(channel *Channel) (releases []release) {
	for _, old := range s.Earlier {
		if old.Package != channel.Package.Name || old.Name != channel.Name {
			continue
		}
		for name, text := range old.Versions {
			version, _ := semver.Parse(text) // without it, only a skipRange is lost
			releases = append(releases, release{name, version})
		}
	}
	slices.SortFunc(releases, func(a, b release) int {
		return cmp.Or(a.version.Compare(b.version), cmp.Compare(a.name, b.name))
	})
	return releases
}

// keepChosen moves the droppable channels that stay to Earlier.
func (r *resolver) keepChosen(s *Selection) {
	staying := resolve.Catalog{Channels: r.staying(s)}
	if len(staying.Channels) > 0 {
		s.Earlier = slices.Concat(s.Earlier, staying.Channels)
		s.Droppable = slices.DeleteFunc(slices.Clone(s.Droppable), staying.Has)
		clear(s.subchannels) // they were made without this history
	}
}

// staying returns the droppable channels that are still needed.
func (r *resolver) staying(s *Selection) []resolve.Channel {
	return slices.DeleteFunc(slices.Clone(s.Droppable), func(old resolve.Channel) bool {
		return !s.stays(old) && !WasRequired(r.selections, r.installed, old)
	})
}

// WasRequired reports whether OLM may have subscribed to a channel for a package that is chosen. That Subscription
// outlives the requirement, and OLM upgrades nothing in its namespace if the catalog drops the channel.
func WasRequired(selections []*Selection, installed []string, old resolve.Channel) bool {
	if slices.Contains(installed, old.Package) {
		return false
	}
	for _, s := range selections {
		for _, name := range old.RequiredBy {
			if p := s.Catalog.Packages[name]; p != nil && s.DefaultChannel(p) != "" {
				return true
			}
		}
	}
	return false
}

// stays reports whether a droppable channel is still needed. Another channel of a chosen package
// is, unless the user names the channels: the publisher may have changed the default under a subscription.
func (s *Selection) stays(old resolve.Channel) bool {
	named := slices.ContainsFunc(s.Wants, func(w Want) bool { return w.Package == old.Package && w.Channel != "" }) ||
		slices.ContainsFunc(s.Subscriptions, func(own Subscription) bool {
			return own.Package == old.Package && len(own.Channels) > 0
		})
	for channel := range s.wanted {
		if channel.Package.Name == old.Package && (channel.Name == old.Name || !named) {
			return true
		}
	}
	return false
}

// keepEarlier keeps each channel that was mirrored before from vanishing, or from going back to an older head.
func (s *Selection) keepEarlier() (problems scan.Problems) {
	for _, old := range s.Earlier {
		p, err := s.Catalog.Lookup(old.Package)
		if err != nil && s.Catalog.Packages[old.Package] != nil {
			problems = append(problems, s.problem("", "%v", err))
			continue
		}
		if err != nil || p.Channels[old.Name] == nil {
			problems = append(problems, s.problem("",
				"channel %s of %s was mirrored before, but the catalog no longer offers it", old.Name, old.Package).AsWarning())
			continue
		}
		channel := p.Channels[old.Name]
		var entries []*Entry
		for _, r := range s.earlier(channel) {
			if e := channel.byName[r.name]; e != nil {
				entries = append(entries, e)
			}
		}
		if len(entries) == 0 {
			if head, err := channel.Head(); err == nil && len(s.wanted[channel]) == 0 {
				s.add(channel, "the versions that were mirrored before are withdrawn", head)
			}
		} else if top := channel.top(append(entries, s.wanted[channel]...)); !slices.Contains(s.wanted[channel], top) {
			reason := "it was mirrored before"
			if len(old.RequiredBy) > 0 {
				reason += ", and OLM may have subscribed to it for " + strings.Join(old.RequiredBy, ", ")
			}
			s.add(channel, reason, top)
		}
	}
	return problems
}

// channels returns the chosen part of each channel, in order of package and name.
func (s *Selection) channels() []*subchannel {
	var subchannels []*subchannel
	for channel, wanted := range s.wanted {
		if s.subchannels[channel] == nil {
			s.subchannels[channel] = channel.subchannel(wanted, s.earlier(channel))
		}
		subchannels = append(subchannels, s.subchannels[channel])
	}
	slices.SortFunc(subchannels, func(a, b *subchannel) int {
		return cmp.Or(cmp.Compare(a.Package.Name, b.Package.Name), cmp.Compare(a.Name, b.Name))
	})
	return subchannels
}

// Bundles returns the chosen bundles, in order of package, channel and version.
func (s *Selection) Bundles() (choices []Choice) {
	seen := map[*Bundle]bool{}
	for _, c := range s.channels() {
		for _, e := range slices.Backward(c.NewestFirst()) {
			reason, known := s.reasons[e.Bundle]
			if !known {
				reason = "it is on the upgrade path to " + c.head.Name
			}
			if !seen[e.Bundle] {
				seen[e.Bundle] = true
				choices = append(choices, Choice{e.Bundle, reason})
			}
		}
	}
	return choices
}

// Asked reports whether a bundle was requested, and not added for another one.
func (s *Selection) Asked(b *Bundle) bool {
	reason, wanted := s.reasons[b]
	return wanted && reason == ""
}

// missingUpgradePaths reports the versions from which the publisher offers no upgrade path to the chosen head.
func (s *Selection) missingUpgradePaths() (problems scan.Problems) {
	for _, c := range s.channels() {
		for _, e := range c.entriesWithoutPath {
			problems = append(problems, s.problem("",
				"%s is left out of channel %s, since no upgrade leads from it to %s", e.Name, c.Name, c.head.Name).AsWarning())
		}
		for _, old := range c.releasesWithoutPath {
			p := s.problem("choose a version that it upgrades to",
				"%s was mirrored before, and in channel %s no upgrade leads from it to %s", old.name, c.Name, c.head.Name)
			p.Warning = old.name != s.newestEarlier(c.Channel).name
			if p.Warning {
				p.Fix = "upgrade each cluster that still runs it before you apply this catalog"
			} else {
				p.Fix += ", or prune the operator in one run and ask for it again in the next"
			}
			problems = append(problems, p)
		}
	}
	return problems
}

func (s *Selection) newestEarlier(channel *Channel) release {
	releases := s.earlier(channel)
	return releases[len(releases)-1]
}

// Abandoned returns the newest earlier bundle of each channel that the catalog still has and
// the selection would leave with no upgrade path.
func (s *Selection) Abandoned() (names []string) {
	s.channels()
	for _, old := range s.Earlier {
		p := s.Catalog.Packages[old.Package]
		if p == nil || p.Channels[old.Name] == nil || len(old.Versions) == 0 {
			continue
		}
		newest := s.newestEarlier(p.Channels[old.Name])
		c := s.subchannels[p.Channels[old.Name]]
		if c == nil || slices.ContainsFunc(c.releasesWithoutPath, func(r release) bool { return r.name == newest.name }) {
			names = append(names, newest.name)
		}
	}
	return names
}

// Record returns the chosen channels, as a lock keeps them.
func (s *Selection) Record() (channels []resolve.Channel) {
	for _, c := range s.channels() {
		record := resolve.Channel{
			Package: c.Package.Name, Name: c.Name, Default: c.Name == s.DefaultChannel(c.Package),
			Subscribed: s.subscribed[c.Package.Channels[c.Name]], Versions: map[string]string{},
			RequiredBy: slices.Sorted(slices.Values(s.requiredBy[c.Package.Channels[c.Name]])),
		}
		// In this channel's history, they keep their path when their own channel is pruned.
		for _, old := range s.switched[c.Package.Channels[c.Name]] {
			record.Versions[old.name] = old.version.String()
		}
		for _, e := range c.Entries {
			record.Asked = record.Asked || s.Asked(e.Bundle)
			record.Versions[e.Name] = e.Bundle.Version.String()
			record.Offers = append(record.Offers, e.Name)
			record.Replaces = append(record.Replaces, e.older()...)
			record.SkipRanges = append(record.SkipRanges, e.SkipRange)
		}
		outsideChannel := func(texts []string) []string {
			slices.Sort(texts)
			return slices.DeleteFunc(slices.Compact(texts), func(text string) bool {
				return text == "" || c.byName[text] != nil
			})
		}
		slices.Sort(record.Offers)
		record.Replaces = outsideChannel(record.Replaces)
		record.SkipRanges = outsideChannel(record.SkipRanges)
		channels = append(channels, record)
	}
	return channels
}

// DefaultChannel returns that of a package in the selection: the one that was asked for, the
// publisher's, or else the first that is left.
func (s *Selection) DefaultChannel(p *Package) string {
	for _, channel := range append([]*Channel{p.Channels[s.Defaults[p.Name]]}, p.SortedChannels()...) {
		if len(s.wanted[channel]) > 0 {
			return channel.Name
		}
	}
	return ""
}
