package decide

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/lookup"
	"github.com/muster-fleet/muster/services/internal/core/message"
)

// What an agent says of itself goes into the log, so its size is bounded.
const (
	// maxIdentityBytes is for its folder, instance and address together.
	maxIdentityBytes = 512
	// maxTroubleBytes leaves room for a driver's name beside the longest reason.
	maxTroubleBytes = 4 * api.MaxReasonBytes
)

// Sync hears an agent and answers with its work. The error is a refusal or ErrBatchFull.
func (b *Batch) Sync(origin events.Origin, hostname string, sync message.Sync) (message.SyncReply, error) {
	reply := message.SyncReply{HeartbeatMillis: b.Liveness.interval.Milliseconds(), HeedsTroubles: true}
	if err := checkSync(hostname, sync); err != nil {
		return reply, err
	}
	host, _ := anyName(b.State, hostname) // It fails only for a node ID, which checkSync has refused.
	if err := b.admit(host, sync); err != nil {
		return reply, err
	}
	if sync.Leaving && host.Agent.Liveness != projections.AgentUp {
		return reply, nil
	}
	b.Liveness.hear(host.Name)
	reply.Node = host.Node.ID
	if sync.Node != "" && sync.Node != host.Node.ID {
		return reply, lookup.Ended(sync.Node, host)
	}

	first := len(b.events)
	if err := b.ifRoom(origin, func() { b.recordAgent(host, sync) }); err != nil {
		return reply, err
	}
	reply.Briefing = b.brief(host.Name, sync)
	b.recordReports(origin, sync.Node, b.believable(sync, reply.Briefing))
	if !sync.Leaving {
		b.reviewWork(origin, sync)
		b.reviewTurns(host.Name, sync)
	}
	b.finishDrainsSince(first)

	// Those events may have begun or ended the host's node.
	host = b.host(host.Name)
	reply.Node = host.Node.ID
	reply.Owner = host.Node.Owner
	reply.Discards = b.discardsFor(host, sync.Folder)
	reply.Session = host.Agent.Seq
	if sync.Node == host.Node.ID {
		reply.Version, reply.Assignments = b.assignments(host, sync.Version)
	}
	return reply, nil
}

// checkSync refuses a message that is wrong whatever the fleet's state.
func checkSync(hostname string, sync message.Sync) error {
	if _, err := events.ParseHostname(hostname); err != nil {
		return api.Refuse(api.Invalid, "hostname: %v", err)
	}
	identityBytes := len(sync.Folder) + len(sync.Instance) + len(sync.Address)
	capacity := sync.Capacity
	switch {
	case sync.Folder == "" || sync.Instance == "" || identityBytes > maxIdentityBytes:
		const format = "folder and instance must be set, and with address take at most %d bytes"
		return api.Refuse(api.Invalid, format, maxIdentityBytes)
	case len(strings.Join(sync.Features, " ")) > maxIdentityBytes:
		return api.Refuse(api.Invalid, "features may take %d bytes", maxIdentityBytes)
	case min(capacity.CPUMillis, capacity.MemoryBytes, capacity.DiskBytes) < 0:
		return api.Refuse(api.Invalid, "capacity is negative")
	case len(sync.Troubles) > api.MaxListEntries || slices.ContainsFunc(sync.Troubles, overlong):
		return api.Refuse(api.Invalid, "troubles may have %d entries of %d bytes", api.MaxListEntries, maxTroubleBytes)
	}
	return cmp.Or(
		api.CheckLabels("labels", sync.Labels),
		api.Host{Name: hostname, Drivers: sync.Drivers}.Validate(),
	)
}

func overlong(trouble events.Trouble) bool {
	return len(trouble.Driver)+len(trouble.Reason) > maxTroubleBytes
}

