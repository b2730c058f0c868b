package chart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/pinmirror/pinmirror/internal/input/oci"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// fetchRelocated gets a chart that names a mirror from its source.
// The name does not say whether that is a registry or an HTTP repository. If nothing else does, both are tried.
func (s *Store) fetchRelocated(ctx context.Context, wanted request) (oci.Artifact, error) {
	source := s.Artifacts.Relocation.Source(wanted.repo)
	address := s.addressOf(wanted)
	if found, ok := s.Artifacts.InMirror(ctx, wanted.repo, wanted.version); ok {
		found.URL = address
		return found, nil
	}
	if address != "" {
		return s.convertFrom(ctx, wanted, address)
	}
	found, err := s.Artifacts.Resolve(ctx, wanted.repo, wanted.version)
	_, isChart := findLayer(found, chartLayers...)
	if isChart || err == nil && wanted.Selected != (oci.Version{}) || s.isInRegistry(source) {
		return found, err
	}
	for _, scheme := range []string{"https://", "http://"} {
		if converted, err := s.convertFrom(ctx, wanted, scheme+path.Dir(source.String())); err == nil {
			return converted, nil
		}
	}
	if err != nil {
		err = fmt.Errorf("%w, and no chart repository at that address has it", err)
	}
	return found, err
}

// convertFrom gets a relocated chart from the URL that is recorded for it.
func (s *Store) convertFrom(ctx context.Context, wanted request, address string) (oci.Artifact, error) {
	source := s.Artifacts.Relocation.Source(wanted.repo)
	from, name, err := repositoryAt(address, source)
	if err != nil {
		return oci.Artifact{}, err
	}
	if name != "" {
		return s.convert(ctx, wanted, from, name)
	}
	// An archive has one version. Another one can be found only if it lies in a chart repository.
	archive, err := s.download(ctx, from, "", "")
	if _, isIt := best([]string{archive.Ref.Tag}, oci.VersionOf, oci.VersionOf(wanted.Version)); isIt && err == nil {
		return s.convert(ctx, wanted, from, "")
	}
	found, indexErr := s.convertFrom(ctx, wanted, withoutSecrets(from.parent().address.String()))
	if indexErr != nil {
		return found, cmp.Or(err, fmt.Errorf("%s is another version; write the address of the new archive", address))
	}
	return found, nil
}

// repositoryAt returns the repository that a lock's URL names, and the chart's name there. That of an archive is empty.
func repositoryAt(address string, repo ref.Repo) (from repository, name string, err error) {
	from, err = findRepository(address)
	if err == nil && from.isRegistry() {
		err = errors.New("its url is not that of an http or https repository")
	}
	if IsArchiveURL(address) {
		return from, "", err
	}
	return from, path.Base(repo.Path), err
}

// addressOf returns the HTTP repository that a chart comes from, or "" if it is not known to come from one.
// For a relocated chart, the other charts of its repository tell as much as the chart itself.
func (s *Store) addressOf(wanted request) (address string) {
	if !wanted.from.isRegistry() {
		return withoutSecrets(wanted.from.URL)
	}
	source := s.Artifacts.Relocation.Source(wanted.repo)
	if source == wanted.repo || s.isInRegistry(source) {
		return ""
	}
	lock := s.Artifacts.Relocation.Lock()
	for _, image := range lock.Images {
		url := lock.DetailsOf(image.Ref).URL
		switch {
		case url == "":
		case image.Ref.ByTag() == source.Tagged(wanted.version.Tag):
			return url
		case image.Ref.Repo == source, !IsArchiveURL(url) && parentOf(image.Ref.Repo) == parentOf(source):
			address = cmp.Or(address, url)
		}
	}
	return address
}

// isInRegistry reports whether a source is known, and has never had a URL.
func (s *Store) isInRegistry(source ref.Repo) (known bool) {
	lock := s.Artifacts.Relocation.Lock()
	for _, image := range lock.Images {
		if details := lock.DetailsOf(image.Ref); image.Ref.Repo == source {
			if details.URL != "" {
				return false
			}
			known = known || details.Kind != ""
		}
	}
	return known
}

func parentOf(repo ref.Repo) string { return path.Dir(repo.String()) }

// Expect has a source make the artifact of a lock's entry again, from the URL that the lock records.
func (s *Store) Expect(source *oci.Source, entry ref.Ref, url string) {
	source.Expect(entry, func(ctx context.Context) error {
		from, name, err := repositoryAt(url, entry.Repo)
		if err != nil {
			return err
		}
		found, err := s.download(ctx, from, name, entry.Tag)
		if err != nil {
			return fmt.Errorf("%s: %w", url, err)
		}
		if found.Ref.Digest != entry.Digest { // it may have been made of a local copy, which had no provenance file
			tgz, _ := s.layer(ctx, found, LayerType)
			found, _ = s.pack(tgz, nil) // it has been packed before
		}
		if found.Ref.Digest != entry.Digest {
			return fmt.Errorf("%s now has another chart under this version: %w", url, registry.ErrNotFound)
		}
		return nil
	})
}
