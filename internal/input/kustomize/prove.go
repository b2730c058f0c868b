package kustomize

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
)

const nameItInOnePlace = "write the full image name in one place"

var pinTheOutput = advice.PipeToPin.To("pin the output of the build instead", "")

// prove is a [scan.Proof]. It builds the install with and without the changes, and allows only new digests.
func (t *install) prove(ctx context.Context, changes []document.Change, pins []scan.Pin) scan.Problems {
	v := t.partOfPlan(changes, pins)
	if len(v.pins) == 0 {
		return nil
	}
	return t.provedPins.unlessHeld(v, func() scan.Problems {
		if problems := t.refuseRenamable(ctx, v.pins); len(problems) > 0 || !t.needsBuild() {
			return problems
		}
		return t.compareBuilds(ctx, v)
	})
}

// partOfPlan returns the changes and the pins that concern the install.
func (t *install) partOfPlan(changes []document.Change, pins []scan.Pin) buildOptions {
	paths := map[string]string{} // by name
	for _, path := range t.paths {
		paths[t.tracer.name(path)] = path
	}
	changed := map[string][]byte{}
	for _, change := range changes {
		if path := cmp.Or(paths[change.Name], t.tracer.pathOf[change.Name]); path != "" && t.reads(path) {
			changed[path] = change.After
		}
	}
	pins = keep(pins, func(pin scan.Pin) bool { return paths[pin.Site.File] != "" || t.hasInSettings(pin.Site) })
	return buildOptions{changed: changed, pins: pins}
}

// reads reports whether a file can change the install's build.
func (t *install) reads(path string) bool {
	_, included := t.files[path]
	if included || slices.ContainsFunc(t.tree, func(k *kustomization) bool { return k.readable[path] }) {
		return true
	}
	isInFile := func(n *document.Node) bool { return n != nil && t.tracer.pathOf[n.File().Name] == path }
	return t.deployment != nil && (isInFile(t.deployment.Source) || slices.ContainsFunc(t.deployment.Written, isInFile))
}

// lastProof remembers what a proof last held for. Once any proof refuses a pin, all are asked again.
type lastProof struct{ held atomic.Pointer[buildOptions] }

// unlessHeld runs a proof, unless it has held for the same changes and pins.
func (l *lastProof) unlessHeld(v buildOptions, prove func() scan.Problems) scan.Problems {
	held := l.held.Load()
	if held != nil && slices.Equal(held.pins, v.pins) && maps.EqualFunc(held.changed, v.changed, bytes.Equal) {
		return nil
	}
	problems := prove()
	if len(problems) == 0 {
		l.held.Store(&v)
	}
	return problems
}

// hasInSettings reports whether a site belongs to the object that deploys the install, or to its variables.
func (t *install) hasInSettings(site *scan.Site) bool {
	if t.deployment == nil {
		return false
	}
	if list, ok := site.Pinner.(imageList); ok {
		return list.parent == t.deployment.images.parent
	}
	return site.Span.Node != nil && (t.variables.holds(site.Span) || t.deployment.holds(site.Span.Node))
}

func (t *install) compareBuilds(ctx context.Context, v buildOptions) scan.Problems {
	var plain sync.WaitGroup
	plain.Go(func() { t.plainBuild(ctx) })
	built, err := t.build(ctx, v)
	plain.Wait()
	old := t.plainBuild(ctx)
	switch err := old.err; {
	case err != nil && t.role != certain && !t.incomplete() && ctx.Err() == nil:
		return nil // it does not build as it is, so no pin can break it
	case err != nil:
		return refuse(v.pins, t.label+" fails, so a pin cannot be verified: "+lastCause(err), "")
	}
	if err == nil {
		err = comparison(v.pins).builds(old.objects, built.objects, t.provedByReader)
	}
	if err != nil {
		return refuseSideEffect(t, v.pins, err)
	}
	return append(t.refuseMisplaced(built.objects, v.pins), t.refuseOverwritten(old, built.objects, v)...)
}

func refuse(pins []scan.Pin, cause, fix string) (problems scan.Problems) {
	for _, pin := range pins {
		problems = append(problems, pin.Site.Problem(cause, fix).With(pinTheOutput))
	}
	return problems
}

// sideEffectError is a value that differs by more than a pin.
type sideEffectError struct{ object, key, old, new string }

func (e sideEffectError) Error() string {
	return fmt.Sprintf("%s of %s would change from %.120q to %.120q", e.key, e.object, e.old, e.new)
}

// refuseSideEffect refuses the pins whose tag or digest appears in a side effect. If none does, it refuses all.
func refuseSideEffect(t *install, pins []scan.Pin, err error) scan.Problems {
	if effect, ok := errors.AsType[sideEffectError](err); ok {
		shown := keep(pins, func(pin scan.Pin) bool {
			hasDigest := pin.Digest != "" && strings.Contains(effect.new, pin.Digest.Encoded())
			return hasDigest || strings.Contains(effect.old, pin.Ref().Tag)
		})
		if len(shown) > 0 {
			pins = shown
		}
	}
	fix := ""
	if t.role == externalOwner || t.role == external {
		fix = "add " + t.tracer.name(t.path) + " as an input"
	}
	return refuse(pins, fmt.Sprintf("a pin would break %s: %s", t.label, lastCause(err)), fix)
}

// refuseMisplaced refuses a new entry that does not change its image, a relocation that a build undoes,
// and a pin in a tag or digest field that the build puts beside another repository.
func (t *install) refuseMisplaced(out []byte, pins []scan.Pin) scan.Problems {
	built := sync.OnceValue(func() []*scan.Site { return t.tracer.scanner.Manifests("", out).Sites })
	var problems scan.Problems
	for _, pin := range pins {
		_, appended := pin.Site.Pinner.(imageList)
		unchanged := func(site *scan.Site) bool { return site.Role == scan.Container && site.Text == pin.Site.Text }
		renamed := func(site *scan.Site) bool { return site.Ref.Digest == pin.Digest && !comparison(pins).gives(site.Ref) }
		ownField := pin.Digest != "" && (pin.Site.Form == scan.TagField || pin.Site.Form == scan.DigestField)
		left := func(site *scan.Site) bool {
			sameVersion := site.Text == pin.Site.Text || site.Ref.Pinned() && site.Ref.Digest == pin.Digest
			isPulled := site.Role == scan.Container && site.Name != standInName
			return isPulled && site.WrittenName() == pin.Site.WrittenName() && sameVersion
		}
		var cause string
		switch {
		case appended && slices.ContainsFunc(built(), unchanged):
			cause = " puts it together after the images entries, so a new entry cannot pin it"
		case ownField && slices.ContainsFunc(built(), renamed):
			cause = " would put its digest beside another repository"
		case pin.Relocates() && slices.ContainsFunc(built(), left):
			cause = " would still give a container the name of its source"
		default:
			continue
		}
		problems = append(problems, pin.Site.Problem(t.label+cause, nameItInOnePlace).With(pinTheOutput))
	}
	return problems
}
