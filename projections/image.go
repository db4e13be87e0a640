package projections

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-fleet/muster/events"
)

// imageVersion must grow whenever Apply or a record changes, so that older snapshots are passed over.
const imageVersion = 1

// image is a State without its indexes, in an order that depends only on its content.
type image struct {
	Version   int                       `json:"version"`
	Head      head                      `json:"head"`
	Hosts     []*Host                   `json:"hosts"`
	Workloads []*Workload               `json:"workloads"`
	Endings   map[string]map[int]Ending `json:"endings"`
	// Specs holds each placement's spec once, however many share it.
	Specs []json.RawMessage `json:"specs"`
	Live  []storedPlacement `json:"live"`
	Ended []storedPlacement `json:"ended"`
}

type storedPlacement struct {
	Placement
	SpecIndex int `json:"specIndex"`
}

// Clone returns a state that later events change apart from s.
func (s *State) Clone() *State {
	clone := &State{
		head: s.head, hosts: s.hosts.clone(), workloads: s.workloads.clone(),
		placements: maps.Clone(s.placements), ended: maps.Clone(s.ended), endings: cloneNested(s.endings),
		aliases: maps.Clone(s.aliases), loads: maps.Clone(s.loads), replicas: maps.Clone(s.replicas),
		census: cloneNested(s.census), globs: maps.Clone(s.globs), wildcards: maps.Clone(s.wildcards),
		moving: cloneNested(s.moving), sidekicks: cloneNested(s.sidekicks), tagged: cloneNested(s.tagged), agents: s.agents,
	}
	for name, replicas := range clone.replicas {
		clone.replicas[name] = slices.Clone(replicas)
	}
	return clone
}

func (s *State) fill(h head, hosts []*Host, workloads []*Workload, endings map[string]map[int]Ending) {
	s.head = h
	for _, host := range hosts {
		s.putHost(host.Name, host)
	}
	for _, workload := range workloads {
		s.putWorkload(workload.Name, workload)
	}
	for name, byIndex := range endings {
		s.endings[name] = maps.Clone(byIndex)
	}
}

// MarshalJSON returns the same bytes for equal states. They are a cache, which only this release need read.
func (s *State) MarshalJSON() ([]byte, error) {
	img := image{
		Version: imageVersion, Head: s.head, Endings: s.endings,
		Hosts: slices.Collect(s.Hosts()), Workloads: slices.Collect(s.Workloads()),
	}
	specs := specIndex{byPointer: map[*events.WorkloadSpec]int{}, byContent: map[string]int{}}
	for _, workload := range img.Workloads {
		img.Live = append(img.Live, specs.store(s.PlacementsOf(workload.Name))...)
	}
	img.Ended = specs.store(s.Ended())
	img.Specs = specs.encoded
	return json.Marshal(img)
}

type specIndex struct {
	byPointer map[*events.WorkloadSpec]int
	byContent map[string]int
	encoded   []json.RawMessage
}

func (x *specIndex) store(placements []*Placement) []storedPlacement {
	stored := make([]storedPlacement, len(placements))
	for i, p := range placements {
		stored[i] = storedPlacement{Placement: *p, SpecIndex: x.of(p.Spec)}
		stored[i].Spec = nil
	}
	return stored
}

func (x *specIndex) of(spec *events.WorkloadSpec) int {
	if index, seen := x.byPointer[spec]; seen {
		return index
	}
	encoded, _ := json.Marshal(spec) // Strings and integers always encode.
	index, seen := x.byContent[string(encoded)]
	if !seen {
		index = len(x.encoded)
		x.encoded, x.byContent[string(encoded)] = append(x.encoded, encoded), index
	}
	x.byPointer[spec] = index
	return index
}

// UnmarshalJSON replaces s with what MarshalJSON wrote.
func (s *State) UnmarshalJSON(encoded []byte) error {
	var img image
	if err := json.Unmarshal(encoded, &img); err != nil {
		return err
	}
	if img.Version != imageVersion {
		return fmt.Errorf("state of version %d; this release reads version %d", img.Version, imageVersion)
	}
	specs := make([]events.WorkloadSpec, len(img.Specs))
	for i, spec := range img.Specs {
		if err := json.Unmarshal(spec, &specs[i]); err != nil {
			return err
		}
	}
	*s = *New()
	s.fill(img.Head, img.Hosts, img.Workloads, img.Endings)
	next := img.Head.EndedCount - uint64(len(img.Ended))
	for _, stored := range slices.Concat(img.Live, img.Ended) {
		if stored.SpecIndex < 0 || stored.SpecIndex >= len(specs) {
			return fmt.Errorf("placement %s has no spec", stored.ID)
		}
		p := stored.Placement
		if p.Spec = &specs[stored.SpecIndex]; p.State == Ended {
			s.putEnded(next, &p)
			next++
		} else {
			s.putPlacement(p.ID, &p)
		}
	}
	return nil
}
