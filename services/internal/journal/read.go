package journal

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster-fleet/muster/events"
)

// Forever makes Read follow the log.
const Forever = math.MaxUint64

// Stop ends a Read or a Scan early, without an error, when its callback returns it.
var Stop = errors.New("stop reading") //nolint:staticcheck // Like fs.SkipAll, it is no failure.

// idle is how long a reader waits before it asks whether the next message can be read at all.
const idle = 2 * time.Second

// Read checks the messages after chain.Read, through until, and passes each whole commit to visit.
// While the log ends in a torn commit, visit gets an empty one, so that a follower learns how far it has read.
func (l *Log) Read(ctx context.Context, chain *Chain, until uint64, visit func([]events.Event) error) error {
	return l.ReadStored(ctx, chain.Read.Seq, until, func(stored []byte, last bool) error {
		commit, err := chain.Add(stored)
		if err != nil || commit == nil && !last {
			return err
		}
		return visit(commit)
	})
}

// ReadStored passes on each message after one sequence, through until, with no gap and no other check.
func (l *Log) ReadStored(ctx context.Context, after, until uint64, visit func(stored []byte, last bool) error) error {
	if after >= until {
		return nil
	}
	cursor, err := l.cursor(ctx, events.Stream, after, nil)
	if err != nil {
		return err
	}
	defer cursor.close()
	for after < until {
		msg, meta, err := cursor.next(ctx)
		switch {
		case errors.Is(err, nats.ErrTimeout):
			err = l.checkReadable(ctx, after+1)
		case err != nil:
		case meta.Sequence.Stream != after+1:
			// A consumer passes over a message that fails the store's own checksum, and says nothing.
			err = unreadable(after + 1)
		default:
			after++
			err = visit(msg.Data(), meta.NumPending == 0)
		}
		if err != nil {
			return IgnoreStop(err)
		}
	}
	return nil
}

// IgnoreStop turns Stop into no error.
func IgnoreStop(err error) error {
	if errors.Is(err, Stop) {
		return nil
	}
	return err
}

func unreadable(seq uint64) error { return Damaged(seq, "the stream cannot deliver it") }

// checkReadable tells a damaged message from a quiet log, or from a server that is out of reach.
func (l *Log) checkReadable(ctx context.Context, seq uint64) error {
	if head, err := l.Head(ctx); err == nil && head >= seq {
		if _, err := l.Get(ctx, seq); IsDamage(err) {
			return err
		}
	}
	return nil
}

// Get returns one stored event that the caller knows to exist.
func (l *Log) Get(ctx context.Context, seq uint64) (events.Event, error) {
	stream, err := l.stream(ctx)
	if err != nil {
		return events.Event{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	msg, err := stream.GetMsg(ctx, seq)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return events.Event{}, unreadable(seq)
	}
	if err != nil {
		return events.Event{}, fmt.Errorf("get event %d: %w", seq, err)
	}
	return decodeAt(seq, msg.Data)
}

func decodeAt(seq uint64, stored []byte) (events.Event, error) {
	e, err := events.Decode(stored)
	switch {
	case err != nil:
		return e, Damaged(seq, "%v", err)
	case e.Seq != seq:
		return e, Damaged(seq, "event %d stands in its place", e.Seq)
	}
	return e, nil
}

// Scan passes on the stored events, void ones too, that lie after one sequence, through until, and match one of the subjects.
func (l *Log) Scan(ctx context.Context, after, until uint64, subjects []string, visit func(events.Event) error) error {
	if len(subjects) > 0 {
		return l.scanFiltered(ctx, after, until, subjects, visit)
	}
	hash := ""
	return l.ReadStored(ctx, after, until, func(stored []byte, _ bool) error {
		e, err := decodeAt(after+1, stored)
		if err != nil {
			return err
		}
		if hash != "" && e.PrevHash != hash {
			return brokenLink(after)
		}
		after, hash = e.Seq, events.Hash(stored)
		return visit(e)
	})
}

// scanFiltered cannot see a gap in the sequences, so it checks that it got as many messages as the stream's index holds.
func (l *Log) scanFiltered(ctx context.Context, after, until uint64, subjects []string, visit func(events.Event) error) error {
	start, whole := after, true
	err := l.Drain(ctx, events.Stream, after, subjects, func(seq uint64, stored []byte) error {
		if seq > until {
			return Stop
		}
		e, err := decodeAt(seq, stored)
		if err != nil {
			return err
		}
		after = seq
		return visit(e)
	})
	if errors.Is(err, errShort) {
		whole = false
	} else if err != nil {
		return err
	}
	stream, err := l.stream(ctx)
	if err != nil {
		return err
	}
	switch state := stream.CachedInfo().State; {
	case whole && state.Msgs == state.LastSeq:
		return nil
	case start+1 < state.FirstSeq:
		return unreadable(start + 1)
	}
	// Something is missing somewhere. Only a full read can say whether it is in this range.
	if err := l.ReadStored(ctx, start, until, func([]byte, bool) error { return nil }); err != nil || whole {
		return err
	}
	return fmt.Errorf("read after %d: %w", after, errShort)
}

var errShort = errors.New("the stream delivered fewer messages than it holds")

// Drain passes on the matching messages that a stream holds now after one sequence.
func (l *Log) Drain(ctx context.Context, stream string, after uint64, subjects []string, visit func(seq uint64, data []byte) error) error {
	cursor, err := l.cursor(ctx, stream, after, subjects)
	if err != nil {
		return err
	}
	defer cursor.close()
	for range cursor.pending {
		msg, meta, err := cursor.next(ctx)
		if errors.Is(err, nats.ErrTimeout) {
			return errShort
		}
		if err == nil {
			err = visit(meta.Sequence.Stream, msg.Data())
		}
		if err != nil {
			return IgnoreStop(err)
		}
	}
	return nil
}

// PositionOf returns the position of a stored message.
func (l *Log) PositionOf(ctx context.Context, seq uint64) (Position, error) {
	if seq == 0 {
		return Position{}, nil
	}
	e, err := l.Get(ctx, seq)
	return Position{seq, events.Hash(e.Stored)}, err
}
