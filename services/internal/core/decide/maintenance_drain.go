package decide

import (
	"errors"
	"slices"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/calendar"
	"github.com/muster-fleet/muster/services/internal/core/message"
	"github.com/muster-fleet/muster/services/internal/core/rules"
)

// This file chooses the hosts that a maintenance drains next, and watches their drains.
//
// A host is drained only after a trial (rules.DrainTrial) has shown that its work can leave, so a blocked host costs no
// moves. A host that fails the trial is passed over, and tried again later. But if it lacks only room, and others of
// the same maintenance are out, it keeps its place in the order: their room may be what it needs.

const (
	// lookInterval is the least time between two trials of one host.
	lookInterval = time.Second
	// maxEffort is how many nodes the trials of one round may look at. It keeps a round to some milliseconds.
	maxEffort = 50_000
	// drainPatience is how long a drain that has begun may be blocked before it is taken back.
	drainPatience = 10 * time.Second
	// A host whose drain was taken back waits for setbackPause, and twice as long after each further setback, up to
	// setbackDoublings times. Otherwise two such hosts could push their work back and forth for ever.
	setbackPause     = 5 * time.Second
	setbackDoublings = 10
	// rehearsedSetbacks stands in for those pauses in a rehearsal: a host with so many setbacks is given up.
	rehearsedSetbacks = 2
)

type turnID struct{ maintenance, host string }

// look is what the last trial of a host found. It only paces the trials, so a new controller can do without it.
// Its moments are readings of the steady clock of Liveness, since the time of day may jump.
type look struct {
	// seq is that of the turn's step. A look at an earlier step counts for nothing.
	seq uint64
	// next is when the host is due for another trial.
	next time.Duration
	// giveUpAt is set while a drain under way is blocked. It is when that drain is to be taken back.
	giveUpAt time.Duration
}

func (w *walk) lastLook(turn *projections.Turn) look {
	last := w.Liveness.looks[turnID{turn.Maintenance, turn.Host}]
	if last.seq != turn.Seq {
		return look{seq: turn.Seq}
	}
	return last
}

func (w *walk) noteLook(turn *projections.Turn, l look) {
	w.Liveness.looks[turnID{turn.Maintenance, turn.Host}] = l
}

func (w *walk) forgetLook(turn *projections.Turn) {
	delete(w.Liveness.looks, turnID{turn.Maintenance, turn.Host})
}

func (w *walk) tired() bool { return w.Full() || !w.rehearsal && w.effort >= maxEffort }

// beginDrains fills a maintenance's free places with the first hosts that can go.
func (w *walk) beginDrains(name string) {
	m := w.maintenance(name)
	out := w.State.TurnsOut(name)
	// A failed host that is checked again may be of any group.
	mixed := slices.ContainsFunc(out, func(turn *projections.Turn) bool { return turn.Group != out[0].Group })
	if len(out) >= m.Spec.Parallel || mixed {
		return
	}
	if !w.rehearsal && !calendar.Open(m.Spec.Window, w.now) {
		w.blockIfNeverOpen(m)
		return
	}

	reachedGroup := false
	for turn := range w.State.Turns(m, m.FirstWaiting) {
		if len(out) >= m.Spec.Parallel || w.tired() {
			return
		}
		// A group's hosts stand together in the order, so none follows once the group of those that are out is passed.
		if len(out) > 0 && turn.Group != out[0].Group {
			if reachedGroup {
				return
			}
			continue
		}
		reachedGroup = len(out) > 0
		if turn.Step != events.StepWaiting || w.outInAnother(turn) || !w.dueForTrial(turn) {
			continue
		}

		switch w.tryToDrain(m, turn) {
		case drainBegun:
			out = append(out, turn)
		case drainMustWait:
			return
		case drainPassedOver:
		}
	}
}

// blockIfNeverOpen passes over all that wait for a window which has closed for good, so that someone hears of it.
func (w *walk) blockIfNeverOpen(m *projections.Maintenance) {
	if !calendar.Opening(*m.Spec.Window, w.now).IsZero() {
		return
	}
	for turn := range w.State.Turns(m, m.FirstWaiting) {
		if turn.Step == events.StepWaiting && !turn.Blocked && !w.Full() {
			w.asController(func() { w.block(turn, "the window never opens again") })
		}
	}
}

// outInAnother is for a turn that is not out itself.
func (b *Batch) outInAnother(turn *projections.Turn) bool {
	return slices.ContainsFunc(b.State.BusyTurns(turn.Host), func(other *projections.Turn) bool {
		return other.Step.Out()
	})
}

// dueForTrial paces the trials of a host that was passed over.
func (w *walk) dueForTrial(turn *projections.Turn) bool {
	switch {
	case !turn.Blocked:
		return true
	case w.rehearsal:
		return turn.Setbacks < rehearsedSetbacks
	case turn.Setbacks > 0 && w.since(turn.Since) < setbackPause<<min(turn.Setbacks-1, setbackDoublings):
		return false
	}
	return w.Liveness.listened >= w.lastLook(turn).next
}

// drainVerdict is what came of a host's turn to be drained.
type drainVerdict int

const (
	drainBegun drainVerdict = iota
	drainPassedOver
	// drainMustWait means that no later host may go first.
	drainMustWait
)

// errDrainBlocked undoes the hold that was set for a trial.
var errDrainBlocked = errors.New("the drain is blocked")

