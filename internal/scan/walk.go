package scan

import (
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
)

// maxEmbedding bounds documents held in strings held in documents. Deeper text is searched as words.
const maxEmbedding = 6

// walker scans one document.
type walker struct {
	*Scanner
	found Batch
	// seen is needed because aliases and a template's parameters lead to one place more than once.
	seen map[Span]*Site
	// groups are cached by the mapping or list that holds the settings.
	groups map[*document.Node]settingGroup
	// uses are cached by script or container.
	uses map[*document.Node]map[string]use
	// joined holds the names and tags that are already a part of an image.
	joined    map[Span]bool
	tagFields []tagField
}

func (s *Scanner) newWalker() *walker {
	return &walker{
		Scanner: s,
		seen:    map[Span]*Site{},
		groups:  map[*document.Node]settingGroup{},
		uses:    map[*document.Node]map[string]use{},
		joined:  map[Span]bool{},
	}
}

// scope is what the enclosing objects and fields say about a value.
type scope struct {
	rules  *ruleSet
	object *document.Node
	// rule and label are those of the string that holds an embedded document.
	rule, label string
	fetchedBy   string
	depth       int
	uncertain   bool           // nothing here is sure, since a program reads it first
	patch       bool           // objects here may be incomplete
	deployed    bool           // this is in an object for the cluster, and not in a sample or in a chart's values
	inTemplate  bool           // of OpenShift
	container   *document.Node // whose command, script or variable this is
	variable    string         // whose value this is
	role        Role
	csv         *CSV
	variables   variables
}

func (w *walker) walk(in scope, at fieldPath, n *document.Node) {
	switch {
	case n.Is(document.Scalar):
		w.scalar(in, at, n)
	case n.Is(document.Sequence):
		for i, item := range n.Items() {
			w.walk(in, append(at, step{key: anyItem, parent: n, index: i}), item)
		}
	case isTemplateAction(n):
		if m := in.rules.match(at, ""); m != nil && !in.uncertain && (m.As == AsContainer || m.As == AsOLM) {
			w.add(in, &Site{Text: n.Resolved().Source(), Rule: m.Name, Certainty: Sure}, Span{Node: n})
		}
	default:
		w.mapping(in, at, n)
	}
}

// isTemplateAction recognises {{ .Values.image }}, which YAML reads as a mapping with a mapping for its key.
func isTemplateAction(n *document.Node) bool {
	content := n.Resolved().Content
	return len(content) == 2 && content[0].Kind == document.Mapping
}

func (w *walker) mapping(in scope, at fieldPath, n *document.Node) {
	if kind, group, ok := objectKind(n); ok {
		if w.Claims != nil && in.depth == 0 && isReferent(kind, group) {
			w.found.Referents = append(w.found.Referents, n)
		}
		if w.Claims != nil && in.depth == 0 && w.Claims(n) {
			w.found.Claimed = append(w.found.Claimed, n)
			return
		}
		w.share(in, at, n)
		in = w.enter(in, n, kind, group)
		at = at[len(at):]
	}
	if pointer := n.Get("path").Text(); strings.HasPrefix(pointer, "/") && n.Get("op") != nil {
		if value := n.Get("value"); value != nil && n.Get("op").Text() != "test" {
			in.rules = w.rulesFor("", "")
			in.patch = true
			w.walk(in, pointerPath(pointer), value)
		}
		return
	}
	w.entries(in, at, n, n)
}

// entries walks those of a mapping, and those that it merges in and does not override.
func (w *walker) entries(in scope, at fieldPath, mapping, from *document.Node) {
	for key, value := range from.Entries() {
		switch {
		case key == document.MergeKey:
			w.entries(in, at, mapping, value)
			for _, each := range value.Items() {
				w.entries(in, at, mapping, each)
			}
		case from == mapping || mapping.Get(key) == value:
			w.walk(in, append(at, step{key: key, parent: mapping}), value)
		}
	}
}

// objectKind tells a Kubernetes object or a catalog's entry from a mapping that only refers to one.
func objectKind(n *document.Node) (kind, group string, ok bool) {
	var apiVersion string
	for key, value := range n.Entries() {
		switch key {
		case "kind":
			kind = value.Text()
		case "apiVersion":
			apiVersion = value.Text()
		case "schema", "Schema":
			if strings.HasPrefix(value.Text(), "olm.") {
				return value.Text(), "", true
			}
		}
	}
	if kind == "" {
		return "", "", false
	}
	if kind == "ImageSetConfiguration" && n.GetFold("mirror") != nil { // oc-mirror needs no apiVersion
		return kind, groupOf(apiVersion), true
	}
	refers := n.Get("name").IsString() || n.Get("package").IsString()
	return kind, groupOf(apiVersion), apiVersion != "" && !refers || n.Get("metadata") != nil
}

// enter returns the scope inside an object, and notes the objects that checks ask about.
func (w *walker) enter(in scope, object *document.Node, kind, group string) scope {
	in.rules = w.rulesFor(kind, group)
	in.object = object
	complete := !in.uncertain && !in.patch
	if !in.uncertain {
		in.deployed = true
		w.defineStreams(in, kind)
		w.defineOperand(in, kind)
	}
	switch {
	case kind == "Template":
		in.variables = defaults(object.Get("parameters"), "value", object.Resolved().Source())
		in.inTemplate = true
	case kind == "ClusterServiceVersion" && complete:
		in.csv = &CSV{Root: object.Without(csvLargeFields...)}
		w.found.CSVs = append(w.found.CSVs, in.csv)
	case kind == "CatalogSource" && complete && object.Get("spec", "image") != nil:
		w.found.CatalogSources = append(w.found.CatalogSources, CatalogSource{
			File: object.File().Name, Line: object.Get("spec", "image").Line(),
			HasSecurityContext: object.Get("spec", "grpcPodConfig", "securityContextConfig").Text() != "",
		})
	}
	return in
}

func (w *walker) scalar(in scope, at fieldPath, n *document.Node) {
	m := in.rules.match(at, n.Text())
	if m == nil || m.As == AsNothing {
		return
	}
	if in.rule == "" || m.As == AsExamples {
		in.rule = m.Name
	}
	in.fetchedBy = m.FetchedBy
	switch m.As {
	case AsContainer, AsOLM:
		w.pulledImage(in, at, n, m.As)
	case AsImage:
		w.imageField(in, at, n)
	case AsQualified:
		w.qualified(in, at, n)
	case AsCrossplane:
		w.qualified(in, at, n)
		w.packageDependencies(in, at, n)
	case AsDockerfile:
		w.dockerfile(in, n, Likely) // the build may put another image in place of the last FROM
	case AsManifests:
		w.externalManifests(in, n)
	case AsPackage:
		w.olmPackage(in, n)
	case AsPushed:
		w.pushedImage(in, n)
	case AsOperand:
		w.operand(in, at, n, m.Image)
	case AsTag:
		w.tagField(in, at, n)
	case AsParameter:
		w.taskArgument(in, at, n)
	case AsImageStream:
		w.streamReference(in, at, n)
	case AsExamples:
		in.role = Example
		in.deployed = false
		w.searchText(in, at, n, AsValue)
	default:
		w.searchText(in, at, n, m.As)
	}
}
