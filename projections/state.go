package projections

import (
	"iter"
	"reflect"
	"time"

	"github.com/muster-fleet/muster/events"
)

// Version is that of a State's JSON. Only states of one version can be compared by it.
const Version = imageVersion

// imageVersion must grow whenever Apply, a record or the list of tables changes, so that an older snapshot is not taken
// for the result of a replay, and the digests of two releases are not compared.
const imageVersion = 7

// State is the fleet as of one event. It is not safe for concurrent use.
//
// The records and slices that its methods return never change afterwards, because
// Apply replaces them. They are shared, so callers must not change them either.
type State struct {
	head    head
	tables  tables
	undo    undoLog
	sharing sharing
}

// tables is the only list of the kinds of record. A snapshot is loaded in this order, so a table must come after those
// that its hook or its codec reads. The fields are exported only so that reflection can reach them.
type tables struct {
	Hosts        hostTable
	Workloads    workloadTable
	Placements   placementTable
	Homes        homeTable
	Endings      endingTable
	Ended        endedTable
	Maintenances maintenanceTable
	Turns        turnTable
}

// all yields each table with its name.
func (t *tables) all() iter.Seq2[string, anyTable] {
	return func(yield func(string, anyTable) bool) {
		for field, value := range reflect.ValueOf(t).Elem().Fields() {
			if !yield(field.Name, value.Addr().Interface().(anyTable)) {
				return
			}
		}
	}
}

// head is the part of the state that belongs to no record. Savepoints and clones copy it by value.
type head struct {
	Seq        uint64         `json:"seq"`
	Time       time.Time      `json:"time"`
	Controller string         `json:"controller"`
	Voids      []events.Range `json:"voids,omitempty"`
	// EndedCount is how many placements have ever ended.
	EndedCount uint64    `json:"endedCount"`
	Successes  successes `json:"successes,omitzero"`
	Brake      Brake     `json:"brake,omitzero"`
	Partial    bool      `json:"partial,omitempty"`
}

// New returns the state before the first event.
func New() *State {
	s := &State{}
	number := 0
	for _, t := range s.tables.all() {
		t.declare()
		t.setNumber(number)
		number++
	}
	return s
}

// Clone returns a state that later events change apart from s. It has no open savepoint.
func (s *State) Clone() *State {
	clone := &State{head: s.head, tables: s.tables}
	for _, t := range clone.tables.all() {
		t.unshare()
	}
	return clone
}

// Records counts the records of all tables.
func (s *State) Records() (count int) {
	for _, t := range s.tables.all() {
		count += t.len()
	}
	return count
}

// Seq returns the sequence of the last event applied.
func (s *State) Seq() uint64 { return s.head.Seq }

// Time returns the latest time of any event applied.
func (s *State) Time() time.Time { return s.head.Time }

// Controller names the controller that made the last claim.
func (s *State) Controller() string { return s.head.Controller }

// Voids returns the torn commits that claims have voided.
func (s *State) Voids() []events.Range { return s.head.Voids }
