package manifest

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-fleet/muster/services/api"
)

func (m *Manifest) readDocuments(text string, source Source) error {
	documents, err := parse(text, source)
	if err != nil {
		return err
	}
	for _, document := range documents {
		entries := []*node{document}
		if document.shape == sequence {
			entries = document.items
		}
		for _, entry := range entries {
			if err := m.readDocument(entry, source); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Manifest) readDocument(n *node, source Source) error {
	const hint = "write kind: Host or kind: Workload"
	if n.shape == null {
		return nil
	}
	b := binder{Source{File: source.File, Line: n.line, lines: map[string]int{}}}
	at := slices.IndexFunc(n.keys, func(key *node) bool { return strings.EqualFold(key.text, "kind") })
	if at < 0 {
		return b.refuse(hint, "this document has no kind")
	}
	switch kind := n.items[at]; strings.ToLower(kind.text) {
	case "host":
		var document struct {
			Kind string `json:"kind"`
			api.Host
		}
		if err := b.bind(n, reflect.ValueOf(&document).Elem(), ""); err != nil {
			return err
		}
		return m.addHost(document.Host, b.Source)
	case "workload":
		var document struct {
			Kind string `json:"kind"`
			api.Workload
		}
		if err := b.bind(n, reflect.ValueOf(&document).Elem(), ""); err != nil {
			return err
		}
		return m.addWorkload(document.Workload, b.Source)
	default:
		return b.at(kind.line).refuse(hint, "kind: unknown value %q", kind.text)
	}
}

// binder fills the API's own types from a tree, and notes the line of each field for later refusals.
type binder struct{ Source }

func (b binder) bind(n *node, into reflect.Value, path string) error {
	if n.shape == null {
		return nil
	}
	wrong := func(wanted string) error {
		got := map[shape]string{scalar: fmt.Sprintf("%.80q", n.text), sequence: "a list", mapping: "keys with values"}[n.shape]
		return b.at(n.line).refuse("give "+wanted, "%s: got %s", path, got)
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return b.bind(n, into.Elem(), path)
	case reflect.String:
		if into.SetString(n.text); n.shape != scalar {
			return wrong("one value, in quotes if it holds a colon or a bracket")
		}
	case reflect.Int:
		number, err := strconv.Atoi(strings.TrimSuffix(n.text, ".0"))
		if into.SetInt(int64(number)); err != nil {
			return wrong("a whole number")
		}
	case reflect.Bool:
		truth, known := ParseBool(n.text)
		if into.SetBool(truth); !known {
			return wrong("true or false")
		}
	case reflect.Slice:
		if n.shape != sequence {
			return wrong("a list, as in [a, b]")
		}
		return b.bindList(n, into, path)
	default:
		if n.shape != mapping {
			return wrong("keys with values, as in {a: b}")
		}
		return b.bindKeys(n, into, path)
	}
	return nil
}

// ParseBool reads a truth value as people write it.
func ParseBool(text string) (truth, known bool) {
	text = strings.ToLower(text)
	truth = slices.Contains([]string{"true", "yes", "on", "t", "1"}, text)
	return truth, truth || slices.Contains([]string{"false", "no", "off", "f", "0"}, text)
}

func (b binder) bindList(n *node, into reflect.Value, path string) error {
	into.Set(reflect.MakeSlice(into.Type(), len(n.items), len(n.items)))
	for i, item := range n.items {
		place := fmt.Sprintf("%s[%d]", path, i)
		if b.lines[place] = item.line; item.shape == null {
			return b.at(item.line).refuse(`quote it, as in "", "~" or "null"`, "%s: no value", place)
		}
		if err := b.bind(item, into.Index(i), place); err != nil {
			return err
		}
	}
	return nil
}

func (b binder) bindKeys(n *node, into reflect.Value, path string) error {
	isMap := into.Kind() == reflect.Map
	if isMap {
		into.Set(reflect.MakeMap(into.Type()))
	}
	for i, key := range n.keys {
		var value reflect.Value
		name := key.text
		if isMap {
			value = reflect.New(into.Type().Elem()).Elem()
		} else if name, value = field(into, key.text); !value.IsValid() {
			return b.at(key.line).Blame(unknownField(key.text, into.Type(), path))
		}
		place := strings.TrimPrefix(path+"."+name, ".")
		if first, twice := b.lines[place]; twice {
			return b.at(key.line).refuse("keep one, or part two documents with ---", "%s: also given on line %d", place, first)
		}
		b.lines[place] = key.line
		if err := b.bind(n.items[i], value, place); err != nil {
			return err
		}
		if isMap {
			into.SetMapIndex(reflect.ValueOf(name), value)
		}
	}
	return nil
}

// field finds a struct's field by its JSON name, in any letter case, as encoding/json does.
func field(of reflect.Value, key string) (string, reflect.Value) {
	for _, f := range reflect.VisibleFields(of.Type()) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && strings.EqualFold(name, key) {
			return name, of.FieldByIndex(f.Index)
		}
	}
	return "", reflect.Value{}
}

// unknownField has the API word the refusal, so that a file gets the same hint as a command.
func unknownField(key string, in reflect.Type, path string) error {
	body, _ := json.Marshal(map[string]int{key: 0})
	refusal := api.AsError(api.Decode(body, reflect.New(in).Interface()))
	refusal.Message = strings.TrimPrefix(path+"."+refusal.Message, ".")
	return refusal
}
