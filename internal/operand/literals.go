package operand

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/operand/gobinary"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

const (
	// sameExpression is the distance, in bytes of code, within which two literals are taken to be used together.
	sameExpression = 256
	// sameRow is the same for the fields of a struct in a table.
	sameRow = 48
	// window is how many literals on each side of a name are looked at.
	window = 300
	// maxVersions is how many tags, and how many digests, are tried for one use of a name.
	maxVersions = 8
	// maxUses bounds the names in one image, nearly all of which are only guesses.
	maxUses = 50_000
)

// use is one place that names an image or a repository.
type use struct {
	name
	file     string
	evidence resolve.Evidence
	// mayBeLatest marks a guess that is likely enough to be an image even with no version.
	mayBeLatest bool
	// doubt, if set, makes its image a warning.
	doubt resolve.Doubt
	// literal is zero for a manifest.
	literal gobinary.Literal
	// versions are those that the code around it has, the nearest first.
	versions []nearVersion
	// settings are the variables and flags around it that are named for an image.
	settings []gobinary.Literal
}

type nearVersion struct {
	version
	at       uint64
	distance uint64
}

// addLiterals adds the names of a program, each with the versions that the same code refers to.
func (s *search) addLiterals(file string, literals []gobinary.Literal) error {
	// The separators and formats between a name and its version do not keep the two apart.
	literals = slices.DeleteFunc(literals, func(l gobinary.Literal) bool {
		return strings.Trim(l.Text, "%sv:@/") == ""
	})
	code := &code{versions: map[string]*version{}, older: map[gobinary.Literal][]string{}}
	code.literals = code.newestOfLists(s.splitLists(literals))
	known := len(s.uses)
	names := map[string]*name{}
	for i, literal := range code.literals {
		n, seen := names[literal.Text]
		if !seen {
			if parsed, ok := s.parseName(literal.Text); ok {
				n = &parsed
			}
			names[literal.Text] = n
		}
		if n != nil {
			s.addUse(file, code, i, *n)
		}
		if namespace, ok := s.parseNamespace(literal.Text); ok {
			s.addJoined(file, code, i, namespace)
		}
		if s.looked > maxUses {
			return fmt.Errorf("%w of %d names", errPastLimit, maxUses)
		}
	}
	s.addFarTags(code, s.uses[known:])
	if len(s.namespaces) > 0 {
		s.addRelative(file, code)
	}
	return nil
}

// splitLists makes a literal of each item in text such as "15=quay.io/a/db:15.6,16=quay.io/a/db:16.2".
func (p parser) splitLists(literals []gobinary.Literal) []gobinary.Literal {
	isSeparator := func(r rune) bool { return r == ',' || r == ';' }
	isList := func(l gobinary.Literal) bool {
		end := strings.IndexFunc(l.Text, isSeparator)
		if end < 0 {
			return false
		}
		first, ok := p.parseName(l.Text[:end])
		return ok && hasVersion(first.image)
	}
	if !slices.ContainsFunc(literals, isList) { // as in most programs, whose literals need no copy then
		return literals
	}
	split := make([]gobinary.Literal, 0, len(literals))
	for _, literal := range literals {
		if !isList(literal) || len(split) > len(literals)+maxUses {
			split = append(split, literal)
			continue
		}
		for item := range strings.FieldsFuncSeq(literal.Text, isSeparator) {
			literal.Text = item
			split = append(split, literal)
		}
	}
	return split
}

func (s *search) addUse(file string, c *code, at int, n name) {
	s.looked++
	u := &use{name: n, file: file, evidence: resolve.EvidenceReference, literal: c.literals[at]}
	if !hasVersion(n.image) {
		u.evidence = resolve.EvidenceName
		u.versions = c.versionsFor(at, n.guess)
	}
	if !s.hosts.has(n.image.Repo.Host) && slices.ContainsFunc(u.versions, nearVersion.isSureDigest) {
		u.guess = false
	}
	if u.guess && !hasVersion(n.image) && n.namespace == "" {
		s.judgeUntagged(u, c.isBesideSetting(at, n.image.Repo))
	}
	if u.guess && !hasVersion(n.image) && len(u.versions) == 0 && !u.mayBeLatest {
		return
	}
	for _, i := range c.around(at) {
		if isSetting(c.literals[i].Text) {
			u.settings = append(u.settings, c.literals[i])
		}
	}
	s.uses = append(s.uses, u)
	for _, v := range u.versions {
		s.noteDigest(v.version)
	}
	if !c.digestsNoted && (!u.guess || u.mayBeLatest) {
		c.digestsNoted = true
		for i := range c.literals {
			if strings.Contains(c.literals[i].Text, "sha256:") && c.version(i) != nil {
				s.noteDigest(*c.version(i))
			}
		}
	}
}

