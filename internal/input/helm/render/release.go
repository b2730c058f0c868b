// Package render merges the values of a Helm release and renders it, as often as asked and with small changes.
//
// Templates run in child processes, within limits of time and memory. Random output is replaced
// with fixed text, so that two renders differ only where their inputs do.
package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	helmutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
)

// Options says how a chart is installed. The zero value is that of helm template.
type Options struct {
	Name, Namespace string
	KubeVersion     string
	// APIVersions are served by the cluster beside Kubernetes' own.
	APIVersions []string
	// WithoutOpenShift only warns of the images that OpenShift's APIs would add.
	WithoutOpenShift bool
	// WithoutTests leaves out the test hooks, for a controller that does not run them.
	WithoutTests bool
	// Renames are the new names that a post-renderer gives to containers' images, by their rendered names.
	Renames map[string]*document.Node
	// Layers hold the user's values.
	Layers []*Layer
	// Pins is the one of Layers that takes the pins, which leaves the chart as it is.
	// Without it, each pin goes to the file that decides its image.
	Pins *Layer
	// File and Line name the release, for images and faults that have no better place. The default is the chart.
	File string
	Line int
	// Origin is that of File, if another chart rendered it.
	Origin document.Origin
}

// Release is a chart with its values, ready to be rendered many times with small changes.
type Release struct {
	Options
	Chart *chart.Chart
	// AllLayers are the subcharts' defaults, the chart's defaults, and then the user's values.
	AllLayers []*Layer
	// DefaultsIndex is the index of the chart's defaults in layers.
	DefaultsIndex int
	// Values are all the layers merged, and leaves are the strings and numbers among them.
	Values map[string]any
	Leaves []*Leaf
	Files  []*SourceFile

	// Baseline is what the release renders with no change.
	Baseline Manifests
	// Scenarios render differently from one another. Each of duplicates renders the same as one of them.
	Scenarios  []scenario
	Duplicates map[scenario]scenario
	// OpenShiftAPIs are served in the scenarios for OpenShift.
	OpenShiftAPIs []string
	// Renders counts the renders so far.
	Renders int
	// Aborted is the error of the first render that did not finish.
	Aborted error

	ctx          context.Context //nolint:containedctx // renders start deep inside a scan or a search for pins
	capabilities *common.Capabilities
	tree         *helm.Chart                 // after aliases and conditions
	given        map[string]any              // the user's values
	omitted      map[scenario][]*common.File // templates that fail there
	calledLookup map[scenario]bool
}

// SourceFile is a file of the chart that can put text into the render.
type SourceFile struct {
	*common.File
	Template string // Helm's name for it
	Chart    *chart.Chart
	Layer    int // the index of its chart's defaults
}

// Path returns the path by which users know the file.
func (f *SourceFile) Path() string { return f.Chart.PathOf(f.Name) }

// Template returns the objects that helm template prints, as a stream of documents.
func Template(ctx context.Context, c *chart.Chart, options Options, withCRDs bool) (string, error) {
	r, err := New(ctx, c, options)
	if err != nil {
		return "", err
	}
	for _, crd := range r.tree.CRDObjects() {
		if !withCRDs {
			delete(r.Baseline, Output{Template: filepath.ToSlash(crd.Filename)})
		}
	}
	var stream strings.Builder
	for _, out := range r.Baseline.Outputs() {
		stream.WriteString(r.Baseline[out])
	}
	return stream.String(), nil
}

// New renders a chart as a plain install. With an error, the result has only its options.
func New(ctx context.Context, c *chart.Chart, options Options) (*Release, error) {
	options.Name = cmp.Or(options.Name, "release-name")
	options.Namespace = cmp.Or(options.Namespace, "default")
	options.File = cmp.Or(options.File, c.PathOf(chart.MetadataFile))
	r := &Release{
		Options: options, Chart: c, ctx: ctx,
		Scenarios: []scenario{{}}, Duplicates: map[scenario]scenario{}, omitted: map[scenario][]*common.File{},
		calledLookup: map[scenario]bool{},
	}
	err := r.prepare()
	if err == nil {
		err = r.checkRecursion()
	}
	if err == nil {
		r.Baseline, err = r.Render(Variant{})
	}
	return r, err
}

