package projections

import (
	"iter"
	"maps"
	"slices"
)

// A table holds the records of one kind under their keys, with the indexes that are derived from them.
//
// The zero value of V, usually a nil pointer, stands for no record. A stored record is never changed: a change puts a
// changed copy in its place. So a clone can share the records, and undoing a change takes only the old record.
//
// The index I must depend only on the records that the state holds now, and not on the order in which they came. It is
// therefore never stored in a snapshot and needs no undo of its own: the hook rebuilds it as records are put.
type table[K, V comparable, I cloner[I]] struct {
	// An entity's declare method sets these fields. Only compare is required.

	// compare orders the keys, so that no decision and no snapshot sees map order.
	compare func(a, b K) int
	// nouns names the events that go to apply: "host" stands for every type muster.host.VERB.
	nouns []string
	apply applyFunc
	// index starts as the index of no records, and hook brings it up to date just after each put.
	index I
	hook  func(s *State, key K, old, record V)
	// codec stores the records in a snapshot, if their own JSON will not do.
	codec func(*State) codec[V]

	// number is its position among the state's tables.
	number  int
	records map[K]V
	// order is nil until all is first called, so a table that nobody lists does not pay for keeping it.
	order *keyOrder[K]
}

// A cloner returns a copy of itself that shares nothing which a hook changes in place.
type cloner[I any] interface{ clone() I }

// noIndex is the index of a table that is only read by key or in full.
type noIndex struct{}

var _ cloner[noIndex] = noIndex{}

func (noIndex) clone() noIndex { return noIndex{} }

// anyTable is what the state needs of a table, whatever its records. An entity writes declare, and gets the rest by
// embedding a table.
type anyTable interface {
	declare()
	setNumber(int)
	putEntry(s *State, entry any)
	handler() (nouns []string, apply applyFunc)
	unshare()
	len() int
	writeParts(s *State, write partFunc) error
	readParts(s *State, records int, read partFunc) error
}

func (t *table[K, V, I]) setNumber(number int) { t.number = number }

func (t *table[K, V, I]) handler() ([]string, applyFunc) { return t.nouns, t.apply }

// unshare turns a shallow copy of a table into a clone.
func (t *table[K, V, I]) unshare() {
	t.records = maps.Clone(t.records)
	t.index = t.index.clone()
	if t.order != nil {
		t.order = t.order.clone()
	}
}

func (t *table[K, V, I]) len() int { return len(t.records) }

func (t *table[K, V, I]) get(key K) (V, bool) {
	record, ok := t.records[key]
	return record, ok
}

// put stores a record in a table of s, or deletes the key if the record is the zero value.
func (t *table[K, V, I]) put(s *State, key K, record V) {
	old := t.records[key]
	if old == record {
		return
	}
	if s.sharing.noting() {
		noted := &s.sharing.current
		noted.puts = append(noted.puts, notedPut{t.number, tableEntry[K, V]{key, record}})
	}
	if s.undo.recording() {
		s.undo.record(func() { t.replace(s, key, record, old) })
	}
	t.replace(s, key, old, record)
}

// putEntry repeats a put that another state has noted.
func (t *table[K, V, I]) putEntry(s *State, entry any) {
	noted := entry.(tableEntry[K, V])
	t.put(s, noted.key, noted.record)
}

func (t *table[K, V, I]) remove(s *State, key K) {
	var none V
	t.put(s, key, none)
}

// replace makes a change without recording it for undo.
func (t *table[K, V, I]) replace(s *State, key K, old, record V) {
	var none V
	switch {
	case record == none:
		t.drop(key)
	case old == none:
		t.insert(key, record)
	default:
		t.records[key] = record
	}
	if t.hook != nil {
		t.hook(s, key, old, record)
	}
}

func (t *table[K, V, I]) insert(key K, record V) {
	if t.records == nil {
		t.records = map[K]V{}
	}
	t.records[key] = record
	if t.order != nil {
		t.order.added = append(t.order.added, key)
	}
}

func (t *table[K, V, I]) drop(key K) {
	delete(t.records, key)
	if t.order == nil {
		return
	}
	t.order.removed++
	// Without this, keys that come and go would pile up in a table that is no longer listed.
	if t.order.removed > len(t.records) {
		t.order.merge(t.compare, t.has)
	}
}

func (t *table[K, V, I]) has(key K) bool {
	_, ok := t.records[key]
	return ok
}

func (t *table[K, V, I]) sortedKeys() []K {
	keys := slices.AppendSeq(make([]K, 0, len(t.records)), maps.Keys(t.records))
	slices.SortFunc(keys, t.compare)
	return keys
}

// all yields the records by key. It walks the keys as they were at the start, so the caller may apply events meanwhile.
func (t *table[K, V, I]) all() iter.Seq[V] {
	return func(yield func(V) bool) {
		switch {
		case t.order == nil:
			t.order = &keyOrder[K]{sorted: t.sortedKeys()}
		case len(t.order.added) > 0:
			t.order.merge(t.compare, t.has)
		}
		for _, key := range t.order.sorted {
			record, present := t.records[key]
			if present && !yield(record) {
				return
			}
		}
	}
}
