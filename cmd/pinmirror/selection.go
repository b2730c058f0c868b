package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/input"
	"github.com/pinmirror/pinmirror/internal/workflow"
	"github.com/pinmirror/pinmirror/resolve"
)

// scanFlags are the flags of the commands that read inputs and catalogs.
type scanFlags struct {
	inputs   inputFlags
	catalogs catalogFlags
	releases releaseFlags
	network  networkFlags
}

func (f *scanFlags) register(cmd *cobra.Command) {
	f.inputs.register(cmd)
	f.catalogs.register(cmd)
	f.releases.register(cmd)
	f.network.register(cmd)
	cmd.Long += catalogHelp
}

func (f *scanFlags) job(cmd *cobra.Command, paths []string) (job workflow.ListJob, err error) {
	if job.Operators, err = f.catalogs.operators(); err != nil {
		return job, err
	}
	if job.Releases, err = f.releases.chosen(); err != nil {
		return job, err
	}
	if len(job.Operators.Catalogs)+len(job.Operators.Packages) > 0 || !job.Releases.IsEmpty() {
		job.Inputs, err = f.inputs.optional(cmd, paths)
	} else {
		job.Inputs, err = f.inputs.required(cmd, paths)
	}
	return job, err
}

// selectionFlags are the flags of the commands that work on the images that INPUT needs.
type selectionFlags struct {
	scanFlags
	names                catalogNames
	base                 string
	upgradeFrom          []string
	pin, update, keepTag bool
	relocate             workflow.Relocate
}

func (f *selectionFlags) register(cmd *cobra.Command) {
	f.scanFlags.register(cmd)
	f.names.register(cmd)
	f.releases.registerGraph(cmd)
	cmd.Flags().StringVar(&f.base, "catalog-base", catalog.DefaultBase,
		"`IMAGE` with opm, on which a catalog is built that has none")
	cmd.Flags().StringArrayVar(&f.upgradeFrom, "upgrade-from", nil,
		"also keep an upgrade path from the operators and releases in this `LOCK` (repeatable)")
	cmd.Flags().BoolVar(&f.pin, "pin", false, "take a catalog's bundles as mirror --pin rebuilds them")
}

// registerForCopy is register for a command that can pin the inputs.
func (f *selectionFlags) registerForCopy(cmd *cobra.Command) {
	f.register(cmd)
	cmd.Flags().Lookup("pin").Usage = "first pin the inputs in place, as the pin command does, and rebuild the bundles that pull by tag"
	cmd.Flags().BoolVar(&f.keepTag, "keep-tag", false,
		"with --pin, write a container's image as name:tag@digest, without the comment")
	cmd.Flags().BoolVar(&f.update, "update", false, "with --pin, move the pins whose tags now point elsewhere")
}

func (f *selectionFlags) selection(cmd *cobra.Command, paths []string) (workflow.Selection, error) {
	if !f.pin && (f.keepTag || f.update) {
		return workflow.Selection{}, usagef("--keep-tag and --update need --pin")
	}
	job, err := f.job(cmd, paths)
	if err != nil {
		return workflow.Selection{}, err
	}
	job.Operators.Base = f.base
	job.Operators.Names = f.names.CatalogNames
	job.Operators.UpgradeFrom = map[string]*resolve.Lock{}
	for _, path := range f.upgradeFrom {
		if job.Operators.UpgradeFrom[path], err = readLocks("upgrade-from", path); err != nil {
			return workflow.Selection{}, err
		}
	}
	selection := workflow.Selection{
		Inputs: job.Inputs, Operators: job.Operators, Releases: job.Releases,
		Pin: f.pin, Update: f.update, KeepTag: f.keepTag, Relocate: f.relocate,
	}
	return selection, f.names.validate()
}

// selectionForCopy is selection for a command that may print the pinned manifests.
func (f *selectionFlags) selectionForCopy(cmd *cobra.Command, paths []string, copying copyFlags) (workflow.Selection, error) {
	rewrites := f.pin || f.relocate.Scope != ""
	if rewrites && copying.format.json() && !copying.options.DryRun && slices.Contains(paths, input.Stdin) {
		return workflow.Selection{}, errJSONWithManifests
	}
	return f.selection(cmd, paths)
}

var errJSONWithManifests = usagef("-o json cannot share standard output with the pinned manifests; add --dry-run")

// readLocks merges the locks that a flag names. It returns nil if the flag names none.
func readLocks(flag string, paths ...string) (*resolve.Lock, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	all := &resolve.Lock{}
	for _, path := range paths {
		lock, err := resolve.ReadLock(path)
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", flag, err)
		}
		all.Merge(lock)
		all.Mirror = cmp.Or(lock.Mirror, all.Mirror)
	}
	return all, nil
}
