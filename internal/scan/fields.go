package scan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// imageField takes a field that is named for an image. The registry, the tag and the digest may be in other fields.
func (w *walker) imageField(in scope, at fieldPath, n *document.Node) {
	span := trimmed(n)
	text := span.Text()
	if !n.IsString() || text == "" {
		return
	}
	if strings.HasPrefix(text, "oci://") && hasWord(nameWords(at.key()), []string{"url", "uri"}) {
		w.addWord(in, span, "image", false)
		return
	}
	if strings.Contains(text, "//") || strings.ContainsAny(text, ",=\n") || strings.HasPrefix(text, `{"`) {
		w.searchText(in, at, n, AsValue)
		return
	}
	if strings.ContainsAny(at.key(), "_.-") && w.addSplitSetting(in, at, n) {
		return
	}
	site := namedSite(at, span)
	if site == nil {
		return
	}
	if isNeverPulled(at) {
		site.Skip = neverPulled
	}
	var tag *document.Node
	if _, version := SplitName(text); version == "" || at.sibling("newTag") != nil {
		site.Text, _ = SplitName(site.Text)
		tag = addVersionFields(site, at)
	} else if ref.HasHost(text) && at.key() == "image" && !in.uncertain && in.object != nil {
		site.Certainty = Sure
	}
	_, version := SplitName(site.Text)
	oneWord := version == "" && !strings.Contains(site.Text, "/") && at.key() != "image"
	if oneWord && (!isBareName(site.Text, at.key()) || isPushTarget(at.key())) || !looksLikeImage(site.Text, true) {
		return
	}
	for _, part := range []*document.Node{tag, at.sibling("digest"), at.sibling("version"), at.sibling("tag")} {
		w.joined[Whole(part)] = true
	}
	w.add(in, site, span)
	if !isNeverPulled(at) && at.key() != "newName" { // an entry that only renames keeps the tag
		w.requireTag(in, site, "image")
	}
	if site.Form == DigestField {
		site.ReadDigestComment(site.Span.Node)
	}
}

// namedSite returns a site with the registry and the repository from other fields before its name.
// It returns nil if the field is not the one that names the image.
func namedSite(at fieldPath, field Span) *Site {
	name := field.Text()
	site := &Site{Text: name}
	site.NameAt(NameIn(field))
	key := strings.ToLower(at.key())
	repository := firstSibling(at, "repository", "repo", "imageRepository")
	switch {
	case key == "newname":
		return site
	case key == "name" && at.up().key() == anyItem: // an entry of kustomize's images
		if firstSibling(at, "newName", "image") != nil || !isTagged(name) && firstSibling(at, "newTag", "tag", "digest") == nil {
			return nil
		}
		if firstSibling(at, "tag") == nil && firstSibling(at, "newTag", "digest") != nil {
			site.NameInEntry(at[len(at)-1].parent)
		}
		return site
	case strings.HasSuffix(key, "repository") || key == "repo":
		if !isImageRepository(at, name) {
			return nil
		}
	case key == "name" && firstSibling(at, "image") != nil,
		key == "name" && strings.HasSuffix("/"+strings.TrimSuffix(repository.Text(), "/"), "/"+name):
		return nil
	case key == "image" || key == "name" || key == "imagename":
		site.addLeadingPart(Whole(repository))
	}
	registry := cmp.Or(firstSibling(at, at.key()+"Registry"), inherited(at, "registry", "imageRegistry", "hub"))
	site.addLeadingPart(Whole(registry))
	return site
}

// isImageRepository tells an image's repository from a Git repository, and from the first half of a name.
func isImageRepository(at fieldPath, repository string) bool {
	inImage := mentionsImage(at.up().key()) || at.up().inImages()
	if firstSibling(at, "image", "imageName") != nil {
		return false
	}
	if name := at.sibling("name").Text(); inImage && name != "" && !strings.HasSuffix("/"+repository, "/"+name) {
		return false
	}
	versioned := isTagged(repository) || firstSibling(at, "tag", "imageTag", "version", "digest") != nil
	return inImage || mentionsImage(at.key()) && versioned || firstSibling(at, "imagePullPolicy", "pullPolicy") != nil ||
		ref.HasHost(repository) && versioned
}

