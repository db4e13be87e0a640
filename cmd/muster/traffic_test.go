package main

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/client"
)

// balancer knows of replicas only through placement events.
type balancer struct {
	sync.Mutex
	backends map[string]events.Endpoint
	answers  map[string]int
	failures []error
}

func (b *balancer) follow(e events.Event) error {
	b.Lock()
	defer b.Unlock()
	switch data := e.Data.(type) {
	case *events.PlacementHealthy:
		b.backends[data.Placement] = data.Endpoint
	case *events.PlacementUnhealthy, *events.PlacementStopping, *events.PlacementEnded:
		delete(b.backends, data.About().Placement)
	}
	return nil
}

func (b *balancer) request() {
	var backend events.Endpoint
	b.Lock()
	for _, backend = range b.backends {
		break
	}
	b.Unlock()
	body, err := get(backend.Address, backend.Ports, "/")
	version, _, _ := strings.Cut(body, " ")
	b.Lock()
	defer b.Unlock()
	if b.answers[version]++; err != nil {
		b.failures = append(b.failures, err)
	}
}

func (b *balancer) await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	must(t, eventually(func() error { b.Lock(); defer b.Unlock(); return errorIf(!holds(), "never happened: %s", what) }))
}

func TestNoRequestFailsThroughAnUpdateADrainAndABrokenRevision(t *testing.T) {
	t.Parallel()
	r, service := testRig(t), buildService(t)
	must(t, r.up("--no-agent"))
	for _, name := range []string{"a", "b", "c"} {
		must(t, r.agent(name))
	}
	deploy := func(version string) {
		r.apply(t, api.Workload{
			Name: "web", Replicas: new(3), Ports: map[string]api.Quantity{"http": "auto"},
			Run:    &api.Run{Command: []string{service, version}, Env: map[string]string{"BIND": "127.0.0.1"}},
			Health: &api.Health{HTTP: &events.HTTPCheck{Port: "http", Path: "/"}, Grace: "1s"},
		})
	}
	b, c := &balancer{backends: map[string]events.Endpoint{}, answers: map[string]int{}}, client.New(r.connect(t))
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	clients.Go(func() { _ = c.Follow(ctx, api.EventQuery{Workload: "web"}, b.follow) })
	deploy("v1")
	b.await(t, "three backends", func() bool { return len(b.backends) == 3 })
	clients.Go(func() {
		for sent := 0; ctx.Err() == nil && sent < 1_000_000; sent++ {
			b.request()
		}
	})
	b.await(t, "v1 answers", func() bool { return b.answers["v1"] > 0 })

	deploy("v2")
	r.ok(t, "wait", "running", "web")
	r.ok(t, "decommission", "a", "--wait")
	deploy("broken")
	must(t, eventually(func() error {
		return errorIf(!strings.Contains(r.ok(t, "get", "workloads"), "halted"), "the update goes on")
	}))
	stop()
	clients.Wait()
	if t.Log(b.answers); len(b.failures) > 0 || b.answers["v2"] == 0 || len(b.backends) != 3 || len(r.work(service+" v2")) != 3 {
		t.Errorf("%d backends; %d requests failed: %.500v", len(b.backends), len(b.failures), b.failures[:min(len(b.failures), 3)])
	}
}
