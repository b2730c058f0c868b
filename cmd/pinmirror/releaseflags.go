package main

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/release"
	"github.com/pinmirror/pinmirror/internal/workflow"
)

// The variables by which oc-mirror's users replace what Red Hat publishes.
const (
	updateURLVariable     = "UPDATE_URL_OVERRIDE"
	signatureURLVariable  = "OCP_SIGNATURE_URL"
	releaseKeyVariable    = "OCP_SIGNATURE_VERIFICATION_PK"
	versionFilterVariable = "VERSION_FILTER"
)

// updateFlags say where the update graph is.
type updateFlags struct{ updateURL string }

func (f *updateFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.updateURL, "update-url", "",
		"`URL` of OpenShift's update graph (default: $"+updateURLVariable+", or Red Hat's)")
}

func (f *updateFlags) options() (options release.Options, err error) {
	if text := cmp.Or(f.updateURL, os.Getenv(updateURLVariable)); text != "" {
		if options.UpdateURL, err = parseWebURL("--update-url or $"+updateURLVariable, text); err != nil {
			return options, err
		}
	}
	if text := os.Getenv(versionFilterVariable); text != "" {
		if options.Filter, err = regexp.Compile(text); err != nil {
			return options, usagef("$%s: %w", versionFilterVariable, err)
		}
	}
	return options, nil
}

// parseWebURL does not quote the text, which may hold a password.
func parseWebURL(name, text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
		return nil, usagef("%s needs a URL that starts with https:// or http://", name)
	}
	return address, nil
}

// releaseFlags choose releases of OpenShift and OKD.
type releaseFlags struct {
	updateFlags
	releases, architectures, stores, keys       []string
	all, kubeVirt, graph, unsigned, withoutPath bool
	graphBase                                   string
}

func (f *releaseFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.releases, "release", nil, "take a `RELEASE` of OpenShift: a version, an image, "+
		"the newest of a channel, or the shortest update path of CHANNEL@FROM..TO (repeatable)")
	flags.StringSliceVar(&f.architectures, "release-arch", nil,
		"`LIST` of architectures for --release: amd64, arm64, ppc64le, s390x or multi (default amd64)")
	flags.BoolVar(&f.all, "release-all", false, "take every version in the range or the channel of --release")
	flags.BoolVar(&f.kubeVirt, "release-kubevirt", false, "with --release, also take the disk image for nodes in KubeVirt")
	flags.StringArrayVar(&f.keys, "release-key", nil,
		"`FILE` of OpenPGP keys that may sign releases (repeatable; default: $"+releaseKeyVariable+", or Red Hat's)")
	flags.StringArrayVar(&f.stores, "release-signatures", nil,
		"`URL` of a store with the signatures of releases (repeatable; default: $"+signatureURLVariable+", or Red Hat's)")
	flags.BoolVar(&f.unsigned, "allow-unsigned-release", false, "accept a release that has no signature at all")
	flags.BoolVar(&f.withoutPath, "no-update-path", false,
		"add no releases for a path between channels or from earlier runs, and do not ask for one")
	f.updateFlags.register(cmd)
}

// registerGraph adds the flags of the commands that can build the graph image.
func (f *releaseFlags) registerGraph(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.graph, "graph-image", false, "build the graph image for an UpdateService")
	cmd.Flags().StringVar(&f.graphBase, "graph-base", release.DefaultGraphBase,
		"`IMAGE` on which the graph image is built")
}

// chosen returns what the flags and the environment ask for.
func (f *releaseFlags) chosen() (releases workflow.Releases, err error) {
	if releases.Request, err = f.request(); err != nil {
		return releases, err
	}
	if releases.Options, err = f.options(); err != nil {
		return releases, err
	}
	for _, text := range orVariable(f.stores, signatureURLVariable) {
		store, err := parseWebURL("--release-signatures or $"+signatureURLVariable, text)
		if err != nil {
			return releases, err
		}
		releases.SignatureStores = append(releases.SignatureStores, store)
	}
	releases.KeyFiles = orVariable(f.keys, releaseKeyVariable)
	releases.Unsigned = f.unsigned
	releases.NoPaths = f.withoutPath
	releases.GraphBase = f.graphBase
	return releases, nil
}

func (f *releaseFlags) request() (release.Request, error) {
	request := release.Request{KubeVirt: f.kubeVirt, Graph: f.graph}
	request.Place.File = "--release"
	if len(f.releases) == 0 && (f.all || f.kubeVirt || len(f.architectures) > 0) {
		return request, usagef("--release-all, --release-arch and --release-kubevirt need --release")
	}
	for _, text := range f.releases {
		if err := request.Add(text); err != nil {
			return request, usagef("--release: %w", err)
		}
	}
	for i := range request.Channels {
		if f.all {
			request.Channels[i].Full = true
			request.Channels[i].ShortestPath = false
		}
	}
	for _, text := range f.architectures {
		architecture, err := release.ParseArchitecture(text)
		if err != nil {
			return request, usagef("--release-arch: %w", err)
		}
		request.Architectures = append(request.Architectures, architecture)
	}
	return request, nil
}

func orVariable(values []string, variable string) []string {
	if value := os.Getenv(variable); len(values) == 0 && value != "" {
		return []string{value}
	}
	return values
}

// releaseName tells a version from that of another architecture.
func releaseName(version, architecture string) string {
	if architecture == release.DefaultArchitecture {
		return version
	}
	return fmt.Sprintf("%s (%s)", version, architecture)
}
