package answer

import (
	"slices"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/lookup"
	"github.com/muster-fleet/muster/services/internal/rules"
)

// Workloads answers a query about workloads.
func Workloads(state *projections.State, q api.Query) ([]api.WorkloadView, error) {
	if err := api.CheckSelector("selector", q.Selector); err != nil {
		return nil, err
	}
	var workloads []*projections.Workload
	for _, name := range q.Names {
		w, err := lookup.Workload(state, name)
		if err != nil {
			return nil, err
		}
		workloads = append(workloads, w)
	}
	if len(q.Names) == 0 {
		workloads = slices.Collect(state.Workloads())
	}
	var views []api.WorkloadView
	onSelected := func(p *projections.Placement) bool { return selected(q.Selector, rules.HostOf(state, p)) }
	for _, w := range workloads {
		if !w.Removed && (q.Selector == "" || slices.ContainsFunc(state.PlacementsOf(w.Name), onSelected)) {
			views = append(views, viewWorkload(state, w))
		}
	}
	return views, nil
}

func viewWorkload(state *projections.State, w *projections.Workload) api.WorkloadView {
	group := rules.GroupOf(state, w.Name)
	view := api.WorkloadView{
		Name: w.Name, Owner: w.Owner, Type: w.Type, Revision: w.Revision, Replicas: group.Replicas(), Reason: w.Pending, Spec: *w.WorkloadSpec,
	}
	placed, running, ready := map[int]bool{}, map[int]bool{}, map[int]bool{}
	for _, p := range state.PlacementsOf(w.Name) {
		if rules.Unheard(state, p) || p.Born < w.Born || p.State != projections.Assigned && p.State != projections.Running {
			continue
		}
		if placed[p.Replica] = true; p.Health == projections.Unhealthy && view.Reason == "" {
			view.Reason = p.Name() + " on " + p.Node.Host() + " is unhealthy: " + p.Reason
		}
		if p.State == projections.Running {
			running[p.Replica] = true
		}
		if p.Ready() && (p.Revision == w.Revision || w.Type == events.Task) {
			ready[p.Replica] = true
		}
	}
	view.Running, view.Ready = len(running), len(ready)
	if group.Global() {
		view.Replicas, view.Pending = coverage(state, group, w)
		return view
	}
	for index := range view.Replicas {
		switch ending, _ := state.Ending(group.Root().Name, index); {
		case ending.Final && ending.Outcome == events.Completed:
			view.Completed++
		case ending.Final:
			view.Failed++
		case !placed[index]:
			view.Pending++
		}
	}
	return view
}

// coverage counts the nodes that a global should run on, and those where it does not.
func coverage(state *projections.State, group rules.Group, w *projections.Workload) (wanted, pending int) {
	for host := range state.Hosts() {
		if !group.WantsOn(host) {
			continue
		}
		if wanted++; host.Lost() || !slices.ContainsFunc(state.PlacementsOn(host.Node.ID), func(p *projections.Placement) bool {
			return p.Workload == w.Name && p.State != projections.Stopping
		}) {
			pending++
		}
	}
	return wanted, pending
}
