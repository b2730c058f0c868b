package catalog

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// History is what earlier runs took to the same mirror.
type History struct {
	// Locks hold the catalogs of each place that remembers, from the nearest (the output folder) to the farthest.
	// A catalog with no name gives only upgrade paths.
	Locks [][]resolve.Catalog
	// OCMirror gives a new catalog the name that oc-mirror would.
	OCMirror bool
}

// Wanted is a catalog of this run, before it has its name.
type Wanted struct {
	Source ref.Ref
	// Name is the one that the user gives now.
	Name string
	// Packages are those that it is asked for, if any is named.
	Packages []string
	// Built is set for a catalog that an earlier run has built and named, such as one in an archive.
	Built *resolve.Catalog
}

// Identity is a catalog's name, with what was mirrored before.
type Identity struct {
	Name string
	// Earlier is the catalog that this one replaces in the cluster.
	Earlier resolve.Catalog
	// Related holds the channels that were mirrored from the same source under other names.
	Related []resolve.Channel
	// Err says that the catalog has no name of its own.
	Err error
}

// Identify names the catalogs of one run. A catalog keeps the name that its source's repository and tag had before.
// A new tag takes over the name of one that the run no longer asks for, so that subscriptions follow it.
func (h History) Identify(wanted []Wanted) []Identity {
	h = h.withTags(wanted)
	names := make([]string, len(wanted))
	for _, rule := range []func(Wanted, []Wanted, []string) string{givenName, h.sameSourceName, h.sameRepoName, h.newName} {
		for i, w := range wanted {
			if names[i] == "" {
				names[i] = rule(w, wanted, names)
			}
		}
	}
	identities := make([]Identity, len(wanted))
	for i, w := range wanted {
		identities[i] = h.identity(w, names[i], wanted)
		if first := slices.Index(names, names[i]); first < i {
			identities[i].Err = nameTaken(names[i], wanted[first].Source)
		}
	}
	return identities
}

// Of returns the history of a catalog that has its name.
func (h History) Of(c resolve.Catalog) resolve.Catalog {
	return h.identity(Wanted{Source: c.Source}, c.Name, nil).Earlier
}

// withTags gives the catalogs of a version 1 lock the tags that their names show.
func (h History) withTags(wanted []Wanted) History {
	h.Locks = slices.Clone(h.Locks)
	for i := range h.Locks {
		h.Locks[i] = slices.Clone(h.Locks[i])
		for j, old := range h.Locks[i] {
			for _, w := range wanted {
				if old.Source == (ref.Ref{Repo: w.Source.Repo}) && old.Name == taggedName(w.Source) {
					h.Locks[i][j].Source = w.Source
				}
			}
		}
	}
	return h
}

// sourceOfName returns the source that a name was last used for, as the nearest place that knows the name says.
func (h History) sourceOfName(name string) ref.Ref {
	for _, catalogs := range h.Locks {
		for _, old := range slices.Backward(catalogs) {
			if old.Name == name {
				return old.Source
			}
		}
	}
	return ref.Ref{}
}

func isWanted(source ref.Ref, all []Wanted) bool {
	return slices.ContainsFunc(all, func(w Wanted) bool { return w.Source == source })
}

func givenName(w Wanted, _ []Wanted, _ []string) string { return w.Name }

func (h History) sameSourceName(w Wanted, _ []Wanted, taken []string) string {
	return h.nearestName(w, taken, func(source ref.Ref) bool { return source == w.Source })
}

func (h History) sameRepoName(w Wanted, all []Wanted, taken []string) string {
	isKeptTag := func(old resolve.Catalog) bool {
		return old.Source.Repo == w.Source.Repo && old.Source.Tag != "" && old.Source != w.Source && isWanted(old.Source, all)
	}
	if slices.ContainsFunc(slices.Concat(h.Locks...), isKeptTag) {
		return "" // it comes beside that tag, and replaces none
	}
	return h.nearestName(w, taken, func(source ref.Ref) bool { return source.Repo == w.Source.Repo && !isWanted(source, all) })
}

