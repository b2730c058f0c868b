package document

import (
	"cmp"
	"errors"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// yamlDocuments parses text, in which each value has the line and the column that it has in the file.
func (f *File) yamlDocuments(text string) iter.Seq2[*Node, error] {
	return func(yield func(*Node, error) bool) { f.yieldYAML(text, yield) }
}

func (f *File) yieldYAML(text string, yield func(*Node, error) bool) {
	loader, err := yaml.NewLoader(strings.NewReader(text))
	c := converter{file: f, line: 1, column: 1, anchors: map[*yaml.Node]anchored{}}
	for err == nil {
		var doc yaml.Node
		if err = loader.Load(&doc); err != nil {
			break
		}
		for _, content := range doc.Content {
			root, err := c.convert(content, 0, false)
			if err != nil {
				yield(nil, err)
				return
			}
			if !root.IsNull() && !yield(root, nil) {
				return
			}
		}
	}
	if !errors.Is(err, io.EOF) {
		yield(nil, f.yamlError(err))
	}
}

func (f *File) yamlError(err error) error {
	load, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &Error{File: f.Name, Cause: err.Error()}
	}
	mark := load.Mark
	// What was left open is noticed only later, so where it was opened is of more use.
	if strings.Contains(load.Message, "end of stream") || strings.Contains(load.Message, "expected ':'") {
		mark = load.ContextMark
	}
	c := converter{file: f, line: 1, column: 1, offset: min(mark.Index, len(f.text))}
	if mark.Line > 0 {
		c.offset = 0
		c.seek(mark.Line, 1)
	}
	if strings.Contains(load.Message, "exceeded max depth") {
		return f.tooDeep(c.offset)
	}
	return f.errorAt(c.offset, "not valid YAML or JSON: %s", cmp.Or(f.commonCauseAt(c.offset), load.Message))
}

const noComments = "neither has comments that start with // or /*"

// commonCauseAt names a common cause of an error that the library notices on a line, or on the one after.
func (f *File) commonCauseAt(offset int) string {
	start := f.lineStart(offset)
	line := strings.TrimLeft(f.text[start:f.lineEnd(offset)], " ")
	both := f.text[f.lineStart(len(strings.TrimRight(f.text[:start], "\r\n"))):f.lineEnd(offset)]
	switch {
	case strings.HasPrefix(line, "\t") && !opensJSON(f.text):
		return "the line is indented with a tab"
	case strings.HasPrefix(line, "```"):
		return "the line is a Markdown fence"
	case strings.Contains(both, "\u00a0"):
		return "this line or the one before has a no-break space"
	case strings.HasPrefix(strings.TrimSpace(both), "//") || strings.HasPrefix(strings.TrimSpace(line), "//"):
		return noComments
	}
	return ""
}

// converter turns the library's nodes, which have a line and a column, into ours, which have an offset.
type converter struct {
	file                 *File
	line, column, offset int
	anchors              map[*yaml.Node]anchored
	nodes, aliased       int // counts, with aliases expanded
}

type anchored struct {
	node *Node
	size int
}

func (c *converter) convert(y *yaml.Node, depth int, inFlow bool) (*Node, error) {
	c.seek(y.Line, y.Column)
	if depth > MaxDepth {
		return nil, c.file.tooDeep(c.offset)
	}
	n := &Node{file: c.file, start: c.offset, inFlow: inFlow, anchor: y.Anchor, style: styles[y.Style&^yaml.TaggedStyle]}
	before := c.nodes
	c.nodes++
	switch y.Kind {
	case yaml.AliasNode:
		return n, c.alias(n, y)
	case yaml.MappingNode:
		n.Kind = Mapping
	case yaml.SequenceNode:
		n.Kind = Sequence
	default:
		n.Kind, n.Value, n.typ = Scalar, y.Value, scalarTypes[y.ShortTag()]
	}
	// YAML would take a comment in JSON for a part of the next key.
	if inFlow && n.style == plain && (strings.HasPrefix(n.Value, "//") || strings.HasPrefix(n.Value, "/*")) &&
		strings.Contains(n.Value, ` "`) {
		return nil, c.file.errorAt(n.start, "not valid YAML or JSON: %s", noComments)
	}
	n.start = skipProperties(c.file.text, n.start, n.isEmpty())
	if len(y.Content) > 0 {
		n.Content = make([]*Node, len(y.Content))
	}
	for i, child := range y.Content {
		var err error
		if n.Content[i], err = c.convert(child, depth+1, inFlow || n.style == bracketed); err != nil {
			return nil, err
		}
	}
	if y.Anchor != "" {
		c.anchors[y] = anchored{n, c.nodes - before}
	}
	return n, nil
}

