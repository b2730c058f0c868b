package olm

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Check returns a failure for each subscriber that the catalogs of a mirror do not serve.
func (o *Objects) Check(built []resolve.Catalog) (problems scan.Problems) {
	for _, s := range o.subscribers {
		if s.fault != nil {
			problems = append(problems, s.Problem(s.fault.Error()))
			continue
		}
		for _, definitions := range clusters(o.definitionsFor(s)) {
			err := s.checkBuilt(definitions, built)
			if errors.As(err, new(noCatalogError)) {
				problems = append(problems, s.NoCatalog(err.Error(), advice.Of(err)...))
			} else if err != nil {
				problems = append(problems, s.Problem(err.Error(), adviseMirror))
			}
		}
	}
	return problems
}

var adviseMirror = advice.RunMirror.To("add it", "")

// noCatalogError says that a subscriber finds none of the built catalogs.
type noCatalogError string

func (e noCatalogError) Error() string { return string(e) }

// checkBuilt reports why none of some built catalogs serves a subscriber, in a cluster that has these definitions.
func (s *subscriber) checkBuilt(definitions []*definition, built []resolve.Catalog) error {
	definitions = slices.DeleteFunc(slices.Clone(definitions), func(d *definition) bool {
		return !s.looksIn(d) || !d.isKept()
	})
	var causes []string
	for _, c := range built {
		isDefined := slices.ContainsFunc(definitions, func(d *definition) bool { return d.offersAllOf(c) })
		isReplaced := slices.ContainsFunc(definitions, func(d *definition) bool { return d.name == c.Name })
		if !isDefined && (isReplaced || !s.matchesName(c.Name)) {
			continue
		}
		err := s.CheckBuilt(c)
		if err == nil && !isDefined {
			err = s.checkObject(c)
		}
		if err == nil {
			return nil
		}
		causes = append(causes, fmt.Sprintf("the mirror's catalog %s does not offer it: %v", c.Name, err))
	}
	switch {
	case len(causes) > 0:
		return errors.New(strings.Join(causes, "; "))
	case len(definitions) > 0:
		return definitions[0].notMirrored()
	case s.source != "":
		return advice.Attach(noCatalogError("the mirror has no catalog named "+s.source), adviseMirror)
	}
	return advice.Attach(noCatalogError("the mirror has no catalog for it"), adviseMirror)
}

// checkObject reports why a subscriber does not find the object that is written for a catalog.
func (s *subscriber) checkObject(c resolve.Catalog) error {
	switch {
	case s.Extension && !c.ClusterCatalog:
		return errors.New("it has no ClusterCatalog")
	case s.SourceNamespace != "" && !slices.Contains(c.Namespaces(), s.SourceNamespace):
		namespaces := strings.Join(c.Namespaces(), ", ")
		return fmt.Errorf("its CatalogSource is in %s, and not in %s", namespaces, s.SourceNamespace)
	}
	return nil
}

// isKept reports whether the cluster pulls the definition's own image from the mirror.
func (d *definition) isKept() bool { return d.built != "" || d.ref != ref.Ref{} && !d.skipped }

// offersAllOf reports whether the definition's image offers the bundles of a built catalog.
func (d *definition) offersAllOf(c resolve.Catalog) bool {
	if d.built != "" {
		return d.built == c.Image.Digest
	}
	return slices.ContainsFunc(c.Originals, func(original ref.Ref) bool {
		if d.ref.Pinned() {
			return original.ByDigest() == d.ref.ByDigest()
		}
		return original.ByTag() == d.ref.ByTag()
	})
}

func (d *definition) notMirrored() error {
	if d.built != "" {
		const cause = "its catalog %s, at %s, is not the one that was built last; copy it from the output folder again"
		return noCatalogError(fmt.Sprintf(cause, d.name, d.place))
	}
	cause := fmt.Sprintf("no operator was mirrored from the image that its catalog %s has at %s", d.name, d.place)
	return advice.Attach(noCatalogError(cause), adviseMirror)
}

// Used returns those of some built catalogs that offer a package which the inputs install.
func (o *Objects) Used(built []resolve.Catalog) []resolve.Catalog {
	packages := o.Packages()
	return slices.DeleteFunc(slices.Clone(built), func(c resolve.Catalog) bool {
		return !slices.ContainsFunc(c.Channels, func(channel resolve.Channel) bool {
			_, isInstalled := packages[channel.Package]
			return isInstalled
		})
	})
}

// Outdated returns a warning for each definition that has the image of an earlier run, where this run built another.
func (o *Objects) Outdated(built resolve.Catalog) (warnings scan.Problems) {
	for _, d := range o.definitions {
		if d.name == built.Name && d.built != "" && d.built != built.Image.Digest {
			warnings = append(warnings, scan.Problem{
				File: d.place.File, Line: d.place.Line, Image: d.text, Warning: true,
				Cause: "an earlier run built this catalog, and applying it would undo the new one",
				Fix:   "change its digest to " + built.Image.Digest.String(),
			})
		}
	}
	return warnings
}
