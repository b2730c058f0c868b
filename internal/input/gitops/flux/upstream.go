package flux

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/files/ignore"
	"github.com/pinmirror/pinmirror/internal/input/gitops"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/remote"
)

// bootstrapped is the name that flux bootstrap gives to the source of the repository itself.
const bootstrapped = "flux-system"

// repository returns the files of the source that a reference leads to, and whether that source is known.
// names are those by which the user can skip what is read there.
func (o object) repository(ctx context.Context, reference *document.Node, names ...string) (gitops.Git, bool) {
	spec := o.follow(reference).Get("spec")
	from := gitops.Upstream{Names: names}
	known := spec.Get("url").Text() != ""
	switch reference.Get("kind").Text() {
	case "GitRepository":
		from.Git = revisionOf(spec)
		from.Bootstrapped = reference.Get("name").Text() == bootstrapped
		known = known || from.Bootstrapped
	case "OCIRepository":
		from.Artifact = artifactOf(spec)
		from.Layer = remote.Layer(spec.Get("layerSelector", "mediaType").Text())
	default:
		known = false
	}
	git := o.Repository(ctx, o.Node, o.Place(), from)
	if !known {
		git.URL = reference.Get("name").Text() // a clone may have that name
	}
	return git, known
}

// revisionOf returns what the spec of a GitRepository selects, in source-controller's order.
func revisionOf(spec *document.Node) remote.Git {
	field := func(key string) string { return spec.Get("ref", key).Text() }
	git := remote.Git{URL: spec.Get("url").Text(), Submodules: spec.Get("recurseSubmodules").Text() == "true"}
	switch {
	case field("commit") != "" || field("name") != "":
		git.Revision = cmp.Or(field("commit"), field("name"))
	case field("semver") != "":
		git.Revision = field("semver")
		git.Range = true
	case field("tag") != "":
		git.Revision = remote.Tag(field("tag"))
	default:
		git.Revision = remote.Branch(cmp.Or(field("branch"), "master"))
	}
	return git
}

// chartInFolder returns a chart of a GitRepository or a Bucket: a local copy, the one in this clone, or a download.
func (o object) chartInFolder(ctx context.Context, reference *document.Node, name string) (*chart.Chart, error) {
	git, known := o.repository(ctx, reference, name)
	why := "its chart is in " + describe(reference)
	switch folder := git.Chart(name, o.Charts.Copies); {
	case name != "" && folder != "":
		return o.Charts.Open(ctx, folder)
	case name == "" || !known || git.URL == "":
		return nil, gitops.NoLocalCopy(why)
	}
	folder, err := git.Fetch(name)
	if err != nil {
		return nil, advice.Attach(gitops.NoLocalCopy(why+", which cannot be fetched ("+err.Error()+")"), advice.Of(err)...)
	}
	o.Found.Problems = append(o.Found.Problems, git.Warnings(o.Place())...)
	return o.OpenChart(ctx, folder)
}

// ignoredByDefault are the YAML files that source-controller leaves out if no pattern is given.
const ignoredByDefault = ".github/\n.circleci/\n.travis.yml\n.gitlab-ci.yml\nappveyor.yml\n.drone.yml\n" +
	"cloudbuild.yaml\ncodeship-services.yml\ncodeship-steps.yml\n.goreleaser.yml\n.sops.yaml\n.flux.yaml"

// sourceFilter tells which files of a download source-controller passes on.
type sourceFilter struct {
	root string
	spec *document.Node
	// rules are by folder. They are those of its .sourceignore file, after those of the folders above.
	rules memo.Map[string, ignore.Rules]
}

// passes takes a file's name from the root.
func (f *sourceFilter) passes(name string) bool {
	rules := slices.Concat(f.rulesOf(path.Dir(name)), ignore.Parse("", f.spec.Get("ignore").Text()))
	if len(rules) == 0 {
		rules = ignore.Parse("", ignoredByDefault)
	}
	sparse := f.spec.Get("sparseCheckout").Items()
	holds := func(folder *document.Node) bool { return strings.HasPrefix(name, path.Clean(folder.Text())+"/") }
	return !rules.Match(name) && (len(sparse) == 0 || slices.ContainsFunc(sparse, holds))
}

func (f *sourceFilter) rulesOf(folder string) ignore.Rules {
	rules, _ := f.rules.Do(folder, func() (ignore.Rules, error) {
		text, _ := os.ReadFile(filepath.Join(f.root, filepath.FromSlash(folder), ".sourceignore")) // most have none
		if folder == "." {
			return ignore.Parse("", string(text)), nil
		}
		return slices.Concat(f.rulesOf(path.Dir(folder)), ignore.Parse(folder+"/", string(text))), nil
	})
	return rules
}
