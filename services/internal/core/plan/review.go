package plan

import (
	"maps"
	"slices"

	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/message"
	"github.com/muster-fleet/muster/services/internal/core/rules"
)

// blockedReplica is a replica that cannot take its next step, with what the planner must know to wake it in time.
// It has no Obstacle if all that is wrong is that it keeps failing, which its health shows already.
type blockedReplica struct {
	rules.Blocked
	// cause is the sequence of the event that called for the step.
	cause uint64
	// unplaced is set to its demand if that found no node. queue then names the wait queue to join.
	unplaced *rules.Demand
	queue    queueKey
	// needsRoom is set to its demand if it cannot do without the room, which may then be kept for it.
	needsRoom *rules.Demand
	// hasQueuedMove is set if it is part of a move to a node that is already chosen, or waits for its home.
	hasQueuedMove bool
	// waitsForBudget is set if it waits only for maxMoving. While it must, so must the others of its group that do.
	waitsForBudget bool
}

// review proposes all that the replicas on a group's agenda can do now, and returns those that are blocked.
// It leaves on the agenda what must be reviewed again.
func (r *round) review(group rules.Group, a *agenda) []blockedReplica {
	defer r.pauseChooser(group, a)
	if a.all {
		a.listAll(r.state, group)
	}
	r.paused = a.paused

	blocked := r.advanceListed(group, a)
	switch {
	case group.Root().Removed:
		a.firstVacancy = noVacancy
	case group.Orphan():
		blocked = append(blocked, parentMissing(group.Root()))
	case group.Global():
		blocked = append(blocked, r.coverHosts(group, a)...)
	default:
		blocked = append(blocked, r.fillVacancies(group, a)...)
	}

	// A review that was cut short does not know all that is blocked.
	if !r.full() {
		r.explain(group, blocked)
	}
	return blocked
}

func parentMissing(sidekick *projections.Workload) blockedReplica {
	obstacle := &rules.Obstacle{Kind: rules.ParentMissing, Workload: sidekick.MachineOf}
	return blockedReplica{Blocked: rules.Blocked{Workload: sidekick.Name, Obstacle: obstacle}, cause: sidekick.Seq}
}

// advanceListed advances the agenda's listed and parked replicas together, in the order of their indexes. Once one of
// them has to wait for maxMoving, it skips the rest of the parked.
func (r *round) advanceListed(group rules.Group, a *agenda) (blocked []blockedReplica) {
	listed := slices.Sorted(maps.Keys(a.replicas))
	defer a.shrink(len(listed))
	budgetSpent := false
	for !r.full() {
		var index int
		tryParked := !budgetSpent && len(a.parked) > 0
		switch {
		case tryParked && (len(listed) == 0 || a.parked[0] < listed[0]):
			index = a.parked[0]
		case len(listed) > 0:
			index = listed[0]
			listed = listed[1:]
		default:
			return blocked
		}

		if rules.ReplicaOf(r.state, group, index).Interchangeable() {
			a.firstVacancy = min(a.firstVacancy, index)
			a.strike(index)
			continue
		}

		before := r.proposed
		b, isBlocked := r.advance(group, index)
		if isBlocked {
			blocked = append(blocked, b)
		}
		switch {
		case r.proposed > before:
			// It stays listed. The proposal may be refused or lost, and then no event would bring the replica back.
			a.unpark(index)
		case !isBlocked:
			a.strike(index)
		case b.waitsForBudget:
			a.park(index)
			budgetSpent = true
		default:
			a.unpark(index)
		}
	}
	return blocked
}

// advance proposes one replica's steps, until it has none left, is blocked, or the round is full.
func (r *round) advance(group rules.Group, index int) (b blockedReplica, isBlocked bool) {
	name := group.Root().Name
	for !r.full() {
		if _, exists := r.state.Workload(name); !exists {
			break // A removed workload goes with its last placement.
		}
		replica := rules.ReplicaOf(r.state, group, index)
		step := replica.Next()

		switch {
		case len(step.Facts) > 0:
			r.propose(message.Proposal{Workload: name, Replica: index}, step.Facts...)
		case step.Demand != nil && group.Global() && replica.Vacant():
			return blockedReplica{}, false // coverHosts places these.
		case step.Demand != nil:
			if noRoom := r.satisfy(step.Demand); noRoom != nil {
				if !step.Optional {
					step.Obstacle = noRoom
				}
				return r.describeBlocked(group, index, replica, step), true
			}
		case step.Obstacle != nil || step.Optional:
			return r.describeBlocked(group, index, replica, step), true
		default:
			return blockedReplica{}, false
		}
	}
	return blockedReplica{}, false
}

