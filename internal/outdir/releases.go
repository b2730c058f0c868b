package outdir

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"sigs.k8s.io/yaml"

	"github.com/pinmirror/pinmirror/icsp"
	"github.com/pinmirror/pinmirror/internal/updategraph"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// The files of releases.
const (
	ReleaseSignaturesFile = "release-signatures.yaml"
	UpdateServiceFile     = "updateservice.yaml"
	ReleaseSourcesFile    = "releases/install-config.yaml"
	ReleaseCommandsFile   = "releases/commands.txt"
	// GraphDir has the files of [updategraph.Files].
	GraphDir = "releases/graph"
)

// UpdateServiceNamespace is where the operator of the update service looks for its objects.
const UpdateServiceNamespace = "openshift-update-service"

var releaseFiles = []string{ReleaseSignaturesFile, UpdateServiceFile, ReleaseSourcesFile, ReleaseCommandsFile}

func isGraphFile(name string) bool { return path.Dir(name) == GraphDir }

// Release is one that the mirror has.
type Release struct {
	Version      string  `json:"version"`
	Architecture string  `json:"architecture"`
	Image        ref.Ref `json:"image"`
	// New says that the folder did not have it before this run.
	New bool `json:"new"`
	// Signed says that a cluster can verify it, and HasGraph that the static graph offers it.
	Signed   bool `json:"signed"`
	HasGraph bool `json:"inGraph"`
	// From are the updates that lead to it from the mirror's other releases.
	From []resolve.Update `json:"-"`
}

// ExtractCommand returns the command that gets a release's installer through the rules in a folder.
// It names the source, since the installer remembers that name. It is empty if no format has objects.
func (r Release) ExtractCommand(dir string, formats []Format) string {
	i := slices.IndexFunc(formats, Format.HasObjects)
	if i < 0 {
		return ""
	}
	rules := "--" + string(formats[i]) + "-file=" + filepath.Join(dir, formats[i].Path())
	words := []string{"oc", "adm", "release", "extract", "--command=openshift-install", rules, r.Image.String()}
	return shellescape.QuoteCommand(words)
}

// UpdateCommand returns the command that starts an update to a release, in a cluster that has no update graph.
func (r Release) UpdateCommand() string {
	words := []string{"oc", "adm", "upgrade", "--allow-explicit-upgrade", "--to-image", r.Image.String()}
	if !r.Signed {
		words = append(words, "--force")
	}
	return shellescape.QuoteCommand(words)
}

// Sources returns the versions of From, each with its risks.
func (r Release) Sources() string {
	var versions []string
	for _, update := range r.From {
		if len(update.Risks) > 0 {
			update.From += fmt.Sprintf(" (with the risks %q)", update.Risks)
		}
		versions = append(versions, update.From)
	}
	return strings.Join(versions, ", ")
}

// planReleases lists the releases of the lock. earlier are those that it had before this run.
func (f *folder) planReleases(r *Result, earlier []resolve.LockedRelease) {
	all := f.lock.Releases()
	for _, release := range all {
		isSame := func(old resolve.LockedRelease) bool { return old.Image == release.Image }
		isElsewhere := func(update resolve.Update) bool {
			return !slices.ContainsFunc(slices.Concat(all, earlier), func(other resolve.LockedRelease) bool {
				return other.Version == update.From && other.Architecture == release.Architecture
			})
		}
		r.Releases = append(r.Releases, Release{
			Version:      release.Version,
			Architecture: release.Architecture,
			Image:        release.Image,
			New:          !slices.ContainsFunc(earlier, isSame),
			Signed:       release.Signature != nil,
			HasGraph:     len(release.Graph.Channels) > 0,
			From:         slices.DeleteFunc(slices.Clone(release.Graph.Updates), isElsewhere),
		})
	}
}

// encodeReleases makes all files of releases from the lock alone.
func (f *folder) encodeReleases(r *Result, options Options) error {
	releases := f.lock.Releases()
	err := cmp.Or(
		r.addObjects(ReleaseSignaturesFile, signatureMaps(releases)),
		r.addObjects(UpdateServiceFile, updateServices(&f.lock, options.NodeMapping())))
	if err != nil || len(releases) == 0 {
		return err
	}
	graphs, err := updategraph.Files(releases)
	if err != nil {
		return err
	}
	for name, data := range graphs {
		r.files[path.Join(GraphDir, name)] = data
	}
	sources, err := installSources(releases, options.NodeMapping())
	r.files[ReleaseSourcesFile] = slices.Concat([]byte(header+" Add these to install-config.yaml.\n"), sources)
	r.files[ReleaseCommandsFile] = releaseCommands(releases, r)
	return err
}

