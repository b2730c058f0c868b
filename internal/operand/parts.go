package operand

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/operand/gobinary"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

const (
	// maxParts is how many constants may follow a namespace to make one name.
	maxParts = 3
	// maxFarNames bounds the names that are tried below the namespaces of other functions.
	maxFarNames = 400
)

// namespace is a registry, perhaps with an organisation, to which the code adds a name.
type namespace struct {
	// prefix and suffix stand around the name, as in "quay.io/acme/%s:v1.2".
	prefix, suffix string
	// isOpen says that the text cannot be a repository itself.
	isOpen bool
	file   string
}

func (n namespace) isHost() bool { return strings.IndexByte(n.prefix, '/') == len(n.prefix)-1 }

// parseNamespace takes "quay.io", "quay.io/acme", "quay.io/acme/db-" and "quay.io/acme/%s:v1.2".
func (p parser) parseNamespace(text string) (n namespace, ok bool) {
	host, _, _ := strings.Cut(text, "/")
	if !p.hosts.has(host) && (host == text || !looksLikeRegistry(host) || !ref.HasHost(text)) {
		return n, false
	}
	parts := verb.Split(text, 2)
	n.prefix = parts[0]
	n.isOpen = len(parts) == 2 || strings.HasSuffix(text, "/") || strings.HasSuffix(text, "-")
	if len(parts) == 2 && strings.HasPrefix(parts[1], ":") {
		n.suffix = parts[1]
	}
	if !n.isOpen {
		n.prefix += "/"
	}
	below := strings.TrimPrefix(n.prefix, host+"/")
	return n, below != "library/" && !strings.ContainsAny(below, ":@%") && (n.isOpen || strings.Count(below, "/") < 2)
}

// join puts a namespace before text such as "agent", "/agent:v1" or "%s/agent:%s".
func (p parser) join(below namespace, text string) (name, bool) {
	text = relative(text)
	if _, isVersion := parseVersion(text); isVersion || ref.HasHost(text) {
		return name{}, false
	}
	n, ok := p.parseName(below.prefix + text + below.suffix)
	n.guess = true
	n.namespace = below.prefix
	return n, ok && (n.image.Tag == "" || isTag(n.image.Tag) && !isPort(n.image.Tag))
}

func relative(text string) string { return strings.TrimPrefix(strings.TrimPrefix(text, "%s"), "/") }

var pathWord = regexp.MustCompile(`^[a-z][a-z0-9_/-]*[a-z0-9]$`)

// addJoined adds the names that lie below a namespace: any with its own tag, and others only right beside it.
func (s *search) addJoined(file string, c *code, at int, below namespace) {
	s.looked++
	below.file = file
	s.namespaces = append(s.namespaces, below)
	longer := below // with the words that follow it
	for _, i := range c.around(at) {
		text := c.literals[i].Text
		if strings.Contains(text, ":") || max(i-at, at-i) <= 2 {
			s.looked++
			if n, ok := s.join(below, text); ok {
				s.addUse(file, c, i, n)
			}
		}
		if i <= at+1 || i > at+maxParts {
			continue
		}
		longer.prefix += strings.Trim(c.literals[i-1].Text, "/") + "/"
		if n, ok := s.join(longer, text); ok {
			n.namespace = below.prefix
			s.addUse(file, c, i, n)
		}
	}
}

// addRelative notes each word that has a release in it or right beside it, for a namespace in another function.
func (s *search) addRelative(file string, c *code) {
	for i, literal := range c.literals {
		word, tag, _ := strings.Cut(relative(literal.Text), ":")
		if !isRelease(tag) && !c.hasRelease(i-1) && !c.hasRelease(i+1) || !pathWord.MatchString(word) {
			continue
		}
		u := &use{file: file, literal: literal, evidence: resolve.EvidenceReference}
		if !isRelease(tag) {
			u.versions = c.versionsFor(i, true)
		}
		if (isRelease(tag) || len(u.versions) > 0) && len(s.relative) < maxUses {
			s.relative = append(s.relative, u)
		}
	}
}

// matchFarNames tries those words below each namespace that has no image yet.
// An image that is found in this way counts only if its word has no other.
func (s *search) matchFarNames(ctx context.Context) error {
	near := len(s.matches)
	if err := s.match(ctx, s.farNames()); err != nil {
		return err
	}
	repos := map[gobinary.Literal][]ref.Repo{}
	for _, m := range s.matches {
		repos[m.literal] = append(repos[m.literal], m.result.Repo)
	}
	far := slices.Clone(s.matches[near:])
	s.matches = s.matches[:near]
	for _, m := range far {
		if slices.ContainsFunc(repos[m.literal], func(other ref.Repo) bool { return other != m.result.Repo }) {
			s.doubt(m, resolve.DoubtRegistry)
		} else {
			s.matches = append(s.matches, m)
		}
	}
	return nil
}

func (s *search) farNames() (uses []*use) {
	isJoined := map[gobinary.Literal]bool{}
	for _, m := range s.matches {
		isJoined[m.literal] = m.namespace != ""
	}
	for _, below := range s.unusedNamespaces() {
		below.suffix = "" // each word has its own version
		for _, word := range s.relative {
			if len(uses) == maxFarNames || s.looked > 2*maxUses {
				return uses
			}
			s.looked++
			if isJoined[word.literal] || below.isHost() && !strings.Contains(relative(word.literal.Text), "/") {
				continue
			}
			if n, ok := s.join(below, word.literal.Text); ok {
				s.proof.optional[n.image.Repo] = below.isHost() // libraries name many hosts
				joined := *word
				joined.name = n
				uses = append(uses, &joined)
			}
		}
	}
	return uses
}

// unusedNamespaces returns those below which no name was found, each once, and hosts last.
func (s *search) unusedNamespaces() (unused []namespace) {
	seen := map[string]bool{s.defaultHost + "/": true}
	for _, m := range s.matches {
		seen[m.namespace] = true
		seen[m.result.Repo.String()+"/"] = true
	}
	for _, n := range s.namespaces {
		if !seen[n.prefix] {
			seen[n.prefix] = true
			unused = append(unused, n)
		}
	}
	slices.SortStableFunc(unused, func(a, b namespace) int {
		return cmp.Compare(strings.Count(b.prefix, "/"), strings.Count(a.prefix, "/"))
	})
	return unused
}

// unknownNames returns the namespaces to which the code adds names that were not found.
func (s *search) unknownNames() (operands []resolve.Operand) {
	for _, n := range s.unusedNamespaces() {
		image, err := ref.Parse(strings.TrimRight(n.prefix, "/-_."))
		if err == nil && n.isOpen && !n.isHost() && looksLikeRegistry(image.Repo.Host) {
			operands = append(operands, resolve.Operand{
				Image: image, Prefix: n.prefix, Evidence: resolve.EvidenceName, File: n.file, Unproven: true,
			})
		}
	}
	return operands
}

// dropShortNames forgets that a name is also on Docker Hub, or higher up in its registry,
// once it was found below a namespace of the same code.
func (s *search) dropShortNames() {
	depth := func(m match) int {
		if m.namespace == "" {
			return 0
		}
		return strings.Count(m.result.Repo.String(), "/")
	}
	deepest := map[gobinary.Literal]int{}
	for _, m := range s.matches {
		deepest[m.literal] = max(deepest[m.literal], depth(m))
	}
	s.matches = slices.DeleteFunc(s.matches, func(m match) bool { return depth(m) < deepest[m.literal] })
}
