package document

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"
)

// longList is the number of items from which a List is parsed one item at a time.
// kubectl prints all the pods of a cluster as one, which would take ten times its size in memory.
const longList = 100

// extent is the text of one item.
type extent struct{ from, to int }

// listItems returns the items of a file that is nothing but a long List or a PodList, or nil.
// The items of a PodList have no kind, so they are known as objects only on their own.
func (f *File) listItems() []extent {
	var kind string
	var items []extent
	switch {
	case f.host != nil:
	case f.syntax == jsonSyntax:
		kind, items = jsonList(f.text)
	case f.syntax == yamlSyntax:
		kind, items = yamlList(f.text)
	}
	if kind == "PodList" || kind == "List" && len(items) >= longList {
		return items
	}
	return nil
}

var listKeys = []string{"apiVersion", "kind", "metadata", "items"}

// jsonList needs text that starts with a valid value, as [syntaxOf] has checked.
func jsonList(text string) (kind string, items []extent) {
	decoder := newJSONDecoder(text)
	if first, _ := decoder.ReadToken(); first.Kind() != '{' {
		return "", nil
	}
	for decoder.PeekKind() == '"' {
		token, _ := decoder.ReadToken()
		switch key := token.String(); {
		case !slices.Contains(listKeys, key):
			return "", nil
		case key == "kind" && decoder.PeekKind() == '"':
			token, _ = decoder.ReadToken()
			kind = token.String()
		case key == "items" && decoder.PeekKind() == '[':
			items = append(items, jsonItems(decoder)...)
		default:
			_ = decoder.SkipValue()
		}
	}
	if strings.Trim(text[decoder.InputOffset():], jsonSpace) != "}" {
		return "", nil
	}
	return kind, items
}

func jsonItems(decoder *jsontext.Decoder) (items []extent) {
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != ']' {
		var item jsontext.Value
		item, err = decoder.ReadValue()
		end := int(decoder.InputOffset())
		items = append(items, extent{end - len(item), end})
	}
	_, _ = decoder.ReadToken()
	return items
}

// yamlList knows only the layout of kubectl, in which the dash of each item starts a line.
func yamlList(text string) (kind string, items []extent) {
	var key string
	offset := 0
	for line := range strings.Lines(text) {
		switch {
		case strings.HasPrefix(line, "- ") && key == "items":
			items = append(items, extent{from: offset})
		case !strings.ContainsAny(line[:1], " #\r\n"):
			var value string
			key, value, _ = strings.Cut(line, ":")
			if !slices.Contains(listKeys, key) {
				return "", nil
			}
			if key == "kind" {
				kind = strings.TrimSpace(value)
			}
		}
		offset += len(line)
		if key == "items" && items != nil {
			items[len(items)-1].to = offset
		}
	}
	return kind, items
}

// yieldItems yields each item as a document.
func (f *File) yieldItems(items []extent, yield func(*Node, error) bool) {
	c := &converter{file: f, anchors: map[*yaml.Node]anchored{}}
	for i, at := range items {
		item := f.parseItem(c, at)
		if item == nil {
			f.yieldItemsOfWhole(i, yield)
			return
		}
		if !yield(item, nil) {
			return
		}
	}
}

// parseItem returns nil for an item that cannot be parsed alone, such as one that refers to another's anchor.
func (f *File) parseItem(c *converter, at extent) *Node {
	if f.syntax == jsonSyntax {
		item, err := f.readJSON(jsonReader{newJSONDecoder(f.text[at.from:at.to]), at.from})
		if err != nil {
			return nil
		}
		return item
	}
	var doc yaml.Node
	loader, err := yaml.NewLoader(strings.NewReader(f.text[at.from:at.to]))
	if err != nil || loader.Load(&doc) != nil || len(doc.Content) != 1 {
		return nil
	}
	c.line, c.column, c.offset = 1, 1, at.from
	list, err := c.convert(doc.Content[0], 1, false)
	if err != nil || len(list.Items()) != 1 {
		return nil
	}
	return list.Items()[0]
}

func (f *File) yieldItemsOfWhole(first int, yield func(*Node, error) bool) {
	for root, err := range f.wholeDocuments() {
		if err != nil {
			yield(nil, err)
			return
		}
		items := root.Get("items").Items()
		for _, item := range items[min(first, len(items)):] {
			if !yield(item, nil) {
				return
			}
		}
	}
}
