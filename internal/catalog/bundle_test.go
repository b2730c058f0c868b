package catalog

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/catalog/fbc"
	"github.com/pinmirror/pinmirror/internal/catalog/layers"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/internal/testing/catalogtest"
	"github.com/pinmirror/pinmirror/internal/testing/registrytest"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// scanBundle returns the failures of a bundle whose image has these labels, and these files beside its CSV.
func scanBundle(t *testing.T, labels map[string]string, files map[string][]byte) error {
	source := registrytest.Start(registrytest.Quirks{PlainHTTP: true})
	defer source.Close()
	client, err := registry.New(registry.Options{PlainHTTP: []string{source.Host}})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	b := catalogtest.Bundle{Package: "a", Version: "1.0.0", Manager: source.Host + "/a:1"}
	files["manifests/csv.json"] = []byte(catalogtest.JSON(b.CSV()))
	image := source.Put("bundle", "1", registrytest.NewImage("amd64", v1.ImageConfig{Labels: labels}, registrytest.FilesLayer(files)))
	path := filepath.Join(t.TempDir(), "catalog.json")
	if err := os.WriteFile(path, catalogtest.Stream(append(catalogtest.Package("a", b.Version), b.Entry(image.ByDigest().String()))...), 0o600); err != nil {
		t.Fatal(err)
	}
	job := &Job{Store: layers.NewStore(client), Scanner: &scan.Scanner{}}
	defer job.Store.Close()
	order := Order{Requests: []*Request{{Catalog: path, Filter: fbc.Filter{Wants: []fbc.Want{{Package: "a"}}}}}}
	if err := job.Choose(t.Context(), order, History{}).Err(); err != nil {
		t.Fatal(err)
	}
	return job.Scan(t.Context())[0].Problems.Err()
}

func TestABundleIsReadAsOLMReadsIt(t *testing.T) {
	noYAML := []byte("Use it: so: [\x00")
	wrongLabel := map[string]string{"operators.operatorframework.io.bundle.manifests.v1": "bundle/manifests/"}
	if err := scanBundle(t, wrongLabel, map[string][]byte{"manifests/README.md": noYAML, "manifests/._csv.json": noYAML}); err != nil {
		t.Errorf("with stray files and a wrong label: %v", err)
	}
	if err := scanBundle(t, nil, map[string][]byte{"manifests/role.YML": noYAML}); err == nil || !strings.Contains(err.Error(), "role.YML") {
		t.Errorf("with a manifest that can't be read: %v", err)
	}
}

func TestAnInterruptedJobReadsAndBuildsNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	job := &Job{Parts: []*Part{{Selection: &fbc.Selection{Source: "index"}}}}
	if b := job.read(ctx, job.Parts[0], &fbc.Bundle{Name: "a"}); b.entry != nil || b.listed.Problems.Err() == nil {
		t.Errorf("it read %+v", b)
	}
	if built, problems := job.Build(ctx, nil); built != nil || len(problems) != 1 || !strings.Contains(problems[0].Cause, "canceled") {
		t.Errorf("it built %v, with %v", built, problems)
	}
}
