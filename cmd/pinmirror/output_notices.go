package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/internal/workflow"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// wroteRules also gives the steps before an error, since the next run does not repeat those for what this one wrote.
func (r *reporter) wroteRules(event workflow.WroteRules) {
	options, result := event.Options, event.Result
	verb := "Wrote"
	if options.DryRun {
		verb = "Would write"
	}
	say(r.cmd, "%s %s: %s.", verb, result.Dir, strings.Join(result.Files, ", "))
	if event.TagsServed {
		printTagNotices(r.cmd, event)
	}
	printRuleNotices(r.cmd, options, result)
	sayChanges(r.cmd, event.Changes, true)
	switch {
	case options.DryRun:
	case event.AllRelocated:
		say(r.cmd, "\n%s", relocatedSteps(options))
	default:
		say(r.cmd, "\n%s", nextSteps(options, result))
	}
}

func printRuleNotices(cmd *cobra.Command, options outdir.Options, result *outdir.Result) {
	if len(result.Contacted) > 0 {
		warn(cmd, "nodes may still contact these sources, which have rules that allow it; "+
			"a second policy would stop all rules from reaching the nodes:%s", indented(result.Contacted))
	}
	if address := options.NodeAddress(); address.Loopback() {
		warn(cmd, "the rules send each node to %s, which is the node itself. "+
			"Give the address that nodes use with --pull-from HOST[/PREFIX].", address.Host)
	}
}

// printTagNotices warns only of the tags that the user has not allowed.
func printTagNotices(cmd *cobra.Command, event workflow.WroteRules) {
	result := event.Result
	ofOperands := event.OperandTags
	unasked := slices.DeleteFunc(slices.Clone(result.ByTag), func(tag ref.Ref) bool { return event.AllowedTags[tag] })
	if n := len(result.ByTag) - len(unasked); n > 0 {
		say(cmd, "As --allow-tag asks, the rules redirect pulls by tag for %s.", count(n, "image"))
	}
	builtIn := slices.DeleteFunc(slices.Clone(unasked), func(tag ref.Ref) bool { return !ofOperands[tag] })
	unasked = slices.DeleteFunc(unasked, func(tag ref.Ref) bool { return ofOperands[tag] })
	if len(builtIn) > 0 {
		warn(cmd, "operators pull %s by a tag that is built in, so they need rules for tags as well as for digests:%s",
			count(len(builtIn), "image"), indented(builtIn))
	}
	if len(unasked) > 0 {
		warn(cmd, "the inputs still pull %s by tag, so they need rules for tags as well as for digests:%s",
			count(len(unasked), "image"), indented(unasked))
	}
	if !result.Drains {
		return
	}
	drains := "Creating the ImageTagMirrorSet in " + filepath.Join(result.Dir, "itms.yaml") + " drains every node."
	switch {
	case len(unasked)+len(builtIn) > 0:
		say(cmd, "%s To avoid that, %s", drains, waysToAvoidTags(unasked, event.RunningTags, builtIn))
	case !result.Pending.Objects:
	case len(result.ByTag) > 0:
		say(cmd, "%s", drains)
	default:
		say(cmd, "%s It serves earlier runs, or keeps a tag rule of the cluster. --prune drops it if it is no longer needed.",
			drains)
	}
}

// indented returns a line for each of the first values.
func indented[T fmt.Stringer](values []T) string {
	const most = 20
	var text strings.Builder
	for _, value := range values[:min(len(values), most)] {
		fmt.Fprintf(&text, "\n  %s", value)
	}
	if len(values) > most {
		fmt.Fprintf(&text, "\n  and %d more (-o json lists all)", len(values)-most)
	}
	return text.String()
}
