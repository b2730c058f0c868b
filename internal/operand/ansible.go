package operand

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
)

// Larger files and values are left as they are, since filling them in makes them larger still.
const (
	maxRoleFile = 256 << 10
	maxValue    = 400
)

var (
	// variablesFile matches a role's defaults and variables, and gives the role's folder.
	variablesFile = regexp.MustCompile(`^(.*)/(?:defaults|vars)/(?:main/)?[^/]+\.ya?ml$`)
	expression    = regexp.MustCompile(`\{\{[^{}\n]{1,200}\}\}`)
	// term matches a variable of the environment, a quoted text, a name, or any other character that has a meaning.
	term = regexp.MustCompile(`lookup\( *['"](?:ansible\.builtin\.)?env['"] *, *['"](\w+)['"] *\)` +
		`|'([^']*)'|"([^"]*)"|(\w+)|[^ |(),]`)
	// plainValue matches what can stand in a reference, and leaves the YAML around it as it is.
	plainValue = regexp.MustCompile(`^\w[\w./:@-]*$`)
)

// variables are those of one Ansible role, and the environment that it runs in.
type variables struct{ values, env map[string]string }

// fillRoles puts each role's default values into its files, as far as they are plain text.
func fillRoles(files []file, env map[string]string) {
	roles := map[string]variables{}
	for _, f := range files {
		match := variablesFile.FindStringSubmatch(f.Name)
		if match == nil || len(f.Data) > maxRoleFile {
			continue
		}
		if _, known := roles[match[1]]; !known {
			roles[match[1]] = variables{map[string]string{}, env}
		}
		_, roots, _ := document.Parse(f.Name, f.Data) // a malformed one has no values
		for _, root := range roots {
			for name, value := range root.Entries() {
				roles[match[1]].values[name] = value.Text()
			}
		}
	}
	for _, role := range roles {
		role.resolve()
	}
	for i, f := range files {
		for dir := path.Dir(f.Name); dir != "."; dir = path.Dir(dir) {
			if role, ok := roles[dir]; ok && len(f.Data) <= maxRoleFile {
				files[i].Data = []byte(role.fill(string(f.Data)))
				break
			}
		}
	}
}

// resolve fills in the values that refer to others, a few levels deep.
func (v variables) resolve() {
	const levels = 4
	for range levels {
		filled := map[string]string{}
		for name, value := range v.values {
			if len(value) <= maxValue {
				filled[name] = v.fill(value)
			}
		}
		maps.Copy(v.values, filled)
	}
}

// fill leaves an expression as it is unless its value is plain.
func (v variables) fill(text string) string {
	room := len(text) + maxValue // by which it may grow
	return expression.ReplaceAllStringFunc(text, func(whole string) string {
		if value := v.evaluate(strings.Trim(whole, "{}- ")); len(value) <= room && plainValue.MatchString(value) {
			room -= len(value)
			return value
		}
		return whole
	})
}

// evaluate returns the first value of a chain such as "a or b" and "a | default('b')", or "" for any other expression.
func (v variables) evaluate(chain string) (value string) {
	isValue := true // values and the words between them take turns
	for _, t := range term.FindAllStringSubmatch(chain, -1) {
		variable, text, name := t[1], t[2]+t[3], t[4]
		switch {
		case !isValue && strings.EqualFold(name, "true"): // the second argument of default
			continue
		case !isValue && name != "or" && name != "default" && name != "d":
			return ""
		case isValue && variable != "":
			value = cmp.Or(value, v.env[variable])
		case isValue:
			value = cmp.Or(value, text, v.values[name])
		}
		isValue = !isValue
	}
	return value
}
