package fbc

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// resolver follows requirements through selections.
type resolver struct {
	selections []*Selection
	installed  []string
	followed   map[install]bool
	// providers holds the bundles that OLM can install and that meet a requirement, by its text. Any change empties it.
	providers map[string][]provider
}

// provider is a chosen bundle that meets a requirement.
type provider struct {
	*Bundle
	channel   *Channel
	selection *Selection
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
	for before := -1; before < len(r.followed); {
		before = len(r.followed)
		for _, i := range r.installs() {
			if !r.followed[i] {
				r.followed[i] = true
				r.meetAll(i)
			}
		}
	}
}

// installs returns those of all chosen bundles.
func (r *resolver) installs() (installs []install) {
	for _, s := range r.selections {
		for _, choice := range s.Bundles() {
			installs = append(installs, s.installsOf(choice.Bundle)...)
		}
	}
	return installs
}

func (r *resolver) meetAll(i install) {
	// Packages go first, since the one that is named should also provide the APIs.
	for _, packages := range []bool{true, false} {
		for _, need := range i.home.requires(i.Bundle) {
			namesPackage := len(need.names) > 0 && i.home.Catalog.Packages[need.names[0]] != nil
			if namesPackage != packages || r.assumed(i.Bundle, need) {
				continue
			}
			if !r.isSettled(i, need) {
				r.meet(i, need, append([]*Selection{i.home}, r.selections...)...)
			}
			r.meetInUnfiltered(i, need)
			for _, p := range r.providersFor(i, need) {
				p.selection.provide(p.channel, i)
			}
		}
	}
}

// isSettled reports whether OLM will meet a requirement with a bundle that is chosen already.
// In a full catalog it takes the bundle that it prefers, unless another requirement decides the package.
func (r *resolver) isSettled(i install, need requirement) bool {
	return slices.ContainsFunc(r.providersFor(i, need), func(p provider) bool {
		return !i.home.Unfiltered && !p.selection.Unfiltered || i.namesElsewhere(p.Package, need)
	})
}

// namesElsewhere reports whether another requirement than need asks for a package by name.
func (i install) namesElsewhere(p *Package, need requirement) bool {
	namesIt := func(other requirement) bool { return slices.Equal(other.names, []string{p.Name}) }
	return !namesIt(need) && slices.ContainsFunc(i.requires, namesIt)
}

// meetInUnfiltered adds a provider from each unfiltered catalog that OLM may choose. It goes by their priority,
// but the inputs may be for several clusters, each with only some of them. A built catalog offers only what is chosen.
func (r *resolver) meetInUnfiltered(i install, need requirement) {
	for _, s := range r.selections {
		if s.Unfiltered && r.isOpen(i, need) {
			r.meet(i, need, s)
		}
	}
}

// isOpen reports whether OLM chooses among other catalogs for a requirement. It prefers the bundle's own to all of them.
func (r *resolver) isOpen(i install, need requirement) bool {
	return !r.assumed(i.Bundle, need) && !slices.ContainsFunc(r.providersFor(i, need), func(p provider) bool {
		return p.selection == i.home || i.namesElsewhere(p.Package, need)
	})
}

// MayRequireFrom reports whether OLM may look for a requirement of a chosen bundle in a catalog in some namespaces.
func MayRequireFrom(selections []*Selection, installed, namespaces []string) bool {
	r := &resolver{selections: selections, installed: installed}
	return slices.ContainsFunc(r.installs(), func(i install) bool {
		isOpen := func(need requirement) bool { return r.isOpen(i, need) }
		return i.scope.sees(namespaces) && slices.ContainsFunc(i.home.requires(i.Bundle), isOpen)
	})
}

// provide notes that OLM may install from a channel for another bundle.
// It then makes a Subscription to the channel, unless the namespace has one for the package.
func (s *Selection) provide(channel *Channel, i install) {
	s.installIn(i.scope, channel.Package)
	isOwn := func(own Subscription) bool {
		return own.Package == channel.Package.Name && own.Namespace == i.scope.Namespace && own.Namespace != ""
	}
	if !slices.ContainsFunc(s.Subscriptions, isOwn) && !slices.Contains(s.requiredBy[channel], i.Package.Name) {
		s.requiredBy[channel] = append(s.requiredBy[channel], i.Package.Name)
	}
}