// judgeUntagged looks for other evidence that a guess is a repository. Most one-word names are also those of users,
// labels and ports, so they need a setting.
func (s *search) judgeUntagged(u *use, hasSetting bool) {
	repo := u.image.Repo
	switch text := u.literal.Text; {
	case !s.hosts.has(repo.Host):
		u.guess = !hasSetting || !strings.Contains(repo.Path, "/")
	case hasSetting, text == "busybox", ref.HasHost(text), u.hasUnknownTag && strings.Contains(text, "/"):
		u.mayBeLatest = true
	default:
		u.mayBeLatest = strings.Contains(text, "/") && s.isPublished(repo)
	}
}

func isSetting(text string) bool {
	return len(scan.ImageSettingWords(text)) > 0 && !strings.ContainsAny(text, "/:")
}

// isBesideSetting reports whether a name is the default of a variable or a flag that is named for it.
func (c *code) isBesideSetting(at int, repo ref.Repo) bool {
	return slices.ContainsFunc(c.literals[max(0, at-1):min(len(c.literals), at+2)], func(other gobinary.Literal) bool {
		isClose := gap(c.literals[at], other) <= sameExpression
		return isClose && isSetting(other.Text) && sharedWords(other.Text, repo) > 0
	})
}

func (v nearVersion) isSureDigest() bool { return v.digest != "" && !v.weak }

// code is the literals of one program.
type code struct {
	literals []gobinary.Literal
	versions map[string]*version
	// older holds the rest of each long list of versions, by its highest.
	older        map[gobinary.Literal][]string
	digestsNoted bool
}

func (c *code) hasRelease(i int) bool {
	if i < 0 || i >= len(c.literals) {
		return false
	}
	v := c.version(i)
	return v != nil && v.tag != "" && !v.weak
}

// version returns nil for a literal that is not one.
func (c *code) version(i int) *version {
	text := c.literals[i].Text
	v, seen := c.versions[text]
	if !seen {
		if parsed, ok := parseVersion(text); ok {
			v = &parsed
		}
		c.versions[text] = v
	}
	return v
}

// around returns the other literals of the same function, or of the same row of a table.
func (c *code) around(at int) (others []int) {
	own := c.literals[at]
	for i := max(0, at-window); i < min(len(c.literals), at+window); i++ {
		other := c.literals[i]
		if i != at && other.Function == own.Function && (own.Function != gobinary.Data || gap(own, other) <= sameRow) {
			others = append(others, i)
		}
	}
	return others
}

func gap(a, b gobinary.Literal) uint64 { return max(a.At, b.At) - min(a.At, b.At) }

// versionsFor returns the versions that may belong to a name.
// If the name is a guess or the version is weak, the other must be sure, and right beside it.
func (c *code) versionsFor(at int, guess bool) []nearVersion {
	var tags, digests []nearVersion
	for _, i := range c.around(at) {
		v := c.version(i)
		if v == nil {
			continue
		}
		steps := max(i-at, at-i)
		distance := gap(c.literals[at], c.literals[i]) + uint64(steps) // the items of a slice have no gap
		isAdjacent := steps == 1 && distance <= sameExpression
		if v.weak && guess || (v.weak || guess) && !isAdjacent {
			continue
		}
		if i < at { // a version follows its name, as a rule
			distance += distance/2 + 1
		}
		if v.digest != "" {
			digests = append(digests, nearVersion{*v, c.literals[i].At, distance})
		} else {
			tags = append(tags, nearVersion{*v, c.literals[i].At, distance})
		}
	}
	return append(nearest(digests), nearest(tags)...)
}

func nearest(versions []nearVersion) []nearVersion {
	slices.SortStableFunc(versions, func(a, b nearVersion) int { return cmp.Compare(a.distance, b.distance) })
	return versions[:min(len(versions), maxVersions)]
}

// newestOfLists cuts each long list of versions down to its highest. Such a list has all that are supported.
func (c *code) newestOfLists(literals []gobinary.Literal) []gobinary.Literal {
	isOther := func(l gobinary.Literal) bool { return !isRelease(l.Text) }
	kept := literals[:0]
	for len(literals) > 0 {
		end := 1
		for end < len(literals) && literals[end].At == literals[0].At {
			end++
		}
		list := literals[:end]
		literals = literals[end:]
		if len(list) > maxVersions && !slices.ContainsFunc(list, isOther) {
			newest := slices.MaxFunc(list, func(a, b gobinary.Literal) int { return compareTags(a.Text, b.Text) })
			for _, item := range list {
				c.older[newest] = append(c.older[newest], item.Text)
			}
			list = []gobinary.Literal{newest}
		}
		kept = append(kept, list...)
	}
	return kept
}

// with returns the image that a name and a version make, or the zero value.
func (n name) with(v version) ref.Ref {
	if v.digest != "" {
		return n.image.Repo.At(v.digest)
	}
	if strings.HasSuffix(n.prefix, "v") && strings.HasPrefix(v.tag, "v") {
		return ref.Ref{}
	}
	image, _ := ref.Parse(n.image.Repo.String() + ":" + n.prefix + v.tag + n.suffix)
	return image
}
