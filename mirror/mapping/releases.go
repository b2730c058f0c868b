package mapping

import (
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Where oc-mirror puts release images and their components, whatever their sources.
const (
	ocMirrorReleases   = "openshift/release-images"
	ocMirrorComponents = "openshift/release"
)

// ReleasePaths returns the paths, for [Mapping.WithPaths], that the layout gives to the repositories of some releases.
func (l Layout) ReleasePaths(releases []resolve.LockedRelease) map[ref.Repo]string {
	paths := map[ref.Repo]string{}
	if l != LayoutOCMirror {
		return paths
	}
	for _, release := range releases {
		for _, component := range release.Needs {
			paths[component.Repo] = ocMirrorComponents
		}
	}
	for _, release := range releases {
		paths[release.Image.Repo] = ocMirrorReleases
	}
	return paths
}
