package release

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/pinmirror/pinmirror/internal/catalog/layers"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// The files of a release image.
const (
	manifestsDir   = "release-manifests"
	referencesFile = "image-references"
	metadataFile   = "release-metadata"
	bootImagesFile = "0000_50_installer_coreos-bootimages.yaml"
)

// Limits that real release images are far below.
const (
	maxPayloadSize = 8 << 30
	maxFileSize    = 32 << 20
)

// payload is what a release image says of itself.
type payload struct {
	version, architecture string
	// previous are the versions from which it was built to be updated.
	previous   []string
	components []component
	// bootImages is the ConfigMap that lists the disk images of nodes.
	bootImages []byte
}

// component is an image that a release names.
type component struct {
	name  string
	image ref.Ref
}

// readPayload reads every platform of a release image, since nothing makes them name the same components.
func readPayload(ctx context.Context, store *layers.Store, image ref.Ref, only resolve.PlatformSet) (*payload, error) {
	instances, err := store.Instances(ctx, resolve.Image{Ref: image, Only: only}, nil)
	if err != nil {
		return nil, err
	}
	var all *payload
	for _, instance := range instances {
		p, err := readInstance(ctx, store, instance)
		if err != nil {
			return nil, err
		}
		if all == nil {
			all = p
			continue
		}
		all.architecture = resolve.MultiArchitecture
		for _, c := range p.components {
			if !slices.Contains(all.components, c) {
				all.components = append(all.components, c)
			}
		}
	}
	if only != "" && instances[0] != image.ByDigest() {
		all.architecture = resolve.MultiArchitecture
	}
	return all, nil
}

func readInstance(ctx context.Context, store *layers.Store, instance ref.Ref) (*payload, error) {
	image, err := store.Open(ctx, instance)
	if err != nil {
		return nil, err
	}
	// oc puts all manifests in the last layer. Another builder may have added one since.
	for _, topOnly := range []bool{true, false} {
		tree, err := image.Extract(ctx, layers.Extraction{Dir: manifestsDir, Limit: maxPayloadSize, TopOnly: topOnly})
		if err != nil {
			return nil, err
		}
		files, err := readFiles(tree, referencesFile, metadataFile, bootImagesFile)
		tree.Remove()
		if err != nil {
			return nil, err
		}
		if files[referencesFile] != nil {
			return parsePayload(files, image.Architecture)
		}
	}
	return nil, fmt.Errorf("it is not a release image: it has no /%s/%s", manifestsDir, referencesFile)
}

func readFiles(tree *layers.Tree, names ...string) (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, name := range names {
		path := tree.Files[name]
		if path == "" {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.Size() > maxFileSize {
			return nil, fmt.Errorf("its %s is larger than the limit of %d MiB", name, maxFileSize>>20)
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files[name] = data
	}
	return files, nil
}

func parsePayload(files map[string][]byte, architecture string) (*payload, error) {
	var stream struct {
		Metadata struct{ Name string }
		Spec     struct {
			Tags []struct {
				Name string
				From struct{ Name string }
			}
		}
	}
	if err := yaml.Unmarshal(files[referencesFile], &stream); err != nil {
		return nil, fmt.Errorf("reading its %s: %w", referencesFile, err)
	}
	var metadata struct {
		Version  string
		Previous []string
		Metadata map[string]any
	}
	if err := yaml.Unmarshal(files[metadataFile], &metadata); err != nil {
		return nil, fmt.Errorf("reading its %s: %w", metadataFile, err)
	}
	p := &payload{
		version:      cmp.Or(metadata.Version, stream.Metadata.Name),
		architecture: cmp.Or(architecture, DefaultArchitecture),
		previous:     metadata.Previous,
		bootImages:   files[bootImagesFile],
	}
	if metadata.Metadata["release.openshift.io/architecture"] == resolve.MultiArchitecture {
		p.architecture = resolve.MultiArchitecture
	}
	for _, tag := range stream.Spec.Tags {
		image, err := ref.Parse(tag.From.Name)
		if err != nil {
			return nil, fmt.Errorf("its component %.100q: %w", tag.Name, err)
		}
		p.components = append(p.components, component{tag.Name, image})
	}
	if len(p.components) == 0 {
		return nil, fmt.Errorf("its %s names no image", referencesFile)
	}
	return p, cmp.Or(resolve.ValidateReleaseWord(p.version), resolve.ValidateReleaseWord(p.architecture))
}

// bootStream lists the disk images of one version of CoreOS.
type bootStream struct {
	Architectures map[string]struct {
		Images struct {
			KubeVirt struct {
				DigestRef string `json:"digest-ref"`
			}
		}
	}
}

// kubeVirtDisks returns the images from which KubeVirt boots nodes of some architectures, or of any if none is given.
func (p *payload) kubeVirtDisks(architectures []string) ([]component, error) {
	streams, err := p.bootStreams()
	if err != nil {
		return nil, fmt.Errorf("reading its %s: %w", bootImagesFile, err)
	}
	var disks []component
	for _, stream := range streams {
		for _, machine := range slices.Sorted(maps.Keys(stream.Architectures)) {
			text := stream.Architectures[machine].Images.KubeVirt.DigestRef
			isWanted := func(name string) bool { return resolve.MachineArchitecture(name) == machine }
			if text == "" || len(architectures) > 0 && !slices.ContainsFunc(architectures, isWanted) {
				continue
			}
			image, err := ref.Parse(text)
			if err != nil {
				return nil, fmt.Errorf("its disk image for KubeVirt: %w", err)
			}
			disks = append(disks, component{"kube-virt-container", image})
		}
	}
	if len(disks) == 0 {
		return nil, errors.New("it names no disk image for KubeVirt on this architecture")
	}
	return disks, nil
}

// bootStreams returns the default stream, and those that newer installers add for each version of RHEL.
func (p *payload) bootStreams() ([]bootStream, error) {
	var configMap struct {
		Data struct{ Stream, Streams string }
	}
	if err := yaml.Unmarshal(p.bootImages, &configMap); err != nil {
		return nil, err
	}
	var standard bootStream
	var named map[string]bootStream
	err := errors.Join(
		json.Unmarshal([]byte(cmp.Or(configMap.Data.Stream, "{}")), &standard),
		json.Unmarshal([]byte(cmp.Or(configMap.Data.Streams, "{}")), &named))
	streams := []bootStream{standard}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		streams = append(streams, named[name])
	}
	return streams, err
}
