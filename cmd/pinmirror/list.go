package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

func newListCommand() *cobra.Command {
	var flags scanFlags
	cmd := &cobra.Command{
		Use:   "list INPUT...",
		Short: "List every image reference, with its place and state",
		Long:  "List every image reference, with its place, its state and the rule that found it. Files need no network.\n\n" + inputHelp,
		Example: `  pinmirror list config bundle
  pinmirror list . -o refs > images.txt
  pinmirror list --catalog quay.io/operatorhubio/catalog:latest --package argocd-operator
  helm template ./chart | pinmirror list -`,
	}
	flags.register(cmd)
	flags.inputs.registerFetch(cmd)
	output := registerOutputChoice(cmd, "table", "refs", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		job, err := flags.job(cmd, args)
		if err != nil {
			return err
		}
		runner, err := flags.network.runner(newReporter(cmd))
		if err != nil {
			return err
		}
		found, err := runner.List(cmd.Context(), job)
		if err != nil {
			return err
		}
		found.Problems = append(found.Problems, found.Unpaired()...)
		switch output.value {
		case "json":
			err = printSitesJSON(cmd.OutOrStdout(), found.Sites)
		case "refs":
			err = printRefs(cmd.OutOrStdout(), found.Sites)
			found.Problems = append(found.Problems, found.Unknown().AsWarnings()...)
		default:
			err = printSites(cmd.OutOrStdout(), found.Sites)
			say(cmd, "%s", summarizeSites(found.Sites))
		}
		return errors.Join(err, runner.Failures(found.Problems))
	}
	return cmd
}

type listEntry struct {
	File        string        `json:"file"`
	Line        int           `json:"line"`
	Image       string        `json:"image"`
	Kind        resolve.Kind  `json:"kind,omitempty"`
	Rule        string        `json:"rule"`
	Status      scan.Status   `json:"status"`
	Reason      string        `json:"reason,omitempty"`
	Runs        digest.Digest `json:"runs,omitempty"`
	FoundIn     string        `json:"foundIn,omitempty"`
	RelocatedTo *ref.Repo     `json:"relocatedTo,omitempty"`
}

// printSitesJSON writes an entry a line, so that a catalog's are never all in memory.
func printSitesJSON(out io.Writer, sites []*scan.Site) error {
	buffer, separator := bufio.NewWriter(out), "\n"
	fmt.Fprint(buffer, "[")
	for _, site := range sites {
		listed := listEntry{
			site.File, site.Line, site.Image(), site.Kind, site.Rule, site.Status(), site.Skip.Why, site.RunningDigest(),
			site.FoundIn,
			site.Mirror,
		}
		entry, err := formatJSON(listed, "")
		if err != nil {
			return err
		}
		fmt.Fprintf(buffer, "%s  %s", separator, entry)
		separator = ",\n"
	}
	fmt.Fprint(buffer, "\n]\n")
	return buffer.Flush()
}

func printRefs(out io.Writer, sites []*scan.Site) error {
	var images []string
	for _, site := range sites {
		switch {
		case site.IsSkipped(), site.Kind.IsFetched(): // a list is read as images that nodes pull
		case site.Locked:
			images = append(images, site.Ref.ByTag().String()+"\n")
		default:
			images = append(images, site.Image()+"\n")
		}
	}
	slices.Sort(images)
	_, err := io.WriteString(out, strings.Join(slices.Compact(images), ""))
	return err
}

func printSites(out io.Writer, sites []*scan.Site) error {
	if len(sites) == 0 {
		return nil
	}
	place, rule := len("PLACE"), len("RULE")
	for _, site := range sites {
		place, rule = max(place, len(site.Place().String())), max(rule, len(site.Rule))
	}
	const row = "%-*s  %-*s  %-7s  %s"
	buffer := bufio.NewWriter(out)
	fmt.Fprintf(buffer, row+"\n", place, "PLACE", rule, "RULE", "STATUS", "IMAGE")
	for _, site := range sites {
		image := strings.Join(strings.Fields(cmp.Or(site.Image(), `""`)), " ")
		if site.FoundIn != "" {
			image += " in " + site.FoundIn
		}
		switch {
		case site.IsSkipped():
			image += " (" + site.Skip.Why + ")"
		case site.RunningDigest() != "":
			image += " (runs " + site.RunningDigest().String() + ")"
		case site.IsRelocated():
			image += " (relocated to " + site.Mirror.Host + ")"
		}
		fmt.Fprintln(buffer, printable(fmt.Sprintf(row, place, site.Place().String(), rule, site.Rule, site.Status(), image)))
	}
	return buffer.Flush()
}

func summarizeSites(sites []*scan.Site) string {
	states := map[scan.Status]int{}
	for _, site := range sites {
		states[site.Status()]++
	}
	return fmt.Sprintf("%s: %d tagged, %d pinned, %d skipped.",
		count(len(sites), "reference"), states[scan.Tagged], states[scan.Pinned], states[scan.Skipped])
}
