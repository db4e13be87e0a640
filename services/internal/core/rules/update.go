package rules

import (
	"cmp"
	"fmt"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
)

// placeable returns a workload at the revision that its new placements get.
// While its update is halted, that is the last good one.
func (r Replica) placeable(w *projections.Workload) *projections.Workload {
	if r.state.Halted(w) == nil {
		return w
	}
	return w.AtRevision(w.Fallback.Revision)
}

// update replaces a member that runs another revision. A task is left to finish as it is.
func (r Replica) update() Step {
	var held Step
	for _, s := range r.seats {
		if !r.anchored(s) || s.current.Revision == s.Revision || s.Type == events.Task {
			continue
		}
		if halt := r.state.Halted(s.Workload); halt != nil {
			held = r.halted(s.Workload, halt)
			continue
		}
		reason := fmt.Sprintf("revision %d replaces %d", s.Revision, s.current.Revision)
		return r.replace(s, s.Workload, events.ForUpdate, reason, s.Seq)
	}
	return held
}

// restart replaces a member that is to be restarted. It stays on its node if it can, and starts first if there is room.
func (r Replica) restart() Step {
	for _, s := range r.seats {
		if !r.anchored(s) || !s.AwaitsRestart(s.current) {
			continue
		}
		cause := max(s.RestartSeq, s.current.RestartSeq)
		step := r.replace(s, r.placeable(s.Workload), events.ForRestart, "it is restarted", cause)
		if d := step.Demand; d != nil && d.Only == "" {
			switch host := r.host(s.current); {
			case d.Fit(host).Fits():
				d.Only = host.Node.ID
			case d.InPlace().Fit(host).Fits():
				// A move that stops first may not pass a failing update, so the budget has its say again.
				return begin(d.InPlace(), cause)
			}
		}
		return step
	}
	return Step{}
}

// halted tells why an outdated replica is not updated.
// While the replica that failed is there, that one is the stuck one.
func (r Replica) halted(w *projections.Workload, halt *projections.Halt) Step {
	obstacle := Obstacle{Kind: UpdateAbandoned, Revision: w.Revision, Host: halt.Node.Host(), Detail: halt.Reason}
	if FailsAtCurrentRevision(r.state, w) {
		obstacle.Kind = UpdateHalted
	}
	return blockedBy(obstacle, halt.Seq)
}

// FailsAtCurrentRevision reports whether a replica of the newest revision is unhealthy, on a host that is not lost.
func FailsAtCurrentRevision(state *projections.State, w *projections.Workload) bool {
	for p := range state.Failing(w.Name) {
		if p.Revision == w.Revision && !HostOf(state, p).Lost() {
			return true
		}
	}
	return false
}

// revert gives the last good revision to a replica that got the new one before its update halted, and keeps failing.
func (r Replica) revert() Step {
	for _, s := range r.seats {
		p := s.current
		if !r.anchored(s) || p.Revision != s.Revision || !p.KeepsFailing() {
			continue
		}
		reverts := s.Halt != nil
		if p.Purpose == events.ForUpdate {
			reverts = r.beyondBudget(s.Workload, p) && r.state.Halted(s.Workload) != nil
		}
		if !reverts {
			continue
		}
		good := r.placeable(s.Workload)
		reason := fmt.Sprintf("revision %d keeps failing, and %d is the last good one", p.Revision, good.Revision)
		return r.replace(s, good, events.ForRevert, reason, p.Seq)
	}
	return Step{}
}

// beyondBudget reports whether maxMoving earlier placements of the same update are failing too. That happens when a
// revision fails only after it has been ready for a while. The earlier ones stay, since the update goes on if they
// recover.
func (r Replica) beyondBudget(w *projections.Workload, p *projections.Placement) bool {
	earlier := 0
	for other := range r.state.Failing(w.Name) {
		if other.Born < p.Born && other.Revision == p.Revision && other.Purpose == events.ForUpdate {
			earlier++
		}
		if earlier >= w.MaxMoving {
			return true
		}
	}
	return false
}

// anchored reports whether a member has a placement, and so has the workload that it stands beside.
func (r Replica) anchored(s seat) bool { return s.current != nil && r.anchor(s) != nil }

// anchor is the placement beside which a member's new revision goes, even if the old one has drifted.
func (r Replica) anchor(s seat) *projections.Placement {
	return r.seat(cmp.Or(s.MachineOf, s.Name)).current
}

// replace gives one member another revision. A service on its own may go to any node; all else stays with its anchor.
func (r Replica) replace(s seat, w *projections.Workload, purpose events.Purpose, reason string, cause uint64) Step {
	d := r.demand(purpose, reason)
	d.add(w, s.current)
	d.StopFirst = r.exclusive()
	d.Budgeted = r.healthy(s.current)
	if len(r.seats) == 1 && s.Type != events.Global {
		return begin(d, cause)
	}
	anchor := r.anchor(s)
	d.Only = anchor.Node
	if anchor.Node == s.current.Node && !d.Fit(r.host(anchor)).Fits() {
		d = d.InPlace()
	}
	return r.checkOnlyNode(begin(d, cause))
}

// halt tells of a replacement that has turned out unhealthy after the old placement had to stop.
func (r Replica) halt() Step {
	for _, s := range r.seats {
		p := s.current
		if p == nil || p.Health != projections.Unhealthy {
			continue
		}
		holdsUpdate := p.Revision == s.Revision && (s.Halt != nil || r.state.Updating(s.Name))
		if p.Moving || holdsUpdate {
			return unhealthy(p)
		}
	}
	return Step{}
}

func unhealthy(p *projections.Placement) Step {
	obstacle := Obstacle{Kind: ReplacementUnhealthy, Host: p.Node.Host(), Detail: p.Reason}
	if p.Purpose == events.ForUpdate {
		obstacle.Revision = p.Revision
	}
	if p.Spec.MachineOf != "" {
		// The obstacle is shown for the whole group, and would otherwise read as if it were about the first member.
		obstacle.Replica = p.Name()
	}
	return blockedBy(obstacle, p.Seq)
}
