package main

import (
	"fmt"
	"io"
	"strings"
	"sync/atomic"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/archive"
	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/internal/workflow"
)

// reporter tells the user of a job's steps.
type reporter struct {
	cmd *cobra.Command
	// dryRun words the steps as what would be done.
	dryRun bool
	// stdout takes the pinned manifests, or their diff.
	stdout io.Writer
	// err is the first failure to write there.
	err error

	received                       atomic.Int64
	stopProgress, restoreCollector func()
}

func newReporter(cmd *cobra.Command) *reporter { return &reporter{cmd: cmd, stdout: cmd.OutOrStdout()} }

func (r *reporter) report(event workflow.Event) {
	switch event := event.(type) {
	case workflow.Warned:
		printProblems(r.cmd, event.Warnings)
	case workflow.StepStarted:
		if event.Step == workflow.ReadInputsStep {
			r.restoreCollector = collectLess()
		}
		r.stopProgress = showStep(r.cmd, event.Step, &r.received)
	case workflow.ReadInputs:
		r.restoreCollector()
		if len(event.SkippedFolders) > 0 {
			say(r.cmd, "Did not search %s. To scan such a folder, name it.", listSome(event.SkippedFolders, 5))
		}
	case workflow.ReadingCatalog:
		say(r.cmd, "Reading the catalog %s.", event.Catalog)
	case workflow.ChoseBundles:
		r.choseBundles(event.Part)
	case workflow.BuiltCatalog:
		r.builtCatalog(event.Catalog)
	case workflow.FoundOperands:
		r.foundOperands(event.Summary)
	case workflow.ChoseReleases:
		r.choseReleases(event)
	case workflow.Pinned:
		r.pinned(event.PinResult)
	case workflow.TransferStarted:
		r.stopProgress = showProgress(r.cmd, event.Progress)
	case workflow.StepEnded, workflow.TransferEnded:
		r.stopProgress()
	case workflow.Copied:
		r.copied(event.Report, event.Took)
	case workflow.NeedsRemotes:
		r.needsRemotes(event.Remotes)
	case workflow.Signed:
		say(r.cmd, "Signed %s that pinmirror built.", count(event.Images, "image"))
	case workflow.WroteRules:
		r.wroteRules(event)
	case workflow.Saved:
		r.saved(event.Path, event.Archive, event.Changes)
	}
}

// tense picks the words for a real run or for a dry one.
func (r *reporter) tense(done, would string) string {
	if r.dryRun {
		return would
	}
	return done
}

// choseBundles gives the reason for each bundle that was not asked for.
func (r *reporter) choseBundles(part *catalog.Part) {
	const most = 30 // beyond which only the added ones are listed
	choices := part.Bundles()
	var lines strings.Builder
	for _, choice := range choices {
		if choice.Reason != "" {
			lines.WriteString("\n  " + choice.Name + ": " + choice.Reason)
		} else if len(choices) <= most {
			lines.WriteString("\n  " + choice.Name)
		}
	}
	chose := fmt.Sprintf("Chose %s of %s", count(len(choices), "bundle"), part.Source)
	switch {
	case len(choices) == 0:
	case lines.Len() == 0:
		say(r.cmd, "%s.", chose)
	case len(choices) > most:
		say(r.cmd, "%s, with these added:%s", chose, &lines)
	default:
		say(r.cmd, "%s:%s", chose, &lines)
	}
}

func (r *reporter) builtCatalog(c catalog.Built) {
	summary := fmt.Sprintf("%s the catalog %s with %s", r.tense("Built", "A copy builds"), c.Name, count(c.Bundles, "bundle"))
	unsigned := "The filtered catalog is a new image, so it is not signed by its publisher."
	if len(c.Repaired) > 0 {
		summary += fmt.Sprintf(", %d of them rebuilt with pinned images (%s)", len(c.Repaired), listSome(c.Repaired, 10))
		unsigned = "These and the filtered catalog are new images, so they are not signed by their publisher."
	}
	say(r.cmd, "%s. %s", summary, unsigned)
}

func (r *reporter) pinned(result *workflow.PinResult) {
	if r.dryRun {
		_, r.err = io.WriteString(r.stdout, result.Diff())
	} else {
		_, r.err = r.stdout.Write(result.Stdin)
	}
	if len(result.Changes) == 0 {
		return
	}
	summary := fmt.Sprintf("%s in %s", r.countPins(result.Pins), count(len(result.Changes), "file"))
	if result.Related > 0 {
		summary += fmt.Sprintf(", and %s %s to relatedImages", r.tense("added", "add"), count(result.Related, "image"))
	}
	say(r.cmd, "%s.", summary)
	for _, file := range result.Noted {
		say(r.cmd, "Commit %s too. Later runs trace the new names back by it.", file)
	}
}

func (r *reporter) countPins(pins []scan.Pin) string {
	var pinned, relocated int
	for _, pin := range pins {
		if pin.Relocates() {
			relocated++
		}
		if pin.Moves() || !pin.Relocates() {
			pinned++
		}
	}
	switch {
	case relocated == 0:
		return r.tense("Pinned ", "Would pin ") + count(pinned, "reference")
	case pinned == 0:
		return r.tense("Relocated ", "Would relocate ") + count(relocated, "reference")
	}
	return fmt.Sprintf(r.tense("Pinned %d and relocated %s", "Would pin %d and relocate %s"), pinned, count(relocated, "reference"))
}

func (r *reporter) saved(path string, saved *archive.Writer, changes *workflow.Changes) {
	holds := count(len(saved.Lock.Images), "image")
	if volumes := saved.Volumes(); volumes > 0 {
		holds += " in " + count(volumes, "volume")
	}
	say(r.cmd, "Finished %s: %s.", path, holds)
	sayLeftOut(r.cmd, saved.Archive)
	sayOperandTags(r.cmd, saved.Lock)
	if len(saved.Platforms()) > 0 {
		warn(r.cmd, "with --platform, only a mirror that accepts sparse indexes can load this archive. "+
			"Distribution 3 and Quay have a setting for that, and Distribution 2 does not")
	}
	sayChanges(r.cmd, changes, false)
	var s steps
	s.add("Check the copy that will cross the gap:", "pinmirror verify "+shellescape.Quote(path))
	s.add("Inside the gap:", "pinmirror load "+shellescape.Quote(path)+" --to REGISTRY[/PREFIX]")
	say(r.cmd, "\nNext:\n%s", strings.Join(s, "\n"))
}

func sayLeftOut(cmd *cobra.Command, saved *archive.Archive) {
	if n := saved.LeftOut(); n > 0 {
		say(cmd, "It leaves out %s that the mirror must have already.", count(n, "blob"))
	}
}

// listSome returns the first names, and how many more there are.
func listSome(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s, and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
