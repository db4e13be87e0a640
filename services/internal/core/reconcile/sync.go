package reconcile

import (
	"slices"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/message"
)

// Sync returns what the agent would tell the controller now.
func (a *Agent) Sync() message.Sync {
	sync := a.hello
	sync.Cleaned = slices.Clone(a.cleaned)
	sync.Deleted = a.deletedVolumes()

	// To name a node is to say that nothing is left of any other.
	if len(a.ended) > 0 {
		return sync
	}

	sync.Node = a.node
	sync.Version = a.version
	sync.Briefing = a.briefing
	for _, it := range a.items {
		if report, worthSending := it.reportToSend(a.troublesHeeded); worthSending {
			sync.Reports = append(sync.Reports, report)
		}
	}
	return sync
}

// Missed notes a Sync that got no answer. The work runs on.
func (a *Agent) Missed() { a.session = 0 }

// Hear takes the answer to a Sync. Answers must come in the order in which they were given.
func (a *Agent) Hear(sent message.Sync, reply message.SyncReply) {
	if !reply.OK {
		a.hearRefusal(reply)
		return
	}

	a.troublesHeeded = reply.HeedsTroubles
	a.cleaned = slices.DeleteFunc(a.cleaned, func(node events.NodeID) bool {
		return slices.Contains(sent.Cleaned, node)
	})
	a.setTarget(reply.Node)
	a.setDiscards(reply.Discards)

	// The rest of the answer is about the node that the Sync named.
	if sent.Node == "" || sent.Node != a.node {
		return
	}
	a.briefing = reply.Briefing
	if reply.Version != sent.Version {
		a.assign(reply.Assignments)
		a.briefed = true
		a.version = reply.Version
	}
	if reply.Session != a.session {
		a.session = reply.Session
		a.returning = true
	}
}

func (a *Agent) hearRefusal(reply message.SyncReply) {
	switch reply.Error.Code {
	case api.Conflict:
		a.barred = true
		a.setDiscards(nil)
		a.awaitBriefing()
	case api.Stale, api.Forbidden:
		// These refusals still say which node the host has now, if any.
		a.setTarget(reply.Node)
	default:
		a.Missed()
	}
}

// setTarget takes in the node that the controller has named. The agent gives up any other, with all its work.
func (a *Agent) setTarget(node events.NodeID) {
	a.barred = false
	a.target = node
	if a.node == "" || a.node == a.target {
		return
	}

	a.ended = append(a.ended, a.node)
	a.node = ""
	a.awaitBriefing()
	a.assign(nil)
}

// awaitBriefing makes the agent ask for all its assignments again, and start nothing until it has them.
func (a *Agent) awaitBriefing() {
	a.briefed = false
	a.version = ""
}

// assign takes in a whole list of assignments. Work that is not in it becomes unlisted.
func (a *Agent) assign(assignments []message.Assignment) {
	known := make(map[string]*item, len(a.items))
	for _, it := range a.items {
		it.unlisted = true
		known[it.Placement] = it
	}

	for _, assignment := range assignments {
		// A template is sent once, and later assignments name the placement that carries it.
		if first := known[assignment.Like]; first != nil {
			assignment.Template = first.Template
			assignment.Like = ""
		}

		it := known[assignment.Placement]
		if it == nil {
			it = a.add(assignment)
			known[assignment.Placement] = it
		}
		it.follow(assignment)
	}
}

// add takes up an assignment of which the machine has no record.
func (a *Agent) add(assignment message.Assignment) *item {
	it := &item{Work: Work{Node: a.node}}
	// An earlier run may have started what was assigned before this one's first briefing, and its record may be lost.
	if !a.briefed || assignment.Started {
		it.phase = unseen
	}
	a.items = append(a.items, it)
	return it
}
