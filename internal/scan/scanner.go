package scan

import (
	"slices"
	"strings"
	"sync"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/mirror/mapping"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Scanner finds references by rules. The zero value has the built-in ones.
// Once it is set up, it is safe for concurrent use.
type Scanner struct {
	// DefaultRegistry is the host that a short name means, if not Docker Hub.
	DefaultRegistry string
	// Relocation knows the mirrors that references may name. It may be nil.
	Relocation *mapping.Relocation
	// Claims picks the objects that other code reads. They go unscanned into [Batch.Claimed].
	Claims func(object *document.Node) bool
	// Shares picks more objects for [Batch.Claimed], which are scanned too.
	Shares func(object *document.Node) bool

	extra  []*matcher
	byKind memo.Table[[2]string, *ruleSet]
	names  memo.Table[string, ref.Ref]

	definitions definitions
	// parameters holds those of the Template that each shared object is in.
	parameters memo.Table[*document.Node, variables]
}

// AddRules puts rules before the built-in ones.
func (s *Scanner) AddRules(rules []Rule) error {
	matchers, err := compile(rules)
	s.extra = append(s.extra, matchers...)
	s.byKind = memo.Table[[2]string, *ruleSet]{}
	return err
}

// Manifests scans a stream of YAML or JSON documents. What was found before an error is returned with it.
func (s *Scanner) Manifests(name string, data []byte) Batch {
	f, err := document.Open(name, data)
	if err != nil {
		return Unreadable(name, err)
	}
	var found Batch
	for root, err := range s.documentsOf(f) {
		if err != nil {
			found.Add(Unreadable(name, err))
			break
		}
		found.Add(s.Document(root))
	}
	return found
}

// Document scans one document, or any part of one, as if it were a file of its own.
func (s *Scanner) Document(root *document.Node) Batch { return s.scan(root, false) }

// Values scans settings that are not deployed as written, such as a chart's values.
// All that it finds is [Likely].
func (s *Scanner) Values(root *document.Node) Batch { return s.scan(root, true) }

func (s *Scanner) scan(root *document.Node, uncertain bool) Batch {
	w := s.newWalker()
	w.walk(scope{rules: s.rulesFor("", ""), uncertain: uncertain, patch: uncertain}, make(fieldPath, 0, 32), root)
	w.addUnpairedTags()
	return w.found
}

// ruleSet holds the rules for one kind of object.
type ruleSet struct {
	matchers []*matcher
	byKey    sync.Map // of *keyRules
}

// keyRules holds the rules that can match a value under one key.
type keyRules struct {
	matchers []*matcher
	// untagged is set if one of them takes a name with no tag. For the others, text with no colon holds nothing.
	untagged bool
}

func (s *Scanner) rulesFor(kind, group string) *ruleSet {
	id := [2]string{strings.ToLower(kind), strings.ToLower(group)}
	return s.byKind.Ensure(id, func() *ruleSet {
		otherKind := func(m *matcher) bool { return !m.appliesTo(id[0], id[1]) }
		return &ruleSet{matchers: slices.DeleteFunc(slices.Concat(s.extra, builtIn()), otherKind)}
	})
}

func (set *ruleSet) forKey(key string) *keyRules {
	if rules, ok := set.byKey.Load(key); ok {
		return rules.(*keyRules)
	}
	rules := &keyRules{}
	for _, m := range set.matchers {
		if m.steps[len(m.steps)-1].matches(strings.ToLower(key)) {
			rules.matchers = append(rules.matchers, m)
			rules.untagged = rules.untagged || !slices.Contains(searchedContents, m.As)
		}
	}
	set.byKey.Store(strings.Clone(key), rules)
	return rules
}

// match returns the rule for a value, or nil if the value can hold no image.
func (set *ruleSet) match(at fieldPath, text string) *matcher {
	rules := set.forKey(at.key())
	if !rules.untagged && !strings.ContainsAny(text, ":=/") && !mentionsImage(at.label()) {
		return nil
	}
	for _, m := range rules.matchers {
		if m.matches(at) {
			return m
		}
	}
	return nil
}
