package controller

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-json"
	"github.com/nats-io/nats.go/micro"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/access"
	"github.com/muster-fleet/muster/services/internal/decide"
	"github.com/muster-fleet/muster/services/internal/serve"
	"github.com/muster-fleet/muster/services/internal/suggest"
	"github.com/muster-fleet/muster/services/internal/wire"
)

// request is anything that waits for its turn in a batch.
type request interface {
	// decide keeps its own outcome. It returns decide.ErrBatchFull to be asked again.
	decide(*decide.Batch) error
	// answer is called once. A refusal, if there is one, overrides what was decided.
	answer(t *term, seq uint64, refusal *api.Error)
}

func overloaded() *api.Error { return serve.Busy("the controller is overloaded") }

func (t *term) enqueue(r request) {
	if t.over.Err() != nil {
		r.answer(t, 0, steppingDown())
		return
	}
	select {
	case t.inbox <- r:
	default:
		r.answer(t, 0, overloaded())
	}
}

// admit takes a command's share of the queue. Commands have a bound of their own, so that a flood of them shuts out no heartbeat.
// A bare publish cannot be told to try again, so it waits a little.
func (t *term) admit(msg micro.Request) (weight int64, admitted bool) {
	if weight = int64(max(len(msg.Data()), commandBytes/queuedCommands)); t.room.TryAcquire(weight) {
		return weight, true
	}
	if msg.Reply() != "" {
		return 0, false
	}
	ctx, cancel := context.WithTimeout(t.over, time.Second)
	defer cancel()
	return weight, t.room.Acquire(ctx, weight) == nil
}

// caller is who the server says sent a request. Only across an account's boundary can that not be forged.
func (t *term) caller(msg micro.Request) access.Caller {
	if !t.Accounts {
		return access.Anyone
	}
	return access.FromHeader(msg.Headers().Get(access.InfoHeader))
}

func status(seq uint64, err error, override *api.Error) api.Status {
	switch {
	case override != nil:
		return api.Status{Seq: seq, Error: override}
	case err != nil:
		return api.Status{Seq: seq, Error: api.AsError(err)}
	}
	return api.Status{OK: true, Seq: seq}
}

type commandRequest struct {
	// weight is what it holds of the room for commands.
	weight  int64
	inbox   string
	body    []byte
	origin  events.Origin
	owners  access.Owners
	command api.Command
	// invalid is set for a command that cannot be decided at all.
	invalid error
	// plan is set on a rebalance that has been planned.
	plan *api.Plan

	reply api.Reply
	err   error
	// errand is set when the answer must come from a copy of the state.
	errand bool
}

func (t *term) receiveCommand(msg micro.Request) {
	name := strings.TrimPrefix(msg.Subject(), api.CommandPrefix)
	weight, admitted := t.admit(msg)
	if !admitted {
		// Decoding it, or keeping a record of the refusal, would only add to the load.
		outcome := api.Status{Error: overloaded()}
		t.metrics.count("unknown.command", outcome)
		serve.Respond(t.nc, msg.Reply(), outcome)
		return
	}
	caller := t.caller(msg)
	r := &commandRequest{
		weight: weight, inbox: msg.Reply(), body: msg.Data(), owners: caller.Owners, origin: events.Origin{Actor: caller.Name, Unverified: caller.Unverified},
	}
	if r.command, r.invalid = api.DecodeCommand(name, msg.Data()); r.invalid == nil {
		r.origin = decide.OriginOf(r.origin.Actor, r.origin.Unverified, r.command)
	} else if r.origin.Command = name; !slices.Contains(api.CommandNames(), name) {
		r.origin.Command = "unknown.command"
	}
	if err := caller.MayCommand(); err != nil && !isProbe(r.command) {
		r.invalid = err
	}
	t.enqueue(r)
}

// isProbe reports whether a command asks for nothing, and so only tells whether a controller leads.
func isProbe(command api.Command) bool {
	apply, ok := command.(*api.Apply)
	return ok && len(apply.Hosts)+len(apply.Workloads) == 0 && !apply.DryRun
}

func (r *commandRequest) decide(batch *decide.Batch) error {
	rebalance, _ := r.command.(*api.Rebalance)
	switch r.errand = false; {
	case r.invalid != nil:
		r.err = r.invalid
	case r.command.Options().DryRun:
		r.errand = true
	case rebalance != nil && r.plan == nil && len(rebalance.Moves) == 0:
		var repeat bool
		r.reply, repeat, r.err = batch.Recall(r.origin)
		r.errand = !repeat
	default:
		r.reply, r.err = batch.CommandWithin(r.owners, r.origin, r.command)
	}
	return r.err
}

