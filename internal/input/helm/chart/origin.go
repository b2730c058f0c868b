package chart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/input/oci"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Origin is the artifact that a mirror must have, so that a controller gets a chart from there.
type Origin struct {
	// Artifact has as much of its Ref as is known. It is zero if the source names no repository.
	oci.Artifact
	// Aliases are more tags under which a controller may ask for it.
	Aliases []string
	// ToCopy says that the job copies it, so that it must have a digest.
	ToCopy bool
	// Err says why it has no digest. It is nil for a local copy in a job that copies nothing.
	Err error
	// Unsigned says why a local copy is mirrored in place of what a registry has, with none of its signatures.
	Unsigned error
	// NoProvenance says why it is not known whether its repository has a provenance file for it.
	NoProvenance error
}

// IsChart reports whether the artifact has been looked up, and holds a chart.
func (o Origin) IsChart() bool {
	_, found := findLayer(o.Artifact, LayerType)
	return found || o.Manifest.ArtifactType == configType
}

// Locate looks up a chart or another artifact, and does not unpack it.
func (s *Store) Locate(ctx context.Context, source Source) Origin {
	origin, _ := s.origins.Do(source, func() (Origin, error) { return s.locate(ctx, source), nil })
	origin.ToCopy = s.Copying
	return origin
}

func (s *Store) locate(ctx context.Context, source Source) Origin {
	local := s.Copy(source)
	wanted, err := newRequest(source, local)
	if err != nil {
		return Origin{Err: err}
	}
	var origin Origin
	switch {
	case local == nil || s.Copying && !local.Packed:
		origin.Artifact, origin.Err = s.fetch(ctx, wanted)
	case s.Copying:
		origin = s.packCopy(ctx, wanted, local)
	}
	if origin.Ref.Pinned() {
		origin.NoProvenance = s.provenanceErrs.Get(origin.Ref.Digest)
		origin.Aliases = aliasesOf(origin.Ref.Tag, source)
		return origin
	}
	origin.Artifact = s.unresolved(wanted, local)
	return origin
}

// Name is [Store.Locate] with no look-up, so the result has no digest.
func (s *Store) Name(source Source) Origin {
	wanted, err := newRequest(source, nil)
	if err != nil {
		return Origin{Err: err}
	}
	return Origin{Artifact: s.unresolved(wanted, nil)}
}

func (s *Store) unresolved(wanted request, local *Chart) oci.Artifact {
	if local != nil {
		wanted.version = oci.Version{Tag: oci.TagOf(local.Version())}
	}
	name, _ := wanted.version.In(wanted.repo) // a look-up reports it
	return oci.Artifact{Ref: name, URL: s.addressOf(wanted)}
}

// request is a source, with its names read.
type request struct {
	Source
	from repository
	// repo is the chart's name in a lock, as the source spells it. For an archive that is not read yet it is a guess.
	repo    ref.Repo
	version oci.Version
}

func newRequest(source Source, local *Chart) (request, error) {
	from, err := findRepository(source.Repository)
	if err != nil {
		return request{}, err
	}
	r := request{Source: source, from: from, version: source.Selected}
	if r.version == (oci.Version{}) {
		r.version = versionInRegistry(source.Version)
	}
	switch {
	case source.Name != "":
		r.repo, err = from.repoOf(source.Name)
	case !IsArchiveURL(from.URL):
		err = scan.Undeployable(errors.New("it names no chart"))
	case local != nil:
		r.repo, err = from.parent().repoOf(local.Name())
	default:
		r.repo, err = from.parent().repoOf(strings.TrimSuffix(path.Base(from.address.Path), ".tgz"))
	}
	return r, err
}

// versionInRegistry reads 1.2 as a range, as Flux does.
func versionInRegistry(text string) oci.Version {
	_, inexact := semver.StrictNewVersion(strings.TrimPrefix(text, "v"))
	if _, notRange := semver.NewConstraint(cmp.Or(text, "*")); inexact != nil && notRange == nil {
		return oci.Version{Range: cmp.Or(text, "*")}
	}
	return oci.ParseVersion(text)
}

// aliasesOf makes up for how Helm chooses in a registry. In an index it compares versions, so 1.2.0 finds v1.2.0.
// In a registry it takes any version for a tag, and for a range it sees no tag that starts with v.
func aliasesOf(tag string, source Source) (aliases []string) {
	if tag == "" || source.Selected.Range != "" || source.Name == "" {
		return nil
	}
	if _, err := semver.NewVersion(source.Version); err == nil {
		aliases = append(aliases, oci.TagOf(source.Version))
	}
	version, err := semver.NewVersion(oci.VersionOf(tag))
	if err == nil && source.Selected.Tag == "" && versionInRegistry(source.Version).Range != "" {
		aliases = append(aliases, oci.TagOf(version.String()))
	}
	return slices.DeleteFunc(slices.Compact(aliases), func(alias string) bool { return alias == tag })
}

// packCopy returns the artifact of a local archive. A registry's own is better if it has the same bytes.
func (s *Store) packCopy(ctx context.Context, wanted request, local *Chart) (origin Origin) {
	tgz, err := os.ReadFile(local.Path)
	if err != nil {
		return Origin{Err: err}
	}
	address := s.addressOf(wanted)
	if address == "" {
		published, err := s.fetch(ctx, wanted)
		if layer, ok := findLayer(published, chartLayers...); ok && layer.Digest == digest.FromBytes(tgz) {
			return Origin{Artifact: published}
		}
		origin.Unsigned = cmp.Or(err, errors.New("the repository has other bytes"))
	}
	provenance, err := os.ReadFile(local.Path + provenanceSuffix)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return Origin{Err: err}
	}
	if origin.Artifact, err = s.pack(tgz, provenance); err != nil {
		return Origin{Err: fmt.Errorf("%s: %w", local.Path, err)}
	}
	origin.Ref.Repo = wanted.repo
	origin.Ref.Tag = cmp.Or(wanted.Selected.Tag, origin.Ref.Tag)
	origin.URL = address
	return origin
}
