package controller

import (
	"context"
	"errors"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/term"
	"github.com/muster-fleet/muster/services/internal/runtime/retry"
	"github.com/muster-fleet/muster/services/internal/store/journal"
	"github.com/muster-fleet/muster/services/internal/store/keeper"
)

const (
	// quietAfter is how long after the last commit the controller counts as idle.
	quietAfter = 5 * term.TickInterval
	// A commit that was acknowledged within freshCommit shows who leads as well as a question to the log would.
	freshCommit = term.TickInterval / 10
	// measureInterval is how often the log is asked all the same, for its size and its limit.
	measureInterval = 5 * term.TickInterval
)

// contact checks the way to the log before housekeeping. No batch is open, so it may also claim or take a snapshot.
func (t *leader) contact(ctx context.Context) error {
	// Under load the question waits behind the last commit's replies, and would hold up the next commit.
	known := time.Since(t.lastCommit) < freshCommit && time.Since(t.lastMeasured) < measureInterval
	if !known {
		unreachable, err := t.confirm(ctx)
		if unreachable != nil {
			t.term.Contacted(time.Now(), term.Down)
			return err
		}
	}

	link := term.Steady
	if reconnects := t.nc.Stats().Reconnects; reconnects != t.reconnects {
		t.reconnects = reconnects
		link = term.Reconnected
	}

	// The term must see any backlog of heartbeats, behind which silence proves nothing.
	t.feed()
	t.term.Contacted(time.Now(), link)

	if !t.claimed {
		return t.claimLate(ctx)
	}
	t.snapshotIfDue(ctx, time.Since(t.lastCommit) > quietAfter)
	return nil
}

// claimLate tries again the claim for which the log had no room.
func (t *leader) claimLate(ctx context.Context) error {
	err := t.claim(ctx, t.keeper)
	if errors.Is(err, journal.ErrFull) {
		return nil
	}

	t.claimed = err == nil
	t.space.claimed(t.claimed)
	return err
}

// commit writes the open batch, and tells those who follow the log.
func (t *leader) commit(ctx context.Context, commit []events.Event) error {
	refusal, err := t.write(ctx, commit)
	acknowledged := time.Now()
	// The term sizes its next batch by how many requests are waiting, so it must see those that came during the write.
	t.feed()
	t.term.Settled(time.Now(), refusal)
	if refusal != nil {
		return err
	}

	t.share(commit)
	t.nudge(commit)
	t.lastCommit = acknowledged
	t.snapshotIfDue(ctx, false)
	return nil
}

// write appends a commit to the log. A refusal is for the batch's requests; an error ends the term.
func (t *leader) write(ctx context.Context, commit []events.Event) (*api.Error, error) {
	if !t.claimed {
		return t.refuseUnclaimed(ctx), nil
	}

	began := time.Now()
	head, err := t.append(ctx, commit)
	t.metrics.commits.Observe(time.Since(began).Seconds())

	switch {
	case err == nil:
		t.chain.Read = head
		t.keeper.Wrote(commit)
		return nil, nil
	case errors.Is(err, keeper.ErrMakingRoom):
		return retry.Busy("%v", err), nil
	case errors.Is(err, journal.ErrFull):
		return t.outOfSpace(ctx, commit), nil
	case errors.Is(err, journal.ErrFenced):
		return term.SteppingDown(), err
	}

	unknown := retry.Busy("the commit was not acknowledged, so the command may or may not be in the log").
		WithHint("send it again with the same id")
	unknown.OutcomeUnknown = true
	return unknown, err
}

// append writes a commit once the keeper has room for it.
func (t *leader) append(ctx context.Context, commit []events.Event) (journal.Position, error) {
	// A shutdown lets the commit in flight finish, so that its outcome is known.
	inFlight := context.WithoutCancel(ctx)
	after := t.chain.Read
	if t.keeper.AdmitAny(commit[len(commit)-1].Seq) {
		return t.log.Append(inFlight, after, commit)
	}

	head, err := journal.Seal(after, commit)
	if err != nil {
		return head, err
	}
	if err := t.awaitRoom(ctx, head.Seq, keeper.SizeOf(commit)); err != nil {
		return head, err
	}
	return head, t.log.Store(inFlight, after.Seq, commit)
}

// confirm makes sure that the state is the log's head. Its results are those of write.
func (t *leader) confirm(ctx context.Context) (*api.Error, error) {
	info, err := t.log.SureInfo(ctx)
	if err != nil {
		return retry.Busy("the log is out of reach: %v", err), nil
	}
	if info.State.LastSeq != t.chain.Read.Seq {
		return term.SteppingDown(), journal.ErrFenced
	}

	t.space.measured(t.keeper.Measured(info))
	t.lastMeasured = time.Now()
	return nil, nil
}
