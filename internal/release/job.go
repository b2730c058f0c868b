package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/catalog/layers"
	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/content"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// releasesInFlight bounds the release images that are read at once.
const releasesInFlight = 16

// Job is the releases of one run.
type Job struct {
	*Services
	Requests []Request
	Store    *layers.Store
	// Tags resolves tags.
	Tags resolve.Source
	Skip scan.Exceptions
	// Earlier is what the mirror has. Prune says that the run gives that up.
	Earlier resolve.Lock
	Prune   bool

	// Releases and Paths are the result of [Job.Read].
	Releases []*Release
	Paths    []Path
}

// Release is one whose signature is valid, and whose images are known.
type Release struct {
	resolve.LockedRelease
	// Sites are the release image, and then its components with the skipped ones.
	Sites []*scan.Site

	request  *Request
	previous []string
	images   []resolve.Image
}

// Read chooses the releases and reads them. One that has a fault is left out.
func (j *Job) Read(ctx context.Context) (problems scan.Problems) {
	var choices []choice
	for i := range j.Requests {
		for _, result := range j.choose(ctx, &j.Requests[i]) {
			choices = append(choices, result.choices...)
			j.Paths = append(j.Paths, result.paths...)
			problems = append(problems, result.problems...)
		}
	}
	for _, result := range parallel.Map(releasesInFlight, choices, func(c choice) reading { return j.read(ctx, c) }) {
		problems = append(problems, result.problems...)
		if result.release != nil {
			j.Releases = append(j.Releases, result.release)
		}
	}
	slices.SortStableFunc(j.Releases, func(a, b *Release) int { return resolve.CompareVersions(a.Version, b.Version) })
	for _, release := range j.Releases {
		problems = append(problems, j.checkPrevious(release, j.Releases)...)
	}
	return problems
}

type reading struct {
	release  *Release
	problems scan.Problems
}

func (j *Job) read(ctx context.Context, c choice) reading {
	name := cmp.Or(c.expected.Version, c.image.String())
	site := c.request.site("release", c.image)
	if j.isSkipped(c.request, site) {
		err := fmt.Errorf("it is left out, and no update path can lead through it, because %s", site.Skip.Why)
		return reading{problems: scan.Problems{c.request.problem(name, err).AsWarning()}}
	}
	release, err := j.readRelease(ctx, c)
	if err != nil {
		return reading{problems: scan.Problems{c.request.problem(name, err)}}
	}
	result := reading{release: release}
	warn := func(format string, args ...any) {
		result.problems = append(result.problems, c.request.problem(name, fmt.Errorf(format, args...)).AsWarning())
	}
	if release.Signature == nil {
		warn("it has no signature, so a cluster updates to it only by force")
	}
	var skipped []string
	for _, site := range release.Sites {
		if site.IsSkipped() {
			skipped = append(skipped, site.Name)
		}
	}
	if len(skipped) > 0 {
		warn("a cluster fails if it needs one of the components that are left out: %s", strings.Join(skipped, ", "))
	}
	return result
}

func (j *Job) readRelease(ctx context.Context, c choice) (*Release, error) {
	image, err := j.pin(ctx, c.image)
	if err != nil {
		return nil, err
	}
	p, err := readPayload(ctx, j.Store, image, c.request.Only)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", image.Repo, err)
	}
	locked, err := p.confirm(c.expected)
	if err != nil {
		return nil, fmt.Errorf("%s %w", image, err)
	}
	locked.Signature, err = j.signature(ctx, image.Digest, locked.OKD)
	if err != nil && (!j.Unsigned || !errors.Is(err, errNoSignature)) {
		return nil, err
	}
	r := &Release{LockedRelease: resolve.LockedRelease{Image: image.ByDigest(), Release: locked}, request: c.request}
	r.previous = p.previous
	r.Sites = []*scan.Site{c.request.site("release", image.Repo.Tagged(r.Name()).WithDigest(image.Digest))}
	for _, tag := range []string{r.Name(), image.Tag} {
		r.images = append(r.images, resolve.Image{Ref: image.Repo.Tagged(tag).WithDigest(image.Digest), Only: c.request.Only})
	}
	return r, j.addComponents(ctx, r, p)
}

