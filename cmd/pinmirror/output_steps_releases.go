package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/internal/updategraph"
	"github.com/pinmirror/pinmirror/internal/workflow"
	"github.com/pinmirror/pinmirror/resolve"
)

// mostReleases is how many get a command in the next steps.
const mostReleases = 6

func (r *reporter) choseReleases(event workflow.ChoseReleases) {
	var names []string
	for _, each := range event.Releases {
		names = append(names, releaseName(each.Version, each.Architecture))
	}
	say(r.cmd, "Chose %s: %s.", count(len(names), "release"), listSome(names, 30))
	for _, path := range event.Paths {
		say(r.cmd, "Update path: %s", releaseName(strings.Join(path.Versions(), " → "), path.Architecture))
		for _, text := range describeRisks(path.Path) {
			warn(r.cmd, "%s", text)
		}
	}
}

// describeRisks returns a sentence for each risk of each conditional update.
func describeRisks(path updategraph.Path) (sentences []string) {
	for _, edge := range path {
		for _, risk := range edge.Risks {
			sentences = append(sentences, fmt.Sprintf("the update from %s to %s is conditional, with the risk %s: %s %s",
				edge.From, edge.To, risk.Name, strings.Join(strings.Fields(risk.Message), " "), risk.URL))
		}
	}
	return sentences
}

func newReleases(result *outdir.Result) []outdir.Release {
	return slices.DeleteFunc(slices.Clone(result.Releases), func(r outdir.Release) bool { return !r.New })
}

// installSteps says how to install the newest release that a run has brought. It is empty if there is none.
func installSteps(result *outdir.Result) string {
	releases := newReleases(result)
	if len(releases) == 0 {
		return ""
	}
	newest := releases[len(releases)-1]
	var s steps
	if command := newest.ExtractCommand(result.Dir, result.Formats); command != "" {
		s.add("Get the installer:", command)
	}
	s.add("Add " + shellescape.Quote(filepath.Join(result.Dir, outdir.ReleaseSourcesFile)) + " to install-config.yaml, " +
		"with the mirror's login in pullSecret and its CA in additionalTrustBundle.")
	return "To install " + releaseName(newest.Version, newest.Architecture) + ":\n" + strings.Join(s, "\n") + "\n\n"
}

// addReleases comes after the rules, through which an update pulls.
func (s *steps) addReleases(options outdir.Options, result *outdir.Result) {
	if slices.Contains(result.Pending.ReleaseFiles, outdir.ReleaseSignaturesFile) {
		s.add("Apply the signatures, without which a cluster starts no update:",
			applyCommand("oc", result.Dir, []string{outdir.ReleaseSignaturesFile}))
	}
	if slices.Contains(result.Pending.ReleaseFiles, outdir.UpdateServiceFile) {
		name := outdir.UpdateServiceName(options.Mapping.Layout)
		service := "-n " + outdir.UpdateServiceNamespace + " updateservice/" + name
		s.add("With the operator of the update service installed, and a private CA also under the key "+
			"updateservice-registry of additionalTrustedCA, start the service and point the cluster at it:",
			applyCommand("oc", result.Dir, []string{outdir.UpdateServiceFile}),
			"oc wait "+service+" --for=jsonpath='{.status.policyEngineURI}' --timeout=10m",
			"uri=$(oc get "+service+" -o jsonpath='{.status.policyEngineURI}')",
			`oc patch clusterversion/version --type=merge -p '{"spec":{"upstream":"'"$uri"'/api/upgrades_info/v1/graph"}}'`)
	}
	if releases := newReleases(result); len(releases) > 0 {
		s.addUpdates(result.Dir, releases)
	}
}

func (s *steps) addUpdates(dir string, releases []outdir.Release) {
	sentence := "To update the cluster, take one release at a time. " +
		shellescape.Quote(filepath.Join(dir, outdir.ReleaseCommandsFile)) +
		" has each command, and the versions that it is for"
	var commands []string
	for _, release := range releases {
		if len(release.From) > 0 {
			name := releaseName(release.Version, release.Architecture)
			commands = append(commands, "# to "+name+", from "+release.Sources(), release.UpdateCommand())
		}
	}
	if len(commands) == 0 || len(commands) > 2*mostReleases {
		s.add(sentence + ".")
	} else {
		s.add(sentence+":", commands...)
	}
	if slices.ContainsFunc(releases, func(r outdir.Release) bool { return r.HasGraph }) {
		s.add("Or let the cluster find its updates, with no update service:",
			"pinmirror serve "+shellescape.Quote(dir)+" --listen :8080")
	}
}

// describeReleases returns a line for the releases that a run adds or drops, if there are any.
func describeReleases(releases []workflow.ReleaseChange, what string) []string {
	var names []string
	for _, each := range releases {
		names = append(names, releaseName(each.Version, each.Architecture))
	}
	if len(names) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s %s: %s", count(len(names), "release"), what, listSome(names, 10))}
}

func hasGraph(lock *resolve.Lock) bool {
	return slices.ContainsFunc(lock.Releases(), func(r resolve.LockedRelease) bool { return len(r.Graph.Channels) > 0 })
}
