package outdir

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/icsp"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Settings returns the options that later runs take over.
func (o Options) Settings() resolve.Settings {
	settings := resolve.Settings{
		To:                 o.Mapping.To,
		Layout:             o.Mapping.Layout.String(),
		PullFrom:           o.PullFrom,
		NeverContactSource: o.NeverContactSource,
		Lookaside:          o.Lookaside,
	}
	if o.Name != icsp.DefaultName {
		settings.Name = o.Name
	}
	if o.Scope != icsp.ScopeRepository {
		settings.Scope = o.Scope.String()
	}
	return settings
}

// inferSettings reads them from the other files of a folder whose lock, of version 1, has none.
func (f *folder) inferSettings() resolve.Settings {
	if len(f.copies) == 0 {
		return resolve.Settings{}
	}
	target := slices.MinFunc(slices.Collect(maps.Keys(f.copies)), ref.Compare)
	source := f.copies[target]
	// A path of the first layout also ends as one of the last does.
	for _, layout := range []mirror.Layout{mirror.LayoutHost, mirror.LayoutFlat, mirror.LayoutOCMirror} {
		to, fits := prefixOf(target.Repo, source.Repo, layout)
		if !fits || len(f.copies.elsewhere(mirror.Mapping{To: to, Layout: layout})) > 0 {
			continue
		}
		settings := resolve.Settings{To: to, Layout: layout.String()}
		route := icsp.Merge(f.objects...).Route(source)
		if len(route) > 0 && !slices.Contains(route, target.Repo) {
			settings.PullFrom, _ = prefixOf(route[len(route)-1], source.Repo, layout)
		}
		return settings
	}
	return resolve.Settings{}
}

// prefixOf returns the prefix below which a layout puts source at target.
func prefixOf(target, source ref.Repo, layout mirror.Layout) (ref.Prefix, bool) {
	below := mirror.Mapping{Layout: layout}.Repo(source).Path
	path, fits := strings.CutSuffix("/"+target.Path, "/"+below)
	if !fits {
		return ref.Prefix{}, false
	}
	return ref.Prefix{Host: target.Host, Path: strings.TrimPrefix(path, "/")}, true
}

// RecordName returns the name of the job's record in the mirror.
func (o Options) RecordName() string { return cmp.Or(o.Name, icsp.DefaultName) }
