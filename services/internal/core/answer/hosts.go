// Package answer is the query service's core: it turns a state into views, with no I/O and no clock.
package answer

import (
	"slices"

	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/lookup"
	"github.com/muster-fleet/muster/services/internal/core/rules"
)

// hostFinder looks up a name, and so decides whether a hostname that is not registered counts.
type hostFinder func(*projections.State, string) (*projections.Host, error)

// chooseHosts returns the named hosts, or all of them, that meet the selector.
func chooseHosts(state *projections.State, q api.Query, find hostFinder) ([]*projections.Host, error) {
	if err := api.CheckSelector("selector", q.Selector); err != nil {
		return nil, err
	}
	var hosts []*projections.Host
	seen := map[*projections.Host]bool{}
	for _, name := range q.Names {
		host, err := find(state, name)
		if err != nil {
			return nil, err
		}
		if !seen[host] {
			seen[host] = true
			hosts = append(hosts, host)
		}
	}
	if len(q.Names) == 0 {
		hosts = slices.Collect(state.Hosts())
	}
	return slices.DeleteFunc(hosts, func(host *projections.Host) bool { return !selected(q.Selector, host) }), nil
}

func selected(selector string, host *projections.Host) bool {
	_, lacks := rules.Lacks(selector, host.Labels)
	return !lacks
}

// ChooseHosts returns the registered hosts that a query chooses.
func ChooseHosts(state *projections.State, q api.Query) ([]*projections.Host, error) {
	hosts, err := chooseHosts(state, q, lookup.Host)
	leftOut := func(host *projections.Host) bool { return !host.Registered || !inSet(q, host.Set) }
	return slices.DeleteFunc(hosts, leftOut), err
}

// inSet reports whether a query takes what is in the given set.
func inSet(q api.Query, set string) bool { return q.Set == "" || q.Set == set }

// Hosts answers a query about hosts.
func Hosts(state *projections.State, q api.Query) ([]api.HostView, error) {
	hosts, err := ChooseHosts(state, q)
	views := slices.Grow([]api.HostView(nil), len(hosts))
	for _, host := range hosts {
		view := viewHost(state, host)
		if q.Spec {
			view.Spec = new(lookup.HostSpec(host))
		}
		views = append(views, view)
	}
	return views, err
}

func viewHost(state *projections.State, host *projections.Host) api.HostView {
	node := host.Node
	return api.HostView{
		Name:           host.Name,
		Aliases:        host.Aliases,
		Node:           node.ID,
		Owner:          node.Owner,
		State:          string(state.HostState(host)),
		Agent:          agentOf(host),
		AgentSince:     host.Agent.Since,
		Fenced:         host.Agent.Fenced,
		Address:        host.Agent.Address,
		Reserved:       node.Since,
		Expires:        node.Expires,
		Releasing:      node.ReleaseSeq != 0,
		ReleaseTo:      node.ReleaseTo,
		Labels:         notNil(host.Labels),
		AgentLabels:    host.AgentLabels,
		OperatorLabels: host.OperatorLabels,
		Holds:          lookup.Holds(host),
		Capacity:       host.Capacity(),
		Used:           state.Used(node.ID),
		Drivers:        host.Drivers(),
		Placements:     state.CountOn(node.ID),
		Troubles:       host.Agent.Troubles,
		Rival:          host.Agent.Rival,
		Maintenance:    turnOfHost(state, host),
		Set:            host.Set,
	}
}

func agentOf(host *projections.Host) string {
	switch {
	case host.Agentless:
		return "agentless"
	case host.Agent.Liveness == projections.AgentUp || host.Lost():
		return string(host.Agent.Liveness)
	}
	return "none"
}

// notNil makes a map that scripts rely on show as {} in JSON.
func notNil[V any](m map[string]V) map[string]V {
	if m == nil {
		return map[string]V{}
	}
	return m
}

// Holds answers a query about holds, those on hostnames that are not registered included.
func Holds(state *projections.State, q api.Query) ([]api.Hold, error) {
	hosts, err := chooseHosts(state, q, lookup.Name)
	var holds []api.Hold
	for _, host := range hosts {
		holds = append(holds, lookup.Holds(host)...)
	}
	return holds, err
}
