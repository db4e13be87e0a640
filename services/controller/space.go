package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/micro"
	"github.com/rs/zerolog"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/runtime/retry"
	"github.com/muster-fleet/muster/services/internal/runtime/serve"
	"github.com/muster-fleet/muster/services/internal/runtime/wire"
	"github.com/muster-fleet/muster/services/internal/store/journal"
	"github.com/muster-fleet/muster/services/internal/store/keeper"
)

// space knows whether the log is full, and says so in the controller's own log when that changes.
//
// The log's size alone cannot tell: NATS refuses a commit that does not fit, and may then still take smaller ones.
// So the log counts as full from such a refusal until its limit changes, or the keeper has made room.
type space struct {
	log   zerolog.Logger
	usage journal.Usage
	// gains is the keeper's count at the last measure.
	gains int
	// unclaimed says that there was no room for the claim.
	unclaimed bool
	// refused says that there was no room for a commit under the present limit.
	refused bool
	// warned is set once the log's growth was reported.
	warned bool
	// full is the verdict, for those outside the loop.
	full atomic.Bool
}

func (s *space) measured(usage journal.Usage, gains int) {
	if usage.MaxBytes != s.usage.MaxBytes {
		s.refused = false
		s.warned = false
	}
	if gains != s.gains {
		s.refused = false
	}
	s.gains = gains
	s.usage = usage
	s.judge()
}

func (s *space) claimed(claimed bool) {
	s.unclaimed = !claimed
	s.judge()
}

func (s *space) judge() {
	full := s.unclaimed || s.refused || s.usage.Spent()
	wasFull := s.full.Swap(full)
	switch {
	case full && !wasFull:
		s.log.Error().Msg(api.LogFull().Message + "; " + api.LogFullHint)
	case !full && wasFull:
		s.log.Info().Msg("the log has room again")
	case !full && !s.warned && s.usage.NearlyFull():
		s.warned = true
		s.log.Warn().Msg(s.usage.Warning())
	}
}

// roomPatience is how long a commit holds up all else while the keeper makes room. After it, its senders try again.
const roomPatience = 1500 * time.Millisecond

func (t *leader) awaitRoom(ctx context.Context, end uint64, size int64) error {
	ctx, cancel := context.WithTimeout(ctx, roomPatience)
	defer cancel()
	return t.keeper.Admit(ctx, end, size)
}

// claimBytes is more than a claim takes.
const claimBytes = 1 << 10

// refuseUnclaimed answers a commit that comes while there has been no room even for the claim.
func (t *leader) refuseUnclaimed(ctx context.Context) *api.Error {
	info, err := t.log.Info(ctx)
	if err != nil {
		return retry.Busy("the log is out of reach: %v", err)
	}
	t.space.measured(t.keeper.Measured(info))
	if t.staysFull(ctx, t.chain.Read.Seq+1, claimBytes) {
		return api.LogFull()
	}
	return retry.Busy("%v", keeper.ErrMakingRoom)
}

// staysFull reports whether the keeper can make no room for a commit that NATS has refused. The keeper's measure is an
// estimate, so it may have admitted that commit. The caller has just given it the true size.
func (t *leader) staysFull(ctx context.Context, end uint64, size int64) bool {
	return !t.space.usage.Seals() || errors.Is(t.awaitRoom(ctx, end, size), journal.ErrFull)
}

// outOfSpace notes a commit that did not fit, and returns the refusal for its requests.
func (t *leader) outOfSpace(ctx context.Context, commit []events.Event) *api.Error {
	// If this fails, the last measure serves.
	if info, err := t.log.Info(ctx); err == nil {
		raised := t.space.usage.MaxBytes != 0 && journal.Limit(info) > t.space.usage.MaxBytes
		t.space.measured(t.keeper.Measured(info))
		if raised {
			return retry.Busy("the log was full until a moment ago")
		}
	}

	// A commit that was refused as it was sent has been sealed, so its size is known.
	if !t.staysFull(ctx, commit[len(commit)-1].Seq, keeper.SizeOf(commit)) {
		return retry.Busy("%v", keeper.ErrMakingRoom)
	}

	// If only commands are refused, the state still matches the fleet. Any other event records something that has
	// happened or is due, so without it the state is out of date, and the log counts as full.
	onlyCommands := !slices.ContainsFunc(commit, func(e events.Event) bool { return e.Command == "" })
	if onlyCommands && !t.space.usage.NearlyFull() && !t.space.full.Load() && !t.keeper.Stuck() {
		return api.Refuse(api.Unavailable, "the log has no room for %d more events", len(commit)).
			WithHint(api.LogFullHint)
	}

	t.space.refused = true
	t.space.judge()
	return api.LogFull()
}

func (t *leader) tellLead(msg micro.Request) {
	lead := wire.Lead{Name: cmp.Or(t.Name, t.id), LogFull: t.space.full.Load(), Troubles: t.keeper.Troubles()}
	serve.Respond(t.nc, msg.Reply(), lead)
}
