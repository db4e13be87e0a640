package decide

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/message"
)

// Core is all that a controller knows.
type Core struct {
	State    *projections.State
	Memory   *Memory
	Liveness *Liveness
	NewID    func() string
}

// ErrBatchFull says that a request must wait for the next commit.
var ErrBatchFull = errors.New("the commit has no room for the request")

// Batch gathers the events of one commit. Each is applied at once, so that a request is
// decided against those before it. End a batch with Commit or Abort.
type Batch struct {
	Core
	now time.Time
	// limit is how many events the commit may hold.
	limit int
	// start is the state before the batch, for Abort.
	start  projections.Savepoint
	events []events.Event
	// decided holds the commands of this batch that have an ID, and unlogged those of them that left no event.
	decided  map[commandKey]recalled
	unlogged []Receipt
	// origin belongs to the request being decided.
	origin events.Origin
	// deciding is the command being decided. It is kept here to spare each command an allocation.
	deciding decision
}

// Begin starts a batch at the given time.
func (c Core) Begin(now time.Time) *Batch {
	return &Batch{
		Core: c,
		// The log stores microseconds, and a replay must give the state that was decided on.
		now:   now.UTC().Truncate(time.Microsecond),
		limit: api.MaxCommitEvents,
		start: c.State.Save(),
	}
}

// Unlimited lifts the limit on events, for a batch that will never be written.
func (b *Batch) Unlimited() *Batch {
	b.limit = math.MaxInt
	return b
}

// Events returns the batch's events so far, each marked with the sequence at which the commit ends.
func (b *Batch) Events() []events.Event {
	for i := range b.events {
		b.events[i].CommitEnd = b.State.Seq()
	}
	return b.events
}

// Commit keeps the batch, once it is in the log.
func (b *Batch) Commit() {
	b.start.Keep()
	for _, e := range b.Events() {
		b.Memory.Observe(e)
	}
	b.commitReceipts()
}

// Abort drops the batch.
func (b *Batch) Abort() { b.start.Undo() }

// Full reports whether the batch can take no more events.
func (b *Batch) Full() bool { return len(b.events) >= b.limit }

// HasRoom reports whether so many more events would fit. An empty batch always has room, since no later one has more.
func (b *Batch) HasRoom(events int) bool {
	return len(b.events) == 0 || len(b.events)+events <= b.limit
}

// noCause is the cause of an event that follows from its request alone.
const noCause = 0

// emit adds facts to the batch and applies them to the state. cause is the sequence of the event they follow from.
func (b *Batch) emit(cause uint64, facts ...events.Data) {
	for _, fact := range facts {
		e := events.Event{
			Seq:    b.State.Seq() + 1,
			ID:     b.NewID(),
			Time:   b.now,
			Origin: b.origin,
			Cause:  cause,
			Data:   fact,
		}
		if err := b.State.Apply(e); err != nil {
			panic(fmt.Sprintf("decided on an event that does not apply: %v", err))
		}
		if len(b.events) == cap(b.events) {
			// By itself append grows a long list by only a quarter, and so would copy a large commit many times.
			b.events = slices.Grow(b.events, len(b.events))
		}
		b.events = append(b.events, e)
	}
}

// atomically keeps all the events that decide emits, or none: they are undone if it refuses, or if they do not fit.
func (b *Batch) atomically(origin events.Origin, decide func() error) error {
	savepoint := b.State.Save()
	first := len(b.events)
	outer := b.origin

	b.origin = origin
	err := decide()
	b.origin = outer
	if err == nil {
		err = b.checkRoom(first)
	}
	if err != nil {
		savepoint.Undo()
		b.events = b.events[:first]
		return err
	}
	savepoint.Keep()
	return nil
}

// checkRoom says whether the request whose events begin at first fits in this commit, in a later one, or in none.
func (b *Batch) checkRoom(first int) error {
	needed := len(b.events) - first
	switch {
	case needed > b.limit:
		return tooLarge("the command needs %d events; one commit holds %d", needed, b.limit)
	case len(b.events) > b.limit:
		return ErrBatchFull
	}
	return nil
}

// oversized is the refusal of a command whose events do not fit in one commit.
type oversized struct{ error }

func (o oversized) Unwrap() error { return o.error }

func tooLarge(format string, args ...any) error {
	refusal := api.Refuse(api.TooLarge, format, args...).WithHint("send it in parts, as the muster command does")
	return oversized{refusal}
}

// ifRoom is atomically for a decision that cannot refuse, so that it fails only if its events do not fit.
func (b *Batch) ifRoom(origin events.Origin, decide func()) error {
	return b.atomically(origin, func() error {
		decide()
		return nil
	})
}

// asController emits what the controller does of its own accord. What does not fit is found again later.
func (b *Batch) asController(decide func()) {
	_ = b.ifRoom(events.Origin{Actor: message.ControllerActor}, decide)
}

// onHost returns the start of an event about a host and its present node.
func onHost(host *projections.Host, reason string) events.OnHost {
	return events.OnHost{Host: host.Name, Node: host.Node.ID, Reason: reason}
}

// host returns the present record of a host that is known to exist, with the batch's events applied.
func (b *Batch) host(name string) *projections.Host {
	host, _ := b.State.Host(name)
	return host
}

// empty reports whether the host's node has no placements.
func (b *Batch) empty(host *projections.Host) bool {
	return b.State.CountOn(host.Node.ID) == 0
}

// after returns the time that lies a validated duration from now, or the zero time if the duration is empty.
func (b *Batch) after(d api.Duration) time.Time {
	length, _ := d.Parse("")
	if length == 0 {
		return time.Time{}
	}
	return b.now.Add(length)
}
