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
	Helm           *struct {
		ValueFiles    []string `json:"valueFiles"`
		IgnoreMissing bool     `json:"ignoreMissingValueFiles"`
	} `json:"helm"`
}

// chartFile is a file that the render of a source reads.
type chartFile struct {
	source
	entry    string // as in valueFiles
	optional bool
}

// files returns those of a source that has settings for Helm.
func (s source) files() (files []chartFile) {
	if s.Helm == nil {
		return nil
	}
	if s.Path != "" {
		files = append(files, chartFile{source: s, entry: "Chart.yaml"})
	}
	for _, entry := range s.Helm.ValueFiles {
		files = append(files, chartFile{s, entry, s.Helm.IgnoreMissing})
	}
	return files
}

// variants returns an Application for each chart and values file that a cluster's name or its labels may choose.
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
			for _, value := range choices[name] {
				filled := variant
				filled.JSON = fillFileNames(variant.JSON, object{name: value})
				if err := e.count(len(filled.JSON)); err != nil {
					return nil, err
				}
				next = append(next, filled)
			}
		}
		apps = next
	}
	return apps, nil
}

// choices returns the values that each unknown parameter in the names of files may have.
func (e *expansion) choices(app Application) map[string][]string {
	var decoded application
	if len(app.Unknown) == 0 || json.Unmarshal(app.JSON, &decoded) != nil {
		return nil
	}
	sources := slices.Concat(decoded.Spec.Sources, []source{decoded.Spec.Source})
	choices := map[string][]string{}
	required := map[string][][]string{} // the values for which each file that must exist does
	for _, s := range sources {
		for _, file := range s.files() {
			repository, name := file.locate(sources)
			if !app.Unknown.In(name) {
				continue
			}
			found := e.valuesOf(app, repository, name)
			if found == nil {
				return nil
			}
			for name, values := range found {
				choices[name] = slices.Concat(choices[name], values, []string{noFile})
				if !file.optional {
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

// valuesOf returns the values of the parameters in a name for which the file exists, or nil if those cannot be listed.
func (e *expansion) valuesOf(app Application, repository source, name string) map[string][]string {
	if repository.RepoURL == "" || app.Unknown.In(repository.RepoURL) || strings.ContainsAny(name, "$*?[") {
		return nil
	}
	root, err := e.repositories(repository.RepoURL, repository.TargetRevision, nil)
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

// locate returns the source whose repository has the file, and its path there. That is zero for a packaged chart.
func (f chartFile) locate(sources []source) (source, string) {
	for _, other := range sources {
		if rest, ok := strings.CutPrefix(f.entry, "$"+other.Ref+"/"); ok {
			return other, path.Clean(rest)
		}
	}
	switch {
	case f.Path == "" || strings.HasPrefix(f.RepoURL, "oci://"):
		return source{}, f.entry
	case path.IsAbs(f.entry):
		return f.source, path.Clean(f.entry[1:])
	}
	return f.source, path.Join(f.Path, f.entry)
}

// fillFileNames puts parameters into the names of an Application's charts and values files, and nowhere else.
func fillFileNames(app []byte, known object) []byte {
	fill := func(name string) string {
		filled, _ := substitute(name, known) // a file's name is short
		return filled
	}
	var data any
	_ = json.Unmarshal(app, &data) // it has been decoded before
	sources, _ := lookup(data, "spec", "sources").([]any)
	for _, each := range append(sources, lookup(data, "spec", "source")) {
		settings, _ := each.(object)
		helm, _ := settings["helm"].(object)
		if helm != nil && settings["path"] != nil {
			settings["path"] = mapStrings(settings["path"], fill)
		}
		if helm["valueFiles"] != nil {
			helm["valueFiles"] = mapStrings(helm["valueFiles"], fill)
		}
	}
	app, _ = json.Marshal(data)
	return app
}
