package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/check"
	"github.com/pinmirror/pinmirror/internal/content"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/input"
	"github.com/pinmirror/pinmirror/internal/pin"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/mirror/mapping"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Relocate says which references are rewritten to name the mirror.
type Relocate struct {
	Scope pin.Scope
	// Reachable are servers inside the gap. References to them stay, and are no fault.
	Reachable ref.Prefixes
}

// relocations is what a job knows of the mirrors that its inputs name.
type relocations struct {
	*mapping.Relocation
	files []*input.Relocations
}

// readRelocations reads what earlier relocations of the inputs have noted.
func readRelocations(paths []string) (*relocations, error) {
	files, err := input.ReadRelocations(paths)
	r := &relocations{Relocation: new(mapping.Relocation), files: files}
	for _, mirror := range r.mirrors() {
		lock := &resolve.Lock{}
		for _, source := range mirror.Sources {
			name := ref.Ref{Repo: source.Repo}
			lock.Images = append(lock.Images, resolve.Image{Ref: name})
			lock.Describe(name, resolve.Details{Kind: resolve.KindImage, URL: source.URL})
		}
		r.Add(mirror.Mapping(), lock)
	}
	return r, err
}

func (r *relocations) mirrors() (mirrors []*input.RelocatedMirror) {
	for _, file := range r.files {
		mirrors = append(mirrors, file.Mirrors...)
	}
	return mirrors
}

// addOutput makes the mirror of an output folder known.
func (r *relocations) addOutput(lock *resolve.Lock) {
	mirror := mapping.Mapping{To: cmp.Or(lock.Mirror.PullFrom, lock.Mirror.To)}
	if mirror.Layout.UnmarshalText([]byte(lock.Mirror.Layout)) == nil { // a lock of version 1 names no mirror
		r.Add(mirror, lock)
	}
}

// aimAt sets the mirror that references are to name. The lock lists what is known to be there.
func (r *relocations) aimAt(target mapping.Mapping, lock *resolve.Lock) {
	r.Target = target
	r.Add(target, lock)
}

// complete fills in the address and the layout of a mirror, where the user has left them to an earlier relocation.
func (r *relocations) complete(target mapping.Mapping, layoutGiven bool) mapping.Mapping {
	earlier := slices.DeleteFunc(r.mirrors(), func(m *input.RelocatedMirror) bool {
		return target.To != ref.Prefix{} && m.To != target.To
	})
	if len(earlier) == 0 {
		return target
	}
	last := earlier[len(earlier)-1]
	if slices.ContainsFunc(earlier, func(m *input.RelocatedMirror) bool { return m.To != last.To }) {
		return target // the user must say which
	}
	target.To = last.To
	if !layoutGiven {
		target.Layout = last.Layout
	}
	return target
}

var errNoTarget = OptionError{advice.Attach(errors.New("a relocation needs a mirror"), advice.To.With(""))}

// write writes a plan, and returns the files in which it has noted new sources.
// Those come first, so that every name that is written can be traced.
func (r *relocations) write(ctx context.Context, plan *pin.Plan, items []content.Item) (noted []string, err error) {
	var sources []input.Relocated
	for _, item := range items {
		if need := item.NeededBy[0]; need.IsRelocated() && need.File != input.Stdin {
			sources = append(sources, input.Relocated{Repo: item.Ref.Repo, URL: item.URL})
		}
	}
	for _, pin := range plan.Pins {
		if site := pin.Site; pin.Relocates() && site.File != input.Stdin { // one that was not looked up is no item
			sources = append(sources, input.Relocated{Repo: site.Ref.Repo, URL: site.URL})
		}
	}
	relocates := slices.ContainsFunc(plan.Pins, scan.Pin.Relocates)
	edited := map[string]bool{} // by repository, since another input may lie outside them
	for _, change := range plan.Changes {
		edited[fspath.Repository(fspath.Real(change.Name))] = true
	}
	for _, file := range r.files {
		if !relocates || sources == nil || !edited[fspath.Repository(file.Path)] || !file.Add(r.Target, sources) {
			continue
		}
		if err := file.Write(); err != nil {
			return nil, err
		}
		noted = append(noted, fspath.Display(file.Path))
	}
	return noted, plan.Write(ctx)
}

