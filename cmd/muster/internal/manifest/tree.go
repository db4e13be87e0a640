package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v4"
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
	return parseYAML(text, source)
}

func brokenYAML(err error, text string, source Source) error {
	const hint = "check the indentation (spaces, not tabs) and the colons, and quote text that starts with * or !"
	located, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return source.refuse(hint, "broken YAML: %v", err)
	}
	// A bracket or a quote that is never closed shows only at the end of the file.
	line := located.Mark.Line
	if line > strings.Count(strings.TrimRight(text, "\n"), "\n")+1 {
		line = located.ContextMark.Line
	}
	return source.at(line).refuse(hint, "broken YAML: %s", located.Message)
}

func parseYAML(text string, source Source) (documents []*node, err error) {
	tree := yamlTree{source, map[*yaml.Node]*node{}}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, brokenYAML(err, text, source)
		}
		converted, err := tree.convert(document.Content[0])
		if err != nil {
			return nil, err
		}
		documents = append(documents, converted)
	}
}

type yamlTree struct {
	Source
	// anchored holds each anchor's value once, so that aliases cannot multiply the work.
	anchored map[*yaml.Node]*node
}

func (t yamlTree) convert(from *yaml.Node) (*node, error) {
	n := &node{line: from.Line, text: from.Value}
	switch {
	case from.Kind == yaml.AliasNode && t.anchored[from.Alias] != nil:
		return t.anchored[from.Alias], nil
	case from.Kind == yaml.AliasNode:
		return nil, t.at(n.line).refuse("an alias must follow its anchor's value", "*%s stands inside itself", from.Value)
	case from.Style&yaml.TaggedStyle != 0 && from.Tag != "!!str":
		return nil, t.at(n.line).refuse(`quote text that starts with !, as in "!gpu"`, "%s is a YAML tag", from.Tag)
	case from.Kind == yaml.SequenceNode:
		n.shape = sequence
	case from.Kind == yaml.MappingNode:
		n.shape = mapping
	case from.Tag != "!!null":
		n.shape = scalar
	}
	for _, child := range from.Content {
		item, err := t.convert(child)
		if err != nil {
			return nil, err
		}
		n.add(item)
	}
	if from.Anchor != "" {
		t.anchored[from] = n
	}
	return n, t.merge(n)
}

// add appends a list's next item, or a mapping's next key or value.
func (n *node) add(item *node) {
	if n.shape == mapping && len(n.keys) == len(n.items) {
		n.keys = append(n.keys, item)
	} else {
		n.items = append(n.items, item)
	}
}

// merge replaces a << key with the keys that it brings and that the mapping lacks.
func (t yamlTree) merge(n *node) error {
	at := slices.IndexFunc(n.keys, func(key *node) bool { return key.text == "<<" })
	if at < 0 {
		return nil
	}
	others := n.items[at].list()
	if others == nil {
		others = []*node{n.items[at]}
	}
	n.keys, n.items = slices.Delete(n.keys, at, at+1), slices.Delete(n.items, at, at+1)
	for _, other := range others {
		if other.shape != mapping {
			return t.at(n.line).refuse("merge only keys with values", "<< cannot merge that")
		}
		for i, key := range other.keys {
			if !slices.ContainsFunc(n.keys, func(own *node) bool { return own.text == key.text }) {
				n.keys, n.items = append(n.keys, key), append(n.items, other.items[i])
			}
		}
	}
	return nil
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
		if err != nil {
			return nil, err
		}
		n.add(item)
	}
	_, err = t.Token()
	return n, err
}
