package api

import (
	"maps"
	"reflect"
	"slices"

	"github.com/muster-fleet/muster/events"
)

// Command is a request to change the fleet. Every implementation is a pointer to a struct of this package.
type Command interface {
	// CommandName returns NOUN.VERB, the end of the command's subject.
	CommandName() string
	// Validate refuses what is wrong whatever the fleet's state.
	Validate() error
	Options() *Common
}

// Common holds the fields that every command takes.
type Common struct {
	// ID makes the command safe to repeat, for the same actor, for 24 hours.
	ID     string `json:"id,omitempty"`
	Reason string `json:"reason,omitempty"`
	DryRun bool   `json:"dryRun,omitempty"`
}

// Options returns the common fields.
func (c *Common) Options() *Common { return c }

// Target chooses hosts, in exactly one of three ways.
type Target struct {
	// Hosts holds hostnames, aliases or node IDs.
	Hosts    []string `json:"hosts,omitempty"`
	Selector string   `json:"selector,omitempty"`
	All      bool     `json:"all,omitempty"`
	// MaxHosts raises DefaultMaxHosts for Selector and All.
	MaxHosts int `json:"maxHosts,omitempty"`
}

// Targets returns the fields that choose hosts.
func (t *Target) Targets() *Target { return t }

// RegisterHost makes a host known, or updates it.
type RegisterHost struct {
	Common
	Host
}

// Reserve begins nodes for an owner, or renews them.
type Reserve struct {
	Common
	Target
	Owner string `json:"owner,omitempty"`
	// Count takes that many of the targets that are free and neither held nor lost: all or none.
	Count *int     `json:"count,omitempty"`
	For   Duration `json:"for,omitempty"`
}

// Release ends nodes.
type Release struct {
	Common
	Target
	Drain bool   `json:"drain,omitempty"`
	To    string `json:"to,omitempty"`
	Force bool   `json:"force,omitempty"`
}

// Freeze keeps new work off hosts.
type Freeze struct {
	Common
	Target
	// Holder tells this hold from the actor's others. It defaults to the actor's name.
	Holder string   `json:"holder,omitempty"`
	For    Duration `json:"for,omitempty"`
}

// Decommission moves all work off nodes.
type Decommission struct {
	Common
	Target
	Holder     string            `json:"holder,omitempty"`
	Deadline   Duration          `json:"deadline,omitempty"`
	OnDeadline events.OnDeadline `json:"onDeadline,omitempty"`
}

// Inactivate moves all work off hostnames, known or not, and off every later node of theirs.
type Inactivate struct {
	Common
	Target
	Holder string   `json:"holder,omitempty"`
	For    Duration `json:"for,omitempty"`
}

// Activate lifts the actor's holds under a holder name or, with Force, anyone's.
type Activate struct {
	Common
	Target
	Holder string          `json:"holder,omitempty"`
	Kind   events.HoldKind `json:"kind,omitempty"`
	Force  bool            `json:"force,omitempty"`
}

// Label changes the operators' layer of labels.
type Label struct {
	Common
	Target
	Set       map[string]string `json:"set,omitempty"`
	Remove    []string          `json:"remove,omitempty"`
	Overwrite bool              `json:"overwrite,omitempty"`
	// Replace makes Set the whole layer.
	Replace bool `json:"replace,omitempty"`
}

// Fence is the operator's word that hosts are off, which confirms that their work has stopped.
type Fence struct {
	Common
	Target
}

// RemoveHost forgets empty hosts.
type RemoveHost struct {
	Common
	Target
}

// SubmitWorkload creates a workload or replaces its spec.
type SubmitWorkload struct {
	Common
	Workload
}

// Scale sets a workload's number of replicas.
type Scale struct {
	Common
	Name     string `json:"name"`
	Replicas *int   `json:"replicas"`
}

// RemoveWorkload stops and forgets a workload.
type RemoveWorkload struct {
	Common
	Name string `json:"name"`
}

// MoveReplica moves one replica, with its sidekicks, to a host.
type MoveReplica struct {
	Common
	Workload string `json:"workload"`
	Replica  *int   `json:"replica"`
	Host     string `json:"host"`
}

// Rebalance plans and begins the moves that mend drift or improve the soft rules.
type Rebalance struct {
	Common
	// Selector limits the hosts that work may leave or enter.
	Selector string `json:"selector,omitempty"`
	MaxMoves int    `json:"maxMoves,omitempty"`
	// Moves carries out part or all of a dry run's plan, in place of planning again.
	Moves []Move `json:"moves,omitempty"`
}

// Apply registers hosts and then submits workloads, all or none.
type Apply struct {
	Common
	Hosts     []Host     `json:"hosts,omitempty"`
	Workloads []Workload `json:"workloads,omitempty"`
	// Standing maps a new workload to the agentless hosts where its replicas already stand,
	// in order. They are placed there even against a rule.
	Standing map[string][]string `json:"standing,omitempty"`
}

func (*RegisterHost) CommandName() string   { return "host.register" }
func (*Reserve) CommandName() string        { return "host.reserve" }
func (*Release) CommandName() string        { return "host.release" }
func (*Freeze) CommandName() string         { return "host.freeze" }
func (*Decommission) CommandName() string   { return "host.decommission" }
func (*Inactivate) CommandName() string     { return "host.inactivate" }
func (*Activate) CommandName() string       { return "host.activate" }
func (*Label) CommandName() string          { return "host.label" }
func (*Fence) CommandName() string          { return "host.fence" }
func (*RemoveHost) CommandName() string     { return "host.remove" }
func (*SubmitWorkload) CommandName() string { return "workload.submit" }
func (*Scale) CommandName() string          { return "workload.scale" }
func (*RemoveWorkload) CommandName() string { return "workload.remove" }
func (*MoveReplica) CommandName() string    { return "placement.move" }
func (*Rebalance) CommandName() string      { return "placement.rebalance" }
func (*Apply) CommandName() string          { return "fleet.apply" }

var commandTypes = func() map[string]reflect.Type {
	byName := map[string]reflect.Type{}
	for _, command := range []Command{
		&RegisterHost{}, &Reserve{}, &Release{}, &Freeze{}, &Decommission{}, &Inactivate{}, &Activate{}, &Label{},
		&Fence{}, &RemoveHost{}, &SubmitWorkload{}, &Scale{}, &RemoveWorkload{}, &MoveReplica{}, &Rebalance{}, &Apply{},
	} {
		byName[command.CommandName()] = reflect.TypeOf(command).Elem()
	}
	return byName
}()

// CommandNames lists every command, sorted.
func CommandNames() []string { return slices.Sorted(maps.Keys(commandTypes)) }
