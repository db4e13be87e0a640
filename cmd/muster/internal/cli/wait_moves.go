package cli

import (
	"context"
	"time"

	"github.com/muster-fleet/muster/services/api"
)

// awaitMove waits for the move that muster move asked for.
func (w *writer) awaitMove(ctx context.Context, timeout time.Duration, move api.Move) error {
	// The user may have named the host by an alias.
	hosts, err := w.c.Hosts(ctx, api.Query{Names: []string{move.To}})
	if err != nil {
		return err
	}
	move.To = hosts[0].Name
	return w.awaitMoves(ctx, timeout, []api.Move{move})
}

// awaitPlan waits for the moves of a rebalance.
func (w *writer) awaitPlan(ctx context.Context, timeout time.Duration) error {
	if w.total.Plan == nil {
		// A repeat under --id does not say which moves were made.
		return w.awaitAllMoves(ctx, timeout)
	}
	return w.awaitMoves(ctx, timeout, w.total.Plan.Moves)
}

// awaitAllMoves waits until no move is queued or under way in the whole fleet.
func (w *writer) awaitAllMoves(ctx context.Context, timeout time.Duration) error {
	status := statusLine{out: w.stderr}
	return await(ctx, w.c, timeout, func(ctx context.Context) (string, error) {
		progress, err := w.c.Progress(ctx)
		left := progress.Queued + progress.Moving
		if err != nil {
			return "", err
		}
		if left == 0 {
			// It is not known which moves were made, and so not whether each of them arrived.
			status.show("done: no move is left")
			return "", nil
		}
		status.show(count(left, "move") + " left")
		if progress.Busy != "" {
			return status.shown, nil
		}
		w.tellBlocked(progress.Stuck)
		return "", exitWith(exitBlocked, "%s cannot go on", count(left, "move"))
	})
}

// awaitMoves waits until each replica is ready on its new host, and gone from its old one.
func (w *writer) awaitMoves(ctx context.Context, timeout time.Duration, moves []api.Move) error {
	if len(moves) == 0 {
		return nil
	}
	status := statusLine{out: w.stderr}
	return await(ctx, w.c, timeout, func(ctx context.Context) (string, error) {
		progress, err := w.c.Progress(ctx)
		if err != nil {
			return "", err
		}
		left := progress.Queued + progress.Moving
		busy := progress.Busy != ""
		if len(moves) > namedReplicas && left > 0 && busy {
			// Reading every placement after each event would slow a large rebalance down.
			return status.show(count(left, "move") + " left"), nil
		}
		tally, err := w.tallyMoves(ctx, moves)
		switch {
		case err != nil:
			return "", err
		case len(tally.underWay) == 0 && len(tally.failed) == 0:
			status.show("done: every move is complete")
			return "", nil
		case len(tally.underWay) > 0 && (busy || tally.changedSince(progress.Seq)):
			return status.show(count(len(tally.underWay), "move") + " left"), nil
		}
		w.tellBlocked(tally.explain(progress.Stuck))
		return "", exitWith(exitBlocked, "%s cannot go on", count(len(tally.underWay)+len(tally.failed), "move"))
	})
}
