package message

import (
	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
)

// Sync is an agent's heartbeat, report and request for work in one. It tells how things
// stand, not what changed, so one that is lost, late or repeated does no harm.
type Sync struct {
	events.AgentFacts
	Labels map[string]string `json:"labels,omitempty"`
	// Free asks that a hostname seen for the first time be left unreserved.
	Free bool `json:"free,omitempty"`
	// Node is the node that the agent serves, with nothing left of any other.
	Node events.NodeID `json:"node,omitempty"`
	// Cleaned lists the ended nodes of which it has removed everything since its last answered Sync.
	Cleaned []events.NodeID `json:"cleaned,omitempty"`
	Reports []Report        `json:"reports,omitempty"`
	// Version is that of the assignments that it holds.
	Version string `json:"version,omitempty"`
	// Briefing repeats that of the last reply.
	Briefing int64 `json:"briefing,omitempty"`
	// ProbedMillisAgo holds, for each driver with a daemon, how long ago the last probe began that the daemon answered.
	ProbedMillisAgo map[string]int64 `json:"probedMillisAgo,omitempty"`
	// Deleted lists the IDs of the Discards of which nothing is left on the machine.
	Deleted []string `json:"deleted,omitempty"`
	// Leaving signs the agent off.
	Leaving bool `json:"leaving,omitempty"`
}

// Report tells how one placement stands.
type Report struct {
	Placement string `json:"placement"`
	Started   bool   `json:"started,omitempty"`
	Restarts  int    `json:"restarts,omitempty"`
	// Health is healthy, unhealthy or empty.
	Health   string         `json:"health,omitempty"`
	Outcome  events.Outcome `json:"outcome,omitempty"`
	ExitCode *int           `json:"exitCode,omitempty"`
	Reason   string         `json:"reason,omitempty"`
}

// SyncReply answers a Sync. Node is set even in a refusal as stale.
type SyncReply struct {
	api.Status
	Node  events.NodeID `json:"node,omitempty"`
	Owner string        `json:"owner,omitempty"`
	// Session changes whenever the controller had given the agent up.
	Session         uint64 `json:"session,omitempty"`
	HeartbeatMillis int64  `json:"heartbeatMillis,omitempty"`
	// HeedsTroubles is set by a controller that gives a host no work that its agent's troubles affect.
	// Only such a controller may be handed work back: an older one would assign it to the same host again at once.
	HeedsTroubles bool `json:"heedsTroubles,omitempty"`
	// Discards lists the IDs of the volumes that an operator has given up, and that no placement uses any more. They
	// may be of earlier nodes. An agent deletes a volume for no other reason.
	Discards []string `json:"discards,omitempty"`
	// Briefing changes with each start of the agent, and with each new controller. A Sync that repeats an earlier one
	// may be from an agent that is gone, so it hands no work back.
	Briefing int64 `json:"briefing,omitempty"`
	// Assignments is left out when Version is the one that the agent holds.
	Version     string       `json:"version,omitempty"`
	Assignments []Assignment `json:"assignments,omitempty"`
}

// Assignment is a placement that an agent must run or stop.
type Assignment struct {
	Placement string `json:"placement"`
	Workload  string `json:"workload"`
	Replica   int    `json:"replica"`
	Task      bool   `json:"task,omitempty"`
	// Template is left out when it is that of an earlier assignment, whose placement Like names.
	Template events.Template `json:"template,omitzero"`
	Like     string          `json:"like,omitempty"`
	Ports    map[string]int  `json:"ports,omitempty"`
	// Volumes holds, under each name of the template's Volumes, the replica's own.
	Volumes map[string]Volume `json:"volumes,omitempty"`
	// Run is the number of a task's run, from 1.
	Run int `json:"run,omitempty"`
	// Update is set when it replaces another revision.
	Update bool `json:"update,omitempty"`
	// Restarts, Started and Unhealthy are what the log says, for an agent that has restarted.
	Restarts  int  `json:"restarts,omitempty"`
	Started   bool `json:"started,omitempty"`
	Unhealthy bool `json:"unhealthy,omitempty"`
	Stop      bool `json:"stop,omitempty"`
}

// Volume is a replica's folder on its host.
type Volume struct {
	// ID reads WORKLOAD.REPLICA.NAME.SEQUENCE. It is never used again, and is safe as a file name.
	ID string `json:"id"`
	// Used is set once work may have written to it. A folder that is missing must then not be made anew.
	Used bool `json:"used,omitempty"`
}
