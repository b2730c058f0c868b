// Package document reads YAML and JSON with the position of every value, and
// edits them by splicing bytes, so that nothing else in a file changes.
//
// [Open] or [Parse] gives nodes. [Set], [Put] and others describe edits to
// those nodes, and [Apply] carries them out and proves the result by parsing it.
package document

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/pinmirror/pinmirror/internal/files/text"
)

// Limits on input. They are far above what real manifests and catalogs need.
const (
	MaxSize       = 2 << 30   // bytes in a file
	MaxDepth      = 500       // levels of nesting
	MaxAliasNodes = 1_000_000 // values that aliases add to a file, counted as if expanded
)

type syntax uint8

const (
	yamlSyntax syntax = iota
	jsonSyntax
	textSyntax
)

// File is the text of a file, or of a document held in a string. It is safe for concurrent use.
type File struct {
	// Name is the path that messages show and that changes are written to.
	Name string
	// Origin is set for text that a chart rendered.
	Origin Origin

	data     []byte
	text     string            // data in UTF-8, without a byte order mark
	encoding encoding.Encoding // nil for plain UTF-8
	syntax   syntax
	host     *Node // the string that holds an embedded document

	lineStarts func() []uint32
	aligned    atomic.Pointer[alignment]           // of the scalar last asked about
	indexes    memo.Table[*Node, map[string]*Node] // of wide mappings
	editing    sync.Mutex
	edited     *editedFile // that was last asked about
}

// Error is an error at a place in a file. Line is 0 where it is not known.
type Error struct {
	File  string
	Line  int
	Cause string
	// Limit is set if the input is past a limit.
	Limit bool
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Cause
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause)
}

// ReadFile returns the bytes of a file that is within [MaxSize].
func ReadFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > MaxSize {
		return nil, &Error{File: path, Cause: fmt.Sprintf("the file is larger than the limit of %d GiB", MaxSize>>30)}
	}
	return os.ReadFile(path)
}

// Open prepares YAML or JSON for reading with [File.Documents]. The caller must not change data afterwards.
func Open(name string, data []byte) (*File, error) {
	f, err := OpenText(name, data)
	if err == nil {
		f.syntax = syntaxOf(f.text)
	}
	return f, err
}

// OpenText is [Open] for a file with no structure. Its one document is [File.Whole].
func OpenText(name string, data []byte) (*File, error) {
	enc := text.EncodingOf(data)
	decoded := data
	if enc != nil {
		decoded, _ = text.Decode(data) // errors show in the round trip
	}
	if enc != nil && enc != unicode.UTF8BOM {
		if back, _ := enc.NewEncoder().Bytes(decoded); len(decoded) > 0 && !bytes.Equal(back, data) {
			return nil, &Error{File: name, Cause: "the file is not valid UTF-16: save it as UTF-8"}
		}
	}
	// A catalog is hundreds of megabytes, too much to hold twice.
	f := newFile(name, unsafe.String(unsafe.SliceData(decoded), len(decoded)), textSyntax)
	f.data = data
	f.encoding = enc
	return f, nil
}

// Parse opens YAML or JSON and returns the root of each document that is not empty.
func Parse(name string, data []byte) (*File, []*Node, error) {
	f, err := Open(name, data)
	if err != nil {
		return nil, nil, err
	}
	roots, err := f.Roots()
	return f, roots, err
}

func newFile(name, text string, s syntax) *File {
	f := &File{Name: name, text: text, syntax: s}
	f.lineStarts = sync.OnceValue(f.findLineStarts)
	return f
}

// Whole returns all the text of a file from [OpenText] as one scalar.
func (f *File) Whole() *Node { return &Node{Kind: Scalar, Value: f.text, style: raw, file: f} }

// Documents parses one document at a time, so that a long stream is never all in
// memory. It skips empty documents. An error is an [*Error], and ends the stream.
// The items of a long Kubernetes List count as documents.
func (f *File) Documents() iter.Seq2[*Node, error] {
	if items := f.listItems(); items != nil {
		return func(yield func(*Node, error) bool) { f.yieldItems(items, yield) }
	}
	return f.wholeDocuments()
}

func (f *File) wholeDocuments() iter.Seq2[*Node, error] {
	switch f.syntax {
	case jsonSyntax:
		return f.jsonDocuments
	case textSyntax:
		return func(yield func(*Node, error) bool) { yield(f.Whole(), nil) }
	default:
		return f.yamlDocuments(f.text)
	}
}

// Roots returns all that [File.Documents] yields.
func (f *File) Roots() ([]*Node, error) {
	var roots []*Node
	for root, err := range f.Documents() {
		if err != nil {
			return nil, err
		}
		roots = append(roots, root)
	}
	return roots, nil
}

// line returns the line of the outermost file on which an offset lies.
func (f *File) line(offset int) int {
	if f.host != nil {
		return f.host.LineAt(offset)
	}
	line, _ := slices.BinarySearch(f.lineStarts(), uint32(offset)+1) //nolint:gosec // within MaxSize
	return line
}

func (f *File) findLineStarts() []uint32 {
	lineEnd := strings.Replace(f.newline(), "\r\n", "\n", 1)
	starts := make([]uint32, 0, strings.Count(f.text, lineEnd)+1)
	offset := 0
	for line := range strings.SplitAfterSeq(f.text, lineEnd) {
		starts = append(starts, uint32(offset)) //nolint:gosec // within MaxSize
		offset += len(line)
	}
	return starts
}

// newline returns the file's own line ending.
func (f *File) newline() string {
	switch i := strings.IndexByte(f.text, '\n'); {
	case i > 0 && f.text[i-1] == '\r':
		return "\r\n"
	case i < 0 && strings.Contains(f.text, "\r"):
		return "\r"
	}
	return "\n"
}

func (f *File) lineStart(offset int) int { return strings.LastIndexAny(f.text[:offset], "\r\n") + 1 }

func (f *File) lineEnd(offset int) int {
	if i := strings.IndexAny(f.text[offset:], "\r\n"); i >= 0 {
		return offset + i
	}
	return len(f.text)
}

func (f *File) column(offset int) int { return offset - f.lineStart(offset) }

func (f *File) errorAt(offset int, format string, args ...any) error {
	return &Error{File: f.Name, Line: f.line(offset), Cause: fmt.Sprintf(format, args...)}
}

func (f *File) tooDeep(offset int) error {
	return f.pastLimit(offset, "values are nested deeper than the limit of %d levels", MaxDepth)
}

func (f *File) pastLimit(offset int, format string, limit int) error {
	return &Error{File: f.Name, Line: f.line(offset), Cause: fmt.Sprintf(format, limit), Limit: true}
}

// Read is [ReadFile] for a stream, such as standard input.
func Read(name string, stream io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(stream, MaxSize+1))
	if len(data) > MaxSize {
		return nil, &Error{File: name, Cause: "the input is larger than the limit for a file", Limit: true}
	}
	return data, err
}
