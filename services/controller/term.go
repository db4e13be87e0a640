package controller

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/term"
	"github.com/muster-fleet/muster/services/internal/runtime/identity"
	"github.com/muster-fleet/muster/services/internal/runtime/serve"
	"github.com/muster-fleet/muster/services/internal/runtime/wire"
	"github.com/muster-fleet/muster/services/internal/store/keeper"
)

// leader runs one term. The term makes the decisions; the leader gives it the clock, and does the I/O that it asks for.
type leader struct {
	*controller
	term   *term.Term
	keeper *keeper.Keeper
	// claimed is false while the log is too full even for a claim.
	claimed bool
	// over ends with the term.
	over    context.Context
	inbox   *inbox
	ticker  *time.Ticker
	callers identity.Reader

	lastCommit time.Time
	// lastMeasured is when the log last told its size.
	lastMeasured time.Time
	reconnects   uint64

	receipts *receipts
	errands  sync.WaitGroup
	// forecasts holds a place for each forecast under way.
	forecasts lanes
	// researchers holds a token for each command whose history is being read.
	researchers chan struct{}
	// saving is set while a snapshot is being saved.
	saving atomic.Bool
}

// lead takes requests until the context ends, or until it is no longer sure that its state is the log's head.
func (c *controller) lead(ctx context.Context, k *keeper.Keeper, claimed bool) error {
	ctx, end := context.WithCancel(ctx)
	t := &leader{
		controller:  c,
		term:        term.New(c.core),
		keeper:      k,
		claimed:     claimed,
		over:        ctx,
		inbox:       newInbox(),
		ticker:      time.NewTicker(term.TickInterval),
		receipts:    newReceipts(),
		forecasts:   newLanes(),
		researchers: make(chan struct{}, concurrentResearch),
	}
	defer t.close(end)

	c.space.claimed(claimed)
	t.errands.Go(func() { t.keepReceipts(ctx) })

	// One subscription for all commands keeps those of one client in order.
	stop, err := serve.Start(c.nc, "controller", "Decides commands and writes the log",
		serve.Endpoint{Name: "commands", Subject: api.CommandPrefix + ">", Handle: t.receiveCommand},
		serve.Endpoint{Name: "agents", Subject: wire.SyncPrefix + ">", Handle: t.receiveSync},
		serve.Endpoint{Name: "proposals", Subject: wire.Propose, Handle: t.receiveProposals},
		serve.Endpoint{Name: "leader", Subject: wire.Leader, Handle: t.tellLead},
	)
	if err != nil {
		return err
	}
	defer stop()

	c.metrics.leading.Set(1)
	defer c.metrics.leading.Set(0)
	if c.Leading != nil {
		c.Leading()
	}

	for ctx.Err() == nil {
		t.feed()
		action := t.term.Step(time.Now())
		err := t.perform(ctx, action)
		t.handOff()
		if err != nil {
			return fmt.Errorf("step down: %w", err)
		}
	}
	return nil
}

// feed passes on to the term whatever has arrived.
func (t *leader) feed() {
	for range len(t.inbox.requests) {
		t.term.Add(<-t.inbox.requests)
	}
	// After the requests, so that one that has waited for the receipts finds them restored.
	t.restoreReceipts()

	select {
	case <-t.ticker.C:
		t.term.Tick()
	default:
	}
}

// perform does what a step needs. An error ends the term.
func (t *leader) perform(ctx context.Context, action term.Action) error {
	switch action.Need {
	case term.Input:
		t.await(ctx, action.Until)
	case term.Contact:
		return t.contact(ctx)
	case term.Confirm:
		refusal, err := t.confirm(ctx)
		t.term.Settled(time.Now(), refusal)
		return err
	case term.Append:
		return t.commit(ctx, action.Commit)
	}
	return nil
}

// await waits for a request or a tick, or until the given time if that is set.
func (t *leader) await(ctx context.Context, until time.Time) {
	var timeout <-chan time.Time
	if !until.IsZero() {
		timeout = time.After(time.Until(until))
	}

	select {
	case r := <-t.inbox.requests:
		t.term.Add(r)
	case <-t.ticker.C:
		t.term.Tick()
	case <-timeout:
	case <-ctx.Done():
	}
}

// handOff deals with the requests that the term has finished with, or needs slow work done for.
func (t *leader) handOff() {
	for _, handoff := range t.term.Handoffs() {
		switch handoff.Duty {
		case term.Forecast:
			t.forecast(handoff.Request.(*commandRequest))
		case term.Research:
			t.research(handoff.Request.(*commandRequest))
		case term.Store:
			t.receipts.waiting <- handoff.Request.(*commandRequest)
		default:
			handoff.Request.(request).respond(t)
		}
	}
}

// close ends the term, and answers every request that still waits.
func (t *leader) close(end func()) {
	end()
	t.ticker.Stop()
	left := t.inbox.close()
	t.errands.Wait()

	t.term.Close()
	t.handOff()
	for _, r := range append(left, t.receipts.unstored()...) {
		t.refuse(r, t.core.State.Seq(), term.SteppingDown())
	}
}

// nudge tells agents that their work has changed. One that misses it learns at its next heartbeat.
func (t *leader) nudge(commit []events.Event) {
	nudged := map[string]bool{}
	for _, e := range commit {
		if !concernsAgent(e.Data) {
			continue
		}
		host, known := t.core.State.Host(e.Data.About().Host)
		if !known || host.Agentless || nudged[host.Name] {
			continue
		}

		nudged[host.Name] = true
		for _, name := range append([]string{host.Name}, host.Aliases...) {
			_ = t.nc.Publish(wire.NudgePrefix+name, nil)
		}
	}
}

// concernsAgent reports whether a fact changes what its host's agent should run.
func concernsAgent(fact events.Data) bool {
	switch fact.(type) {
	case *events.PlacementWaiting, *events.PlacementAssigned, *events.PlacementStopping,
		*events.HostReserved, *events.HostReleased, *events.HostRemoved:
		return true
	}
	return false
}
