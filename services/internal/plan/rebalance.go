package plan

import (
	"cmp"
	"container/heap"
	"maps"
	"math"
	"slices"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/rules"
)

// Rebalancing says what a rebalance may do.
type Rebalancing struct {
	// Selector limits the hosts that work may leave or enter.
	Selector string
	// MaxMoves is 0 for no limit.
	MaxMoves int
	// Movable says whether a placement may be moved.
	Movable func(*projections.Placement) bool
}

// Rebalance plans moves, best first, each replica at most once. It leaves the state as it found it.
func Rebalance(state *projections.State, options Rebalancing) *api.Plan {
	defer state.Save().Undo()
	b := &balancer{round: newRound(state, 0), options: options, plan: &api.Plan{Moves: []api.Move{}}, inspector: rules.Inspect(state)}
	b.fleet.reserved()
	b.within = b.fleet.meeting(options.Selector)
	b.plan.Before = b.score()
	units := b.units()
	// Pricing every unit again after each move would be exact, but slow; the larger the fleet, the rarer it is done.
	stride := max(3, len(units)*len(b.fleet.nodes)/20_000)
	for b.pass(units, stride) {
		units = slices.DeleteFunc(units, func(u *unit) bool { return u.moved })
	}
	b.plan.After = b.score()
	b.listStuck()
	return b.plan
}

type balancer struct {
	*round
	options   Rebalancing
	plan      *api.Plan
	within    []bool
	inspector *rules.Inspector
}

// unit is a replica that may move, with its best move as last priced.
type unit struct {
	group rules.Group
	index int
	moved bool

	demand *rules.Demand
	to     *projections.Host
	drift  string
	change cost
}

func (u *unit) compare(other *unit) int {
	mends := func(u *unit) int { return min(len(u.drift), 1) }
	return cmp.Or(mends(other)-mends(u), u.change.compare(other.change))
}

func (b *balancer) units() []*unit {
	var units []*unit
	for w := range b.state.Workloads() {
		group := rules.GroupOf(b.state, w.Name)
		if group.Root() != w || w.Removed || w.Type == events.Task {
			continue
		}
		for _, index := range b.occupied(group) {
			replica := rules.ReplicaOf(b.state, group, index)
			p := replica.Current()
			if p == nil || replica.InMotion() || p.Queued != nil || !b.options.Movable(p) {
				continue
			}
			if at := b.fleet.index[p.Node]; b.within[at] && len(b.fleet.hosts[at].Holds) == 0 && b.fleet.hosts[at].Serving() {
				units = append(units, &unit{group: group, index: index})
			}
		}
	}
	return units
}

// pass prices every unit, makes up to stride moves, and reports whether it made any.
func (b *balancer) pass(units []*unit, stride int) bool {
	var queue unitQueue
	for _, u := range units {
		if !b.done() && b.price(u) {
			queue = append(queue, u)
		}
	}
	heap.Init(&queue)
	made := 0
	// Prices go stale as moves are made, so each is checked again when its turn comes.
	for tries := len(queue) * 2; len(queue) > 0 && made < stride && tries > 0 && !b.done(); tries-- {
		u := heap.Pop(&queue).(*unit)
		switch {
		case made > 0 && !b.price(u):
		case made > 0 && len(queue) > 0 && queue[0].clearlyBeats(u):
			heap.Push(&queue, u)
		default:
			b.move(u)
			made++
		}
	}
	return made > 0
}

func (u *unit) clearlyBeats(other *unit) bool {
	discounted := *u
	discounted.change.imbalance *= 0.9
	return discounted.compare(other) < 0
}

func (b *balancer) done() bool {
	return b.options.MaxMoves > 0 && len(b.plan.Moves) >= b.options.MaxMoves
}

