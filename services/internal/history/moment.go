package history

import (
	"context"
	"strconv"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/journal"
	"github.com/muster-fleet/muster/services/internal/suggest"
)

// point is a moment in the log: a sequence, or a time if that is not zero. The zero value is now.
type point struct {
	set  bool
	seq  uint64
	time time.Time
}

func parsePoint(field string, moment api.Moment, now time.Time) (point, error) {
	text := string(moment)
	if text == "" || text == "now" {
		return point{}, nil
	}
	if seq, err := strconv.ParseUint(text, 10, 64); err == nil {
		return point{set: true, seq: seq}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04Z07:00", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil && !t.IsZero() {
			return point{set: true, time: t}, nil
		}
	}
	if ago, err := api.Duration(text).Parse(field); err == nil {
		return point{set: true, time: now.Add(-ago)}, nil
	}
	refusal := api.Refuse(api.Invalid, "%s: %q is no point in the log", field, suggest.Clip(text)).
		WithHint("give a sequence (41), a time with its zone (2026-03-01T14:00:00Z), a UTC date, or how long ago (2h)")
	refusal.Field = field
	return point{}, refusal
}

// covers reports whether something at this sequence and time lies at or before the point.
func (p point) covers(seq uint64, at time.Time) bool {
	if p.time.IsZero() {
		return !p.set || seq <= p.seq
	}
	return !at.After(p.time)
}

// at lends read the state as of a point.
func (h *History) at(ctx context.Context, p point, read func(*projections.State) error) error {
	var head uint64
	current := false
	err := h.source.Now(ctx, func(state *projections.State) error {
		if head, current = state.Seq(), p.covers(state.Seq(), state.Time()); p.seq > head {
			return api.Refuse(api.NotFound, "no sequence %d", p.seq).WithHint("the log ends at %d", head)
		}
		if current {
			return read(state)
		}
		return nil
	})
	if err != nil || current {
		return err
	}
	return h.past.at(ctx, h.source, p, head, read)
}

// lastMoment returns the point just before a node was released.
func (h *History) lastMoment(ctx context.Context, node events.NodeID) (point, error) {
	var last point
	subject := events.Event{Data: &events.HostReleased{OnHost: events.OnHost{Host: node.Host()}}}.Subject()
	err := h.committed(ctx, 0, journal.Forever, []string{subject}, func(e events.Event) error {
		if released, ok := e.Data.(*events.HostReleased); ok && released.Node == node {
			last = point{set: true, seq: e.Seq - 1}
			return journal.Stop
		}
		return nil
	})
	return last, err
}

// committed is Source.Scan without the events of torn commits.
func (h *History) committed(ctx context.Context, after, until uint64, subjects []string, visit func(events.Event) error) error {
	var voids []events.Range
	err := h.source.Now(ctx, func(state *projections.State) error {
		until, voids = min(until, state.Seq()), state.Voids()
		return nil
	})
	if err != nil || after >= until {
		return err
	}
	return h.source.Scan(ctx, after, until, subjects, func(e events.Event) error {
		for _, void := range voids {
			if void.Contains(e.Seq) {
				return nil
			}
		}
		return visit(e)
	})
}
