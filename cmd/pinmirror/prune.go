package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/pinmirror/pinmirror/internal/prune"
	"github.com/pinmirror/pinmirror/internal/workflow"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

type pruneCommand struct {
	confirm bool
	keep    []string
	inputs  inputFlags
	network networkFlags
	output  *choiceFlag
}

func newPruneCommand() *cobra.Command {
	var p pruneCommand
	cmd := &cobra.Command{
		Use:   "prune REGISTRY[/PREFIX] [DELETE-CONFIG]",
		Short: "Delete the images that no job needs any more",
		Long: `Delete the images that the mirror's records once needed, and that none needs now. A job gives up
an image when you run mirror or load with --prune. Without --confirm, only the plan is printed.

DELETE-CONFIG is a DeleteImageSetConfiguration of oc-mirror. It limits the deletion to what it names.
No source is contacted.

` + inputHelp,
		Example: `  pinmirror prune registry.internal/mirror
  oc get pods -A -o yaml | pinmirror prune registry.internal/mirror --keep - --confirm`,
		Args: takes(1, 2),
		RunE: p.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&p.confirm, "confirm", false, "delete what the plan shows")
	flags.StringArrayVar(&p.keep, "keep", nil, "also keep the images that this `INPUT` names (repeatable)")
	// Not --image, which could be taken for an image to delete.
	registerOnly(cmd, p.inputs.register, "skip", "exclude", "default-registry",
		"values", "set", "set-string", "namespace", "release-name", "kube-version", "api-versions", "chart")
	flags.Lookup("skip").Usage = "in the inputs to keep, accept the unknown images that match `PATTERN` (repeatable)"
	flags.Lookup("exclude").Usage = "in the inputs to keep, leave out the paths that match `GLOB` (repeatable)"
	p.output = registerOutputChoice(cmd, "text", "json")
	p.network.registerForMirror(cmd)
	return cmd
}

func (p *pruneCommand) run(cmd *cobra.Command, args []string) error {
	prefix, err := ref.ParsePrefix(args[0])
	if err != nil {
		return usagef("%w", err)
	}
	// A user may expect these to protect an image, and they do not.
	if len(p.keep) == 0 && len(p.inputs.Skip)+len(p.inputs.Exclude) > 0 {
		return usagef("--skip and --exclude only change how --keep reads its inputs: to protect images, use --keep INPUT")
	}
	job := workflow.PruneJob{Mirror: prefix, Confirm: p.confirm, Only: args[1:]}
	if job.Keep, err = p.inputs.optional(cmd, p.keep); err != nil {
		return err
	}
	notices := rate.Sometimes{Interval: logInterval}
	notices.Do(func() {}) // a short run needs none
	job.Progress = func(deleted, total int) {
		notices.Do(func() { say(cmd, "Deleted %d of %s.", deleted, count(total, "manifest")) })
	}
	runner, err := p.network.runner(newReporter(cmd))
	if err != nil {
		return err
	}
	result, failed := runner.Prune(cmd.Context(), job)
	if result == nil {
		return failed
	}
	if p.output.json() {
		err = printJSON(cmd, result)
	} else {
		err = printPlan(cmd.OutOrStdout(), result.Images)
	}
	p.summarize(cmd, result)
	if errors.Is(failed, prune.ErrChanged) {
		failed = errors.Join(failed, errors.New("run the same command again when no copy is running"))
	}
	return errors.Join(failed, err)
}

var statusWords = map[prune.Status]string{
	prune.Planned: "to delete", prune.Deleted: "deleted", prune.Kept: "kept", prune.Absent: "already gone",
}

// reasonWords are followed by what keeps the image.
var reasonWords = map[prune.ReasonKind]string{
	prune.Needed:      "it is needed by the job",
	prune.PulledByTag: "its tag is pulled by the job",
	prune.InCatalog:   "it belongs to the catalog",
	prune.InRelease:   "it belongs to the release",
	prune.Original:    "it is the original of",
	prune.Protected:   "it is protected by",
	prune.NotOurs:     "pinmirror did not put it there",
	prune.Tagged:      "someone else has given it the tag",
	prune.Shared:      "it cannot be deleted without harm to",
	prune.Attached:    "a signature or an artifact that stays is attached to it:",
	prune.Unreadable:  "its repository cannot be read",
}

func printPlan(out io.Writer, images []*prune.Image) error {
	if len(images) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "IMAGE\tDIGEST\tFREES\tJOB\tLAST NEEDED BY\tSTATUS")
	for _, image := range images {
		status := statusWords[image.Status]
		if image.Status == prune.Kept {
			status += ": " + reasonWords[image.Reason.Kind] + " " + image.Reason.By
		}
		size := ""
		if image.Bytes > 0 {
			size = formatBytes(image.Bytes)
		}
		cells := []string{
			image.Source.WithDigest("").String(), fmt.Sprintf("%.19s", image.Source.Digest), size,
			strings.Join(image.Jobs, ","), listSome(needsOf(image.NeededBy), 2), status,
		}
		printRow(table, cells)
	}
	return table.Flush()
}

var spaceWords = map[workflow.RegistryKind]string{
	workflow.Quay: "Quay gives the space back by itself, when its time machine lets the deleted tags go: " +
		"after two weeks by default.",
	workflow.Harbor: "Harbor gives the space back when you run its garbage collection, under Administration, Clean Up.",
	workflow.OtherRegistry: "The space comes back when the registry collects garbage. On Distribution (registry:2 or 3):\n" +
		"  1. Stop the registry, or make it read-only.\n" +
		"  2. Run: registry garbage-collect CONFIG-FILE\n" +
		"  3. Restart it. Otherwise it may accept a deleted image again without storing it.",
}

func (p *pruneCommand) summarize(cmd *cobra.Command, result *workflow.PruneResult) {
	if kept := result.Count(prune.Kept); kept > 0 {
		say(cmd, "Keeping %s that a job has given up.", count(kept, "image"))
	}
	size := fmt.Sprintf("%s, %s", count(result.Manifests, "manifest"), formatBytes(result.Bytes))
	switch {
	case result.Manifests == 0 && len(result.Images) == 0:
		say(cmd, "Nothing to delete. A job gives up an image when you run mirror or load with --prune.")
	case result.Manifests == 0:
		say(cmd, "Nothing to delete.")
	case !p.confirm:
		say(cmd, "Would delete %s (%s). To delete, run again with --confirm.", count(result.Count(prune.Planned), "image"), size)
	case result.Deleted < result.Manifests:
		say(cmd, "Deleted only %d of %s.", result.Deleted, count(result.Manifests, "manifest"))
	default:
		say(cmd, "Deleted %s (%s).", count(result.Count(prune.Deleted), "image"), size)
	}
	if result.Deleted > 0 {
		say(cmd, "%s", spaceWords[result.Registry])
	}
}