func (c *converter) alias(n *Node, y *yaml.Node) error {
	target, complete := c.anchors[y.Alias]
	if !complete {
		return c.file.errorAt(n.start, "the alias *%s is inside its own anchor", y.Value)
	}
	n.Kind, n.anchor, n.target = Alias, y.Value, target.node
	// A long string costs as much to search as many short ones.
	size := target.size + len(target.node.Value)/64
	c.nodes += size
	limit := MaxAliasNodes
	if c.file.host != nil { // a file can hold any number of these
		limit = min(limit, 10*len(c.file.text))
	}
	c.aliased += size
	if c.aliased > limit {
		return c.file.pastLimit(n.start, "aliases expand to more than the limit of %d values", limit)
	}
	return nil
}

// seek moves forward to a position as the library counts it: in code points, with Unicode's line breaks.
func (c *converter) seek(line, column int) {
	text := c.file.text
	for c.offset < len(text) && (c.line < line || c.line == line && c.column < column) {
		r, size := rune(text[c.offset]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRuneInString(text[c.offset:])
		}
		c.offset += size
		c.column++
		if isBreak(r) && (r != '\r' || !strings.HasPrefix(text[c.offset:], "\n")) {
			c.line, c.column = c.line+1, 1
		}
	}
}

func isBreak(r rune) bool { return r == '\n' || r == '\r' || r == 0x85 || r == 0x2028 || r == 0x2029 }

func isSpace(r rune) bool { return r == ' ' || r == '\t' || isBreak(r) }

// skipProperties moves from an anchor or a tag to the value. An empty value stands right after them.
func skipProperties(text string, offset int, empty bool) int {
	for next := offset; next < len(text) && (text[next] == '&' || text[next] == '!'); {
		offset = skipUntil(text, next, func(r rune) bool { return isSpace(r) || strings.ContainsRune(",]}", r) })
		next = skipBlank(text, offset)
		if !empty {
			offset = next
		} else if strings.ContainsFunc(text[offset:next], isBreak) {
			break
		}
	}
	return offset
}

// skipBlank moves past white space and comments.
func skipBlank(text string, offset int) int {
	for {
		offset = skipUntil(text, offset, func(r rune) bool { return !isSpace(r) })
		if !strings.HasPrefix(text[offset:], "#") {
			return offset
		}
		offset = skipUntil(text, offset, isBreak)
	}
}

func skipUntil(text string, offset int, stop func(rune) bool) int {
	if i := strings.IndexFunc(text[offset:], stop); i >= 0 {
		return offset + i
	}
	return len(text)
}

// styles lacks the plain style, which is the zero value.
var styles = map[yaml.Style]style{
	yaml.SingleQuotedStyle: singleQuoted,
	yaml.DoubleQuotedStyle: doubleQuoted,
	yaml.LiteralStyle:      literal,
	yaml.FoldedStyle:       folded,
	yaml.FlowStyle:         bracketed,
}

// scalarTypes holds the tags of all that is not a string.
var scalarTypes = map[string]scalarType{
	"!!null": nullType, "!!int": otherType, "!!float": otherType, "!!bool": otherType, "!!timestamp": otherType,
}
