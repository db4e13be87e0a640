package journal

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/internal/wire"
)

const (
	// quiet is how long a follower hears nothing before it asks whether it has missed something.
	quiet = 250 * time.Millisecond
	// backlogBytes bounds what waits for a slow follower. It reads from the stream what is dropped beyond that.
	backlogBytes = 32 << 20
)

// Follow is Read without an end. It listens to what the stream republishes, which unlike a consumer
// depends on no one server, and turns to the stream for whatever is lost on the way or does not fit the chain.
func (l *Log) Follow(ctx context.Context, chain *Chain, visit func([]events.Event) error) error {
	live, err := l.nc.SubscribeSync(wire.LivePrefix + ">")
	if err == nil {
		defer func() { _ = live.Unsubscribe() }()
		err = live.SetPendingLimits(-1, backlogBytes)
	}
	if err != nil {
		return fmt.Errorf("follow the log: %w", err)
	}
	for missed := true; ctx.Err() == nil; {
		if missed {
			// While the log is out of reach there is nothing to miss.
			if err := l.CatchUp(ctx, chain, visit); err != nil && !errors.As(err, new(unreachable)) {
				return err
			}
		}
		msg, err := live.NextMsg(quiet)
		if missed = err != nil; missed {
			if !errors.Is(err, nats.ErrTimeout) && !errors.Is(err, nats.ErrSlowConsumer) {
				return fmt.Errorf("follow the log: %w", err)
			}
			continue
		}
		if seq, _ := strconv.ParseUint(msg.Header.Get(jetstream.SequenceHeader), 10, 64); seq <= chain.Read.Seq {
			continue
		}
		commit, err := chain.Add(msg.Data)
		if missed = err != nil; commit != nil {
			if err := visit(commit); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

type unreachable struct{ error }

func (u unreachable) Unwrap() error { return u.error }

// CatchUp reads through the head.
func (l *Log) CatchUp(ctx context.Context, chain *Chain, visit func([]events.Event) error) error {
	head, err := l.Head(ctx)
	if err == nil && head < chain.Read.Seq {
		// A deposed server may have answered.
		if head, err = l.SureHead(ctx); err == nil && head < chain.Read.Seq {
			return Damaged(head+1, "the stream now ends before it, though it once reached %d", chain.Read.Seq)
		}
	}
	switch {
	case err != nil:
		return unreachable{err}
	case head == chain.Read.Seq && chain.Torn() != nil:
		return visit(nil)
	}
	return l.Read(ctx, chain, head, visit)
}
