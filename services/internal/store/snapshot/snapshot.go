// Package snapshot keeps copies of the state in JetStream's object store. They are
// caches: one that is missing, damaged or of another release only costs time.
// It finds the best state to replay from, among them and the checkpoints of sealed history.
package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/internal/core/decide"
	"github.com/muster-fleet/muster/services/internal/store/journal"
)

// Bucket holds Kept snapshots, and more in a log so long that those would lie far apart.
const (
	Bucket = "MUSTER_SNAPSHOTS"
	Kept   = 8
)

const (
	// closeEnough is a gap between snapshots that takes about as long to replay as a large fleet's takes to load.
	closeEnough = 50_000
	// logShare says that snapshots beyond Kept are held only while all take less than a fifth of the stream's size.
	logShare = 5
)

// transferTimeout bounds a save or a load. After it, replaying the log is the better way to a state.
const transferTimeout = 20 * time.Second

// Snapshot is the state at the end of a commit.
type Snapshot struct {
	At    journal.Position   `json:"at"`
	State *projections.State `json:"-"`
	// Commands is for the controller alone, and is read only if it asks.
	Commands *decide.Commands `json:"-"`
}

// timeKey names the metadata that holds the time of a snapshot's last event.
const timeKey = "time"

// entry is a snapshot as the store lists it.
type entry struct {
	name string
	seq  uint64
	time time.Time
	size int64
}

// Save stores a snapshot, and drops one if there are too many.
func Save(ctx context.Context, log *journal.Log, snapshot Snapshot) error {
	// A buffer that has to grow is cleared and copied each time, which costs a third of a large snapshot.
	const usualBytesPerRecord = 80
	var packed bytes.Buffer
	packed.Grow(snapshot.State.Records() * usualBytesPerRecord)
	if err := pack(&packed, snapshot); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	info, err := log.Info(ctx)
	if err != nil {
		return err
	}
	if int64(packed.Len()) > budget(info) {
		return nil
	}

	store, err := log.JetStream().ObjectStore(ctx, Bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		// It has as many copies as the log, so that a lost server cannot hold up a start.
		store, err = log.JetStream().CreateObjectStore(ctx, jetstream.ObjectStoreConfig{
			Bucket: Bucket, Description: "Disposable copies of the state", Replicas: info.Config.Replicas,
		})
	}
	if err != nil {
		return err
	}

	meta := jetstream.ObjectMeta{
		Name:     fmt.Sprintf("%020d", snapshot.At.Seq),
		Metadata: map[string]string{timeKey: snapshot.State.Time().Format(time.RFC3339Nano)},
	}
	if _, err := store.Put(ctx, meta, &packed); err != nil {
		return err
	}
	return thin(ctx, store, room{most: budget(info), forMore: int64(info.State.Bytes / logShare)})
}

// budget returns the room that all snapshots may take. Once the log is trimmable there are checkpoints too, and
// snapshots must not make a small log's folder many times its limit.
func budget(info *jetstream.StreamInfo) int64 {
	if !journal.IsTrimmable(info) {
		return math.MaxInt64
	}
	return journal.UsageOf(info).Kept()
}

func sizeOf(entries []entry) (size int64) {
	for _, e := range entries {
		size += e.size
	}
	return size
}

// room is the most bytes that snapshots may take, and the most at which there may be more than Kept.
type room struct{ most, forMore int64 }

// tooMany reports whether a snapshot should go.
func (r room) tooMany(entries []entry) bool {
	size := sizeOf(entries)
	if size > r.most {
		return len(entries) > 1
	}
	if len(entries) <= Kept {
		return false
	}
	return size > r.forMore || gapWithout(entries, leastNeeded(entries)) <= closeEnough
}

// thin drops snapshots until there are no longer too many.
func thin(ctx context.Context, store jetstream.ObjectStore, limits room) error {
	entries := list(ctx, store)
	for limits.tooMany(entries) {
		drop := leastNeeded(entries)
		if err := store.Delete(ctx, entries[drop].name); err != nil {
			return err
		}
		entries = slices.Delete(entries, drop, drop+1)
	}
	return nil
}

// leastNeeded returns the index of the snapshot whose loss leaves the smallest gap between its neighbours, and never
// that of the newest. A query about the past replays from the snapshot before its moment, so those kept should be
// spread over all of history. Of snapshots at 100, 200, 210 and 220 it chooses the one at 210.
func leastNeeded(entries []entry) int {
	least := 0
	for i := range len(entries) - 1 {
		if gapWithout(entries, i) < gapWithout(entries, least) {
			least = i
		}
	}
	return least
}

func gapWithout(entries []entry, i int) uint64 {
	if i == 0 {
		return entries[1].seq
	}
	return entries[i+1].seq - entries[i-1].seq
}

// list returns the snapshots, oldest first. A store that cannot be listed counts as empty.
func list(ctx context.Context, store jetstream.ObjectStore) []entry {
	objects, _ := store.List(ctx)
	var entries []entry
	for _, object := range objects {
		seq, badSeq := strconv.ParseUint(object.Name, 10, 64)
		at, badTime := time.Parse(time.RFC3339Nano, object.Metadata[timeKey])
		if badSeq == nil && badTime == nil {
			entries = append(entries, entry{name: object.Name, seq: seq, time: at, size: int64(object.Size)})
		}
	}

	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.seq, b.seq) })
	return entries
}
