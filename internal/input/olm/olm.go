// Package olm reads the objects by which a repository installs operators, and works out what they ask of catalogs.
//
// A [Reader] is given each Subscription, ClusterExtension, OperatorPolicy, CatalogSource and ClusterCatalog as the
// cluster gets it. [Objects.Order] then finds the catalog of each subscriber, and [Objects.Check] holds them against
// the catalogs that were built. Neither uses the network.
package olm

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// nameLabel is the label that OLM v1 gives every ClusterCatalog, with its name.
const nameLabel = "olm.operatorframework.io/metadata.name"

// imageTemplate is the annotation from which OLM sets the image of a CatalogSource.
const imageTemplate = "olm.catalogImageTemplate"

// groups holds the API group of each kind that is read.
var groups = map[string]string{
	"Subscription":        "operators.coreos.com",
	"CatalogSource":       "operators.coreos.com",
	"ClusterExtension":    "olm.operatorframework.io",
	"ClusterCatalog":      "olm.operatorframework.io",
	"ConfigurationPolicy": "policy.open-cluster-management.io",
	"OperatorPolicy":      "policy.open-cluster-management.io",
}

// subscriber is an object that installs an operator.
type subscriber struct {
	catalog.Subscriber
	// source names its CatalogSource. Without one, any catalog that selector matches may serve it.
	source   string
	selector labels.Selector
	// ownImage is that of the CatalogSource in the same build or file, if there is one.
	ownImage string
	// fault says why OLM would refuse the object.
	fault error
}

// definition is a CatalogSource or a ClusterCatalog among the inputs.
type definition struct {
	place           scan.Place
	name, namespace string
	clusterCatalog  bool
	labels          labels.Set
	priority        int
	// possible is as in [catalog.Subscriber]. It then serves only the subscribers that are so too.
	possible bool
	// text is its image as it is written. A CatalogSource may have an address or a ConfigMap instead.
	text string
	// builtFrom is the source that it names, if it is a copy of an object that an earlier run wrote.
	builtFrom ref.Ref
	image
}

// Reader is an [input.ObjectReader] that leaves its objects to the search rules as well. Calls may be concurrent.
type Reader struct {
	Inputs *input.Index

	mu          sync.Mutex
	subscribers map[*scan.Site]*subscriber
	definitions []*definition
}

// ClaimsObject implements [input.ObjectReader].
func (r *Reader) ClaimsObject(object *document.Node) bool {
	group, known := groups[object.Get("kind").Text()]
	return known && path.Dir(object.Get("apiVersion").Text()) == group
}

