package kustomize

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/pinmirror/pinmirror/internal/document"
)

// A tree with a remote base or a plugin is incomplete. The rest of it is built
// without the steps that need the missing objects, and with a stand-in for those.

func (t *install) incomplete() bool { return anyUnscanned(t.tree) }

func anyUnscanned(tree []*kustomization) bool {
	return slices.ContainsFunc(tree, func(k *kustomization) bool { return len(k.unscanned) > 0 })
}

// appliesToUnread reports whether what a kustomization of the install does may apply to objects that were not read.
func (t *install) appliesToUnread(k *kustomization) bool {
	return k.isComponent() && t.incomplete() || anyUnscanned(k.tree())
}

// step is one patch, replacement or the like of a kustomization.
type step struct {
	path, field string
	index       int
}

// filterSteps keeps the wanted ones among the steps that fail if an object is missing.
//
//nolint:staticcheck // users still write the deprecated fields
func filterSteps(k *kustomization, s *types.Kustomization, wanted func(step) bool) {
	s.ConfigMapGenerator = keepSteps(k, "configMapGenerator", s.ConfigMapGenerator, wanted)
	s.SecretGenerator = keepSteps(k, "secretGenerator", s.SecretGenerator, wanted)
	s.Generators = keepSteps(k, "generators", s.Generators, wanted)
	s.PatchesStrategicMerge = keepSteps(k, "patchesStrategicMerge", s.PatchesStrategicMerge, wanted)
	s.Patches = keepSteps(k, "patches", s.Patches, wanted)
	s.PatchesJson6902 = keepSteps(k, "patchesJson6902", s.PatchesJson6902, wanted)
	s.Replacements = keepSteps(k, "replacements", s.Replacements, wanted)
	s.Transformers = keepSteps(k, "transformers", s.Transformers, wanted)
	s.Vars = keepSteps(k, "vars", s.Vars, wanted)
}

func keepSteps[T any](k *kustomization, field string, items []T, wanted func(step) bool) (kept []T) {
	for i, item := range items {
		if wanted(step{k.path, field, i}) {
			kept = append(kept, item)
		}
	}
	return kept
}

// splitPatches makes a step of each document in a patch, since only some may be for objects that were not read.
//
//nolint:staticcheck // users still write the deprecated fields
func (k *kustomization) splitPatches(spec *types.Kustomization, read func(path string) ([]byte, error)) {
	split := func(patch types.Patch) (patches []types.Patch) {
		data := []byte(patch.Patch)
		if patch.Path != "" {
			data, _ = read(k.resolve(patch.Path)) // the build reports any fault
		}
		_, roots, err := document.Parse(patch.Path, data)
		if err != nil || len(roots) < 2 {
			return []types.Patch{patch}
		}
		for _, root := range roots {
			patches = append(patches, types.Patch{Patch: root.Source() + "\n", Target: patch.Target, Options: patch.Options})
		}
		return patches
	}
	var patches []types.Patch
	for _, patch := range spec.Patches {
		patches = append(patches, split(patch)...)
	}
	var merges []types.PatchStrategicMerge
	for _, merge := range spec.PatchesStrategicMerge {
		patch := types.Patch{Path: string(merge)}
		if isInline(string(merge)) {
			patch = types.Patch{Patch: string(merge)}
		}
		for _, each := range split(patch) {
			merges = append(merges, types.PatchStrategicMerge(cmp.Or(each.Path, each.Patch)))
		}
	}
	spec.Patches = patches
	spec.PatchesStrategicMerge = merges
}

// ownSteps returns the steps that see the objects of the whole tree: those of its top, and of that one's components.
func (t *install) ownSteps(k *kustomization) (steps []step) {
	for _, child := range k.children {
		if child.isComponent() && slices.Index(t.tree, child) < slices.Index(t.tree, k) { // a cycle goes the other way
			steps = append(steps, t.ownSteps(child)...)
		}
	}
	spec := k.spec
	_ = t.applySettings(k, &spec, buildOptions{}) // the build reports any fault
	k.splitPatches(&spec, readRegular)
	filterSteps(k, &spec, func(s step) bool {
		steps = append(steps, s)
		return true
	})
	return steps
}

// incompleteBases returns an install for each incomplete base, so that trees share the search for its failing steps.
func (t *install) incompleteBases() (bases []*install) {
	for _, k := range t.tree[:len(t.tree)-1] {
		below := k.tree()
		if !k.isComponent() && anyUnscanned(below) && !slices.Contains(below, t.kustomization) {
			bases = append(bases, t.tracer.plainInstall(k))
		}
	}
	return bases
}

// failingSteps returns the steps without which an incomplete tree builds.
func (t *install) failingSteps(ctx context.Context) map[step]bool {
	if t.incomplete() {
		t.failingOnce.Do(func() { t.failing = t.findFailingSteps(ctx) })
	}
	return t.failing
}

// buildBeforeSearch tries the first build of an incomplete tree, and returns nil for a later one or if it fails.
// As a rule, only steps beside an unread entry fail. If that holds, no other base has to be built on its own.
func (t *install) buildBeforeSearch(ctx context.Context, v buildOptions) (out *output) {
	if !t.incomplete() || len(t.unscanned) > 0 {
		return nil
	}
	t.failingOnce.Do(func() {
		v.without = failingStepsOf(ctx, keep(t.bases, func(base *install) bool { return len(base.unscanned) > 0 }))
		t.failing = v.without
		if out, _ = t.run(ctx, v); out == nil {
			t.failing = t.findFailingSteps(ctx)
		}
	})
	return out
}

func failingStepsOf(ctx context.Context, bases []*install) map[step]bool {
	steps := map[step]bool{}
	for _, base := range bases {
		maps.Copy(steps, base.failingSteps(ctx))
	}
	return steps
}

// findFailingSteps finds them by bisection.
func (t *install) findFailingSteps(ctx context.Context) map[step]bool {
	without := failingStepsOf(ctx, t.bases)
	include := func(steps []step, included bool) {
		for _, s := range steps {
			without[s] = !included
		}
	}
	buildsWith := func(steps []step, included bool) bool {
		include(steps, included)
		_, err := t.run(ctx, buildOptions{without: without})
		return err == nil
	}
	// restore takes steps that are known to fail together, and includes all that it can.
	var restore func(failing []step)
	restore = func(failing []step) {
		include(failing, false)
		if len(failing) == 1 {
			return
		}
		first, second := failing[:len(failing)/2], failing[len(failing)/2:]
		firstBuilds := buildsWith(first, true)
		if !firstBuilds {
			restore(first)
		}
		if firstBuilds || !buildsWith(second, true) {
			restore(second)
		}
	}
	steps := t.ownSteps(t.kustomization)
	if len(steps) > 0 && !buildsWith(nil, true) && buildsWith(steps, false) {
		restore(steps)
	}
	return without
}
