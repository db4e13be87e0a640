package rules

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
)

// MaxPlacementsPerAgent keeps the ending of all of a node's placements within one commit.
const MaxPlacementsPerAgent = 900

// Fit says why the host cannot take the demand. First placements, replacements and moves all come through here.
func (d *Demand) Fit(host *projections.Host) Misfit {
	if host.Node.Owner != d.Group.Root().Owner {
		return Misfit{rule: otherOwner}
	}
	for i, w := range d.Members {
		if misfit := suits(d.state, w, d.selectors[i], host); !misfit.Fits() {
			return misfit
		}
	}
	if misfit := admits(host); !misfit.Fits() {
		return misfit
	}
	for _, w := range d.Members {
		if misfit := runs(w.Template, host); !misfit.Fits() {
			return misfit
		}
	}
	return d.fitBeside(host)
}

// suits checks the rules that choose hosts by name and by label.
func suits(state *projections.State, w *projections.Workload, selector compiled, host *projections.Host) Misfit {
	if w.Host != "" {
		if pinned, _ := state.Host(w.Host); pinned == nil || pinned.Name != host.Name {
			return Misfit{notPin, w.Host}
		}
	}
	if requirement, lacks := selector.lacks(host.Labels); lacks {
		return Misfit{unselected, requirement}
	}
	return Misfit{}
}

// admits checks that a host takes new work at all.
func admits(host *projections.Host) Misfit {
	switch _, moving := host.MovingHold(); {
	case moving:
		return Misfit{rule: decommissions}
	case len(host.Holds) > 0:
		return Misfit{rule: frozen}
	case host.Node.ReleaseSeq != 0:
		return Misfit{rule: releasing}
	case host.Lost():
		return Misfit{rule: lost}
	case !host.Serving():
		return Misfit{rule: noAgent}
	}
	return Misfit{}
}

func runs(template events.Template, host *projections.Host) Misfit {
	switch driver := template.Driver(); {
	case driver == "" && !host.Agentless:
		return Misfit{rule: nothingToRun}
	case driver != "" && !slices.Contains(host.Drivers(), driver):
		return Misfit{noDriver, driver}
	}
	return Misfit{}
}

// fitBeside checks the rules that depend on other placements.
func (d *Demand) fitBeside(host *projections.Host) Misfit {
	placements, needed := d.state.PlacementsOn(host.Node.ID), d.Resources
	for _, p := range placements {
		// A member that waits for its old placement to end shares that one's room.
		if i := slices.Index(d.Replaced, p); i >= 0 && d.StopFirst {
			asked := d.Members[i].Resources
			needed = needed.Minus(asked).Plus(asked.Beyond(p.Charged))
			continue
		}
		for _, w := range d.Members {
			if w.Type == events.Global && p.Workload == w.Name {
				return Misfit{rule: alreadyRuns}
			}
			if misfit := cmp.Or(clashes(d.state, w, p), takesPort(w.Ports, p)); !misfit.Fits() {
				return misfit
			}
		}
	}
	if misfit := holds(host.Capacity(), d.state.Used(host.Node.ID).Plus(needed), needed); !misfit.Fits() {
		return misfit
	}
	if !host.Agentless && len(placements)+len(d.Members) > MaxPlacementsPerAgent {
		return Misfit{rule: crowded}
	}
	for _, w := range d.Members {
		if misfit := d.census.within(w, d.Index, host); !misfit.Fits() {
			return misfit
		}
	}
	return Misfit{}
}

// holds checks the total of each resource that the replica asks for.
func holds(capacity, total, asked events.Resources) Misfit {
	switch {
	case asked.CPUMillis > 0 && total.CPUMillis > capacity.CPUMillis:
		return Misfit{noRoom, "cpu"}
	case asked.MemoryBytes > 0 && total.MemoryBytes > capacity.MemoryBytes:
		return Misfit{noRoom, "memory"}
	case asked.DiskBytes > 0 && total.DiskBytes > capacity.DiskBytes:
		return Misfit{noRoom, "disk"}
	}
	return Misfit{}
}

func clashes(state *projections.State, w *projections.Workload, p *projections.Placement) Misfit {
	other, _ := state.Workload(p.Workload)
	return Clash(w.WorkloadSpec, other.WorkloadSpec)
}

// Clash says why replicas of two workloads may not share a node. Both rules work in both directions.
func Clash(a, b *events.WorkloadSpec) Misfit {
	for i := range a.Conflicts {
		if api.ConflictsWith(a.Conflicts[i:i+1], b.Name) {
			return Misfit{conflicting, a.Conflicts[i]}
		}
	}
	if api.ConflictsWith(b.Conflicts, a.Name) {
		return Misfit{conflicting, "it excludes " + a.Name}
	}
	for _, tag := range a.ExclusionTags {
		if slices.Contains(b.ExclusionTags, tag) {
			return Misfit{excluded, tag}
		}
	}
	return Misfit{}
}

func takesPort(wanted map[string]int, p *projections.Placement) Misfit {
	if port, shared := SharedPort(wanted, p.Ports); shared {
		return Misfit{portTaken, strconv.Itoa(port)}
	}
	return Misfit{}
}

// SharedPort returns the lowest port number that is in both sets.
func SharedPort(a, b map[string]int) (int, bool) {
	lowest := 0
	for _, port := range a {
		for _, other := range b {
			if port != 0 && port == other && (lowest == 0 || port < lowest) {
				lowest = port
			}
		}
	}
	return lowest, lowest != 0
}

// census counts, for maxPer, a workload's replicas under each value of a label.
// It holds only until the state changes.
type census struct {
	state *projections.State
	// counts says, for each workload and key, which replicas stand under each value.
	counts map[[2]string]map[string]map[int]bool
	// settled leaves out the placements that are on their way out.
	settled bool
}

// within checks maxPer. Nodes without the label count as one value, and a replica never counts against itself.
func (c *census) within(w *projections.Workload, index int, host *projections.Host) Misfit {
	if len(w.MaxPer) == 0 {
		return Misfit{}
	}
	for _, key := range slices.Sorted(maps.Keys(w.MaxPer)) {
		replicas := c.count(w.Name, key)[host.Labels[key]]
		others := len(replicas)
		if replicas[index] {
			others--
		}
		switch _, labeled := host.Labels[key]; {
		case others < w.MaxPer[key]:
		case labeled:
			return Misfit{tooMany, key}
		default:
			return Misfit{tooMany, key + " (nodes without that label count as one)"}
		}
	}
	return Misfit{}
}

func (c *census) count(workload, key string) map[string]map[int]bool {
	if known, ok := c.counts[[2]string{workload, key}]; ok {
		return known
	}
	byValue := map[string]map[int]bool{}
	for _, p := range c.state.PlacementsOf(workload) {
		if c.settled && Leaving(c.state, p) {
			continue
		}
		value := HostOf(c.state, p).Labels[key]
		if byValue[value] == nil {
			byValue[value] = map[int]bool{}
		}
		byValue[value][p.Replica] = true
	}
	if c.counts == nil {
		c.counts = map[[2]string]map[string]map[int]bool{}
	}
	c.counts[[2]string{workload, key}] = byValue
	return byValue
}
