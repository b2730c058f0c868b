//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	"sigs.k8s.io/yaml"

	"github.com/pinmirror/pinmirror/internal/testing/releasetest"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// publisher makes releases with oc, and offers them as Red Hat does.
type publisher struct {
	*releasetest.Service
	w      *World
	source *Registry
}

func newPublisher(w *World, source *Registry) *publisher {
	p := &publisher{releasetest.StartService(w.T), w, source}
	w.T.Cleanup(p.Close)
	w.Env = append(w.Env,
		"UPDATE_URL_OVERRIDE="+p.UpdateURL(),
		"OCP_SIGNATURE_URL="+p.SignatureURL(),
		"OCP_SIGNATURE_VERIFICATION_PK="+w.WriteFile("release-key.asc", string(p.Key.PublicKey)))
	return p
}

// component pushes an image with some files, as an index if multi is set.
func (p *publisher) component(name string, multi bool, labels map[string]string, files map[string]string) string {
	contents := map[string][]byte{}
	for path, text := range files {
		contents[path] = []byte(text)
	}
	image, err := crane.Image(contents)
	p.w.Must(err)
	config, err := image.ConfigFile()
	p.w.Must(err)
	config.OS = "linux"
	config.Config.Labels = labels
	var pushed remote.Taggable
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, config.Architecture = range []string{"arm64", "amd64"} {
		platform, err := mutate.ConfigFile(image, config.DeepCopy())
		p.w.Must(err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: platform, Descriptor: v1.Descriptor{Platform: config.Platform()},
		})
		pushed = platform
	}
	if multi {
		pushed = index
	}
	tag := ref.MustParse(p.source.Host + "/" + releasetest.ComponentPath + ":" + name)
	p.w.Must(remote.Push(p.source.reference(tag), pushed, p.source.remote...))
	return name + "=" + p.pinned(tag).String()
}

func (p *publisher) pinned(tag ref.Ref) ref.Ref {
	descriptor, err := remote.Head(p.source.reference(tag), p.source.remote...)
	p.w.Must(err)
	return tag.Repo.At(digest.Digest(descriptor.Digest.String()))
}

// release makes one whose own manifests trust the publisher's key.
func (p *publisher) release(version, architecture string) ref.Ref {
	multi := architecture == "multi"
	trust, err := yaml.Marshal(map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap",
		"metadata": map[string]any{
			"name": "release-verification", "namespace": "openshift-config-managed",
			"annotations": map[string]string{"release.openshift.io/verification-config-map": ""},
		},
		"data": map[string]string{"verifier-public-key-test": string(p.Key.PublicKey), "store-test": p.SignatureURL()},
	})
	p.w.Must(err)
	operator := map[string]string{"io.openshift.release.operator": "true"}
	tag := ref.MustParse(p.source.Host + "/" + releasetest.ReleasePath + ":" + version + "-" + architecture)
	args := []string{
		"adm", "release", "new", "--name", version, "--to-image", tag.String(), "--include", "installer,cluster-update-keys",
		p.component("cluster-version-operator", multi, nil, map[string]string{"usr/bin/cluster-version-operator": "shared"}),
		p.component("installer", multi, nil, map[string]string{"usr/bin/openshift-install": "installs " + version}),
		p.component("cluster-update-keys", multi, operator, map[string]string{"manifests/keys.yaml": string(trust)}),
	}
	if multi {
		args = append(args, "--keep-manifest-list")
	}
	p.w.Run("oc", args...)
	image := p.pinned(tag)
	p.Add(version, architecture, image)
	return image
}

// extractInstaller runs the command that the folder gives for the newest release.
func (w *World) extractInstaller(version string) {
	w.T.Helper()
	commands := w.ReadFile("pinmirror-out/releases/commands.txt")
	command, _, _ := strings.Cut(commands[strings.LastIndex(commands, "oc adm release extract"):], "\n")
	w.Run("sh", "-c", "cd pinmirror-out && "+command)
	if got := w.ReadFile("pinmirror-out/openshift-install"); got != "installs "+version {
		w.T.Errorf("the installer is %q", got)
	}
}

func TestReleasesThatOCMadeCrossTheGap(t *testing.T) {
	t.Parallel()
	for _, architecture := range []string{"amd64", "multi"} {
		t.Run(architecture, func(t *testing.T) {
			t.Parallel()
			w := NewWorld(t)
			source, target := w.StartRegistry(Distribution2), w.StartRegistry(Distribution3)
			p := newPublisher(w, source)
			old, newest := p.release("4.18.1", architecture), p.release("4.18.2", architecture)
			p.SetChannel("stable-4.18", architecture, "4.18.1>4.18.2")
			w.Run("pinmirror", "save", "--release", "stable-4.18@4.18.1..", "--release-arch", architecture, "--to", "disk")
			source.Stop()
			p.Close()

			w.Run("pinmirror", "load", "disk", "--to", target.To)
			for version, image := range map[string]ref.Ref{"4.18.1": old, "4.18.2": newest} {
				info := w.Run("oc", "adm", "release", "info", "--idms-file", "pinmirror-out/idms.yaml", image.String())
				if !strings.Contains(info, version) {
					t.Errorf("oc does not show %s:\n%s", version, info)
				}
			}
			w.extractInstaller("4.18.2")

			w.Must(w.Node("pinmirror-out/idms.yaml").Skopeo(old))
		})
	}
}

