package kustomize_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/pin"
)

// With a context that has ended, a proof fails if it builds.
func TestProofBuildsAgainOnlyForItsOwnChanges(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, base(files{"base/kustomization.yaml": overlay("pod.yaml", "{name: ~/web, newTag: v2}")}, "~/web:v1", "~/db:v1"))
	write(t, files{"other.yaml": pod("~/other:v1")})
	found := pinCase{}.load(t)
	plan, err := pin.Prepare(t.Context(), &found.Found, source{}, pin.Options{})
	if err != nil || len(plan.Changes) != 3 {
		t.Fatal(plan, err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for dropped, builds := range map[string]bool{"other.yaml": false, "pod.yaml": true} {
		isDropped := func(c document.Change) bool { return strings.HasSuffix(c.Name, dropped) }
		problems := found.Proofs[0](ended, slices.DeleteFunc(slices.Clone(plan.Changes), isDropped), plan.Pins)
		if builds != (len(problems) > 0) {
			t.Errorf("without the change of %s, the proof says %v", dropped, problems)
		}
	}
}

// Each of these reads an image after the entries, or gives them more places, so the library must apply them all.
func TestEntriesThatAreNotTheLastStep(t *testing.T) {
	entries := overlay("pod.yaml, app.yaml", "{name: unused, newTag: v9}", "{name: ~/web, newTag: v2}")
	app := "apiVersion: example.com/v1\nkind: App\nmetadata: {name: a}\nspec: {image: ~/web:v1}\n"
	runCases(t, []pinCase{{
		name: "configurations",
		files: files{
			"pod.yaml": pod("~/db:v1"), "app.yaml": app, "places.yaml": "images: [{kind: App, path: spec/image}]\n",
			"kustomization.yaml": entries + "configurations: [places.yaml]\n",
		},
		images: "db:v1 web:v2",
	}, {
		name: "replacements",
		files: files{
			"pod.yaml": pod("~/web:v1"), "app.yaml": app,
			"kustomization.yaml": entries + "replacements:\n- source: {kind: Pod, fieldPath: spec.containers.0.image}\n" +
				"  targets: [{select: {kind: App}, fieldPaths: [spec.image]}]\n",
		},
		images: "web:v2",
	}})
}

func BenchmarkPinOverlay(b *testing.B) {
	for _, count := range []int{30, 300} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			var pods, entries []string
			for i := range count {
				pods = append(pods, strings.Replace(pod(fmt.Sprintf("~/app%d:v1", i)), "name: p", fmt.Sprint("name: p", i), 1))
				entries = append(entries, fmt.Sprintf("{name: ~/app%d, newTag: v2}", i))
			}
			b.Chdir(b.TempDir())
			write(b, files{"pods.yaml": strings.Join(pods, "---\n"), "kustomization.yaml": overlay("pods.yaml", entries...)})
			for b.Loop() {
				plan, err := pin.Prepare(b.Context(), &pinCase{}.load(b).Found, source{}, pin.Options{})
				if err != nil || len(plan.Pins) != count {
					b.Fatal(plan, err)
				}
			}
		})
	}
}
