package main

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-fleet/muster/events"
)

type outcome string

const (
	acknowledged outcome = "acknowledged"
	refused      outcome = "refused"
	unknown      outcome = "unknown"
	// answered is a query or a command that changes nothing.
	answered outcome = "answered"
)

// call is one request, as its client saw it. Each command writes at most one event.
type call struct {
	id         string
	start, end time.Time
	outcome    outcome
	seq        uint64
}

// history is what a run leaves to be checked.
type history struct {
	calls []call
	log   []events.Event
	// auditors holds what each saw, and digests what the projections hold at the log's end.
	auditors map[string][]events.Event
	digests  []string
}

func (h history) check() error {
	return errors.Join(h.checkOutcomes(), h.checkRealTime(), h.checkAuditors(), h.checkProjections())
}

func (h history) written() map[string][]events.Event {
	byID := map[string][]events.Event{}
	for _, e := range h.log {
		byID[e.CommandID] = append(byID[e.CommandID], e)
	}
	return byID
}

// An acknowledged command is in the log once, a refused one never, and one that timed out at most once.
func (h history) checkOutcomes() error {
	written := h.written()
	for _, c := range h.calls {
		found := written[c.id]
		most := map[outcome]int{acknowledged: 1, unknown: 1}[c.outcome]
		if err := errorIf(len(found) > most || c.outcome == acknowledged && (len(found) == 0 || found[0].CommitEnd != c.seq),
			"outcomes: %s was %s at %d, and is in the log %d times", c.id, c.outcome, c.seq, len(found)); err != nil {
			return err
		}
	}
	return nil
}

// Whatever begins after an answer has come lies later in the log, or sees at least as much of it.
func (h history) checkRealTime() error {
	written := h.written()
	begun := slices.SortedFunc(slices.Values(h.calls), func(a, b call) int { return a.start.Compare(b.start) })
	ended := slices.SortedFunc(slices.Values(h.calls), func(a, b call) int { return a.end.Compare(b.end) })
	var latest call
	for _, c := range begun {
		for ; len(ended) > 0 && ended[0].end.Before(c.start); ended = ended[1:] {
			if done := ended[0]; (done.outcome == acknowledged || done.outcome == answered) && done.seq > latest.seq {
				latest = done
			}
		}
		early := c.outcome == answered && c.seq < latest.seq || len(written[c.id]) > 0 && written[c.id][0].Seq <= latest.seq
		if err := errorIf(early, "real time: %s (%s at %d) began after %s had ended at %d", c.id, c.outcome, c.seq, latest.id, latest.seq); err != nil {
			return err
		}
	}
	return nil
}

func (h history) checkAuditors() error {
	for name, seen := range h.auditors {
		same := slices.EqualFunc(seen, h.log, func(a, b events.Event) bool { return bytes.Equal(a.Stored, b.Stored) })
		if err := errorIf(!same, "auditors: the %d events that %s saw are not the log's %d", len(seen), name, len(h.log)); err != nil {
			return err
		}
	}
	return nil
}

func (h history) checkProjections() error {
	return errorIf(len(slices.Compact(slices.Clone(h.digests))) != 1, "projections: their digests are %v", h.digests)
}

func TestTheCheckerFindsEachKindOfBadHistory(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	event := func(seq uint64, id string) events.Event {
		return events.Event{Seq: seq, CommitEnd: seq, Origin: events.Origin{CommandID: id}, Stored: []byte(id)}
	}
	for _, c := range []struct {
		finds string
		spoil func(*history)
	}{
		{"", func(*history) {}},
		{"outcomes: b was acknowledged", func(h *history) { h.log = h.log[:1] }},
		{"outcomes: a was acknowledged", func(h *history) { h.log = append(h.log, event(3, "a")) }},
		{"outcomes: no was refused", func(h *history) { h.log = append(h.log, event(3, "no")) }},
		{"outcomes: lost was unknown", func(h *history) { h.log = append(h.log, event(3, "lost"), event(4, "lost")) }},
		{"real time: a ", func(h *history) { h.calls[0].start, h.calls[0].end = at(5), at(6) }},
		{"real time: read ", func(h *history) { h.calls[4].seq = 1 }},
		{"auditors", func(h *history) { h.auditors["x"] = h.log[1:] }},
		{"auditors", func(h *history) { h.auditors["x"] = []events.Event{h.log[1], h.log[0]} }},
		{"projections", func(h *history) { h.digests[1] = "other" }},
	} {
		h := history{
			calls: []call{
				{"a", at(1), at(2), acknowledged, 1}, {"b", at(3), at(4), acknowledged, 2}, {"no", at(3), at(4), refused, 0},
				{"lost", at(3), at(4), unknown, 0}, {"read", at(7), at(8), answered, 2},
			},
			log: []events.Event{event(1, "a"), event(2, "b")}, digests: []string{"d", "d"},
		}
		h.auditors = map[string][]events.Event{"x": h.log}
		c.spoil(&h)
		if err := cmp.Or(h.check(), errors.New("")); !strings.Contains(err.Error(), c.finds) || c.finds == "" && err.Error() != "" {
			t.Errorf("wanted %q, got %q", c.finds, err)
		}
	}
}
