package catalog

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/catalog/fbc"
	"github.com/pinmirror/pinmirror/internal/catalog/layers"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

const (
	// manifestsDir is where opm and OLM v1 read a bundle, whatever the image's labels say.
	manifestsDir = "manifests"
	// maxBundleSize is far above what OLM can unpack, even for a bundle that is built on a base image.
	maxBundleSize = 1 << 30
)

// bundle is all that was published of one: its image, and its entry in the catalog with the manifests embedded there.
type bundle struct {
	*fbc.Bundle
	entry    []byte // without the embedded manifests
	embedded []fbc.Embedded
	size     int64         // of the entry as it was published
	image    *layers.Image // nil if it has none, or if that could not be read
	// self are the sites in the entry that name the bundle's own image.
	self []*scan.Site
	// manifests holds the path in the image of each scanned file.
	manifests map[string]string
	// published is what the image holds, and listed what the entry does.
	published, listed scan.Found
	// pinned says that it is to be repaired, if it pulls by tag.
	pinned bool
}

// Scanned is what one bundle would pull.
type Scanned struct {
	*fbc.Bundle
	scan.Found
}

// Scan pulls the chosen bundles, and returns what each names in its manifests and in the catalog.
func (j *Job) Scan(ctx context.Context) []Scanned {
	return eachBundle(j.Parts, func(p *Part, chosen *fbc.Bundle) Scanned {
		b := j.read(ctx, p, chosen)
		found := b.published
		for _, csv := range found.CSVs {
			// Tools that mirror a catalog go by the entry's list, to which opm adds the CSV's containers.
			for _, site := range b.listed.Sites {
				if site.File == b.Name && site.Rule == "related-images" {
					csv.Sites = append(csv.Sites, site.CopyAsRelated())
				}
			}
		}
		found.Sites = slices.Concat(found.Sites, b.unpublished())
		found.Problems = b.distinct(append(found.Problems, b.listed.Problems...))
		return Scanned{chosen, found}
	})
}

func (j *Job) read(ctx context.Context, p *Part, chosen *fbc.Bundle) *bundle {
	b := &bundle{Bundle: chosen, manifests: map[string]string{}}
	if err := ctx.Err(); err != nil { // thousands may be waiting
		b.listed.Problems = scan.Problems{scan.ProblemOf(b.Name, err, "")}
		return b
	}
	b.scanEntry(j.Scanner)
	j.applySkips(p, &b.listed)
	if len(b.self) > 0 && !b.self[0].IsSkipped() {
		if err := j.pull(ctx, b); err != nil {
			problem := b.self[0].Problem("the bundle cannot be read: "+err.Error(), "choose another version")
			problem = problem.With(advice.Of(err)...).With(advice.Skip.To("leave it out", b.self[0].Image()))
			b.published.Problems = append(b.published.Problems, problem)
		}
	}
	j.applySkips(p, &b.published)
	for _, found := range []*scan.Found{&b.published, &b.listed} {
		found.Problems = append(found.Problems, found.Malformed()...)
		if j.AddOperands != nil {
			j.AddOperands(ctx, found)
			p.Blocked.Apply(found.Sites)
		}
	}
	return b
}

// applySkips applies what the user says about images to a finished scan.
func (j *Job) applySkips(p *Part, found *scan.Found) {
	j.Scanner.Finish(found)
	p.Blocked.Apply(found.Sites)
	j.Skip.Apply(found.Sites)
}

