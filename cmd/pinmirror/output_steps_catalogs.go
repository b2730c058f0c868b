package main

import (
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/resolve"
)

// olm is how the Operator Lifecycle Manager is set up on a kind of cluster.
type olm struct {
	client string
	// operatorNamespace has an OperatorGroup that watches all namespaces.
	operatorNamespace string
	// disableSources turns off the default CatalogSources.
	disableSources string
	// defaultClusterCatalogs are those of any release, so a cluster may lack some.
	defaultClusterCatalogs []string
}

var (
	openShiftOLM = olm{
		client:            "oc",
		operatorNamespace: "openshift-operators",
		// An entry of sources would win over the switch.
		disableSources: "oc patch operatorhub cluster --type=merge " +
			`-p '{"spec":{"disableAllDefaultSources":true,"sources":null}}'`,
		defaultClusterCatalogs: []string{
			"openshift-certified-operators", "openshift-community-operators",
			"openshift-redhat-marketplace", "openshift-redhat-operators",
		},
	}
	upstreamOLM = olm{
		client:                 "kubectl",
		operatorNamespace:      "operators",
		disableSources:         "kubectl delete --ignore-not-found catalogsource/operatorhubio-catalog -n olm",
		defaultClusterCatalogs: []string{"operatorhubio"},
	}
)

// addCatalogs comes after the rules are on the nodes. A new catalog starts the upgrades of
// its subscriptions, and OLM does not try again to unpack a bundle that it could not pull.
func (s *steps) addCatalogs(result *outdir.Result) {
	cluster := upstreamOLM
	if outdir.ForOpenShift(result.Formats) {
		cluster = openShiftOLM
	}
	pending := result.Pending
	if replaced := replacedDefaults(pending.NewCatalogs); len(replaced) > 0 && outdir.ForOpenShift(result.Formats) {
		// The marketplace operator deletes a CatalogSource that still has its annotation, which oc apply would keep.
		s.add("Turn off the default catalogs, and wait until they are gone. Before that, OpenShift restores them:",
			cluster.disableSources,
			"oc wait --for=delete --timeout=5m -n "+resolve.OpenShiftNamespace+" "+strings.Join(replaced, " "))
	} else if slices.Contains(pending.FirstCatalogFiles, outdir.CatalogSourceFile) {
		s.add("Turn off the default catalogs. The cluster cannot reach them, and OLM installs nothing while one fails:",
			cluster.disableSources)
	}
	if slices.Contains(pending.FirstCatalogFiles, outdir.ClusterCatalogFile) {
		s.addDisableClusterCatalogs(cluster, result.Catalogs)
	}
	if len(pending.DroppedOperators) > 0 {
		s.add("Find and delete the Subscriptions to "+strings.Join(pending.DroppedOperators, ", ")+
			", also those that OLM made. It upgrades nothing in a namespace where one has lost its package:",
			cluster.client+" get subscriptions.operators.coreos.com --all-namespaces")
	}
	if len(pending.CatalogFiles) > 0 {
		sentence := "Apply the catalog:"
		if slices.ContainsFunc(result.Catalogs, func(c resolve.Catalog) bool { return len(c.Originals) > 0 }) {
			sentence = "Apply the catalog. If a controller puts its own image back, that has the same operators:"
		}
		s.add(sentence, applyCommand(cluster.client, result.Dir, pending.CatalogFiles))
	}
	s.addInstallOperators(cluster, pending.Catalogs)
	for _, object := range result.DeleteCatalogs {
		s.add("Delete the catalog object that the folder no longer has:",
			cluster.client+" delete --ignore-not-found "+shellescape.QuoteCommand(object))
	}
}

// replacedDefaults returns the default CatalogSources of OpenShift whose names some catalogs take.
func replacedDefaults(catalogs []resolve.Catalog) (objects []string) {
	for _, c := range catalogs {
		standard, _ := catalog.DefaultNamed(c.Name)
		if standard.Name == c.Name && slices.Contains(c.Namespaces(), resolve.OpenShiftNamespace) {
			objects = append(objects, "catalogsource/"+c.Name)
		}
	}
	return objects
}

// addInstallOperators takes the catalogs with the new operators. It shows a Subscription only if the inputs have none.
func (s *steps) addInstallOperators(cluster olm, catalogs []resolve.Catalog) {
	switch {
	case slices.ContainsFunc(catalogs, resolve.Catalog.IsSubscribed):
		s.add("Only then apply the manifests that install the operators. They need no edit.")
	case len(catalogs) > 0:
		s.addSubscription(cluster, catalogs[0])
	}
}

// addDisableClusterCatalogs spares a default catalog whose name one of ours takes over, since that would stay off.
func (s *steps) addDisableClusterCatalogs(cluster olm, ours []resolve.Catalog) {
	names := slices.DeleteFunc(slices.Clone(cluster.defaultClusterCatalogs), func(name string) bool {
		return slices.ContainsFunc(ours, func(c resolve.Catalog) bool { return c.ClusterCatalog && c.Name == name })
	})
	if len(names) == 0 {
		return
	}
	s.add("Turn off the default catalogs of OLM v1, which also installs nothing while one fails:",
		cluster.client+" get clustercatalog --ignore-not-found -o name "+shellescape.QuoteCommand(names)+" |",
		"xargs -I @ "+cluster.client+` patch @ --type=merge -p '{"spec":{"availabilityMode":"Unavailable"}}'`)
}

func (s *steps) addSubscription(cluster olm, c resolve.Catalog) {
	const template = `{"apiVersion": "operators.coreos.com/v1alpha1", "kind": "Subscription", "metadata": {"name": %[1]q},
       "spec": {"name": %[1]q, "channel": %q, "source": %q, "sourceNamespace": %q}}`
	channel := c.Channels[0]
	subscription := fmt.Sprintf(template, channel.Package, channel.Name, c.Name, c.Namespace)
	sentence := "Install an operator. One that does not watch all namespaces needs its own namespace and OperatorGroup:"
	namespace := cluster.operatorNamespace
	if !resolve.IsGlobalNamespace(c.Namespace) {
		sentence = "Install an operator. OLM offers the catalog only in its own namespace, which needs an OperatorGroup:"
		namespace = c.Namespace
	}
	s.add(sentence, "echo "+shellescape.Quote(subscription)+" |", cluster.client+" apply -n "+namespace+" -f -")
}
