package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/icsp"
	"github.com/pinmirror/pinmirror/internal/check"
	"github.com/pinmirror/pinmirror/internal/input"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/internal/workflow"
)

type checkCommand struct {
	inputs   scanFlags
	policies []string
	locks    []string
	cluster  check.Cluster
	output   *choiceFlag
}

func newCheckCommand() *cobra.Command {
	var c checkCommand
	cmd := &cobra.Command{
		Use:   "check INPUT...",
		Short: "Fail if the inputs would not work in a cluster with no internet",
		Long: `Fail on a pull by tag, a digest left beside a changed tag, an image missing from relatedImages,
and anything that could not be scanned. With --policy, also fail on a pull that the cluster's
mirror rules would not redirect, and pass a tag that they do. Files need no network.

` + inputHelp,
		Example: `  pinmirror check .
  pinmirror check --catalog quay.io/operatorhubio/catalog:latest
  pinmirror check . --only-from registry.internal/mirror
  pinmirror check . -o sarif > pinmirror.sarif
  oc get imagedigestmirrorsets,imagetagmirrorsets,imagecontentsourcepolicies -o yaml | pinmirror check . --policy -`,
		RunE: c.run,
	}
	cmd.Flags().StringArrayVar(&c.policies, "policy", nil,
		"file, folder or - `PATH` with the cluster's mirror objects (repeatable)")
	cmd.Flags().StringArrayVar(&c.locks, "lock", nil, "also fail on a pin that disagrees with this lock `FILE` (repeatable)")
	cmd.Flags().Var(prefixesFlag{&c.cluster.OnlyFrom}, "only-from",
		"fail on any reference that does not name this `REGISTRY[/PREFIX]` (repeatable)")
	registerReachable(cmd, &c.cluster.Reachable)
	c.output = registerOutputChoice(cmd, "text", "json", "sarif")
	c.inputs.register(cmd)
	c.inputs.inputs.registerFetch(cmd)
	return cmd
}

func (c *checkCommand) run(cmd *cobra.Command, args []string) error {
	job, err := c.job(cmd, args)
	if err != nil {
		return err
	}
	runner, err := c.inputs.network.runner(newReporter(cmd))
	if err != nil {
		return err
	}
	result, err := runner.Check(cmd.Context(), job)
	if err != nil {
		return err
	}
	err = c.print(cmd, result.Findings)
	sayFailingBundles(cmd, result.Bundles)
	failures := check.Failures(result.Findings)
	summary := fmt.Sprintf("%s and %s in %s",
		count(failures, "error"), count(len(result.Findings)-failures, "warning"), count(result.References, "reference"))
	if failures > 0 {
		return errors.Join(err, fmt.Errorf("this would not work disconnected: %s", summary))
	}
	say(cmd, "The check passes: %s.", summary)
	return err
}

func (c *checkCommand) job(cmd *cobra.Command, args []string) (job workflow.CheckJob, err error) {
	if slices.Contains(args, input.Stdin) && slices.Contains(c.policies, input.Stdin) {
		return job, usagef("standard input can be an INPUT or --policy, not both")
	}
	if job.ListJob, err = c.inputs.job(cmd, args); err != nil {
		return job, err
	}
	if job.Lock, err = readLocks("lock", c.locks...); err != nil {
		return job, err
	}
	if job.Mirrored, err = readOutputLocks("policy", c.policies); err != nil {
		return job, err
	}
	job.Cluster = c.cluster
	cluster, err := readCluster(cmd, c.policies)
	if cluster != nil {
		job.Cluster.Policy = icsp.Merge(cluster.Objects...)
	}
	return job, err
}

// sayFailingBundles gives a line to each, with the kinds of its errors.
func sayFailingBundles(cmd *cobra.Command, bundles []workflow.BundleFindings) {
	var lines []string
	for _, bundle := range bundles {
		var codes []string
		for _, finding := range bundle.Findings {
			if !finding.Warning && !slices.Contains(codes, string(finding.Code)) {
				codes = append(codes, string(finding.Code))
			}
		}
		if len(codes) > 0 {
			lines = append(lines, bundle.Name+": "+strings.Join(codes, ", "))
		}
	}
	if len(lines) > 0 {
		say(cmd, "As published, %s of %d would fail disconnected:\n  %s",
			count(len(lines), "bundle"), len(bundles), strings.Join(lines, "\n  "))
	}
}

type findingEntry struct {
	Code     check.Code `json:"code"`
	Severity string     `json:"severity"`
	File     string     `json:"file"`
	Line     int        `json:"line"`
	Image    string     `json:"image,omitempty"`
	Cause    string     `json:"cause"`
	Fix      string     `json:"fix,omitempty"`
}

func (c *checkCommand) print(cmd *cobra.Command, findings []check.Finding) error {
	switch c.output.value {
	case "json":
		entries := []findingEntry{}
		for _, f := range findings {
			entries = append(entries, findingEntry{f.Code, f.Severity(), f.File, f.Line, f.Image, f.Cause, fixOf(f.Problem)})
		}
		return printJSON(cmd, entries)
	case "sarif":
		return printJSON(cmd, check.SARIF(findings, describeWithoutPlace))
	}
	type key struct {
		check.Code
		likeness
	}
	var text strings.Builder
	for _, group := range groupAlike(findings, func(f check.Finding) key { return key{f.Code, likenessOf(f.Problem)} }) {
		text.WriteString(printable(describeFindings(group)) + "\n")
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), text.String())
	return err
}

func describeWithoutPlace(f check.Finding) string {
	f.File, f.Line = "", 0
	return describe(f.Problem)
}

// describeFindings returns "file:line: severity: image: cause; fix [code]", or a heading and the places of several findings.
func describeFindings(group []check.Finding) string {
	first := group[0]
	if len(group) == 1 {
		text := fmt.Sprintf("%s: %s: %s [%s]", first.Place(), first.Severity(), describeWithoutPlace(first), first.Code)
		return strings.TrimPrefix(text, ": ")
	}
	problems := make(scan.Problems, len(group))
	for i, finding := range group {
		problems[i] = finding.Problem
	}
	return fmt.Sprintf("%s: %s [%s]%s", first.Severity(), groupHeading(problems), first.Code, groupDetails(problems))
}
