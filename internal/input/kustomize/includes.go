package kustomize

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/remote"
	"github.com/pinmirror/pinmirror/internal/scan"
)

var errPlugin = errors.New("it is a plugin")

// resolveIncludes finds what k includes, and removes from its spec everything that would fetch or run something.
//
//nolint:staticcheck // users still write the deprecated fields
func (k *kustomization) resolveIncludes() {
	k.useDownloads()
	s := &k.spec
	s.Resources = keep(s.Resources, k.includeBase)
	s.Components = keep(s.Components, k.asStep(k.includeBase))
	includePatch := k.asStep(func(path string) bool { return k.include(path, Patch) })
	s.Patches = keep(s.Patches, func(p types.Patch) bool { return includePatch(p.Path) })
	s.PatchesJson6902 = keep(s.PatchesJson6902, func(p types.Patch) bool { return includePatch(p.Path) })
	s.PatchesStrategicMerge = keep(s.PatchesStrategicMerge, func(p types.PatchStrategicMerge) bool {
		return isInline(string(p)) || includePatch(string(p))
	})
	s.Replacements = keep(s.Replacements, func(r types.ReplacementField) bool { return k.isLocal(r.Path) })
	s.Crds = keep(s.Crds, k.isLocal)
	s.Configurations = keep(s.Configurations, k.isLocal)
	s.Generators = keep(s.Generators, k.includeBuiltIn)
	s.Transformers = keep(s.Transformers, k.asStep(k.includeBuiltIn))
	s.Validators = nil
	if !k.isLocal(s.OpenAPI["path"]) {
		s.OpenAPI = nil
	}
	for i := range s.ConfigMapGenerator {
		sources := &s.ConfigMapGenerator[i].KvPairSources
		sources.EnvSources = keep(sources.EnvSources, func(path string) bool { return k.include(path, Data) })
		sources.FileSources = keep(sources.FileSources, func(source string) bool {
			return k.include(withoutKey(source), Data)
		})
	}
	for i := range s.SecretGenerator {
		// The files of a Secret are never read.
		s.SecretGenerator[i].KvPairSources = types.KvPairSources{LiteralSources: s.SecretGenerator[i].LiteralSources}
	}
	for _, entry := range s.HelmCharts {
		k.includeChart(entry)
	}
	s.HelmCharts, s.HelmGlobals = nil, nil
}

// keep returns the wanted items in a new slice.
func keep[T any](all []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(each T) bool { return !wanted(each) })
}

func isInline(entry string) bool {
	return strings.Contains(entry, "\n") || strings.HasPrefix(entry, "{")
}

// withoutKey returns the path of a source that is written as [key=]path.
func withoutKey(source string) string { return source[strings.IndexByte(source, '=')+1:] }

// isRemote covers all that the library would download or clone: URLs, user@host:path and github.com/….
func isRemote(path string) bool {
	first, _, _ := strings.Cut(strings.ToLower(filepath.ToSlash(path)), "/")
	return !filepath.IsAbs(path) && (strings.ContainsAny(first, ":@") || first == "github.com")
}

// isLocal reports whether a path is on disk. It is false too if a download names one outside itself.
func (k *kustomization) isLocal(path string) bool {
	if isRemote(path) {
		k.notScanned(path, cmp.Or(k.failures[path], errRemote))
		return false
	}
	if err := k.confine(path); err != nil && k.graph.isFetched(k.dir) {
		k.fail(path, err.Error())
		return false
	}
	return true
}

func (k *kustomization) resolve(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(k.dir, path)
	}
	return k.graph.disk.real(path)
}

// include notes a file, and reports whether the build may read it.
func (k *kustomization) include(path string, use Use) bool {
	if path == "" || !k.isLocal(path) {
		return path == ""
	}
	if info, err := os.Stat(k.resolve(path)); err != nil || !info.Mode().IsRegular() {
		k.missing(path, "is not a file")
	} else if err := k.confine(path); err != nil {
		k.fail(path, err.Error())
	} else {
		k.files[k.resolve(path)] = use
	}
	return true
}

