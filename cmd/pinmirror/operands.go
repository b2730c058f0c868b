package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/operand"
	"github.com/pinmirror/pinmirror/internal/workflow"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// operandsFlag is a switch with a third state, for when it is not given.
type operandsFlag struct{ scope *workflow.OperandScope }

func (f *inputFlags) registerOperands(cmd *cobra.Command) {
	flag := cmd.Flags().VarPF(operandsFlag{&f.Operands}, "operands", "",
		"read each workload's image for the images that it starts, or with =false none "+
			"(mirror and save default to the CSVs that do not claim to work disconnected)")
	flag.NoOptDefVal = "true"
}

func (f operandsFlag) Set(text string) error {
	on, err := strconv.ParseBool(text)
	*f.scope = workflow.NoOperands
	if on {
		*f.scope = workflow.AllOperands
	}
	return err
}

func (f operandsFlag) String() string { return strconv.FormatBool(*f.scope == workflow.AllOperands) }

func (operandsFlag) Type() string { return "bool" }

func (r *reporter) foundOperands(summary operand.Summary) {
	if summary.Operands > 0 {
		say(r.cmd, "Found %s in %s.", count(summary.Operands, "operand"), count(summary.Operators, "operator image"))
	}
	if len(summary.Unsupported) > 0 {
		var names []string
		for _, repo := range summary.Unsupported {
			names = append(names, repo.String())
		}
		say(r.cmd, "The code of %s is not Go for amd64 or arm64, so it was not read. "+
			"Add any image that it names with --image.",
			listSome(names, 5))
	}
}

// sayOperandTags warns while the user can still leave them out, which a load cannot.
func sayOperandTags(cmd *cobra.Command, saved *resolve.Lock) {
	ofOperands := saved.OperandTags()
	var tags []ref.Ref
	for _, image := range saved.Images {
		if image.ByTag && ofOperands[image.Ref.ByTag()] {
			tags = append(tags, image.Ref.ByTag())
		}
	}
	if len(tags) > 0 {
		say(cmd, "Operators pull %s by a tag that is built in. "+
			"On OpenShift, creating the rules for tags drains every node. To avoid that, %s",
			count(len(tags), "image"), waysToAvoidTags(nil, nil, tags))
	}
}

// waysToAvoidTags says how to need no rule for the tags in the inputs, and for those that are built into operators.
func waysToAvoidTags(inInputs []ref.Ref, running map[ref.Ref]bool, builtIn []ref.Ref) string {
	var ways []string
	if slices.ContainsFunc(inInputs, func(tag ref.Ref) bool { return !running[tag] }) {
		ways = append(ways, "pin the inputs (--pin), and give digests in an ImageSetConfiguration.")
	}
	if slices.ContainsFunc(inInputs, func(tag ref.Ref) bool { return running[tag] }) {
		ways = append(ways, "run pinmirror pin on the manifests or charts that these pods come from, and deploy them. "+
			"Then run this again on a new dump, with --prune.")
	}
	if len(builtIn) > 0 {
		way := "if you use no feature that needs these operands, run mirror or save again with --prune"
		for _, tag := range builtIn {
			way += " " + spellFlag(advice.Skip.With(tag.String()))
		}
		ways = append(ways, way)
	}
	return strings.Join(ways, " Also, ")
}
