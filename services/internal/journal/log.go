package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/wire"
)

// DefaultMaxBytes is the size at which the log refuses new writes, unless another is given.
const DefaultMaxBytes = 8 << 30

// Refusals is the bounded stream of refused commands.
const Refusals = "MUSTER_REFUSED"

const requestTimeout = 5 * time.Second

// The outcomes of an Append that certainly wrote nothing. After any other error the outcome is unknown.
var (
	ErrFenced = errors.New("another controller has written to the log")
	ErrFull   = errors.New("the log is full")
)

// Log is the stream of events.
type Log struct {
	nc *nats.Conn
	js jetstream.JetStream
}

// Open returns the log that a connection reaches. It sends nothing.
func Open(nc *nats.Conn) *Log {
	js, _ := jetstream.New(nc) // Only an option can fail it.
	return &Log{nc: nc, js: js}
}

// JetStream returns the JetStream context that the log uses.
func (l *Log) JetStream() jetstream.JetStream { return l.js }

// Create makes the streams, unless they exist. It changes an existing log's size limit only if maxBytes is not 0.
func (l *Log) Create(ctx context.Context, maxBytes int64) error {
	stream, err := l.js.Stream(ctx, events.Stream)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		_, err = l.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: events.Stream, Description: "Every event of the fleet", Subjects: []string{events.AllSubjects},
			MaxBytes: cmp.Or(maxBytes, DefaultMaxBytes), Discard: jetstream.DiscardNew,
			DenyDelete: true, DenyPurge: true, AllowAtomicPublish: true,
			RePublish: &jetstream.RePublish{Source: events.AllSubjects, Destination: wire.LivePrefix + ">"},
		})
	case err == nil && maxBytes != 0 && maxBytes != stream.CachedInfo().Config.MaxBytes:
		err = l.resize(ctx, stream.CachedInfo(), maxBytes)
	}
	if err != nil {
		return fmt.Errorf("set up stream %s: %w", events.Stream, err)
	}
	_, err = l.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: Refusals, Description: "The latest refused commands", Subjects: []string{api.RefusedPrefix + ">"},
		MaxMsgs: 10_000, MaxBytes: 32 << 20,
	})
	if err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return fmt.Errorf("set up stream %s: %w", Refusals, err)
	}
	return nil
}

func (l *Log) resize(ctx context.Context, info *jetstream.StreamInfo, maxBytes int64) error {
	// The server would meet a lower limit by deleting the oldest events.
	if uint64(maxBytes) < info.State.Bytes {
		return api.Refuse(api.Invalid, "the log holds %d bytes, so its limit cannot be %d", info.State.Bytes, maxBytes).WithHint("give a larger limit")
	}
	info.Config.MaxBytes = maxBytes
	_, err := l.js.UpdateStream(ctx, info.Config)
	return err
}

func (l *Log) stream(ctx context.Context) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := l.js.Stream(ctx, events.Stream)
	if err != nil {
		return nil, fmt.Errorf("look up stream %s: %w", events.Stream, err)
	}
	return stream, nil
}

// Head returns the sequence of the last stored message.
func (l *Log) Head(ctx context.Context) (uint64, error) {
	stream, err := l.stream(ctx)
	if err != nil {
		return 0, err
	}
	return stream.CachedInfo().State.LastSeq, nil
}

// Append writes one commit, only if after is still the log's head. The caller must wait
// for it before the next: pipelined appends are no fence.
func (l *Log) Append(ctx context.Context, after Position, commit []events.Event) (Position, error) {
	head, err := Seal(after, commit)
	if err != nil {
		return Position{}, err
	}
	return head, l.Store(ctx, after.Seq, commit)
}

// Store writes the stored bytes of up to api.MaxCommitEvents events, all or none, only if after is the log's head.
func (l *Log) Store(ctx context.Context, after uint64, sealed []events.Event) error {
	if err := l.store(ctx, after, sealed); err != nil {
		return fmt.Errorf("append after %d: %w", after, err)
	}
	return nil
}

func (l *Log) store(ctx context.Context, after uint64, sealed []events.Event) error {
	batchID := nuid.Next()
	var msg *nats.Msg
	for i, e := range sealed {
		if msg != nil {
			if err := l.nc.PublishMsg(msg); err != nil {
				return err
			}
		}
		msg = &nats.Msg{Subject: e.Subject(), Data: e.Stored, Header: nats.Header{}}
		if i == 0 {
			msg.Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(after, 10))
		}
		// A batch of one costs several more disk syncs than a plain publish.
		if len(sealed) > 1 {
			msg.Header.Set("Nats-Batch-Id", batchID)
			msg.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		}
	}
	if len(sealed) > 1 {
		msg.Header.Set("Nats-Batch-Commit", "1")
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ack, err := l.nc.RequestMsgWithContext(ctx, msg)
	if err != nil {
		return err
	}
	return readAck(ack.Data, after+uint64(len(sealed)))
}

// The server's error codes for a wrong expected sequence, alone and in a cluster, and for a refused store.
const (
	wrongSequence           = 10071
	wrongSequenceReplicated = 10164
	storeFailed             = 10077
)

func readAck(body []byte, wanted uint64) error {
	var ack struct {
		Seq   uint64              `json:"seq"`
		Error *jetstream.APIError `json:"error"`
	}
	switch err := json.Unmarshal(body, &ack); {
	case err != nil:
		return fmt.Errorf("read the acknowledgement: %w", err)
	case ack.Error == nil && ack.Seq == wanted:
		return nil
	case ack.Error == nil:
		return fmt.Errorf("stored at %d, not at %d", ack.Seq, wanted)
	case ack.Error.ErrorCode == wrongSequence || ack.Error.ErrorCode == wrongSequenceReplicated:
		return ErrFenced
	// The same code covers a full disk, which may tear a batch.
	case ack.Error.ErrorCode == storeFailed && ack.Error.Description == "maximum bytes exceeded":
		return ErrFull
	}
	return ack.Error
}
