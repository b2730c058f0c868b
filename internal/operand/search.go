package operand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/operand/gobinary"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// search gathers the names in one image, and then pairs them with versions.
type search struct {
	parser
	proof *proof

	hasCode  bool
	programs []string
	uses     []*use
	digests  []digest.Digest
	// looked counts the names, and scanned the bytes of the manifests.
	looked, scanned int

	namespaces []namespace
	// relative are words with a version, and have no name until they are put below a namespace.
	relative []*use
	// farTags are all that may be tags of a repository, each with a use of that repository.
	farTags map[ref.Repo]map[string]*use

	matches []match
	doubts  []resolve.Operand
}

// match is an image that a use stands for.
type match struct {
	*use
	result   ref.Ref
	evidence resolve.Evidence
}

func (s *search) noteDigest(v version) {
	if v.digest != "" && !v.weak {
		s.digests = append(s.digests, v.digest)
	}
}

func newSearch(source resolve.Source, p parser) *search {
	return &search{parser: p, proof: newProof(source, p.hosts), farTags: map[ref.Repo]map[string]*use{}}
}

// prove returns the operands in order, with those in doubt, and the likely names that no registry confirms.
func (s *search) prove(ctx context.Context) ([]resolve.Operand, error) {
	if err := s.match(ctx, s.uses); err != nil {
		return nil, err
	}
	s.dropShortNames()
	steps := []func(context.Context) error{s.confirmUntagged, s.matchFarDigests, s.matchFarNames, s.matchFarTags}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	s.doubtLatest()
	operands := slices.Concat(s.proven(), s.unknownNames(), s.doubts, s.unproven())
	if len(operands) > maxOperands {
		return nil, fmt.Errorf("%w of %d operands", errPastLimit, maxOperands)
	}
	slices.SortStableFunc(operands, func(a, b resolve.Operand) int { return ref.Compare(a.Image, b.Image) })
	return slices.CompactFunc(operands, func(a, b resolve.Operand) bool { return a.Image == b.Image }), nil
}

// match finds the images of uses, each with its own version or with one that is near it.
func (s *search) match(ctx context.Context, uses []*use) error {
	var candidates []ref.Ref
	for _, u := range uses {
		candidates = append(candidates, u.image)
		for _, v := range u.versions {
			candidates = append(candidates, u.with(v.version))
		}
	}
	if err := s.proof.ask(ctx, candidates); err != nil {
		return err
	}
	for _, u := range uses {
		switch m := (match{u, u.image, u.evidence}); {
		case !s.proof.exists(u.image):
		case u.doubt != "":
			s.doubt(m, u.doubt)
		default:
			s.matches = append(s.matches, m)
		}
	}
	s.matchNear(uses)
	return nil
}

// confirmed returns the matches whose images exist.
func (s *search) confirmed(ctx context.Context, matches []match) ([]match, error) {
	var candidates []ref.Ref
	for _, m := range matches {
		candidates = append(candidates, m.result)
	}
	err := s.proof.ask(ctx, candidates)
	return slices.DeleteFunc(matches, func(m match) bool { return !s.proof.exists(m.result) }), err
}

func (s *search) doubt(m match, why resolve.Doubt) {
	s.doubts = append(s.doubts, resolve.Operand{Image: m.result, Evidence: m.evidence, File: m.file, Doubt: why})
}

func (s *search) pairedRepos() map[ref.Repo]bool {
	paired := map[ref.Repo]bool{}
	for _, m := range s.matches {
		paired[m.result.Repo] = true
	}
	return paired
}

// place is one function of a program, or one entry of its data.
type place struct {
	file     string
	function int
	at       uint64
}

func (u *use) place() place {
	if u.literal.Function == gobinary.Data {
		return place{file: u.file, at: u.literal.At}
	}
	return place{file: u.file, function: u.literal.Function}
}

type pairing struct {
	*use
	nearVersion
}

// order puts code before data, where a neighbour may be unrelated, and digests before tags.
func (p pairing) order() []uint64 {
	order := []uint64{0, 0, p.distance}
	if p.literal.Function == gobinary.Data {
		order[0] = 1
	}
	if p.digest == "" {
		order[1] = 1
	}
	return order
}

// matchNear takes every digest that a registry confirms, since that is proof. A tag is not, as many repositories
// have a v1.2.0. So a name gets its nearest tag, and others only if they are close and no nearer name has them.
func (s *search) matchNear(uses []*use) {
	var pairings []pairing
	for _, u := range uses {
		for _, v := range u.versions {
			if s.proof.exists(u.with(v.version)) {
				pairings = append(pairings, pairing{u, v})
			}
		}
	}
	slices.SortStableFunc(pairings, func(a, b pairing) int { return slices.Compare(a.order(), b.order()) })
	type key struct {
		place
		repo ref.Repo
	}
	paired := map[key]resolve.Evidence{}
	inCode := map[string]bool{} // tags that code has paired, which makes their variables' neighbours unrelated
	taken := map[place]ref.Repo{}
	for _, p := range pairings {
		repo := p.image.Repo
		own, tag := key{p.place(), repo}, place{file: p.file, at: p.at}
		isData := p.literal.Function == gobinary.Data
		owner, isTaken := taken[tag]
		isClose := p.distance <= sameExpression && !p.weak && !isData && (!isTaken || owner == repo)
		evidence := resolve.EvidenceTag
		switch {
		case p.digest != "":
			evidence = resolve.EvidenceDigest
		case isData && inCode[p.tag], paired[own] == resolve.EvidenceDigest, paired[own] != "" && !isClose:
			continue
		}
		paired[own] = evidence
		inCode[p.tag] = inCode[p.tag] || !isData
		taken[tag] = cmp.Or(owner, repo)
		s.matches = append(s.matches, match{p.use, p.with(p.version), evidence})
	}
}

