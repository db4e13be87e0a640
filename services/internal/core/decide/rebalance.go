package decide

import (
	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/lookup"
	"github.com/muster-fleet/muster/services/internal/core/rules"
)

func init() {
	commands.add(newRow((*decision).rebalance, noHosts, mayRebalance, sizedBy(countMoves)))
}

func mayRebalance(d *decision, c *api.Rebalance) error {
	for _, move := range c.Moves {
		if err := d.checkWorkload(move.Workload); err != nil {
			return err
		}
	}
	return nil
}

// rebalance carries out a plan that package forecast made. That saw an older state, so each move is checked again,
// and one that no longer makes sense is skipped with a warning.
func (d *decision) rebalance(c *api.Rebalance) error {
	d.reply.Plan = &api.Plan{Moves: []api.Move{}}
	for _, move := range c.Moves {
		if err := d.plannedMove(move); err != nil {
			d.warn("skipped a move: %v", err)
			continue
		}
		d.reply.Plan.Moves = append(d.reply.Plan.Moves, move)
	}
	return nil
}

func countMoves(c *api.Rebalance) int { return len(c.Moves) }

// plannedMove begins or queues one move of a plan.
func (d *decision) plannedMove(move api.Move) error {
	// A stale plan may name thousands of things that are gone, and its warnings show no hint.
	find := lookup.Finder{State: d.State, Terse: true}
	if _, err := find.Workload(move.Workload); err != nil {
		return err
	}
	group, replica, err := d.movable(move.Workload, move.Replica)
	if err != nil {
		return err
	}
	reason := move.Reason
	if d.reason != "" {
		reason = d.reason + ": " + reason
	}
	p := replica.Current()
	from := rules.HostOf(d.State, p)
	switch {
	case from.Name != move.From || len(from.Holds) > 0:
		return api.Refuse(api.Stale, "%s has left %s, or that host is held", p.Name(), move.From)
	case move.To == "" && replica.MendedByStopping(rules.Inspect(d.State)):
		// A global's replica has nowhere to go, so its drift is mended by stopping it.
		d.emit(noCause, replica.Stop(reason)...)
		return nil
	case group.Global() && move.To != move.From:
		return api.Refuse(api.Stale, "%s is where it belongs", p.Name())
	}
	host, err := find.Host(move.To)
	if err != nil {
		return err
	}
	return d.moveTo(replica, host, events.ForRebalance, reason)
}
