// Package events defines the facts that muster stores: their types, their data, the
// CloudEvents envelope around them, and the names and IDs inside them.
package events

import (
	"maps"
	"slices"
	"strings"
)

// Where events are stored and published.
const (
	Stream        = "MUSTER_EVENTS"
	SubjectPrefix = "muster.events."
	AllSubjects   = SubjectPrefix + ">"
)

// Type is an event's CloudEvents type, such as muster.host.frozen.
type Type string

const typePrefix = "muster."

// Short returns the type as NOUN.VERB.
func (t Type) Short() string { return strings.TrimPrefix(string(t), typePrefix) }

// Data is what an event says. Every implementation is a pointer to a struct of this package.
type Data interface {
	Type() Type
	// About says what the event concerns.
	About() Topic
	// Summary tells the event in a few words, without its name and reason.
	Summary() string
}

// Topic is what an event concerns. Fields that do not apply are empty.
type Topic struct {
	// Name ends the event's subject.
	Name      string
	Host      string
	Node      NodeID
	Workload  string
	Placement string
	Replica   int
	Reason    string
}

var registry = register(
	blank[LogClaimed],
	blank[HostRegistered], blank[HostReserved], blank[HostRenewed], blank[HostReleasing], blank[HostReleased],
	blank[HostFrozen], blank[HostDecommissioning], blank[HostInactivated], blank[HostActivated],
	blank[HostOverdue], blank[HostDecommissioned], blank[HostLabeled], blank[HostFenced], blank[HostRemoved],
	blank[AgentConnected], blank[AgentLeft], blank[AgentLost], blank[AgentCleaned],
	blank[WorkloadSubmitted], blank[WorkloadScaled], blank[WorkloadRemoved], blank[WorkloadPending],
	blank[PlacementWaiting], blank[PlacementAssigned], blank[PlacementStarted], blank[PlacementHealthy],
	blank[PlacementUnhealthy], blank[PlacementQueued], blank[PlacementStayed], blank[PlacementStopping], blank[PlacementEnded],
)

func blank[T any, P interface {
	*T
	Data
}]() Data {
	return P(new(T))
}

func register(makers ...func() Data) map[Type]func() Data {
	byType := make(map[Type]func() Data, len(makers))
	for _, maker := range makers {
		byType[maker().Type()] = maker
	}
	return byType
}

// Types lists the event types that this release knows, sorted.
func Types() []Type { return slices.Sorted(maps.Keys(registry)) }

// Unknown stands for an event of a type or data version that a later release wrote.
// Readers pass it on; projections stop at it.
type Unknown struct {
	EventType   Type
	DataVersion int
	Name        string
}

func (u *Unknown) Type() Type    { return u.EventType }
func (u *Unknown) About() Topic  { return Topic{Name: u.Name} }
func (*Unknown) Summary() string { return "(written by a later release)" }

// Range is a run of sequences, both ends included.
type Range struct {
	From uint64 `json:"from"`
	To   uint64 `json:"to"`
}

// Contains reports whether seq lies in the range.
func (r Range) Contains(seq uint64) bool { return r.From <= seq && seq <= r.To }

// LogClaimed makes a controller the log's only writer.
type LogClaimed struct {
	Controller string `json:"controller"`
	// Void names a torn commit just before the claim, which no reader applies.
	Void *Range `json:"void,omitempty"`
}

func (*LogClaimed) Type() Type     { return "muster.log.claimed" }
func (e *LogClaimed) About() Topic { return Topic{Name: e.Controller} }
func (e *LogClaimed) Summary() string {
	if e.Void != nil {
		return "a controller takes the lead and voids a torn commit"
	}
	return "a controller takes the lead"
}
