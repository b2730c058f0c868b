package outdir

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/pinmirror/pinmirror/internal/signing"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

const (
	// LookasideDir is the subfolder with the lookaside signatures, laid out as a server or a node has them.
	LookasideDir = "signatures"
	// DefaultLookaside is where podman and CRI-O look if nothing says otherwise.
	DefaultLookaside = "file:///var/lib/containers/sigstore"
)

// LookasideURL returns where nodes read the files of [LookasideDir].
func (o Options) LookasideURL() string { return cmp.Or(o.Lookaside, DefaultLookaside) }

// WriteLookaside writes the signatures in an attachment for a manifest, which is named as nodes pull it.
// There may be very many, so none is synced. A later run writes a damaged one again.
func WriteLookaside(dir string, subject ref.Ref, attachment registry.Manifest) (changed bool, err error) {
	signatures, err := signing.UnpackLookaside(attachment)
	if err != nil {
		return false, err
	}
	folder := filepath.Join(dir, LookasideDir, filepath.FromSlash(signing.LookasidePath(subject)))
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return false, fmt.Errorf("writing its signatures: %w", err)
	}
	for i, signature := range signatures {
		file := filepath.Join(folder, signing.LookasideFile(i))
		if old, err := os.ReadFile(file); err == nil && bytes.Equal(old, signature) {
			continue
		}
		if err := os.WriteFile(file, signature, 0o644); err != nil {
			return false, fmt.Errorf("writing its signatures: %w", err)
		}
		changed = true
	}
	return changed, nil
}

// planLookaside adds the images with lookaside signatures to [SignaturesFile], which a format may have begun.
func (f *folder) planLookaside(r *Result, options Options, images []resolve.Image) error {
	file := struct {
		Docker map[string]map[string]any `json:"docker"`
	}{map[string]map[string]any{}}
	if err := yaml.Unmarshal(r.files[SignaturesFile], &file); err != nil {
		return err
	}
	for _, image := range images {
		if f.lock.DetailsOf(image.Ref).Lookaside {
			scope := lookasideScope(options.NodeMapping(), image.Ref.Repo)
			file.Docker[scope] = map[string]any{"lookaside": options.LookasideURL(), "use-sigstore-attachments": true}
			r.hasLookaside = true
		}
	}
	if !r.hasLookaside {
		return nil
	}
	data, err := yaml.Marshal(file)
	r.files[SignaturesFile] = append([]byte(header+" Each run writes it anew.\n"), data...)
	return err
}

// lookasideScope covers all of a source's registry where the layout keeps that apart, so that the file rarely changes.
// It covers no more, since a node fails each pull in the scope while the server is down.
func lookasideScope(nodes mirror.Mapping, source ref.Repo) string {
	place := nodes.Repo(source)
	if nodes.Layout == mirror.LayoutHost && place == nodes.WithPaths(nil).Repo(source) {
		return strings.TrimSuffix(place.String(), "/"+source.Path)
	}
	return place.String()
}
