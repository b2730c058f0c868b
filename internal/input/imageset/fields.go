package imageset

import (
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// config is one configuration while it is read.
type config struct{ scan.Batch }

func (c *config) fail(at *document.Node, cause, fix string, options ...advice.Advice) {
	problem := scan.Problem{File: at.File().Name, Line: at.Line(), Cause: cause, Fix: fix}
	c.Problems = append(c.Problems, problem.With(options...))
}

func (c *config) warn(at *document.Node, cause, fix string) {
	problem := scan.Problem{File: at.File().Name, Line: at.Line(), Cause: cause, Fix: fix}
	c.Problems = append(c.Problems, problem.AsWarning())
}

// fields returns a mapping that may be absent, and refuses all its fields but the known ones.
func (c *config) fields(n *document.Node, path string, known ...string) *document.Node {
	if n.IsNull() {
		return nil
	}
	if !n.Is(document.Mapping) {
		c.fail(n, path+" must be a mapping", "")
		return nil
	}
	seen := map[string]bool{}
	for key, value := range n.Entries() {
		name := strings.TrimPrefix(path+"."+key, ".")
		switch {
		case seen[strings.ToLower(key)]:
			c.fail(value, name+" is given twice", "join the two")
		case !slices.ContainsFunc(known, func(name string) bool { return strings.EqualFold(name, key) }):
			c.fail(value, name+" is not a field that pinmirror reads", "here it reads "+strings.Join(known, ", "))
		}
		seen[strings.ToLower(key)] = true
	}
	return n
}

// list returns the mappings of a list that may be absent. Each must have the first of the known fields.
func (c *config) list(parent *document.Node, path string, known ...string) (items []*document.Node) {
	n := parent.GetFold(path[strings.LastIndexByte(path, '.')+1:])
	if !n.IsNull() && !n.Is(document.Sequence) {
		c.fail(n, path+" must be a list", "")
	}
	for _, item := range n.Items() {
		before := len(c.Problems)
		if c.fields(item, path+"[]", known...).GetFold(known[0]).Text() != "" {
			items = append(items, item)
		} else if len(c.Problems) == before {
			c.fail(item, path+"[] needs a "+known[0], "")
		}
	}
	return items
}

// text returns a field that may be absent.
func (c *config) text(parent *document.Node, key string) string {
	n := parent.GetFold(key)
	if n.IsNull() {
		return ""
	}
	if !n.Is(document.Scalar) {
		c.fail(n, key+" must be a single value", "")
	}
	return n.Text()
}

func (c *config) flag(parent *document.Node, key string) bool {
	text := strings.ToLower(c.text(parent, key))
	set := slices.Contains([]string{"true", "yes", "on"}, text)
	if !set && !slices.Contains([]string{"", "false", "no", "off"}, text) {
		c.fail(parent.GetFold(key), key+" must be true or false", "")
	}
	return set
}
