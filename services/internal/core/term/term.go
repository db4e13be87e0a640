// Package term is one controller's time as leader, as a state machine. It has no clock, goroutine or connection, so a
// test can run it step by step, and delay or fail each thing that it asks for.
//
// Requests go in through Add, and the passing of time through Tick. Step does a small piece of work, and says what it
// needs before the next. The caller's loop is:
//
//	pass on the requests and ticks that have come
//	switch action := t.Step(now); action.Need {
//	case term.Input:   wait for a request or a tick, or for action.Until if that is set
//	case term.Contact: check that the state is the log's head, and call Contacted
//	case term.Confirm: check the same, and call Settled
//	case term.Append:  append action.Commit to the log, and call Settled
//	}
//	carry out t.Handoffs()
//
// One batch is open at a time, and none of its requests is answered before it is settled. So no answer rests on events
// that the log may not hold, or on a state that another leader has left behind. Package turn chooses whose turn it is.
package term

import (
	"errors"
	"slices"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/decide"
	"github.com/muster-fleet/muster/services/internal/core/turn"
)

// TickInterval is how often Tick should be called.
const TickInterval = 100 * time.Millisecond

const (
	// deafAfter is the longest gap between two contacts with the server that still counts as listening.
	deafAfter = time.Second
	// freshContact is how old the last check on who leads may be, for heartbeats that get no news.
	freshContact = 2 * TickInterval
	// heartbeatBacklog is how many heartbeats must wait unread for an agent's silence to prove nothing.
	heartbeatBacklog = 1000
	// laneSize bounds the requests that wait in each lane.
	laneSize = 32_768
	// A batch of at least leastCrowd requests makes the next wait for as many, up to longestLinger.
	leastCrowd    = 8
	longestLinger = 5 * time.Millisecond
)

// Need is what the caller must do before the next Step. The package comment says how to meet each.
type Need int

// The needs.
const (
	Nothing Need = iota
	Input
	Contact
	Confirm
	Append
)

// Action is the result of a Step.
type Action struct {
	Need   Need
	Commit []events.Event
	Until  time.Time
}

type phase int

const (
	between phase = iota
	// contacted means that housekeeping is next.
	contacted
	filling
	// waiting means that Contacted or Settled must be called.
	waiting
)

// Term is the state machine. It is not safe for concurrent use.
type Term struct {
	core  decide.Core
	queue turn.Queue[Request]
	phase phase

	// batch is the open batch, if any. taken holds its requests, and sealed is when it took the last.
	batch  *decide.Batch
	taken  []Request
	sealed time.Time
	// crowd is how many requests are expected by crowdUntil.
	crowd      int
	crowdUntil time.Time

	lastContact time.Time
	// restored is set once the receipts of earlier terms are known.
	restored bool
	handoffs []Handoff
	// trail is the end of the list of recent edits.
	trail *trail
}

// New begins a term. The core's state must be the log's head, with this controller's claim.
func New(core decide.Core) *Term {
	core.Liveness.ForgetBriefings()
	return &Term{core: core, trail: &trail{}}
}

// Add queues a request. It may be called at any time, also with a request that comes back from its Duty.
func (t *Term) Add(r Request) {
	sender, lane := r.place()
	if t.queue.Waiting(lane) >= laneSize {
		t.refuse(r, Overloaded())
		return
	}
	t.queue.Add(sender, lane, r)
}

// Tick notes that TickInterval has passed. It may be called at any time.
func (t *Term) Tick() { t.queue.Tick() }

// Restore takes the receipts of earlier terms. Until then, a command with an ID of its own is told to try again.
func (t *Term) Restore(receipts []decide.Receipt, now time.Time) {
	t.core.Memory.Restore(receipts, now)
	t.restored = true
}

// Step decides at most one request, or does the housekeeping.
func (t *Term) Step(now time.Time) Action {
	switch t.phase {
	case waiting:
		panic("a step before the last one's need was met")
	case contacted:
		return t.housekeep(now)
	case filling:
		return t.fill(now)
	}
	switch t.queue.Next() {
	case turn.Housekeep:
		t.phase = waiting
		return Action{Need: Contact}
	case turn.Commit:
		t.phase = filling
		t.batch = t.core.Begin(now)
		return t.fill(now)
	}
	return Action{Need: Input}
}

// Link is what a contact has shown of the way to the log.
type Link int

