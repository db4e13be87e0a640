package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
)

// finish prints what was written, even if a later part failed with err, and returns the error to exit with.
func (w *writer) finish(err error) error {
	if err != nil && w.parts == 0 {
		if refusal, ok := errors.AsType[*api.Error](err); ok && w.output.value == "json" {
			_ = w.stdout.json(api.Status{Error: refusal}) // The refusal matters more than a failure to print it.
		}
		return err
	}
	if w.output.value == "json" {
		if err := w.stdout.json(w.outcome()); err != nil {
			return err
		}
	} else {
		w.tell()
	}
	for _, warning := range w.total.Warnings {
		w.stderr.line("warning: %s", warning)
	}
	if err != nil {
		w.stderr.line("the job went in parts, and those above are done; run it again for the rest")
		return err
	}
	if f := w.total.Forecast; f != nil && len(f.Stuck) > 0 {
		return exitWith(exitBlocked, "%s would be stuck", countStuck(f.Stuck))
	}
	if blocked := blockedHosts(w.total.Forecast); blocked > 0 {
		return exitWith(exitBlocked, "%s would be blocked", count(blocked, "host"))
	}
	return nil
}

// countStuck counts a forecast's stuck replicas. A long list may have been cut short, so it gives a lower bound.
func countStuck(stuck []api.Problem) string {
	counted := count(len(stuck), "replica")
	if len(stuck) >= api.MaxListedVacancies {
		return "at least " + counted
	}
	return counted
}

// tell prints the total as text.
func (w *writer) tell() {
	reply := w.total
	w.tellDiffs(reply.Diffs)
	listsMoves := reply.Plan != nil || reply.Forecast != nil
	for _, change := range reply.Changes {
		ofPlacement := strings.HasPrefix(change.Type.Short(), "placement.")
		if ofPlacement && listsMoves {
			continue // It is printed below, as a move.
		}
		w.stdout.line("%s: %s", change.Name, change.Summary)
	}
	for _, drift := range reply.Drift {
		w.stdout.line("drift: %s: %s", events.ReplicaName(drift.Workload, drift.Replica), drift.Reason)
	}
	switch {
	case reply.Repeat:
		w.stdout.line("already done under this id, at sequence %d", reply.Seq)
		for _, node := range reply.Nodes {
			w.stdout.line("%s: reserved as %s", node.Host(), node)
		}
	case reply.Plan != nil:
		w.tellPlan(reply.Plan)
	case len(reply.Changes) == 0:
		w.stdout.line("nothing to change")
	}
	if reply.Forecast != nil {
		w.tellForecast(reply.Forecast)
	}
	if w.DryRun {
		w.stderr.line("dry run: nothing was written")
	}
	w.tellSequence()
}

func (w *writer) tellPlan(plan *api.Plan) {
	would := when(w.DryRun, "would ")
	for _, move := range plan.Moves {
		w.stdout.line("%s%s", would, describeMove(move))
	}
	for _, stuck := range plan.Stuck {
		w.stdout.line("stuck: %s", describeProblem(stuck))
	}
	before, after := plan.Before, plan.After
	w.stdout.line("%s: drift %d -> %d, location score %d -> %d, imbalance %.4f -> %.4f",
		count(len(plan.Moves), "move"),
		before.Drift, after.Drift,
		before.Location, after.Location,
		before.Imbalance, after.Imbalance)
}

func (w *writer) tellForecast(f *api.Forecast) {
	for _, move := range f.Moves {
		w.stdout.line("would %s", describeMove(move))
	}
	for _, task := range f.Tasks {
		w.stdout.line("would wait for %s", describeProblem(task))
	}
	for _, stuck := range f.Stuck {
		w.stdout.line("stuck: %s", describeProblem(stuck))
	}
	if f.Omitted > 0 {
		w.stdout.line("and %d more", f.Omitted)
	}
	for _, rehearsal := range f.Maintenances {
		w.tellRehearsal(rehearsal)
	}
}

func (w *writer) tellRehearsal(r api.Rehearsal) {
	for _, turn := range r.Order {
		group := when(turn.Group != "", " ("+turn.Group+")")
		w.stdout.line("would drain %s%s: %s", turn.Host, group, count(turn.Moves, "move"))
	}
	if more := r.Hosts - len(r.Order); more > 0 {
		w.stdout.line("and %d more", more)
	}
	for _, turn := range r.Blocked {
		w.stdout.line("blocked: %s: %s", turn.Host, turn.Reason)
	}
	w.stdout.line("%s would take %s, with %s of %s",
		r.Name, count(r.Hosts, "host"), count(r.Moves, "move"), count(r.Replicas, "replica"))
}

func blockedHosts(f *api.Forecast) (blocked int) {
	if f == nil {
		return 0
	}
	for _, rehearsal := range f.Maintenances {
		blocked += rehearsal.BlockedHosts
	}
	return blocked
}

func describeMove(move api.Move) string {
	name := events.ReplicaName(move.Workload, move.Replica)
	reason := when(move.Reason != "", " ("+move.Reason+")")
	switch {
	case move.From == "":
		return fmt.Sprintf("place %s on %s", name, move.To)
	case move.To == "":
		return fmt.Sprintf("stop %s on %s%s", name, move.From, reason)
	}
	return fmt.Sprintf("move %s from %s to %s%s", name, move.From, move.To, reason)
}

func describeProblem(p api.Problem) string {
	name := events.ReplicaName(p.Workload, p.Replica)
	if p.Host != "" {
		name += " on " + p.Host
	}
	return name + ": " + p.Reason
}
