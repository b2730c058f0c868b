package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/workflow"
)

// sayChanges says nothing of a first run.
func sayChanges(cmd *cobra.Command, c *workflow.Changes, withRules bool) {
	if c == nil {
		return
	}
	lines := append(describeReleases(c.ReleasesAdded, "added"), describeReleases(c.ReleasesDropped, "no longer needed")...)
	for _, operator := range c.Operators {
		lines = append(lines, describeOperator(operator))
	}
	if n := len(c.Added); n > 0 {
		lines = append(lines, count(n, "image")+" added")
	}
	if n := len(c.Dropped); n > 0 {
		lines = append(lines, count(n, "image")+" no longer needed")
	}
	for _, moved := range c.MovedTags {
		lines = append(lines, fmt.Sprintf("%s moved from %.19s to %.19s", moved.Tag, moved.From, moved.To))
	}
	if c.Rules > 0 {
		lines = append(lines, count(c.Rules, "rule")+" added")
	}
	switch {
	case c.Drains:
		lines = append(lines, "nodes will drain")
	case len(lines) == 0:
		say(cmd, "Nothing changed since the last run.")
		return
	case withRules:
		lines = append(lines, "no node will drain")
	}
	say(cmd, "Changes since the last run:\n  %s", strings.Join(lines, "\n  "))
}

func describeOperator(c workflow.OperatorChange) string {
	switch {
	case c.From == "":
		return fmt.Sprintf("%s %s added (%s)", c.Package, c.To, c.Channel)
	case c.To == "":
		return fmt.Sprintf("%s %s dropped (%s)", c.Package, c.From, c.Channel)
	}
	return fmt.Sprintf("%s %s → %s (%s)", c.Package, c.From, c.To, c.Channel)
}
