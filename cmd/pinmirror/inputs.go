package main

import (
	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/workflow"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// inputHelp ends the description of each command that takes INPUT.
const inputHelp = `An INPUT is a manifest, a folder, a chart, or - for standard input. A lock file, a .txt list
of references, and a Dockerfile are also read, if you name them.`

// inputFlags are the flags of every command that takes INPUT.
type inputFlags struct{ workflow.Inputs }

func (f *inputFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.Images, "image", nil, "add an image `REF` that no file names (repeatable)")
	flags.StringArrayVar((*[]string)(&f.Skip), "skip", nil,
		"leave out the images that match `PATTERN`, in which * stands for anything (repeatable)")
	flags.StringArrayVar((*[]string)(&f.AllowTags), "allow-tag", nil,
		"do not pin the images that match `PATTERN`: mirror them by tag (repeatable)")
	flags.StringArrayVar(&f.Exclude, "exclude", nil, "leave out the paths that match `GLOB` (repeatable)")
	flags.StringVar(&f.DefaultRegistry, "default-registry", ref.DockerHub, "the `HOST` that a short name such as redis:7 means")
	f.registerOperands(cmd)

	render := &f.Render
	flags.StringSliceVar(&render.Values, "values", nil, "render charts with the values in this `FILE` (repeatable)")
	flags.StringArrayVar(&render.Set, "set", nil, "render charts with `KEY=VALUE`, as helm takes it (repeatable)")
	flags.StringArrayVar(&render.SetString, "set-string", nil,
		"render charts with `KEY=VALUE`, where the value is a string (repeatable)")
	flags.StringVar(&render.Namespace, "namespace", "", "render charts into this `NAMESPACE`")
	flags.StringVar(&render.Name, "release-name", "", "render charts as the release of this `NAME`")
	flags.StringVar(&render.KubeVersion, "kube-version", "", "render charts for this Kubernetes `VERSION`")
	flags.StringSliceVar(&render.APIVersions, "api-versions", nil,
		"render charts for a cluster that also serves this `GROUP/VERSION` (repeatable)")
	flags.StringVar(&render.PinsFile, "pins-file", "", "keep a chart's pins in this values `FILE`, and leave the chart as it is")
	flags.StringArrayVar(&f.ChartCopies, "chart", nil,
		"a local copy, at `PATH`, of a chart that an object or a dependency names, or a folder of packaged charts (repeatable)")
}

// registerFetch adds the flag of the commands that use no network without it.
func (f *inputFlags) registerFetch(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.Fetch, "fetch", false, "download the charts and the remote manifests that the inputs name")
}

// required returns the inputs of a command that has nothing else to work on.
func (f *inputFlags) required(cmd *cobra.Command, paths []string) (workflow.Inputs, error) {
	if len(paths) == 0 && len(f.Images) == 0 {
		return workflow.Inputs{}, usagef("INPUT is missing: name a file, a folder (. for this one) or -, or give --image")
	}
	return f.optional(cmd, paths)
}

func (f *inputFlags) optional(cmd *cobra.Command, paths []string) (workflow.Inputs, error) {
	in := f.Inputs
	in.Paths = paths
	in.Stdin = cmd.InOrStdin()
	if _, err := ref.ParsePrefix(in.DefaultRegistry); err != nil {
		return in, usagef("--default-registry: %w", err)
	}
	if err := in.Validate(); err != nil {
		return in, usagef("--exclude: %w", err)
	}
	if err := in.Render.Validate(); err != nil {
		return in, usagef("--kube-version: %w", err)
	}
	return in, nil
}
