package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/release"
	"github.com/pinmirror/pinmirror/internal/updategraph"
	"github.com/pinmirror/pinmirror/internal/workflow"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

type releasesCommand struct {
	architecture string
	updates      updateFlags
	network      networkFlags
	output       *choiceFlag
}

func newReleasesCommand() *cobra.Command {
	var c releasesCommand
	cmd := &cobra.Command{
		Use:   "releases [[okd:]CHANNEL[@FROM..TO]]",
		Short: "List the channels of OpenShift, their versions, or an update path",
		Long: `List the channels of OpenShift. With a channel, list its versions.
With a range, show the update path that --release takes, with its risks. No image is pulled.`,
		Example: `  pinmirror releases
  pinmirror releases stable-4.18
  pinmirror releases eus-4.20@4.18.30..`,
		Args: cobra.MaximumNArgs(1),
		RunE: c.run,
	}
	cmd.Flags().StringVar(&c.architecture, "release-arch", release.DefaultArchitecture,
		"the `ARCHITECTURE`: amd64, arm64, ppc64le, s390x or multi")
	c.updates.register(cmd)
	c.output = registerOutputChoice(cmd, "table", "json")
	c.network.register(cmd)
	return cmd
}

func (c *releasesCommand) run(cmd *cobra.Command, args []string) error {
	options, err := c.updates.options()
	if err != nil {
		return err
	}
	architecture, err := release.ParseArchitecture(c.architecture)
	if err != nil {
		return usagef("--release-arch: %w", err)
	}
	runner, err := c.network.runner(newReporter(cmd))
	if err != nil {
		return err
	}
	if len(args) == 0 {
		channels, err := runner.Channels(cmd.Context(), options)
		if err != nil {
			return err
		}
		return c.printChannels(cmd, channels)
	}
	channel, err := release.ParseChannel(args[0])
	if err != nil {
		return usagef("%w", err)
	}
	listing, err := runner.Channel(cmd.Context(), options, channel, architecture)
	if err != nil {
		return err
	}
	return c.printVersions(cmd, listing)
}

func (c *releasesCommand) printChannels(cmd *cobra.Command, channels []release.ChannelSummary) error {
	if c.output.json() {
		return printJSON(cmd, channels)
	}
	rows := [][]string{{"CHANNEL", "RELEASES", "OLDEST", "NEWEST"}}
	for _, channel := range channels {
		rows = append(rows, []string{channel.Name, strconv.Itoa(channel.Releases), channel.Oldest, channel.Newest})
	}
	return printRows(cmd, rows)
}

type versionEntry struct {
	Version string  `json:"version"`
	Image   ref.Ref `json:"image"`
	// Risks are those of the update that leads to it on a path.
	Risks []string `json:"risks,omitempty"`
}

func (c *releasesCommand) printVersions(cmd *cobra.Command, listing *workflow.ChannelListing) error {
	path := slices.Concat(listing.Paths...)
	for _, text := range describeRisks(path) {
		warn(cmd, "%s", text)
	}
	entries := []versionEntry{}
	rows := [][]string{{"VERSION", "IMAGE"}}
	for _, node := range listing.Releases {
		entry := versionEntry{Version: node.Version, Image: node.Image}
		if i := slices.IndexFunc(path, func(edge updategraph.Edge) bool { return edge.To == node.Version }); i >= 0 {
			for _, risk := range path[i].Risks {
				entry.Risks = append(entry.Risks, risk.Name)
			}
		}
		entries = append(entries, entry)
		rows = append(rows, []string{node.Version, node.Image.String()})
	}
	if c.output.json() {
		return printJSON(cmd, entries)
	}
	return printRows(cmd, rows)
}

func printRows(cmd *cobra.Command, rows [][]string) error {
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		fmt.Fprintln(table, printable(strings.Join(cells, "\t")))
	}
	return table.Flush()
}