func (w *walk) tryToDrain(m *projections.Maintenance, turn *projections.Turn) drainVerdict {
	host := w.host(turn.Host)
	if departure := departureOf(m, turn, host); departure != "" {
		w.asController(func() { w.giveBack(turn, events.StepSkipped, departure) })
		return drainPassedOver
	}
	if reason := unableToWork(m, host); reason != "" {
		w.passOver(turn, reason)
		return drainPassedOver
	}

	var blocked rules.Blocked
	err := w.atomically(events.Origin{Actor: message.ControllerActor}, func() error {
		w.beginDrain(m, turn)
		var found bool
		blocked, found = w.trial(turn)
		if found {
			return errDrainBlocked
		}
		return nil
	})
	switch {
	case err == nil:
		w.forgetLook(turn)
		return drainBegun
	case !errors.Is(err, errDrainBlocked):
		return drainMustWait // The commit is full.
	case !blocked.Obstacle.AwaitsHosts() || len(w.State.TurnsOut(m.Name)) == 0:
		w.passOver(turn, blocked.String())
		return drainPassedOver
	case turn.Blocked:
		w.passOver(turn, turn.Reason) // It lacked room even with none of them out.
		return drainPassedOver
	case turn.Reason != awaitsRoom:
		w.asController(func() { w.step(turn, events.StepWaiting, awaitsRoom) })
	}
	return drainMustWait
}

const awaitsRoom = "its work cannot leave until a host that is out comes back"

func (w *walk) beginDrain(m *projections.Maintenance, turn *projections.Turn) {
	w.emit(m.Born, &events.MaintenanceStepped{OnTurn: w.onTurn(turn, m.Reason), Step: events.StepDraining})
	host := w.host(turn.Host)
	if _, held := host.Hold(m.HoldKey()); !held {
		w.setHold(w.State.Seq(), host, projections.Hold{HoldKey: m.HoldKey(), Reason: m.Reason})
	}
}

func (w *walk) trial(turn *projections.Turn) (rules.Blocked, bool) {
	trial := rules.DrainTrial{State: w.State}
	blocked, found := trial.Obstacle(w.host(turn.Host))
	w.effort += trial.Tried
	return blocked, found
}

// passOver names a waiting host as blocked, unless the log says so already, and puts off its next trial.
func (w *walk) passOver(turn *projections.Turn, reason string) {
	// A reason may hold counts that change all the time, so it is brought up to date only now and then.
	const rewordInterval = 10 * time.Minute
	reason = api.ClipTo(reason, api.MaxReasonBytes)
	outdated := reason != turn.Reason && w.since(turn.Since) >= rewordInterval
	if !turn.Blocked || outdated {
		w.asController(func() { w.block(turn, reason) })
		turn, _ = w.State.Turn(turn.Maintenance, turn.Host)
	}

	// A trial that fails has looked at every node. The more hosts are blocked, the less often each is tried, so that
	// together they leave most of the effort to the others.
	const intervalPerBlockedHost = 100 * time.Millisecond
	interval := max(lookInterval, time.Duration(len(w.Liveness.looks))*intervalPerBlockedHost)
	w.noteLook(turn, look{seq: turn.Seq, next: w.Liveness.listened + interval})
}

func (w *walk) block(turn *projections.Turn, reason string) {
	about := w.onTurn(turn, reason)
	w.emit(turn.Seq, &events.MaintenanceStepped{OnTurn: about, Step: events.StepWaiting, Blocked: true})
}

// reviewDrain makes an empty host ready, and takes back a drain that stays blocked.
func (w *walk) reviewDrain(turn *projections.Turn, host *projections.Host) {
	if w.empty(host) {
		w.forgetLook(turn)
		w.step(turn, events.StepReady, "")
		return
	}

	last := w.lastLook(turn)
	now := w.Liveness.listened
	justBegun := w.since(turn.Since) < lookInterval
	if !w.rehearsal && (justBegun || now < last.next || w.tired()) {
		return
	}
	blocked, found := w.trial(turn)
	last.next = now + lookInterval
	switch {
	case !found || blocked.Obstacle.AwaitsHosts() && w.someHostWillReturn():
		last.giveUpAt = 0
	case w.rehearsal || last.giveUpAt != 0 && now >= last.giveUpAt:
		w.block(turn, blocked.String())
		w.liftUnlessSuspect(turn, "its drain is blocked")
	case last.giveUpAt == 0:
		last.giveUpAt = now + drainPatience
	}
	w.noteLook(turn, last)
}

// someHostWillReturn reports whether any maintenance has a host out that is past its drain.
func (w *walk) someHostWillReturn() bool {
	for _, name := range w.State.MaintenancesWithHostsOut() {
		for _, turn := range w.State.TurnsOut(name) {
			if turn.Step != events.StepDraining {
				return true
			}
		}
	}
	return false
}

// mustTakeBack reports whether a host is out for a step that may no longer begin. A host that is ready goes on through
// a pause or a halt, since someone may be working on it already.
func mustTakeBack(m *projections.Maintenance, turn *projections.Turn) bool {
	stopped := m.State() != projections.MaintenanceRunning
	return stopped && turn.Step == events.StepDraining || m.Cancelled && turn.Step == events.StepReady
}

// takeBack returns a host on which no step has begun to those that wait.
func (b *Batch) takeBack(turn *projections.Turn, reason string) {
	if turn.Retried && b.maintenance(turn.Maintenance).Cancelled {
		b.fail(turn, "it had failed, and the maintenance was cancelled before its retry")
		return
	}
	b.step(turn, events.StepWaiting, "")
	b.liftUnlessSuspect(turn, reason)
}

// liftUnlessSuspect lifts the maintenance's hold, unless the host has failed before and so may be broken.
func (b *Batch) liftUnlessSuspect(turn *projections.Turn, reason string) {
	if !turn.Retried {
		b.liftOwnHold(turn, reason)
	}
}
