package journal

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// cursor is an ordered consumer that cleans up after itself: a stream allows only so many.
type cursor struct {
	consumer jetstream.Consumer
	messages jetstream.MessagesContext
	// pending is how many messages matched when the cursor was made.
	pending uint64
	release func() bool
	log     *Log
}

func (l *Log) cursor(ctx context.Context, stream string, after uint64, subjects []string) (*cursor, error) {
	setup, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	consumer, err := l.js.OrderedConsumer(setup, stream, jetstream.OrderedConsumerConfig{
		FilterSubjects: subjects, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
		InactiveThreshold: 30 * time.Second,
	})
	if err != nil {
		return nil, fmt.Errorf("read %s after %d: %w", stream, after, err)
	}
	pending := consumer.CachedInfo().NumPending
	messages, err := consumer.Messages()
	if err != nil {
		return nil, fmt.Errorf("read %s after %d: %w", stream, after, err)
	}
	return &cursor{consumer: consumer, messages: messages, pending: pending, release: context.AfterFunc(ctx, messages.Stop), log: l}, nil
}

// next returns nats.ErrTimeout when nothing comes for a while.
func (c *cursor) next(ctx context.Context) (jetstream.Msg, *jetstream.MsgMetadata, error) {
	msg, err := c.messages.Next(jetstream.NextMaxWait(idle))
	if ctx.Err() != nil {
		return nil, nil, ctx.Err()
	}
	if err != nil {
		return nil, nil, err
	}
	meta, err := msg.Metadata()
	return msg, meta, err
}

func (c *cursor) close() {
	c.release()
	c.messages.Stop()
	if info := c.consumer.CachedInfo(); info != nil && c.log.nc.IsConnected() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = c.log.js.DeleteConsumer(ctx, info.Stream, info.Name) // Otherwise it expires.
	}
}