// ReadObject returns a site for an object that installs an operator, and notes one that defines a catalog.
func (r *Reader) ReadObject(_ context.Context, scanner *scan.Scanner, node *document.Node) scan.Batch {
	o := object{node, scanner}
	var s *subscriber
	switch node.Get("kind").Text() {
	case "Subscription":
		s = r.subscription(o, o.text("metadata", "namespace"), "spec")
	case "OperatorPolicy":
		if !strings.EqualFold(o.text("spec", "complianceType"), "mustnothave") {
			s = r.subscription(o, o.text("spec", "subscription", "namespace"), "spec", "subscription")
		}
	case "ConfigurationPolicy":
		return r.rawTemplates(o)
	case "ClusterExtension":
		s = r.extension(o)
	default:
		return r.define(o)
	}
	if s == nil {
		return scan.Batch{}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.subscribers == nil {
		r.subscribers = map[*scan.Site]*subscriber{}
	}
	r.subscribers[s.Site] = s
	return scan.BatchOf(s.Site)
}

// object reads fields as the cluster gets them.
type object struct {
	*document.Node
	scanner *scan.Scanner
}

func (o object) text(keys ...string) string { return o.textOf(o.Get(keys...)) }

// textOf keeps a template's {{ action }}, which YAML reads as a mapping, so that it is not taken for an empty field.
func (o object) textOf(n *document.Node) string {
	if n.Is(document.Mapping) {
		return n.Resolved().Source()
	}
	return o.scanner.Fill(o.Node, n.Text())
}

var mayInstall = regexp.MustCompile(`(?m)^\s*kind: *["']?(Subscription|ClusterExtension|OperatorPolicy)\b`)

// rawTemplates reports a policy that may install an operator, in text that is not YAML until its templates have run.
func (r *Reader) rawTemplates(o object) scan.Batch {
	field := []string{"spec", "object-templates-raw"}
	raw := o.Get(field...)
	if !mayInstall.MatchString(raw.Text()) {
		return scan.Batch{}
	}
	if _, err := raw.Embedded().Roots(); err == nil {
		return scan.Batch{} // the scanner shares its objects
	}
	at := r.placeOf(o, field...)
	return scan.BatchOf(&scan.Site{
		File: at.File, Line: at.Line, Rule: "policy-template", Text: "ConfigurationPolicy/" + o.text("metadata", "name"),
		Skip: scan.Unscanned("its templates decide which operators it installs; add their Subscriptions as an input"),
	})
}

// subscription reads the spec of a Subscription. It returns nil for one with no package, which is a patch.
func (r *Reader) subscription(o object, namespace string, spec ...string) *subscriber {
	field := func(key string) string { return o.text(append(slices.Clip(spec), key)...) }
	s := &subscriber{source: field("source"), selector: labels.Everything()}
	s.Package = field("name")
	s.StartingCSV = field("startingCSV")
	s.Namespace = namespace
	s.SourceNamespace = field("sourceNamespace")
	if channel := field("channel"); channel != "" {
		s.Channels = []string{channel}
	}
	if s.source != "" {
		s.fault = resolve.ValidateCatalogName(s.source)
	}
	if s.SourceNamespace != "" {
		s.fault = cmp.Or(s.fault, resolve.ValidateNamespace(s.SourceNamespace))
	}
	if own := r.Inputs.Find(o.Node, "CatalogSource", s.SourceNamespace, s.source); own != nil && own.File() == o.File() {
		s.ownImage = own.Get("spec", "image").Text()
	}
	return r.locate(s, o, s.StartingCSV, append(slices.Clip(spec), "name")...)
}

func (r *Reader) extension(o object) *subscriber {
	spec := o.Get("spec", "source", "catalog")
	s := &subscriber{}
	s.Extension = true
	s.Package = o.textOf(spec.Get("packageName"))
	for _, channel := range spec.Get("channels").Items() {
		s.Channels = append(s.Channels, o.textOf(channel))
	}
	s.selector, s.fault = selectorOf(spec.Get("selector"))
	version := o.textOf(spec.Get("version"))
	if version != "" {
		var err error
		if s.Versions, err = semver.NewConstraint(version); err != nil {
			s.fault = fmt.Errorf("%q is not a range of versions", version)
		}
	}
	return r.locate(s, o, version, "spec", "source", "catalog", "packageName")
}

func selectorOf(n *document.Node) (labels.Selector, error) {
	selector := &metav1.LabelSelector{MatchLabels: labelsOf(n.Get("matchLabels"))}
	for _, item := range n.Get("matchExpressions").Items() {
		expression := metav1.LabelSelectorRequirement{
			Key: item.Get("key").Text(), Operator: metav1.LabelSelectorOperator(item.Get("operator").Text()),
		}
		for _, value := range item.Get("values").Items() {
			expression.Values = append(expression.Values, value.Text())
		}
		selector.MatchExpressions = append(selector.MatchExpressions, expression)
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return nil, fmt.Errorf("its selector is not valid: %w", err)
	}
	return parsed, nil
}

func labelsOf(n *document.Node) labels.Set {
	set := labels.Set{}
	for key, value := range n.Entries() {
		set[key] = value.Text()
	}
	return set
}

// locate gives a subscriber its site, named KIND/PACKAGE[:CHANNEL][@VERSION]. It returns nil if there is no package.
func (r *Reader) locate(s *subscriber, o object, version string, packageField ...string) *subscriber {
	if s.Package == "" {
		return nil
	}
	name := o.Get("kind").Text() + "/" + s.Package
	if len(s.Channels) > 0 {
		name += ":" + strings.Join(s.Channels, ",")
	}
	if version != "" {
		name += "@" + version
	}
	s.Site = scan.OLMPackage(r.placeOf(o, packageField...), name)
	s.Possible = r.Inputs.IsPossible(o.Node)
	if s.Site.File != o.File().Name {
		s.Via = o.File().Name
	}
	return s
}

// placeOf returns where a file has a field of an object, or else the file that leads to the object's render.
func (r *Reader) placeOf(o object, keys ...string) scan.Place {
	holder := r.Inputs.Holder(o.Node, keys...)
	if origin := holder.File().Origin; origin.IsRendered() {
		return scan.Place{File: origin.Path}
	}
	return scan.Place{File: holder.File().Name, Line: cmp.Or(holder.Get(keys...), holder).Line()}
}

// define notes a catalog. It returns a site if the cluster puts an image there that cannot be known.
func (r *Reader) define(o object) scan.Batch {
	d := &definition{
		place:          r.placeOf(o, "metadata", "name"),
		name:           o.text("metadata", "name"),
		namespace:      o.text("metadata", "namespace"),
		clusterCatalog: o.Get("kind").Text() == "ClusterCatalog",
		labels:         labelsOf(o.Get("metadata", "labels")),
		possible:       r.Inputs.IsPossible(o.Node),
		text:           cmp.Or(o.text("spec", "image"), o.text("spec", "source", "image", "ref")),
	}
	d.labels[nameLabel] = d.name
	d.builtFrom, _ = ref.Parse(o.text("metadata", "annotations", resolve.BuiltFromAnnotation))
	d.priority, _ = strconv.Atoi(o.text("spec", "priority"))
	if d.text+o.text("spec", "address")+o.text("spec", "configMap") == "" {
		return scan.Batch{} // a patch
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.definitions = append(r.definitions, d)
	template := o.text("metadata", "annotations", imageTemplate)
	if template == "" || d.possible {
		return scan.Batch{}
	}
	at := r.placeOf(o, "metadata", "annotations", imageTemplate)
	const why = "OLM puts this image in the CatalogSource's spec, with the cluster's version; remove the annotation"
	return scan.BatchOf(&scan.Site{
		File: at.File, Line: at.Line, Rule: "catalog-template", Text: template,
		Skip: scan.Skip{Kind: scan.UnknownImage, Why: why},
	})
}
