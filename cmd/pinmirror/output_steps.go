package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/pinmirror/pinmirror/icsp"
	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/mirror"
)

const clusterRulesFile = "cluster-rules.yaml"

// steps is a list of things to do, each a sentence and its commands.
type steps []string

func (s *steps) add(sentence string, commands ...string) {
	*s = append(*s, strings.Join(append([]string{fmt.Sprintf("%d. %s", len(*s)+1, sentence)}, commands...), "\n     "))
}

// nextSteps says how to bring the cluster up to date with the folder. It leaves out what an earlier run has said.
func nextSteps(options outdir.Options, result *outdir.Result) string {
	var s steps
	if result.Pending.Access {
		s.addAccess(options.NodeAddress().Host)
	}
	if result.Pending.Objects {
		s.addApply(options, result)
		s.addWait()
	}
	for _, format := range result.Pending.Formats {
		s.addInstall(format, result.Dir)
	}
	s.addLookaside(options, result)
	s.addCatalogs(result)
	s.addReleases(options, result)
	if len(result.Delete) > 0 {
		s.add("Delete the pruned objects. This drains every node, and workloads that need their rules can no longer pull:",
			"oc delete --ignore-not-found "+shellescape.QuoteCommand(result.Delete))
	}
	if len(s) == 0 {
		return "No rule changed. A cluster that already has the files of " + result.Dir + " needs nothing more."
	}
	if install := installSteps(result); install != "" {
		return install + "For a cluster that runs:\n" + strings.Join(s, "\n")
	}
	return "Next:\n" + strings.Join(s, "\n")
}

// addAccess keeps the secret in a temporary file: the working folder may be a clone, and may hold the user's own pull-secret.json.
func (s *steps) addAccess(host string) {
	s.add("If the mirror needs a login, add it to the global pull secret:",
		`secret=$(mktemp) && oc extract secret/pull-secret -n openshift-config --to=- > "$secret" &&`,
		`podman login --authfile "$secret" `+host+" &&",
		`oc set data secret/pull-secret -n openshift-config --from-file=.dockerconfigjson="$secret"; rm "$secret"`)
	s.add("If its CA is private, make the nodes trust it. If additionalTrustedCA already names a ConfigMap, add the key there:",
		fmt.Sprintf("oc create configmap mirror-ca -n openshift-config --from-file=%s=ca.crt", strings.Replace(host, ":", "..", 1)),
		`oc patch image.config.openshift.io/cluster --type=merge -p '{"spec":{"additionalTrustedCA":{"name":"mirror-ca"}}}'`)
}

func (s *steps) addApply(options outdir.Options, result *outdir.Result) {
	apply := "oc apply -f " + shellescape.Quote(result.Dir)
	if len(result.Pending.CatalogFiles) > 0 || slices.Contains(result.Files, outdir.UpdateServiceFile) {
		// The other objects must wait for the rules. The pattern also takes in an itms.yaml that the policy command adds.
		apply = "for file in " + shellescape.Quote(result.Dir) + `/i*.yaml; do oc apply -f "$file"; done`
	}
	if options.Cluster != nil {
		s.add("Apply the rules:", apply)
		return
	}
	const mirrorSets = "imagedigestmirrorsets,imagetagmirrorsets"
	sentence := "Check the rules against the cluster's own, so that they hide none, and apply them"
	kinds := "imagecontentsourcepolicies"
	if slices.Contains(result.Formats, outdir.IDMS) {
		kinds += "," + mirrorSets
	} else {
		sentence += " (from OpenShift 4.13, export " + mirrorSets + " too)"
	}
	s.add(sentence+":", "oc get "+kinds+" -o yaml > "+clusterRulesFile, policyInvocation(options), apply)
}

// addWait waits twice, since a pool still says Updated for a while after the apply.
// The first wait is for master alone: a pool without nodes may never say Updating.
func (s *steps) addWait() {
	s.add("Wait until all nodes have the rules before you install anything. If they have them already, the first command times out:",
		"oc wait machineconfigpool/master --for=condition=Updating --timeout=5m",
		"oc wait machineconfigpool --all --for=condition=Updated --timeout=2h")
}

func applyCommand(client, dir string, files []string) string {
	words := []string{client, "apply"}
	for _, file := range files {
		words = append(words, "-f", filepath.Join(dir, file))
	}
	return shellescape.QuoteCommand(words)
}

// policyInvocation returns the command that makes the same rules from the lock, with the cluster's at hand.
func policyInvocation(options outdir.Options) string {
	words := []string{"pinmirror", "policy", filepath.Join(options.Dir, outdir.LockFile), "--to", options.Mapping.To.String()}
	for _, flag := range []struct{ name, value, standard string }{
		{"--layout", options.Mapping.Layout.String(), mirror.LayoutHost.String()},
		{"--pull-from", options.PullFrom.String(), ""},
		{"--out", options.Dir, outdir.DefaultDir},
		{"--format", outdir.JoinFormats(options.Formats, ","), string(outdir.IDMS)},
		{"--scope", options.Scope.String(), icsp.ScopeRepository.String()},
		{"--name", options.Name, icsp.DefaultName},
	} {
		if flag.value != flag.standard {
			words = append(words, flag.name, flag.value)
		}
	}
	if options.NeverContactSource {
		words = append(words, "--never-contact-source")
	}
	return shellescape.QuoteCommand(append(words, "--policy", clusterRulesFile))
}

func (s *steps) addInstall(format outdir.Format, dir string) {
	path := shellescape.Quote(filepath.Join(dir, format.Path()))
	switch format {
	case outdir.IDMS, outdir.ICSP:
	case outdir.RegistriesConf:
		s.add("On each CRI-O or podman host (these rules override the host's own for the same images):",
			"cp "+path+" /etc/containers/registries.conf.d/",
			"cp "+shellescape.Quote(filepath.Join(dir, outdir.SignaturesFile))+" /etc/containers/registries.d/",
			"systemctl try-reload-or-restart crio")
	case outdir.Containerd:
		s.add("On each containerd node, with the registry config_path set to /etc/containerd/certs.d (merge any hosts.toml that is there):",
			"cp -ri "+path+" /etc/containerd/")
	case outdir.K3s:
		s.add("On each k3s node (merge any registries.yaml that is there), and then restart k3s:",
			"cp -i "+path+" /etc/rancher/k3s/")
	case outdir.InstallConfig:
		s.add("Add the entries of " + path + " to imageDigestSources in install-config.yaml.")
	case outdir.HyperShift:
		s.add("Add the entries of " + path + " to the HostedCluster's spec.imageContentSources, " +
			"or give the file to hcp create cluster --image-content-sources. A change rolls every NodePool.")
	}
}