func (r *commandRequest) answer(t *term, seq uint64, refusal *api.Error) {
	t.room.Release(r.weight)
	if r.weight = 0; r.errand && refusal == nil {
		t.forecast(r)
		return
	}
	if r.reply.Seq != 0 && refusal == nil {
		seq = r.reply.Seq // A repeat answers with the first one's position.
	}
	outcome := status(seq, r.err, refusal)
	if t.metrics.count(r.origin.Command, outcome); !outcome.OK {
		r.reply = api.Reply{}
		r.recordRefusal(t, outcome)
	} else if r.plan != nil && r.reply.Plan != nil {
		r.plan.Moves, r.reply.Plan = r.reply.Plan.Moves, r.plan
	}
	r.reply.Status = outcome
	serve.Respond(t.nc, r.inbox, r.reply)
}

func (r *commandRequest) recordRefusal(t *term, outcome api.Status) {
	if outcome.Error.OutcomeUnknown || r.command != nil && r.command.Options().DryRun {
		return
	}
	refusal := api.Refusal{Time: time.Now().UTC(), Seq: outcome.Seq, Origin: r.origin, Error: outcome.Error}
	// A workload's environment was not meant to be published unless the workload was accepted.
	if strings.HasPrefix(r.origin.Command, "host.") || strings.HasPrefix(r.origin.Command, "placement.") {
		refusal.Body = suggest.ClipTo(string(r.body), api.MaxReasonBytes)
	}
	serve.Respond(t.nc, api.RefusedPrefix+r.origin.Command, refusal)
}

type syncRequest struct {
	inbox, hostname string
	origin          events.Origin
	sync            wire.Sync
	invalid         error

	reply wire.SyncReply
	err   error
}

func (t *term) receiveSync(msg micro.Request) {
	r := &syncRequest{inbox: msg.Reply(), hostname: strings.TrimPrefix(msg.Subject(), wire.SyncPrefix)}
	caller := t.caller(msg)
	r.origin = events.Origin{Actor: caller.Name, Unverified: caller.Unverified}
	// Unknown fields pass, so that agents can be upgraded before the control plane.
	if err := json.Unmarshal(msg.Data(), &r.sync); err != nil {
		r.invalid = api.Refuse(api.Invalid, "broken JSON: %v", err)
	}
	r.invalid = cmp.Or(caller.MayActFor(r.hostname), r.invalid)
	t.enqueue(r)
}

func (r *syncRequest) decide(batch *decide.Batch) error {
	if r.err = r.invalid; r.err == nil {
		r.reply, r.err = batch.Sync(r.origin, r.hostname, r.sync)
	}
	return r.err
}

func hasNews(r request) bool {
	heartbeat, ok := r.(*syncRequest)
	return !ok || heartbeat.err != nil || heartbeat.reply.Node != heartbeat.sync.Node || heartbeat.reply.Version != heartbeat.sync.Version
}

func (r *syncRequest) answer(t *term, seq uint64, refusal *api.Error) {
	if refusal != nil {
		r.reply = wire.SyncReply{}
	}
	r.reply.Status = status(seq, r.err, refusal)
	serve.Respond(t.nc, r.inbox, r.reply)
}

type proposalsRequest struct {
	inbox string
	wire.Proposals
	invalid error
	reply   wire.ProposalsReply
}

func (t *term) receiveProposals(msg micro.Request) {
	r := &proposalsRequest{inbox: msg.Reply()}
	r.invalid = json.Unmarshal(msg.Data(), &r.Proposals)
	t.enqueue(r)
}

func (r *proposalsRequest) decide(batch *decide.Batch) error {
	if !batch.HasRoom(len(r.Proposals.Proposals)) {
		return decide.ErrBatchFull
	}
	if r.invalid == nil {
		r.reply = batch.Propose(r.Proposals.Proposals)
	}
	return nil
}

func (r *proposalsRequest) answer(t *term, seq uint64, refusal *api.Error) {
	r.reply.Status = status(seq, r.invalid, refusal)
	serve.Respond(t.nc, r.inbox, r.reply)
}
