package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/decide"
	"github.com/muster-fleet/muster/services/internal/journal"
	"github.com/muster-fleet/muster/services/internal/serve"
	"github.com/muster-fleet/muster/services/internal/wire"
)

const (
	tick = 100 * time.Millisecond
	// Of the inbox, commands may take half, and so many bytes.
	inboxSize      = 2 * queuedCommands
	queuedCommands = 16_384
	commandBytes   = 64 << 20
	// A batch of at least leastCrowd requests makes the next wait for as many, up to longestLinger.
	leastCrowd    = 8
	longestLinger = 5 * time.Millisecond
	// deafAfter is the longest gap between two contacts with the server that still counts as listening.
	deafAfter = time.Second
)

// term is one controller's time as leader.
type term struct {
	*controller
	// claimed is false while the log is too full even for a claim.
	claimed bool
	inbox   chan request
	room    *semaphore.Weighted
	// carried did not fit in the last commit, and goes first in the next.
	carried request
	// crowd is how many requests are expected by crowdUntil.
	crowd      int
	crowdUntil time.Time
	// over ends with the term.
	over context.Context

	lastContact, lastCommit time.Time
	reconnects              uint64

	errands   sync.WaitGroup
	forecasts chan struct{}
	saving    atomic.Bool
}

// lead takes requests until the context ends, or until it is no longer sure that its state is the log's head.
func (c *controller) lead(ctx context.Context, claimed bool) error {
	ctx, end := context.WithCancel(ctx)
	t := &term{
		controller: c, claimed: claimed, inbox: make(chan request, inboxSize), over: ctx, room: semaphore.NewWeighted(commandBytes),
		forecasts: make(chan struct{}, concurrentForecasts),
	}
	defer t.close(end)
	// One subscription for all commands keeps those of one client in order.
	stop, err := serve.Start(c.nc, "controller", "Decides commands and writes the log",
		serve.Endpoint{Name: "commands", Subject: api.CommandPrefix + ">", Handle: t.receiveCommand},
		serve.Endpoint{Name: "agents", Subject: wire.SyncPrefix + ">", Handle: t.receiveSync},
		serve.Endpoint{Name: "proposals", Subject: wire.Propose, Handle: t.receiveProposals},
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
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			err = t.tick(ctx)
		case first := <-t.inbox:
			for err = t.round(ctx, first); err == nil && t.carried != nil; {
				err = t.round(ctx, t.carried)
			}
		}
	}
	return fmt.Errorf("step down: %w", err)
}

func (t *term) close(end func()) {
	end()
	t.errands.Wait()
	if t.carried != nil {
		t.carried.answer(t, t.core.State.Seq(), steppingDown())
	}
	for len(t.inbox) > 0 {
		(<-t.inbox).answer(t, t.core.State.Seq(), steppingDown())
	}
}

func steppingDown() *api.Error { return serve.Busy("the controller is stepping down") }

// round decides the requests that are waiting, commits what they wrote, and only then answers them.
func (t *term) round(ctx context.Context, first request) error {
	batch := t.core.Begin(time.Now())
	var taken []request
	t.carried = nil
	for next := first; next != nil; next = t.next(len(taken)) {
		if errors.Is(next.decide(batch), decide.ErrBatchFull) {
			t.carried = next
			break
		}
		if taken = append(taken, next); batch.Full() || len(taken) == api.MaxCommitEvents {
			break
		}
	}
	began, wrote := time.Now(), len(batch.Events()) > 0
	var refusal *api.Error
	var err error
	// Most heartbeats are told only that nothing has changed. For those, the last tick's word on who leads is enough.
	if !wrote && time.Since(t.lastContact) < 2*tick && !slices.ContainsFunc(taken, hasNews) {
		batch.Commit()
	} else {
		refusal, err = t.settle(ctx, batch)
	}
	if t.crowd = 0; wrote && len(taken) >= leastCrowd {
		t.crowd, t.crowdUntil = len(taken)+len(t.inbox), time.Now().Add(min(time.Since(began), longestLinger))
	}
	for _, r := range taken {
		r.answer(t, t.core.State.Seq(), refusal)
	}
	return err
}

