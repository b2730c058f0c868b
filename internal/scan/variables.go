package scan

import (
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/pinmirror/pinmirror/internal/document"
)

// variables holds the defaults of an OpenShift Template's or a Tekton Task's parameters, or of a Dockerfile's arguments.
type variables map[string]variable

type variable struct {
	Span
	uses int
}

// taskParameters returns those of the Task that a step is in.
func taskParameters(at fieldPath) variables {
	for ; len(at) > 0; at = at.up() {
		if task := at[len(at)-1].parent; task.Get("params") != nil && (at.key() != "image" || len(at) == 2) {
			return defaults(task.Get("params"), "default", inShellForm(task.Resolved().Source()))
		}
	}
	return nil
}

func defaults(parameters *document.Node, key, usedIn string) variables {
	vars := variables{}
	uses := countUses(usedIn)
	for _, parameter := range parameters.Items() {
		name := parameter.Get("name").Text()
		if value := parameter.Get(key); value.Text() != "" {
			vars[name] = variable{trimmed(value), uses[name]}
		}
	}
	return vars
}

var taskParameter = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\((?:inputs\.)?params\.([\w-]+)\)`)
})

// inShellForm writes Tekton's $(params.NAME) as ${NAME}.
func inShellForm(text string) string { return taskParameter().ReplaceAllString(text, "$${$1}") }

func countUses(text string) map[string]int {
	uses := map[string]int{}
	os.Expand(text, func(name string) string {
		uses[name]++
		return ""
	})
	return uses
}

// fill returns text with the defaults of its variables. One that has none stays.
func (vars variables) fill(text string) string {
	return os.Expand(text, func(name string) string {
		if v, ok := vars[name]; ok {
			return v.Text()
		}
		return "${" + name + "}"
	})
}

// placeName has a relocation write the default of a variable that is all of the name, or else replace the variables.
func (vars variables) placeName(site *Site, at Span) {
	if site.naming != nil && len(site.naming.parts) > 1 || strings.Contains(at.Text(), ":-") {
		site.NameAt()
		return
	}
	name := NameIn(at)
	if v, isAll := vars[strings.Trim(inShellForm(name.Text()), "${}")]; isAll && strings.HasPrefix(name.Text(), "$") {
		name = NameIn(v.Span)
	} else if _, version := SplitName(site.Text); name == at && version != "" {
		name = Span{} // a variable holds the end of the name and the tag
	}
	site.NameAt(name)
}

// expand fills in the defaults of a site's variables, and returns where the site is then to be reported.
// A pin goes where the version is decided, so that a user who sets a variable still gets what they set.
func (vars variables) expand(site *Site, at Span) Span {
	if !strings.Contains(site.Text, "$") {
		return at
	}
	written := inShellForm(site.Text)
	var last string
	complete := true
	text := os.Expand(written, func(use string) string {
		name, fallback, _ := strings.Cut(use, ":-")
		last = name
		if v, ok := vars[name]; ok {
			return v.Text()
		}
		complete = complete && fallback != ""
		return fallback
	})
	if !complete {
		return at
	}
	site.Text = text
	vars.placeName(site, at)
	_, version := SplitName(written)
	v, hasDefault := vars[last]
	endsWithIt := hasDefault && endsWithAny(written, "${"+last+"}", "$"+last)
	switch {
	case endsWithIt && text == v.Text():
		site.Span = v.Span
		// A program may read the tag from the variable. With no tag, the pin's comment has to record "latest".
		if _, rest := SplitName(text); strings.HasPrefix(rest, ":") || !site.IsPulled() {
			site.Form = Read
		}
		return v.Span
	case endsWithIt && v.uses == 1 && strings.Contains(text[strings.LastIndexByte(text, '/')+1:], ":"):
		site.pinAt(v.Span, TagField)
	case version != "" && !strings.Contains(version, "$") && site.Form != TagField:
		site.pinAt(Span{site.Span.Node, site.Span.To - len(version), site.Span.To}, TagField)
	default:
		site.MarkTagUnpinnable("its tag comes from " + last + ", which cannot take a digest; use one variable for the full image")
	}
	return at
}
