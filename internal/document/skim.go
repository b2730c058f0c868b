package document

import (
	"iter"
	"strings"
)

// Skim names the blocks that [File.Skim] may leave out, such as the schemas of CustomResourceDefinitions.
type Skim struct {
	// Kind is that of the document, and Key is that of the block, at any depth.
	Kind, Key string
	// Needs is asked about each scalar value of a mapping in the block, with the keys that lead from the block to it.
	Needs func(keys []string) bool
}

// Skim is [File.Documents], with null in place of each block in which no value is needed.
// Such a block is only read line by line, which is many times quicker, and so not all its faults are found.
func (f *File) Skim(s Skim) iter.Seq2[*Node, error] {
	if f.syntax != yamlSyntax || !strings.Contains(f.text, " "+s.Key+":") || hasRareBreak(f.text) {
		return f.Documents()
	}
	text := s.blank(f.text)
	if len(text) == len(f.text) {
		return f.Documents()
	}
	return f.yamlDocuments(text)
}

func hasRareBreak(text string) bool {
	return strings.Count(text, "\r") != strings.Count(text, "\r\n") ||
		strings.Contains(text, "\u0085") || strings.Contains(text, "\u2028") || strings.Contains(text, "\u2029")
}

// blank returns text with empty lines in place of the blocks, so that all else keeps its line and column.
func (s Skim) blank(text string) string {
	var out strings.Builder
	var isKind, inSpec bool
	for text != "" {
		line := firstLine(text)
		out.WriteString(line)
		text = text[len(line):]
		indent, content := splitIndent(line)
		switch {
		case content == "":
		case indent == 0:
			startsDocument := strings.HasPrefix(content, "---") || strings.HasPrefix(content, "...")
			isKind = content == "kind: "+s.Kind || isKind && !startsDocument
			inSpec = content == "spec:"
		case isKind && inSpec && content == s.Key+":":
			block := text[:s.unneeded(text, indent)]
			out.WriteString(strings.Repeat("\n", strings.Count(block, "\n")))
			text = text[len(block):]
		}
	}
	return out.String()
}

// unneeded returns the length of the block that starts text, below a key at some indent.
// It returns 0 if a value is needed, or if a line has any but the plainest form.
func (s Skim) unneeded(text string, outer int) (length int) {
	var keys []string
	var columns []int
	valueOf := -1 // the column of the key or the dash whose scalar may go on
	for line := range strings.Lines(text) {
		column, content := splitIndent(line)
		if content != "" && column <= outer {
			if column == outer && content[0] == '-' { // the block is a list
				return 0
			}
			break
		}
		length += len(line)
		if content == "" || valueOf >= 0 && column > valueOf {
			continue
		}
		content, isItem := strings.CutPrefix(content, "- ")
		valueOf = column
		if isItem {
			column += len("- ")
		}
		key, value, isEntry := strings.Cut(content+" ", ": ")
		value = strings.TrimSpace(value)
		if isItem && !isEntry && isScalar(content) {
			continue
		}
		if !isEntry || !isWord(key) || value != "" && !isScalar(value) {
			return 0
		}
		for len(columns) > 0 && columns[len(columns)-1] >= column {
			keys = keys[:len(keys)-1]
			columns = columns[:len(columns)-1]
		}
		keys = append(keys, key)
		columns = append(columns, column)
		valueOf = column
		if value == "" {
			valueOf = -1
		} else if s.Needs(keys) {
			return 0
		}
	}
	return length
}

func firstLine(text string) string {
	if end := strings.IndexByte(text, '\n'); end >= 0 {
		return text[:end+1]
	}
	return text
}

// splitIndent returns no content for a line that is blank or a comment.
func splitIndent(line string) (indent int, content string) {
	content = strings.TrimLeft(line, " ")
	if strings.HasPrefix(content, "#") {
		return 0, ""
	}
	return len(line) - len(content), strings.TrimRight(content, " \r\n")
}

// isScalar is true for the start of a scalar with no anchor or tag, and for an empty collection.
func isScalar(value string) bool {
	return value == "{}" || value == "[]" ||
		!strings.ContainsAny(value[:1], "{[&*!#?: \t") && value != "-" && !strings.HasPrefix(value, "- ") &&
			!strings.Contains(value, ":\t")
}

func isWord(key string) bool {
	return key != "" && !strings.ContainsFunc(key, func(r rune) bool {
		isAlphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !isAlphanumeric && !strings.ContainsRune("-_./$", r)
	})
}
