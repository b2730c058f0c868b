package chart

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"
	"go.yaml.in/yaml/v4"

	"github.com/pinmirror/pinmirror/resolve/registry"
)

// maxIndexBytes is several times the largest public repository's index.
const maxIndexBytes = 256 << 20

// index is a repository's index.yaml. It is parsed only if the cache has no answer, since a large one takes seconds.
type index struct {
	digest  digest.Digest
	entries func() (map[string][]indexEntry, error)
}

type indexEntry struct {
	Version, Digest, Type string
	URLs                  []string `yaml:"urls"`
}

func newIndex(data []byte) *index {
	return &index{digest.FromBytes(data), sync.OnceValues(func() (map[string][]indexEntry, error) {
		var parsed struct{ Entries map[string][]indexEntry }
		if yaml.Unmarshal(data, &parsed) != nil || parsed.Entries == nil {
			return nil, errors.New("it is not the index of a chart repository")
		}
		return parsed.Entries, nil
	})}
}

func (s *Store) indexAt(ctx context.Context, client *registry.Client, address *url.URL) (*index, error) {
	return s.indexes.Do(address.String(), func() (*index, error) {
		data, err := client.Download(ctx, address, maxIndexBytes)
		return newIndex(data), err
	})
}

// versionsOf returns what an index lists of a chart. It also knows the chart by the name that it has in a mirror.
func (s *Store) versionsOf(ctx context.Context, client *registry.Client, address *url.URL, name string) ([]indexEntry, error) {
	listing, err := s.indexAt(ctx, client, address)
	if err != nil {
		return nil, err
	}
	var known struct {
		Index    digest.Digest
		Versions []indexEntry
	}
	note := "versions " + address.String() + " " + name
	if s.Artifacts.Cache.Recall(note, &known) && known.Index == listing.digest {
		return known.Versions, nil
	}
	entries, err := listing.entries()
	if err != nil {
		return nil, err
	}
	known.Index = listing.digest
	known.Versions = entries[name]
	for _, other := range slices.Sorted(maps.Keys(entries)) {
		if known.Versions == nil && asPath(other) == name {
			known.Versions = entries[other]
		}
	}
	s.Artifacts.Cache.Note(note, known)
	return known.Versions, nil
}
