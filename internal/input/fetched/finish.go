package fetched

import (
	"slices"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Writable returns the name that a file has among the inputs, and whether it may be written.
type Writable func(file string) (name string, ok bool)

// Finish marks the sites that cannot be relocated, and joins those that several builds or releases have found.
func Finish(found *scan.Found, writable Writable) {
	type key struct {
		scan.Place
		ref ref.Ref
	}
	first := map[key]*scan.Site{}
	found.Sites = slices.DeleteFunc(found.Sites, func(site *scan.Site) bool {
		if !site.Kind.IsFetched() {
			return false
		}
		if site.Unpinnable == nil {
			checkWritable(site, writable)
		}
		earlier := first[key{site.Place(), site.Ref}]
		if earlier == nil {
			first[key{site.Place(), site.Ref}] = site
			return false
		}
		if !join(earlier, site) {
			return false
		}
		for i, problem := range found.Problems {
			if problem.Site == site {
				found.Problems[i].Site = earlier
			}
		}
		return true
	})
}

func checkWritable(site *scan.Site, writable Writable) {
	switch pinner := site.Pinner.(type) {
	case dependencies:
		name, ok := writable(pinner.file)
		if !ok {
			site.MarkUnpinnable(pinner.file + " names it, and is not among the inputs that may be changed")
			return
		}
		site.MoveTo(scan.Place{File: name, Line: site.Line})
		site.PinWith(dependencies{name})
	case *Rewrite:
		for _, field := range pinner.Fields() {
			if why := whyReadOnly(field, writable); why != "" {
				site.MarkUnpinnable(why)
				return
			}
		}
	}
}

func whyReadOnly(field *document.Node, writable Writable) string {
	file := field.File()
	if file.Origin.IsRendered() {
		return "a chart renders its address; change the values that give it"
	}
	if _, ok := writable(file.Name); !ok {
		return "its address comes from " + file.Name + ", which cannot be changed; " +
			"write the address in the object or in a patch file, among the inputs"
	}
	return ""
}

// join makes one site do for two, and reports whether it can.
func join(kept, other *scan.Site) bool {
	ours, _ := kept.Pinner.(*Rewrite)
	theirs, _ := other.Pinner.(*Rewrite)
	if (kept.Unpinnable == nil) != (other.Unpinnable == nil) || (ours == nil) != (theirs == nil) {
		return false
	}
	if ours != nil {
		ours.others = append(ours.others, theirs)
	}
	return true
}
