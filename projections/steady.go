package projections

import "github.com/muster-fleet/muster/events"

// Nearly all of a fleet just runs. This file keeps track of the rest, so that a search for work in progress need not
// look at every placement.
//
// A replica is steady if it has one placement, which is ready and has nothing asked of it. A replica with a placement
// that is not steady is restless.

// steady reports whether a replica with these live placements is steady.
func steady(placements []*Placement) bool {
	if len(placements) != 1 {
		return false
	}
	p := placements[0]
	asked := p.Moving || p.Queued != nil || p.Heir != nil || p.RestartSeq != 0
	// Work that must never run twice is in doubt as soon as its host's agent has another data folder.
	tiedToAgent := p.AgentFolder != "" && (p.Spec.Singleton || p.Volumes != nil)
	return p.Ready() && p.Ailment == nil && !asked && !tiedToAgent
}

// updateRestless follows a change of one replica's placements.
func (x *placementIndex) updateRestless(workload string, index int, before, after []*Placement) {
	wasRestless := len(before) > 0 && !steady(before)
	isRestless := len(after) > 0 && !steady(after)
	if wasRestless != isRestless {
		putNested(x.restless, workload, index, struct{}{}, isRestless)
	}
}

// Steady reports whether each of a workload's replicas that has a placement has just one, which is ready, of the
// current revision, and not to be moved or restarted. It says nothing about their hosts.
func (s *State) Steady(w *Workload) bool {
	index := &s.tables.Placements.index
	return index.outdated[w.Name] == 0 && index.predating[w.Name] == 0 && len(index.restless[w.Name]) == 0
}

// PlacedReplicas counts a workload's replicas that have a live placement.
func (s *State) PlacedReplicas(workload string) int {
	return s.tables.Placements.index.replicas[workload].occupied
}

// RestlessNodes returns a set of nodes that holds each on which a placement is not ready, or takes part in a move.
func (s *State) RestlessNodes() map[events.NodeID]bool {
	nodes := map[events.NodeID]bool{}
	for workload, replicas := range s.tables.Placements.index.restless {
		for index := range replicas {
			for _, p := range s.Replica(workload, index) {
				nodes[p.Node] = true
			}
		}
	}
	return nodes
}
