package scan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// setting is a variable, a flag, a ConfigMap's key, or a line of INI, TOML, properties or env-file text.
type setting struct {
	name  string
	value Span
	// quoted is set for a value in quotes after " = ", as in TOML. A shell has no spaces there, and needs no quotes.
	quoted bool
}

// partKey names one part of one image: PROXY_IMAGE_TAG has the stem "proxy" and the part "tag".
type partKey struct{ stem, part string }

// namePart stands for the image's name, whatever word its setting ends in.
const namePart = ""

// settingGroup holds the settings of one mapping, list or section.
type settingGroup map[partKey][]setting

// first returns the first setting for one part of an image, or the zero value.
func (g settingGroup) first(stem, part string) setting {
	return cmp.Or(g[partKey{stem, part}]...)
}

func groupSettings(settings []setting) settingGroup {
	group := settingGroup{}
	for _, s := range settings {
		words := nameWords(s.name)
		if len(words) == 0 || s.value.From == s.value.To {
			continue
		}
		part := words[len(words)-1]
		if s.isUntaggedName() && !slices.Contains([]string{"tag", "version", "registry", "digest"}, part) {
			part = namePart
		}
		key := partKey{settingStem(words), part}
		group[key] = append(group[key], s)
	}
	return group
}

var partWords = strings.Fields("image img container docker name repository repo tag version registry digest")

// settingStem returns what the names of an image's settings have in common.
func settingStem(words []string) string {
	stem := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return slices.Contains(partWords, word) })
	return strings.Join(stem, " ")
}

// isUntaggedName reports whether a setting could hold an image's name with no tag and no digest.
func (s setting) isUntaggedName() bool {
	text := s.value.Text()
	repository := strings.Contains(text, "/") && endsInWord(s.name, "repository", "repo", "name")
	if !repository && !s.isNamedForImage() || isTagged(text) || slices.Contains(switchWords, text) {
		return false
	}
	_, err := ref.Parse(text)
	return err == nil && looksLikeImage(text, true) && !isPushTarget(s.name)
}

// isNamedForImage reports whether the setting's name is enough to tell an image from a Git repository or a path.
func (s setting) isNamedForImage() bool {
	if mentionsImage(s.name) {
		return isImageSetting(s.name) || strings.Contains(s.value.Text(), "/")
	}
	return endsInWord(s.name, "repository", "repo") && hasWord(nameWords(s.name), []string{"container", "docker"})
}

// addSplitSetting takes a value that is an image's name, if a variable, a flag or a key beside it has the tag.
func (w *walker) addSplitSetting(in scope, at fieldPath, n *document.Node) bool {
	s := at.setting(n)
	if !s.isUntaggedName() {
		return false
	}
	holder := at.settingsHolder()
	if w.groups[holder] == nil {
		w.groups[holder] = groupSettings(settingsIn(holder))
	}
	return w.joinParts(in, s, w.groups[holder])
}

// addSplitLines takes the images whose name and tag are two settings of one section of a text.
func (w *walker) addSplitLines(in scope, text Span) {
	if !containsAny(strings.ToLower(text.Text()), "tag", "version") {
		return
	}
	for _, section := range sections(text) {
		group := groupSettings(section)
		for _, s := range section {
			unpaired := s.isUntaggedName() && !w.joinParts(in, s, group)
			if unpaired && s.isNamedForImage() && !mentionsImage(s.name) { // the search for words would not take it
				w.addSetting(in, &Site{}, setting{name: "image", value: s.value})
			}
		}
	}
}

