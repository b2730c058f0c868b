package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/opencontainers/go-digest"
	"sigs.k8s.io/yaml"

	"github.com/pinmirror/pinmirror/resolve/ref"
)

// LockVersion is the newest version of the lock format that this release reads, and the one it writes.
const LockVersion = 3

// ErrNotLocked is the error for a tag that a lock does not record.
var ErrNotLocked = errors.New("the lock file has no digest for it")

// Lock records a set of images with their digests. The zero value is an empty lock.
type Lock struct {
	Images []Image `json:"images"`
	// Catalogs are the operator catalogs among the images, by name.
	Catalogs []Catalog `json:"catalogs,omitempty"`
	// Remotes are the Git revisions and the files whose manifests were read.
	Remotes []Remote `json:"remotes,omitempty"`
	// Mirror is set in the lock of an output folder. That of an archive may have its Name.
	Mirror Settings `json:"mirror,omitzero"`

	details map[ref.Ref]Details // by digest
}

type lockFile struct {
	Version  int         `json:"lockVersion"`
	Images   []lockEntry `json:"images"`
	Catalogs []Catalog   `json:"catalogs,omitempty"`
	Remotes  []Remote    `json:"remotes,omitempty"`
	Mirror   Settings    `json:"mirror,omitzero"`
}

type lockEntry struct {
	Image
	Details
}

// ReadLock reads the lock file at a path.
func ReadLock(path string) (*Lock, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	lock, err := ParseLock(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return lock, nil
}

// ParseLock reads a lock file. It refuses one from a newer release.
func ParseLock(data []byte) (*Lock, error) {
	// The version is read first, since a newer format may have fields that this one refuses.
	var head struct {
		Version int `json:"lockVersion"`
	}
	switch err := yaml.Unmarshal(data, &head); {
	case err != nil:
		return nil, fmt.Errorf("not a lock file: %w", err)
	case head.Version < 1:
		return nil, errors.New("not a lock file: it has no lockVersion")
	case head.Version > LockVersion:
		return nil, fmt.Errorf("lockVersion %d is newer than this release reads (%d): upgrade pinmirror",
			head.Version, LockVersion)
	}
	var file lockFile
	if err := yaml.UnmarshalStrict(data, &file); err != nil {
		return nil, fmt.Errorf("reading the lock: %w", err)
	}
	lock := &Lock{Catalogs: file.Catalogs, Remotes: file.Remotes, Mirror: file.Mirror}
	for i, entry := range file.Images {
		if !entry.Ref.Pinned() {
			return nil, fmt.Errorf("reading the lock: entry %d has no digest: write it as name:tag@sha256:…", i+1)
		}
		if err := entry.Release.Validate(); err != nil {
			return nil, fmt.Errorf("reading the lock: entry %d: %w", i+1, err)
		}
		if entry.ByTag {
			entry.Ref.Tag = entry.Ref.ByTag().Tag
		}
		lock.Images = append(lock.Images, entry.Image)
		lock.Describe(entry.Ref, entry.Details)
	}
	for i, catalog := range file.Catalogs {
		lock.Catalogs[i].Source = cmp.Or(catalog.Source, ref.Ref{Repo: catalog.Image.Repo})
		if err := catalog.Validate(); err != nil {
			return nil, fmt.Errorf("reading the lock: %w", err)
		}
	}
	return lock, nil
}

// Marshal returns the lock file. The same images give the same bytes, in any order.
func (l *Lock) Marshal() ([]byte, error) {
	file := lockFile{
		Version: LockVersion, Images: []lockEntry{}, Catalogs: l.Catalogs, Remotes: l.Remotes, Mirror: l.Mirror,
	}
	for _, image := range Distinct(l.Images) {
		file.Images = append(file.Images, lockEntry{image, l.DetailsOf(image.Ref)})
	}
	return yaml.Marshal(file)
}

// Refs returns the reference of each image.
func (l *Lock) Refs() []ref.Ref {
	refs := make([]ref.Ref, len(l.Images))
	for i, image := range l.Images {
		refs[i] = image.Ref
	}
	return refs
}

// Record notes what the tags of images mean now, in place of what the lock held for them.
func (l *Lock) Record(images ...Image) {
	fresh := map[ref.Ref]bool{}
	for _, image := range images {
		fresh[image.Ref.Repo.Tagged(image.Ref.Tag)] = image.Ref.Tag != ""
	}
	kept := slices.DeleteFunc(l.Images, func(old Image) bool { return fresh[old.Ref.Repo.Tagged(old.Ref.Tag)] })
	l.Images = Distinct(append(kept, images...))
}

// Add keeps all that the lock holds and adds images, as a mirror does. A tag
// that moved is from then on pulled at its new digest alone.
func (l *Lock) Add(images ...Image) {
	pulled := map[ref.Ref]bool{}
	for _, image := range images {
		if image.NeedsTag() {
			pulled[image.Ref.ByTag()] = true
		}
	}
	for i, old := range l.Images {
		l.Images[i].ByTag = old.ByTag && !pulled[old.Ref.ByTag()]
		l.Images[i].OwnTag = old.OwnTag && !pulled[old.Ref.ByTag()]
	}
	l.Images = Distinct(append(l.Images, images...))
}

// Merge adds all that a later lock holds, as [Lock.Add] does for images.
func (l *Lock) Merge(later *Lock) {
	l.Add(later.Images...)
	l.Remotes = MergeRemotes(l.Remotes, later.Remotes)
	for _, image := range later.Images {
		l.Describe(image.Ref, later.DetailsOf(image.Ref))
	}
	for _, catalog := range later.Catalogs {
		l.AddCatalog(catalog)
	}
}

// Only returns a lock of the images that arrived, with those catalogs of l that lack none of theirs.
func (l *Lock) Only(arrived []Image) *Lock {
	held := map[ref.Ref]bool{}
	for _, image := range arrived {
		held[image.Ref.ByDigest()] = true
	}
	lacks := func(image ref.Ref) bool { return !held[image.ByDigest()] }
	only := &Lock{Images: Distinct(arrived), Remotes: l.Remotes, details: maps.Clone(l.details)}
	for _, catalog := range l.Catalogs {
		if !lacks(catalog.Image) && !slices.ContainsFunc(catalog.Needs, lacks) {
			only.Catalogs = append(only.Catalogs, catalog)
		}
	}
	return only
}

// Digest makes a lock a [Source] that uses no network. Where the lock holds
// several digests for a tag, the one that is pulled by that tag counts.
func (l *Lock) Digest(_ context.Context, tag ref.Ref) (digest.Digest, error) {
	var found []digest.Digest
	for _, image := range l.Images {
		if image.Ref.Repo != tag.Repo || image.Ref.Tag != tag.ByTag().Tag {
			continue
		}
		if image.ByTag {
			return image.Ref.Digest, nil
		}
		if !slices.Contains(found, image.Ref.Digest) {
			found = append(found, image.Ref.Digest)
		}
	}
	switch len(found) {
	case 0:
		return "", ErrNotLocked
	case 1:
		return found[0], nil
	}
	return "", fmt.Errorf("the lock file has %d digests for it: remove all but one", len(found))
}
