package mapping

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Relocation traces references that name a mirror back to their sources. A nil one knows no mirror.
type Relocation struct {
	// Target is the mirror that references are to name, by the address that the cluster uses. It may be zero.
	Target Mapping

	mirrors []Mapping
	known   resolve.Lock
	sources map[ref.Repo][]ref.Ref // by their repository in a mirror
}

// Add makes a mirror known. The lock lists what was taken there, since only [LayoutHost] keeps a source's whole name.
func (r *Relocation) Add(mirror Mapping, lock *resolve.Lock) {
	if r.sources == nil {
		r.sources = map[ref.Repo][]ref.Ref{}
	}
	r.mirrors = append(r.mirrors, mirror)
	r.known.Merge(lock)
	mirror = mirror.WithPaths(lock.TargetPaths())
	for _, image := range lock.Images {
		place := mirror.Repo(image.Ref.Repo)
		r.sources[place] = append(r.sources[place], image.Ref)
	}
}

// Lock returns what is known to be in the mirrors, under the names of its sources.
func (r *Relocation) Lock() *resolve.Lock {
	if r == nil {
		return &resolve.Lock{}
	}
	return &r.known
}

// Source returns the repository that was relocated to repo, or else repo itself.
func (r *Relocation) Source(repo ref.Repo) ref.Repo { return r.Trace(ref.Ref{Repo: repo}).Repo }

// Trace returns an image under the name of its source. One that names no mirror is returned as it is.
func (r *Relocation) Trace(image ref.Ref) ref.Ref {
	if r != nil {
		image.Repo = cmp.Or(r.recorded(image), r.decoded(image.Repo), image.Repo)
	}
	return image
}

// recorded chooses by digest, and then by tag, since sources can share a repository in [LayoutOCMirror].
func (r *Relocation) recorded(image ref.Ref) ref.Repo {
	var byDigest, byTag, byName ref.Repo
	for _, source := range r.sources[image.Repo] {
		byName = cmp.Or(byName, source.Repo)
		if source.Tag == image.Tag {
			byTag = cmp.Or(byTag, source.Repo)
		}
		if source.Digest == image.Digest {
			byDigest = cmp.Or(byDigest, source.Repo)
		}
	}
	return cmp.Or(byDigest, byTag, byName)
}

// hostInPath matches a host as a path spells it: a domain or an IPv4 address, or any name with a port.
var hostInPath = regexp.MustCompile(`^([a-z0-9.-]+\.[a-z][a-z0-9-]+|\d+(\.\d+){3}|[a-z0-9.-]+_\d+)$`)

func (r *Relocation) decoded(repo ref.Repo) ref.Repo {
	for _, mirror := range r.mirrors {
		below, inMirror := mirror.To.Cut(repo)
		host, path, _ := strings.Cut(below, "/")
		if inMirror && mirror.Layout == LayoutHost && path != "" && hostInPath.MatchString(host) {
			return ref.Repo{Host: strings.ReplaceAll(host, "_", ":"), Path: path}
		}
	}
	return ref.Repo{}
}

// IsUntraced reports whether a repository lies in a mirror, and its source is not known.
func (r *Relocation) IsUntraced(repo ref.Repo) bool {
	return r != nil && r.Source(repo) == repo && slices.ContainsFunc(r.mirrors, func(mirror Mapping) bool {
		_, inMirror := mirror.To.Cut(repo)
		return inMirror
	})
}

// Place returns the repository that a reference to repo is to name. One that is in the target already stays.
func (r *Relocation) Place(repo ref.Repo) ref.Repo {
	if r == nil || r.Target.To == (ref.Prefix{}) {
		return repo
	}
	if _, inTarget := r.Target.To.Cut(repo); inTarget {
		return repo
	}
	return r.Target.Repo(r.Source(repo))
}
