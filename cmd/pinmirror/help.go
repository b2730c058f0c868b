package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// flagGroup is a heading in a command's help, with the flags under it.
type flagGroup struct {
	title string
	names string
}

// flagGroups are in the order of the help. The first holds the few flags that most runs need.
var flagGroups = []flagGroup{
	{"Main flags", `to pin relocate dry-run update fetch only-from deep confirm keep have volume-size listen
		resolver output-extract output-replace authfile output`},
	{"Inputs", `image skip allow-tag exclude reachable operands default-registry`},
	{"Pins", `keep-tag keep-going exit-code lock offline resolver-args verbose`},
	{"Operators", `openshift-version catalog package assume-installed upgrade-from
		catalog-name catalog-namespace cluster-catalog catalog-base`},
	{"OpenShift releases", `release release-arch release-all release-kubevirt no-update-path graph-image graph-base
		update-url release-key release-signatures allow-unsigned-release`},
	{"Charts", `values set set-string pins-file chart namespace release-name kube-version api-versions`},
	{"The mirror and its rules", `out name policy format layout pull-from scope never-contact-source
		prune rollback platform repair`},
	{"Signatures", `no-signatures signature-policy sign-key lookaside registries-d`},
	{"Network", `cert-dir plain-http skip-tls-verify registries-conf max-bandwidth max-connections retry-for tls-cert tls-key`},
}

// fewFlags is the number up to which a command's flags need no groups.
const fewFlags = 8

// groupFlags has the help of all commands show their flags in groups.
func groupFlags(root *cobra.Command) {
	cobra.AddTemplateFunc("groupedFlags", groupedFlags)
	const plain = "Flags:\n{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}"
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), plain, "{{groupedFlags .LocalFlags}}", 1))
}

func groupedFlags(flags *pflag.FlagSet) string {
	if all := flags.FlagUsages(); strings.Count(all, "\n") <= fewFlags {
		return "Flags:\n" + strings.TrimRight(all, "\n")
	}
	var sections []string
	for _, group := range slices.Concat(flagGroups, []flagGroup{{"Other flags", ungrouped(flags)}}) {
		members := &pflag.FlagSet{} // which keeps them in the group's order
		for name := range strings.FieldsSeq(group.names) {
			if flag := flags.Lookup(name); flag != nil {
				members.AddFlag(flag)
			}
		}
		if members.HasAvailableFlags() {
			sections = append(sections, group.title+":\n"+members.FlagUsages())
		}
	}
	return strings.TrimRight(strings.Join(sections, "\n"), "\n")
}

func ungrouped(flags *pflag.FlagSet) string {
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) {
		has := func(group flagGroup) bool { return slices.Contains(strings.Fields(group.names), flag.Name) }
		if !slices.ContainsFunc(flagGroups, has) && flag.Name != "help" {
			names = append(names, flag.Name)
		}
	})
	return strings.Join(names, " ")
}
