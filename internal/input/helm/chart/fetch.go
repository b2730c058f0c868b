package chart

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"github.com/pinmirror/pinmirror/internal/input/oci"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

const maxProvenanceBytes = 4 << 20

// fetch returns the artifact of a chart, wherever the chart is published.
func (s *Store) fetch(ctx context.Context, wanted request) (oci.Artifact, error) {
	if s.Artifacts.Client == nil {
		return s.recall(wanted)
	}
	if s.Artifacts.PrefersCache(wanted.repo) {
		if found, err := s.recall(wanted); err == nil {
			return found, nil
		}
	}
	found, err := s.fetchOnline(ctx, wanted)
	if errors.Is(err, registry.ErrNotFound) && s.Artifacts.Relocation.IsUntraced(wanted.repo) {
		return found, fmt.Errorf("the mirror does not have %s, and no source is recorded for it; "+
			"name the chart by its public address (in Flux, with a new HelmRepository), and relocate again", wanted.repo)
	}
	if err != nil {
		source := s.Artifacts.Relocation.Source(wanted.repo)
		return found, fmt.Errorf("%s: %w", path.Dir(source.String()), err)
	}
	return found, nil
}

func (s *Store) fetchOnline(ctx context.Context, wanted request) (oci.Artifact, error) {
	switch {
	case !wanted.from.isRegistry():
		return s.convert(ctx, wanted, wanted.from, wanted.Name)
	case s.Artifacts.Relocation.Source(wanted.repo) != wanted.repo:
		return s.fetchRelocated(ctx, wanted)
	}
	return s.Artifacts.Resolve(ctx, wanted.repo, wanted.version)
}

// recall takes the name of an archive's chart from its manifest, since the archive's address does not give it.
func (s *Store) recall(wanted request) (oci.Artifact, error) {
	found, err := s.Artifacts.Recall(wanted.repo, wanted.version)
	if err == nil && wanted.Name == "" {
		found.Ref.Repo, err = wanted.from.parent().repoOf(nameOf(found))
	}
	return found, err
}

// convert downloads a chart from an HTTP repository or, if name is empty, from the address of its archive.
func (s *Store) convert(ctx context.Context, wanted request, from repository, name string) (oci.Artifact, error) {
	found, err := s.download(ctx, from, name, wanted.Version)
	if err != nil {
		return found, err
	}
	found.URL = withoutSecrets(from.URL)
	found.Ref.Repo = wanted.repo
	s.Artifacts.Remember(wanted.version, found)
	if wanted.Name == "" {
		if found.Ref.Repo, err = from.parent().repoOf(nameOf(found)); err != nil {
			return oci.Artifact{}, err
		}
		s.Artifacts.Remember(oci.Version{Tag: found.Ref.Tag}, found)
	}
	return found, nil
}

func (s *Store) download(ctx context.Context, from repository, name, version string) (oci.Artifact, error) {
	client, err := s.clientFor(from)
	if err != nil {
		return oci.Artifact{}, err
	}
	if name == "" {
		return s.downloadArchive(ctx, client, from.address, "")
	}
	indexURL := from.address.JoinPath("index.yaml")
	versions, err := s.versionsOf(ctx, client, indexURL, name)
	if err != nil {
		return oci.Artifact{}, fmt.Errorf("reading index.yaml: %w", err)
	}
	entry, found := best(versions, func(e indexEntry) string { return e.Version }, oci.VersionOf(version))
	if !found || len(entry.URLs) == 0 {
		return oci.Artifact{}, scan.Undeployable(errors.New("the repository has no such chart and version"))
	}
	address, err := indexURL.Parse(entry.URLs[0])
	if err != nil {
		return oci.Artifact{}, errors.New("index.yaml gives a malformed URL")
	}
	if address.Scheme == from.address.Scheme && address.Host == from.address.Host {
		address.User = from.address.User
	}
	if address.Scheme == "oci" {
		return s.repack(ctx, repository{address: address}.parent(), name, entry.Version)
	}
	return s.downloadArchive(ctx, client, address, strings.TrimPrefix(entry.Digest, "sha256:"))
}

// repack follows an index that leads to a registry.
func (s *Store) repack(ctx context.Context, from repository, name, version string) (oci.Artifact, error) {
	repo, err := from.repoOf(name)
	if err != nil {
		return oci.Artifact{}, err
	}
	published, err := s.Artifacts.Resolve(ctx, repo, oci.Version{Tag: oci.TagOf(version)})
	if err != nil {
		return oci.Artifact{}, err
	}
	tgz, err := s.layer(ctx, published, chartLayers...)
	if err != nil {
		return oci.Artifact{}, err
	}
	provenance, err := s.layer(ctx, published, provenanceType)
	if err != nil {
		return oci.Artifact{}, err
	}
	return s.pack(tgz, provenance)
}

// downloadArchive takes an archive from the cache if its checksum is given.
func (s *Store) downloadArchive(
	ctx context.Context, client *registry.Client, address *url.URL, checksum string,
) (oci.Artifact, error) {
	return s.packed.Do(address.String()+" "+checksum, func() (oci.Artifact, error) {
		var provenance []byte
		var downloads errgroup.Group
		downloads.Go(func() (err error) {
			provenance, err = downloadProvenance(ctx, client, *address)
			return err
		})
		tgz, cached := s.Artifacts.Cache.Get(digest.NewDigestFromEncoded(digest.SHA256, checksum))
		var err error
		if !cached {
			tgz, err = client.Download(ctx, address, MaxBytes)
		}
		provenanceErr := downloads.Wait()
		switch {
		case err != nil || ctx.Err() != nil:
			return oci.Artifact{}, cmp.Or(err, ctx.Err())
		case checksum != "" && checksum != digest.FromBytes(tgz).Encoded():
			return oci.Artifact{}, errors.New("the archive does not match the digest in index.yaml")
		}
		packed, err := s.pack(tgz, provenance)
		s.provenanceErrs.Set(packed.Ref.Digest, provenanceErr)
		return packed, err
	})
}

// downloadProvenance returns nil for an archive that has none. Servers say so with any refusal, or with a web page.
func downloadProvenance(ctx context.Context, client *registry.Client, archive url.URL) ([]byte, error) {
	archive.Path += provenanceSuffix
	if archive.RawPath != "" {
		archive.RawPath += provenanceSuffix
	}
	data, err := client.DownloadOptional(ctx, &archive, maxProvenanceBytes)
	refusal, answered := errors.AsType[*registry.Error](err)
	refused := answered && refusal.Status/100 == 4 && refusal.Status != http.StatusTooManyRequests
	if refused || err == nil && !bytes.Contains(data, []byte("-----BEGIN PGP SIGNED MESSAGE-----")) {
		return nil, nil
	}
	return data, err
}