// confirm returns the release of a payload, if that is the one which was expected.
func (p *payload) confirm(expected resolve.Release) (*resolve.Release, error) {
	switch {
	case expected.Version == "":
		return &resolve.Release{Version: p.version, Architecture: p.architecture, OKD: isOKD(p.version)}, nil
	case expected.Version != p.version:
		return nil, fmt.Errorf("is the release %s", p.version)
	case expected.Architecture != p.architecture && p.architecture != resolve.MultiArchitecture:
		return nil, fmt.Errorf("is for %s, and not for %s", p.architecture, expected.Architecture)
	}
	return &expected, nil
}

func (j *Job) addComponents(ctx context.Context, r *Release, p *payload) error {
	components := p.components
	if r.request.KubeVirt {
		disks, err := p.kubeVirtDisks(r.nodeArchitectures())
		if err != nil {
			return err
		}
		components = slices.Concat(components, disks)
	}
	for _, c := range components {
		site := r.request.componentSite(c)
		r.Sites = append(r.Sites, site)
		if j.isSkipped(r.request, site) {
			continue
		}
		image, err := j.pin(ctx, c.image)
		if err != nil {
			return fmt.Errorf("its component %s: %w", c.name, err)
		}
		r.images = append(r.images, resolve.Image{Ref: image, ByTag: !c.image.Pinned(), Only: r.request.Only})
		r.Needs = append(r.Needs, image.ByDigest())
	}
	slices.SortFunc(r.Needs, ref.Compare)
	r.Needs = slices.Compact(r.Needs)
	return nil
}

// nodeArchitectures returns those that a cluster of this release can have, or none for any.
func (r *Release) nodeArchitectures() []string {
	if r.Architecture != resolve.MultiArchitecture {
		return []string{r.Architecture}
	}
	var names []string
	for _, platform := range r.request.Only.Names() {
		names = append(names, strings.Split(platform, "/")[1])
	}
	return names
}

func (r Request) site(rule string, image ref.Ref) *scan.Site {
	return &scan.Site{
		File: r.Place.File, Line: r.Place.Line, Rule: rule,
		Text: image.String(), Ref: image, Certainty: scan.Sure, Form: scan.Unwritten,
	}
}

func (r Request) componentSite(c component) *scan.Site {
	return &scan.Site{
		File: r.Place.File, Line: r.Place.Line, Rule: "release-component", Name: c.name,
		Text: c.image.String(), Ref: c.image, Certainty: scan.Sure, Form: scan.Unwritten,
	}
}

func (j *Job) isSkipped(request *Request, site *scan.Site) bool {
	j.Skip.Apply([]*scan.Site{site})
	request.Blocked.Apply([]*scan.Site{site})
	return site.IsSkipped()
}

// pin returns an image with its digest.
func (j *Job) pin(ctx context.Context, image ref.Ref) (ref.Ref, error) {
	if image.Pinned() {
		return image, nil
	}
	d, err := j.Tags.Digest(ctx, image.ByTag())
	if err != nil {
		return image, fmt.Errorf("resolving %s: %w", image, err)
	}
	return image.ByTag().WithDigest(d), nil
}

// Items returns the release image under each of its tags, and its components.
func (r *Release) Items() []content.Item {
	var items []content.Item
	for _, image := range r.images {
		item := content.New(image, resolve.KindImage, resolve.Need{Release: r.Name()})
		if image.Ref.ByDigest() == r.Image {
			item = content.New(image, resolve.KindRelease, resolve.Need{File: r.request.Place.File, Line: r.request.Place.Line})
			item.Release = r.Release
		}
		items = append(items, item)
	}
	return items
}