func TestAPrunedReleaseLeavesTheOtherWhole(t *testing.T) {
	t.Parallel()
	w := NewWorld(t)
	source, target := w.StartRegistry(Distribution2), w.StartRegistry(Distribution2)
	p := newPublisher(w, source)
	old := p.release("4.18.1", "amd64")
	p.release("4.18.2", "amd64")
	p.SetChannel("stable-4.18", "amd64", "4.18.1>4.18.2")
	w.Run("pinmirror", "mirror", "--release", "stable-4.18", "--release-all", "--to", target.To, "--layout", "oc-mirror")
	w.Run("pinmirror", "mirror", "--release", "stable-4.18", "--to", target.To, "--prune")
	source.Stop()
	w.Run("pinmirror", "prune", target.To, "--confirm")
	target.CollectGarbage()

	if w.Node("pinmirror-out/idms.yaml").Skopeo(old) == nil {
		t.Error("the old release is still there")
	}
	w.Run("pinmirror", "verify", "pinmirror-out/pinmirror.lock", "--to", target.To, "--deep")
	w.Run("oc", "adm", "release", "info", target.To+"/openshift/release-images:4.18.2-x86_64")
	w.extractInstaller("4.18.2")
}

// oc verifies a release with the code of the cluster-version operator, and then writes the ConfigMap.
func TestTheSignatureIsTheOneThatOCWrites(t *testing.T) {
	t.Parallel()
	w := NewWorld(t)
	source, target := w.StartRegistry(Distribution2), w.StartRegistry(Distribution2)
	p := newPublisher(w, source)
	image := p.release("4.18.1", "amd64")
	p.SetSignature(image.Digest, 1, p.Key.Sign(t, "release", digest.FromString("another")))
	p.SetSignature(image.Digest, 2, p.Key.Sign(t, "release", image.Digest))
	w.Run("pinmirror", "mirror", "--release", image.String(), "--to", target.To)
	w.Run("oc", "adm", "release", "mirror", image.String(), "--to", target.Host+"/oc",
		"--release-image-signature-to-dir", "oc")

	var ours, theirs struct {
		Metadata struct {
			Name, Namespace string
			Labels          map[string]string
		}
		BinaryData map[string][]byte
	}
	w.Must(yaml.Unmarshal([]byte(w.ReadFile("pinmirror-out/release-signatures.yaml")), &ours))
	w.Must(yaml.Unmarshal([]byte(w.Run("sh", "-c", "cat oc/signature-*")), &theirs))
	if len(theirs.BinaryData) != 1 || !reflect.DeepEqual(ours, theirs) {
		t.Errorf("we write %+v, and oc %+v", ours, theirs)
	}
}

func TestAServedArchiveInstallsAndOffersUpdates(t *testing.T) {
	t.Parallel()
	w := NewWorld(t)
	source := w.StartRegistry(Distribution2)
	p := newPublisher(w, source)
	image := p.release("4.18.2", "amd64")
	p.SetChannel("stable-4.18", "amd64", "4.18.1>4.18.2", "4.18.2>4.18.3")
	w.Run("pinmirror", "save", "--release", "4.18.2", "--to", "images.tar")
	source.Stop()

	archive, folder := w.FreeAddress(), w.FreeAddress()
	tls := []string{"--tls-cert", w.CA.CertFile, "--tls-key", w.CA.KeyFile}
	w.Start(w.Answers("https://"+archive), "pinmirror",
		append(tls, "serve", "images.tar", "--listen", archive, "--pull-from", archive)...)
	w.extractInstaller("4.18.2")
	w.Start(w.Answers("https://"+folder), "pinmirror", append(tls, "serve", "pinmirror-out", "--listen", folder)...)
	for _, host := range []string{archive, folder} {
		client := http.Client{Transport: w.CA.Transport}
		response, err := client.Get("https://" + host +
			"/api/upgrades_info/v1/graph?channel=stable-4.18&arch=amd64&version=4.18.1")
		w.Must(err)
		data, err := io.ReadAll(response.Body)
		w.Must(errors.Join(err, response.Body.Close()))
		var graph struct {
			Nodes []struct{ Version, Payload string }
			Edges [][2]int
		}
		w.Must(json.Unmarshal(data, &graph))
		if len(graph.Nodes) != 2 || len(graph.Edges) != 1 || graph.Nodes[graph.Edges[0][1]].Payload != image.String() {
			t.Errorf("%s offers %s", host, data)
		}
	}
}
