package catalog

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/catalog/fbc"
	"github.com/pinmirror/pinmirror/internal/catalog/layers"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// buildImage puts a part's files on its own catalog's image, or on one with opm.
func (j *Job) buildImage(ctx context.Context, p *Part) (_ ref.Ref, err error) {
	base := p.source.image
	dir := "/configs"
	change := layers.Change{Repo: p.Repo(), Why: "the mirrored part of the catalog"}
	if base != nil && serves(base.Config) {
		dir = base.Config.Labels[configsLabel]
		change.Without = p.source.tree
		change.Configure = func(c *v1.ImageConfig) { c.Entrypoint, c.Cmd = withoutCache(c.Entrypoint), withoutCache(c.Cmd) }
	} else {
		if base, err = openImage(ctx, j.Store, j.Base); err != nil {
			err = fmt.Errorf("reading the image with opm, %s: %w", j.Base, err)
			return ref.Ref{}, advice.Attach(err, advice.CatalogBase.To("use another base image", ""))
		}
		change.Configure = func(c *v1.ImageConfig) { serve(c, dir) }
	}
	// The old catalog is hidden in two ways.
	// Some unpackers know only whiteouts, and OLM v1 reads only what is within the folder.
	cleared, err := j.Store.NewLayer(func(w *layers.Writer) error {
		errs := []error{w.Temp(), w.Delete(dir)}
		for _, cache := range cacheDirs(base.Config) {
			errs = append(errs, w.Delete(cache))
		}
		return errors.Join(errs...)
	})
	if err != nil {
		return ref.Ref{}, err
	}
	configs, err := j.Store.NewLayer(func(w *layers.Writer) error {
		if err := w.Empty(dir); err != nil {
			return err
		}
		return p.Files(func(b *fbc.Bundle) ([]byte, error) { return p.prepared[b].json() },
			func(name string, data []byte) error { return w.File(dir+"/"+name, data) })
	})
	if err != nil {
		return ref.Ref{}, err
	}
	change.Add = []layers.Layer{cleared, configs}
	return base.Derive(ctx, change)
}

func command(c v1.ImageConfig) string { return strings.Join(slices.Concat(c.Entrypoint, c.Cmd), " ") }

// serves reports whether an image's command is seen to be opm serve. Any other may be the shell
// of a base image in a catalog for extractContent, or a script that insists on the old cache.
func serves(c v1.ImageConfig) bool { return slices.Contains(strings.Fields(command(c)), "serve") }

// serve makes an image with opm a catalog.
func serve(c *v1.ImageConfig, dir string) {
	if len(c.Entrypoint) == 0 {
		c.Entrypoint = []string{"/bin/opm"}
	}
	if c.Labels == nil {
		c.Labels = map[string]string{}
	}
	c.Cmd = []string{"serve", dir}
	c.Labels[configsLabel] = dir
}

// cacheFlag matches opm's flags for a cache that was made with the image. With them, opm refuses to serve other files.
var cacheFlag = regexp.MustCompile(`\s*--cache-(?:dir[=\s]+["']?([^\s"';]+)["']?|enforce-integrity(?:=\w+)?)`)

// cacheDirs returns the folders that the command names as its cache.
func cacheDirs(c v1.ImageConfig) (dirs []string) {
	for _, match := range cacheFlag.FindAllStringSubmatch(command(c), -1) {
		if dir := layers.Clean(match[1]); dir != "" && dir != "tmp" {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// withoutCache drops those flags from arguments, or from a shell's command among them.
func withoutCache(args []string) (kept []string) {
	for i := 0; i < len(args); i++ {
		if args[i] == "--cache-dir" {
			i++
		} else if rest := cacheFlag.ReplaceAllString(args[i], ""); rest != "" || args[i] == "" {
			kept = append(kept, rest)
		}
	}
	return kept
}
