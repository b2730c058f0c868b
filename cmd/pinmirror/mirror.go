package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/workflow"
)

type mirrorCommand struct {
	selection  selectionFlags
	copy       copyFlags
	signatures signatureFlags
	output     outputFlags
}

func newMirrorCommand() *cobra.Command {
	var m mirrorCommand
	cmd := &cobra.Command{
		Use:   "mirror INPUT... --to REGISTRY[/PREFIX]",
		Short: "Copy the images to a mirror, and write the rules that send pulls there",
		Long: `Copy every image that the inputs need to a mirror, with all platforms and signatures, and write the
rules that send a cluster's pulls there. With --pin, pin the inputs first: that is the whole job.
A run that stops for any reason is finished by running it again.

` + inputHelp,
		Example: `  pinmirror mirror --pin . --to registry.internal/mirror
  pinmirror mirror --pin --relocate . --to registry.internal/mirror
  pinmirror mirror --catalog quay.io/operatorhubio/catalog:latest --package argocd-operator --pin --to registry.internal/mirror
  pinmirror mirror images.txt --to registry.internal/mirror --authfile pull-secret.json --dry-run`,
		RunE: m.run,
	}
	m.selection.registerForCopy(cmd)
	registerRelocate(cmd, &m.selection.relocate)
	m.copy.register(cmd)
	m.signatures.registerForCopy(cmd, true)
	m.output.registerWithMirror(cmd)
	return cmd
}

func (m *mirrorCommand) run(cmd *cobra.Command, args []string) (err error) {
	r := m.copy.reporter(cmd)
	runner, err := m.selection.network.runner(r)
	if err != nil {
		return err
	}
	job := workflow.MirrorJob{Copy: m.copy.options}
	if job.Out, err = m.output.checked(cmd); err != nil {
		return err
	}
	if job.Selection, err = m.selection.selectionForCopy(cmd, args, m.copy); err != nil {
		return err
	}
	if runner.Signatures, err = m.signatures.read(cmd); err != nil {
		return err
	}
	result, err := runner.Mirror(cmd.Context(), job)
	return finish(cmd, m.copy.format, result, errors.Join(err, r.err))
}
