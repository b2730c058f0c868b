package main

import (
	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/icsp"
	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/internal/workflow"
)

// outputFlags are the flags of the commands that write mirror rules.
type outputFlags struct {
	options  outdir.Options
	formats  []string
	policies []string
}

func (o *outputFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.options.Dir, "out", outdir.DefaultDir,
		"`DIR` for the mirror rules and the lock; a run adds to what is there")
	flags.StringSliceVar(&o.formats, "format", []string{string(outdir.IDMS)},
		"`LIST` of forms for the rules: "+outdir.JoinFormats(outdir.Formats, ", "))
	flags.TextVar(&o.options.Scope, "scope", o.options.Scope, "`SCOPE` of one rule: repository, namespace or registry")
	flags.StringVar(&o.options.Name, "name", icsp.DefaultName,
		"`NAME` of the job: that of its record in the mirror, and the start of each object's name")
	flags.TextVar(&o.options.PullFrom, "pull-from", o.options.PullFrom,
		"the `HOST[/PREFIX]` by which nodes know --to, if it differs")
	flags.StringVar(&o.options.Lookaside, "lookaside", "",
		"the `URL` at which nodes read the OpenPGP signatures (default "+outdir.DefaultLookaside+")")
	flags.StringArrayVar(&o.policies, "policy", nil,
		"file or folder `PATH` with the cluster's mirror objects, so that no new rule hides one (repeatable)")
	flags.BoolVar(&o.options.Prune, "prune", false,
		"drop what these inputs no longer need from --out and from the job's record; no image is deleted")
	flags.BoolVar(&o.options.NeverContactSource, "never-contact-source", false,
		"make a pull that the mirror cannot serve fail at once, without trying the source")
}

// registerWithMirror is register for a command that is told of the mirror by --to.
func (o *outputFlags) registerWithMirror(cmd *cobra.Command) {
	o.register(cmd)
	registerDestination(cmd, &o.options.Mapping)
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
}

// checked returns the options, with the cluster's rules that --policy names.
func (o *outputFlags) checked(cmd *cobra.Command) (options workflow.Output, err error) {
	options = workflow.Output{Options: o.options, Given: givenOptions(cmd)}
	if options.Formats, err = outdir.ParseFormats(o.formats); err != nil {
		return options, usagef("--format: %w", err)
	}
	if options.Dir == "" {
		return options, usagef("--out needs a folder")
	}
	if options.Lookaside != "" {
		if err := checkLookaside(options.Lookaside); err != nil {
			return options, err
		}
	}
	if err := options.Validate(); err != nil {
		return options, workflow.OptionError{Err: err}
	}
	options.Cluster, err = readCluster(cmd, o.policies)
	return options, err
}

func givenOptions(cmd *cobra.Command) workflow.Given {
	given := cmd.Flags().Changed
	return workflow.Given{
		Layout: given("layout"), PullFrom: given("pull-from"), Name: given("name"),
		Scope: given("scope"), NeverContactSource: given("never-contact-source"), Lookaside: given("lookaside"),
	}
}

// readCluster returns nil if --policy names nothing.
func readCluster(cmd *cobra.Command, policies []string) (*outdir.Cluster, error) {
	if len(policies) == 0 {
		return nil, nil
	}
	objects, err := outdir.ReadPolicy(policies, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	return &outdir.Cluster{Objects: objects}, nil
}