// The states of the link.
const (
	Down Link = iota
	Steady
	// Reconnected means that it is up, but has been down since the last contact.
	Reconnected
)

// Contacted meets the need for a Contact. Agents' silence counts only for the time in which they could be heard.
func (t *Term) Contacted(now time.Time, link Link) {
	if link == Down {
		t.phase = between
		return
	}
	gap := now.Sub(t.lastContact)
	switch {
	case gap > deafAfter || link == Reconnected:
		t.core.Liveness.Reset()
	case t.queue.Waiting(turn.Heartbeats) < heartbeatBacklog:
		t.core.Liveness.Listened(gap)
	}
	t.lastContact = now
	t.phase = contacted
}

// housekeep writes what time has brought about.
func (t *Term) housekeep(now time.Time) Action {
	t.batch = t.core.Begin(now)
	t.batch.Housekeep()
	if commit := t.batch.Events(); len(commit) > 0 {
		t.phase = waiting
		return Action{Need: Append, Commit: commit}
	}
	t.Settled(now, nil)
	return Action{}
}

// fill decides the request whose turn it is, or seals the batch if there is none.
func (t *Term) fill(now time.Time) Action {
	if t.batch.Full() {
		return t.seal(now)
	}
	r, found := t.queue.Peek()
	if !found {
		// Busy clients come back as soon as they are answered, and a commit costs milliseconds however small it is.
		if len(t.taken) < min(t.crowd, turn.MostRequests) && now.Before(t.crowdUntil) {
			return Action{Need: Input, Until: t.crowdUntil}
		}
		return t.seal(now)
	}
	err := r.decide(t)
	if errors.Is(err, decide.ErrBatchFull) {
		t.queue.Postpone()
		t.crowd = 0 // The batch is too full to be worth a wait.
		return Action{}
	}
	t.queue.Take()
	t.taken = append(t.taken, r)
	return Action{}
}

// seal asks for whatever must happen before the batch's requests can be answered.
func (t *Term) seal(now time.Time) Action {
	t.phase = waiting
	t.sealed = now
	if commit := t.batch.Events(); len(commit) > 0 {
		return Action{Need: Append, Commit: commit}
	}
	if now.Sub(t.lastContact) >= freshContact || slices.ContainsFunc(t.taken, Request.hasNews) {
		return Action{Need: Confirm}
	}
	t.Settled(now, nil)
	return Action{}
}

// Settled meets the need for a Confirm or an Append. A refusal undoes the batch, and answers all of its requests.
// If the log may have moved on, the caller must then Close the term.
func (t *Term) Settled(now time.Time, refusal *api.Error) {
	batch, taken := t.batch, t.taken
	t.batch, t.taken, t.phase = nil, nil, between
	if refusal != nil {
		batch.Abort()
		for _, r := range taken {
			t.refuse(r, refusal)
		}
		return
	}
	batch.Commit()
	t.trail = t.trail.extend(batch.Events())
	if len(taken) > 0 {
		t.expectCrowd(now, len(taken), len(batch.Events()) > 0)
	}
	for _, r := range taken {
		if duty := r.conclude(t, now); duty == again {
			t.Add(r)
		} else {
			t.handoffs = append(t.handoffs, Handoff{r, duty})
		}
	}
}

func (t *Term) expectCrowd(now time.Time, taken int, wrote bool) {
	t.crowd = 0
	if wrote && taken >= leastCrowd {
		t.crowd = taken + t.queue.Len()
		t.crowdUntil = now.Add(min(now.Sub(t.sealed), longestLinger))
	}
}

// Close undoes the open batch, and refuses every request that waits. The caller still carries out the Handoffs.
func (t *Term) Close() {
	if t.batch != nil {
		t.Settled(time.Time{}, SteppingDown())
	}
	for _, r := range t.queue.Clear() {
		t.refuse(r, SteppingDown())
	}
}

func (t *Term) refuse(r Request, refusal *api.Error) {
	// An open batch's events are not in the log yet, so a refusal must not name their position.
	seq := t.core.State.Seq()
	if t.batch != nil {
		seq = 0
	}
	r.Refuse(seq, refusal)
	t.handoffs = append(t.handoffs, Handoff{r, Answer})
}

// Handoffs returns the requests that have left the term since the last call. Carry them out before the next Step.
func (t *Term) Handoffs() []Handoff {
	handoffs := t.handoffs
	t.handoffs = nil
	return handoffs
}
