package projections

import (
	"fmt"
	"testing"

	"github.com/muster-fleet/muster/events"
)

// identified applies random events that have IDs, and returns those that the state took.
func (w *walk) identified(prefix string) (taken []events.Event) {
	for range w.IntN(burst) {
		e := nextEvent(w.state, w.fact(w.state))
		e.ID = fmt.Sprint(prefix, e.Seq)
		if w.state.Apply(e) == nil {
			taken = append(taken, e)
		}
	}
	return taken
}

func applyAll(t *testing.T, s *State, list []events.Event) {
	t.Helper()
	for _, e := range list {
		if err := s.Apply(e); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAFollowerSharesRecordsAndEqualsAReplay(t *testing.T) {
	forEachSeed(t, func(t *testing.T, w *walk) {
		follower := w.state.Follower()
		replay := New()
		for range burst {
			undone := w.state.Save()
			w.identified("undone")
			undone.Undo()

			taken := w.identified("kept")
			tried := follower.Save()
			applyAll(t, follower, taken)
			tried.Undo()
			mustMatch(t, "the follower after an undo", follower, dumpOf(replay))
			applyAll(t, follower, taken)
			applyAll(t, replay, taken)
			mustMatch(t, "the follower", follower, dumpOf(replay))
		}

		for id, p := range w.state.tables.Placements.records {
			if own, _ := follower.Placement(id); own != p {
				t.Errorf("the follower has its own copy of placement %s", id)
			}
		}
		for host := range w.state.Hosts() {
			if own, _ := follower.Host(host.Name); own != host {
				t.Errorf("the follower has its own copy of host %s", host.Name)
			}
		}
	})
}

// A controller may decide events that never reach the log, while its follower reads those of another controller.
func TestAFollowerTakesNoRecordOfAnotherEvent(t *testing.T) {
	forEachSeed(t, func(t *testing.T, w *walk) {
		rival := &walk{chance: w.chance, state: New()}
		follower := w.state.Follower()
		for range burst {
			lost := w.state.Save()
			w.identified("lost")
			lost.Undo()

			taken := rival.identified("kept")
			applyAll(t, follower, taken)
			mustMatch(t, "the follower", follower, dumpOf(rival.state))
			applyAll(t, w.state, taken)
		}
	})
}
