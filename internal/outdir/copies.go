package outdir

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// copies is the content of mapping.txt: the source of each tag in the mirror.
// It is keyed by that tag, since oc image mirror refuses one that is named twice.
type copies map[ref.Ref]ref.Ref

func parseCopies(text string) (copies, error) {
	c := copies{}
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		from, to, _ := strings.Cut(line, "=")
		source, sourceErr := ref.Parse(from)
		target, targetErr := ref.Parse(to)
		if sourceErr != nil || targetErr != nil {
			return nil, fmt.Errorf("line %d is not SOURCE=DESTINATION", i+1)
		}
		c[target] = source
	}
	return c, nil
}

func (c copies) add(mapping mirror.Mapping, images []resolve.Image) {
	for _, image := range images {
		target := mapping.Repo(image.Ref.Repo)
		c[target.Tagged(mirror.DigestTag(image.Ref.Digest))] = image.Ref.ByDigest()
		if image.NeedsTag() {
			c[target.Tagged(image.Ref.ByTag().Tag)] = image.Ref.ByDigest()
		}
	}
}

// elsewhere returns the repositories that were copied, but never to where mapping puts them, each with where it went.
func (c copies) elsewhere(mapping mirror.Mapping) map[ref.Repo]ref.Repo {
	went := map[ref.Repo]ref.Repo{}
	for target, source := range c {
		went[source.Repo] = target.Repo
	}
	for target, source := range c {
		if target.Repo == mapping.Repo(source.Repo) {
			delete(went, source.Repo)
		}
	}
	return went
}

func (c copies) marshal() []byte {
	lines := make([]string, 0, len(c))
	for target, source := range c {
		lines = append(lines, source.String()+"="+target.String()+"\n")
	}
	slices.Sort(lines)
	return []byte(strings.Join(lines, ""))
}
