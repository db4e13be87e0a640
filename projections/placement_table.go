package projections

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/muster-fleet/muster/events"
)

// placementTable holds the live placements by ID.
type placementTable struct {
	table[string, *Placement, placementIndex]
}

func (t *placementTable) declare() {
	t.compare = strings.Compare
	t.nouns = []string{"placement"}
	t.apply = (*State).applyToPlacement
	t.hook = (*State).placementChanged
	t.codec = newPlacementCodec
	t.index = placementIndex{
		loads:     map[events.NodeID]load{},
		crowds:    map[events.NodeID]*crowd{},
		replicas:  map[string]replicaList{},
		restless:  map[string]map[int]struct{}{},
		moving:    sets{},
		failing:   sets{},
		outdated:  counts{},
		predating: counts{},
		census:    census{},
	}
}

// placementIndex finds placements by node and by workload. Its lists of placements are oldest first. They are handed to
// callers and shared with clones, so each change makes a new list.
type placementIndex struct {
	loads    map[events.NodeID]load
	crowds   map[events.NodeID]*crowd    // see crowd.go
	replicas map[string]replicaList      // by workload
	moving   sets                        // workload → the IDs of its placements whose Moving is set
	failing  sets                        // workload → the IDs of its unhealthy placements that are not stopping
	restless map[string]map[int]struct{} // workload → its replicas that are not steady; see steady.go
	// These three also depend on the workloads and the hosts; see census.go.
	outdated  counts // workload → its placements of another revision that are not stopping
	predating counts // workload → its placements from before its last restart, or of an earlier workload of its name
	census    census
}

// replicaList holds a workload's placements by replica.
type replicaList struct {
	placements [][]*Placement
	// occupied counts the replicas that have any.
	occupied int
}

// load is what runs on a node, and the room that it takes.
type load struct {
	used  events.Resources
	count int
	// placements may be out of date if the node is crowded.
	placements []*Placement
}

func (x placementIndex) clone() placementIndex {
	x.loads = maps.Clone(x.loads)
	x.crowds = maps.Clone(x.crowds)
	for node, c := range x.crowds {
		x.crowds[node] = c.clone()
	}
	x.replicas = maps.Clone(x.replicas)
	for workload, list := range x.replicas {
		list.placements = slices.Clone(list.placements)
		x.replicas[workload] = list
	}
	x.moving = cloneNested(x.moving)
	x.failing = cloneNested(x.failing)
	x.restless = cloneNested(x.restless)
	x.outdated = maps.Clone(x.outdated)
	x.predating = maps.Clone(x.predating)
	x.census = cloneNested(x.census)
	return x
}

func (s *State) putPlacement(p *Placement) { s.tables.Placements.put(s, p.ID, p) }

// placementChanged relies on a placement's node, workload, replica and Born never changing.
func (s *State) placementChanged(id string, old, p *Placement) {
	index := &s.tables.Placements.index
	either := cmp.Or(p, old)
	index.updateLoad(either.Node, old, p)
	index.updateReplica(either.Workload, either.Replica, old, p)
	if isMoving(old) != isMoving(p) {
		index.moving.put(either.Workload, id, isMoving(p))
	}
	if isFailing(old) != isFailing(p) {
		index.failing.put(either.Workload, id, isFailing(p))
	}
	s.recountPlacement(old, p)
}

func isMoving(p *Placement) bool { return p != nil && p.Moving }

func isFailing(p *Placement) bool { return p != nil && p.Ailment != nil && p.State != Stopping }

func (x *placementIndex) updateLoad(node events.NodeID, old, p *Placement) {
	load := x.loads[node]
	if old != nil {
		load.used = load.used.Minus(old.Charged)
		load.count--
	}
	if p != nil {
		load.used = load.used.Plus(p.Charged)
		load.count++
	}
	x.updateList(node, &load, old, p)
	putOrDelete(x.loads, node, load, load.count > 0)
}

// updateReplica leaves no empty replica at the end of a workload's list, and no empty list.
func (x *placementIndex) updateReplica(workload string, index int, old, p *Placement) {
	list := x.replicas[workload]
	replicas := list.placements
	if missing := index + 1 - len(replicas); missing > 0 {
		replicas = append(replicas, make([][]*Placement, missing)...)
	}

	before := replicas[index]
	after := replaced(before, old, p)
	replicas[index] = after
	x.updateRestless(workload, index, before, after)
	// The list is changed in place, so the map needs it again only if a replica has come or gone.
	if (len(before) > 0) == (len(after) > 0) {
		return
	}

	for len(replicas) > 0 && len(replicas[len(replicas)-1]) == 0 {
		replicas = replicas[:len(replicas)-1]
	}
	list.placements = replicas
	list.occupied += sign(len(after) > 0)
	putOrDelete(x.replicas, workload, list, list.occupied > 0)
}

// replaced returns a copy of a list, oldest first, without old and with p. One of them may be nil.
func replaced(list []*Placement, old, p *Placement) []*Placement {
	at, _ := slices.BinarySearchFunc(list, cmp.Or(p, old).Born, compareBorn)
	older := list[:at]
	newer := list[at:]
	if old != nil {
		newer = newer[1:]
	}
	if p == nil {
		return slices.Concat(older, newer)
	}
	out := make([]*Placement, 0, len(older)+1+len(newer))
	out = append(out, older...)
	out = append(out, p)
	return append(out, newer...)
}

// Placement finds a live placement.
func (s *State) Placement(id string) (*Placement, bool) { return s.tables.Placements.get(id) }

// Used returns the room that a node's placements take.
func (s *State) Used(id events.NodeID) events.Resources {
	return s.tables.Placements.index.loads[id].used
}

// Replica returns the live placements of one replica, oldest first.
func (s *State) Replica(workload string, index int) []*Placement {
	replicas := s.tables.Placements.index.replicas[workload].placements
	if index < 0 || index >= len(replicas) {
		return nil
	}
	return replicas[index]
}

// Indexes returns one more than the highest replica of a workload that has a live placement.
func (s *State) Indexes(workload string) int {
	return len(s.tables.Placements.index.replicas[workload].placements)
}

// PlacementsOf returns a workload's live placements, by replica and then by age.
func (s *State) PlacementsOf(workload string) []*Placement {
	return slices.Concat(s.tables.Placements.index.replicas[workload].placements...)
}

// Moving returns those of a workload's placements whose Moving is set.
func (s *State) Moving(workload string) []*Placement {
	var moving []*Placement
	for _, id := range sortedNames(s.tables.Placements.index.moving[workload]) {
		p, _ := s.Placement(id)
		moving = append(moving, p)
	}
	return moving
}

// Failing yields, in no fixed order, a workload's unhealthy placements that are not stopping.
func (s *State) Failing(workload string) iter.Seq[*Placement] {
	return func(yield func(*Placement) bool) {
		for id := range s.tables.Placements.index.failing[workload] {
			p, _ := s.Placement(id)
			if !yield(p) {
				return
			}
		}
	}
}

// CountFailing counts what Failing yields.
func (s *State) CountFailing(workload string) int {
	return len(s.tables.Placements.index.failing[workload])
}
