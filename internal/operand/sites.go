package operand

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

var errUnknownHost = errors.New("its registry is not one that this run uses")

// sites returns what a reading means for one container. A reading may come from a mirror, so it is not trusted.
func (f *Finder) sites(ctx context.Context, c container, r *reading, allowed hosts) []*scan.Site {
	operands := r.Operands[:min(len(r.Operands), maxOperands)]
	sites := parallel.Map(lookupsInFlight, operands, func(o resolve.Operand) *scan.Site {
		site := &scan.Site{
			File: c.File, Line: c.Line, Rule: "operand/" + string(o.Evidence), FoundIn: o.File,
			Text: o.Image.String(), Ref: o.Image, Role: scan.Operand, Form: scan.Unwritten, Certainty: scan.Sure,
		}
		if setting := overriddenBy(c.Launch, o, operands); setting != "" {
			site.SkipAs(scan.NotPulled, setting+" overrides it")
			return site
		}
		if f.Exceptions.Skip.Match(site) || !hasVersion(o.Image) {
			f.skipUnproven(site, c, r.unanswered[o.Image.Repo])
		} else if err := f.confirm(ctx, site, o, allowed); err != nil {
			f.skipUnproven(site, c, err)
		}
		return site
	})
	f.Exceptions.Apply(sites)
	return sites
}

func hasVersion(image ref.Ref) bool { return image.Tag != "" || image.Pinned() }

// confirm asks again for an operand that is unproven, since a login may have been added. It also looks up a tag.
func (f *Finder) confirm(ctx context.Context, site *scan.Site, o resolve.Operand, allowed hosts) error {
	switch {
	case !allowed.has(o.Image.Repo.Host):
		return errUnknownHost
	case o.Image.Pinned() && !o.Unproven:
		return nil
	}
	d, err := f.digestOf(ctx, o.Image)
	switch {
	case err == nil && !o.Image.Pinned():
		site.LockTo(d)
	case err != nil && o.Unproven:
		return err
	}
	return nil // a proven tag that is gone fails as any other does
}

func (f *Finder) digestOf(ctx context.Context, image ref.Ref) (digest.Digest, error) {
	if !f.RecallOnly {
		return f.Source.Digest(ctx, image)
	}
	for _, lock := range f.Earlier().Locks {
		if d, err := lock.Digest(ctx, image); err == nil {
			return d, nil
		}
		if image.Pinned() && lock.DetailsOf(image).Kind != "" {
			return image.Digest, nil
		}
	}
	return "", resolve.ErrNotLocked
}

// skipUnproven says why a name yields no image. err is nil if no version was found for it.
func (f *Finder) skipUnproven(site *scan.Site, c container, err error) {
	const named = "the operator names it, but "
	switch {
	case f.isNamed(site.Ref.Repo, c):
		site.SkipAs(scan.NotPulled, "the inputs name an image of this repository")
	case err == nil:
		site.SkipAs(scan.Unpaired, "the operator names this repository, but no tag or digest for it was found")
	case errors.Is(err, errUnknownHost), errors.Is(err, resolve.ErrNotLocked):
		site.SkipAs(scan.Unpaired, named+err.Error())
	case isAbsent(err):
		site.SkipAs(scan.Unpaired, named+"its registry does not have it, or needs a login")
	case site.Ref.Repo.Host == f.defaultHost(): // a short name is only a guess, and many networks block Docker Hub
		site.SkipAs(scan.Unpaired, named+"its registry does not answer: "+err.Error())
	default:
		site.SkipAs(scan.UnknownImage, named+"its registry does not answer: "+err.Error())
	}
}

// isNamed reports whether the user or the publisher has said which image of a repository is meant.
func (f *Finder) isNamed(repo ref.Repo, c container) bool {
	return f.added[repo] || f.Relocation.Trace(c.Ref).Repo == repo ||
		c.csv != nil && slices.ContainsFunc(c.csv.Sites, func(site *scan.Site) bool {
			return site.Ref.Repo == repo && !site.IsSkipped() && site.Role != scan.Example
		})
}

// overriddenBy returns the variable or flag of a container that takes the place of an operand, or "".
func overriddenBy(launch *scan.Launch, o resolve.Operand, all []resolve.Operand) string {
	if launch == nil {
		return ""
	}
	isUnset := func(name string) bool {
		return !slices.ContainsFunc(launch.Settings, func(s scan.NamedValue) bool { return s.Name == name })
	}
	switch {
	case slices.ContainsFunc(o.Settings, isUnset):
		return ""
	case len(o.Settings) > 0:
		return strings.Join(o.Settings, " and ")
	case o.Image.Pinned(): // to keep it costs no rule for tags
		return ""
	}
	return overriddenByName(launch, o.Image, all)
}

// overriddenByName goes by the last part of the name, where the code does not show which setting it reads.
// An operator may have several versions of an image, so each needs a setting of its own.
func overriddenByName(launch *scan.Launch, image ref.Ref, all []resolve.Operand) string {
	name := path.Base(image.Repo.Path)
	var settings []string
	for _, setting := range launch.Settings {
		value, err := ref.Parse(setting.Value)
		switch {
		case err != nil || path.Base(value.Repo.Path) != name:
		case value.Tag == image.Tag:
			return setting.Name
		default:
			settings = append(settings, setting.Name)
		}
	}
	versions := 0
	for _, other := range all {
		if path.Base(other.Image.Repo.Path) == name {
			versions++
		}
	}
	if len(settings) < versions {
		return ""
	}
	return strings.Join(settings, " or ")
}
