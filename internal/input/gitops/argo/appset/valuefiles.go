package appset

import (
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// maxVariants limits the Applications that stand for one whose values files the cluster chooses.
const maxVariants = 1000

// noFile is a cluster's name or label that no values file is named for.
const noFile = "any-other-cluster"

type application struct {
	Spec struct {
		Source  source   `json:"source"`
		Sources []source `json:"sources"`
	} `json:"spec"`
}

type source struct {
	RepoURL        string `json:"repoURL"`
	TargetRevision string `json:"targetRevision"`
	Path           string `json:"path"`
	Ref            string `json:"ref"`
	Helm           struct {
		ValueFiles    []string `json:"valueFiles"`
		IgnoreMissing bool     `json:"ignoreMissingValueFiles"`
	} `json:"helm"`
}

// variants returns an Application for each choice of values files, where a cluster's name or its labels choose them.
// The repository shows which choices there are. If it cannot, the Application is returned as it is.
func (e *expansion) variants(app Application) ([]Application, error) {
	choices := e.choices(app)
	apps := []Application{app}
	for _, name := range slices.Sorted(maps.Keys(choices)) {
		if len(choices[name]) == 0 || len(apps)*len(choices[name]) > maxVariants {
			return []Application{app}, nil
		}
		var next []Application
		for _, variant := range apps {
			var data any
			if err := json.Unmarshal(variant.JSON, &data); err != nil {
				return nil, err
			}
			for _, value := range choices[name] {
				variant.JSON, _ = json.Marshal(fillValueFiles(data, object{name: value})) // it was JSON
				if err := e.count(len(variant.JSON)); err != nil {
					return nil, err
				}
				next = append(next, variant)
			}
		}
		apps = next
	}
	return apps, nil
}

// choices returns the values that each unknown parameter in the names of values files may have.
func (e *expansion) choices(app Application) map[string][]string {
	var decoded application
	if len(app.Unknown) == 0 || json.Unmarshal(app.JSON, &decoded) != nil {
		return nil
	}
	sources := append(decoded.Spec.Sources, decoded.Spec.Source)
	choices := map[string][]string{}
	required := map[string][][]string{} // the values for which each file that must exist does
	for _, s := range sources {
		for _, entry := range s.Helm.ValueFiles {
			if !app.Unknown.In(entry) {
				continue
			}
			found := e.valuesOf(app, sources, s, entry)
			if found == nil {
				return nil
			}
			for name, values := range found {
				choices[name] = slices.Concat(choices[name], values, []string{noFile})
				if !s.Helm.IgnoreMissing {
					required[name] = append(required[name], values)
				}
			}
		}
	}
	for name, values := range choices {
		slices.Sort(values)
		choices[name] = slices.DeleteFunc(slices.Compact(values), func(value string) bool {
			return slices.ContainsFunc(required[name], func(has []string) bool { return !slices.Contains(has, value) })
		})
	}
	return choices
}

// valuesOf returns the values of an entry's parameters for which its file exists, or nil if those cannot be listed.
func (e *expansion) valuesOf(app Application, sources []source, s source, entry string) map[string][]string {
	repository, name := locate(sources, s, entry)
	if repository.RepoURL == "" || app.Unknown.In(repository.RepoURL) || strings.ContainsAny(name, "$*?[") {
		return nil
	}
	root, err := e.repositories(repository.RepoURL, repository.TargetRevision)
	if err != nil {
		return nil
	}
	literals := Action().Split(name, -1)
	for i, text := range literals {
		literals[i] = regexp.QuoteMeta(text)
	}
	pattern, errPattern := regexp.Compile("^" + strings.Join(literals, "([^/]+)") + "$")
	t, errTree := e.treeOf(root)
	if errPattern != nil || errTree != nil {
		return nil
	}
	values := map[string][]string{}
	for i, action := range Action().FindAllStringSubmatch(name, -1) {
		parameter := action[1]
		if !hasNoSlash(parameter) {
			return nil
		}
		values[parameter] = nil
		for _, file := range t.files {
			if match := pattern.FindStringSubmatch(file); match != nil {
				values[parameter] = append(values[parameter], match[i+1])
			}
		}
	}
	return values
}

func hasNoSlash(parameter string) bool {
	return parameter == "name" || parameter == "nameNormalized" || strings.HasPrefix(parameter, "metadata.labels.")
}

// locate returns the source whose repository has a values file, and its path there. It is zero for a packaged chart.
func locate(sources []source, s source, entry string) (source, string) {
	for _, other := range sources {
		if rest, ok := strings.CutPrefix(entry, "$"+other.Ref+"/"); ok {
			return other, path.Clean(rest)
		}
	}
	switch {
	case s.Path == "" || strings.HasPrefix(s.RepoURL, "oci://") || strings.Contains(s.Path, "{{"):
		return source{}, ""
	case path.IsAbs(entry):
		return s, path.Clean(entry[1:])
	}
	return s, path.Join(s.Path, entry)
}

// fillValueFiles returns a copy of some data, with parameters put into its lists of values files alone.
func fillValueFiles(data any, known object) any {
	switch data := data.(type) {
	case []any:
		list := make([]any, len(data))
		for i, item := range data {
			list[i] = fillValueFiles(item, known)
		}
		return list
	case object:
		mapping := object{}
		for key, value := range data {
			mapping[key] = fillValueFiles(value, known)
		}
		if files := data["valueFiles"]; files != nil {
			mapping["valueFiles"] = mapStrings(files, func(text string) string {
				filled, _ := substitute(text, known) // a file's name is short
				return filled
			})
		}
		return mapping
	}
	return data
}
