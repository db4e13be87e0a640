package journal_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/store/journal"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect starts a NATS server with JetStream that has no streams and no port.
func connect(t *testing.T) *nats.Conn {
	t.Helper()
	return connectTo(t, &server.Options{JetStream: true, StoreDir: t.TempDir(), DontListen: true, NoSigs: true})
}

func connectTo(t *testing.T, options *server.Options) *nats.Conn {
	t.Helper()
	s, err := server.NewServer(options)
	must(t, err)

	s.Start()
	t.Cleanup(s.WaitForShutdown)
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}

	nc, err := nats.Connect("", nats.InProcessServer(s))
	must(t, err)
	t.Cleanup(nc.Close)
	return nc
}

// testMaxBytes is small, because the server sets that much of the disk aside.
const testMaxBytes = 1 << 20

// newLog returns a log that holds the messages.
func newLog(t *testing.T, messages ...events.Event) *journal.Log {
	t.Helper()
	log := journal.Open(connect(t))
	must(t, log.Create(t.Context(), journal.Shape{MaxBytes: testMaxBytes}))
	if len(messages) > 0 {
		must(t, log.Store(t.Context(), 0, messages))
	}
	return log
}

// logWithout returns a log that held the messages and has lost one.
// A real log forbids deletes, so it is a plain stream.
func logWithout(t *testing.T, lost uint64, messages []events.Event) *journal.Log {
	t.Helper()
	log := journal.Open(connect(t))
	stream, err := log.JetStream().CreateStream(t.Context(), jetstream.StreamConfig{
		Name:               events.Stream,
		Subjects:           []string{events.AllSubjects},
		AllowAtomicPublish: true,
	})
	must(t, err)

	must(t, log.Store(t.Context(), 0, messages))
	must(t, stream.DeleteMsg(t.Context(), lost))
	return log
}

// part is a commit, or the start of one, that does not know its sequences yet.
type part struct {
	facts []events.Data
	// missing is how many more events the commit should have had.
	missing int
}

// commit freezes the hosts.
func commit(hosts ...string) part {
	var p part
	for _, host := range hosts {
		frozen := &events.HostFrozen{}
		frozen.Host = host
		p.facts = append(p.facts, frozen)
	}
	return p
}

// torn is a commit that lacks its last two events.
func torn(hosts ...string) part {
	p := commit(hosts...)
	p.missing = 2
	return p
}

func claim() part { return part{facts: []events.Data{&events.LogClaimed{Controller: "one"}}} }

func claimVoiding(from, to uint64) part {
	void := &events.Range{From: from, To: to}
	return part{facts: []events.Data{&events.LogClaimed{Controller: "two", Void: void}}}
}

// singles is n commits of one event each.
func singles(n int) []part { return slices.Repeat([]part{commit("a")}, n) }

// after numbers the part's events from the one that follows seq.
func (p part) after(seq uint64) []events.Event {
	end := seq + uint64(len(p.facts)+p.missing)
	var numbered []events.Event
	for i, fact := range p.facts {
		numbered = append(numbered, events.Event{Seq: seq + uint64(i) + 1, CommitEnd: end, Data: fact})
	}
	return numbered
}

// sealed returns the messages of a log that consists of the parts.
func sealed(t *testing.T, parts ...part) []events.Event {
	t.Helper()
	var all []events.Event
	for _, p := range parts {
		all = append(all, p.after(uint64(len(all)))...)
	}

	_, err := journal.Seal(journal.Position{}, all)
	must(t, err)
	return all
}

// position returns where the message at seq stands. That of 0 lies before the first.
func position(messages []events.Event, seq uint64) journal.Position {
	if seq == 0 {
		return journal.Position{}
	}
	return journal.Position{Seq: seq, Hash: events.Hash(messages[seq-1].Stored)}
}

// commits collects what a reader passes on.
type commits [][]uint64

func (c *commits) visit(commit []events.Event) error {
	var seqs []uint64
	for _, e := range commit {
		seqs = append(seqs, e.Seq)
	}
	*c = append(*c, seqs)
	return nil
}

// expect compares the sequences with a text such as "[[1] [2 3]]".
func (c commits) expect(t *testing.T, want string) {
	t.Helper()
	if got := fmt.Sprint([][]uint64(c)); got != want {
		t.Errorf("got the commits %s, want %s", got, want)
	}
}

// expectDamage checks that err names the first bad sequence, or is nil if that is 0.
func expectDamage(t *testing.T, err error, want uint64) {
	t.Helper()
	if want == 0 {
		must(t, err)
		return
	}

	damage, ok := errors.AsType[*api.Error](err)
	if !ok || !journal.IsDamage(err) || damage.Damaged != want {
		t.Errorf("got %v, want damage at %d", err, want)
	}
}