// joinParts takes the image that a name makes with the other parts in its group, and reports whether there is one.
func (w *walker) joinParts(in scope, name setting, group settingGroup) bool {
	stem := settingStem(nameWords(name.name))
	tags := group[partKey{stem, "tag"}]
	tag := cmp.Or(group.first(stem, "tag"), group.first(stem, "version"))
	if tag == (setting{}) || len(tags) > 1 {
		return false
	}
	registry := group.first(stem, "registry")
	if name.isNamedForImage() { // a setting such as IMAGE_REGISTRY is for all images
		registry = cmp.Or(registry, group.first("", "registry"))
	}
	site := &Site{Text: name.value.Text(), Role: Setting}
	site.NameAt(name.value)
	site.addLeadingPart(registry.value)
	site.addVersion(tag.value.Text(), tag.value)
	if !name.isNamedForImage() && !ref.HasHost(site.Text) {
		return false
	}
	switch digest := group.first(stem, "digest"); {
	case !strings.Contains(site.Text, "@") && isDigest(digest.value.Text()):
		site.addVersion(digest.value.Text(), digest.value)
	case tags == nil || len(group[partKey{stem, namePart}]) > 1:
		site.MarkTagUnpinnable(sharedVersion)
	case name.quoted && !tag.quoted:
		site.MarkTagUnpinnable("its tag is not in quotes, so it cannot take a digest; put the tag in quotes")
	}
	w.joined[name.value] = true
	w.joined[tag.value] = true
	w.addSetting(in, site, name)
	if in.deployed && strings.Contains(site.Text, "$") && site.IsSkipped() {
		site.SkipAs(UnknownImage, site.Skip.Why)
	}
	return true
}

// addSetting records the image in the value of a setting, as skipped if it is pushed and not pulled.
func (w *walker) addSetting(in scope, site *Site, s setting) {
	if used := w.useOf(in, s.value); used == writtenUse || used == localUse || isPushTarget(s.name) {
		w.add(in, &Site{Text: site.Text, Skip: pushTarget}, s.value)
		return
	}
	w.add(in, site, s.value)
	w.requireTag(in, site, s.name)
}

// sections returns the settings of each section of a text, and of each inline table.
func sections(text Span) (all [][]setting) {
	var title string
	var section []setting
	for line := range lines(text) {
		content := strings.TrimSpace(line.Text())
		key, value, _ := strings.Cut(content, "=")
		switch {
		case content == "" || strings.ContainsAny(content[:1], "#;!"):
		case content[0] == '[' && value == "" && !strings.HasPrefix(content, "[ "):
			all = append(all, section)
			section = nil
			title, _, _ = strings.Cut(strings.TrimLeft(content, "["), "]")
		case content == "}" || strings.HasSuffix(content, "{"): // a block of HCL or HOCON
			all = append(all, section)
			section = nil
			title = strings.Trim(content, "{}= ")
		case strings.HasPrefix(strings.TrimSpace(value), "{"):
			all = append(all, assignments(line, strings.TrimSpace(key)))
		default:
			section = append(section, assignments(line, title)...)
		}
	}
	return append(all, section)
}

// assignments returns each key=value, key: value and --flag value of a line.
func assignments(line Span, section string) (settings []setting) {
	if !mentionsImage(section) { // only such a title says what "name" and "repository" are
		section = ""
	}
	text := line.Text()
	key, keyEnd := "", 0
	for from, to := range Words(text) {
		gap := text[keyEnd:from]
		if strings.Contains(gap, "#") {
			break
		}
		operator := strings.Trim(gap, " \t\"'")
		isProperty := strings.Contains(key, ".") && strings.TrimSpace(text[:keyEnd]) == key // which needs no equals sign
		takesNextWord := strings.HasSuffix(key, ":") || strings.HasPrefix(key, "--") || isProperty
		assigned := operator == "=" || operator == "" && takesNextWord
		if assigned && text[from] != '-' && !touchesVariable(text, from, to) && !isComparison(text, from) {
			settings = append(settings, setting{
				name:   strings.TrimPrefix(section+"."+key, "."),
				value:  line.part(from, to),
				quoted: strings.Contains(gap, " ") && strings.ContainsAny(gap, `"'`),
			})
		}
		key, keyEnd = text[from:to], to
	}
	return settings
}
