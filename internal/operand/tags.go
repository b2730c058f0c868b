package operand

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/pinmirror/pinmirror/internal/operand/gobinary"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// maxFarTags is how many more tags are tried for a repository, the highest first.
const maxFarTags = 16

// addFarTags gives each repository the releases of the functions that have it, or the last part of its name.
// The function that picks an image's default version mostly names its container too.
func (s *search) addFarTags(c *code, uses []*use) {
	releases := map[int][]string{}
	for i, literal := range c.literals {
		if literal.Function != gobinary.Data && c.hasRelease(i) {
			releases[literal.Function] = append(releases[literal.Function], c.version(i).tag)
			releases[literal.Function] = append(releases[literal.Function], c.older[literal]...)
		}
	}
	for function, tags := range releases {
		releases[function] = highest(tags, window)
	}
	functions := map[string][]int{}
	for _, literal := range c.literals {
		if releases[literal.Function] != nil {
			word := strings.TrimSuffix(strings.ToLower(strings.ReplaceAll(literal.Text, "_", "-")), "-version")
			functions[word] = append(functions[word], literal.Function)
		}
	}
	for _, u := range uses {
		if u.guess || hasVersion(u.image) {
			continue
		}
		repo := u.image.Repo
		if s.farTags[repo] == nil {
			s.farTags[repo] = map[string]*use{}
		}
		word := path.Base(repo.Path)
		for _, function := range append(slices.Compact(functions[word]), u.literal.Function) {
			for _, tag := range releases[function] {
				if len(s.farTags[repo]) < window {
					s.farTags[repo][tag] = u
				}
			}
		}
	}
}

func highest(tags []string, most int) []string {
	slices.SortFunc(tags, func(a, b string) int { return compareTags(b, a) })
	tags = slices.Compact(tags)
	return tags[:min(len(tags), most)]
}

func compareTags(a, b string) int {
	first, _ := semver.ParseTolerant(a) // one that does not parse counts as the lowest
	second, _ := semver.ParseTolerant(b)
	if order := first.Compare(second); order != 0 {
		return order
	}
	return strings.Compare(a, b)
}

// matchFarTags takes such a tag as the version of a repository that has no other. It notes the rest for a warning.
func (s *search) matchFarTags(ctx context.Context) error {
	paired := s.pairedRepos()
	taken := map[string]bool{}
	for _, m := range s.matches {
		if m.evidence == resolve.EvidenceTag {
			taken[strings.TrimSuffix(strings.TrimPrefix(m.result.Tag, m.prefix), m.suffix)] = true
		}
	}
	var far []match
	for _, repo := range slices.SortedFunc(maps.Keys(s.farTags), ref.CompareRepos) {
		tags := slices.Collect(maps.Keys(s.farTags[repo]))
		tags = slices.DeleteFunc(tags, func(tag string) bool { return taken[tag] })
		for _, tag := range highest(tags, maxFarTags) {
			u := s.farTags[repo][tag]
			far = append(far, match{&use{name: u.name, file: u.file}, u.with(version{tag: tag}), resolve.EvidenceTag})
		}
	}
	far, err := s.confirmed(ctx, far)
	byRepo := map[ref.Repo][]match{}
	for _, m := range far {
		if !slices.ContainsFunc(s.matches, func(known match) bool { return known.result == m.result }) {
			byRepo[m.result.Repo] = append(byRepo[m.result.Repo], m)
		}
	}
	for repo, found := range byRepo {
		// Code also compares a version with the one that brought a feature, and that is seldom a patch release.
		if len(found) == 1 && !paired[repo] && !strings.HasSuffix(found[0].result.Tag, ".0") {
			s.matches = append(s.matches, found[0])
			continue
		}
		others := resolve.Operand{Image: ref.Ref{Repo: repo}, Evidence: resolve.EvidenceName, File: found[0].file}
		for _, m := range found {
			others.Tags = append(others.Tags, m.result.Tag)
		}
		others.Unproven = !paired[repo]
		if paired[repo] {
			others.Doubt = resolve.DoubtVersion
		}
		s.doubts = append(s.doubts, others)
	}
	return err
}

// doubtLatest sets aside a "latest" that only data holds, if the program has another version of that repository.
// Such data is mostly left from tests, and would cost a rule for tags.
func (s *search) doubtLatest() {
	isLatest := func(m match) bool {
		return m.result.Tag == "latest" && m.literal.Text != "" && m.literal.Function == gobinary.Data
	}
	versioned := map[ref.Repo]bool{}
	for _, m := range s.matches {
		versioned[m.result.Repo] = versioned[m.result.Repo] || m.result.Tag != "latest"
	}
	s.matches = slices.DeleteFunc(s.matches, func(m match) bool {
		if isLatest(m) && versioned[m.result.Repo] {
			s.doubt(m, resolve.DoubtLatest)
			return true
		}
		return false
	})
}

// confirmUntagged turns a guess that has no version into a likely name, unless its repository has no "latest".
func (s *search) confirmUntagged(ctx context.Context) error {
	paired := s.pairedRepos()
	guesses := slices.Clone(s.uses)
	guesses = slices.DeleteFunc(guesses, func(u *use) bool { return !u.mayBeLatest || paired[u.image.Repo] })
	var candidates []ref.Ref
	for _, u := range guesses {
		s.proof.optional[u.image.Repo] = u.image.Repo.Host == s.defaultHost
		candidates = append(candidates, u.image.ByTag())
	}
	err := s.proof.ask(ctx, candidates)
	for _, u := range guesses {
		u.guess = s.proof.lacks(u.image.ByTag())
	}
	return err
}
