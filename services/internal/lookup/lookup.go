// Package lookup turns the names that people give into records, or into refusals that help.
package lookup

import (
	"strings"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/suggest"
)

// Host finds a registered host by its hostname, an alias or the ID of its node.
func Host(state *projections.State, name string) (*projections.Host, error) {
	host, err := Name(state, name)
	switch {
	case err != nil:
		return nil, err
	case host.Removed:
		return nil, api.Refuse(api.NotFound, "host %s was removed", host.Name).WithHint("register it again to bring it back")
	case !host.Registered:
		return nil, noHost(state, host.Name)
	}
	return host, nil
}

// Name is like Host, but also finds a hostname that is only held, or was removed.
func Name(state *projections.State, name string) (*projections.Host, error) {
	name = strings.ToLower(name)
	node, err := events.ParseNodeID(name)
	if err != nil {
		if host, ok := state.Host(name); ok {
			return host, nil
		}
		return nil, noHost(state, name)
	}
	if host, ok := state.Node(node); ok {
		return host, nil
	}
	if host, ok := state.Host(node.Host()); ok && node.Millis() <= host.LastNode.Millis() {
		return nil, Ended(node, host)
	}
	return nil, api.Refuse(api.NotFound, "no node %s", node).WithHint("muster get hosts shows each host's node")
}

// Ended refuses a node that is no longer the host's.
func Ended(node events.NodeID, host *projections.Host) *api.Error {
	refusal := api.Refuse(api.Stale, "reservation %s has ended", node)
	if host.Reserved() {
		return refusal.WithHint("%s is now %s, reserved for %s", host.Name, host.Node.ID, host.Node.Owner)
	}
	return refusal.WithHint("%s is not reserved now", host.Name)
}

func noHost(state *projections.State, name string) error {
	var names []string
	for host := range state.Hosts() {
		if host.Registered {
			names = append(append(names, host.Name), host.Aliases...)
		}
	}
	return api.Refuse(api.NotFound, "no host %s", suggest.Clip(name)).WithHint("%s", suggest.Or(name, names, "muster get hosts lists them"))
}

// Workload finds a workload that has not been removed.
func Workload(state *projections.State, name string) (*projections.Workload, error) {
	if w, ok := state.Workload(name); ok && !w.Removed {
		return w, nil
	}
	var names []string
	for w := range state.Workloads() {
		if !w.Removed {
			names = append(names, w.Name)
		}
	}
	return nil, api.Refuse(api.NotFound, "no workload %s", suggest.Clip(name)).WithHint("%s", suggest.Or(name, names, "muster get workloads lists them"))
}

// Holds returns a host's holds as replies show them.
func Holds(host *projections.Host) []api.Hold {
	holds := make([]api.Hold, len(host.Holds))
	for i, h := range host.Holds {
		holds[i] = api.Hold{
			Host: host.Name, HoldKey: h.HoldKey, Reason: h.Reason, Since: h.Since,
			Expires: h.Expires, Deadline: h.Deadline, OnDeadline: h.OnDeadline,
		}
	}
	return holds
}