func (k *kustomization) includeBase(path string) bool {
	if info, err := os.Stat(k.resolve(path)); isRemote(path) || err != nil || !info.IsDir() {
		return k.include(path, Manifest)
	}
	if !k.isLocal(path) {
		return false
	}
	if child := k.graph.load(k.resolve(path)); child != nil {
		k.children = append(k.children, child)
	} else {
		k.missing(path, "has no kustomization")
	}
	return true
}

func (k *kustomization) missing(path, fault string) {
	if _, err := os.Stat(k.resolve(path)); err != nil {
		fault = "does not exist"
	}
	path = cmp.Or(k.addresses[path], path)
	k.fail(path, path+" "+fault)
}

func (k *kustomization) fail(at, cause string) {
	if k.err == nil {
		k.err = &document.Error{File: k.root.File().Name, Line: k.lineOf(at), Cause: cause}
	}
}

// includeBuiltIn notes the settings of a generator or a transformer. It reports false for a plugin.
func (k *kustomization) includeBuiltIn(entry string) bool {
	data := []byte(entry)
	if !isInline(entry) {
		if !k.isLocal(entry) {
			return false
		}
		data, _ = readRegular(k.resolve(entry)) // a folder counts as a plugin, since it could build any settings
	}
	_, configs, _ := document.Parse(entry, data)
	if len(configs) == 0 || slices.ContainsFunc(configs, isPlugin) {
		if isInline(entry) && len(configs) > 0 {
			entry = cmp.Or(kindOf(configs[len(configs)-1]), "an inline plugin")
		}
		k.notScanned(entry, errPlugin)
		return false
	}
	for _, config := range configs {
		for _, path := range pathsIn(config) {
			switch {
			case k.addresses[entry] != "":
				k.notScanned(entry, errors.New("it is remote, and would read the local file "+path))
				return false
			case strings.HasPrefix(kindOf(config), "Patch"):
				k.include(path, Patch)
			case kindOf(config) == "ConfigMapGenerator":
				k.include(path, Data)
			default:
				k.isLocal(path)
			}
		}
	}
	return isInline(entry) || k.include(entry, Manifest)
}

// isPlugin reports whether some settings would make kustomize run a program or fetch a file.
func isPlugin(config *document.Node) bool {
	return config.Get("apiVersion").Text() != "builtin" || kindOf(config) == "HelmChartInflationGenerator" ||
		slices.ContainsFunc(pathsIn(config), isRemote)
}

// pathsIn returns the files that the settings of a built-in generator or transformer name.
func pathsIn(config *document.Node) []string {
	var paths []string
	for key, value := range config.Entries() {
		for _, item := range append([]*document.Node{value}, value.Items()...) {
			switch strings.ToLower(strings.ToUpper(key)) { // as encoding/json folds it
			case "path", "paths", "envs", "env", "targetfilepath":
				paths = append(paths, item.Text())
			case "files":
				paths = append(paths, withoutKey(item.Text()))
			case "replacements", document.MergeKey:
				paths = append(paths, pathsIn(item)...)
			}
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" || isInline(path) })
}

func (k *kustomization) notScanned(name string, why error) {
	name = cmp.Or(k.addresses[name], name)
	site := remote.Unread(k.root, "kustomization", name, why)
	site.MoveTo(scan.Place{File: site.File, Line: k.lineOf(name)})
	k.unscanned = append(k.unscanned, site)
}

// lineOf returns the line of the first value that equals text, or else of the first that contains it.
func (k *kustomization) lineOf(text string) (line int) {
	for scalar := range k.root.Scalars() {
		if scalar.Text() == text {
			return scalar.Line()
		}
		if line == 0 && strings.Contains(scalar.Text(), text) {
			line = scalar.Line()
		}
	}
	return line
}

func readRegular(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", path)
	}
	return document.ReadFile(path)
}
