package document

import (
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const jsonSpace = " \t\r\n"

// syntaxOf tells JSON from YAML. JSON has a path of its own because the YAML
// library refuses surrogate pairs and values that follow one another.
func syntaxOf(text string) syntax {
	if !opensJSON(text) {
		return yamlSyntax
	}
	decoder := newJSONDecoder(text)
	if decoder.SkipValue() != nil {
		return yamlSyntax
	}
	if rest := text[decoder.InputOffset():]; opensJSON(rest) || strings.TrimLeft(rest, jsonSpace) == "" {
		return jsonSyntax
	}
	return yamlSyntax
}

func opensJSON(text string) bool {
	text = strings.TrimLeft(text, jsonSpace)
	return strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
}

func newJSONDecoder(text string) *jsontext.Decoder {
	return jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func (f *File) jsonDocuments(yield func(*Node, error) bool) {
	decoder := newJSONDecoder(f.text)
	for {
		root, err := f.readJSON(jsonReader{Decoder: decoder})
		if invalid, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			err = f.errorAt(min(int(invalid.ByteOffset), len(f.text)-1), "not valid JSON: %v", invalid.Err)
		}
		if errors.Is(err, io.EOF) || !yield(root, err) || err != nil {
			return
		}
	}
}

// jsonReader decodes the part of a file that starts at base.
type jsonReader struct {
	*jsontext.Decoder
	base int
}

func (r jsonReader) offset() int { return r.base + int(r.InputOffset()) }

// readJSON reads the next value.
func (f *File) readJSON(decoder jsonReader) (*Node, error) {
	if decoder.StackDepth() > MaxDepth {
		return nil, f.tooDeep(decoder.offset())
	}
	switch decoder.PeekKind() {
	case '{':
		return f.readJSONCollection(decoder, Mapping, '}')
	case '[':
		return f.readJSONCollection(decoder, Sequence, ']')
	default:
		return f.readJSONScalar(decoder)
	}
}

func (f *File) readJSONCollection(decoder jsonReader, kind Kind, closer jsontext.Kind) (*Node, error) {
	_, err := decoder.ReadToken()
	n := &Node{Kind: kind, style: bracketed, file: f, start: decoder.offset() - 1, inFlow: true}
	for err == nil && decoder.PeekKind() != closer {
		var child *Node
		child, err = f.readJSON(decoder)
		n.Content = append(n.Content, child)
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return n, err
}

// readJSONScalar takes the value from the file's own text where it can, so that no copy is made.
func (f *File) readJSONScalar(decoder jsonReader) (*Node, error) {
	source, err := decoder.ReadValue()
	end := decoder.offset()
	start := end - len(source)
	n := &Node{Kind: Scalar, Value: f.text[start:end], typ: otherType, file: f, start: start, inFlow: true}
	if n.Value == "null" {
		n.typ = nullType
	}
	if source.Kind() == '"' {
		n.typ, n.style, n.Value = stringType, doubleQuoted, unquote(n.Value)
	}
	return n, err
}

func unquote(source string) string {
	if !strings.Contains(source, `\`) {
		return source[1 : len(source)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, source) // what is not valid Unicode is replaced
	return string(text)
}

// doubleQuotedEnd returns the offset past the string that opens at start.
func doubleQuotedEnd(text string, start int) int {
	for at := start + 1; ; at++ {
		next := strings.IndexByte(text[at:], '"')
		if next < 0 {
			return len(text)
		}
		at += next
		if backslashes := at - len(strings.TrimRight(text[:at], `\`)); backslashes%2 == 0 {
			return at + 1
		}
	}
}
