package projections

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-fleet/muster/events"
)

// fact is the part of an event on which the state may depend.
type fact struct {
	Seq   uint64
	Time  time.Time
	Actor string
	Data  events.Data
}

// An applyFunc folds an event into the state. It must make all its checks before its first put, so that a failure
// changes nothing. It returns errUnhandled for a type that it has no case for.
//
// It may only put records and change the head, and a table's hook may neither put nor read the head. Savepoints and
// followers rely on that.
type applyFunc func(*State, fact) error

var errUnhandled = errors.New("no table handles events of that type")

// appliers holds, under the noun of an event type, the function that applies such events.
var appliers = collectAppliers()

func collectAppliers() map[string]applyFunc {
	byNoun := map[string]applyFunc{"log": (*State).applyToLog, "brake": (*State).applyToBrake}
	for name, t := range New().tables.all() {
		nouns, apply := t.handler()
		for _, noun := range nouns {
			if byNoun[noun] != nil {
				panic(fmt.Sprintf("projections: table %s is the second to handle %s events", name, noun))
			}
			byNoun[noun] = apply
		}
	}
	return byNoun
}

// Apply folds one committed event into the state. It never judges a fact, because old logs must
// replay under new rules. It fails, and changes nothing, on an event that it cannot understand,
// or that names something which the log never created.
func (s *State) Apply(e events.Event) error {
	if e.Seq <= s.head.Seq {
		return fmt.Errorf("event %d comes after event %d", e.Seq, s.head.Seq)
	}
	repeated := s.repeatNote(e.Seq, e.ID)
	if repeated {
		return nil
	}

	s.sharing.beginNote(e.ID)
	if err := s.dispatch(fact{Seq: e.Seq, Time: e.Time, Actor: e.Actor, Data: e.Data}); err != nil {
		return fmt.Errorf("apply event %d (%s): %w", e.Seq, e.Data.Type(), err)
	}
	s.head.Seq = e.Seq
	if e.Time.After(s.head.Time) {
		s.head.Time = e.Time
	}
	s.sharing.endNote(s.head)
	return nil
}

func (s *State) dispatch(e fact) error {
	if unknown, ok := e.Data.(*events.Unknown); ok {
		version := unknown.DataVersion
		return fmt.Errorf("this release does not know that type at data version %d; upgrade muster", version)
	}
	apply, handled := appliers[e.Data.Type().Noun()]
	if !handled {
		return errUnhandled
	}
	return apply(s, e)
}

// applyToLog applies the events about the log itself, which change only the head.
func (s *State) applyToLog(e fact) error {
	claim, ok := e.Data.(*events.LogClaimed)
	if !ok {
		return errUnhandled
	}
	s.head.Controller = claim.Controller
	if claim.Void != nil {
		// Clip makes append copy the list, which clones and savepoints share.
		s.head.Voids = append(slices.Clip(s.head.Voids), *claim.Void)
	}
	return nil
}