func (job Relocate) with(r *relocations) pin.Relocate {
	return pin.Relocate{Scope: job.Scope, Reachable: job.Reachable, Relocation: r.Relocation}
}

// notRelocated returns a warning for each reference that a plan leaves at its source, where that may fail.
func (job Relocate) notRelocated(found *Found, plan *pin.Plan, mirror ref.Prefix) (warnings scan.Problems) {
	settled := map[*scan.Site]bool{}
	for _, pin := range plan.Pins {
		settled[pin.Site] = pin.Relocates() || pin.EndsFetching()
	}
	for _, problem := range plan.Problems.Failures() {
		settled[problem.Site] = true // it is named already
	}
	inside := append(ref.Prefixes{{Host: mirror.Host}}, job.Reachable...)
	for _, site := range found.Sites {
		switch {
		case settled[site] || !check.IsOutside(site, inside):
		case check.IsFetchedByCluster(site):
			warnings = append(warnings, check.FetchedOutside(site).AsWarning())
		case job.Scope == pin.All && site.Form == scan.Unwritten && site.Pinner == nil && !site.Kind.IsFetched():
			cause := "no input names it in a place that can be rewritten, so nodes still need the mirror's rules for it"
			warnings = append(warnings, site.Problem(cause, "").AsWarning())
		}
	}
	return warnings
}

// adoptRelocations gives the destination the layout that the inputs were relocated with, and aims them at it.
// A relocation needs the mirror's own settings first, since the names that it writes depend on them.
func (d *destination) adoptRelocations(ctx context.Context, r *relocations, connect bool) error {
	for _, file := range r.files {
		for _, mirror := range slices.Backward(file.Mirrors) {
			if mirror.To != d.NodeAddress() {
				continue
			}
			if err := d.adopt(resolve.Settings{Layout: mirror.Layout.String()}, fspath.Display(file.Path)); err != nil {
				return err
			}
		}
	}
	if connect {
		if err := d.connect(ctx); err != nil {
			return err
		}
	}
	known := &resolve.Lock{}
	if d.continuesFolder() || connect {
		known = d.before()
	}
	r.aimAt(mapping.Mapping{To: d.NodeAddress(), Layout: d.Mapping.Layout}, known)
	if d.NodeAddress() != d.Mapping.To {
		r.Add(d.Mapping, known)
	}
	return nil
}

// checkRelocated refuses a destination that none of the relocated references names, since the cluster would not find them.
// Some may name another mirror, as in a repository for two sites.
func (d *destination) checkRelocated(wanted *resolve.Lock) error {
	mirror := mapping.Mapping{To: d.NodeAddress(), Layout: d.Mapping.Layout}
	var refusal error
	for _, image := range wanted.Images {
		for _, need := range wanted.DetailsOf(image.Ref).NeededBy {
			switch place := mirror.Repo(image.Ref.Repo); {
			case need.RelocatedTo == place:
				return nil
			case need.IsRelocated() && refusal == nil:
				err := fmt.Errorf("%s names %s, but this run puts it at %s", need, need.RelocatedTo, place)
				refusal = advice.Attach(err, adviceForPlace(mirror, image.Ref.Repo, need.RelocatedTo)...)
			}
		}
	}
	return refusal
}

// adviceForPlace gives the options with which a source goes to the place that a file names.
func adviceForPlace(mirror mapping.Mapping, source, place ref.Repo) (ways []advice.Advice) {
	for _, layout := range []mapping.Layout{mapping.LayoutHost, mapping.LayoutFlat, mapping.LayoutOCMirror} {
		below := mapping.Mapping{Layout: layout}.Repo(source).Path
		prefix, fits := strings.CutSuffix(place.String(), "/"+below)
		if !fits {
			continue
		}
		if layout != mirror.Layout {
			ways = append(ways, advice.Layout.To("give it that name", layout.String()))
		}
		if prefix != mirror.To.String() {
			ways = append(ways, advice.To.To("copy it there", prefix),
				advice.Advice{Purpose: "if that is the cluster's name for this mirror", Option: advice.PullFrom, Value: prefix})
		}
		break
	}
	return append(ways, advice.RunRelocate.To("change the files", ""))
}
