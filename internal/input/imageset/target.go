package imageset

import (
	"fmt"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// target reads where an entry goes, and its platforms. pathKey is targetRepo or targetCatalog.
func (c *config) target(entry *document.Node, path, pathKey string) resolve.Target {
	target := resolve.Target{
		Path: c.text(entry, pathKey),
		Tag:  c.text(entry, "targetTag"),
		Only: c.platforms(entry, path),
	}
	const host = "mirror.invalid"
	if repo := (ref.Repo{Host: host, Path: target.Path}); target.Path != "" && !isValid(ref.Ref{Repo: repo}) {
		c.fail(entry.GetFold(pathKey),
			fmt.Sprintf("%s must be the path of a repository, and not %q", pathKey, target.Path),
			"write it in lower case, such as team/app, with no tag or digest")
	}
	if !isValid(ref.Repo{Host: host, Path: "image"}.Tagged(target.Tag)) {
		c.fail(entry.GetFold("targetTag"), fmt.Sprintf("targetTag must be a tag, and not %q", target.Tag), "")
	}
	return target
}

func isValid(r ref.Ref) bool {
	parsed, err := ref.Parse(r.String())
	return err == nil && parsed == r
}
