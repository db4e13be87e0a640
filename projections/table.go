package projections

import (
	"iter"
	"maps"
	"slices"
)

// table is a map that yields its rows in the order of their keys, so that no decision sees map order.
type table[V any] struct {
	rows map[string]V
	keys []string
}

func newTable[V any]() table[V] { return table[V]{rows: map[string]V{}} }

func (t *table[V]) get(key string) (V, bool) {
	row, ok := t.rows[key]
	return row, ok
}

func (t *table[V]) set(key string, row V) {
	if _, exists := t.rows[key]; !exists {
		at, _ := slices.BinarySearch(t.keys, key)
		t.keys = slices.Insert(t.keys, at, key)
	}
	t.rows[key] = row
}

func (t *table[V]) remove(key string) {
	if at, found := slices.BinarySearch(t.keys, key); found {
		t.keys = slices.Delete(t.keys, at, at+1)
		delete(t.rows, key)
	}
}

// all walks a copy of the keys, so that the caller may apply events as it goes.
func (t *table[V]) all() iter.Seq[V] {
	return func(yield func(V) bool) {
		for _, key := range slices.Clone(t.keys) {
			if row, ok := t.rows[key]; ok && !yield(row) {
				return
			}
		}
	}
}

// sets holds a set of names under each key, and no empty set.
type sets map[string]map[string]struct{}

func (s sets) put(key, name string, present bool) {
	setNested(s, key, name, struct{}{}, present)
}

func (s sets) sorted(key string) []string {
	if len(s[key]) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(s[key]))
}

// setNested sets or deletes outer[key][inner], and leaves no empty inner map behind.
func setNested[K comparable, V any](outer map[string]map[K]V, key string, inner K, value V, present bool) {
	switch {
	case !present:
		if delete(outer[key], inner); len(outer[key]) == 0 {
			delete(outer, key)
		}
	case outer[key] == nil:
		outer[key] = map[K]V{inner: value}
	default:
		outer[key][inner] = value
	}
}
