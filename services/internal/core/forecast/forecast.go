// Package forecast tells what a command would lead to, for dry runs and for planning a rebalance. It also answers
// questions of the form "what if": lose.go and fit.go.
//
// It has no model of its own. It runs the real controller and scheduler cores ahead on a copy of the state, with agents
// that obey at once (world.go), until nothing more happens. A dry run does that twice, without the command and with it,
// and reports the difference. For example, if web/0 is already leaving host a, a dry run of draining host b lists the
// moves off b, and not that of web/0.
package forecast

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/access"
	"github.com/muster-fleet/muster/services/internal/core/decide"
	"github.com/muster-fleet/muster/services/internal/core/past"
	"github.com/muster-fleet/muster/services/internal/core/plan"
	"github.com/muster-fleet/muster/services/internal/core/rules"
)

// maxListed bounds each list of a dry run's reply, to keep the reply within one message.
const maxListed = 2000

// DryRun decides a command and tells what would follow. It changes the state, so give it a copy.
// The dossier is nil unless the command needs one. If the context ends first, the reply is incomplete and must not be
// used.
func DryRun(
	ctx context.Context,
	state *projections.State,
	dossier *past.Dossier,
	owners access.Owners,
	origin events.Origin,
	command api.Command,
	now time.Time,
) (api.Reply, error) {
	if rebalance, ok := command.(*api.Rebalance); ok && len(rebalance.Moves) == 0 {
		return previewRebalance(ctx, state, dossier, owners, rebalance, now)
	}

	// What would happen anyway is not the command's doing.
	savepoint := state.Save()
	head := state.Seq()
	without := newWorld(state, now)
	anyway := without.settle(ctx)
	shelvedAnyway := without.planner.Shelved()
	planner := without.planner
	settled := state.Seq() == head
	savepoint.Undo()
	if !settled {
		planner = plan.NewForForecast(state) // The first one knows of events that have been undone.
	}

	w := newWorldWith(state, now, planner)
	batch := w.begin()
	reply, err := batch.CommandKnowing(dossier, owners, origin, command)
	if err != nil {
		return reply, err
	}
	w.commit(batch)
	f := w.settle(ctx)
	// A workload that is shelved both times is stuck anyway, so neither list needs it.
	shelved := planner.Shelved()
	f.Stuck = append(f.Stuck, shelvedProblems(shelved, shelvedAnyway)...)
	anyway.Stuck = append(anyway.Stuck, shelvedProblems(shelvedAnyway, shelved)...)
	for _, e := range batch.Events() {
		if started, ok := e.Data.(*events.MaintenanceStarted); ok {
			f.Maintenances = append(f.Maintenances, w.rehearse(ctx, started.Maintenance))
		}
	}

	aimedAt := func(hostname string) bool { return mustEmpty(state, command, reply, hostname) }
	f.Stuck = ownProblems(state, f.Stuck, anyway.Stuck, aimedAt)
	f.Tasks = ownProblems(state, f.Tasks, anyway.Tasks, aimedAt)
	f.Moves = ownMoves(f.Moves, anyway.Moves)

	reply.Forecast = f
	f.Moves = shorten(f.Moves, &f.Omitted)
	f.Stuck = shorten(f.Stuck, &f.Omitted)
	f.Tasks = shorten(f.Tasks, &f.Omitted)
	reply.Changes = shorten(reply.Changes, &f.Omitted)
	reply.Diffs = shortenDiffs(reply.Diffs, &f.Omitted)
	return reply, nil
}

// previewRebalance answers with the plan. Only the plan says what the command touches, so ifUnchangedSince is checked
// by deciding its moves.
func previewRebalance(
	ctx context.Context,
	state *projections.State,
	dossier *past.Dossier,
	owners access.Owners,
	c *api.Rebalance,
	now time.Time,
) (api.Reply, error) {
	if c.IfUnchangedSince == nil {
		return api.Reply{Plan: Rebalance(ctx, state, owners, c, now)}, nil
	}
	planned := Rebalance(ctx, state.Clone(), owners, c, now)
	moves := &api.Rebalance{Common: c.Common, Moves: planned.Moves}
	_, err := newWorld(state, now).begin().CommandKnowing(dossier, owners, events.Origin{}, moves)
	return api.Reply{Plan: planned}, err
}

// shelvedProblems lists the replicas of the workloads that one planner has shelved, and another has not.
func shelvedProblems(shelved, except map[string]*projections.Workload) []api.Problem {
	var problems []api.Problem
	for name, w := range shelved {
		if except[name] != nil {
			continue
		}
		for index := range min(w.Replicas, api.MaxListedVacancies) {
			problems = append(problems, api.Problem{Workload: name, Replica: index, Reason: w.Pending})
		}
	}
	slices.SortStableFunc(problems, func(a, b api.Problem) int { return cmp.Compare(a.Workload, b.Workload) })
	return problems
}

// ownMoves drops the moves that would be made without the command.
func ownMoves(moves, anyway []api.Move) []api.Move {
	inevitable := map[api.Move]bool{}
	for _, move := range anyway {
		inevitable[move] = true
	}
	return slices.DeleteFunc(moves, func(move api.Move) bool { return inevitable[move] })
}

// ownProblems drops the problems that would be there without the command, unless they are on a host that it must empty.
func ownProblems(state *projections.State, problems, anyway []api.Problem, aimedAt func(string) bool) []api.Problem {
	unrelated := map[api.Problem]bool{}
	for _, p := range anyway {
		unrelated[identity(state, p)] = !aimedAt(p.Host)
	}
	return slices.DeleteFunc(problems, func(p api.Problem) bool { return unrelated[identity(state, p)] })
}

// identity returns a problem without the part that may differ between two forecasts of the same replica.
func identity(state *projections.State, p api.Problem) api.Problem {
	if group := rules.GroupOf(state, p.Workload); group != nil && group.Global() && p.Host == "" {
		// A global's missing replica has no index of its own yet. Its reason names the host.
		p.Replica = 0
	} else {
		p.Reason = ""
	}
	return p
}

// mustEmpty reports whether the command is one that empties hosts, and is aimed at this one.
func mustEmpty(state *projections.State, command api.Command, reply api.Reply, hostname string) bool {
	target := decide.HostsToEmpty(command)
	if target == nil {
		return false
	}
	if slices.Contains(reply.Hosts, hostname) {
		return true // A selector chose it.
	}
	return slices.ContainsFunc(target.Hosts, func(name string) bool {
		// The name may be an alias or a node ID.
		withoutNode, _ := events.ParseHostname(events.NodeID(name).Host())
		host, known := state.Host(withoutNode)
		return known && host.Name == hostname
	})
}

// shorten keeps the first maxListed entries of a list, and adds the number of the others to omitted.
func shorten[T any](list []T, omitted *int) []T {
	kept := min(len(list), maxListed)
	*omitted += len(list) - kept
	return list[:kept]
}

// Rebalance plans from where the work will stand once the moves under way are done.
// It changes the state, so give it a copy.
func Rebalance(
	ctx context.Context,
	state *projections.State,
	owners access.Owners,
	c *api.Rebalance,
	now time.Time,
) *api.Plan {
	head := state.Seq()
	newWorld(state, now).run(ctx)

	// A placement that exists only in the forecast cannot be moved yet.
	movable := func(p *projections.Placement) bool { return p.Born <= head && owners.Cover(p.Spec.Owner) }
	return plan.Rebalance(ctx, state, plan.Rebalancing{Selector: c.Selector, MaxMoves: c.MaxMoves, Movable: movable})
}