// price finds the unit's best move, and reports whether it is worth making.
func (b *balancer) price(u *unit) bool {
	replica := rules.ReplicaOf(b.state, u.group, u.index)
	from := b.fleet.index[replica.Current().Node]
	u.drift, u.to, u.change = replica.Drift(b.inspector), nil, cost{}
	if u.group.Global() && !u.group.WantsOn(b.fleet.hosts[from]) {
		return u.drift != ""
	}
	if !replica.Whole() {
		// Bringing the sidekicks to the root moves less than moving them all.
		u.demand = replica.MoveTo(replica.Current().Node, events.ForRebalance, "")
		if u.to = b.fleet.hosts[from]; u.demand.Fit(u.to).Fits() {
			return true
		}
	}
	if u.group.Global() {
		return u.drift != "" && replica.Whole()
	}
	u.demand, u.to = replica.MoveTo("", events.ForRebalance, ""), nil
	scorer := b.fleet.scorer(u.demand)
	staying := scorer.cost(from)
	best := staying
	best.imbalance -= b.leastGain(staying.imbalance, from)
	if u.drift != "" {
		best = cost{unmet: math.MaxInt32}
	}
	for i, host := range b.fleet.hosts {
		if i == from || !b.within[i] || b.fleet.nodes[i].balance != b.fleet.nodes[from].balance {
			continue
		}
		if c := scorer.cost(i); c.compare(best) < 0 && u.demand.Fit(host).Fits() {
			best, u.to, u.change = c, host, c.minus(staying)
		}
	}
	return u.to != nil
}

// leastGain is the smallest fall in imbalance that is worth a move: a share of one node's part in it.
func (b *balancer) leastGain(imbalance float64, at int) float64 {
	return imbalance * 0.2 / max(slices.Max(b.fleet.nodes[at].balance.nodes[:]), 20)
}

// move records a unit's move, and supposes it done. A global that breaks a rule has nowhere to go, so it stops.
func (b *balancer) move(u *unit) {
	replica := rules.ReplicaOf(b.state, u.group, u.index)
	move := api.Move{Workload: u.group.Root().Name, Replica: u.index, From: replica.Current().Node.Host(), Reason: u.reason()}
	if u.to != nil {
		move.To = u.to.Name
		u.demand = replica.MoveTo(u.to.Node.ID, events.ForRebalance, "")
	} else {
		u.demand = replica.MoveTo("", events.ForRebalance, "")
	}
	for _, old := range u.demand.Replaced {
		if old != nil {
			b.suppose(&events.PlacementEnded{OnPlacement: old.On(""), Outcome: events.Stopped})
		}
	}
	if u.to != nil {
		u.demand.StopFirst = false
		b.suppose(u.demand.Place(u.to, nil, b.newID)...)
	}
	u.moved, b.inspector = true, rules.Inspect(b.state)
	b.plan.Moves = append(b.plan.Moves, move)
}

func (u *unit) reason() string {
	switch {
	case u.drift != "":
		return "mends drift: " + u.drift
	case u.change.unmet < 0:
		return "meets more desired locations"
	case u.change.spread < 0:
		return "evens the spread"
	case u.change.together < 0:
		return "parts replicas that share a node"
	}
	return "evens the load"
}

func (b *balancer) score() api.Score {
	var score api.Score
	for _, host := range b.fleet.hosts {
		for _, p := range b.state.PlacementsOn(host.Node.ID) {
			if rules.Leaving(b.state, p) {
				continue
			}
			w, _ := b.state.Workload(p.Workload)
			score.Location += len(rules.Unmet(w, host))
			score.Drift += min(len(b.inspector.Drift(p)), 1)
		}
	}
	for _, owner := range slices.Sorted(maps.Keys(b.fleet.balances)) {
		score.Imbalance += b.fleet.balances[owner].imbalance()
	}
	score.Imbalance = math.Round(score.Imbalance*1e6) / 1e6
	return score
}

// listStuck names the drift that is left when no limit cut the plan short.
func (b *balancer) listStuck() {
	const listed = 1000
	for i, host := range b.fleet.hosts {
		for _, p := range b.state.PlacementsOn(host.Node.ID) {
			if !b.within[i] || b.done() || len(b.plan.Stuck) == listed {
				break
			}
			if drift := b.inspector.Drift(p); drift != "" && !rules.Leaving(b.state, p) {
				b.plan.Stuck = append(b.plan.Stuck, api.Problem{Workload: p.Workload, Replica: p.Replica, Host: host.Name, Reason: drift})
			}
		}
	}
}

type unitQueue []*unit

func (q *unitQueue) Len() int           { return len(*q) }
func (q *unitQueue) Less(i, j int) bool { return (*q)[i].compare((*q)[j]) < 0 }
func (q *unitQueue) Swap(i, j int)      { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }
func (q *unitQueue) Push(u any)         { *q = append(*q, u.(*unit)) }

func (q *unitQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