func (b *bundle) scanEntry(scanner *scan.Scanner) {
	var roots []*document.Node
	var err error
	if b.entry, err = b.JSON(); err == nil {
		b.size = int64(len(b.entry))
		b.entry, b.embedded, err = fbc.Detach(b.entry)
	}
	if err == nil {
		_, roots, err = document.Parse(b.Name, b.entry)
	}
	if err != nil {
		b.listed.Problems = scan.Problems{scan.ProblemOf(b.Name, err, "")}
		return
	}
	b.listed = scanner.Document(roots[0]).Found
	for _, site := range b.listed.Sites {
		site.MoveTo(scan.Place{File: site.File}) // the entry is one line
		if site.Text == b.Image && b.Image != "" {
			b.self = append(b.self, site)
		}
	}
	if len(b.self) == 0 && b.Image != "" {
		b.listed.Problems = append(b.listed.Problems, scan.Problem{
			File: b.Name, Image: b.Image, Cause: "no search rule finds it as the bundle's image",
		})
	}
	for _, manifest := range b.embedded {
		b.listed.Add(scanner.Manifests(b.nameOf(manifest), manifest.Data).Found)
	}
}

func (b *bundle) nameOf(manifest fbc.Embedded) string {
	return fmt.Sprintf("%s/properties/%d", b.Name, manifest.Property)
}

func (j *Job) pull(ctx context.Context, b *bundle) (err error) {
	image := b.self[0].Ref
	if !image.Pinned() {
		if image.Digest, err = j.Tags.Digest(ctx, image.ByTag()); err != nil {
			return err
		}
	}
	opened, err := j.Store.Open(ctx, image)
	if err != nil {
		return err
	}
	tree, err := opened.Extract(ctx, layers.Extraction{Dir: manifestsDir, Limit: maxBundleSize})
	if err != nil {
		return err
	}
	defer tree.Remove()
	for _, name := range slices.Sorted(maps.Keys(tree.Files)) {
		data, err := os.ReadFile(tree.Files[name])
		if err != nil {
			return err
		}
		shown := path.Join(b.Name, manifestsDir, name)
		b.manifests[shown] = path.Join(manifestsDir, name)
		found := j.Scanner.Manifests(shown, data)
		if len(found.Sites) > 0 || namedAsManifest(name) {
			b.published.Add(found.Found)
		}
	}
	for i := range b.published.Problems {
		b.published.Problems[i] = b.published.Problems[i].WithoutAdvice() // it is meant for files on disk
	}
	if len(b.published.CSVs) == 0 && len(b.published.Problems) == 0 {
		return fmt.Errorf("it has no ClusterServiceVersion in /%s", manifestsDir)
	}
	b.image = opened
	return nil
}

// namedAsManifest tells a manifest that must be readable from a stray file, such as a README, which OLM ignores.
func namedAsManifest(name string) bool {
	return !strings.HasPrefix(path.Base(name), ".") &&
		slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

// unpublished returns the first site in the entry of each image that the bundle's own manifests do not name.
func (b *bundle) unpublished() []*scan.Site {
	seen := map[string]bool{}
	for _, site := range b.published.Sites {
		seen[site.Image()] = true
	}
	return slices.DeleteFunc(slices.Clone(b.listed.Sites), func(site *scan.Site) bool {
		repeated := seen[site.Image()]
		seen[site.Image()] = true
		return repeated
	})
}

// distinct drops the problems that only repeat another, for the entry's copy of the same image.
func (b *bundle) distinct(problems scan.Problems) scan.Problems {
	type message struct {
		image, cause string
		warning      bool
	}
	seen := map[message]bool{}
	for _, p := range problems {
		if b.manifests[p.File] != "" {
			seen[message{p.Image, p.Cause, p.Warning}] = true
		}
	}
	return slices.DeleteFunc(problems, func(p scan.Problem) bool {
		key := message{p.Image, p.Cause, p.Warning}
		repeated := seen[key] && p.Image != "" && b.manifests[p.File] == ""
		seen[key] = true
		return repeated
	})
}

// ownImage returns the bundle's image by digest, with its tag only if the source gave that digest for it.
func (b *bundle) ownImage() ref.Ref {
	named := b.self[0].Ref
	if named.Pinned() {
		return named.ByDigest()
	}
	return named.WithDigest(b.image.Ref.Digest)
}
