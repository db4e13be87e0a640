package projections

import "sync"

// The services of one process each fold the log into a state of their own, so each would work out every record again,
// and hold its own copy. Records never change, and Apply is deterministic, so one state can do that for them all.
//
// All that an event changes is the head, and the records that it puts. The source state notes those for each event.
// A follower that applies the same event later only repeats the note. An event is known by its ID, since a source may
// undo an event and give its sequence to another. A follower that finds no note applies the event by itself, which
// costs only time and memory.

// notedEvents is how far a follower may lag and still find notes: sixteen full commits.
const notedEvents = 16_000

// notebook holds the notes of the source's latest events, each under its sequence modulo the length.
type notebook struct {
	mu    sync.Mutex
	notes [notedEvents]note
}

// note is what one event changed.
type note struct {
	id   string
	head head
	puts []notedPut
}

type notedPut struct {
	// table is the table's number, and entry is a tableEntry of its types.
	table int
	entry any
}

type tableEntry[K, V any] struct {
	key    K
	record V
}

// copyFrom reuses the list of puts, so that a note costs no allocation.
func (n *note) copyFrom(other *note) {
	clear(n.puts)
	n.id = other.id
	n.head = other.head
	n.puts = append(n.puts[:0], other.puts...)
}

func (b *notebook) write(seq uint64, from *note) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.notes[seq%notedEvents].copyFrom(from)
}

// read gives a copy, so that the source need not wait while a follower repeats a note.
func (b *notebook) read(seq uint64, id string, into *note) (found bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	noted := &b.notes[seq%notedEvents]
	if noted.id != id {
		return false
	}
	into.copyFrom(noted)
	return true
}

// sharing is a state's part in this. The zero value shares nothing.
type sharing struct {
	notebook *notebook
	isSource bool
	// current is the note of the event that is being applied.
	current note
	// tables holds a follower's tables by their numbers.
	tables []anyTable
}

// Follower is Clone for a state that will apply the same events as s, soon after s has. The two then share the records
// that those events make. They may be used by different goroutines.
func (s *State) Follower() *State {
	if s.sharing.notebook == nil {
		s.sharing = sharing{notebook: &notebook{}, isSource: true}
	}
	follower := s.Clone()
	follower.sharing.notebook = s.sharing.notebook
	for _, t := range follower.tables.all() {
		follower.sharing.tables = append(follower.sharing.tables, t)
	}
	return follower
}

// repeatNote applies an event to a follower from its note, and reports whether there was one.
func (s *State) repeatNote(seq uint64, id string) bool {
	shared := &s.sharing
	// An event without an ID is only tried out, and will be undone.
	if shared.notebook == nil || shared.isSource || id == "" {
		return false
	}
	found := shared.notebook.read(seq, id, &shared.current)
	if !found {
		return false
	}

	for _, put := range shared.current.puts {
		shared.tables[put.table].putEntry(s, put.entry)
	}
	s.head = shared.current.head
	return true
}

// beginNote is called before an event is applied.
func (s *sharing) beginNote(id string) { s.current.copyFrom(&note{id: id}) }

// noting reports whether the event that is being applied gets a note.
func (s *sharing) noting() bool { return s.isSource && s.current.id != "" }

// endNote is called after an event has been applied, with the head that it has left.
func (s *sharing) endNote(after head) {
	if s.noting() {
		s.current.head = after
		s.notebook.write(after.Seq, &s.current)
	}
}
