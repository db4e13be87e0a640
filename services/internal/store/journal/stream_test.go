package journal_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/internal/store/journal"
)

func usage(t *testing.T, log *journal.Log) journal.Usage {
	t.Helper()
	info, err := log.Info(t.Context())
	must(t, err)
	return journal.UsageOf(info)
}

func TestCreateChangesOnlyTheLimitOfALogThatExists(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name        string
		shape       journal.Shape
		wantLimit   int64
		wantRefusal bool
	}{
		{name: "no limit given", wantLimit: testMaxBytes},
		{name: "a higher limit", shape: journal.Shape{MaxBytes: 2 << 20}, wantLimit: 2 << 20},
		{name: "a lower limit", shape: journal.Shape{MaxBytes: 64 << 10}, wantLimit: 64 << 10},
		{name: "less than it holds", shape: journal.Shape{MaxBytes: 100}, wantLimit: testMaxBytes, wantRefusal: true},
		{name: "another shape", shape: journal.Shape{Replicas: 3, Filling: true}, wantLimit: testMaxBytes},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			log := newLog(t, sealed(t, singles(3)...)...)

			err := log.Create(t.Context(), test.shape)
			if refused := err != nil; refused != test.wantRefusal {
				t.Errorf("got %v", err)
			}
			if got := usage(t, log).MaxBytes; got != test.wantLimit {
				t.Errorf("the limit is %d, want %d", got, test.wantLimit)
			}

			var got commits
			must(t, log.CatchUp(t.Context(), &journal.Chain{}, got.visit))
			got.expect(t, "[[1] [2] [3]]")
		})
	}
}

func TestNoEventCanBeDeleted(t *testing.T) {
	t.Parallel()
	log := newLog(t, sealed(t, claim())...)
	stream, err := log.JetStream().Stream(t.Context(), events.Stream)
	must(t, err)

	if err := stream.DeleteMsg(t.Context(), 1); err == nil {
		t.Error("an event was deleted")
	}
	if err := stream.Purge(t.Context()); err == nil {
		t.Error("the log was purged")
	}
}

func TestALogHasNoHeadUntilItIsFilled(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	log := journal.Open(connect(t))
	must(t, log.Create(ctx, journal.Shape{MaxBytes: testMaxBytes, Filling: true}))
	must(t, log.Store(ctx, 0, sealed(t, singles(2)...)))

	if head, err := log.Head(ctx); err == nil {
		t.Errorf("while it is filling, its head is %d", head)
	}

	must(t, log.Filled(ctx))
	if head, err := log.SureHead(ctx); err != nil || head != 2 {
		t.Errorf("once it is filled, its head is %d: %v", head, err)
	}
}

// A real cluster gives a follower's answer only by chance, so the test answers in JetStream's place.
func TestOnlyTheLeaderCanSayThatTheLogHasShrunk(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name       string
		leader     string
		others     []string
		wantDamage bool
	}{
		{name: "the leader", leader: "a", others: []string{"b", "c"}, wantDamage: true},
		{name: "a follower with a new copy", leader: "a", others: []string{"a", "b"}},
		{name: "a copy without a leader", others: []string{"a", "b", "c"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			empty := jetstream.StreamInfo{
				Config:  jetstream.StreamConfig{Name: events.Stream, Replicas: 3},
				Cluster: &jetstream.ClusterInfo{Leader: test.leader},
			}
			for _, name := range test.others {
				peer := &jetstream.PeerInfo{Name: name, Active: time.Millisecond}
				empty.Cluster.Replicas = append(empty.Cluster.Replicas, peer)
			}
			answer, err := json.Marshal(empty)
			must(t, err)
			nc := connectTo(t, &server.Options{DontListen: true, NoSigs: true})
			_, err = nc.Subscribe("$JS.API.STREAM.INFO.*", func(msg *nats.Msg) { _ = msg.Respond(answer) })
			must(t, err)

			chain := journal.Chain{Read: journal.Position{Seq: 31}}
			err = journal.Open(nc).CatchUp(t.Context(), &chain, new(commits).visit)
			if err == nil || journal.IsDamage(err) != test.wantDamage {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestUsage(t *testing.T) {
	t.Parallel()
	const limit = 100 << 30
	tests := []struct {
		name                         string
		usage                        journal.Usage
		nearlyFull, mayRefuse, spent bool
	}{
		{name: "no limit", usage: journal.Usage{Live: limit, MaxBytes: -1}},
		{name: "a fifth", usage: journal.Usage{Live: 20 << 30, MaxBytes: limit}},
		{name: "a stream that can be trimmed", usage: journal.Usage{Live: limit, MaxBytes: limit}, mayRefuse: true},
		{name: "79%", usage: journal.Usage{Live: 10 << 30, Sealed: 69 << 30, MaxBytes: limit}},
		{name: "80%", usage: journal.Usage{Live: 10 << 30, Sealed: 70 << 30, MaxBytes: limit}, nearlyFull: true},
		{name: "a small limit", usage: journal.Usage{MaxBytes: 1 << 20}, mayRefuse: true},
		{
			name:       "80% of a limit too small for sealing",
			usage:      journal.Usage{Live: 80 << 10, MaxBytes: 100 << 10},
			nearlyFull: true, mayRefuse: true,
		},
		{
			name:       "room for small commits only",
			usage:      journal.Usage{Sealed: limit - 1<<20, MaxBytes: limit},
			nearlyFull: true, mayRefuse: true,
		},
		{
			name:       "room for none",
			usage:      journal.Usage{Sealed: limit - 100, MaxBytes: limit},
			nearlyFull: true, mayRefuse: true, spent: true,
		},
	}
	for _, test := range tests {
		got := []bool{test.usage.NearlyFull(), test.usage.MayRefuse(), test.usage.Spent()}
		want := []bool{test.nearlyFull, test.mayRefuse, test.spent}
		if !slices.Equal(got, want) {
			t.Errorf("%s: nearly full, may refuse and spent are %v, want %v", test.name, got, want)
		}
	}
}

// A few receipts are fetched one by one, and many through a consumer.
func TestReceiptsAreReadInTheOrderStored(t *testing.T) {
	t.Parallel()
	for _, count := range []int{0, 3, 2100} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			log := newLog(t)
			var want []string
			for i := range count {
				want = append(want, fmt.Sprint(i))
				_, err := log.StoreReceipts(t.Context(), []byte(want[i]))
				must(t, err)
			}

			var got []string
			err := log.ReadReceipts(t.Context(), func(packed []byte) {
				// A reader marks the end of the stream with an empty message.
				if len(packed) > 0 {
					got = append(got, string(packed))
				}
			})
			must(t, err)
			if !slices.Equal(got, want) {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestAnAuditorsConsumerKeepsItsPlaceAndCanBeRewound(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	log := newLog(t, sealed(t, singles(5)...)...)
	consumer, err := log.Durable(ctx, "books")
	must(t, err)
	take := func(want uint64) {
		t.Helper()
		msg, err := consumer.Next()
		must(t, err)
		must(t, msg.DoubleAck(ctx))

		e, err := events.Decode(msg.Data())
		must(t, err)
		if e.Seq != want {
			t.Fatalf("got event %d, want %d", e.Seq, want)
		}
	}

	take(1)
	take(2)
	consumer, err = log.Durable(ctx, "books")
	must(t, err)
	take(3)

	consumer, err = log.Rewind(ctx, consumer, 1)
	must(t, err)
	info, err := consumer.Info(ctx)
	must(t, err)
	if got := journal.Acknowledged(info); got != 1 {
		t.Errorf("after the rewind it is done with %d, want 1", got)
	}
	take(2)
}
