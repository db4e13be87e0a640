package decide_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/access"
	"github.com/muster-fleet/muster/services/internal/core/decide"
	"github.com/muster-fleet/muster/services/internal/core/message"
	"github.com/muster-fleet/muster/services/internal/core/past"
	"github.com/muster-fleet/muster/services/internal/core/plan"
	"github.com/muster-fleet/muster/services/internal/sim/memlog"
)

// timeout is how long an agent may be silent. Agents are told to send a heartbeat every second.
const timeout = 10 * time.Second

// refusal matches what commit returns for a refused request.
var refusal = regexp.MustCompile(`^\w+: `)

// bench is a controller core whose clock and agents a test works by hand.
type bench struct {
	decide.Core
	t   testing.TB
	now time.Time
	// owners limits the sender of commands, and reply is the answer to the last one.
	owners access.Owners
	reply  api.Reply
	// log holds the commits so far.
	log memlog.Log
	// These answered the last heartbeat.
	assignments []message.Assignment
	discards    []string
	briefing    int64
}

func newBench(t testing.TB) *bench {
	ids := 0
	newID := func() string {
		ids++
		return fmt.Sprint("id", ids)
	}
	core := decide.Core{
		State:    projections.New(),
		Memory:   decide.NewMemory(nil),
		Liveness: decide.NewLiveness(time.Second, timeout),
		NewID:    newID,
	}
	return &bench{Core: core, t: t, now: time.UnixMilli(1000)}
}

// commit fills a batch and keeps it. It returns the batch's events, or the refusal, as one line.
func (b *bench) commit(fill func(*decide.Batch) error) string {
	batch := b.Begin(b.now)
	err := fill(batch)
	batch.Commit()
	b.log = append(b.log, batch.Events())
	if err != nil {
		return fmt.Sprintf("%s: %v", api.AsError(err).Code, err)
	}
	var told []string
	for _, e := range batch.Events() {
		told = append(told, e.Data.About().Name+" "+e.Data.Summary())
	}
	return strings.Join(told, "; ")
}

// do runs "[ACTOR:]NOUN.VERB JSON", where ' stands for ".
func (b *bench) do(line string) string {
	return b.commit(func(batch *decide.Batch) error { return b.doIn(batch, past.HeadOf(b.State), line) })
}

// doIn is do within a batch that began at head.
func (b *bench) doIn(batch *decide.Batch, head past.Head, line string) error {
	name, body, _ := strings.Cut(line, " ")
	actor, name, named := strings.Cut(name, ":")
	if !named {
		name = actor
		actor = "ops"
	}
	command, err := api.DecodeCommand(name, []byte(strings.ReplaceAll(body, "'", `"`)))
	if err != nil {
		return err
	}
	dossier, err := past.Research(b.t.Context(), b.log, head, command)
	if err != nil {
		return err
	}
	b.reply, err = batch.CommandKnowing(dossier, b.owners, decide.OriginOf(actor, false, command), command)
	return err
}

// given runs commands that must succeed, and the scheduler after each.
func (b *bench) given(lines ...string) {
	b.t.Helper()
	for _, line := range lines {
		if got := b.do(line); refusal.MatchString(got) {
			b.t.Fatalf("%s: %s", line, got)
		}
		b.schedule()
	}
}

func (b *bench) schedule() string {
	return b.commit(func(batch *decide.Batch) error {
		batch.Propose(plan.New(b.State).Plan())
		return nil
	})
}

// sync sends a heartbeat of the named host's agent. change, unless it is nil, edits the message first.
func (b *bench) sync(name string, change func(*message.Sync)) string {
	sync := message.Sync{AgentFacts: events.AgentFacts{Folder: name, Instance: name, Drivers: []string{"process"}}}
	sync.Features = []string{events.FeatureVolumes}
	// Only an agent that has just started holds no version of its assignments.
	sync.Version = "some"
	if host, ok := b.State.Host(name); ok {
		sync.Node = host.Node.ID
	}
	if change != nil {
		change(&sync)
	}
	return b.commit(func(batch *decide.Batch) error {
		reply, err := batch.Sync(events.Origin{}, name, sync)
		b.assignments = reply.Assignments
		b.discards = reply.Discards
		b.briefing = reply.Briefing
		return err
	})
}

// join connects agents. The first heartbeat makes the node, and the second takes it up.
func (b *bench) join(names ...string) {
	for _, name := range names {
		b.sync(name, nil)
		b.sync(name, nil)
	}
}

// obey has an agent report that it has done as it was told.
func (b *bench) obey(name string) string {
	return b.sync(name, func(sync *message.Sync) {
		for _, p := range b.State.PlacementsOn(sync.Node) {
			report := message.Report{Placement: p.ID, Started: true}
			if p.State == projections.Stopping {
				report.Outcome = events.Stopped
			}
			sync.Reports = append(sync.Reports, report)
		}
	})
}

// report sends one report of an agent.
func (b *bench) report(name string, report message.Report) string {
	return b.sync(name, func(sync *message.Sync) { sync.Reports = []message.Report{report} })
}

// placement returns the first live placement of a workload's replica 0.
func (b *bench) placement(workload string) *projections.Placement {
	return b.State.Replica(workload, 0)[0]
}

// pass lets time go by, at the end of which only the named agents are heard.
func (b *bench) pass(d time.Duration, heard ...string) string {
	b.now = b.now.Add(d)
	b.Liveness.Listened(d)
	for _, name := range heard {
		b.sync(name, nil)
	}
	return b.commit(func(batch *decide.Batch) error {
		batch.Housekeep()
		return nil
	})
}

func (b *bench) expect(got, pattern string) {
	b.t.Helper()
	if !regexp.MustCompile("^" + pattern + "$").MatchString(got) {
		b.t.Errorf("got %q, wanted %q", got, pattern)
	}
}
