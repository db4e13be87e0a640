package api

import "github.com/muster-fleet/muster/events"

// Status starts every reply and answer.
type Status struct {
	OK bool `json:"ok"`
	// Seq is the log position that the answer holds for.
	Seq   uint64 `json:"seq"`
	Error *Error `json:"error,omitempty"`
}

// Err returns the refusal, or nil.
func (s Status) Err() error {
	switch {
	case s.Error != nil:
		return s.Error
	case !s.OK:
		return Refuse(Unavailable, "the answer is not muster's")
	}
	return nil
}

// Reply answers a command.
type Reply struct {
	Status
	// Repeat is set when an earlier command with this ID was carried out, and this one wrote nothing.
	Repeat bool `json:"repeat,omitempty"`
	// Changes describes the events written, or those that a dry run would write.
	Changes []Change `json:"changes,omitempty"`
	// FirstSeq is the first event that the command wrote, and so the sequence to give to Undo. Seq will not do, since
	// it ends a commit that may hold other commands too. FirstSeq is 0 in a dry run, in a repeat, and if nothing
	// changed.
	FirstSeq uint64 `json:"firstSeq,omitempty"`
	// Irreversible is set if the changes are of a kind that Undo refuses.
	Irreversible bool `json:"irreversible,omitempty"`
	// Hosts lists those that a selector, or all, chose.
	Hosts []string `json:"hosts,omitempty"`
	// Nodes lists those that the command reserved or renewed.
	Nodes []events.NodeID `json:"nodes,omitempty"`
	// Remaining lists the holds that still stand after host.activate.
	Remaining []Hold `json:"remaining,omitempty"`
	// Drift lists the placements on the hosts of host.label that break a rule.
	Drift    []Problem `json:"drift,omitempty"`
	Warnings []string  `json:"warnings,omitempty"`
	// Plan is what placement.rebalance decided.
	Plan *Plan `json:"plan,omitempty"`
	// Diffs tells how a dry run of fleet.apply or fleet.remove would change each host and workload.
	Diffs []SpecDiff `json:"diffs,omitempty"`
	// Forecast is what would follow from a dry run.
	Forecast *Forecast `json:"forecast,omitempty"`
}

// Change describes one event.
type Change struct {
	Type    events.Type `json:"type"`
	Name    string      `json:"name"`
	Summary string      `json:"summary"`
}

// Problem is a replica that is stuck, or that breaks a rule.
type Problem struct {
	Workload string `json:"workload"`
	Replica  int    `json:"replica"`
	Host     string `json:"host,omitempty"`
	Reason   string `json:"reason"`
}

// Move takes a replica from one host to another. From is empty for a first placement, To for a stop.
type Move struct {
	Workload string `json:"workload"`
	Replica  int    `json:"replica"`
	From     string `json:"from,omitempty"`
	To       string `json:"to,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

// MaxListedVacancies is how many of one workload's replicas without a place a reply lists. It does not count the rest.
const MaxListedVacancies = 1000

// Forecast is what the scheduler would do, if every agent that is up did as it was told.
type Forecast struct {
	Moves []Move    `json:"moves,omitempty"`
	Stuck []Problem `json:"stuck,omitempty"`
	// Tasks lists those that a drain would wait for.
	Tasks []Problem `json:"tasks,omitempty"`
	// Omitted counts the entries left out of these lists, and of Changes and Diffs, to keep the reply small.
	Omitted int `json:"omitted,omitempty"`
	// Maintenances tells how each one that the command starts would go.
	Maintenances []Rehearsal `json:"maintenances,omitempty"`
}

// Rehearsal is how a maintenance would go if its window were always open, and every step and check passed.
type Rehearsal struct {
	Name string `json:"name"`
	// Order lists the hosts as they would be drained.
	Order []HostTurn `json:"order"`
	// Blocked lists the hosts that would never get their turn.
	Blocked []HostTurn `json:"blocked,omitempty"`
	// Hosts and BlockedHosts count those two lists in full, since a long one is cut short.
	Hosts        int `json:"hosts"`
	BlockedHosts int `json:"blockedHosts"`
	// Moves counts the moves in all, and Replicas those that would move at least once.
	Moves    int `json:"moves"`
	Replicas int `json:"replicas"`
}

// HostTurn is one host of a Rehearsal.
type HostTurn struct {
	Host string `json:"host"`
	// Group is the host's value of the maintenance's label.
	Group  string `json:"group,omitempty"`
	Moves  int    `json:"moves"`
	Reason string `json:"reason,omitempty"`
}

// Plan is a rebalance: its moves in order, and what they gain.
type Plan struct {
	Moves  []Move `json:"moves"`
	Before Score  `json:"before"`
	After  Score  `json:"after"`
	// Stuck lists the drift that no move can mend.
	Stuck []Problem `json:"stuck,omitempty"`
}

// Score rates where the fleet's work stands. Lower is better.
type Score struct {
	// Drift counts the placements that break a hard rule.
	Drift int `json:"drift"`
	// Location counts the unmet desiredLocations entries.
	Location int `json:"location"`
	// Imbalance says how unevenly the nodes are filled. For each of cpu, memory and disk, take the standard deviation
	// of the nodes' used fractions. This is the root of the sum of their squares.
	Imbalance float64 `json:"imbalance"`
}
