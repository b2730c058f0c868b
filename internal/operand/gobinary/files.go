package gobinary

import (
	"bytes"
	"io/fs"
	"slices"
)

// An embed.FS points to a slice header, right after which come its entries: a name, the content and a hash.
const (
	sliceSize = 3 * wordSize
	entrySize = 2*headerSize + 16
)

// addEmbedded adds the files of the embed.FS whose slice is at an address, if there is one.
func (p *reader) addEmbedded(at uint64) {
	entries := p.header(at)
	if entries.start != at+sliceSize {
		return
	}
	for i := range entries.size {
		entry := entries.start + i*entrySize
		name := p.bytes(p.header(entry))
		if len(name) == 0 || len(name) > maxLiteral || !isText(name) || p.filed[entry] {
			return
		}
		p.filed[entry] = true
		if content := p.header(entry + headerSize); content.size > 0 && fs.ValidPath(string(name)) {
			p.filed[content.start] = true
			p.Files = append(p.Files, File{string(name), p.bytes(content)})
		}
	}
}

func isWord(data []byte) bool {
	return !isJSON(data) && !slices.ContainsFunc(data, func(b byte) bool { return b <= ' ' || b > '~' })
}

func isJSON(data []byte) bool {
	return data[0] == '{' || bytes.HasPrefix(data, []byte("[{")) || bytes.HasPrefix(data, []byte(`["`))
}

func isText(data []byte) bool {
	return !slices.ContainsFunc(data, func(b byte) bool { return b < ' ' && b != '\n' && b != '\r' && b != '\t' })
}

func isGzip(data []byte) bool { return bytes.HasPrefix(data, []byte("\x1f\x8b\x08")) }

// isDocument looks only at the start, so that overlapping strings cost no more than others.
func isDocument(data []byte) bool {
	const shortest = len("image: a:1\n")
	start := data[:min(len(data), maxLiteral)]
	mayHoldName := bytes.Contains(start, []byte("/")) && bytes.Contains(start, []byte(":"))
	return isGzip(data) ||
		len(data) >= shortest && isText(start) && (isJSON(data) || mayHoldName || slices.Contains(start, '\n'))
}
