package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/mirror"
)

// copyFlags are the flags of the commands that copy.
type copyFlags struct {
	options mirror.Options
	format  *choiceFlag
}

func (f *copyFlags) register(cmd *cobra.Command) {
	flags, o := cmd.Flags(), &f.options
	registerPlatforms(cmd, &o.Platforms)
	flags.BoolVar(&o.SkipSignatures, "no-signatures", false, "leave out signatures, attestations and OCI referrers")
	flags.BoolVar(&o.Repair, "repair", false,
		"check every manifest and blob of the images that are there, and send what is missing")
	flags.BoolVar(&o.DryRun, "dry-run", false, "say what would be done, and write nothing anywhere")
	f.format = registerOutputChoice(cmd, "text", "json")
}

func (f *copyFlags) reporter(cmd *cobra.Command) *reporter {
	r := newReporter(cmd)
	r.dryRun = f.options.DryRun
	if f.format.json() {
		r.stdout = io.Discard
	}
	return r
}

func (r *reporter) copied(report mirror.Report, took time.Duration) {
	states := map[imageState]int{}
	signatures, withheld := 0, 0
	for _, o := range report.Outcomes {
		states[stateOf(o)]++
		if stateOf(o) == imageCopied {
			signatures += o.Signatures
		}
		if o.Withheld {
			withheld++
		}
		if o.MovedFrom != "" {
			say(r.cmd, "%s the tag %s from %s to %s.",
				r.tense("Moved", "Would move"), o.To.Tagged(o.Image.Ref.Tag), o.MovedFrom, o.Image.Ref.Digest)
		}
	}
	if withheld > 0 {
		warn(r.cmd, "the mirror has %s that its policy does not let nodes pull (412); "+
			"scan or exempt them there, then run pinmirror verify", count(withheld, "image"))
	}

	summary := "Nothing was copied"
	if n := states[imageCopied]; n > 0 {
		duration := r.tense(" in "+took.Round(100*time.Millisecond).String(), "")
		summary = fmt.Sprintf("%s %s (%s%s)",
			r.tense("Copied", "Would copy"), count(n, "image"), formatBytes(report.Bytes), duration)
	}
	if signatures > 0 {
		summary += " with " + count(signatures, "signature")
	}
	summary += fmt.Sprintf("; %d already there", states[imagePresent])
	if states[imageFailed] > 0 {
		summary += fmt.Sprintf("; %d failed", states[imageFailed])
	}
	say(r.cmd, "%s.", summary)
}
