package plan

import (
	"slices"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/internal/rules"
)

// mover is a unit, where it now stands.
type mover struct {
	*unit
	at   int
	size shares
}

// exchange lets a planned move trade places with another, or go home while a replica from there goes in its stead.
// Once the load is nearly even, any single move overshoots; a trade shifts only the difference between
// two replicas, and costs no further move. It reports whether there was any.
func (b *balancer) exchange(units []*unit) (traded bool) {
	var movers []*mover
	stayers := map[string][]*mover{}
	for _, u := range units {
		if u.final || u.group.Global() || u.drift != "" && u.move == nil || !b.replica(u).Whole() {
			continue
		}
		replica := b.replica(u)
		m := &mover{u, b.fleet.index[replica.Current().Node], sharesOf(replica.MoveTo("", "", "").Resources)}
		if host := replica.Current().Node.Host(); u.moves() {
			movers = append(movers, m)
		} else {
			stayers[host] = append(stayers[host], m)
		}
	}
	for _, one := range movers {
		if other := b.bestPartner(one, movers, stayers[one.move.From]); other != nil {
			other.change = cost{}
			one.at, other.at = other.at, one.at
			for _, m := range []*mover{one, other} {
				m.to = b.fleet.hosts[m.at]
				b.move(m.unit)
			}
			traded = true
		}
	}
	return traded
}

func (b *balancer) bestPartner(one *mover, movers, atHome []*mover) (best *mover) {
	here := &b.fleet.nodes[one.at]
	least := -noise * noise
	for _, other := range slices.Concat(movers, atHome) {
		there := &b.fleet.nodes[other.at]
		if there == here || there.balance != here.balance || !one.moves() || !other.moves() && b.fleet.hosts[other.at].Name != one.move.From {
			continue
		}
		// The change in the summed variances, but for a common factor.
		change := 0.0
		for r, n := range here.balance.nodes {
			gained, lost := (other.size[r]-one.size[r])*here.scale[r], (other.size[r]-one.size[r])*there.scale[r]
			if shift := gained - lost; n > 0 {
				change += (gained*(2*here.used[r]+gained) - lost*(2*there.used[r]-lost) - shift*(2*here.balance.sum[r]+shift)/n) / n
			}
		}
		if change < least && !arePeers(one.group, other.group) && b.suits(one, other.at) && b.suits(other, one.at) {
			best, least = other, change
		}
	}
	return best
}

// suits reports whether a mover fits another node, and is no worse off there under the rules that come before load.
func (b *balancer) suits(m *mover, at int) bool {
	demand := b.replica(m.unit).MoveTo("", events.ForRebalance, "")
	scorer := b.fleet.scorer(demand)
	return scorer.counts(at).compare(scorer.counts(m.at)) <= 0 && demand.Fit(b.fleet.hosts[at]).Fits()
}

// arePeers reports whether two groups' costs and limits depend on each other's places, so that they cannot be priced apart.
func arePeers(a, b rules.Group) bool {
	tagged := func(w *projections.Workload) bool { return len(w.ExclusionTags) > 0 }
	return a.Root() == b.Root() || slices.ContainsFunc(a, tagged) && slices.ContainsFunc(b, tagged)
}
