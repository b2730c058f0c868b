package chart

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// List returns every version of every chart in an HTTP repository, but for library charts, which install nothing.
func (s *Store) List(ctx context.Context, address string) ([]Source, error) {
	from, err := findRepository(address)
	switch {
	case err != nil:
		return nil, err
	case from.isRegistry():
		return nil, errors.New("an OCI registry has no index of its charts")
	case s.Artifacts.Client == nil:
		return nil, errors.New("its index is needed, and this command uses no network")
	}
	client, err := s.clientFor(from)
	if err != nil {
		return nil, err
	}
	var entries map[string][]indexEntry
	listing, err := s.indexAt(ctx, client, from.address.JoinPath("index.yaml"))
	if err == nil {
		entries, err = listing.entries()
	}
	if err != nil {
		return nil, fmt.Errorf("reading index.yaml: %w", err)
	}
	var sources []Source
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		for _, entry := range entries[name] {
			if entry.Type != "library" && name != "" {
				sources = append(sources, Source{Repository: address, Name: name, Version: entry.Version})
			}
		}
	}
	return sources, nil
}
