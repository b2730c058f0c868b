package operand

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// listExtensions are those of files that may have an image on each line.
var listExtensions = strings.Fields(".txt .list .env .properties .toml .ini .conf")

func isList(name string) bool { return slices.Contains(listExtensions, path.Ext(name)) }

var (
	// qualified matches a name with a host and a version.
	qualified = regexp.MustCompile(`[a-z0-9][a-z0-9.-]*\.[a-z]+(:\d+)?/[a-z0-9._/-]+[:@][\w.:@-]*\w`)
	// beforeItem matches what stands before an item of a list, or before the value of a key.
	beforeItem = regexp.MustCompile(`^((export )?\w[\w.-]* *= *| ?)["']?$`)
	jsonKey    = regexp.MustCompile(`[iI]mage": ?"$`)
	// illustration matches a comment or an example.
	illustration = regexp.MustCompile(`(?i)^\s*(#|//)|\be\.g\b|\bexamples?\b[^.]|such as`)
)

// addList adds the references in text that is no manifest. One in a sentence or a command may be only an example.
func (s *search) addList(shown string, data []byte) {
	for line := range bytes.Lines(data) {
		if !bytes.Contains(line, []byte("/")) || !bytes.Contains(line, []byte(":")) || s.looked > maxUses {
			continue
		}
		end := 0
		isItem := true
		for _, at := range qualified.FindAllIndex(line, maxOperands) {
			text, before := string(line[at[0]:at[1]]), line[end:at[0]]
			before = before[max(0, len(before)-maxValue):]
			if illustration.Match(before) {
				break
			}
			isItem = isItem && beforeItem.Match(before) || jsonKey.Match(before)
			end = at[1]
			isCut := end < len(line) && bytes.ContainsAny(line[end:end+1], "%${/")
			if !isCut && !bytes.HasSuffix(before, []byte("//")) {
				s.addListed(text, shown, isItem)
			}
		}
	}
}

// addListed takes only a name whose host is a registry, since paths and addresses have the same shape.
func (s *search) addListed(text, shown string, isItem bool) {
	s.looked++
	image, err := ref.Parse(text)
	host := image.Repo.Host
	if err != nil || !s.hosts.has(host) && !looksLikeRegistry(host) {
		return
	}
	u := &use{file: shown, evidence: resolve.EvidenceManifest}
	u.image = pulled(image)
	if !isItem {
		u.guess = true
		u.doubt = resolve.DoubtText
	}
	s.uses = append(s.uses, u)
}
