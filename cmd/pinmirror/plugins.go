package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/compat/plugin"
	"github.com/pinmirror/pinmirror/internal/input"
	"github.com/pinmirror/pinmirror/internal/workflow"
)

// pluginCommand pins the manifests that another tool has rendered.
type pluginCommand struct{ pinFlags }

func newPostRenderCommand() *cobra.Command {
	var p pluginCommand
	cmd := &cobra.Command{
		Use:   "post-render",
		Short: "Pin what Helm has rendered, as its post-renderer",
		Long: `Pin the manifests on standard input, as Helm 4's post-renderer. This reaches the images that no value
of a chart sets. Install it with 'helm plugin install plugins/helm-pinmirror', and pass flags with --post-renderer-args.`,
		Example: `  helm install app ./chart --post-renderer pinmirror --post-renderer-args=--lock=app.lock
  helm template app ./chart | pinmirror post-render --lock app.lock --offline`,
		Args: cobra.NoArgs,
		RunE: p.postRender,
	}
	registerOnly(cmd, p.inputs.register, "skip", "allow-tag", "default-registry")
	p.registerLock(cmd)
	p.registerRelocate(cmd)
	p.network.register(cmd)
	return cmd
}

func newKRMCommand() *cobra.Command {
	var p pluginCommand
	cmd := &cobra.Command{
		Use:   "krm",
		Short: "Pin what kustomize has built, as a KRM function",
		Long: `Pin the items of the ResourceList on standard input, as a kustomize transformer. This reaches the images
that an images: entry does not. The function's configuration (pinmirror/v1, kind Pin) may set
lock, offline, skip, allowTags, relocate, to, layout and reachable under spec.`,
		Example: `  kustomize build --enable-alpha-plugins --enable-exec overlay
  pinmirror krm < resource-list.yaml`,
		Args: cobra.NoArgs,
		RunE: p.krm,
	}
	registerOnly(cmd, p.inputs.register, "default-registry")
	p.registerRelocate(cmd)
	p.network.register(cmd)
	return cmd
}

func (p *pluginCommand) postRender(cmd *cobra.Command, _ []string) error {
	return p.run(cmd, plugin.PostRender)
}

func (p *pluginCommand) krm(cmd *cobra.Command, _ []string) error {
	return p.run(cmd, plugin.Function)
}

// run prints standard input with every image pinned, or else nothing.
func (p *pluginCommand) run(cmd *cobra.Command, pin func(context.Context, *workflow.Runner, workflow.PinJob) ([]byte, error)) error {
	runner, err := p.start(newReporter(cmd), []string{input.Stdin})
	if err != nil {
		return err
	}
	pinned, err := pin(cmd.Context(), runner, p.job)
	if err != nil {
		return err
	}
	_, err = cmd.OutOrStdout().Write(pinned)
	return err
}

// helmsStderr returns where Helm's user reads its messages, if Helm runs this process as the post-renderer.
// Helm throws a post-renderer's stderr away, and would say only "exited with error".
func helmsStderr() (*os.File, bool) {
	if os.Getenv("HELM_PLUGIN_NAME") != "pinmirror" {
		return nil, false
	}
	for _, name := range []string{fmt.Sprintf("/proc/%d/fd/2", os.Getppid()), "/dev/tty"} {
		// In a regular file, Helm would write over what is added to it.
		if info, err := os.Stat(name); err != nil || info.Mode().IsRegular() {
			continue
		}
		if file, err := os.OpenFile(name, os.O_WRONLY, 0); err == nil {
			return file, true
		}
	}
	return nil, false
}
