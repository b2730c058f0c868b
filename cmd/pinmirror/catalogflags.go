package main

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/catalog/fbc"
	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/internal/workflow"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// catalogHelp ends the description of each command that takes --catalog.
const catalogHelp = `
Subscriptions and ClusterExtensions choose operators, and so do --package and an ImageSetConfiguration
that is named. A Subscription's source is a CatalogSource among the inputs, a --catalog NAME=CATALOG,
or a default catalog of --openshift-version. The chosen bundles are pulled and scanned.`

const catalogForms = "an image, an OCI layout, or a folder of file-based catalog"

// catalogFlags choose operators from catalogs.
type catalogFlags struct {
	catalogs         []string
	openShiftVersion string
	packages         []string
	installed        []string
}

func (f *catalogFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.catalogs, "catalog", nil,
		"take operators from `[NAME=]CATALOG`: "+catalogForms+", which Subscriptions know as NAME (repeatable)")
	cmd.Flags().StringVar(&f.openShiftVersion, "openshift-version", "",
		"find redhat-operators and the other default catalogs as in this `VERSION` of OpenShift, such as 4.18")
	cmd.Flags().StringArrayVar(&f.packages, "package", nil,
		"take `NAME[:CHANNEL][@RANGE]` from the first catalog that has it, where * means all "+
			"(repeatable; default: what Subscriptions ask for, or else each package's head of its default channel)")
	cmd.Flags().StringArrayVar(&f.installed, "assume-installed", nil,
		"take requirements of this package or GROUP/VERSION/KIND `NAME` as met (repeatable)")
}

// operators returns what the flags ask for.
func (f *catalogFlags) operators() (operators workflow.Operators, err error) {
	operators.Installed = f.installed
	if f.openShiftVersion != "" {
		if operators.DefaultTag, err = catalog.DefaultTag(f.openShiftVersion); err != nil {
			return operators, usagef("--openshift-version: %w", err)
		}
	}
	for _, text := range f.catalogs {
		request, err := parseCatalog(text)
		if err != nil {
			return operators, usagef("--catalog: %w", err)
		}
		isSame := func(other catalog.Request) bool { return other.Name == request.Name }
		if request.Name != "" && slices.ContainsFunc(operators.Catalogs, isSame) {
			return operators, usagef("--catalog: two catalogs are named %s", request.Name)
		}
		operators.Catalogs = append(operators.Catalogs, request)
	}
	for _, text := range f.packages {
		want, err := fbc.ParseWant(text)
		if err != nil {
			return operators, usagef("--package %w", err)
		}
		if len(f.catalogs) == 0 && (f.openShiftVersion == "" || want.Package == fbc.All) {
			return operators, usagef("--package needs --catalog")
		}
		operators.Packages = append(operators.Packages, want)
	}
	return operators, nil
}

// parseCatalog reads [NAME=]CATALOG. A path that exists has no name in it.
func parseCatalog(text string) (catalog.Request, error) {
	request := catalog.Request{Catalog: text}
	name, source, hasName := strings.Cut(text, "=")
	if _, err := os.Stat(text); hasName && err != nil && !strings.ContainsAny(name, `/\:`) {
		if err := resolve.ValidateCatalogName(name); err != nil {
			return request, err
		}
		request = catalog.Request{Catalog: source, Name: name}
	}
	if request.Catalog == "" {
		return request, errors.New("it needs " + catalogForms)
	}
	return request, nil
}

// catalogNames say how the cluster objects of catalogs are named.
type catalogNames struct{ workflow.CatalogNames }

func (n *catalogNames) register(cmd *cobra.Command) {
	cmd.Flags().Var(n, "catalog-name", "`NAME` of the CatalogSource, or NAME=CATALOG for one of several "+
		"(repeatable; default: as in earlier runs, or the end of the catalog's repository)")
	cmd.Flags().StringVar(&n.Namespace, "catalog-namespace", "",
		"`NAMESPACE` of the CatalogSource (default: that of earlier runs, or "+
			resolve.OpenShiftNamespace+", or "+resolve.UpstreamNamespace+" outside OpenShift)")
	cmd.Flags().BoolVar(&n.ClusterCatalog, "cluster-catalog", false, "write a ClusterCatalog for OLM v1 as well")
}

func (n *catalogNames) validate() error {
	if err := resolve.ValidateNamespace(n.Namespace); n.Namespace != "" && err != nil {
		return usagef("--catalog-namespace: %w", err)
	}
	return nil
}

// Set takes a value of --catalog-name.
func (n *catalogNames) Set(text string) error {
	name, source, hasSource := strings.Cut(text, "=")
	if err := resolve.ValidateCatalogName(name); err != nil {
		return err
	}
	if !hasSource {
		n.Name = name
		return nil
	}
	key := catalog.SourceOf(source)
	if written, err := ref.Parse(source); err == nil && written.Tag == "" && !written.Pinned() {
		key.Tag = ""
	}
	if n.BySource == nil {
		n.BySource = map[ref.Ref]string{}
	}
	n.BySource[key] = name
	return nil
}

func (n *catalogNames) String() string { return n.Name }

func (*catalogNames) Type() string { return "string" }

// readOutputLocks merges the locks of those paths that are output folders. It returns nil if none is.
func readOutputLocks(flag string, paths []string) (*resolve.Lock, error) {
	var locks []string
	for _, path := range paths {
		if lock, isOutput := outdir.LockIn(path); isOutput {
			locks = append(locks, lock)
		}
	}
	return readLocks(flag, locks...)
}
