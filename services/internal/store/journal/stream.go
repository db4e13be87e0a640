package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/runtime/wire"
)

// DefaultMaxBytes is the size at which the log refuses new writes, unless another is given.
const DefaultMaxBytes = 8 << 30

// Refusals is the bounded stream of refused commands.
const Refusals = "MUSTER_REFUSED"

// Refusals keeps enough to see what went wrong lately, and a flood of bad commands cannot fill the disk with it.
const (
	maxRefusals      = 10_000
	maxRefusalsBytes = 32 << 20
)

// duplicateWindow is the shortest that NATS allows. Events carry no message ID, since the controller finds repeated
// commands itself. But at each start NATS loads all the messages of this window, to look for such IDs.
const duplicateWindow = 100 * time.Millisecond

// clusterReplicas is the fewest copies that outlast the loss of one server.
const clusterReplicas = 3

// Keys of the stream's metadata, which mirror fields of Shape.
const (
	fillingKey   = "muster.filling"
	witnessedKey = "muster.witnessed"
)

// Shape says how a new log is stored.
type Shape struct {
	// MaxBytes is 0 for the default or, in a log that exists, for no change.
	MaxBytes int64
	// Replicas is 0 for three in a cluster, and else one.
	Replicas int
	// Witnessed says that each server answers on wire.WitnessPrefix.
	Witnessed bool
	// Filling keeps the services off the log while an older one is copied in, until Filled is called.
	Filling bool
	// Trimmable makes a log whose events through TrimmedThrough are in segments alone.
	Trimmable      bool
	TrimmedThrough uint64
}

// Create makes the streams, unless they exist. Of an existing log it changes only the size limit.
func (l *Log) Create(ctx context.Context, shape Shape) error {
	info, err := l.Info(ctx)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		info, err = l.create(ctx, shape)
	case err == nil && shape.MaxBytes != 0 && shape.MaxBytes != Limit(info):
		err = l.resize(ctx, info, shape.MaxBytes)
	}
	if err != nil {
		return fmt.Errorf("set up stream %s: %w", events.Stream, err)
	}

	if err := l.ensureRefusals(ctx, info.Config.Replicas); err != nil {
		return fmt.Errorf("set up stream %s: %w", Refusals, err)
	}

	_, err = l.openReceipts(ctx, info.Config.Replicas)
	return err
}

func (l *Log) create(ctx context.Context, shape Shape) (*jetstream.StreamInfo, error) {
	if shape.Replicas == 0 && l.nc.ConnectedClusterName() != "" {
		shape.Replicas = clusterReplicas
	}

	metadata := map[string]string{}
	if shape.Filling {
		metadata[fillingKey] = "true"
	}
	if shape.Witnessed {
		metadata[witnessedKey] = "true"
	}
	var first uint64
	if shape.Trimmable {
		metadata[trimmableKey] = "true"
		first = shape.TrimmedThrough + 1
	}

	stream, err := l.js.CreateStream(ctx, jetstream.StreamConfig{
		Name:               events.Stream,
		FirstSeq:           first,
		Description:        "Every event of the fleet",
		Subjects:           []string{events.AllSubjects},
		MaxBytes:           cmp.Or(shape.MaxBytes, DefaultMaxBytes),
		Discard:            jetstream.DiscardNew,
		Replicas:           shape.Replicas,
		DenyDelete:         true,
		DenyPurge:          true,
		AllowAtomicPublish: true,
		Duplicates:         duplicateWindow,
		Metadata:           metadata,
		RePublish:          &jetstream.RePublish{Source: events.AllSubjects, Destination: wire.LivePrefix + ">"},
	})
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

func (l *Log) ensureRefusals(ctx context.Context, replicas int) error {
	_, err := l.js.Stream(ctx, Refusals)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}

	_, err = l.js.CreateStream(ctx, jetstream.StreamConfig{
		Name:        Refusals,
		Description: "The latest refused commands",
		Subjects:    []string{api.RefusedPrefix + ">"},
		MaxMsgs:     maxRefusals,
		MaxBytes:    maxRefusalsBytes,
		Replicas:    replicas,
	})
	return err
}

func (l *Log) resize(ctx context.Context, info *jetstream.StreamInfo, maxBytes int64) error {
	// The server would meet a lower limit by deleting the oldest events.
	if uint64(maxBytes) < info.State.Bytes {
		return api.Refuse(api.Invalid, "the log holds %d bytes, so its limit cannot be %d", info.State.Bytes, maxBytes).
			WithHint("give a larger limit")
	}

	return l.reshape(ctx, func(config *jetstream.StreamConfig) { config.MaxBytes = maxBytes })
}

// IsFilling reports whether an older log is still being copied into the stream.
func IsFilling(info *jetstream.StreamInfo) bool { return info.Config.Metadata[fillingKey] != "" }

// IsWitnessed reports whether each server answers on wire.WitnessPrefix.
func IsWitnessed(info *jetstream.StreamInfo) bool { return info.Config.Metadata[witnessedKey] != "" }

// Filled opens a log that was made with Shape.Filling.
func (l *Log) Filled(ctx context.Context) error {
	return l.reshape(ctx, func(config *jetstream.StreamConfig) { delete(config.Metadata, fillingKey) })
}

// Info returns what the server that leads the stream says of it.
func (l *Log) Info(ctx context.Context) (*jetstream.StreamInfo, error) {
	stream, err := l.stream(ctx)
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

var (
	errNoLeader = errors.New("no server leads it; a majority must be up")
	errFollower = errors.New("a server that has only just joined answered in the leader's place")
)

func (l *Log) stream(ctx context.Context) (jetstream.Stream, error) {
	stream, err := l.LedStream(ctx, events.Stream)
	if err != nil {
		return nil, err
	}
	l.trimmable.Store(IsTrimmable(stream.CachedInfo()))
	l.trimmed.Store(TrimmedThrough(stream.CachedInfo()))
	return stream, nil
}

// LedStream looks up any stream, and fails unless a server leads it.
func (l *Log) LedStream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := UntilAnswered(ctx, func(ctx context.Context) (jetstream.Stream, error) {
		return l.js.Stream(ctx, name)
	})
	if err == nil {
		err = checkFromLeader(stream.CachedInfo())
	}
	if err != nil {
		return nil, fmt.Errorf("look up stream %s: %w", name, err)
	}
	return stream, nil
}

// checkFromLeader refuses the answer of any other copy, which may be far behind, or empty.
func checkFromLeader(info *jetstream.StreamInfo) error {
	if info.Config.Replicas <= 1 {
		return nil
	}
	// While there is no leader, any copy answers.
	if info.Cluster == nil || info.Cluster.Leader == "" {
		return errNoLeader
	}
	// The server that NATS preferred when it made the stream also answers, for ten seconds after it gets a new copy.
	// A server lists the others but not itself, so only a follower lists the leader.
	isLeader := func(peer *jetstream.PeerInfo) bool { return peer.Name == info.Cluster.Leader }
	if slices.ContainsFunc(info.Cluster.Replicas, isLeader) {
		return errFollower
	}
	return nil
}
