package rules

import (
	"slices"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
)

// continueMove takes a move that has begun one step further, or takes it back.
func (r Replica) continueMove() Step {
	moving := slices.DeleteFunc(slices.Clone(r.seats), func(s seat) bool {
		return s.old == nil && (s.current == nil || s.current.State != projections.Waiting)
	})
	for _, s := range moving {
		if reason := r.pointless(s); reason != "" {
			return withdraw(moving, reason)
		}
	}
	if !slices.ContainsFunc(moving, func(s seat) bool { return s.old != nil }) {
		return r.startWaiting(moving)
	}
	var step Step
	for _, s := range moving {
		switch {
		case s.old == nil:
			continue
		case s.current.State == projections.Waiting:
			step.Facts = append(step.Facts, stop(s.old, "it stops before its replacement starts"))
		case s.current.Ready() || s.current.State == projections.Running && ailing(s.old):
			step.Facts = append(step.Facts, stop(s.old, "its replacement runs on "+s.current.Node.Host()))
		case s.current.Health == projections.Unhealthy:
			return unhealthy(s.current)
		default:
			return Step{Waits: "its replacement is starting on " + s.current.Node.Host()}
		}
		step.Cause = max(step.Cause, s.current.Seq)
	}
	return step
}

// ailing reports whether a placement serves so little that any replacement that runs is as good.
func ailing(p *projections.Placement) bool {
	return p.Health == projections.Unhealthy || p.State == projections.Assigned
}

// pointless says why a replacement should be withdrawn, or "".
func (r Replica) pointless(s seat) string {
	switch to := r.host(s.current); {
	case to.Draining():
		return to.Name + " is draining"
	case to.Lost():
		return to.Name + " is lost"
	case s.current.Revision != s.Revision:
		return "the workload has another revision"
	case s.old == nil:
		return "" // The old placement is stopping already, so the move completes.
	case s.current.Purpose == events.ForDrain && !r.draining():
		return "the drain was cancelled"
	case s.current.Purpose == events.ForLoss && !s.current.Ready() && !r.anyOld((*projections.Host).Lost):
		return "the lost host is back"
	}
	return ""
}

func (r Replica) draining() bool { return r.anyOld((*projections.Host).Draining) }

func (r Replica) anyOld(is func(*projections.Host) bool) bool {
	return slices.ContainsFunc(r.seats, func(s seat) bool { return s.old != nil && is(r.host(s.old)) })
}

func withdraw(moving []seat, reason string) Step {
	var step Step
	for _, s := range moving {
		step.Facts, step.Cause = append(step.Facts, stop(s.current, "withdrawn: "+reason)), s.current.Born
	}
	return step
}

// startWaiting assigns the room that was set aside, once the old placements' stops are confirmed.
func (r Replica) startWaiting(waiting []seat) Step {
	var step Step
	for _, s := range waiting {
		for _, p := range s.stopping {
			if r.exclusive() || p.ID == s.current.Replaces {
				if r.host(p).Lost() {
					return r.unconfirmed(p)
				}
				return Step{Waits: "its stop on " + p.Node.Host() + " is not confirmed yet"}
			}
		}
	}
	for _, s := range waiting {
		p, host := s.current, r.host(s.current)
		if misfit := Admits(host); !misfit.Fits() {
			return withdraw(waiting, misfit.On(host))
		}
		step.Cause = p.Born
		step.Facts = append(step.Facts, &events.PlacementAssigned{Agentless: host.Agentless, Assignment: events.Assignment{
			OnPlacement: p.On("the old placement has ended"), Revision: p.Revision, Purpose: p.Purpose,
			Replaces: p.Replaces, From: p.From, Budgeted: p.Moving, Endpoint: p.Endpoint,
		}})
	}
	return step
}

// followQueue begins a move that an operator asked for, when its turn has come.
func (r Replica) followQueue() Step {
	p := r.Current()
	if p.Queued == nil {
		return Step{}
	}
	drop := func(reason string) Step {
		return Step{Facts: []events.Data{&events.PlacementStayed{OnPlacement: p.On(reason)}}, Cause: p.Queued.Seq}
	}
	host, ok := r.state.Node(p.Queued.To)
	if !ok {
		return drop("reservation " + string(p.Queued.To) + " has ended")
	}
	d := r.MoveTo(host.Node.ID, p.Queued.Purpose, p.Queued.Reason)
	if len(d.Members) == 0 {
		return drop("it is there already")
	}
	switch misfit := d.Fit(host); {
	case misfit.Fits():
		return begin(d, p.Queued.Seq)
	case d.MakingWay(misfit, host, p.Queued.Seq):
		return Step{Waits: "other work is leaving " + host.Name}
	default:
		return drop(misfit.On(host))
	}
}

// MakingWay reports whether a misfit may pass, because work is leaving the host. Only moves
// queued before seq count, so queued moves cannot wait for each other in a circle.
func (d *Demand) MakingWay(misfit Misfit, host *projections.Host, seq uint64) bool {
	inTheWay := d.state.PlacementsOn(host.Node.ID)
	if misfit.rule == tooMany {
		inTheWay = d.state.PlacementsOf(d.Group.Root().Name)
	}
	return misfit.rule.passing && slices.ContainsFunc(inTheWay, func(p *projections.Placement) bool {
		return Leaving(d.state, p) && !HostOf(d.state, p).Lost() || p.Queued != nil && p.Queued.Seq < seq
	})
}
