package main

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestHelpShowsEachFlagOnceInItsGroup(t *testing.T) {
	for cmd := range allCommands(newRootCommand()) {
		help := cmd.UsageString()
		if strings.Contains(help, "Other flags") {
			t.Errorf("%s: put these into flagGroups: %s", cmd.CommandPath(), ungrouped(cmd.LocalFlags()))
		}
		_, listed, _ := strings.Cut(help, "lags:\n")
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			rows := 0
			for line := range strings.Lines(listed) {
				words := strings.Fields(strings.TrimPrefix(strings.TrimSpace(line), "-"+flag.Shorthand+", "))
				if len(words) > 0 && words[0] == "--"+flag.Name {
					rows++
				}
			}
			if rows != 1 && !flag.Hidden {
				t.Errorf("%s lists --%s %d times", cmd.CommandPath(), flag.Name, rows)
			}
		})
	}
}