// genericStems are the keys that name no component, so that a plain "tag" beside them belongs to them.
var genericStems = []string{"", "base", "container", "docker", "new", "name", "repo", "repository"}

// addVersionFields completes a name with the tag and the digest from other fields, and says where a pin goes.
// It returns the tag's field, if there is one.
func addVersionFields(site *Site, at fieldPath) *document.Node {
	key := at.key()
	stem := key // the "proxy" of proxyImage, beside proxyTag
	for _, suffix := range []string{"Name", "Repository", "Image", "image"} {
		stem = strings.TrimSuffix(stem, suffix)
	}
	tagKeys := []string{key + "Tag", key + "_tag", stem + "Tag", stem + "ImageTag"}
	versionKeys := []string{key + "Version", stem + "Version"}
	digestKeys := []string{key + "Digest"}
	if slices.Contains(genericStems, strings.ToLower(stem)) {
		tagKeys = append(tagKeys, "tag", "imageTag", "newTag", at.up().key()+"ImageTag")
		versionKeys = append(versionKeys, "version", "imageVersion", "defaultImageVersion")
		digestKeys = append(digestKeys, "digest", "imageDigest")
	}
	ownTag := firstSibling(at, tagKeys...)
	tag := cmp.Or(ownTag, firstSibling(at, versionKeys...), sharedTag(at))
	switch variant := inherited(at, "variant"); {
	case tag == nil:
	case variant != nil && inherited(at, "hub") != nil && !isDigest(tag.Text()): // as Istio does
		site.Text += ":" + tag.Text() + "-" + variant.Text()
		site.MarkTagUnpinnable("its tag is made of two fields, so it cannot take a digest; name the image in full")
	case ownTag != nil:
		site.addVersion(tag.Text(), Whole(tag))
	default:
		site.addSharedVersion(tag.Text(), sharedVersion)
	}
	addDigestField(site, at, digestKeys)
	return tag
}

func addDigestField(site *Site, at fieldPath, keys []string) {
	for _, key := range keys {
		field := at.sibling(key)
		// Without a comment beside it, a digest that is left beside a changed tag would not be noticed.
		canFill := field.Is(document.Scalar) && field.Text() == "" && (field.TakesComment() || site.Form != TagField)
		switch {
		case site.Form == DigestField || strings.Contains(site.Text, "@"):
		case isDigest(field.Text()):
			site.addVersion(field.Text(), Whole(field))
		case canFill:
			site.pinAt(Whole(field), DigestField)
		}
	}
}

// sharedTag returns the tag that an enclosing mapping gives to the images below it.
func sharedTag(at fieldPath) *document.Node {
	if at.key() == "baseImage" {
		return inherited(at, "version")
	}
	// With a blank tag the program has a default of its own. Istio's is the global tag.
	if at.sibling("tag") != nil && at.sibling("hub") == nil {
		return nil
	}
	return inherited(at, "tag", "imageTag")
}

func inherited(at fieldPath, keys ...string) *document.Node {
	for ; len(at) > 0; at = at.up() {
		inGlobal := fieldPath{{parent: at.sibling("global")}}
		if value := cmp.Or(firstSibling(at, keys...), firstSibling(inGlobal, keys...)); value != nil {
			return value
		}
	}
	return nil
}

// firstSibling returns the first of the keys that has a scalar beside the value that is not blank.
func firstSibling(at fieldPath, keys ...string) *document.Node {
	for _, key := range keys {
		if value := at.sibling(key); value.Text() != "" && key != at.key() {
			return value
		}
	}
	return nil
}
