package main

import (
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/catalog/fbc"
)

type packagesCommand struct {
	catalog onceFlag
	network networkFlags
	output  *choiceFlag
}

func newPackagesCommand() *cobra.Command {
	var p packagesCommand
	cmd := &cobra.Command{
		Use:   "packages [NAME...] --catalog CATALOG",
		Short: "List the packages of an operator catalog, with their channels and versions",
		Long:  "List the packages of an operator catalog. With names, list each channel of those and all its versions. No bundle is pulled.",
		Example: `  pinmirror packages --catalog quay.io/operatorhubio/catalog:latest
  pinmirror packages argocd-operator --catalog ./catalog`,
		RunE: p.run,
	}
	cmd.Flags().Var(&p.catalog, "catalog", "the `CATALOG`: "+catalogForms)
	cobra.CheckErr(cmd.MarkFlagRequired("catalog"))
	p.output = registerOutputChoice(cmd, "table", "json")
	p.network.register(cmd)
	return cmd
}

// onceFlag is a flag whose second value would silently replace the first.
type onceFlag string

func (f *onceFlag) Set(text string) error {
	if *f != "" || text == "" {
		return errors.New("give it once")
	}
	*f = onceFlag(text)
	return nil
}

func (f *onceFlag) String() string { return string(*f) }

func (*onceFlag) Type() string { return "string" }

type packageEntry struct {
	Name           string `json:"name"`
	DefaultChannel string `json:"defaultChannel"`
	// Channels start with the default one.
	Channels []channelEntry `json:"channels"`
}

type channelEntry struct {
	Name     string   `json:"name"`
	Head     string   `json:"head"`
	Versions []string `json:"versions"`
}

func (p *packagesCommand) run(cmd *cobra.Command, names []string) error {
	runner, err := p.network.runner(newReporter(cmd))
	if err != nil {
		return err
	}
	source, err := runner.Packages(cmd.Context(), string(p.catalog))
	if err != nil {
		return err
	}
	detailed := len(names) > 0
	if !detailed {
		for _, each := range source.SortedPackages() {
			names = append(names, each.Name)
		}
	}
	entries, errs := []packageEntry{}, []error{}
	for _, name := range names {
		if entry, err := describePackage(source.Catalog, name); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", p.catalog, err))
		} else {
			entries = append(entries, entry)
		}
	}
	if p.output.json() {
		return errors.Join(append(errs, printJSON(cmd, entries))...)
	}
	return errors.Join(append(errs, printPackages(cmd, entries, detailed))...)
}

func describePackage(c *fbc.Catalog, name string) (packageEntry, error) {
	p, err := c.Lookup(name)
	if err != nil {
		return packageEntry{}, err
	}
	entry := packageEntry{Name: p.Name, DefaultChannel: p.DefaultChannel}
	for _, channel := range p.SortedChannels() {
		head, err := channel.Head()
		if err != nil {
			return entry, err
		}
		described := channelEntry{Name: channel.Name, Head: head.Bundle.Version.String()}
		for _, e := range channel.NewestFirst() {
			described.Versions = append(described.Versions, e.Bundle.Version.String())
		}
		entry.Channels = append(entry.Channels, described)
	}
	return entry, nil
}

func printPackages(cmd *cobra.Command, entries []packageEntry, detailed bool) error {
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	row := func(cells ...string) { fmt.Fprintln(table, printable(strings.TrimSpace(strings.Join(cells, "\t")))) }
	switch {
	case len(entries) == 0:
	case detailed:
		row("PACKAGE", "CHANNEL", "HEAD", "VERSIONS")
	default:
		row("PACKAGE", "DEFAULT CHANNEL", "HEAD", "CHANNELS")
	}
	for _, entry := range entries {
		var names []string
		for _, channel := range entry.Channels {
			if names = append(names, channel.Name); channel.Name == entry.DefaultChannel {
				channel.Name += " (default)"
			}
			if detailed {
				row(entry.Name, channel.Name, channel.Head, strings.Join(channel.Versions, ", "))
			}
		}
		if !detailed {
			row(entry.Name, entry.DefaultChannel, entry.Channels[0].Head, strings.Join(names, ", "))
		}
	}
	return table.Flush()
}
