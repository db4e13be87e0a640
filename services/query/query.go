// Package query runs the service that answers questions about the fleet, now or as of any earlier moment.
package query

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"github.com/rs/zerolog"

	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/history"
	"github.com/muster-fleet/muster/services/internal/journal"
	"github.com/muster-fleet/muster/services/internal/serve"
)

const (
	concurrentQueries = 16
	queryTimeout      = 2 * time.Minute
)

// Config tunes a query service. The zero value works.
type Config struct {
	// Serving, if set, is called each time the service has caught up with the log and begins to answer.
	Serving func()
	Log     zerolog.Logger
}

// Run answers queries until the context ends. It fails only if the log is damaged, or of a later release.
func Run(ctx context.Context, nc *nats.Conn, config Config) error {
	source := newLive(journal.Open(nc))
	answers := history.New(source)
	return serve.Persist(ctx, nc, config.Log, func() error {
		if err := source.catchUp(ctx); err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(ctx)
		pool := workers{ctx: ctx, jobs: make(chan micro.Request)}
		defer pool.wait(cancel)
		pool.start(func(request micro.Request) { serve.Respond(nc, request.Reply(), answer(ctx, answers, request)) })
		stop, err := serve.Start(nc, "query", "Answers queries, now or as of any moment",
			serve.Endpoint{Name: "queries", Subject: api.QueryPrefix + ">", Handle: pool.take})
		if err != nil {
			return err
		}
		defer stop()
		if config.Serving != nil {
			config.Serving()
		}
		return source.follow(ctx, journal.Forever)
	})
}

func answer(ctx context.Context, answers *history.History, request micro.Request) any {
	limited, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	result, err := answers.Answer(limited, strings.TrimPrefix(request.Subject(), api.QueryPrefix), request.Data(), time.Now())
	if err == nil {
		return result
	}
	refusal := api.AsError(err)
	refusal.Retry = refusal.Code == api.Unavailable && refusal.Damaged == 0 && (limited.Err() == nil || ctx.Err() != nil)
	return api.Status{Error: refusal}
}

// workers keeps a slow replay from holding up other queries. Requests beyond them wait in the subscription's bounded buffer.
type workers struct {
	ctx     context.Context
	jobs    chan micro.Request
	running sync.WaitGroup
}

func (w *workers) start(handle func(micro.Request)) {
	for range concurrentQueries {
		w.running.Go(func() {
			for {
				select {
				case request := <-w.jobs:
					handle(request)
				case <-w.ctx.Done():
					return
				}
			}
		})
	}
}

func (w *workers) take(request micro.Request) {
	select {
	case w.jobs <- request:
	case <-w.ctx.Done():
	}
}

func (w *workers) wait(cancel func()) {
	cancel()
	w.running.Wait()
}
