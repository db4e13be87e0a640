package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
)

type shape int

const (
	null shape = iota
	scalar
	sequence
	mapping
)

// node is a YAML or JSON value with its line. A scalar keeps its text, so that version: 1.10 stays 1.10.
type node struct {
	shape shape
	line  int
	text  string
	// keys belong to a mapping, one for each of the items.
	keys, items []*node
}

// maxDepth is far above what any spec needs.
const maxDepth = 32

// parse reads the documents of a file.
func parse(text string, source Source) ([]*node, error) {
	// Unlike YAML, JSON documents follow one another with nothing between them.
	trimmed := strings.TrimSpace(text)
	if extension(source.File) == ".json" || strings.HasPrefix(trimmed, "{") && strings.HasPrefix(strings.TrimSpace(trimmed[1:]), `"`) && !strings.Contains(text, "\n---") {
		return parseJSON(text, source)
	}
	file, err := parser.ParseBytes([]byte(text), 0)
	if err != nil {
		const hint = "check the indentation (spaces, not tabs), the colons and the quotes"
		if located, ok := errors.AsType[yaml.Error](err); ok && located.GetToken() != nil {
			return nil, source.at(located.GetToken().Position.Line).refuse(hint, "broken YAML: %s", located.GetMessage())
		}
		return nil, source.refuse(hint, "broken YAML: %v", err)
	}
	var documents []*node
	for _, document := range file.Docs {
		if document.Body == nil || document.Body.Type() == ast.DirectiveType {
			continue
		}
		tree, err := yamlTree{source, map[string]*node{}}.convert(document.Body)
		if err != nil {
			return nil, err
		}
		documents = append(documents, tree)
	}
	return documents, nil
}

type yamlTree struct {
	Source
	anchors map[string]*node
}

func (t yamlTree) convert(from ast.Node) (*node, error) {
	n := &node{line: from.GetToken().Position.Line}
	switch from := from.(type) {
	case *ast.NullNode, *ast.CommentGroupNode:
	case *ast.AnchorNode:
		value, err := t.convert(from.Value)
		t.anchors[from.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		if value := t.anchors[from.Value.GetToken().Value]; value != nil {
			return value, nil
		}
		return nil, t.at(n.line).refuse(`quote text that starts with *, as in "*-batch"`, "%s names no anchor", from)
	case *ast.TagNode:
		if from.Start.Value != "!!str" {
			return nil, t.at(n.line).refuse(`quote text that starts with !, as in "!gpu"`, "%s is a YAML tag", from.Start.Value)
		}
		return t.convert(from.Value)
	case *ast.LiteralNode:
		n.shape, n.text = scalar, from.Value.Value
	case ast.MapNode:
		return t.convertMapping(n, from)
	case *ast.SequenceNode:
		n.shape = sequence
		for _, value := range from.Values {
			item, err := t.convert(value)
			if err != nil {
				return nil, err
			}
			n.items = append(n.items, item)
		}
	case ast.ScalarNode:
		n.shape, n.text = scalar, from.GetToken().Value
	default:
		return nil, t.at(n.line).refuse("write plain keys and values", "muster does not read a YAML %s", from.Type())
	}
	return n, nil
}

func (t yamlTree) convertMapping(n *node, from ast.MapNode) (*node, error) {
	n.shape = mapping
	var merged []*node
	for entries := from.MapRange(); entries.Next(); {
		value, err := t.convert(entries.Value())
		switch key := entries.Key(); {
		case err != nil:
			return nil, err
		case key.IsMergeKey() && value.shape == sequence:
			merged = append(merged, value.items...)
		case key.IsMergeKey():
			merged = append(merged, value)
		default:
			name := &node{shape: scalar, line: key.GetToken().Position.Line, text: key.GetToken().Value}
			n.keys, n.items = append(n.keys, name), append(n.items, value)
		}
	}
	for _, other := range merged {
		if other.shape != mapping {
			return nil, t.at(n.line).refuse("merge only keys with values", "<< cannot merge that")
		}
		for i, key := range other.keys {
			if !slices.ContainsFunc(n.keys, func(own *node) bool { return own.text == key.text }) {
				n.keys, n.items = append(n.keys, key), append(n.items, other.items[i])
			}
		}
	}
	return n, nil
}

type jsonTree struct {
	*json.Decoder
	// lineEnds holds the offset of each newline.
	lineEnds []int
}

func parseJSON(text string, source Source) ([]*node, error) {
	t := jsonTree{Decoder: json.NewDecoder(strings.NewReader(text))}
	t.UseNumber()
	for offset := range len(text) {
		if text[offset] == '\n' {
			t.lineEnds = append(t.lineEnds, offset)
		}
	}
	var documents []*node
	for strings.TrimSpace(text[t.InputOffset():]) != "" {
		document, err := t.value(0)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, source.at(t.line()).refuse("JSON has no comments, no single quotes and no comma before } or ]", "broken JSON: %v", err)
		}
		documents = append(documents, document)
	}
	return documents, nil
}

func (t jsonTree) line() int { return sort.SearchInts(t.lineEnds, int(t.InputOffset())) + 1 }

func (t jsonTree) value(depth int) (*node, error) {
	token, err := t.Token()
	if err != nil {
		return nil, err
	}
	n := &node{line: t.line()}
	switch token {
	case nil:
		return n, nil
	case json.Delim('['):
		n.shape = sequence
	case json.Delim('{'):
		n.shape = mapping
	default:
		n.shape, n.text = scalar, fmt.Sprint(token)
		return n, nil
	}
	if depth > maxDepth {
		return nil, errors.New("it is nested too deeply")
	}
	for t.More() {
		item, err := t.value(depth + 1)
		switch {
		case err != nil:
			return nil, err
		case n.shape == mapping && len(n.keys) == len(n.items):
			n.keys = append(n.keys, item)
		default:
			n.items = append(n.items, item)
		}
	}
	_, err = t.Token()
	return n, err
}
