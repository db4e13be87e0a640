// Package plan is the scheduler's core: from a state it works out proposals, with no I/O and no clock.
package plan

import (
	"maps"
	"slices"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/rules"
	"github.com/muster-fleet/muster/services/internal/wire"
)

// roundEvents leaves room in one commit for the step that crosses it.
const roundEvents = api.MaxCommitEvents - 200

// Planner remembers which workloads need another look. That only saves work:
// what it proposes for a workload follows from the state alone.
type Planner struct {
	state *projections.State
	dirty map[string]bool
	// waiting holds the workloads with a replica that any change might help.
	waiting map[string]bool
	globals map[string]bool
	// changed is set by any event, and hostChanged by one that may give a global a new node.
	changed, hostChanged bool
}

// New returns a planner that has yet to look at any workload of the state.
func New(state *projections.State) *Planner {
	p := &Planner{state: state, dirty: map[string]bool{}, waiting: map[string]bool{}, globals: map[string]bool{}}
	for w := range state.Workloads() {
		p.dirty[w.Name] = true
	}
	return p
}

// Observe notes an event that has just been applied to the state.
func (p *Planner) Observe(e events.Event) {
	about := e.Data.About()
	if about.Workload != "" {
		p.dirty[about.Workload] = true
	}
	switch e.Data.(type) {
	case *events.WorkloadPending:
		return
	case *events.WorkloadSubmitted, *events.WorkloadRemoved:
		// The groups around it may have changed, and with them which placements stop last.
		for _, name := range p.state.Sidekicks(about.Workload) {
			p.dirty[name] = true
		}
		if w, ok := p.state.Workload(about.Workload); ok && w.MachineOf != "" {
			p.dirty[w.MachineOf] = true
		}
		p.hostChanged = true
	case *events.PlacementEnded:
		p.observeNode(about.Node, func(q *projections.Placement) bool { return q.Spec.Type == events.Global })
	}
	if about.Workload == "" {
		p.hostChanged = true
		if host, ok := p.state.Host(about.Host); ok {
			p.observeNode(host.Node.ID, func(*projections.Placement) bool { return true })
		}
	}
	p.changed = true
}

func (p *Planner) observeNode(node events.NodeID, concerned func(*projections.Placement) bool) {
	for _, q := range p.state.PlacementsOn(node) {
		if concerned(q) {
			p.dirty[q.Workload] = true
		}
	}
}

// Plan returns the next proposals, at most a commit's worth, and leaves the state as it found it.
// Call it again only once the state holds the controller's answer to them.
func (p *Planner) Plan() []wire.Proposal {
	if p.changed {
		maps.Copy(p.dirty, p.waiting)
	}
	if p.hostChanged {
		maps.Copy(p.dirty, p.globals)
	}
	p.changed, p.hostChanged = false, false
	if len(p.dirty) == 0 {
		return nil
	}
	defer p.state.Save().Undo()
	round := newRound(p.state, roundEvents)
	seen := map[string]bool{}
	for _, name := range p.queue() {
		if round.full() {
			break
		}
		group := rules.GroupOf(p.state, name)
		if group == nil || group.Root().Name != name {
			p.forget(name)
		}
		if group == nil || seen[group.Root().Name] {
			continue
		}
		root, before := group.Root().Name, len(round.proposals)
		seen[root] = true
		p.forget(root)
		p.note(root, len(round.review(group)) > 0, group.Global(), len(round.proposals) > before)
	}
	return round.proposals
}

// queue orders the dirty workloads by when they were last submitted, so that room goes to the first to ask.
func (p *Planner) queue() []string {
	asked := func(name string) uint64 {
		if w, ok := p.state.Workload(name); ok {
			return w.Seq
		}
		return 0
	}
	names := slices.Sorted(maps.Keys(p.dirty))
	slices.SortStableFunc(names, func(a, b string) int { return int(asked(a) - asked(b)) })
	return names
}

func (p *Planner) forget(name string) {
	delete(p.dirty, name)
	delete(p.waiting, name)
	delete(p.globals, name)
}

func (p *Planner) note(root string, waiting, global, proposed bool) {
	if waiting {
		p.waiting[root] = true
	}
	if global {
		p.globals[root] = true
	}
	// A proposal may be refused or lost, and then no event would bring the workload back.
	if proposed {
		p.dirty[root] = true
	}
}

// Survey is what a look at every workload finds.
type Survey struct {
	// Proposals is empty when the scheduler has nothing to do.
	Proposals []wire.Proposal
	// Blocked lists the replicas that cannot take their next step.
	Blocked []Blocked
}

// Blocked is a replica that is stuck or, if Waits is set, one whose turn has not come.
type Blocked struct {
	api.Problem
	Waits bool
	cause uint64
}

// Look surveys the state, and leaves it as it found it.
func Look(state *projections.State) Survey {
	defer state.Save().Undo()
	round := newRound(state, roundEvents)
	var blocked []Blocked
	for w := range state.Workloads() {
		if group := rules.GroupOf(state, w.Name); group != nil && group.Root().Name == w.Name && !round.full() {
			blocked = append(blocked, round.review(group)...)
		}
	}
	return Survey{Proposals: round.proposals, Blocked: blocked}
}

// Unconfirmed lists the stops on a host that its agent is not there to confirm.
func Unconfirmed(state *projections.State, host *projections.Host) []api.Problem {
	var problems []api.Problem
	for _, p := range state.PlacementsOn(host.Node.ID) {
		if p.State == projections.Stopping && rules.Unheard(state, p) {
			problems = append(problems, api.Problem{
				Workload: p.Workload, Replica: p.Replica, Host: host.Name,
				Reason: "its stop is not confirmed, because its agent is gone; if it is sure not to run, fence the host",
			})
		}
	}
	return problems
}