// matchFarDigests tries each digest that is left with every repository,
// and each repository that is left with every digest.
func (s *search) matchFarDigests(ctx context.Context) error {
	paired := s.pairedRepos()
	claimed := map[digest.Digest]bool{}
	for _, m := range s.matches {
		claimed[m.result.Digest] = true
	}
	digests := slices.Compact(slices.Sorted(slices.Values(s.digests)))
	tried := map[ref.Repo]bool{}
	var far []match
	for _, u := range s.uses {
		repo := u.image.Repo
		isLikely := !u.guess || u.mayBeLatest && repo.Host != s.defaultHost
		if !isLikely || hasVersion(u.image) || tried[repo] || !s.hosts.has(repo.Host) || len(far) > maxLookups {
			continue
		}
		tried[repo] = true
		for _, d := range digests {
			if !paired[repo] || !claimed[d] {
				far = append(far, match{&use{name: u.name, file: u.file}, repo.At(d), resolve.EvidenceDigest})
			}
		}
	}
	far, err := s.confirmed(ctx, far)
	s.matches = append(s.matches, far...)
	return err
}

// proven gives an operand its settings only if each function that uses it reads one.
func (s *search) proven() (operands []resolve.Operand) {
	byPlace := map[place][]match{}
	for _, m := range s.matches {
		byPlace[m.place()] = append(byPlace[m.place()], m)
	}
	settings := map[ref.Ref]map[string]bool{}
	for _, matches := range byPlace {
		if matches[0].literal.Function == gobinary.Data {
			continue
		}
		for image, setting := range settingsOf(matches) {
			if settings[image] == nil {
				settings[image] = map[string]bool{}
			}
			settings[image][setting] = true
		}
	}
	for _, m := range s.matches {
		operand := resolve.Operand{Image: m.result, Evidence: m.evidence, File: m.file}
		if !settings[m.result][""] {
			operand.Settings = slices.Sorted(maps.Keys(settings[m.result]))
		}
		operands = append(operands, operand)
	}
	return operands
}

// settingsOf returns the setting, or "", for each image of one function. A setting overrides one image:
// the one whose name it fits best, and then the nearest.
func settingsOf(matches []match) map[ref.Ref]string {
	type fit struct {
		image   ref.Ref
		setting string
		share   float64
		gap     uint64
	}
	var fits []fit
	settings := map[ref.Ref]string{}
	for _, m := range matches {
		settings[m.result] = ""
		for _, setting := range m.settings {
			if share := sharedWords(setting.Text, m.result.Repo); share > 0 {
				fits = append(fits, fit{m.result, setting.Text, share, gap(m.literal, setting)})
			}
		}
	}
	slices.SortStableFunc(fits, func(a, b fit) int {
		return cmp.Or(cmp.Compare(b.share, a.share), cmp.Compare(a.gap, b.gap))
	})
	taken := map[string]bool{}
	for _, f := range fits {
		if settings[f.image] == "" && !taken[f.setting] {
			settings[f.image] = f.setting
			taken[f.setting] = true
		}
	}
	return settings
}

// sharedWords returns the share of a setting's words that are in the last part of a repository's name.
func sharedWords(setting string, repo ref.Repo) float64 {
	words := scan.ImageSettingWords(setting)
	shared := 0
	for _, word := range words {
		if len(word) > 2 && strings.Contains(path.Base(repo.Path), word) {
			shared++
		}
	}
	return float64(shared) / float64(len(words))
}

// unproven returns the likely names for which no image was found, and the guesses about which no registry answered.
func (s *search) unproven() (operands []resolve.Operand) {
	covered := map[string]bool{} // each repository that has an operand, and the namespaces above it
	matched := map[gobinary.Literal]bool{}
	for _, m := range s.matches {
		matched[m.literal] = m.literal.Text != ""
		for name := m.result.Repo.String(); name != "."; name = path.Dir(name) {
			covered[name] = true
		}
	}
	for _, u := range s.uses {
		isCovered := matched[u.literal] || !hasVersion(u.image) && !u.hasUnknownTag && covered[u.image.Repo.String()]
		isUnanswered := s.proof.failures[u.image.Repo] != nil
		if !s.proof.exists(u.image) && (isUnanswered || !u.guess && !isCovered) {
			operands = append(operands, s.unprovenOperand(u))
		}
	}
	return operands
}

// unprovenOperand keeps the nearest version of a name if the registry could not be asked about it.
// A later run that has the login, or uses the host, can then confirm it with no need to read the image again.
func (s *search) unprovenOperand(u *use) resolve.Operand {
	operand := resolve.Operand{Image: u.image, Evidence: u.evidence, File: u.file, Unproven: true, Doubt: u.doubt}
	if len(u.versions) == 0 || u.versions[0].distance > sameExpression {
		return operand
	}
	image := u.with(u.versions[0].version)
	if hasVersion(image) && (!s.hosts.has(image.Repo.Host) || errors.Is(s.proof.answers[image], registry.ErrDenied)) {
		operand.Image = image
		operand.Evidence = resolve.EvidenceTag
		if image.Pinned() {
			operand.Evidence = resolve.EvidenceDigest
		}
	}
	return operand
}
