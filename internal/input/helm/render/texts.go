package render

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"text/template"
	"time"

	"sigs.k8s.io/yaml"
)

// maxTextBytes limits the output of one [Texts]. Kubernetes stores no object of that size.
const maxTextBytes = 4 << 20

// Texts are Go templates of an ApplicationSet. They are no chart, but they need the same limits.
type Texts struct {
	Templates []string
	// Data is a JSON object.
	Data []byte
	// Options are those of [template.Template.Option].
	Options []string
}

// Render returns the result of each template, by its text. They have Argo CD's functions, so none reads the
// environment or uses the network.
func (t Texts) Render(ctx context.Context) (map[string]string, error) {
	reply, err := run(ctx, renderRequest{Texts: &t, Now: startTime()})
	return reply.Rendered, err
}

func (t *Texts) answer(now time.Time) renderReply {
	rendered, err := t.render(now)
	if err != nil {
		return renderReply{Error: strings.Join(strings.Fields(err.Error()), " ")}
	}
	return renderReply{Rendered: rendered}
}

func (t *Texts) render(now time.Time) (map[string]string, error) {
	var data map[string]any
	if err := json.Unmarshal(t.Data, &data); err != nil {
		return nil, err
	}
	base := template.New("").Funcs(argoFuncs(now))
	for _, option := range t.Options {
		if !validOption().MatchString(option) { // Option would panic
			return nil, fmt.Errorf("%q is not an option of Go templates", option)
		}
	}
	rendered := map[string]string{}
	size := 0
	for _, text := range t.Templates {
		var out strings.Builder
		parsed, err := base.New(fmt.Sprintf("%.40s", text)).Parse(text)
		if err == nil {
			err = parsed.Option(t.Options...).Execute(&out, data)
		}
		if err != nil {
			return nil, err
		}
		size += out.Len()
		if size > maxTextBytes {
			return nil, fmt.Errorf("its output is past the limit of %d MiB", maxTextBytes>>20)
		}
		rendered[text] = out.String()
	}
	return rendered, nil
}

var validOption = LazyRegexp(`^missingkey=(default|invalid|zero|error)$`)

func argoFuncs(now time.Time) template.FuncMap {
	funcs := maps.Clone(sprigFuncs())
	delete(funcs, "env")
	delete(funcs, "expandenv")
	delete(funcs, "getHostByName")
	maps.Copy(funcs, deterministicFuncs(now))
	maps.Copy(funcs, boundedFuncs())
	funcs["normalize"] = NormalizeName
	funcs["slugify"] = slugify
	funcs["fromYaml"] = fromYAML[map[string]any]
	funcs["fromYamlArray"] = fromYAML[[]any]
	funcs["toYaml"] = func(value any) (string, error) {
		text, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(text), "\n"), err
	}
	return funcs
}

func fromYAML[T any](text string) (value T, err error) {
	err = yaml.Unmarshal([]byte(text), &value)
	return value, err
}

var notInName = LazyRegexp(`[^-a-z0-9.]`)

// NormalizeName makes a DNS name of a text, as Argo CD does.
func NormalizeName(text string) string {
	name := notInName().ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(fmt.Sprintf("%.253s", name), "-.")
}

// slugify takes a length and whether to cut between words, both optional, and then a name.
func slugify(first any, rest ...any) string {
	args := append([]any{first}, rest...)
	name := NormalizeName(fmt.Sprint(args[len(args)-1]))
	slug := strings.Join(strings.FieldsFunc(name, func(r rune) bool { return r == '-' || r == '.' }), "-")
	length, given := first.(int)
	if !given {
		length = 50
	}
	if length <= 0 || len(slug) <= length {
		return slug
	}
	betweenWords := len(args) < 3 || args[1] == true
	if cut := strings.LastIndex(slug[:length+1], "-"); betweenWords && cut > 0 {
		return slug[:cut]
	}
	return slug[:length]
}
