package reconcile

import (
	"slices"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/internal/core/message"
)

// Agent is one agent's state. It is not safe for concurrent use.
type Agent struct {
	machine Machine
	// hello is the part of each Sync that describes the host.
	hello message.Sync
	// node is the one that the agent serves, and target the one that it should.
	node, target events.NodeID
	// ended holds the nodes that it must still clean up, and cleaned those that it must still report.
	ended, cleaned []events.NodeID
	items          []*item
	// version is that of the assignments that it holds.
	version string
	// briefing is the controller's number for this run of the agent.
	briefing int64
	// session is the controller's number for the agent's unbroken presence. It is zero after a missed answer.
	session uint64
	// portReturns paces the work that is handed back because its port is taken.
	portReturns backoff
	troubles    troubles
	// discards holds the IDs of the volumes that the controller wants deleted, and deleted those of them that are gone.
	discards []string
	deleted  map[string]bool

	// troublesHeeded is set while the controller is one that takes back work which a trouble blocks.
	troublesHeeded bool
	// briefed is set once the agent has had its assignments. Until then it starts nothing, since the work that it
	// found may have been placed elsewhere.
	briefed bool
	// returning is set after an absence, until the work that was superseded meanwhile has stopped.
	returning bool
	// barred is set while another agent speaks for the host.
	barred bool
	// closing is set while this agent shuts down with its work.
	closing bool
}

// New takes up what an earlier run left on the machine. nodes is sorted, oldest first.
func New(machine Machine, hello message.Sync, nodes []events.NodeID, found []Work) *Agent {
	a := &Agent{machine: machine, hello: hello, troubles: troubles{}}

	// A host has one node at a time, so all but the newest have ended.
	if len(nodes) > 0 {
		newest := len(nodes) - 1
		a.node = nodes[newest]
		a.target = a.node
		a.ended = slices.Clone(nodes[:newest])
	}

	for _, work := range found {
		a.items = append(a.items, &item{
			Work:     work,
			phase:    unseen,
			recorded: true,
			launched: true,
			unlisted: work.Node != a.node,
		})
	}
	return a
}

// Close makes the agent stop its work, without ending the placements: a later run starts the services again.
func (a *Agent) Close() { a.closing = true }

// Busy reports whether there is work that may be alive, and that its driver can reach.
func (a *Agent) Busy() bool { return slices.ContainsFunc(a.items, (*item).busy) }

// stopsAll reports whether nothing may run.
func (a *Agent) stopsAll() bool { return a.barred || a.closing }

// wants reports whether the work should run.
func (a *Agent) wants(it *item) bool { return !it.Stop && !it.unlisted && !a.stopsAll() }
