package operand

import (
	"cmp"
	"context"
	"errors"
	"maps"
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
func (f *Finder) sites(ctx context.Context, c container, r *reading, allowed hosts) (found scan.Found) {
	operands := r.Operands[:min(len(r.Operands), maxOperands)]
	for _, each := range parallel.Map(lookupsInFlight, operands, func(o resolve.Operand) scan.Found {
		site := c.siteOf(o)
		f.Exceptions.Apply([]*scan.Site{site})
		one := scan.Found{Sites: []*scan.Site{site}}
		switch setting := c.overriding(o, operands); {
		case site.IsSkipped():
		case setting != "":
			site.SkipAs(scan.NotPulled, setting+" overrides it")
		case o.Doubt != "" && f.added[o.Image.Repo], o.Prefix != "" && f.isAnyNamed(o.Prefix, c):
			site.SkipAs(scan.NotPulled, "the inputs name such an image")
		case o.Doubt != "":
			site.SkipAs(scan.MaybePulled, doubts[o.Doubt]+suchAs(o.Tags))
		case o.Prefix != "":
			site.SkipAs(scan.Unpaired, "the operator builds names that start in this way, and none of them was found")
		case !hasVersion(o.Image):
			one.Problems = f.skipUnproven(site, c, o, r.unanswered[o.Image.Repo])
		default:
			if err := f.confirm(ctx, site, o, allowed); err != nil {
				one.Problems = f.skipUnproven(site, c, o, err)
			}
		}
		return one
	}) {
		found.Add(each)
	}
	return found
}

func (c container) siteOf(o resolve.Operand) *scan.Site {
	text := o.Image.String()
	if o.Prefix != "" {
		text = o.Prefix + "NAME"
	}
	file := o.File
	if c.Role == scan.Operand {
		file = c.Ref.Repo.String() + ":" + file
	}
	return &scan.Site{
		File: c.File, Line: c.Line, Rule: "operand/" + string(o.Evidence), FoundIn: file,
		Text: text, Ref: o.Image, Role: scan.Operand, Form: scan.Unwritten, Certainty: scan.Sure,
	}
}

var doubts = map[resolve.Doubt]string{
	resolve.DoubtOff:      "the operator's chart has it turned off, and a custom resource may turn it on",
	resolve.DoubtVersion:  "a custom resource may ask for another version that the operator names",
	resolve.DoubtLatest:   "the operator has another version of it, and may not use this one",
	resolve.DoubtText:     "the operator has it in a command or a sentence, which may be only an example",
	resolve.DoubtRegistry: "the operator names this registry and this image apart, and may join them",
}

func suchAs(tags []string) string {
	const most = 3
	if len(tags) == 0 {
		return ""
	}
	return ", such as " + strings.Join(tags[:min(len(tags), most)], ", ")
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

// skipUnproven says why a name yields no image, and fails if a registry did not answer.
// err is nil if no version was found for it.
func (f *Finder) skipUnproven(site *scan.Site, c container, o resolve.Operand, err error) scan.Problems {
	const named = "the operator names it, but "
	switch {
	case f.isNamed(site.Ref.Repo, c), err != nil && f.Relocation.Trace(c.Ref).Repo == site.Ref.Repo:
		site.SkipAs(scan.NotPulled, "the inputs name an image of this repository")
	case err == nil && len(o.Tags) > 0:
		site.SkipAs(scan.Unpaired, "the operator names this repository, and tags that may belong to it"+suchAs(o.Tags))
	case err == nil:
		site.SkipAs(scan.Unpaired, "the operator names this repository, but no tag or digest for it was found")
	case errors.Is(err, errUnknownHost), errors.Is(err, resolve.ErrNotLocked):
		site.SkipAs(scan.Unpaired, named+err.Error())
	case isAbsent(err):
		site.SkipAs(scan.Unpaired, named+"its registry does not have it, or needs a login")
	default:
		site.SkipAs(scan.NotPulled, named+"its registry does not answer: "+err.Error())
		return scan.Problems{site.OperandProblem()}
	}
	return nil
}

// isNamed reports whether the user or the publisher has said which image of a repository is meant.
// The operator's own image does not say so, since the code may add a tag that no rule redirects.
func (f *Finder) isNamed(repo ref.Repo, c container) bool {
	return f.added[repo] ||
		c.csv != nil && slices.ContainsFunc(c.csv.Sites, func(site *scan.Site) bool {
			return site.Ref.Repo == repo && !site.IsSkipped() && site.Role != scan.Example && site.Ref != c.Ref
		})
}

// isAnyNamed is the same for the repositories that start with a prefix, as the operator's own often does.
func (f *Finder) isAnyNamed(prefix string, c container) bool {
	repos := slices.Collect(maps.Keys(f.added))
	if c.csv != nil {
		for _, site := range c.csv.Sites {
			if site.Role == scan.Related {
				repos = append(repos, site.Ref.Repo)
			}
		}
	}
	return slices.ContainsFunc(repos, func(repo ref.Repo) bool {
		return repo != c.Ref.Repo && strings.HasPrefix(repo.String(), prefix)
	})
}

// overriding returns the variable or flag that takes the place of an operand, or "".
func (c container) overriding(o resolve.Operand, all []resolve.Operand) string {
	if c.Launch == nil {
		return ""
	}
	isUnset := func(name string) bool {
		return !slices.ContainsFunc(c.Launch.Settings, func(s scan.NamedValue) bool { return s.Name == name })
	}
	switch {
	case slices.ContainsFunc(o.Settings, isUnset):
		return ""
	case len(o.Settings) > 0:
		return strings.Join(o.Settings, " and ")
	case o.Image.Pinned(): // to keep it costs no rule for tags
		return ""
	}
	return c.overridingByName(o.Image, all)
}

// overridingByName goes by the last part of the name, where the code does not show which setting it reads.
// An operator may have several versions of an image, so each needs a setting of its own.
func (c container) overridingByName(image ref.Ref, all []resolve.Operand) string {
	name := path.Base(image.Repo.Path)
	var settings []string
	for _, setting := range c.Launch.Settings {
		value, err := ref.Parse(setting.Value)
		switch {
		case err != nil || path.Base(value.Repo.Path) != name:
		case cmp.Or(value.Tag, c.commentTag(setting.Value)) == image.Tag:
			return setting.Name
		default:
			settings = append(settings, setting.Name)
		}
	}
	versions := 0
	for _, other := range all {
		isDefault := other.Doubt == "" && (hasVersion(other.Image) || other.Image == image)
		if isDefault && path.Base(other.Image.Repo.Path) == name {
			versions++
		}
	}
	if len(settings) < max(versions, 1) {
		return ""
	}
	return strings.Join(settings, " or ")
}

// commentTag returns the tag that a pin in the container's CSV has moved into a comment, or "".
func (c container) commentTag(text string) string {
	if c.csv == nil {
		return ""
	}
	if i := slices.IndexFunc(c.csv.Sites, func(site *scan.Site) bool { return site.Text == text }); i >= 0 {
		return c.csv.Sites[i].CommentTag
	}
	return ""
}
