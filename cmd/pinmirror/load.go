package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/workflow"
)

type loadCommand struct {
	network    networkFlags
	copy       copyFlags
	signatures signatureFlags
	output     outputFlags
	names      catalogNames
	keepGoing  bool
	installed  []string
	noPaths    bool
}

func newLoadCommand() *cobra.Command {
	var l loadCommand
	cmd := &cobra.Command{
		Use:   "load ARCHIVE --to REGISTRY[/PREFIX]",
		Short: "Copy an archive to a mirror, and write the rules that send pulls there",
		Long: `Copy the images of an archive to a mirror, and write the same rules as the mirror command does.
Nothing but the mirror is contacted. A run that stops for any reason is finished by running it again.

` + archiveHelp,
		Example: `  pinmirror load /mnt/disk/images --to registry.internal/mirror
  pinmirror load images.tar --to registry.internal/mirror --dry-run`,
		Args: takes(1, 1),
		RunE: l.run,
	}
	cmd.Flags().BoolVar(&l.keepGoing, "keep-going", false,
		"if the mirror lacks blobs that save --have left out, load the images that do not need them")
	cmd.Flags().BoolVar(&l.noPaths, "no-update-path", false, "load releases to which the mirror's newest has no update")
	cmd.Flags().BoolVar(&l.output.options.Rollback, "rollback", false, "let an older archive move tags and catalogs back")
	cmd.Flags().StringArrayVar(&l.installed, "assume-installed", nil,
		"let --prune drop the package `NAME`, though an operator of the archive once required it (repeatable)")
	l.network.registerForMirror(cmd)
	l.copy.register(cmd)
	l.signatures.registerForCopy(cmd, false)
	l.names.register(cmd)
	l.output.registerWithMirror(cmd)
	return cmd
}

func (l *loadCommand) run(cmd *cobra.Command, args []string) (err error) {
	job := workflow.LoadJob{
		Copy:      l.copy.options,
		Names:     l.names.CatalogNames,
		KeepGoing: l.keepGoing,
		Installed: l.installed,
		NoPaths:   l.noPaths,
	}
	job.Out, err = l.output.checked(cmd)
	if err = cmp.Or(err, l.names.validate()); err != nil {
		return err
	}
	runner, err := l.network.runner(l.copy.reporter(cmd))
	if err != nil {
		return err
	}
	if runner.Signatures, err = l.signatures.read(cmd); err != nil {
		return err
	}
	if job.Archive, err = openArchive(args[0]); err != nil {
		return err
	}
	defer job.Archive.Close()
	result, err := runner.Load(cmd.Context(), job)
	return finish(cmd, l.copy.format, result, err)
}
