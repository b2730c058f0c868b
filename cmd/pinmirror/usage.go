package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pinmirror/pinmirror/internal/workflow"
)

// usagef returns a mistake in the command line that only a running command can see.
func usagef(format string, args ...any) error {
	return workflow.OptionError{Err: fmt.Errorf(format, args...)}
}

// needSubcommand makes a misspelt subcommand wrong usage. Cobra would print the group's help and exit 0.
func needSubcommand(group *cobra.Command) {
	group.Args = cobra.NoArgs
	group.RunE = func(*cobra.Command, []string) error {
		var names []string
		for _, sub := range group.Commands() {
			names = append(names, sub.Name())
		}
		return usagef("name one of %s", strings.Join(names, ", "))
	}
}

// explainFlag rewords a fault in a flag. It does not echo a wrong value, which may be a URL with a password.
func explainFlag(cmd *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return fmt.Errorf("--%s: %w", invalid.GetFlag().Name, invalid.Unwrap())
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if meant := nearestFlag(cmd, cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName())); meant != "" {
			return fmt.Errorf("%w: did you mean --%s?", err, meant)
		}
	}
	return err
}

// otherToolsFlags has ours for the flags that users know from oc, oc-mirror, podman and skopeo.
var otherToolsFlags = map[string]string{
	"insecure": "skip-tls-verify", "tls-verify": "skip-tls-verify", "src-tls-verify": "skip-tls-verify", "dest-tls-verify": "skip-tls-verify",
	"a": "authfile", "registry-config": "authfile", "creds": "authfile", "workspace": "out",
	"secure-policy": "signature-policy", "sign-by-sigstore-private-key": "sign-key",
}

// nearestFlag does for a misspelt flag what Cobra does for a misspelt command.
func nearestFlag(cmd *cobra.Command, typed string) (nearest string) {
	typed = cmp.Or(otherToolsFlags[typed], typed)
	least := min(3, len(typed)) // any short name is near to a single letter
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if distance := levenshtein.ComputeDistance(typed, flag.Name); distance < least && !flag.Hidden {
			nearest, least = flag.Name, distance
		}
	})
	return nearest
}

// takes checks the number of arguments, and names a missing one as the command's usage line does.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("%s is missing: write %s", strings.Fields(cmd.Use)[1+len(args)], synopsis(cmd))
		case len(args) > most:
			return fmt.Errorf("there are too many arguments: write %s", synopsis(cmd))
		}
		return nil
	}
}

// checkFlags finds a required flag that is missing, and one that took the next flag for its value, as in --out --dry-run.
func checkFlags(cmd *cobra.Command) error {
	errs := []error{cmd.ValidateFlagGroups()}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if slices.ContainsFunc(values, func(value string) bool { return strings.HasPrefix(value, "--") }) {
			placeholder, _ := pflag.UnquoteUsage(flag)
			errs = append(errs, fmt.Errorf("--%s has no value: write --%[1]s %s", flag.Name, placeholder))
		} else if flag.Annotations[cobra.BashCompOneRequiredFlag] != nil && !flag.Changed {
			errs = append(errs, fmt.Errorf("--%s is missing: write %s", flag.Name, synopsis(cmd)))
		}
	})
	return errors.Join(errs...)
}

func synopsis(cmd *cobra.Command) string { return cmd.Parent().CommandPath() + " " + cmd.Use }
