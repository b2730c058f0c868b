package kustomize

import (
	"cmp"
	"regexp"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// entryRule names the sites of images entries. The scanner has a rule of the same name, for where there is no build.
const entryRule = "kustomize-images"

// entry is an item of the images of a kustomization or a deployment.
type entry struct {
	types.Image
	node    *document.Node
	list    imageList      // that it is in
	pattern *regexp.Regexp // nil for a faulty name, which matches nothing
	marker  string
}

func newEntry(image types.Image, node *document.Node, list imageList) *entry {
	pattern, _ := regexp.Compile("^" + image.Name + "($|[:@])")
	return &entry{Image: image, node: node, list: list, pattern: pattern}
}

// imageOf reads an entry that is written as a mapping.
func imageOf(item *document.Node) types.Image {
	return types.Image{
		Name: item.GetFold("name").Text(), NewName: item.GetFold("newName").Text(),
		NewTag: item.GetFold("newTag").Text(), Digest: item.GetFold("digest").Text(),
	}
}

func (e *entry) setsVersion() bool { return e.NewTag != "" || e.Digest != "" }

func entriesOf(k *kustomization) []*entry {
	var entries []*entry
	for _, name := range []string{"images", "imageTags"} {
		key := k.root.KeyFold(name)
		for _, item := range k.root.Get(key).Items() {
			entries = append(entries, newEntry(imageOf(item), item, imageList{path: k.path, parent: k.root, key: key}))
		}
	}
	return entries
}

// site returns the image that the entry sets, or nil if it sets no version.
func (e *entry) site(scanner *scan.Scanner) *scan.Site {
	if !e.setsVersion() {
		return nil
	}
	text, _ := scan.SplitName(cmp.Or(e.NewName, strings.TrimSuffix(e.Name, "$")))
	if e.NewTag != "" {
		text += ":" + e.NewTag
	}
	if e.Digest != "" {
		text = withoutDigest(text) + "@" + e.Digest
	}
	site := builtImage{text, entryRule, scan.Sure}.siteAt(scanner, e.node)
	site.PinWith(e)
	if e.NewName != "" {
		site.NameAt(e.newName())
	} else {
		site.NameInEntry(e.node)
	}
	if e.Digest != "" {
		site.ReadDigestComment(e.node.GetFold("digest"))
	}
	return site
}

func withoutDigest(text string) string {
	text, _, _ = strings.Cut(text, "@")
	return text
}

// digestOf returns the digest in a reference, or "".
func digestOf(text string) string {
	_, digest, _ := strings.Cut(text, "@")
	return digest
}

// mayMatch reports whether the entry's name, which is a regular expression, covers the start of a reference.
func (e *entry) mayMatch(text string) bool { return e.pattern != nil && e.pattern.MatchString(text) }
