// Package api defines what clients send to muster and what comes back: commands,
// queries, replies and refusals, as the Go types of their JSON.
package api

import (
	"errors"
	"fmt"

	"github.com/muster-fleet/muster/events"
)

// Subject prefixes. A command's or a query's name follows.
const (
	CommandPrefix = "muster.cmd."
	QueryPrefix   = "muster.query."
	RefusedPrefix = "muster.refused."
	// LogsPrefix is followed by the name of an agent, which answers a LogsQuery itself.
	LogsPrefix = "muster.logs."
)

// Limits. Input past one is refused.
const (
	MaxMessageBytes = 1 << 20
	MaxCommitEvents = 1000
	MaxReasonBytes  = 1024
	MaxIDBytes      = 128
	MaxSpecBytes    = 64 << 10
	MaxSelector     = 4096
	MaxLabels       = 64
	MaxListEntries  = 32
	MaxHolds        = 32
	MaxReplicas     = 100_000
	// DefaultMaxHosts is how many hosts a selector may take unless maxHosts allows more.
	DefaultMaxHosts = 50
)

// Code is the stable name of a kind of refusal.
type Code string

// The refusal codes.
const (
	Invalid     Code = "invalid"
	NotFound    Code = "not_found"
	Conflict    Code = "conflict"
	Stale       Code = "stale"
	Forbidden   Code = "forbidden"
	TooLarge    Code = "too_large"
	Unavailable Code = "unavailable"
)

// Error is a refusal. Nothing was written, unless OutcomeUnknown is set.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Field is the path of the field at fault, such as run.command[0].
	Field string `json:"field,omitempty"`
	Hint  string `json:"hint,omitempty"`
	// Retry is set when the same request may succeed in a moment.
	Retry bool `json:"retry,omitempty"`
	// OutcomeUnknown is set when the command may be in the log. Send it again with the same ID.
	OutcomeUnknown bool `json:"outcomeUnknown,omitempty"`
	// CommandID is that ID, in an error of the Go client.
	CommandID string `json:"commandId,omitempty"`
	// Damaged is the first bad sequence, when the log is damaged.
	Damaged uint64 `json:"damaged,omitempty"`
}

// Refuse returns a refusal with a formatted message.
func Refuse(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// WithHint sets the next step to take.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string { return e.Message }

// AsError returns the refusal inside err. Any other error becomes an unavailable one.
func AsError(err error) *Error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	}
	return Refuse(Unavailable, "%v", err)
}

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
	// Changes tells the events written, or those that a dry run would write.
	Changes []Change `json:"changes,omitempty"`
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
	// Forecast is what would follow from a dry run.
	Forecast *Forecast `json:"forecast,omitempty"`
}

// Change tells one event.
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

// Forecast is what the scheduler would do, if every agent that is up did as it was told.
type Forecast struct {
	Moves []Move    `json:"moves,omitempty"`
	Stuck []Problem `json:"stuck,omitempty"`
	// Tasks lists those that a drain would wait for.
	Tasks []Problem `json:"tasks,omitempty"`
	// Omitted counts the entries left out of these lists, and of Changes, to keep the reply small.
	Omitted int `json:"omitted,omitempty"`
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
	// Imbalance is the root of the summed squares of the standard deviations of the nodes' used fractions of cpu, memory and disk.
	Imbalance float64 `json:"imbalance"`
}