// admit refuses an agent that may not speak for the host.
func (b *Batch) admit(host *projections.Host, sync message.Sync) error {
	switch {
	case host.Removed:
		return api.Refuse(api.Forbidden, "host %s was removed", host.Name).
			WithHint("an operator must register it again")
	case host.Agentless:
		return api.Refuse(api.Conflict, "host %s is agentless", host.Name).
			WithHint("an operator must apply agentless: false")
	case host.Agent.Liveness == projections.AgentUp && host.Agent.Instance != sync.Instance:
		b.Liveness.noteRival(host, sync.AgentFacts)
		return api.Refuse(api.Conflict, "host %s has another agent that is up", host.Name).
			WithHint("give this one a name of its own; it takes over if the other stops or is lost")
	}
	return nil
}

// recordAgent writes whatever is new in what an agent says of itself.
func (b *Batch) recordAgent(host *projections.Host, sync message.Sync) {
	if !host.Registered {
		b.emit(noCause, &events.HostRegistered{OnHost: onHost(host, "its agent connected")})
		if !sync.Free {
			b.beginNode(b.State.Seq(), b.host(host.Name), events.DefaultOwner, time.Time{}, "")
		}
		host = b.host(host.Name)
	}
	b.setLabels(host, events.AgentLayer, sync.Labels, "")
	for _, node := range sync.Cleaned {
		if awaitsCleaning(b.host(host.Name), node) {
			b.emit(noCause, &events.AgentCleaned{OnHost: events.OnHost{Host: host.Name, Node: node}})
		}
	}
	b.recordDeleted(host.Name, sync.Folder, sync.Deleted)
	// An agent joins a node when it first serves it, and again whenever its data folder has been replaced.
	joins := sync.Node != "" && host.Node.AgentFolder != sync.Folder
	b.recordFacts(host, sync, joins)
	if joins {
		b.abandonTasks(host)
	}
	b.noteRestart(host.Name, sync, joins)
	if sync.Leaving {
		b.emit(noCause, &events.AgentLeft{OnHost: onHost(host, "")})
	}
}

// awaitsCleaning reports whether node is an ended node of the host, and newer than the last that was cleaned up.
func awaitsCleaning(host *projections.Host, node events.NodeID) bool {
	stamp := node.Millis()
	ofThisHost := node == events.NewNodeID(host.Name, stamp) && stamp <= host.LastNode.Millis()
	return ofThisHost && node != host.Node.ID && stamp > host.Cleaned.Millis()
}

// recordFacts writes what an agent says of its machine, and whether it has a rival, if the log says otherwise.
func (b *Batch) recordFacts(host *projections.Host, sync message.Sync, joins bool) {
	sameMachine := reflect.DeepEqual(withoutTroubles(host.Agent.AgentFacts), withoutTroubles(sync.AgentFacts))
	stillConnected := !joins && host.Agent.Liveness == projections.AgentUp && sameMachine
	sameTroubles := slices.Equal(host.Agent.Troubles, sync.Troubles)
	rival := b.Liveness.rivalOf(host, sync.Instance)
	if stillConnected && sameTroubles && rival == host.Agent.Rival {
		return
	}
	b.emit(noCause, &events.AgentConnected{
		OnHost:     events.OnHost{Host: host.Name, Node: sync.Node},
		AgentFacts: sync.AgentFacts,
		Still:      stillConnected,
		Rival:      rival,
	})
}

func withoutTroubles(facts events.AgentFacts) events.AgentFacts {
	facts.Troubles = nil
	return facts
}

// abandonTasks ends the tasks that an agent with another data folder may have started, so that none runs twice.
func (b *Batch) abandonTasks(host *projections.Host) {
	cause := b.State.Seq()
	for _, p := range b.State.PlacementsOn(host.Node.ID) {
		if p.Spec.Type == events.Task {
			about := p.On("the agent's data folder was replaced")
			b.emit(cause, &events.PlacementEnded{OnPlacement: about, Outcome: events.Unconfirmed})
		}
	}
}
