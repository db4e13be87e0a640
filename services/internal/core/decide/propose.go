package decide

import (
	"errors"
	"slices"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/message"
	"github.com/muster-fleet/muster/services/internal/core/rules"
)

// Propose judges a scheduler's proposals. The scheduler saw an older log, so each step is worked
// out again here; only the choice of node is taken from it, and that must still fit.
func (b *Batch) Propose(proposals []message.Proposal) message.ProposalsReply {
	reply := message.ProposalsReply{Refused: map[int]string{}}
	origin := events.Origin{Actor: message.SchedulerActor}
	first := len(b.events)
	b.events = slices.Grow(b.events, len(proposals))
	for i, proposal := range proposals {
		err := b.atomically(origin, func() error { return b.judge(proposal) })
		if err != nil {
			reply.Refused[i] = err.Error()
		}
		if errors.Is(err, ErrBatchFull) {
			break
		}
	}
	b.finishDrainsSince(first)
	return reply
}

func (b *Batch) judge(p message.Proposal) error {
	w, ok := b.State.Workload(p.Workload)
	switch {
	case !ok || p.Replica < 0:
		return api.Refuse(api.Stale, "no workload %s", p.Workload)
	case p.Pending != nil:
		return b.recordPending(w, p)
	case p.Node != "":
		if err := b.place(p); err != nil {
			return err
		}
	}
	b.advance(p.Workload, p.Replica)
	return nil
}

// recordPending writes why a workload is stuck, and the room that is kept for it, if the log says otherwise.
func (b *Batch) recordPending(w *projections.Workload, p message.Proposal) error {
	var kept projections.KeptRoom
	if w.Kept != nil {
		kept = *w.Kept
	}
	unchanged := w.Pending == *p.Pending && kept.Node == p.Keeps && kept.Room == p.Room
	if w.Removed || unchanged {
		return nil
	}
	if _, live := b.State.Node(p.Keeps); p.Keeps != "" && !live {
		return api.Refuse(api.Stale, "reservation %s has ended", p.Keeps)
	}
	b.emit(min(p.Cause, b.State.Seq()), p.PendingFact())
	return nil
}

// place puts a replica on the proposed node, if it still needs that placement and still fits there.
func (b *Batch) place(p message.Proposal) error {
	name := events.ReplicaName(p.Workload, p.Replica)
	step := rules.ReplicaOf(b.State, rules.GroupOf(b.State, p.Workload), p.Replica).Next()
	demand := step.Demand
	if demand != nil && p.InPlace {
		demand = demand.InPlace()
	}
	if !meets(p, demand) {
		return api.Refuse(api.Stale, "%s no longer needs that placement", name)
	}
	if p.InPlace && !demand.WithinBudget() {
		return api.Refuse(api.Stale, "%s may not stop first, since its maxMoving is used up", name)
	}
	if p.Purpose == events.ForLoss && b.Liveness.recovering() {
		return api.Refuse(api.Unavailable, "%s waits, since agents that were lost together are returning", name)
	}
	host, ok := b.State.Node(p.Node)
	if !ok {
		return api.Refuse(api.Stale, "reservation %s has ended", p.Node)
	}
	if misfit := demand.Fit(host); !misfit.Fits() {
		return api.Refuse(api.Conflict, "%s: %s", name, misfit.On(host))
	}
	taskWithAChoice := demand.Group.Root().Type == events.Task && demand.Only == ""
	if taskWithAChoice && b.pausedForProbation(host) {
		return api.Refuse(api.Unavailable, "%s waits, since the last tasks on %s all failed", name, host.Name)
	}
	b.emit(step.Cause, demand.Place(host, p.Choice, b.NewID)...)
	return nil
}

// meets reports whether a proposal answers what the replica needs now. demand is nil if it needs no placement.
func meets(p message.Proposal, demand *rules.Demand) bool {
	if demand == nil || demand.Purpose != p.Purpose {
		return false
	}
	return demand.Only == "" || demand.Only == p.Node
}

// advance takes a replica through the steps that need no choice of node.
func (b *Batch) advance(workload string, index int) {
	for {
		// Each step changes the state, so the group is looked up again.
		group := rules.GroupOf(b.State, workload)
		if group == nil {
			return
		}
		step := rules.ReplicaOf(b.State, group, index).Next()
		if len(step.Facts) == 0 {
			return
		}
		b.emit(step.Cause, step.Facts...)
	}
}