// SetContext replaces the context that stops the renders, for a later step of the work on a release.
func (r *Release) SetContext(ctx context.Context) { r.ctx = ctx }

// prepare works out the subcharts and the values, as Helm does before it renders.
func (r *Release) prepare() (err error) {
	if r.capabilities, err = r.Options.capabilities(); err != nil {
		return err
	}
	kube := r.capabilities.KubeVersion.String()
	if wanted := r.Chart.Helm.Metadata.KubeVersion; wanted != "" && !helmutil.IsCompatibleRange(wanted, kube) {
		err := fmt.Errorf("it needs Kubernetes %s, not %s", wanted, kube)
		return advice.Attach(err, advice.KubeVersion.To("render it for your cluster", ""))
	}
	if r.given, err = Merge(r.Layers); err != nil {
		return err
	}
	origins := map[*common.File]*chart.Chart{}
	r.tree = r.Chart.Instance(origins)
	if err := helmutil.ProcessDependencies(r.tree, r.given); err != nil {
		return err
	}
	if r.Values, err = util.MergeValues(r.tree, r.given); err != nil {
		return err
	}
	r.index(r.tree, nil, origins)
	r.DefaultsIndex = len(r.AllLayers) - 1
	r.AllLayers = append(r.AllLayers, r.Layers...)
	r.Leaves = slices.DeleteFunc(AppendLeaves(nil, r.Values, nil), func(l *Leaf) bool {
		return r.isCopyOfGlobal(l) || l.Path.Parent().Key() == NotesKey
	})
	return nil
}

func (o Options) capabilities() (*common.Capabilities, error) {
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.APIVersions = slices.Concat(capabilities.APIVersions, o.APIVersions)
	if o.KubeVersion != "" {
		version, err := common.ParseKubeVersion(o.KubeVersion)
		if err != nil {
			return nil, fmt.Errorf("%q is not a Kubernetes version", o.KubeVersion)
		}
		capabilities.KubeVersion = *version
	}
	return capabilities, nil
}

// Validate checks the options that do not depend on a chart.
func (o Options) Validate() error {
	_, err := o.capabilities()
	return err
}

// index records the defaults and the files of each chart that is enabled.
func (r *Release) index(tree *helm.Chart, scope Path, origins map[*common.File]*chart.Chart) {
	for _, sub := range tree.Dependencies() {
		r.index(sub, scope.Child(sub.Name()), origins)
	}
	c := origins[tree.Raw[0]]
	r.AllLayers = append(r.AllLayers, defaults(c, scope))
	for _, file := range slices.Concat(tree.Templates, tree.Files) {
		if folder, _, _ := strings.Cut(file.Name, "/"); slices.Contains(SourceFolders, folder) {
			template := path.Join(tree.ChartFullPath(), file.Name)
			r.Files = append(r.Files, &SourceFile{file, template, c, len(r.AllLayers) - 1})
		}
	}
}

// SourceFolders hold the files of a chart whose text is rendered.
var SourceFolders = []string{"templates", "crds", "files"}

// isCopyOfGlobal reports whether Helm copied a leaf from a parent's global values into a subchart's.
func (r *Release) isCopyOfGlobal(l *Leaf) bool {
	at := slices.Index(l.Path, any(common.GlobalKey))
	if at <= 0 {
		return false
	}
	_, found := l.Path[at:].Lookup(r.Values)
	return found
}

// Owner returns the index of the layer that decides a value, or -1.
func (r *Release) Owner(p Path) int { return LastSetting(r.AllLayers, p) }

// LastSetting returns the index of the last layer that sets a value, or -1.
func LastSetting(layers []*Layer, p Path) int {
	for i, layer := range slices.Backward(layers) {
		if layer.Sets(p) {
			return i
		}
	}
	return -1
}

// CheckWritable returns an error if a file of the chart may not be edited.
func (r *Release) CheckWritable(c *chart.Chart, name string) error {
	if c.Packed {
		return fmt.Errorf("the chart %s is packaged", c.Name())
	} else if r.Pins != nil {
		return errors.New("the pins go to a values file, so the chart is not edited")
	}
	file := c.PathOf(name)
	if _, err := os.Lstat(file); err == nil && !fspath.Within(fspath.Real(r.Chart.Path), fspath.Real(file)) {
		return fmt.Errorf("%s is a link that leaves the chart", file)
	}
	return nil
}
