package olm

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/input"
	"github.com/pinmirror/pinmirror/mirror/mapping"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

type files map[string]string

func load(t *testing.T, tree files, relocation *mapping.Relocation) (*Objects, *input.Result) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range tree {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	reader := &Reader{Inputs: new(input.Index)}
	options := input.Options{Paths: []string{"."}, SharedReader: reader, Index: reader.Inputs, Relocation: relocation}
	if err := options.ReadFor(options.Paths); err != nil {
		t.Fatal(err)
	}
	found := input.Load(t.Context(), options)
	if err := found.Problems.Err(); err != nil {
		t.Fatal(err)
	}
	return reader.Objects(found, relocation), found
}

func subscription(spec string) string {
	return "{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {name: s}, spec: {" + spec + "}}\n"
}

func catalogSource(name, spec string) string {
	const form = "{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, metadata: {name: %s}, spec: {%s}}\n"
	return fmt.Sprintf(form, name, spec)
}

func extension(spec string) string {
	const form = "{apiVersion: olm.operatorframework.io/v1, kind: ClusterExtension, spec: {source: {catalog: {%s}}}}\n"
	return fmt.Sprintf(form, spec)
}

func stream(objects ...string) files { return files{"a.yaml": strings.Join(objects, "---\n")} }

func TestWhatIsASubscriber(t *testing.T) {
	const (
		policy         = "apiVersion: policy.open-cluster-management.io/v1\nkind: ConfigurationPolicy\nspec:\n"
		operatorPolicy = "apiVersion: policy.open-cluster-management.io/v1beta1\nkind: OperatorPolicy\nspec:\n"
	)
	a := subscription("name: a, channel: fast")
	for name, test := range map[string]struct{ manifest, want string }{
		"plain":     {a, "Subscription/a:fast"},
		"list":      {"apiVersion: v1\nkind: List\nitems:\n- " + a, "Subscription/a:fast"},
		"extension": {extension("packageName: a, channels: [x, z], version: 1.x"), "ClusterExtension/a:x,z@1.x"},
		"policy":    {policy + "  object-templates:\n  - objectDefinition: " + a, "Subscription/a:fast"},
		"policy in a string": {
			policy + "  object-templates-raw: |\n    - objectDefinition: " + a, "Subscription/a:fast",
		},
		"forbidden": {
			policy + "  object-templates:\n  - complianceType: mustnothave\n    objectDefinition: " + a, "",
		},
		"operator policy": {operatorPolicy + "  subscription: {name: a, startingCSV: a.v1}", "OperatorPolicy/a@a.v1"},
		"removed":         {operatorPolicy + "  complianceType: mustnothave\n  subscription: {name: a}", ""},
		"template": {
			"apiVersion: template.openshift.io/v1\nkind: Template\nparameters: [{name: C, value: beta}]\nobjects:\n- " +
				subscription(`name: a, channel: "${C}"`), "Subscription/a:beta",
		},
		"example":         {"kind: Thing\nmetadata:\n  annotations:\n    alm-examples: |\n      - " + a, ""},
		"template action": {subscription("name: a, channel: {{ c }}"), "Subscription/a:{{ c }}"},
		"patch":           {subscription("channel: fast"), ""},
		"another group":   {strings.Replace(a, "operators.coreos.com", "messaging.knative.dev", 1), ""},
	} {
		t.Run(name, func(t *testing.T) {
			objects, _ := load(t, stream(test.manifest), nil)
			var got []string
			for _, s := range objects.subscribers {
				got = append(got, s.Site.Text)
			}
			if strings.Join(got, " ") != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

// describe gives the first catalog of each subscriber as PACKAGE:NAME=IMAGE, and then each problem.
// A star marks a catalog whose original the cluster pulls.
func describe(order Order) string {
	var lines []string
	for _, s := range order.Subscribers {
		first := s.Catalogs[0]
		star := strings.Repeat("*", min(1, len(first.Originals)))
		lines = append(lines, s.Package+":"+first.Name+"="+first.Catalog+star)
	}
	for _, problem := range order.Problems {
		lines = append(lines, problem.Cause)
	}
	return strings.Join(lines, "; ")
}

func TestFindingCatalogs(t *testing.T) {
	const redHat = "registry.redhat.io/redhat/redhat-operator-index"
	own := subscription("name: a, source: own")
	standard := subscription("name: a, source: redhat-operators")
	overlay := func(image string) string {
		return "resources: [../base]\npatches:\n- target: {kind: CatalogSource}\n" +
			"  patch: '- {op: replace, path: /spec/image, value: \"" + image + "\"}'"
	}
	clusterCatalog := func(name string, priority int) string {
		return fmt.Sprintf("{apiVersion: olm.operatorframework.io/v1, kind: ClusterCatalog, metadata: {name: %[1]s, "+
			"labels: {tier: %[1]s}}, spec: {priority: %d, source: {image: {ref: r.io/%[1]s:1}}}}\n", name, priority)
	}
	given := func(catalogs ...string) (requests []*catalog.Request) {
		for _, text := range catalogs {
			name, image, _ := strings.Cut(text, "=")
			requests = append(requests, &catalog.Request{Name: name, Catalog: image})
		}
		return requests
	}
	for name, test := range map[string]struct {
		files
		Known
		want string
	}{
		"unknown":      {stream(own), Known{DefaultTag: "v4.18"}, "its catalog own is not known"},
		"by name":      {stream(own), Known{Given: given("b=r.io/b:1", "own=r.io/c:1")}, "a:own=r.io/c:1"},
		"the only one": {stream(own), Known{Given: given("=r.io/c:1")}, "a:own=r.io/c:1"},
		"one of two": {
			stream(own), Known{Given: given("=r.io/b:1", "=r.io/c:1")}, "its catalog own is not known",
		},
		"its usual name": {stream(own), Known{Given: given("=r.io/b:1", "=r.io/own:1")}, "a:own=r.io/own:1"},
		"default":        {stream(standard), Known{DefaultTag: "v4.18"}, "a:redhat-operators=" + redHat + ":v4.18"},
		"default's image": {
			stream(standard), Known{Given: given("=r.io/b:1", "="+redHat+":v4.9")},
			"a:redhat-operators=" + redHat + ":v4.9",
		},
		"name before version": {
			stream(standard), Known{Given: given("redhat-operators=r.io/c:1"), DefaultTag: "v4.18"},
			"a:redhat-operators=r.io/c:1",
		},
		"defined": {stream(own, catalogSource("own", "image: r.io/c:1")), Known{}, "a:own=r.io/c:1*"},
		"defined and named": {
			stream(own, catalogSource("own", "image: r.io/c:1")), Known{Given: given("own=r.io/d:1")},
			"a:own=r.io/d:1*; the operators of own are taken from r.io/d:1, so this image must offer the same bundles",
		},
		"defined with another tag": {
			stream(own, catalogSource("own", "image: r.io/c:1")), Known{Given: given("own=r.io/c:2")},
			"a:own=r.io/c:2*; the cluster gets this image as own, but the run is told to use r.io/c:2",
		},
		"an address": {
			stream(own, catalogSource("own", "address: own:50051")), Known{},
			"its catalog own, at a.yaml:3, names no image that can be read",
		},
		"a folder for each cluster": {files{
			"x/c.yaml": catalogSource("own", "image: r.io/c:1"), "x/s.yaml": own,
			"z/c.yaml": catalogSource("own", "image: r.io/c:2"), "z/s.yaml": subscription("name: b, source: own"),
		}, Known{}, "a:own=r.io/c:1*; b:=r.io/c:2*"},
		"an overlay for each cluster": {files{
			"base/kustomization.yaml": "resources: [c.yaml]", "base/c.yaml": catalogSource("own", "image: r.io/c:0"),
			"s.yaml":               own,
			"x/kustomization.yaml": overlay("r.io/c:1"), "z/kustomization.yaml": overlay("r.io/c:2"),
		}, Known{}, "a:own=r.io/c:1*; a:=r.io/c:2*"},
		"priority": {
			stream(extension("packageName: a"), clusterCatalog("low", 0), clusterCatalog("high", 1)),
			Known{}, "a:high=r.io/high:1*",
		},
		"labels": {
			stream(extension("packageName: a, "+
				"selector: {matchExpressions: [{key: tier, operator: NotIn, values: [high]}]}"),
				clusterCatalog("low", 0), clusterCatalog("high", 1)), Known{}, "a:low=r.io/low:1*",
		},
		"no such labels": {
			stream(extension("packageName: a, selector: {matchLabels: {tier: gold}}")), Known{DefaultTag: "v4.18"},
			"no ClusterCatalog among the inputs has the labels tier=gold",
		},
		"bad range": {stream(extension("packageName: a, version: soon")), Known{}, `"soon" is not a range of versions`},
		"a user's rule": {files{
			"pinmirror.yaml": "rules: [{name: addon, kinds: [Addon], paths: [spec.operator], as: package}]",
			"a.yaml":         "{apiVersion: example.com/v1, kind: Addon, spec: {operator: a}}",
		}, Known{Given: given("=r.io/c:1")}, "a:=r.io/c:1"},
	} {
		t.Run(name, func(t *testing.T) {
			objects, _ := load(t, test.files, nil)
			if got := describe(objects.Order(test.Known)); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestCatalogSourceThatNamesTheMirror(t *testing.T) {
	source := ref.MustParse("r.io/c:1")
	original := source.WithDigest(digest.FromString("original"))
	older := source.Repo.At(digest.FromString("older"))
	built := resolve.Catalog{
		Name: "own", Namespace: "olm", Source: source, Image: source.Repo.At(digest.FromString("built")),
		Originals: []ref.Ref{original},
		Channels:  []resolve.Channel{{Package: "a", Name: "s", Versions: map[string]string{"a1": "1.0.0"}}},
	}
	lock := &resolve.Lock{Catalogs: []resolve.Catalog{built}}
	for _, image := range []ref.Ref{older, built.Image} {
		lock.Add(resolve.Image{Ref: image})
		lock.Describe(image, resolve.Details{Kind: resolve.KindCatalog})
	}
	relocation := new(mapping.Relocation)
	relocation.Add(mapping.Mapping{To: ref.Prefix{Host: "mirror.io"}}, lock)
	for name, test := range map[string]struct {
		image    ref.Ref
		order    string
		outdated bool
	}{
		"relocated":  {original, "a:own=r.io/c:1*", false},
		"built":      {built.Image, "a:own=r.io/c:1", false},
		"built once": {older, "a:own=r.io/c:1", true},
	} {
		t.Run(name, func(t *testing.T) {
			definition := catalogSource("own", "image: mirror.io/"+test.image.String())
			objects, _ := load(t, stream(subscription("name: a, source: own"), definition), relocation)
			if got := describe(objects.Order(Known{})); got != test.order {
				t.Errorf("got %q, want %q", got, test.order)
			}
			failures, warnings := objects.Check(lock.Catalogs), objects.Outdated(built)
			if len(failures) > 0 != test.outdated || len(warnings) > 0 != test.outdated {
				t.Errorf("got %v and %v", failures, warnings)
			}
		})
	}
}

func TestTemplatesThatRunInTheCluster(t *testing.T) {
	const annotated = `own, annotations: {olm.catalogImageTemplate: "r.io/c:v{kube_major_version}"}`
	const policy = `apiVersion: policy.open-cluster-management.io/v1
kind: ConfigurationPolicy
spec:
  object-templates-raw: |
    {{- range $name := list "a" "b" }}
    - objectDefinition:
        apiVersion: operators.coreos.com/v1alpha1
        kind: Subscription
        spec:
          name: {{ $name }}
    {{- end }}
`
	for want, manifest := range map[string]string{
		"remove the annotation":       catalogSource(annotated, "image: r.io/c:v1"),
		"which operators it installs": policy,
	} {
		_, found := load(t, stream(manifest), nil)
		if err := found.Unknown().Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
