package oci

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Version chooses an artifact in a repository, by the first of Digest, Range and Tag that is set.
// The zero value is the tag "latest".
type Version struct {
	Digest digest.Digest
	// Range stands for the highest version in it, among the tags that match the regular expression Filter.
	Range, Filter string
	Tag           string
}

// ParseVersion reads a revision as Argo CD and Helm do: a digest, a range of versions, or else a tag.
func ParseVersion(text string) Version {
	if d, err := digest.Parse(text); err == nil {
		return Version{Digest: d}
	}
	_, notVersion := semver.NewVersion(text)
	if _, notRange := semver.NewConstraint(text); notVersion != nil && notRange == nil {
		return Version{Range: text}
	}
	return Version{Tag: TagOf(text)}
}

// TagOf returns the tag of a version. A tag cannot hold a +, so Helm writes _ for it.
func TagOf(version string) string { return strings.ReplaceAll(version, "+", "_") }

// VersionOf is the inverse of [TagOf].
func VersionOf(tag string) string { return strings.ReplaceAll(tag, "_", "+") }

// String returns the digest, the range or the tag.
func (v Version) String() string { return cmp.Or(v.Digest.String(), v.Range, v.Tag, "latest") }

// In returns the reference to v in a repository. For a range it has neither a tag nor a digest.
func (v Version) In(repo ref.Repo) (ref.Ref, error) {
	switch {
	case v.Digest != "":
		return repo.At(v.Digest), v.Digest.Validate()
	case v.Range != "":
		return ref.Ref{Repo: repo}, nil
	}
	tagged, err := ref.Parse("host.invalid/name:" + v.String())
	if err != nil || tagged.Tag != v.String() {
		return ref.Ref{Repo: repo}, scan.Undeployable(fmt.Errorf("%q is not a tag", v))
	}
	return repo.Tagged(tagged.Tag), nil
}

// choose is [Version.In], and asks the registry for the tag that a range stands for.
func (s *Store) choose(ctx context.Context, repo ref.Repo, v Version) (ref.Ref, error) {
	if v.Range == "" || v.Digest != "" {
		return v.In(repo)
	}
	tags, err := s.tags.Do(repo, func() ([]string, error) { return s.Client.Tags(ctx, repo) })
	if err != nil {
		return ref.Ref{}, err
	}
	tag, err := v.highest(tags)
	return repo.Tagged(tag), err
}

// highest ignores tags such as 1.2, as Flux and Helm do. Of v1.2.0 and 1.2.0 it takes the one that Helm sees.
func (v Version) highest(tags []string) (chosen string, _ error) {
	constraint, err := semver.NewConstraint(v.Range)
	if err != nil {
		return "", scan.Undeployable(fmt.Errorf("%q is not a range of versions", v.Range))
	}
	filter, err := regexp.Compile(v.Filter)
	if err != nil {
		return "", fmt.Errorf("reading the filter of tags: %w", err)
	}
	var highest *semver.Version
	for _, tag := range tags {
		version, err := semver.StrictNewVersion(VersionOf(strings.TrimPrefix(tag, "v")))
		if err != nil || !filter.MatchString(tag) || !constraint.Check(version) {
			continue
		}
		if highest == nil || version.GreaterThan(highest) || chosen == "v"+tag {
			chosen = tag
			highest = version
		}
	}
	if highest == nil {
		return "", scan.Undeployable(fmt.Errorf("the repository has no version in the range %s", v.Range))
	}
	return chosen, nil
}
