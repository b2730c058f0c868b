package scan

import (
	_ "embed"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"
)

// Rule says what the values at some paths hold. For each value, the first rule that matches counts.
type Rule struct {
	// Name is shown with each finding.
	Name string `json:"name"`
	// Kinds are globs for Kind, Kind.group or a catalog's schema. None means any document.
	Kinds []string `json:"kinds,omitempty"`
	// Paths lead from the object's root to a value. Keys are joined by dots, and
	// are globs that ignore case. [] is any item of a list, ** is any number of
	// steps, a|b is either key, and "a.b" is a key with a dot.
	Paths []string `json:"paths"`
	// When holds globs that the values beside this one must match, by key or by keys joined with dots.
	When map[string]string `json:"when,omitempty"`
	// As is what the value holds.
	As Content `json:"as"`
	// Image tells users which image the controller of an operand picks. VERSION stands for the value.
	Image string `json:"image,omitempty"`
	// FetchedBy names a controller that asks the registry for the image itself, or for the tag of a container.
	FetchedBy string `json:"fetchedBy,omitempty"`
}

// Content is what a value holds.
type Content string

// What a value can hold.
const (
	AsContainer   Content = "container"   // an image that a node pulls as it is written
	AsOLM         Content = "olm"         // the same, where a tag may not stand beside the digest
	AsImage       Content = "image"       // an image that a program reads, perhaps with its tag in another field
	AsQualified   Content = "qualified"   // an image for which a controller picks the registry, unless it names one
	AsCrossplane  Content = "crossplane"  // a qualified image that is a Crossplane package, which may depend on others
	AsDockerfile  Content = "dockerfile"  // the text of a Dockerfile
	AsSetting     Content = "setting"     // a workload's argument or variable: words, YAML or JSON
	AsText        Content = "text"        // any other words, YAML or JSON
	AsValue       Content = "value"       // YAML, JSON, or an image and nothing else
	AsExamples    Content = "examples"    // sample objects
	AsPatch       Content = "patch"       // a patch to objects that are deployed
	AsManifests   Content = "manifests"   // the name of manifests or a chart that a controller fetches
	AsOperand     Content = "operand"     // a name or a version for which a controller picks the images
	AsTag         Content = "tag"         // an image's tag, to which a controller adds the name unless a field gives it
	AsParameter   Content = "parameter"   // a value for a Tekton Task, which is pulled only if a step of the Task runs it
	AsPackage     Content = "package"     // an OLM package
	AsImageStream Content = "imagestream" // a tag of an ImageStream, which some input must define
	AsPushed      Content = "pushed"      // an image that is built or pushed, and not pulled
	AsNothing     Content = "nothing"     // no image, whatever it looks like
)

var contents = []Content{
	AsContainer, AsOLM, AsImage, AsQualified, AsCrossplane, AsDockerfile, AsSetting, AsText, AsValue,
	AsExamples, AsPatch, AsManifests, AsOperand, AsTag, AsParameter, AsPackage, AsImageStream, AsPushed, AsNothing,
}

// searchedContents are those in which an image is at most a part of the text.
var searchedContents = []Content{AsSetting, AsText, AsValue, AsExamples, AsPatch, AsNothing}

//go:embed rules.yaml
var builtInYAML []byte

var builtIn = sync.OnceValue(func() []*matcher {
	var rules []Rule
	err := yaml.UnmarshalStrict(builtInYAML, &rules)
	matchers, compileErr := compile(rules)
	if err := errors.Join(err, compileErr); err != nil {
		panic(err)
	}
	return matchers
})

const (
	anyItem  = "[]"
	anySteps = "**"
)

// matcher is one path of a rule, ready to use.
type matcher struct {
	Rule
	steps []glob
}

// glob holds alternatives in lower case.
type glob []string

func newGlob(pattern string) glob { return strings.Split(strings.ToLower(pattern), "|") }

// matches takes text in lower case.
func (g glob) matches(text string) bool {
	return slices.ContainsFunc(g, func(pattern string) bool { return Match(pattern, text) })
}

// Match reports whether text fits a pattern in which * stands for any characters, slashes included.
func Match(pattern, text string) bool {
	prefix, pattern, wild := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, prefix)
	if !ok || !wild {
		return ok && text == ""
	}
	for {
		part, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(text, part)
		}
		if _, text, ok = strings.Cut(text, part); !ok {
			return false
		}
		pattern = rest
	}
}

func compile(rules []Rule) ([]*matcher, error) {
	var matchers []*matcher
	for i, rule := range rules {
		switch {
		case rule.Name == "":
			return nil, fmt.Errorf("rule %d has no name", i+1)
		case len(rule.Paths) == 0:
			return nil, fmt.Errorf("rule %s has no paths", rule.Name)
		case !slices.Contains(contents, rule.As):
			return nil, fmt.Errorf("rule %s: \"as\" must be one of %v", rule.Name, contents)
		}
		for _, p := range rule.Paths {
			steps, ok := parsePath(p)
			if !ok {
				return nil, fmt.Errorf("rule %s: %q is not a path: write it like spec.workers[].image", rule.Name, p)
			}
			matchers = append(matchers, &matcher{rule, steps})
		}
	}
	return matchers, nil
}

// firstKey matches the start of a path: a key in quotes, [] or a plain key, and the dot after it.
var firstKey = regexp.MustCompile(`^(?:"([^"]+)"|(\[\]|[^".\[][^.\[]*))\.?`)

func parsePath(text string) (steps []glob, ok bool) {
	for text != "" {
		match := firstKey.FindStringSubmatch(text)
		if match == nil || match[1]+match[2] == "$" {
			return nil, false
		}
		steps = append(steps, newGlob(match[1]+match[2]))
		text = text[len(match[0]):]
	}
	return steps, len(steps) > 0
}

// appliesTo takes a kind and its group in lower case.
func (m *matcher) appliesTo(kind, group string) bool {
	return len(m.Kinds) == 0 || slices.ContainsFunc(m.Kinds, func(pattern string) bool {
		pattern = strings.ToLower(pattern)
		return Match(pattern, kind) || Match(pattern, kind+"."+group)
	})
}

func (m *matcher) matches(at fieldPath) bool {
	if !matchSteps(m.steps, at) {
		return false
	}
	for key, pattern := range m.When {
		value := at.sibling(key)
		if first, rest, dotted := strings.Cut(key, "."); value == nil && dotted {
			value = at.sibling(first).Get(strings.Split(rest, ".")...)
		}
		if !newGlob(pattern).matches(strings.ToLower(value.Text())) {
			return false
		}
	}
	return true
}

// matchSteps works from the value upwards, since most rules fail on the last key.
func matchSteps(steps []glob, at fieldPath) bool {
	for len(steps) > 0 {
		last, rest := steps[len(steps)-1], steps[:len(steps)-1]
		if last[0] == anySteps {
			for n := range len(at) + 1 {
				if matchSteps(rest, at[:n]) {
					return true
				}
			}
			return false
		}
		if len(at) == 0 || !last.matches(at[len(at)-1].folded()) {
			return false
		}
		steps, at = rest, at[:len(at)-1]
	}
	return len(at) == 0
}

func groupOf(apiVersion string) string { return strings.TrimSuffix(path.Dir(apiVersion), ".") }
