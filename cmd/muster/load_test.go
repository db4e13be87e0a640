package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/client"
)

// load is a steady stream of commands and queries, with auditors, and the record of what each saw.
type load struct {
	*secured
	admin   *client.Client
	senders sync.WaitGroup
	stop    func()

	mu      sync.Mutex
	history history
	// resumed is when the latest command began that a careful client had acknowledged.
	resumed time.Time
}

// pace bounds each client's rate.
const pace = 50 * time.Millisecond

// startLoad needs the credentials of the auditor watch.
func startLoad(s *secured) *load {
	l := &load{secured: s, admin: client.New(s.as("root")), history: history{auditors: map[string][]events.Event{}}}
	s.ok(s.t, "register", "target", "--agentless")
	s.ok(s.t, "freeze", "target")
	var ctx context.Context
	ctx, l.stop = context.WithCancel(s.t.Context())
	for i, url := range s.urls {
		// One client stays with its server and tries once. The other uses the Go client, and any server.
		loyal, err := s.dial("root", url)
		must(s.t, err)
		roaming, err := s.dial("root", url+","+s.url, nats.DontRandomize())
		must(s.t, err)
		l.senders.Go(func() { l.send(ctx, "loyal"+strconv.Itoa(i), once(loyal), false) })
		l.senders.Go(func() { l.send(ctx, "careful"+strconv.Itoa(i), client.New(roaming).Send, true) })
		l.senders.Go(func() { l.read(ctx, "reader"+strconv.Itoa(i), loyal) })
	}
	var readers sync.WaitGroup
	durable, follower := client.New(s.as("watch")), client.New(s.as("watch"))
	readers.Go(func() {
		l.ended(durable.Audit(s.t.Context(), "watch", client.AuditOptions{Follow: true}, l.sees("durable")))
	})
	readers.Go(func() { l.ended(follower.Follow(s.t.Context(), api.EventQuery{}, l.sees("follower"))) })
	s.t.Cleanup(func() { readers.Wait(); l.senders.Wait() })
	l.flowing()
	return l
}

func (l *load) ended(err error) {
	if l.t.Context().Err() == nil {
		l.t.Errorf("an auditor has stopped: %v", err)
	}
}

func (l *load) sees(name string) func(events.Event) error {
	return func(e events.Event) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.history.auditors[name] = append(l.history.auditors[name], e)
		return nil
	}
}

type sender func(context.Context, api.Command) (api.Reply, error)

func once(nc *nats.Conn) sender {
	return func(_ context.Context, command api.Command) (reply api.Reply, err error) {
		body, _ := json.Marshal(command)
		msg, err := nc.Request(api.CommandPrefix+command.CommandName(), body, time.Second)
		if err != nil {
			return reply, &api.Error{OutcomeUnknown: true}
		}
		return reply, errors.Join(json.Unmarshal(msg.Data, &reply), reply.Err())
	}
}

func (l *load) send(ctx context.Context, name string, send sender, careful bool) {
	for n := 0; ctx.Err() == nil; n++ {
		c := call{id: fmt.Sprint(name, "-", n), start: time.Now(), outcome: acknowledged}
		label := &api.Label{Common: api.Common{ID: c.id}, Target: api.Target{Hosts: []string{"target"}}, Set: map[string]string{name: c.id}}
		// Without overwrite it is refused once the label is there. Removing an absent label changes nothing.
		if label.Overwrite = n%5 != 3; n%5 == 4 {
			label.Set, label.Remove, c.outcome = nil, []string{"absent"}, answered
		}
		reply, err := send(ctx, label)
		if c.end, c.seq = time.Now(), reply.Seq; err != nil {
			c.outcome = map[bool]outcome{true: unknown, false: refused}[api.AsError(err).OutcomeUnknown]
		}
		l.record(c, careful && c.outcome == acknowledged)
		time.Sleep(pace)
	}
}

func (l *load) read(ctx context.Context, name string, nc *nats.Conn) {
	for n := 0; ctx.Err() == nil; n++ {
		c := call{id: fmt.Sprint(name, "-", n), start: time.Now(), outcome: answered}
		var status api.Status
		if msg, err := nc.Request(api.QueryPrefix+api.QueryHolds, nil, time.Second); err == nil && json.Unmarshal(msg.Data, &status) == nil && status.OK {
			c.end, c.seq = time.Now(), status.Seq
			l.record(c, false)
		}
		time.Sleep(2 * pace)
	}
}

func (l *load) record(c call, resumed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.history.calls = append(l.history.calls, c); resumed && c.start.After(l.resumed) {
		l.resumed = c.start
	}
}

// flowing waits until a command that is sent from now on succeeds, and returns how long that took.
func (l *load) flowing() time.Duration {
	l.t.Helper()
	began := time.Now()
	must(l.t, eventually(func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		return errorIf(!l.resumed.After(began), "commands have stopped")
	}))
	return time.Since(began).Round(100 * time.Millisecond)
}

// finish stops the commands, and holds the record against the log.
func (l *load) finish() {
	l.t.Helper()
	l.whole()
	l.flowing()
	l.stop()
	l.senders.Wait()
	nc := l.as("root")
	// A late claim or an agent's report may still lengthen the log, so the last look is repeated.
	must(l.t, eventually(func() error {
		var log []events.Event
		head, err := l.admin.Verify(l.t.Context(), client.VerifyOptions{})
		err = errors.Join(err, l.admin.Replay(l.t.Context(), func(e events.Event) error { log = append(log, e); return nil }))
		// The query services take turns at random; this many reach all three.
		digests := make([]string, 30)
		for i := range digests {
			var digest api.Digest
			if msg, err := nc.Request(api.QueryPrefix+api.QueryDigest, nil, 5*time.Second); err == nil && json.Unmarshal(msg.Data, &digest) == nil {
				digests[i] = fmt.Sprint(digest.Seq, digest.State)
			}
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.history.log, l.history.digests = log, digests
		return errors.Join(err, errorIf(len(log) == 0 || log[len(log)-1].Seq != head.Seq, "the log still grows"), l.history.check())
	}))
	counts := map[outcome]int{}
	for _, c := range l.history.calls {
		counts[c.outcome]++
	}
	l.t.Logf("%d events; calls: %v", len(l.history.log), counts)
	must(l.t, errorIf(counts[acknowledged] == 0 || counts[refused] == 0 || counts[answered] == 0, "the run has not tried every outcome"))
}

// disturbances lists the events by which work was stopped, started anew or given up.
func (l *load) disturbances(after uint64) (found []string) {
	must(l.t, l.admin.Events(l.t.Context(), api.EventQuery{Types: []string{"placement", "agent.lost"}}, func(e events.Event) error {
		if e.Seq > after {
			found = append(found, e.Data.About().Name+": "+e.Data.Summary())
		}
		return nil
	}))
	return found
}
