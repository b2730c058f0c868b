package helm

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/scan"
)

func TestTwinsShareASearchWhereItsResultHolds(t *testing.T) {
	const image = `"{{ .Values.image.repository }}:{{ .Values.image.tag }}` +
		`{{ if and .Values.image.digest (ne .Release.Namespace "odd") }}@{{ .Values.image.digest }}{{ end }}"`
	newInstall(t, files{
		"demo/values.yaml":        "image:\n  repository: r.io/app\n  tag: v1\n  digest: ''\n",
		"demo/templates/pod.yaml": pod("{{ .Release.Namespace }}", image),
	})
	c, err := chart.Load("demo")
	if err != nil {
		t.Fatal(err)
	}
	var twins Twins
	for i, want := range []struct {
		namespace, carrier string
		searches           bool
	}{{"first", "digest: sha256:", true}, {"second", "digest: sha256:", false}, {"odd", "tag: v1@sha256:", true}} {
		settings := Settings{PinsFile: fmt.Sprint(i, ".yaml")}
		settings.Namespace = want.namespace
		options, err := settings.Load()
		if err != nil {
			t.Fatal(err)
		}
		found := twins.Scan(t.Context(), new(scan.Scanner), c, options)
		site := found.Sites[0]
		pins := []scan.Pin{{Site: site, Digest: digestOf(site)}}
		edits, problems := site.Pinner.Pin(t.Context(), pins)
		changes, err := document.Apply(edits...)
		if err = cmp.Or(problems.Err(), err, found.Proofs[0](t.Context(), changes, pins).Err()); err != nil {
			t.Fatalf("%s: %v", want.namespace, err)
		}
		if values := string(changes[0].After); !strings.Contains(values, want.carrier) {
			t.Errorf("%s gets\n%s", want.namespace, values)
		}
		if renders := site.Pinner.(*Release).Renders; (renders > 1) != want.searches {
			t.Errorf("%s has %d renders before its proof", want.namespace, renders)
		}
	}
}
