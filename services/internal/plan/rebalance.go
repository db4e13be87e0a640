package plan

import (
	"context"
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
func Rebalance(ctx context.Context, state *projections.State, options Rebalancing) *api.Plan {
	first, revised := search(ctx, state, options)
	// A revised move may need room that only a later one frees. The first plan never does.
	if plan, whole := rehearse(state, options, revised); whole {
		return plan
	}
	plan, _ := rehearse(state, options, first)
	return plan
}

func newBalancer(state *projections.State, options Rebalancing) *balancer {
	b := &balancer{round: newRound(state, 0), options: options, inspector: rules.Inspect(state)}
	b.fleet.reserved()
	b.within = b.fleet.meeting(options.Selector)
	return b
}

// search makes the best moves until none is left. The early ones were chosen on a fleet that has changed since,
// so it then lets each choose its destination again, which costs no further move.
func search(ctx context.Context, state *projections.State, options Rebalancing) (first, revised []api.Move) {
	defer state.Save().Undo()
	b := newBalancer(state, options)
	units := b.units()
	// Pricing every unit again after each move would be exact, but slow; the larger the fleet, the rarer it is done.
	stride := max(4, len(units)*len(b.fleet.nodes)/20_000)
	for ctx.Err() == nil && b.pass(units, stride) {
	}
	first, b.revising = b.moves(), true
	for passes := 0; passes < revisions && ctx.Err() == nil; passes++ {
		if traded := b.exchange(units); !b.pass(units, 4*stride) && !traded {
			break
		}
	}
	return first, b.moves()
}

// revisions bounds the passes in which moves choose again.
const revisions = 4

// rehearse puts moves in an order in which each fits, and scores them. It reports whether all found their turn.
func rehearse(state *projections.State, options Rebalancing, moves []api.Move) (*api.Plan, bool) {
	defer state.Save().Undo()
	b := newBalancer(state, options)
	plan := &api.Plan{Moves: []api.Move{}, Before: b.score()}
	for left := -1; left != len(moves); {
		left, moves = len(moves), slices.DeleteFunc(moves, func(move api.Move) bool {
			replica := rules.ReplicaOf(state, rules.GroupOf(state, move.Workload), move.Replica)
			to, _ := state.Host(move.To)
			if to != nil && !replica.MoveTo(to.Node.ID, events.ForRebalance, "").Fit(to).Fits() {
				return false
			}
			b.supposeMoved(replica, to)
			plan.Moves = append(plan.Moves, move)
			return true
		})
	}
	if plan.After = b.score(); options.MaxMoves == 0 || len(plan.Moves) < options.MaxMoves {
		plan.Stuck = b.drift()
	}
	return plan, len(moves) == 0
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

// drift lists what is left of it within the selector.
func (b *balancer) drift() (problems []api.Problem) {
	const listed = 1000
	for i, host := range b.fleet.hosts {
		for _, p := range b.state.PlacementsOn(host.Node.ID) {
			if !b.within[i] || len(problems) == listed {
				break
			}
			if drift := b.inspector.Drift(p); drift != "" && !rules.Leaving(b.state, p) {
				problems = append(problems, api.Problem{Workload: p.Workload, Replica: p.Replica, Host: host.Name, Reason: drift})
			}
		}
	}
	return problems
}
