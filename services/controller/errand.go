package controller

import (
	"context"
	"time"

	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/forecast"
	"github.com/muster-fleet/muster/services/internal/serve"
	"github.com/muster-fleet/muster/services/internal/snapshot"
)

// Errands work on a copy of the state, so that commands need not wait for them.

const (
	concurrentForecasts = 4
	forecastTimeout     = 25 * time.Second
)

// forecast answers a dry run, or plans a rebalance and sends it round again to be carried out.
func (t *term) forecast(r *commandRequest) {
	r.errand = false
	select {
	case t.forecasts <- struct{}{}:
	default:
		r.answer(t, t.core.State.Seq(), serve.Busy("too many dry runs and rebalances are being planned"))
		return
	}
	state, seq := t.core.State.Clone(), t.core.State.Seq()
	t.errands.Go(func() {
		defer func() { <-t.forecasts }()
		ctx, cancel := context.WithTimeout(t.over, forecastTimeout)
		defer cancel()
		dryRun := r.command.Options().DryRun
		if dryRun {
			r.reply, r.err = forecast.DryRun(ctx, state, r.owners, r.origin, r.command, time.Now())
		} else {
			asked := r.command.(*api.Rebalance)
			r.plan = forecast.Rebalance(ctx, state, r.owners, asked, time.Now())
			r.command = &api.Rebalance{Common: asked.Common, Moves: r.plan.Moves}
		}
		switch {
		case t.over.Err() != nil:
			r.answer(t, seq, steppingDown())
		case ctx.Err() != nil:
			r.answer(t, seq, api.Refuse(api.Unavailable, "planning takes more than %s", forecastTimeout).WithHint("ask about less, or wait until the fleet has settled"))
		case dryRun:
			r.answer(t, seq, nil)
		default:
			t.enqueue(r)
		}
	})
}

// snapshotIfDue takes one snapshot at a time.
func (t *term) snapshotIfDue(ctx context.Context, quiet bool) {
	const reluctance = 15
	seq := t.core.State.Seq()
	if since := seq - t.lastSnapshot; since < t.SnapshotEvery || !quiet && since < reluctance*t.SnapshotEvery || !t.saving.CompareAndSwap(false, true) {
		return
	}
	t.lastSnapshot = seq
	taken := snapshot.Snapshot{At: t.chain.Read, State: t.core.State.Clone(), Commands: t.core.Memory.Commands()}
	t.errands.Go(func() {
		defer t.saving.Store(false)
		if err := snapshot.Save(ctx, t.log, taken); err != nil && ctx.Err() == nil {
			t.Log.Warn().Err(err).Msg("no snapshot was saved; the next start will read more of the log")
		}
	})
}