// nearestName returns the name of an earlier catalog whose source matches, and that w may replace.
func (h History) nearestName(w Wanted, taken []string, matches func(ref.Ref) bool) string {
	usual := plainName(w.Source)
	if w.Built != nil {
		usual = w.Built.Name
	}
	// One source may be split by package into several catalogs.
	sharesPackage := func(old resolve.Catalog) bool {
		return slices.ContainsFunc(old.Channels, func(c resolve.Channel) bool { return slices.Contains(w.Packages, c.Package) })
	}
	for _, catalogs := range h.Locks {
		var best string
		var bestRank int
		for _, old := range catalogs {
			rank := 0
			if sharesPackage(old) {
				rank += 2
			}
			if old.Name == usual {
				rank++
			}
			isFree := old.Name != "" && !slices.Contains(taken, old.Name) && (rank > 0 || !w.hasOwnName())
			if isFree && rank >= bestRank && matches(h.sourceOfName(old.Name)) {
				best = old.Name
				bestRank = rank
			}
		}
		if best != "" {
			return best
		}
	}
	return ""
}

func (h History) newName(w Wanted, all []Wanted, taken []string) string {
	plain := plainName(w.Source)
	shared := slices.ContainsFunc(all, func(other Wanted) bool {
		return other.Name == "" && other.Source != w.Source && plainName(other.Source) == plain
	})
	switch {
	case h.OCMirror && !w.hasOwnName() && w.Source != (ref.Ref{Repo: w.Source.Repo}):
		return ocMirrorName(w.Source)
	case w.Built != nil:
		return w.Built.Name
	case shared || slices.Contains(taken, plain):
		return taggedName(w.Source)
	}
	return plain
}

// hasOwnName reports whether the catalog was built under another name than a default one.
func (w Wanted) hasOwnName() bool {
	return w.Built != nil && w.Built.Name != plainName(w.Source) && w.Built.Name != taggedName(w.Source)
}

// UsualNames returns those that a catalog gets if the user gives it none.
func UsualNames(source ref.Ref) []string {
	names := []string{plainName(source), taggedName(source)}
	if source != (ref.Ref{Repo: source.Repo}) {
		names = append(names, ocMirrorName(source))
	}
	return names
}

func plainName(source ref.Ref) string { return dnsLabel(path.Base(source.Repo.Path)) }

func taggedName(source ref.Ref) string { return dnsLabel(path.Base(source.String())) }

// ocMirrorName is cs-, the end of the repository, and the start of the tag or else of the digest.
func ocMirrorName(source ref.Ref) string {
	version := source.Tag
	if version == "" {
		version = source.Digest.Encoded()
	}
	return dnsLabel(fmt.Sprintf("cs-%s-%.12s", path.Base(source.Repo.Path), version))
}

func (h History) identity(w Wanted, name string, all []Wanted) Identity {
	// Folders for two clusters may use one name for two tags. Then each continues only its own history.
	keepsSource := resolve.Catalog{Source: h.sourceOfName(name)}.IsFrom(w.Source)
	id := Identity{Name: name}
	var related resolve.Catalog
	for _, old := range slices.Backward(slices.Concat(h.Locks...)) {
		mayBeOfAnyTag := old.Source == ref.Ref{Repo: w.Source.Repo} && (old.Name == "" || h.sourceOfName(old.Name) == old.Source)
		switch {
		case old.Name == name && (old.IsFrom(w.Source) || !keepsSource):
			old.Rebuilt = slices.Concat(id.Earlier.Rebuilt, old.Rebuilt)
			old.ClusterCatalog = old.ClusterCatalog || id.Earlier.ClusterCatalog
			id.Earlier = old.After(id.Earlier)
		case old.Source != w.Source && isWanted(old.Source, all):
		case old.IsFrom(w.Source), mayBeOfAnyTag:
			related = old.After(related)
		}
	}
	id.Related = related.Channels
	if before := cmp.Or(id.Earlier.Source, w.Source); before.Repo != w.Source.Repo && w.Name == "" && !w.hasOwnName() {
		id.Err = nameTaken(name, before)
	}
	return id
}

func nameTaken(name string, other ref.Ref) error {
	return advice.Attach(fmt.Errorf("it would be named %s, as %s is", name, other),
		advice.CatalogName.To("give it another name, or that same name if it replaces the other", ""))
}
