package rules

import (
	"slices"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
)

// Replica is one index of a group, with its live placements. It holds only until the state changes.
type Replica struct {
	state *projections.State
	group Group
	index int
	seats []seat
	// discards is set if its demands may leave its volumes behind.
	discards bool
}

// seat is one member's part of a replica.
type seat struct {
	*projections.Workload
	// current is the newest placement that is not stopping, and old is the one before it that still runs.
	current, old *projections.Placement
	stopping     []*projections.Placement
}

// ReplicaOf gathers the placements of one index of a group.
func ReplicaOf(state *projections.State, group Group, index int) Replica {
	r := Replica{state: state, group: group, index: index, seats: make([]seat, len(group))}
	for i, w := range group {
		s := seat{Workload: w}
		for _, p := range state.Replica(w.Name, index) {
			if p.State == projections.Stopping {
				s.stopping = append(s.stopping, p)
			} else {
				s.old, s.current = s.current, p
			}
		}
		r.seats[i] = s
	}
	return r
}

// Current returns the root's newest placement that is not stopping, or nil.
func (r Replica) Current() *projections.Placement { return r.seats[0].current }

// Vacant reports whether no member has any live placement.
func (r Replica) Vacant() bool {
	return !slices.ContainsFunc(r.seats, func(s seat) bool { return s.current != nil || len(s.stopping) > 0 })
}

// Interchangeable reports whether the replica is vacant, and so like every other vacant one of its group: if one of
// them has no room, none has. A global's is never placed by its index.
func (r Replica) Interchangeable() bool { return r.Vacant() && (r.Home() == nil || r.group.Global()) }

// InMotion reports whether a replacement is under way.
func (r Replica) InMotion() bool {
	return slices.ContainsFunc(r.seats, func(s seat) bool {
		return s.old != nil || s.current != nil && s.current.State == projections.Waiting
	})
}

// Whole reports whether every member stands beside the root.
func (r Replica) Whole() bool {
	return r.Current() != nil && len(r.gather(r.Current().Node, "", "").Members) == 0
}

// Drift returns the first drift among the members' placements, or "".
func (r Replica) Drift(inspector *Inspector) string {
	for _, s := range r.seats {
		if s.current == nil {
			return "its sidekick " + s.Name + " has no place beside it"
		}
		if drift := inspector.Drift(s.current); drift != "" {
			return drift
		}
	}
	return ""
}

// MendedByStopping reports whether the replica is a global's that has drifted, and so can only be mended by a stop.
// That a sidekick is missing is no reason: the replica would be no more whole for it.
func (r Replica) MendedByStopping(inspector *Inspector) bool {
	if !r.group.Global() || r.Drift(inspector) == "" {
		return false
	}
	return r.Whole() || !r.group.WantsOn(r.host(r.Current()))
}

// MoveTo returns the demand that brings every member to one node. With no node, the demand is for all of them anywhere.
func (r Replica) MoveTo(node events.NodeID, purpose events.Purpose, reason string) *Demand {
	d := r.gather(node, purpose, reason)
	replacesAny := slices.ContainsFunc(d.Replaced, func(p *projections.Placement) bool { return p != nil })
	d.StopFirst = replacesAny && r.exclusive()
	d.Budgeted = slices.ContainsFunc(d.Replaced, r.healthy)
	if purpose == events.ForRebalance || purpose == events.ForScale {
		// A move that only improves things never goes to an avoided node.
		d.Avoided = d.avoidedAt(r.state.Time())
	}
	return d
}

// Stop returns the events that stop every member.
func (r Replica) Stop(reason string) []events.Data {
	var facts []events.Data
	for _, s := range r.seats {
		for _, p := range []*projections.Placement{s.old, s.current} {
			if p != nil {
				facts = append(facts, stop(p, reason))
			}
		}
	}
	return facts
}

// gather returns a demand for the members that are not on the node yet.
func (r Replica) gather(node events.NodeID, purpose events.Purpose, reason string) *Demand {
	d := r.demand(purpose, reason)
	d.Only = node
	for _, s := range r.seats {
		if s.current == nil || s.current.Node != node {
			d.add(r.placeable(s.Workload), s.follows(r.exclusive()))
		}
	}
	return d
}

// follows returns the placement that a new one would come after.
func (s seat) follows(exclusive bool) *projections.Placement {
	if s.current == nil && exclusive && len(s.stopping) > 0 {
		return s.stopping[0]
	}
	return s.current
}

func (r Replica) demand(purpose events.Purpose, reason string) *Demand {
	return &Demand{
		Group:    r.group,
		Index:    r.index,
		Purpose:  purpose,
		Reason:   reason,
		Asked:    r.group.Asked(),
		state:    r.state,
		Discards: r.discards,
	}
}

// exclusive reports whether the replica must never run twice.
func (r Replica) exclusive() bool {
	return r.Home() != nil || slices.ContainsFunc(r.seats, func(s seat) bool {
		usesVolumes := len(s.Volumes) > 0 || s.current != nil && s.current.Volumes != nil
		return s.Singleton || usesVolumes || slices.ContainsFunc(s.stopping, runsAlone)
	})
}

// runsAlone reports whether a placement was made as one that must never run twice.
func runsAlone(p *projections.Placement) bool { return p.Spec.Singleton || p.Volumes != nil }

// healthy reports whether the budget protects a placement.
func (r Replica) healthy(p *projections.Placement) bool {
	return p != nil && p.State == projections.Running && p.Health != projections.Unhealthy && !r.host(p).Lost()
}

func (r Replica) host(p *projections.Placement) *projections.Host { return HostOf(r.state, p) }
