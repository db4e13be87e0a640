package term

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/access"
	"github.com/muster-fleet/muster/services/internal/core/decide"
	"github.com/muster-fleet/muster/services/internal/core/past"
	"github.com/muster-fleet/muster/services/internal/core/turn"
)

// receiptSender is the sender under which commands queue once their receipts are stored.
const receiptSender = "receipts"

// Command is a client's command.
//
// One that changes nothing leaves no event, but a repeat of its ID must still get the first answer from any later
// leader (see decide.Memory). So its answer waits for three steps, in this order:
//
//  1. Its batch is settled, which shows that it was decided at the log's head.
//  2. The caller stores its receipt. Meanwhile the term goes on.
//  3. Another batch is settled, which shows that nobody had claimed the log when the receipt was stored.
//
// Each leader reads the receipts after its claim, so it finds that of every answer that went out.
type Command struct {
	// Sender names the connection that sent it. The commands of one sender are decided in order.
	Sender string
	Origin events.Origin
	Owners access.Owners
	Body   api.Command
	// OwnID is set if the caller chose the ID, and so may repeat it at any time. Other IDs get no stored receipt.
	OwnID bool
	// Invalid is set for a command that cannot be decided at all.
	Invalid error

	Reply   api.Reply
	Receipt decide.Receipt
	// Head is how far Research must read, and Dossier what it has found.
	Head    past.Head
	Dossier *past.Dossier

	err error
	// forecast is set when the answer must come from a copy of the state, and plan once a rebalance has its own.
	forecast bool
	plan     *api.Plan
	stored   bool
	// research is set when history must be read first. seen is the last link of the trail that Dossier knows.
	research    bool
	researchErr error
	seen        *trail
	// ended and discarded count the placements and the volumes that the committed parts of a large release have
	// cleared away, and hosts names the host.
	ended, discarded int
	hosts            []string
}

// cleared is how much the committed parts of a large release have done. It is 0 for any other command.
func (r *Command) cleared() int { return r.ended + r.discarded }

// Planned turns a rebalance into the moves of its plan.
func (r *Command) Planned(plan *api.Plan) {
	r.plan = plan
	r.Body = &api.Rebalance{Common: *r.Body.Options(), Moves: plan.Moves}
}

// Previewed makes the outcome of a dry run, on the state at seq, the reply.
func (r *Command) Previewed(seq uint64, reply api.Reply, err error) {
	r.Reply, r.err = reply, err
	r.finish(seq)
}

// Stored notes that the receipt is durable.
func (r *Command) Stored() { r.stored = true }

// Refuse implements Request.
func (r *Command) Refuse(seq uint64, refusal *api.Error) {
	if r.cleared() > 0 {
		// The refusal may be shared with the batch's other requests.
		partial := *refusal
		partial.Message += fmt.Sprintf("; the release has begun, and has ended %d placements", r.ended)
		if r.discarded > 0 {
			partial.Message += fmt.Sprintf(" and discarded %d volumes", r.discarded)
		}
		partial.OutcomeUnknown = true
		refusal = &partial
	}
	r.Reply = api.Reply{Status: status(seq, refusal)}
}

// place tells a bulk command by how many things it may touch: more than a selector takes by default.
func (r *Command) place() (string, turn.Lane) {
	if r.stored {
		return receiptSender, turn.Commands
	}
	if max(decide.Size(r.Body), r.cleared()) > api.DefaultMaxHosts {
		return r.Sender, turn.Bulk
	}
	return r.Sender, turn.Commands
}

func (r *Command) decide(t *Term) error {
	rebalance, _ := r.Body.(*api.Rebalance)
	r.forecast = false
	r.research = false
	r.catchUp()
	switch {
	case r.stored:
		// It was decided before, and only waits for proof that this controller still leads.
	case r.Invalid != nil:
		r.err = r.Invalid
	case r.OwnID && !t.restored:
		r.err = busy("the controller has yet to read which ids were used before it took over")
	case r.awaitsResearch() || r.researchErr != nil:
		r.decideWithoutDossier(t)
	case r.Body.Options().DryRun:
		r.forecast = true
	case rebalance != nil && r.plan == nil && len(rebalance.Moves) == 0:
		var repeat bool
		r.Reply, repeat, r.err = t.batch.Recall(r.Origin)
		r.forecast = !repeat
	default:
		r.Reply, r.err = t.batch.CommandKnowing(r.Dossier, r.Owners, r.Origin, r.Body)
	}
	if r.cleared() > 0 && r.err != nil && api.AsError(r.err).Code == api.Stale {
		// The node was emptied, and so released, between two parts. A repeat must not end its successor.
		t.batch.RememberDone(r.Origin)
		r.err = nil
	}
	return r.err
}

func (*Command) hasNews() bool { return true }

func (r *Command) conclude(t *Term, now time.Time) Duty {
	if r.stored {
		return Answer
	}
	if r.research {
		r.leaveForResearch(t)
		return Research
	}
	if r.forecast {
		r.catchUp() // The copy of the state will hold this batch too.
		return Forecast
	}
	if part, unfinished := errors.AsType[*decide.Unfinished](r.err); unfinished {
		r.Body = part.Rest
		r.ended += part.Ended
		r.discarded += part.Discarded
		r.hosts = append(r.hosts, r.Reply.Hosts...)
		return again
	}
	r.finish(t.core.State.Seq())
	if !r.OwnID || !t.restored {
		return Answer
	}
	receipt, unlogged := t.core.Memory.Unlogged(r.Origin, now)
	if !unlogged {
		return Answer
	}
	r.Receipt = receipt
	return Store
}

// finish completes the reply from what was decided.
func (r *Command) finish(seq uint64) {
	if r.err != nil {
		r.Refuse(seq, api.AsError(r.err))
		return
	}
	// A repeat answers with the first one's position.
	r.Reply.Status = status(cmp.Or(r.Reply.Seq, seq), nil)
	if r.plan != nil && r.Reply.Plan != nil {
		r.plan.Moves = r.Reply.Plan.Moves
		r.Reply.Plan = r.plan
	}
	if r.cleared() > 0 {
		r.Reply.Hosts = r.hosts
	}
	if r.ended > 0 {
		earlier := fmt.Sprintf("%d more placements were ended in earlier commits; muster events lists them", r.ended)
		r.Reply.Warnings = append(r.Reply.Warnings, earlier)
	}
	if r.discarded > 0 {
		const format = "%d more volumes were discarded in earlier commits; muster events lists them"
		r.Reply.Warnings = append(r.Reply.Warnings, fmt.Sprintf(format, r.discarded))
	}
}
