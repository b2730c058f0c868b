package registrytest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Put stores an image under a tag, which may be empty, and returns its reference with tag and digest.
// An image with a subject is listed as its referrer, by the API or by the fallback tag.
func (r *Registry) Put(path, tag string, image *Image) ref.Ref {
	r.mu.Lock()
	repo := r.repo(path)
	image.walk(func(each *Image) {
		repo.manifests[each.Digest] = each
		maps.Copy(repo.blobs, each.Blobs)
	})
	if tag != "" {
		repo.tags[tag] = image.Digest
	}
	r.mu.Unlock()
	if image.Subject != "" && !r.quirks.ReferrersAPI {
		r.Put(path, CosignTag(image.Subject, ""), listOf(slices.Collect(maps.Values(r.referrers(path, image.Subject)))))
	}
	return ref.Ref{Repo: r.Repo(path), Tag: tag, Digest: image.Digest}
}

// CosignTag returns the tag that cosign gives to an attachment of subject, with a suffix such as ".sig".
func CosignTag(subject digest.Digest, suffix string) string {
	return strings.Replace(subject.String(), ":", "-", 1) + suffix
}

// Holds returns nil if a repository has every manifest and blob of an image, byte for byte.
func (r *Registry) Holds(path string, image *Image) error {
	var errs []error
	expect := func(kind string, d digest.Digest, want []byte) {
		if got := r.find(path, kind, d.String()); got == nil || !bytes.Equal(got.Bytes, want) {
			errs = append(errs, fmt.Errorf("%s/%s/%s is absent or damaged", path, kind, d))
		}
	}
	image.walk(func(each *Image) {
		expect("manifests", each.Digest, each.Bytes)
		for d, data := range each.Blobs {
			expect("blobs", d, data)
		}
	})
	return errors.Join(errs...)
}

// Manifest returns the bytes of the manifest that has a tag.
func (r *Registry) Manifest(path, tag string) []byte { return r.find(path, "manifests", tag).Bytes }

// Tags returns the tags of a repository.
func (r *Registry) Tags(path string) map[string]digest.Digest {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.repos[path] == nil {
		return nil
	}
	return maps.Clone(r.repos[path].tags)
}

// Repositories returns the paths of the repositories, sorted.
func (r *Registry) Repositories() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.repos))
}

// Remove takes a manifest, with its tags, or a blob out of a repository.
func (r *Registry) Remove(path string, d digest.Digest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	repo := r.repo(path)
	repo.remove(d)
	delete(repo.blobs, d)
}

// Damage flips a bit of a stored blob.
func (r *Registry) Damage(path string, blob digest.Digest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	data := bytes.Clone(r.repo(path).blobs[blob])
	data[len(data)/2] ^= 1
	r.repo(path).blobs[blob] = data
}

// CollectUntagged drops every manifest that has no tag, as the garbage collectors of several registries do.
func (r *Registry) CollectUntagged() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, repo := range r.repos {
		tagged := slices.Collect(maps.Values(repo.tags))
		maps.DeleteFunc(repo.manifests, func(d digest.Digest, _ *Image) bool { return !slices.Contains(tagged, d) })
	}
}
