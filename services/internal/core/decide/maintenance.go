package decide

import (
	"fmt"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/access"
	"github.com/muster-fleet/muster/services/internal/core/rules"
)

// A maintenance takes each of its hosts through these steps. All of its progress is in the log, so any controller can
// take the next step.
//
//	step       ends when                                             decided in
//	waiting    a place is free, and the drain looks possible         maintenance_drain.go
//	draining   the host is empty                                     maintenance_drain.go
//	ready      the agent is given run, or someone says begin         maintenance_job.go, maintenance_turns.go
//	working    run has ended, or someone says done                   maintenance_job.go, maintenance_turns.go
//	checking   the agent has been heard again, and check has passed  maintenance_job.go
//
// The host is then done, and its hold is lifted. From ready on, it may fail instead, and then stays held. This file
// holds the round that each housekeeping makes, and the steps that all the others share.

// walk is one round of the maintenances.
type walk struct {
	*Batch
	// effort counts the nodes that its drain trials have looked at.
	effort int
	// rehearsal is set in a forecast, whose clock stands still. Windows are then open, and nothing is waited for.
	rehearsal bool
}

func (b *Batch) walkMaintenances() {
	w := walk{Batch: b}
	for _, name := range b.State.MaintenancesWithHostsOut() {
		w.reviewHostsOut(name)
	}
	for _, name := range b.State.MaintenancesUnderWay() {
		w.proceed(name)
	}
	if len(b.State.MaintenancesUnderWay()) == 0 {
		clear(b.Liveness.looks)
	}
}

// Rehearse takes one maintenance a round further, as if the step and the check of each drained host had passed. Call it
// only on a copy of the state, and only once the scheduler and the agents have done all that they can.
func (b *Batch) Rehearse(name string) {
	w := walk{Batch: b, rehearsal: true}
	for _, turn := range b.State.TurnsOut(name) {
		if turn.Step != events.StepDraining {
			b.asController(func() { b.giveBack(turn, events.StepDone, "") })
		}
	}
	w.reviewHostsOut(name)
	w.proceed(name)
}

func (w *walk) reviewHostsOut(name string) {
	for _, turn := range w.State.TurnsOut(name) {
		w.asController(func() { w.reviewHostOut(turn) })
	}
}

// reviewHostOut takes the steps that need no word from an agent or an operator.
func (w *walk) reviewHostOut(turn *projections.Turn) {
	m := w.maintenance(turn.Maintenance)
	host := w.host(turn.Host)
	_, held := host.Hold(m.HoldKey())
	departure := departureOf(m, turn, host)

	switch {
	case departure != "" && turn.Step == events.StepDraining:
		w.giveBack(turn, events.StepSkipped, departure)
	case departure != "":
		w.fail(turn, departure)
	case mustTakeBack(m, turn):
		w.takeBack(turn, "the maintenance is "+string(m.State()))
	case !held:
		w.fail(turn, "someone lifted the maintenance's hold, so the host may take work")
	case turn.Step == events.StepDraining:
		w.reviewDrain(turn, host)
	case w.timedOut(m, turn):
		w.fail(turn, fmt.Sprintf("it was not done within %s: %s", timeoutOf(m), lacking(m, turn, host)))
	case turn.Step == events.StepChecking && !awaitsAgent(m, host):
		w.giveBack(turn, events.StepDone, "")
	}
}

// departureOf says why a host is no longer the maintenance's to work on, or "".
func departureOf(m *projections.Maintenance, turn *projections.Turn, host *projections.Host) string {
	switch {
	// The name of a host that was removed may have become another's alias.
	case !host.Registered || host.Name != turn.Host:
		return "the host was removed"
	case !access.Owners(m.Owners).Cover(host.Node.Owner):
		return "the host is no longer reserved for an owner of " + m.Actor
	}
	return ""
}

func timeoutOf(m *projections.Maintenance) time.Duration {
	return time.Duration(m.Spec.TimeoutMillis) * time.Millisecond
}

// timedOut reports whether a drained host has used up its time. A controller that has only begun to listen first gives
// the agents their chance to be heard, so that its own absence fails no host.
func (w *walk) timedOut(m *projections.Maintenance, turn *projections.Turn) bool {
	hasListened := w.Liveness.listened >= w.Liveness.timeout
	overdue := w.since(turn.Drained) >= timeoutOf(m)
	return !w.rehearsal && hasListened && overdue
}

