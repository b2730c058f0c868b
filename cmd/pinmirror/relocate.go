package main

import (
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/internal/pin"
	"github.com/pinmirror/pinmirror/internal/workflow"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// registerRelocate adds the flags that rewrite references to name the mirror.
func registerRelocate(cmd *cobra.Command, relocate *workflow.Relocate) {
	cmd.Flags().TextVar(&relocate.Scope, "relocate", relocate.Scope,
		"rewrite references to name the mirror; `WHICH` is all, or sources for only what no node pulls")
	cmd.Flags().Lookup("relocate").NoOptDefVal = string(pin.All)
	registerReachable(cmd, &relocate.Reachable)
}

func registerReachable(cmd *cobra.Command, reachable *ref.Prefixes) {
	cmd.Flags().Var(prefixesFlag{reachable}, "reachable", "a `HOST[/PATH]` inside the gap, which references may name (repeatable)")
}

// prefixesFlag takes a registry, or the URL of a chart repository, and can be repeated.
type prefixesFlag struct{ prefixes *ref.Prefixes }

func (f prefixesFlag) Set(text string) error {
	if address, err := url.Parse(text); err == nil && address.Host != "" {
		text = address.Host + strings.ToLower(address.Path)
	}
	prefix, err := ref.ParsePrefix(text)
	*f.prefixes = append(*f.prefixes, prefix)
	return err
}

func (prefixesFlag) String() string { return "" }

func (prefixesFlag) Type() string { return "registry" }

// relocatedSteps says what is left to do where the inputs name every image at the mirror.
func relocatedSteps(options outdir.Options) string {
	address := options.NodeAddress()
	var s steps
	s.add("If " + address.Host + " needs a login or has a private CA, give those to the nodes, " +
		"and to each controller that fetches from it.")
	s.add("Deploy the inputs as they are now. To keep them so, add this to your CI:",
		"pinmirror check INPUT... --only-from "+address.String())
	return "The inputs name every image at the mirror, so the cluster needs none of the rules.\nNext:\n" + strings.Join(s, "\n")
}
