package bench

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/controller"
)

// heartbeat is the request of an agent that has no work. Real ones would need more of this machine than the server does.
type heartbeat struct {
	events.AgentFacts
	Labels  map[string]string `json:"labels"`
	Node    events.NodeID     `json:"node,omitempty"`
	Version string            `json:"version,omitempty"`
}

// beat keeps an agent's pace, and calls accepted each time the controller has heard it serve its node.
func beat(ctx context.Context, nc *nats.Conn, i int, accepted func()) {
	name := hostName(i)
	sent := heartbeat{Labels: host(i).Labels, AgentFacts: events.AgentFacts{
		Instance: name, Folder: name, Address: "127.0.0.1", Drivers: []string{events.DriverProcess}, Capacity: events.Resources{CPUMillis: 8000},
	}}
	for _, subject := range []string{"muster.nudge.", api.LogsPrefix, "muster.owned.*."} {
		_, _ = nc.Subscribe(subject+name, func(*nats.Msg) {})
	}
	for wait := rand.N(3 * time.Second); ; {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
		var reply struct {
			api.Status
			heartbeat
			HeartbeatMillis int64 `json:"heartbeatMillis"`
		}
		body, _ := json.Marshal(sent)
		msg, err := nc.Request("muster.agent.sync."+name, body, 3*time.Second)
		if wait = 500 * time.Millisecond; err != nil || json.Unmarshal(msg.Data, &reply) != nil || !reply.OK {
			continue
		}
		if sent.Node == reply.Node {
			wait = time.Duration(reply.HeartbeatMillis) * time.Millisecond
			accepted()
		}
		sent.Node, sent.Version = reply.Node, reply.Version
	}
}

func (p *plane) agents() error {
	count := p.Hosts / 2
	heard := make([]atomic.Int64, count)
	ctx, stop := context.WithCancel(p.ctx)
	var beating sync.WaitGroup
	defer beating.Wait()
	defer stop()
	err := inParallel(8, count, func(i int) error {
		nc, err := p.dial(nats.PingInterval(5 * time.Second))
		if err == nil {
			context.AfterFunc(ctx, nc.Close)
			beating.Go(func() { beat(ctx, nc, i, func() { heard[i].Store(time.Now().UnixNano()) }) })
		}
		return err
	})
	allHeard := func() (err error) {
		for since, i := time.Now().UnixNano(), 0; i < count && err == nil; {
			if heard[i].Load() > since {
				i++
			} else {
				err = p.sleep(50 * time.Millisecond)
			}
		}
		return err
	}
	if err != nil {
		return err
	}
	if err := allHeard(); err != nil {
		return err
	}
	const idle = controller.DefaultHeartbeatTimeout
	_, before, bad := p.usage()
	err = cmp.Or(bad, p.sleep(idle))
	memory, after, bad := p.usage()
	if err = cmp.Or(err, bad); err != nil {
		return err
	}
	p.Report(fmt.Sprintf("%d idle agents, each on a connection of its own", count), fmt.Sprintf("%.2f cores, %d MiB", (after-before).Seconds()/idle.Seconds(), memory))
	p.stop(syscall.SIGKILL)
	lost := 0
	for _, step := range []func() error{p.start, allHeard, func() error { return p.sleep(idle) }, func() error {
		return p.client.Events(p.ctx, api.EventQuery{Types: []string{"agent.lost"}}, func(events.Event) error { lost++; return nil })
	}} {
		if err := step(); err != nil {
			return err
		}
	}
	p.Report("taken for lost after kill -9 and a start", fmt.Sprint(lost))
	return expect(lost == 0, "%d agents were taken for lost", lost)
}
