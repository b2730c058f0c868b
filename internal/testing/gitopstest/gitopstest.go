// Package gitopstest runs table tests on the readers for Argo CD, Flux and k3s.
package gitopstest

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/pinmirror/pinmirror/internal/input"
	"github.com/pinmirror/pinmirror/internal/input/gitops"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// Case is a folder of inputs, and what is found in it. The chart web 1.0.0 is there as a local copy.
// It renders the image r.io/NAMESPACE/RELEASE:TAG, where TAG is the value of tag, and v1 by default.
type Case struct {
	Files map[string]string
	// Want has each image, and "unread NAME" for what is not scanned, in sorted order.
	Want []string
	// Problem is a part of the failures and warnings. If it is empty, there must be none.
	Problem string
}

var webChart = map[string]string{
	"Chart.yaml":  "apiVersion: v2\nname: web\nversion: 1.0.0\n",
	"values.yaml": "tag: v1\n",
	"prod.yaml":   "tag: prod\n",
	"templates/pod.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  containers:\n" +
		"  - image: r.io/{{ .Release.Namespace }}/{{ .Release.Name }}:{{ .Values.tag }}\n",
}

// Run reads the inputs of each case with a new reader, and uses no network.
func Run(t *testing.T, newReader func(*gitops.Env) input.ObjectReader, cases map[string]Case) {
	web, err := chart.Load(Write(t, webChart))
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Chdir(Write(t, c.Files))
			index := new(input.Index)
			reader := newReader(&gitops.Env{Charts: &chart.Store{Copies: []*chart.Chart{web}}, Inputs: index})
			options := input.Options{Paths: []string{"."}, Index: index, ObjectReaders: []input.ObjectReader{reader}}
			c.check(t, input.Load(t.Context(), options).Found)
		})
	}
}

func (c Case) check(t *testing.T, found scan.Found) {
	var got []string
	for _, site := range found.Sites {
		if site.IsUnread() {
			got = append(got, "unread "+site.Text)
		} else if !site.IsSkipped() && !site.Kind.IsFetched() {
			got = append(got, site.Image())
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, c.Want) {
		t.Errorf("found %q, want %q", got, c.Want)
	}
	if !strings.Contains(fmt.Sprint(found.Problems), c.Problem) || c.Problem == "" && len(found.Problems) > 0 {
		t.Errorf("the problems are %v, want %q", found.Problems, c.Problem)
	}
}

// Write returns a new temporary folder with files in it.
func Write(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}
