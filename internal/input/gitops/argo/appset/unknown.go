package appset

import (
	"cmp"
	"fmt"
	"slices"
	"text/template/parse"

	"github.com/pinmirror/pinmirror/internal/input/helm/render"
)

// hideUnknown rewrites a Go template, so that each part that needs an unknown parameter prints {{name}} instead.
// Left as it is, such a part would fail or, worse, take a default that the cluster does not.
func hideUnknown(template string, p parameters) (string, error) {
	if len(p.unknown) == 0 {
		return template, nil
	}
	if len(template) > maxText {
		return "", errLongText
	}
	tree := parse.New("template")
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(template, "", "", map[string]*parse.Tree{}); err != nil {
		return "", err
	}
	h := hider{parameters: p, variables: map[string]string{}}
	h.list(tree.Root, true)
	if !h.changed {
		return template, nil
	}
	return tree.Root.String(), nil
}

type hider struct {
	parameters
	variables map[string]string // the unknown parameter that each needs
	changed   bool
}

// list hides the parts of a list. atRoot says that the dot stands for all parameters.
func (h *hider) list(list *parse.ListNode, atRoot bool) {
	if list == nil {
		return
	}
	for i, node := range list.Nodes {
		if name := h.node(node, atRoot); name != "" {
			list.Nodes[i] = &parse.TextNode{Text: fmt.Appendf(nil, "{{%q}}", "{{"+name+"}}")}
			h.changed = true
		}
	}
}

// node returns the unknown parameter that a whole node needs, or "". Otherwise it hides the parts inside.
func (h *hider) node(node parse.Node, atRoot bool) (name string) {
	switch node := node.(type) {
	case *parse.ActionNode:
		name = h.needs(node.Pipe, atRoot)
		if name != "" && len(node.Pipe.Decl) > 0 { // it prints nothing
			h.taint(node.Pipe, name)
			return ""
		}
	case *parse.IfNode:
		return h.branch(&node.BranchNode, atRoot, atRoot)
	case *parse.RangeNode:
		return h.branch(&node.BranchNode, atRoot, false)
	case *parse.WithNode:
		return h.branch(&node.BranchNode, atRoot, false)
	case *parse.TemplateNode:
		return h.unknown[0]
	}
	return name
}

func (h *hider) branch(node *parse.BranchNode, atRoot, bodyAtRoot bool) (name string) {
	name = h.needs(node.Pipe, atRoot)
	if name != "" {
		for _, match := range assignment().FindAllStringSubmatch(node.String(), -1) {
			h.variables[match[1]] = name
		}
		return name
	}
	h.list(node.List, bodyAtRoot)
	h.list(node.ElseList, atRoot)
	return ""
}

var assignment = render.LazyRegexp(`(\$\w+) = `)

// taint notes that the variables of a declaration are unknown, and keeps its value from being worked out.
func (h *hider) taint(pipe *parse.PipeNode, name string) {
	for _, variable := range pipe.Decl {
		h.variables[variable.Ident[0]] = name
	}
	pipe.Cmds = []*parse.CommandNode{{Args: []parse.Node{&parse.StringNode{Quoted: `""`}}}}
	h.changed = true
}

// needs returns an unknown parameter that an expression needs, or "".
func (h *hider) needs(node parse.Node, atRoot bool) (name string) {
	switch node := node.(type) {
	case *parse.PipeNode:
		for _, command := range node.Cmds {
			name = cmp.Or(name, h.command(command, atRoot))
		}
	case *parse.ChainNode:
		return h.needs(node.Node, atRoot)
	case *parse.FieldNode:
		if atRoot {
			return h.field(node.Ident...)
		}
	case *parse.VariableNode:
		if node.Ident[0] == "$" && len(node.Ident) > 1 {
			return h.field(node.Ident[1:]...)
		}
		return h.variables[node.Ident[0]]
	}
	return name
}

func (h *hider) command(command *parse.CommandNode, atRoot bool) (name string) {
	isAll := func(arg parse.Node) bool { return arg.String() == "$" || atRoot && arg.Type() == parse.NodeDot }
	for _, arg := range command.Args {
		name = cmp.Or(name, h.needs(arg, atRoot))
	}
	if !slices.ContainsFunc(command.Args, isAll) {
		return name
	}
	if slices.Contains([]string{"index", "get", "hasKey", "dig"}, command.Args[0].String()) {
		for _, arg := range command.Args {
			if key, ok := arg.(*parse.StringNode); ok {
				return cmp.Or(name, h.field(key.Text))
			}
		}
	}
	return h.unknown[0]
}

func (h *hider) field(keys ...string) string {
	if name, lacks := h.lacks(keys...); lacks {
		return name
	}
	return ""
}
