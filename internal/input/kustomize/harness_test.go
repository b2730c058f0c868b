package kustomize_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/pinmirror/pinmirror/internal/check"
	"github.com/pinmirror/pinmirror/internal/input"
	"github.com/pinmirror/pinmirror/internal/input/gitops"
	"github.com/pinmirror/pinmirror/internal/input/gitops/argo"
	fluxcd "github.com/pinmirror/pinmirror/internal/input/gitops/flux"
	"github.com/pinmirror/pinmirror/internal/input/gitops/k3s"
	"github.com/pinmirror/pinmirror/internal/input/helm"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/pin"
	"github.com/pinmirror/pinmirror/mirror/mapping"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// In the tests' text, ~/web is a repository, and <web:v1> is the digest of its tag.
const host = "registry.example.com/o"

var digestOfTag = regexp.MustCompile(`<([\w/-]+:[\w.-]+)>`)

func expand(text string) string {
	text = digestOfTag.ReplaceAllStringFunc(text, func(tag string) string {
		return digest.FromString(host + "/" + strings.Trim(tag, "<>")).String()
	})
	return strings.ReplaceAll(text, "~/", host+"/")
}

// source has every tag but "missing".
type source struct{}

func (source) Digest(_ context.Context, tag ref.Ref) (digest.Digest, error) {
	if tag.Tag == "missing" {
		return "", registry.ErrNotFound
	}
	return digest.FromString(tag.String()), nil
}

type files map[string]string

// pinCase is a repository, and what pinning it must give.
type pinCase struct {
	name   string
	files  files
	args   []string // the default is the whole repository
	skip   []string
	update bool
	// relocation, if it is set, has all references relocated.
	relocation *mapping.Relocation

	// finding is part of what check says before the pin.
	finding string
	// failure is part of why it cannot be pinned, and of what check still says. With none, check must pass after the pin.
	failure string
	// images are all that are then listed, each of which must have the digest of its own tag.
	images string
	// builds are the images that the library then builds from some folders.
	builds map[string]string
	// holds is part of the text of some files.
	holds files
}

func runCases(t *testing.T, cases []pinCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			write(t, c.files)
			write(t, files{".git/config": "[remote \"origin\"]\nurl = https://git.example.com/team/ops.git"})
			if before := c.check(t); !strings.Contains(before, expand(c.finding)) {
				t.Errorf("before the pin, check says %q, want %q", before, c.finding)
			}
			failures := c.pin(t)
			after := c.check(t)
			if c.failure == "" && failures+after != "" {
				t.Fatalf("pin says %q, and check %q", failures, after)
			}
			if c.failure != "" && (after == "" || !strings.Contains(failures+after, expand(c.failure))) {
				t.Errorf("pin says %q, and check %q, want %q", failures, after, c.failure)
			}
			c.verify(t)
		})
	}
}

func write(t testing.TB, all files) {
	for name, text := range all {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(expand(text)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func (c pinCase) load(t testing.TB) *input.Result {
	index, store := new(input.Index), new(chart.Store)
	env := &gitops.Env{Charts: store, Inputs: index}
	options := input.Options{
		Paths: c.args, Index: index, Relocation: c.relocation, PathReaders: []input.PathReader{&helm.Reader{Store: store}},
		ObjectReaders: []input.ObjectReader{&argo.Reader{Env: env}, fluxcd.Reader{Env: env}, k3s.Reader{Env: env}},
	}
	if options.Skip = c.skip; c.args == nil {
		options.Paths = []string{"."}
	}
	return input.Load(t.Context(), options)
}

func (c pinCase) check(t *testing.T) (failures string) {
	for _, finding := range check.Inputs(&c.load(t).Found, check.Cluster{}, nil) {
		if !finding.Warning {
			failures += finding.Error() + " [" + string(finding.Code) + "]" + "\n"
		}
	}
	return failures
}

// pin writes what can be pinned, and returns the failures.
func (c pinCase) pin(t *testing.T) string {
	found := c.load(t)
	options := pin.Options{Update: c.update}
	if c.relocation != nil {
		options.Relocate = pin.Relocate{Scope: pin.All, Relocation: c.relocation}
	}
	plan, err := pin.Prepare(t.Context(), &found.Found, source{}, options)
	if err != nil {
		t.Fatal(err)
	}
	if err := plan.Write(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := plan.Problems.Err(); err != nil {
		return err.Error()
	}
	return ""
}

func (c pinCase) verify(t *testing.T) {
	var listed []string
	for _, site := range c.load(t).Sites {
		if !site.IsSkipped() && site.Ref.Pinned() && c.images != "" {
			listed = append(listed, site.Ref.Repo.String()+"@"+site.Ref.Digest.String())
		}
	}
	sameImages(t, "the inputs", listed, c.images)
	for dir, want := range c.builds {
		sameImages(t, dir, builtImages(t, dir), want)
	}
	for name, want := range c.holds {
		if data, _ := os.ReadFile(name); !strings.Contains(string(data), expand(want)) {
			t.Errorf("%s lacks %q:\n%s", name, want, data)
		}
	}
}

// sameImages compares name@digest with a list of tags.
func sameImages(t *testing.T, where string, got []string, tags string) {
	var want []string
	for tag := range strings.FieldsSeq(tags) {
		name, _, _ := strings.Cut(tag, ":")
		want = append(want, expand("~/"+name+"@<"+tag+">"))
	}
	slices.Sort(got)
	slices.Sort(want)
	if got = slices.Compact(got); !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %s", where, got, tags)
	}
}

var builtImage = regexp.MustCompile(`image: ([^:@\s]+)(?::[\w.-]+)?(@\S+)?`)

func builtImages(t *testing.T, dir string) (images []string) {
	for _, match := range builtImage.FindAllStringSubmatch(build(t, dir), -1) {
		images = append(images, match[1]+match[2])
	}
	return images
}

func build(t *testing.T, dir string) string {
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		t.Fatal(err)
	}
	text, err := resources.AsYaml()
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func pod(images ...string) string {
	text := "apiVersion: v1\nkind: Pod\nmetadata:\n  name: p\nspec:\n  containers:\n"
	for i, image := range images {
		text += fmt.Sprintf("  - name: c%d\n    image: %s\n", i, image)
	}
	return text
}

// base returns a kustomization of one pod, in the folder of that name, along with other files.
func base(others files, images ...string) files {
	all := files{"base/pod.yaml": pod(images...), "base/kustomization.yaml": "resources: [pod.yaml]\n"}
	for name, text := range others {
		all[name] = text
	}
	return all
}

func overlay(of string, entries ...string) string {
	return "resources: [" + of + "]\nimages:\n- " + strings.Join(entries, "\n- ") + "\n"
}

// application returns one with more fields of its source, each on a line.
func application(path string, fields ...string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: a}\nspec:\n  source:\n" +
		"    repoURL: https://git.example.com/team/ops.git\n    path: " + path + "\n    " + strings.Join(fields, "\n    ") + "\n"
}

// flux returns a Kustomization with more fields of its spec, each on a line.
func flux(name, path string, fields ...string) string {
	return "---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: " + name + "}\nspec:\n" +
		"  sourceRef: {kind: GitRepository, name: flux-system}\n  path: " + path + "\n  " + strings.Join(fields, "\n  ") + "\n"
}

func configMap(name, data string) string {
	return "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata: " + data + "\n"
}