// addObjects writes a file of Kubernetes objects, unless there are none.
func (r *Result) addObjects(file string, objects []map[string]any) error {
	var documents [][]byte
	for _, object := range objects {
		document, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		documents = append(documents, document)
	}
	if len(documents) > 0 {
		r.files[file] = slices.Concat([]byte(header+" Each run writes it anew.\n"), bytes.Join(documents, []byte("---\n")))
	}
	return nil
}

// signatureMaps has one ConfigMap for each release, so that a later run cannot take away an earlier signature.
func signatureMaps(releases []resolve.LockedRelease) (objects []map[string]any) {
	written := map[string]bool{}
	for _, release := range releases {
		name := release.Image.Digest.Algorithm().String() + "-" + release.Image.Digest.Encoded()
		if release.Signature == nil || written[name] {
			continue
		}
		written[name] = true
		objects = append(objects, map[string]any{
			"apiVersion": "v1",
			"kind":       "ConfigMap",
			"metadata": map[string]any{
				"name":        name,
				"namespace":   "openshift-config-managed",
				"labels":      map[string]string{"release.openshift.io/verification-signatures": ""},
				"annotations": map[string]string{"kubernetes.io/description": "The signature of " + release.Name()},
			},
			"binaryData": map[string][]byte{name + "-1": release.Signature},
		})
	}
	return objects
}

// UpdateServiceName returns that of the UpdateService.
// In oc-mirror's layout it replaces oc-mirror's, whose address clusters know.
func UpdateServiceName(layout mirror.Layout) string {
	if layout == mirror.LayoutOCMirror {
		return "update-service-oc-mirror"
	}
	return "mirror" // short, since it becomes part of a host name
}

// updateServices returns the UpdateService for the repository of the newest release, if the lock has a graph image.
func updateServices(lock *resolve.Lock, nodes mirror.Mapping) []map[string]any {
	graph, exists := lock.GraphImage()
	if !exists {
		return nil
	}
	// Another job may bring the releases.
	usual := []resolve.LockedRelease{{Image: ref.Ref{Repo: resolve.ReleaseRepo}, Release: &resolve.Release{}}}
	place := nodes.WithPaths(nodes.Layout.ReleasePaths(usual)).Repo(resolve.ReleaseRepo)
	for _, release := range lock.Releases() {
		place = nodes.Repo(release.Image.Repo)
	}
	return []map[string]any{{
		"apiVersion": "updateservice.operator.openshift.io/v1",
		"kind":       "UpdateService",
		"metadata":   map[string]any{"name": UpdateServiceName(nodes.Layout), "namespace": UpdateServiceNamespace},
		"spec": map[string]any{
			"replicas":       2,
			"releases":       place.String(),
			"graphDataImage": nodes.Repo(graph.Ref.Repo).At(graph.Ref.Digest).String(),
		},
	}}
}

// installSources has a rule for each repository, whatever the job's scope, since the agent installer accepts no other.
func installSources(releases []resolve.LockedRelease, nodes mirror.Mapping) ([]byte, error) {
	var images []resolve.Image
	seen := map[ref.Repo]bool{}
	for _, release := range releases {
		for _, image := range append([]ref.Ref{release.Image}, release.Needs...) {
			if !seen[image.Repo] {
				seen[image.Repo] = true
				images = append(images, resolve.Image{Ref: image})
			}
		}
	}
	change, err := icsp.Plan(images, icsp.Options{Mapping: nodes}, icsp.State{})
	if err != nil {
		return nil, err
	}
	return icsp.Merge(change.Added...).InstallConfig()
}

func releaseCommands(releases []resolve.LockedRelease, r *Result) []byte {
	text := bytes.NewBufferString(header + " Run one command at a time, in the folder that has " + LockFile + ".\n" +
		"# Before an update, the cluster needs the mirror rules and " + ReleaseSignaturesFile + ".\n")
	for i, release := range r.Releases {
		fmt.Fprintf(text, "\n## %s\n", releases[i].Name())
		if command := release.ExtractCommand("", r.Formats); command != "" {
			fmt.Fprintf(text, "# Get its installer:\n%s\n", command)
		}
		every := Release{From: releases[i].Graph.Updates}
		switch {
		case !release.HasGraph:
			fmt.Fprintln(text, "# Update to it. No update graph has said from which versions that is supported:")
		case len(every.From) == 0:
			fmt.Fprintln(text, "# The update graph has no update to it.")
			continue
		default:
			fmt.Fprintf(text, "# Update to it, only from %s:\n", every.Sources())
		}
		fmt.Fprintln(text, release.UpdateCommand())
	}
	return text.Bytes()
}
