package rules

import (
	"cmp"
	"slices"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
)

// DrainTrial finds out whether the drain of one host can finish, without the scheduler and without changing the state.
//
// It asks each replica on the host for its next step, and gives those that need room the first node that fits, the
// largest replica first. It counts the room that it has given away, but not whether those replicas get in each other's
// way by another rule. So a drain that passes the trial may still turn out to be blocked.
type DrainTrial struct {
	State *projections.State
	// Tried counts the nodes that it has looked at, so that a caller can bound the work.
	Tried int
	// given is the room that has been given away on each node.
	given map[events.NodeID]events.Resources
}

// Obstacle returns a replica that keeps a draining host from becoming empty, if there is one.
func (t *DrainTrial) Obstacle(host *projections.Host) (blocked Blocked, found bool) {
	t.given = map[events.NodeID]events.Resources{}
	placements := slices.Clone(t.State.PlacementsOn(host.Node.ID))
	slices.SortStableFunc(placements, largestFirst)

	asked := map[string]bool{}
	for _, p := range placements {
		replica := ReplicaOf(t.State, GroupOf(t.State, p.Workload), p.Replica)
		root := replica.group.Root().Name
		name := events.ReplicaName(root, p.Replica)

		var obstacle *Obstacle
		switch {
		case Unobserved(t.State, p):
			// Even if the replica moves, nobody can confirm that this placement has stopped.
			obstacle = replica.unconfirmed(p).Obstacle
		case !asked[name] && !Leaving(t.State, p) || replica.InMotion():
			obstacle = t.obstacleTo(replica, host)
			asked[name] = true
		}
		if obstacle != nil {
			return Blocked{Workload: root, Replica: p.Replica, Host: host.Name, Obstacle: obstacle}, true
		}
	}
	return Blocked{}, false
}

func largestFirst(a, b *projections.Placement) int {
	return cmp.Or(
		cmp.Compare(b.Charged.MemoryBytes, a.Charged.MemoryBytes),
		cmp.Compare(b.Charged.CPUMillis, a.Charged.CPUMillis),
		cmp.Compare(b.Charged.DiskBytes, a.Charged.DiskBytes),
	)
}

// obstacleTo returns what keeps one replica from leaving for good, or nil.
func (t *DrainTrial) obstacleTo(r Replica, host *projections.Host) *Obstacle {
	// A sidekick that has strayed from its root does not step aside. It has to follow the root, volume or not.
	strayed := r.Current() != nil && r.Current().Node != host.Node.ID
	if r.livesOn(host) && r.wanted() && drainedOnlyForMaintenance(host) && !strayed {
		return cmp.Or(NoWayBack(t.State, host), r.tooManyAside(host))
	}
	step := r.Next()
	obstacle := step.Obstacle
	switch {
	case step.Demand != nil && !step.Optional:
		return t.giveRoom(step.Demand)
	case obstacle == nil:
		return nil
	case obstacle.Lasts() || obstacle.Kind == BudgetHalted:
		return obstacle
	case obstacle.Kind != BudgetMoving:
		return nil
	case t.stuckInMotion(obstacle.Replica):
		return obstacle
	}
	// It only waits for its turn, and will need room then.
	return t.giveRoom(r.MoveTo("", events.ForDrain, ""))
}

// stuckInMotion reports whether the move of a replica, such as web/2, will not finish by itself.
func (t *DrainTrial) stuckInMotion(name string) bool {
	workload, index, _ := events.ParseReplica(name) // The name is this package's own.
	return ReplicaOf(t.State, GroupOf(t.State, workload), index).Next().Obstacle.Lasts()
}

// giveRoom finds a node for a demand, or says that there is none.
func (t *DrainTrial) giveRoom(d *Demand) *Obstacle {
	fitsAlone := false
	for host := range t.State.Hosts() {
		t.Tried++
		if !host.Reserved() || !d.Fit(host).Fits() {
			continue
		}
		fitsAlone = true
		load := LoadOf(t.State, host)
		load.Used = load.Used.Plus(t.given[host.Node.ID])
		if d.Room(load, d.Resources).Fits() {
			t.given[host.Node.ID] = t.given[host.Node.ID].Plus(d.Resources)
			return nil
		}
	}
	if fitsAlone {
		return &Obstacle{Kind: RoomForSomeOnly}
	}
	return &Obstacle{Kind: NoNodeFits, Choice: d.tally()}
}
