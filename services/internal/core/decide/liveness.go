package decide

import (
	"fmt"
	"strings"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/internal/core/rules"
)

// This file decides when a silent agent is lost.
//
// One agent is lost once it has been silent for the timeout. When a large share of the fleet is lost, the cause is
// more likely the network than the hosts, and the mass-loss brake (rules.Braked) stops their work from being replaced.
// Agents that are cut off together time out up to a heartbeat apart, though, and return apart too. So that the brake
// covers the first and the last of them as well, the controller declares them lost together, and replaces nothing for
// one more timeout after the brake lifts.

// A host whose agent drops out flapDrops times within flapWindow is frozen for flapFreeze, so that it gets no new
// work that would only be lost again.
const (
	flapDrops  = 4
	flapWindow = 10 * time.Minute
	flapFreeze = 30 * time.Minute
)

// Liveness knows when each agent was last heard. Its clock runs only while the controller can listen,
// and starts afresh with each leader, so neither an outage nor a failover looks like the death of every host.
type Liveness struct {
	// interval is how often agents are told to send a heartbeat, and timeout how long one may be silent.
	interval, timeout time.Duration
	// listened is the clock. Every moment below is a reading of it.
	listened time.Duration
	// heard holds each agent's last heartbeat, by hostname.
	heard map[string]time.Duration
	// noneOverdueUntil is the earliest that any agent can be overdue, so most ticks need not look at every agent.
	// One that connects later is heard then, and so is overdue later still.
	noneOverdueUntil time.Duration
	// recoveryEnds is when the agents that were lost together have had their time to return.
	recoveryEnds time.Duration
	// brakeSeq is the last event about the brake that has been taken into account.
	brakeSeq uint64
	// looks holds what is known of the hosts of maintenances beyond the log (maintenance_drain.go).
	looks map[turnID]look
	// rivals holds the agents that were refused (rival.go), by hostname.
	rivals map[string]rival
	// probations holds the pauses of the hosts that are suspected of failing work (failing.go), by hostname.
	probations map[string]probation
	// briefings holds each agent's latest briefing (briefing.go), by hostname.
	briefings map[string]int64
	// aheadOfClock holds when a moment of the log was first found in the future (clock.go), by its Unix microseconds.
	aheadOfClock map[int64]time.Duration
}

// NewLiveness returns a Liveness that has just heard every agent.
func NewLiveness(interval, timeout time.Duration) *Liveness {
	return &Liveness{
		interval:     interval,
		timeout:      timeout,
		heard:        map[string]time.Duration{},
		looks:        map[turnID]look{},
		rivals:       map[string]rival{},
		probations:   map[string]probation{},
		briefings:    map[string]int64{},
		aheadOfClock: map[int64]time.Duration{},
	}
}

// Listened adds time during which a heartbeat would have got through.
func (l *Liveness) Listened(d time.Duration) { l.listened += d }

// Reset gives every agent the whole timeout again, after a time when none could be heard.
func (l *Liveness) Reset() {
	l.recoveryEnds = max(l.recoveryEnds-l.listened, 0)
	l.listened = 0
	l.noneOverdueUntil = 0
	clear(l.heard)
	clear(l.looks)
	clear(l.rivals)
	clear(l.probations)
	clear(l.aheadOfClock)
}

func (l *Liveness) hear(hostname string) { l.heard[hostname] = l.listened }

func (l *Liveness) silence(hostname string) time.Duration { return l.listened - l.heard[hostname] }

// quiet reports whether an agent has been silent for half the timeout, and so may be about to be lost.
func (l *Liveness) quiet(hostname string) bool { return l.silence(hostname) > l.timeout/2 }

// recovering reports whether agents that were lost together may still be returning.
func (l *Liveness) recovering() bool { return l.listened < l.recoveryEnds }

// noteMassLoss makes the recovery last until one timeout after the brake was last seen to be on.
func (b *Batch) noteMassLoss() {
	// An operator who has just changed or released the brake has decided not to wait.
	if seq := b.State.Brake().Seq; seq != b.Liveness.brakeSeq {
		b.Liveness.brakeSeq = seq
		b.Liveness.recoveryEnds = 0
	}
	if rules.Braked(b.State) {
		b.Liveness.recoveryEnds = b.Liveness.listened + b.Liveness.timeout
	}
}

// declareLost gives up the agents that have been silent for longer than the timeout.
func (b *Batch) declareLost() {
	if b.Liveness.listened < b.Liveness.noneOverdueUntil {
		return
	}
	timeout := b.Liveness.timeout
	quiet := b.State.Expected(b.Liveness.quiet)
	if len(quiet) == 0 {
		// Each agent has at least half of its timeout left.
		b.Liveness.noneOverdueUntil = b.Liveness.listened + timeout/2
		return
	}

	var overdue []*projections.Host
	var longest time.Duration
	counted := 0
	for _, host := range quiet {
		if host.CountsForBrake() {
			counted++
		}
		silence := b.Liveness.silence(host.Name)
		longest = max(longest, silence)
		if silence > timeout {
			overdue = append(overdue, host)
		}
	}

	// If losing every quiet agent would engage the brake, wait up to half a timeout more for all of them to be overdue.
	massLoss := rules.BrakedIfAlsoLost(b.State, counted)
	longestWait := timeout + timeout/2
	if massLoss && len(overdue) < len(quiet) && longest < longestWait {
		return
	}
	for _, host := range overdue {
		b.asController(func() { b.loseAgent(b.host(host.Name), massLoss) })
	}
}

func (b *Batch) loseAgent(host *projections.Host, massLoss bool) {
	// A loss counts against the host only if its agent neither signed off nor went down with many others, and no
	// maintenance is at work on it.
	dropped := host.Agent.Liveness == projections.AgentUp && !massLoss && !host.HeldForMaintenance()
	reason := "silent for more than " + b.Liveness.timeout.String()
	b.emit(noCause, &events.AgentLost{OnHost: onHost(host, reason), Drop: dropped})
	if dropped {
		b.freezeIfFlapping(b.host(host.Name))
	}
}

func (b *Batch) freezeIfFlapping(host *projections.Host) {
	var recent []string
	for _, drop := range host.Agent.Drops {
		if b.now.Sub(drop).Abs() <= flapWindow {
			recent = append(recent, drop.Format(time.TimeOnly))
		}
	}
	if len(recent) < flapDrops {
		return
	}
	if !heldAutomatically(host) && b.automaticHoldsLeft() <= 0 {
		return
	}
	reason := fmt.Sprintf("dropped out %d times in ten minutes, at %s UTC", len(recent), strings.Join(recent, ", "))
	b.setHold(b.State.Seq(), host, b.automaticFreeze(events.FlapHolder, reason, flapFreeze))
}
