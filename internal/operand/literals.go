package operand

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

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
	// hasUnknownTag says that a template adds a tag, so that no other image of the repository stands for this one.
	hasUnknownTag bool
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
	code := &code{literals: newestOfLists(literals), versions: map[string]*version{}}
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
	return nil
}

// addJoined adds the names that lie below a namespace: any with its own tag, and others only right beside it.
func (s *search) addJoined(file string, c *code, at int, namespace string) {
	s.looked++
	for _, i := range c.around(at) {
		text := c.literals[i].Text
		if !strings.Contains(text, ":") && max(i-at, at-i) > 2 {
			continue
		}
		s.looked++
		if n, ok := s.join(namespace, text); ok {
			s.addUse(file, c, i, n)
		}
	}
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
	if u.guess && !hasVersion(n.image) && len(u.versions) == 0 {
		return
	}
	for _, i := range c.around(at) {
		if len(scan.ImageSettingWords(c.literals[i].Text)) > 0 && !strings.ContainsAny(c.literals[i].Text, "/:") {
			u.settings = append(u.settings, c.literals[i])
		}
	}
	s.uses = append(s.uses, u)
	for _, v := range u.versions {
		s.noteDigest(v.version)
	}
	if !c.digestsNoted && !u.guess {
		c.digestsNoted = true
		for i := range c.literals {
			if strings.Contains(c.literals[i].Text, "sha256:") && c.version(i) != nil {
				s.noteDigest(*c.version(i))
			}
		}
	}
}

func (v nearVersion) isSureDigest() bool { return v.digest != "" && !v.weak }

// code is the literals of one program.
type code struct {
	literals     []gobinary.Literal
	versions     map[string]*version
	digestsNoted bool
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
func newestOfLists(literals []gobinary.Literal) []gobinary.Literal {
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
			list = []gobinary.Literal{slices.MaxFunc(list, compareVersions)}
		}
		kept = append(kept, list...)
	}
	return kept
}

func compareVersions(a, b gobinary.Literal) int {
	first, _ := semver.ParseTolerant(a.Text) // one that does not parse counts as the lowest
	second, _ := semver.ParseTolerant(b.Text)
	return first.Compare(second)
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