// assumed reports whether b itself, or a package that the cluster gets elsewhere, meets a requirement.
func (r *resolver) assumed(b *Bundle, need requirement) bool {
	return need.met(b) || slices.ContainsFunc(need.names, func(name string) bool {
		return slices.Contains(r.installed, name)
	})
}

// met reports whether nothing more can or need be done for a requirement.
func (r *resolver) met(i install, need requirement) bool {
	return r.assumed(i.Bundle, need) || len(r.providersFor(i, need)) > 0
}

// providersFor returns the chosen bundles with which OLM can meet a requirement.
func (r *resolver) providersFor(i install, need requirement) []provider {
	return slices.DeleteFunc(slices.Clone(r.providersOf(need)), func(p provider) bool {
		// Two versions of one package are never installed together.
		return p.Package.Name == i.Package.Name || !i.sees(p.selection)
	})
}

func (r *resolver) providersOf(need requirement) []provider {
	providers, known := r.providers[need.text]
	if known {
		return providers
	}
	for _, s := range r.selections {
		for _, c := range s.channels() {
			if i := slices.IndexFunc(c.installable, func(e *Entry) bool { return need.met(e.Bundle) }); i >= 0 {
				providers = append(providers, provider{c.installable[i].Bundle, c.Package.Channels[c.Name], s})
			}
		}
	}
	if r.providers == nil {
		r.providers = map[string][]provider{}
	}
	r.providers[need.text] = providers
	return providers
}

// meet adds the bundle that OLM would prefer in the first catalog that has one: in a default channel, and nearest to its head.
func (r *resolver) meet(i install, need requirement, from ...*Selection) {
	for _, s := range from {
		if !i.sees(s) {
			continue
		}
		for _, channel := range s.candidates(i.Bundle, need) {
			head, err := channel.Head()
			if err != nil {
				continue
			}
			chain := channel.chain(head, channel.Entries)
			if at := slices.IndexFunc(chain, func(e *Entry) bool { return need.met(e.Bundle) }); at >= 0 {
				s.add(channel, fmt.Sprintf("%s requires %s", i.Name, need.text), chain[at])
				r.providers = nil
				return
			}
		}
	}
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
				if i, isUnmet := r.firstUnmet(s, choice.Bundle, need); isUnmet {
					problems = append(problems, r.unmetProblem(i, need))
				}
			}
		}
	}
	return problems
}

// firstUnmet returns an install of a bundle for which a requirement is not met, if there is one.
func (r *resolver) firstUnmet(s *Selection, b *Bundle, need requirement) (install, bool) {
	for _, i := range s.installsOf(b) {
		if !r.met(i, need) {
			return i, true
		}
	}
	return install{}, false
}

func (r *resolver) unmetProblem(i install, need requirement) scan.Problem {
	problem := i.home.problem("", "%s requires %s, and no bundle that OLM could install provides it", i.Name, need.text)
	isHidden := func(s *Selection) bool { return !i.sees(s) && len(s.candidates(i.Bundle, need)) > 0 }
	if at := slices.IndexFunc(r.selections, isHidden); at >= 0 {
		hidden := r.selections[at]
		problem.Cause += fmt.Sprintf(": %s has one, but only for Subscriptions in the namespace %s",
			hidden.Source, strings.Join(hidden.Namespaces, ", "))
		problem.Fix = "add a CatalogSource for that catalog in " +
			cmp.Or(i.scope.Namespace, i.scope.SourceNamespace, "the global catalog namespace")
	}
	if len(need.names) == 0 {
		return problem
	}
	return problem.With(advice.Advice{
		Purpose: "if the cluster gets it elsewhere", Option: advice.AssumeInstalled, Value: need.names[0],
	})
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
						_, isUnmet := r.firstUnmet(s, b, need)
						return isUnmet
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
