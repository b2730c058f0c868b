package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/archive"
	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/internal/workflow"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

type verifyCommand struct {
	selection  selectionFlags
	options    mirror.VerifyOptions
	out        outdir.Options
	signatures signatureFlags
	format     *choiceFlag
}

func newVerifyCommand() *cobra.Command {
	var v verifyCommand
	cmd := &cobra.Command{
		Use:   "verify {ARCHIVE | INPUT... --to REGISTRY[/PREFIX]}",
		Short: "Say whether an archive is complete, or a mirror holds all that the inputs need",
		Long: `Hash all of an archive, with no network, and name the images that any damage affects.

With --to, say whether a mirror holds every manifest and blob that the inputs need. No source is
contacted for a pinned reference, so a pinned tree or a lock file can be verified inside the gap.

` + inputHelp,
		Example: `  pinmirror verify /mnt/disk/images
  pinmirror verify . --to registry.internal/mirror
  pinmirror verify pinmirror-out/pinmirror.lock --to registry.internal/mirror --deep`,
		RunE: v.run,
	}
	registerDestination(cmd, &v.out.Mapping)
	cmd.Flags().StringVar(&v.out.Dir, "out", outdir.DefaultDir,
		"the `DIR` of the run that filled the mirror, for its settings and its catalogs")
	cmd.Flags().StringVar(&v.out.Name, "name", "", "`NAME` of the job whose record in the mirror gives the same")
	registerPlatforms(cmd, &v.options.Platforms)
	cmd.Flags().BoolVar(&v.options.Deep, "deep", false, "download and hash every blob")
	v.format = registerOutputChoice(cmd, "text", "json")
	v.selection.register(cmd)
	v.signatures.registerForVerify(cmd)
	return cmd
}

func (v *verifyCommand) run(cmd *cobra.Command, args []string) error {
	r := newReporter(cmd)
	r.dryRun = true // nothing is copied
	runner, err := v.selection.network.runner(r)
	if err != nil {
		return err
	}
	if runner.Signatures, err = v.signatures.read(cmd); err != nil {
		return err
	}
	if v.out.Mapping.To != (ref.Prefix{}) {
		return v.verifyMirror(cmd, runner, args)
	}
	if len(args) == 1 {
		if _, err := os.Stat(args[0]); err != nil || archive.IsAt(args[0]) {
			return v.verifyArchive(cmd, runner, args[0])
		}
	}
	return usagef("name the mirror with --to REGISTRY[/PREFIX], or name one archive")
}

func (v *verifyCommand) verifyArchive(cmd *cobra.Command, runner *workflow.Runner, path string) error {
	saved, err := openArchive(path)
	if err != nil {
		return err
	}
	defer saved.Close()
	result, err := runner.VerifyArchive(cmd.Context(), saved, v.options.Platforms)
	if result != nil {
		sayVerified(cmd, result.Report, true)
		sayLeftOut(cmd, saved)
	}
	return finish(cmd, v.format, result, err)
}

func (v *verifyCommand) verifyMirror(cmd *cobra.Command, runner *workflow.Runner, args []string) (err error) {
	job := workflow.VerifyJob{Options: v.options, Out: workflow.Output{Options: v.out, Given: givenOptions(cmd)}}
	if job.Selection, err = v.selection.selection(cmd, args); err != nil {
		return err
	}
	result, err := runner.Verify(cmd.Context(), job)
	if result != nil {
		sayVerified(cmd, result.Report, v.options.Deep)
	}
	return finish(cmd, v.format, result, err)
}

func sayVerified(cmd *cobra.Command, report mirror.Report, deep bool) {
	depth := "--deep hashes the blobs too"
	if deep {
		depth = formatBytes(report.Bytes) + " hashed"
	}
	signatures := 0
	for _, outcome := range report.Outcomes {
		if outcome.Err == nil {
			signatures += outcome.Signatures
		}
	}
	say(cmd, "Verified %d of %s, with %s (%s).",
		len(report.Arrived()), count(len(report.Outcomes), "image"), count(signatures, "signature"), depth)
}
