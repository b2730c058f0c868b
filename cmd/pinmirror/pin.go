package main

import (
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/input"
	"github.com/pinmirror/pinmirror/internal/workflow"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// errChanged makes the exit code 1. The summary has said why.
var errChanged = errors.New("files change")

// pinFlags are the flags of the commands that pin and do not copy.
type pinFlags struct {
	job     workflow.PinJob
	inputs  inputFlags
	network networkFlags
}

func (f *pinFlags) registerLock(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.job.LockFile, "lock", "", "record the digests in this `FILE`")
	cmd.Flags().BoolVar(&f.job.Offline, "offline", false, "take the digests from --lock, and use no network")
}

func (f *pinFlags) registerRelocate(cmd *cobra.Command) {
	registerRelocate(cmd, &f.job.Relocate)
	registerDestination(cmd, &f.job.Mirror)
	cmd.Flags().Lookup("to").Usage = "the mirror that references name, or are to name with --relocate, as `REGISTRY[/PREFIX]`"
}

// start completes the job, and returns a runner for it.
func (f *pinFlags) start(r *reporter, paths []string) (runner *workflow.Runner, err error) {
	if f.job.Offline && f.job.LockFile == "" {
		return nil, usagef("--offline needs --lock FILE to take the digests from")
	}
	if f.job.Inputs, err = f.inputs.required(r.cmd, paths); err != nil {
		return nil, err
	}
	f.job.LayoutGiven = r.cmd.Flags().Changed("layout")
	r.dryRun = f.job.DryRun
	return f.network.runner(r)
}

type pinCommand struct {
	pinFlags
	output   *choiceFlag
	exitCode bool
}

func newPinCommand() *cobra.Command {
	var p pinCommand
	cmd := &cobra.Command{
		Use:   "pin INPUT...",
		Short: "Replace each tag with its digest, in the files themselves",
		Long: `Replace each tag with its digest, in the files themselves, and complete each CSV's relatedImages.
No other byte changes. If anything fails, no file is written. With -, the result goes to standard output.

` + inputHelp,
		Example: `  pinmirror pin . --dry-run
  pinmirror pin config bundle --lock pinmirror.lock
  pinmirror pin . --relocate --to registry.internal/mirror
  pinmirror pin . --update --dry-run --exit-code
  kustomize build config/default | pinmirror pin - > install.yaml`,
		RunE: p.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&p.job.DryRun, "dry-run", false, "print a diff and write nothing")
	flags.BoolVar(&p.job.Update, "update", false, "move the pins whose tags now point elsewhere")
	flags.BoolVar(&p.exitCode, "exit-code", false, "exit 1 if a file changes or would change, as git diff does")
	flags.BoolVar(&p.job.KeepGoing, "keep-going", false,
		"pin what can be pinned though something fails (the exit code is still 1)")
	flags.BoolVar(&p.job.KeepTag, "keep-tag", false,
		"write a container's image as name:tag@digest, without the comment, in existing pins too")
	p.output = registerOutputChoice(cmd, "text", "json")
	p.inputs.register(cmd)
	p.registerLock(cmd)
	p.registerRelocate(cmd)
	p.network.register(cmd)
	return cmd
}

func (p *pinCommand) run(cmd *cobra.Command, args []string) error {
	if p.output.json() && !p.job.DryRun && slices.Contains(args, input.Stdin) {
		return errJSONWithManifests
	}
	r := newReporter(cmd)
	runner, err := p.start(r, args)
	if err != nil {
		return err
	}
	defer collectLess()() // the proofs parse as much as the scan does
	result, failed := runner.Pin(cmd.Context(), p.job)
	if result == nil {
		return failed
	}
	if p.output.json() {
		r.stdout = io.Discard
		failed = errors.Join(failed, printJSON(cmd, pinEntries(result)))
	}
	failed = errors.Join(failed, r.showPins(result))
	if failed == nil && p.exitCode && len(result.Changes) > 0 {
		return errChanged
	}
	return failed
}

// showPins is for a command whose only job is to pin, so it also says that nothing changes.
func (r *reporter) showPins(result *workflow.PinResult) error {
	r.pinned(result)
	if len(result.Changes) == 0 {
		say(r.cmd, "Nothing to change.")
	}
	return r.err
}

type pinEntry struct {
	File        string   `json:"file"`
	Line        int      `json:"line"`
	Image       string   `json:"image"`
	Pinned      string   `json:"pinned"`
	RelocatedTo ref.Repo `json:"relocatedTo,omitzero"`
}

func pinEntries(result *workflow.PinResult) []pinEntry {
	entries := []pinEntry{}
	for _, each := range result.Pins {
		site := each.Site
		entries = append(entries, pinEntry{site.File, site.Line, site.Image(), result.ImageOf(each).String(), each.Repo})
	}
	return entries
}