// proceed drains further hosts, and notes the end of the maintenance.
func (w *walk) proceed(name string) {
	if w.maintenance(name).State() == projections.MaintenanceRunning {
		w.beginDrains(name)
	}
	m := w.maintenance(name)
	noneLeft := m.FirstWaiting == len(m.Hosts) && len(w.State.TurnsOut(name)) == 0
	if noneLeft && !m.Halted && !m.Over() {
		w.asController(func() { w.emit(m.Born, &events.MaintenanceFinished{OnMaintenance: onMaintenance(m, "")}) })
	}
}

// maintenance returns the present record of a maintenance that is known to exist.
func (b *Batch) maintenance(name string) *projections.Maintenance {
	m, _ := b.State.Maintenance(name)
	return m
}

func onMaintenance(m *projections.Maintenance, reason string) events.OnMaintenance {
	return events.OnMaintenance{Maintenance: m.Name, Reason: reason}
}

func (b *Batch) onTurn(turn *projections.Turn, reason string) events.OnTurn {
	about := events.OnHost{Host: turn.Host, Reason: api.ClipTo(reason, api.MaxReasonBytes)}
	if host := b.host(turn.Host); host.Name == turn.Host {
		about.Node = host.Node.ID
	}
	return events.OnTurn{Maintenance: turn.Maintenance, OnHost: about}
}

// step takes a host to a step.
func (b *Batch) step(turn *projections.Turn, step events.Step, reason string) {
	stepped := &events.MaintenanceStepped{OnTurn: b.onTurn(turn, reason), Step: step}
	if step == events.StepReady || step == events.StepWorking {
		stepped.Instance = b.host(turn.Host).Agent.Instance
	}
	b.emit(turn.Seq, stepped)
}

// giveBack takes a host to a step in which the maintenance does not hold it.
func (b *Batch) giveBack(turn *projections.Turn, step events.Step, reason string) {
	// A host is not done while a replica that stopped for it stays down. Nothing is wrong with the host itself, so it
	// is given back all the same, and its other replicas return.
	if obstacle := rules.NoWayBack(b.State, b.host(turn.Host)); obstacle != nil && step == events.StepDone {
		b.fail(turn, obstacle.String())
		b.liftOwnHold(turn, "its step is done")
		return
	}
	b.step(turn, step, reason)
	b.liftOwnHold(turn, reason)
}

func (b *Batch) liftOwnHold(turn *projections.Turn, reason string) {
	host := b.host(turn.Host)
	// If the name has become an alias of another of the maintenance's hosts, the hold is that one's.
	if _, included := b.State.Turn(turn.Maintenance, host.Name); included && host.Name != turn.Host {
		return
	}
	if hold, held := host.Hold(b.maintenance(turn.Maintenance).HoldKey()); held {
		b.emit(b.State.Seq(), lift(host, []projections.Hold{hold}, reason))
		b.bringHome(host.Name, hold.Seq)
	}
}

// fail leaves a host held, and halts the maintenance if that is one failure too many.
func (b *Batch) fail(turn *projections.Turn, reason string) {
	b.step(turn, events.StepFailed, reason)
	m := b.maintenance(turn.Maintenance)
	if m.Failures > m.Spec.MaxFailures && !m.Halted && !m.Cancelled {
		why := fmt.Sprintf("%s failed, and maxFailures is %d", turn.Host, m.Spec.MaxFailures)
		b.emit(b.State.Seq(), &events.MaintenanceHalted{OnMaintenance: onMaintenance(m, why)})
	}
}

// lacking says what a host that is out has yet to do.
func lacking(m *projections.Maintenance, turn *projections.Turn, host *projections.Host) string {
	job, live := turn.LiveJob()
	switch {
	case m.Spec.Run == nil && turn.Step != events.StepChecking:
		return "nobody said done"
	case host.Agent.Liveness != projections.AgentUp:
		return "its agent has not come back"
	case live:
		return fmt.Sprintf("its agent has not reported the end of the %s command", job.Kind)
	case awaitsBoot(m, turn, host):
		return "it has not booted again"
	case len(host.Agent.Troubles) > 0:
		return host.Agent.Troubles[0].Reason
	case turn.Checks > 0:
		return "the check has not passed: " + job.Reason
	}
	return "its agent has not been heard since the step"
}
