package operand

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// publicRegistries may be asked about any name.
var publicRegistries = strings.Fields(`docker.io quay.io ghcr.io registry.k8s.io public.ecr.aws mcr.microsoft.com
	gcr.io k8s.gcr.io us.gcr.io eu.gcr.io asia.gcr.io mirror.gcr.io registry.gitlab.com nvcr.io icr.io cgr.dev
	registry.redhat.io registry.access.redhat.com registry.connect.redhat.com registry.fedoraproject.org
	registry.suse.com registry.opensuse.org container-registry.oracle.com docker.elastic.co docker.redpanda.com
	xpkg.upbound.io xpkg.crossplane.io cr.fluentbit.io cr.l5d.io reg.kyverno.io
	registry.developers.crunchydata.com registry.opensource.zalan.do`)

func isPublic(host string) bool {
	return slices.Contains(publicRegistries, host) || strings.HasSuffix(host, "-docker.pkg.dev")
}

// hosts are the registries that a run uses, and the folders in them that hold its images.
type hosts map[string]bool

func (h hosts) with(sites []*scan.Site) hosts {
	all := hosts{}
	maps.Copy(all, h)
	for _, site := range sites {
		if !site.IsSkipped() {
			all[site.Ref.Repo.Host] = true
			all[folderOf(site.Ref.Repo)] = true
		}
	}
	return all
}

// has reports whether a host may be asked.
func (h hosts) has(host string) bool { return h[host] || isPublic(host) }

// hasNeighbour reports whether the run has an image in the same folder of a registry, other than its top.
func (h hosts) hasNeighbour(repo ref.Repo) bool {
	return strings.Contains(repo.Path, "/") && h[folderOf(repo)]
}

func folderOf(repo ref.Repo) string { return path.Dir(repo.String()) + "/" }

// looksLikeRegistry tells a registry from the domain of a label, an API group or an import path.
func looksLikeRegistry(host string) bool {
	first, _, _ := strings.Cut(host, ".")
	return isPublic(host) || slices.Contains([]string{"registry", "quay", "harbor", "docker", "cr"}, first) ||
		strings.HasSuffix(host, ".azurecr.io") || strings.HasSuffix(host, ".jfrog.io") ||
		strings.Contains(host, ".dkr.ecr.")
}
