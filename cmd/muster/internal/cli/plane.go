package cli

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-fleet/muster/services/agent"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/broker"
	"github.com/muster-fleet/muster/services/client"
	"github.com/muster-fleet/muster/services/controller"
	"github.com/muster-fleet/muster/services/query"
	"github.com/muster-fleet/muster/services/scheduler"
)

// plane is a whole control plane in this process.
type plane struct {
	broker *broker.Broker
	local  *nats.Conn
	// running ends when the plane should stop; its cause says why.
	running context.Context
	fail    context.CancelCauseFunc
	// stages stop in reverse, so that the agents can still sign off.
	stages []*stage
}

type stage struct {
	ctx    context.Context
	cancel func()
	done   sync.WaitGroup
}

// startPlane returns once commands and queries are answered.
func startPlane(ctx context.Context, config broker.Config, tuning controller.Config) (*plane, error) {
	b, err := broker.Start(ctx, config)
	if err != nil {
		return nil, err
	}
	p := &plane{broker: b}
	// The signal's own cause would read as a failure.
	p.running, p.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { p.fail(context.Canceled) })
	if p.local, err = b.Fleet(broker.LocalActor); err != nil {
		b.Stop()
		return nil, err
	}
	leading, serving := make(chan struct{}), make(chan struct{})
	tuning.Accounts, tuning.Log, tuning.Leading = true, config.Log, sync.OnceFunc(func() { close(leading) })
	services := p.newStage()
	p.run(services, b.Control, "controller", func(ctx context.Context, nc *nats.Conn) error { return controller.Run(ctx, nc, tuning) })
	p.run(services, b.Control, "scheduler", func(ctx context.Context, nc *nats.Conn) error {
		return scheduler.Run(ctx, nc, scheduler.Config{Log: config.Log})
	})
	p.run(services, b.Control, "query", func(ctx context.Context, nc *nats.Conn) error {
		return query.Run(ctx, nc, query.Config{Log: config.Log, Serving: sync.OnceFunc(func() { close(serving) })})
	})
	for _, ready := range []chan struct{}{leading, serving} {
		select {
		case <-ready:
		case <-p.running.Done():
			p.stop()
			return nil, context.Cause(p.running)
		}
	}
	return p, nil
}

func (p *plane) newStage() *stage {
	s := &stage{}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(p.running))
	p.stages = append(p.stages, s)
	return s
}

// run starts a service on a connection of its own. If it fails, the plane stops.
func (p *plane) run(s *stage, connect func(string) (*nats.Conn, error), name string, service func(context.Context, *nats.Conn) error) {
	s.done.Go(func() {
		nc, err := connect(name)
		if err == nil {
			err = service(s.ctx, nc)
			nc.Close()
		}
		if err != nil {
			p.fail(fmt.Errorf("%s: %w", name, err))
		}
	})
}

// startAgents returns once they are up, or after a while if one is refused: it says why itself.
func (p *plane) startAgents(configs []agent.Config) error {
	const patience = 3 * time.Second
	agents, names := p.newStage(), make([]string, len(configs))
	for i, config := range configs {
		names[i] = config.Name
		p.run(agents, p.broker.Fleet, "agent/"+config.Name, func(ctx context.Context, nc *nats.Conn) error { return agent.Run(ctx, nc, config) })
	}
	if len(names) > 0 {
		c := client.New(p.local)
		_ = await(p.running, c, patience, func(ctx context.Context) (string, error) {
			hosts, err := c.Hosts(ctx, api.Query{Names: names})
			if err != nil || slices.ContainsFunc(hosts, func(h api.HostView) bool { return h.Agent != "up" }) {
				return "an agent is not up", nil
			}
			return "", nil
		})
	}
	return context.Cause(p.running)
}

// serveHTTP returns the URL that it serves, if any.
func (p *plane) serveHTTP(ctx context.Context, f httpFlags, s site) (string, error) {
	s.own, s.metrics = p.local, prometheus.NewRegistry()
	url, serve, err := f.listen(ctx, s)
	if serve != nil {
		web := p.newStage()
		web.done.Go(func() {
			if err := serve(web.ctx); err != nil {
				p.fail(fmt.Errorf("gateway: %w", err))
			}
		})
	}
	return url, err
}

func (p *plane) stop() {
	for _, s := range slices.Backward(p.stages) {
		s.cancel()
		s.done.Wait()
	}
	p.local.Close()
	p.broker.Stop()
}
