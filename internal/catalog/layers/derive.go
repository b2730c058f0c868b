package layers

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// Change is what a derived image has that its base does not.
type Change struct {
	// Repo is where the derived image is.
	Repo ref.Repo
	// Add are layers to put on top.
	Add []Layer
	// Without, if set, leaves out the layers that hold nothing but that tree of the
	// base and its [Extraction.Drop] folders.
	Without *Tree
	// Configure may change the entrypoint, the command and the labels.
	Configure func(*v1.ImageConfig)
	// Why goes into the image's history.
	Why string
}

// Derive makes a changed image for each platform of i, and returns it by digest.
func (i *Image) Derive(ctx context.Context, change Change) (ref.Ref, error) {
	m, err := i.deriveRoot(ctx, change)
	if err != nil {
		return ref.Ref{}, err
	}
	i.store.bases.Set(m.Digest, i.Ref)
	return change.Repo.At(m.Digest), nil
}

func (i *Image) deriveRoot(ctx context.Context, change Change) (registry.Manifest, error) {
	if i.root.Children == nil {
		return i.derivePlatform(ctx, i.root, change)
	}
	children := i.platforms()
	var group errgroup.Group
	for n, child := range children {
		group.Go(func() error {
			m, err := i.store.readManifest(ctx, i.Ref.Repo.At(child.Digest))
			if err == nil {
				m, err = i.derivePlatform(ctx, m, change)
			}
			children[n] = v1.Descriptor{MediaType: m.MediaType, Digest: m.Digest, Size: m.Size, Platform: child.Platform}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return registry.Manifest{}, err
	}
	return i.store.putManifest(v1.Index{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: i.root.MediaType, Manifests: children,
	})
}

func (i *Image) derivePlatform(ctx context.Context, base registry.Manifest, change Change) (registry.Manifest, error) {
	var config v1.Image
	var fields map[string]json.RawMessage // all that we do not change stays as it is
	if err := i.readConfig(ctx, base, &config, &fields); err != nil {
		return base, err
	}
	layers := base.Blobs[1:]
	diffIDs := config.RootFS.DiffIDs
	if len(layers) != len(diffIDs) {
		return base, fmt.Errorf("manifest %s has %d layers, and its config %d", base.Digest, len(layers), len(diffIDs))
	}
	drop, err := i.droppableLayers(ctx, layers, change.Without)
	if err != nil {
		return base, err
	}
	manifest := v1.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: base.MediaType,
		Config: v1.Descriptor{MediaType: base.Blobs[0].MediaType},
	}
	layerType := v1.MediaTypeImageLayerGzip
	if base.MediaType == string(types.DockerManifestSchema2) {
		layerType = string(types.DockerLayer)
	} else {
		manifest.Annotations = map[string]string{v1.AnnotationBaseImageDigest: base.Digest.String()}
	}
	config.RootFS.DiffIDs = nil
	for n, layer := range layers {
		if !slices.Contains(drop, layer.Digest) {
			manifest.Layers = append(manifest.Layers, layer)
			config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, diffIDs[n])
			i.store.baseRepos.Set(layer.Digest, i.Ref.Repo)
		}
	}
	for _, layer := range change.Add {
		manifest.Layers = append(manifest.Layers, v1.Descriptor{
			MediaType: layerType, Digest: layer.digest, Size: layer.size,
		})
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, layer.diffID)
	}
	if change.Configure != nil {
		change.Configure(&config.Config)
	}
	config.History = change.history(config.History, layers, drop)
	if err := i.store.putConfig(&manifest.Config, fields, config); err != nil {
		return base, err
	}
	return i.store.putManifest(manifest)
}

// history keeps one step for each layer, as runtimes require.
// It returns nil if the history of the base did not have one step for each of its layers.
func (c Change) history(steps []v1.History, layers []v1.Descriptor, drop []digest.Digest) []v1.History {
	n := 0
	for i, step := range steps {
		if !step.EmptyLayer {
			steps[i].EmptyLayer = n < len(layers) && slices.Contains(drop, layers[n].Digest)
			n++
		}
	}
	if n != len(layers) {
		return nil
	}
	for range c.Add {
		steps = append(steps, v1.History{Created: new(time.Unix(0, 0).UTC()), CreatedBy: "pinmirror", Comment: c.Why})
	}
	return steps
}

// putConfig stores fields with what a change can touch taken from config, and completes its descriptor.
func (s *Store) putConfig(blob *v1.Descriptor, fields map[string]json.RawMessage, config v1.Image) error {
	all, settings := map[string]any{}, map[string]any{}
	var before map[string]json.RawMessage
	_ = json.Unmarshal(fields["config"], &before) // it may be absent
	for key, value := range fields {
		all[key] = value
	}
	for key, value := range before {
		settings[key] = value
	}
	settings["Entrypoint"] = config.Config.Entrypoint
	settings["Cmd"] = config.Config.Cmd
	settings["Labels"] = config.Config.Labels
	all["config"] = settings
	all["rootfs"] = config.RootFS
	all["history"] = config.History
	if len(config.History) == 0 {
		delete(all, "history") // Quay refuses a null one
	}
	data, err := json.Marshal(all)
	if err != nil {
		return err
	}
	file, err := s.SaveTemp(bytes.NewReader(data))
	if err != nil {
		return err
	}
	blob.Digest = digest.FromBytes(data)
	blob.Size = int64(len(data))
	s.blobs.Set(blob.Digest, file)
	return nil
}

func (s *Store) putManifest(value any) (registry.Manifest, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return registry.Manifest{}, err
	}
	m, err := registry.ParseManifest(data, "", "")
	if err == nil {
		s.manifests.Set(m.Digest, m)
		s.MarkDerived(ref.Ref{Digest: m.Digest})
	}
	return m, err
}