// describeBlocked describes a replica whose step cannot be taken now.
func (r *round) describeBlocked(group rules.Group, index int, replica rules.Replica, step rules.Step) blockedReplica {
	name := group.Root().Name
	b := blockedReplica{
		Blocked: rules.Blocked{Workload: name, Replica: index, Host: replica.StandsOn(), Obstacle: step.Obstacle},
		cause:   step.Cause,
	}
	if current := replica.Current(); current != nil {
		b.hasQueuedMove = current.Queued != nil || current.Heir != nil
	}
	if step.Obstacle != nil && (step.Obstacle.Kind == rules.HomeMisfit || step.Obstacle.Kind == rules.NoReturn) {
		b.hasQueuedMove = true
	}

	// Replicas wait equally long only if they wait for the same budget. Each member of a group has a budget of its own,
	// and a replica's own move does not count against it.
	moving := slices.ContainsFunc(r.state.Replica(name, index), func(p *projections.Placement) bool { return p.Moving })
	b.waitsForBudget = step.OverBudget && len(group) == 1 && !b.hasQueuedMove && !moving

	if step.Demand != nil {
		b.unplaced = step.Demand
		b.queue = r.chooser.queueKey(step.Demand)
		if !step.Optional {
			b.needsRoom = step.Demand
		}
	}
	return b
}

// fillVacancies places the replicas that have no placement at all. It stops at the first that does not fit, since the
// rest are like it.
func (r *round) fillVacancies(group rules.Group, a *agenda) (blocked []blockedReplica) {
	start := a.firstVacancy
	a.firstVacancy = noVacancy
	for index := start; index < group.Replicas() && len(blocked) < api.MaxListedVacancies; index++ {
		if !r.awaitsPlacement(group, index) {
			continue
		}
		// It counts as vacant until the log shows otherwise, since a proposal for it may be refused.
		a.firstVacancy = min(a.firstVacancy, index)

		switch {
		case r.full():
			return blocked
		case len(blocked) == 0:
			if b, isBlocked := r.advance(group, index); isBlocked {
				blocked = append(blocked, b)
			}
		case r.surveying:
			alike := blocked[0]
			alike.Replica = index
			blocked = append(blocked, alike)
		default:
			return blocked
		}
	}
	return blocked
}

// awaitsPlacement reports whether a replica has no placement and no home, and has not ended for good as a task does.
func (r *round) awaitsPlacement(group rules.Group, index int) bool {
	if len(r.state.Replica(group.Root().Name, index)) > 0 {
		return false // This is the usual case, and spares gathering the replica.
	}
	ending, _ := r.state.Ending(group.Root().Name, index)
	return !ending.Final && rules.ReplicaOf(r.state, group, index).Interchangeable()
}

// coverHosts gives a global a replica on each host of its agenda that should have one.
func (r *round) coverHosts(group rules.Group, a *agenda) (blocked []blockedReplica) {
	a.firstVacancy = noVacancy
	index := 0
	for _, name := range slices.Sorted(maps.Keys(a.hosts)) {
		if r.full() {
			break
		}
		host, known := r.state.Host(name)
		if !known || !r.lacksReplica(group, host) {
			delete(a.hosts, name)
			continue
		}

		index = rules.FreeIndex(r.state, group, index)
		step := rules.ReplicaOf(r.state, group, rules.IndexOn(r.state, group, host, index)).Next()
		misfit := step.Demand.Fit(host)
		if misfit.Fits() {
			r.place(step.Demand, host, nil)
			continue
		}

		// The host gets no index until it gets a replica, so the report counts on from the first vacant one.
		obstacle := &rules.Obstacle{Kind: rules.GlobalMisfit, Host: host.Name, Detail: misfit.On(host)}
		uncovered := rules.Blocked{Workload: group.Root().Name, Replica: index + len(blocked), Obstacle: obstacle}
		blocked = append(blocked, blockedReplica{Blocked: uncovered, cause: step.Cause, needsRoom: step.Demand})
	}
	return blocked
}

// lacksReplica reports whether a global should have a replica on a host, and has none there.
func (r *round) lacksReplica(group rules.Group, host *projections.Host) bool {
	return group.WantsOn(host) && !r.state.PlacedOn(host.Node.ID, group.Root().Name)
}
