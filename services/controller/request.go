package controller

import (
	"cmp"
	"strings"

	"github.com/goccy/go-json"
	"github.com/nats-io/nats.go/micro"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/access"
	"github.com/muster-fleet/muster/services/internal/core/term"
	"github.com/muster-fleet/muster/services/internal/runtime/identity"
	"github.com/muster-fleet/muster/services/internal/runtime/serve"
	"github.com/muster-fleet/muster/services/internal/runtime/wire"
)

// request is one of the term's, with the way back to its sender.
type request interface {
	term.Request
	// respond sends the reply. It is called once, from any goroutine.
	respond(*leader)
}

func (t *leader) enqueue(r request) {
	refusal := t.inbox.add(r)
	if refusal != nil {
		t.refuse(r, 0, refusal)
	}
}

func (t *leader) refuse(r request, seq uint64, refusal *api.Error) {
	r.Refuse(seq, refusal)
	r.respond(t)
}

// caller is who the server says sent a request. Only across an account's boundary can that not be forged.
func (t *leader) caller(msg micro.Request) access.Caller {
	if !t.Accounts {
		return access.Anyone
	}
	return t.callers.FromHeader(msg.Headers().Get(identity.InfoHeader))
}

type syncRequest struct {
	term.Heartbeat
	inbox string
}

func (t *leader) receiveSync(msg micro.Request) {
	caller := t.caller(msg)
	r := &syncRequest{inbox: msg.Reply()}
	r.Hostname = strings.TrimPrefix(msg.Subject(), wire.SyncPrefix)
	r.Origin = events.Origin{Actor: caller.Name, Unverified: caller.Unverified}

	// Unknown fields pass, so that agents can be upgraded before the control plane.
	if err := json.Unmarshal(msg.Data(), &r.Sync); err != nil {
		r.Invalid = api.Refuse(api.Invalid, "broken JSON: %v", err)
	}
	r.Invalid = cmp.Or(caller.MayActFor(r.Hostname), r.Invalid)
	t.enqueue(r)
}

func (r *syncRequest) respond(t *leader) { serve.Respond(t.nc, r.inbox, r.Reply) }

type proposalsRequest struct {
	term.Proposals
	inbox string
}

func (t *leader) receiveProposals(msg micro.Request) {
	r := &proposalsRequest{inbox: msg.Reply()}
	r.Invalid = json.Unmarshal(msg.Data(), &r.Proposed)
	t.enqueue(r)
}

func (r *proposalsRequest) respond(t *leader) { serve.Respond(t.nc, r.inbox, r.Reply) }
