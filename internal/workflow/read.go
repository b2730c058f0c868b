package workflow

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/archive"
	"github.com/pinmirror/pinmirror/internal/input"
	"github.com/pinmirror/pinmirror/internal/input/gitops"
	"github.com/pinmirror/pinmirror/internal/input/gitops/argo"
	"github.com/pinmirror/pinmirror/internal/input/gitops/flux"
	"github.com/pinmirror/pinmirror/internal/input/gitops/k3s"
	"github.com/pinmirror/pinmirror/internal/input/helm"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/input/imageset"
	"github.com/pinmirror/pinmirror/internal/input/kustomize"
	"github.com/pinmirror/pinmirror/internal/input/olm"
	"github.com/pinmirror/pinmirror/internal/input/remote"
	"github.com/pinmirror/pinmirror/internal/input/running"
	"github.com/pinmirror/pinmirror/mirror/mapping"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// Inputs say what a job reads. Each input's pinmirror.yaml adds to them.
type Inputs struct {
	// Paths are files, folders, and - for Stdin.
	Paths []string
	Stdin io.Reader
	// EmptyStdin accepts standard input with nothing on it.
	EmptyStdin bool
	input.Config
	// Render says how every chart is rendered.
	Render helm.Settings
	// ChartCopies are local copies of the charts that objects name.
	ChartCopies []string
	// Fetch downloads the charts and manifests that the inputs name, in a job that needs no network otherwise.
	Fetch    bool
	Operands OperandScope
	// Relocation traces the references that name a mirror. If it is nil, the inputs' own file of relocations is read.
	Relocation *mapping.Relocation

	// offline downloads no chart, not even for an ImageSetConfiguration.
	offline bool
	// copying needs the digest of every chart and artifact. verifying takes those that are relocated from the mirror,
	// and all other downloads from the cache if it has them.
	copying, verifying bool
	// mirrored are the remote manifests of the last copy.
	mirrored []resolve.Remote
}

// Found is what the inputs hold. Faults in them are among its Problems.
type Found struct {
	*input.Result
	// Config includes what each pinmirror.yaml says.
	Config input.Config

	imageSets *imageset.Reader
	operators *olm.Objects
	charts    *chart.Store
}

// Read scans the inputs. Without Fetch, it uses the network only for the charts that an ImageSetConfiguration names.
func (r *Runner) Read(ctx context.Context, in Inputs) (*Found, error) {
	if !in.Fetch {
		return r.read(ctx, in, nil)
	}
	client, err := r.SourceClient()
	if err != nil {
		return nil, err
	}
	return r.read(ctx, in, client)
}

// read downloads the charts that objects name, unless client is nil.
func (r *Runner) read(ctx context.Context, in Inputs, client *registry.Client) (*Found, error) {
	if err := refuseArchives(in.Paths); err != nil {
		return nil, err
	}
	if in.Relocation == nil {
		earlier, err := readRelocations(in.Paths)
		if err != nil {
			return nil, err
		}
		in.Relocation = earlier.Relocation
	}
	options := input.Options{
		Paths: in.Paths, Stdin: in.Stdin, EmptyStdin: in.EmptyStdin, Config: in.Config, Relocation: in.Relocation,
	}
	if err := options.ReadFor(in.Paths); err != nil {
		return nil, err
	}
	charts, err := newChartReader(in, options.Charts, r.newChartStore(in, client))
	if err != nil {
		return nil, err
	}
	imageSets := &imageset.Reader{Named: in.Paths, Cluster: in.Render.Options, Charts: r.onlineStore(in, charts.Store)}
	if in.offline {
		imageSets.Charts = func() (*chart.Store, error) { return charts.Store, nil }
	}

	// Each kind of input that is not a plain manifest has its reader here.
	remotes := &remote.Store{
		Cache: r.Cache, Client: client, Skip: options.Skip, CacheFirst: in.verifying, Mirrored: in.mirrored,
	}
	options.Stores = kustomize.Stores{Remote: remotes, Charts: charts.Store}
	options.Index = new(input.Index)
	options.PathReaders = []input.PathReader{charts}
	env := &gitops.Env{Charts: charts.Store, Remote: remotes, Cluster: in.Render.Options, Inputs: options.Index}
	options.ObjectReaders = []input.ObjectReader{
		&argo.Reader{Env: env}, flux.Reader{Env: env}, k3s.Reader{Env: env}, imageSets,
	}
	operators := &olm.Reader{Inputs: options.Index}
	options.SharedReader = operators
	end := r.startStep(ReadInputsStep)
	result := input.Load(ctx, options)
	remotes.Wait()
	end()
	r.report(ReadInputs{result.PassedOver})
	if err := ctx.Err(); err != nil { // the readers may still be at work
		return nil, err
	}
	result.Problems = append(result.Problems, env.Guesses()...)
	result.Problems = append(result.Problems, running.Choose(ctx, result.Sites, client, in.Relocation)...)
	return &Found{
		Result: result, Config: options.Config, imageSets: imageSets, charts: charts.Store,
		operators: operators.Objects(result, in.Relocation),
	}, nil
}

// refuseArchives fails on an archive, which names no image. The working folder may hold volumes beside manifests.
func refuseArchives(paths []string) error {
	for _, path := range paths {
		if filepath.Clean(path) != "." && archive.IsAt(path) {
			return OptionError{advice.Attach(fmt.Errorf("%s is an archive, not an input", path),
				advice.RunLoad.To("copy it to a mirror", ""), advice.RunVerify.To("check it, with no mirror named", ""))}
		}
	}
	return nil
}

func newChartReader(in Inputs, releases []input.Chart, store *chart.Store) (*helm.Reader, error) {
	if _, err := in.Render.Load(); err != nil {
		return nil, err
	}
	reader := &helm.Reader{Store: store, Flags: in.Render}
	for _, path := range in.ChartCopies {
		if err := store.AddCopies(path); err != nil {
			return nil, err
		}
	}
	for _, c := range releases {
		options := render.Options{Namespace: c.Namespace, KubeVersion: c.KubeVersion}
		reader.Releases = append(reader.Releases, helm.Settings{
			Chart: c.Path, Values: c.Values, Set: c.Set, Options: options,
		})
	}
	return reader, nil
}
