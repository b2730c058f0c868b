package fbc

import (
	"fmt"
	"slices"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// resolver follows requirements through selections.
type resolver struct {
	selections []*Selection
	installed  []string
	followed   map[*Bundle]bool
	// providers holds the bundles that OLM can install and that meet a requirement, by its text. Any change empties it.
	providers map[string][]*Bundle
}

func (s *Selection) requires(b *Bundle) []requirement {
	if s.SkipRequirements {
		return nil
	}
	return b.requires
}

// follow adds bundles until each requirement is met or cannot be.
func (r *resolver) follow() {
	r.providers = nil
	for added := true; added; {
		added = false
		for _, s := range r.selections {
			for _, choice := range s.Bundles() {
				if !r.followed[choice.Bundle] {
					r.followed[choice.Bundle] = true
					added = r.meetAll(s, choice.Bundle) || added
				}
			}
		}
	}
}

func (r *resolver) meetAll(home *Selection, b *Bundle) (added bool) {
	// Packages go first, since the one that is named should also provide the APIs.
	for _, packages := range []bool{true, false} {
		for _, need := range home.requires(b) {
			namesPackage := len(need.names) > 0 && home.Catalog.Packages[need.names[0]] != nil
			// In a full catalog, OLM takes the bundle that it prefers, whatever else is chosen.
			isPreferred := namesPackage && home.Unfiltered && !r.assumed(b, need)
			if namesPackage == packages && (isPreferred || !r.met(b, need)) {
				added = r.meet(home, b, need) || added
			}
		}
	}
	return added
}

// assumed reports whether b itself, or a package that the cluster gets elsewhere, meets a requirement.
func (r *resolver) assumed(b *Bundle, need requirement) bool {
	return need.met(b) || slices.ContainsFunc(need.names, func(name string) bool {
		return slices.Contains(r.installed, name)
	})
}

// met reports whether nothing more can or need be done for a requirement of b.
func (r *resolver) met(b *Bundle, need requirement) bool {
	if r.assumed(b, need) {
		return true
	}
	if r.providers == nil {
		r.providers = map[string][]*Bundle{}
	}
	providers, known := r.providers[need.text]
	if !known {
		for _, s := range r.selections {
			for _, c := range s.channels() {
				for _, e := range c.installable {
					if need.met(e.Bundle) {
						providers = append(providers, e.Bundle)
					}
				}
			}
		}
		r.providers[need.text] = providers
	}
	// Two versions of one package are never installed together.
	return slices.ContainsFunc(providers, func(provider *Bundle) bool { return provider.Package.Name != b.Package.Name })
}

// meet adds the bundle that OLM would prefer: from the same catalog, in a default channel, and nearest to its head.
func (r *resolver) meet(home *Selection, b *Bundle, need requirement) bool {
	for _, s := range append([]*Selection{home}, r.selections...) {
		for _, channel := range s.candidates(b, need) {
			head, err := channel.Head()
			if err != nil {
				continue
			}
			chain := channel.chain(head, channel.Entries)
			if i := slices.IndexFunc(chain, func(e *Entry) bool { return need.met(e.Bundle) }); i >= 0 {
				s.add(channel, fmt.Sprintf("%s requires %s", b.Name, need.text), chain[i])
				r.providers = nil
				return true
			}
		}
	}
	return false
}

// candidates returns the channels with a bundle that meets a requirement of b: those
// that are chosen already, then default ones.
func (s *Selection) candidates(b *Bundle, need requirement) []*Channel {
	var chosen, defaults, others []*Channel
	for _, p := range s.Catalog.SortedPackages() {
		if p.Fault != nil || p.Name == b.Package.Name {
			continue
		}
		for _, channel := range p.SortedChannels() {
			switch {
			case !slices.ContainsFunc(channel.Entries, func(e *Entry) bool { return need.met(e.Bundle) }):
			case len(s.wanted[channel]) > 0 && !s.Unfiltered:
				chosen = append(chosen, channel)
			case channel.Name == p.DefaultChannel:
				defaults = append(defaults, channel)
			default:
				others = append(others, channel)
			}
		}
	}
	return slices.Concat(chosen, defaults, others)
}

// HasUnmet reports whether a chosen bundle requires what none of the selections provides.
func HasUnmet(selections []*Selection, installed []string) bool {
	r := &resolver{selections: selections, installed: installed}
	return len(r.unmet()) > 0
}

func (r *resolver) unmet() (problems scan.Problems) {
	for _, s := range r.selections {
		for _, choice := range s.Bundles() {
			for _, need := range s.requires(choice.Bundle) {
				if r.met(choice.Bundle, need) {
					continue
				}
				problem := s.problem("", "%s requires %s, and no bundle that OLM could install provides it",
					choice.Name, need.text)
				if len(need.names) > 0 {
					problem = problem.With(advice.Advice{
						Purpose: "if the cluster gets it elsewhere", Option: advice.AssumeInstalled, Value: need.names[0],
					})
				}
				problems = append(problems, problem)
			}
		}
	}
	return problems
}

// Narrow keeps only the complete bundles, and drops those that then lack a
// requirement or an upgrade path to their head.
func Narrow(selections []*Selection, installed []string, complete func(*Bundle) bool) {
	for changed := true; changed; {
		changed = false
		r := &resolver{selections: selections, installed: installed}
		for _, s := range selections {
			for _, c := range s.channels() {
				changed = s.narrow(c.Package.Channels[c.Name], func(b *Bundle) bool {
					return complete(b) && !slices.ContainsFunc(s.requires(b), func(need requirement) bool {
						return !r.met(b, need)
					})
				}) || changed
			}
		}
	}
}

func (s *Selection) narrow(channel *Channel, keep func(*Bundle) bool) (changed bool) {
	before := s.subchannels[channel]
	left := &Channel{Package: channel.Package, Name: channel.Name, object: channel.object, byName: map[string]*Entry{}}
	for _, e := range before.Entries {
		if keep(e.Bundle) {
			left.Entries = append(left.Entries, e)
			left.byName[e.Name] = e
		}
	}
	switch len(left.Entries) {
	case len(before.Entries):
		return false
	case 0:
		delete(s.wanted, channel)
		delete(s.subchannels, channel)
	default:
		s.subchannels[channel] = left.subchannel(left.Entries, s.earlier(channel))
	}
	return true
}
