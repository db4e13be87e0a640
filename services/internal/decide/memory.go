package decide

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
)

// How long, and how many, command IDs are remembered.
const (
	RememberFor  = 24 * time.Hour
	RememberMost = 1_000_000
)

type commandKey struct{ actor, id string }

// Remembered is a command that wrote events under an ID.
type Remembered struct {
	Actor string          `json:"actor"`
	ID    string          `json:"id"`
	Hash  string          `json:"hash"`
	Seq   uint64          `json:"seq"`
	Time  time.Time       `json:"time"`
	Nodes []events.NodeID `json:"nodes,omitempty"`
}

// Memory knows the recent commands. It is built from the log alone, so retries survive a failover.
type Memory struct {
	byKey  map[commandKey]*Remembered
	oldest []*Remembered
}

// NewMemory returns a memory of the given commands, oldest first.
func NewMemory(commands []*Remembered) *Memory {
	m := &Memory{byKey: make(map[commandKey]*Remembered, len(commands)), oldest: commands}
	for _, c := range commands {
		m.byKey[commandKey{c.Actor, c.ID}] = c
	}
	return m
}

// Commands returns what is remembered, oldest first. The entries of whole commits never change.
func (m *Memory) Commands() []*Remembered { return slices.Clone(m.oldest) }

// Observe notes a committed event.
func (m *Memory) Observe(e events.Event) {
	if e.CommandID == "" {
		return
	}
	key := commandKey{e.Actor, e.CommandID}
	c := m.byKey[key]
	if c == nil || c.Seq != e.CommitEnd {
		c = &Remembered{Actor: e.Actor, ID: e.CommandID, Hash: e.CommandHash, Seq: e.CommitEnd, Time: e.Time}
		m.byKey[key], m.oldest = c, append(m.oldest, c)
	}
	if node, ok := reservedBy(e); ok {
		c.Nodes = append(c.Nodes, node)
	}
	for len(m.oldest) > RememberMost || e.Time.Sub(m.oldest[0].Time) > RememberFor {
		gone := m.oldest[0]
		if key := (commandKey{gone.Actor, gone.ID}); m.byKey[key] == gone {
			delete(m.byKey, key)
		}
		m.oldest[0], m.oldest = nil, m.oldest[1:]
	}
}

func reservedBy(e events.Event) (events.NodeID, bool) {
	switch data := e.Data.(type) {
	case *events.HostReserved:
		return data.Node, true
	case *events.HostRenewed:
		return data.Node, true
	}
	return "", false
}

// OriginOf returns the origin of a command's events.
func OriginOf(actor string, unverified bool, command api.Command) events.Origin {
	origin := events.Origin{Actor: actor, Unverified: unverified, Command: command.CommandName()}
	if options := command.Options(); options.ID != "" && !options.DryRun {
		// Hashing the decoded command makes white space and the order of fields irrelevant.
		encoded, _ := json.Marshal(command)
		origin.CommandID = options.ID
		origin.CommandHash = events.Hash(append([]byte(origin.Command), encoded...))[:32]
	}
	return origin
}

// Recall answers a command whose ID was used before. The reply's Seq is 0 if that was in this batch.
func (b *Batch) Recall(origin events.Origin) (reply api.Reply, found bool, err error) {
	if origin.CommandID == "" {
		return reply, false, nil
	}
	key := commandKey{origin.Actor, origin.CommandID}
	earlier, found := b.written[key]
	if c := b.Memory.byKey[key]; c != nil && !found && b.now.Sub(c.Time) <= RememberFor {
		earlier, found = *c, true
	}
	if found && earlier.Hash != origin.CommandHash {
		refusal := api.Refuse(api.Conflict, "id %q was used for another command", origin.CommandID).WithHint("give each command an id of its own")
		refusal.Field = "id"
		return reply, true, refusal
	}
	return api.Reply{Status: api.Status{Seq: earlier.Seq}, Repeat: found, Nodes: earlier.Nodes}, found, nil
}

func (b *Batch) remember(origin events.Origin, nodes []events.NodeID) {
	if origin.CommandID == "" {
		return
	}
	if b.written == nil {
		b.written = map[commandKey]Remembered{}
	}
	b.written[commandKey{origin.Actor, origin.CommandID}] = Remembered{Hash: origin.CommandHash, Nodes: nodes}
}