// next returns another request for a batch that has so many, or nil. Busy clients come back as soon as they are answered,
// and a batch costs milliseconds however small it is, so it waits a moment for the crowd of the last one.
func (t *term) next(taken int) request {
	if len(t.inbox) > 0 {
		return <-t.inbox
	}
	if wait := time.Until(t.crowdUntil); taken < t.crowd && wait > 0 {
		select {
		case r := <-t.inbox:
			return r
		case <-time.After(wait):
		}
	}
	return nil
}

// settle commits a batch or, if it is empty, makes sure that it was decided at the log's head.
// A refusal is for the batch's requests; an error ends the term.
func (t *term) settle(ctx context.Context, batch *decide.Batch) (*api.Error, error) {
	commit := batch.Events()
	if len(commit) == 0 {
		batch.Commit()
		return t.confirm(ctx)
	}
	head, err := t.chain.Read, journal.ErrFull
	if t.claimed {
		// A shutdown lets the commit in flight finish, so that its outcome is known.
		began := time.Now()
		head, err = t.log.Append(context.WithoutCancel(ctx), head, commit)
		t.metrics.commits.Observe(time.Since(began).Seconds())
	}
	if err != nil {
		batch.Abort()
		return failed(err)
	}
	batch.Commit()
	t.chain.Read = head
	t.share(commit)
	t.nudge(commit)
	t.lastCommit = time.Now()
	t.snapshotIfDue(ctx, false)
	return nil, nil
}

func failed(err error) (*api.Error, error) {
	switch {
	case errors.Is(err, journal.ErrFull):
		return api.Refuse(api.Unavailable, "the log is full, so nothing can be written").WithHint("restart a server with a larger --max-log-size"), nil
	case errors.Is(err, journal.ErrFenced):
		return steppingDown(), err
	}
	unknown := serve.Busy("the commit was not acknowledged, so the command may or may not be in the log").WithHint("send it again with the same id")
	unknown.OutcomeUnknown = true
	return unknown, err
}

func (t *term) confirm(ctx context.Context) (*api.Error, error) {
	switch head, err := t.log.SureHead(ctx); {
	case err != nil:
		return serve.Busy("the log is out of reach: %v", err), nil
	case head != t.chain.Read.Seq:
		return steppingDown(), journal.ErrFenced
	}
	return nil, nil
}

// tick counts the time that agents were listened for, and writes what time has brought about.
func (t *term) tick(ctx context.Context) error {
	unreachable, err := t.confirm(ctx)
	if unreachable != nil {
		return err
	}
	gap, reconnects := time.Since(t.lastContact), t.nc.Stats().Reconnects
	switch {
	case gap > deafAfter || reconnects != t.reconnects:
		t.core.Liveness.Reset()
	case len(t.inbox) < api.MaxCommitEvents: // Behind a backlog, heartbeats go unread.
		t.core.Liveness.Listened(gap)
	}
	t.lastContact, t.reconnects = time.Now(), reconnects
	if !t.claimed {
		err := t.claim(ctx)
		if t.claimed = err == nil; errors.Is(err, journal.ErrFull) {
			return nil
		}
		return err
	}
	t.snapshotIfDue(ctx, time.Since(t.lastCommit) > 5*tick)
	batch := t.core.Begin(time.Now())
	if batch.Housekeep(); len(batch.Events()) == 0 {
		batch.Abort()
		return nil
	}
	_, err = t.settle(ctx, batch)
	return err
}

// nudge tells agents that their work has changed. One that misses it learns at its next heartbeat.
func (t *term) nudge(commit []events.Event) {
	nudged := map[string]bool{}
	for _, e := range commit {
		switch e.Data.(type) {
		case *events.PlacementAssigned, *events.PlacementStopping, *events.HostReserved, *events.HostReleased, *events.HostRemoved:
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
}
