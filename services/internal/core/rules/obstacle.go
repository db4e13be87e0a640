package rules

import (
	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
)

// Obstacle is why a replica cannot take its next step. It is data: code looks at Kind, and people read String.
// Which of the other fields are set depends on the kind.
type Obstacle struct {
	Kind ObstacleKind
	// Host and Replica are those that the obstacle is about. Replica is a name such as web/2.
	Host    string
	Replica string
	// Volume is a name such as db/0/data.
	Volume string
	// Workload is the member of the group that is held up, or the one that is missing.
	Workload  string
	Revision  int
	MaxMoving int
	// Detail is an agent's or a rule's own account, such as a driver's error. It is only ever quoted.
	Detail string
	Agents projections.AgentCount
	Choice *events.Choice
}

// ObstacleKind tells obstacles apart.
type ObstacleKind int

// These obstacles pass by themselves, so the replica only waits for its turn.
const (
	// The budget is spent on Replica: it is moving, it is unhealthy, or it has halted the update to Revision.
	BudgetMoving ObstacleKind = iota + 1
	BudgetUnhealthy
	BudgetHalted
	// The replica must stop first, and Replica has yet to come up.
	SiblingStarting
	// The replica's move waits for Host: for its agent to answer, for the start there, or for the stop there.
	TargetSilent
	ReplacementStarting
	StopPending
	// The room on Host is being freed: by Replica in a scale-down, or by other work.
	SurplusLeaving
	RoomFreeing
	// The replica is surplus, and runs until Replica has taken its place.
	HeirPending
	// The update to Revision has halted on Host, where the failing replica may yet recover.
	UpdateHalted

	firstLasting
)

// These obstacles last until something else changes, so the replica is stuck.
const (
	// No node fits, as Choice tells.
	NoNodeFits ObstacleKind = firstLasting + iota
	// The other nodes have room for some of the work on a draining host, but not for this replica as well.
	RoomForSomeOnly
	// A global's replica does not fit on Host, as Detail tells.
	GlobalMisfit
	// Workload must run on Host, and does not fit there, as Detail tells.
	AnchorMisfit
	// The group's root is a sidekick of Workload, which is not submitted.
	ParentMissing
	// The replica is pinned to Host, which it should leave.
	Pinned
	// Volume is on Host, which the replica should leave; or on which it does not fit, as Detail tells.
	HasVolume
	HomeMisfit
	// Replica would not fit beside its Volume again, as Detail tells, after it has stopped for a maintenance of Host.
	NoReturn
	// More than MaxMoving replicas of Workload would be down while Host is in a maintenance: because they all have
	// their volumes there, or with those that are down elsewhere.
	TooManyAtHome
	SiblingsAway
	// Host is lost, and so are too many Agents for anything to be replaced.
	MassLoss
	// The replica may still run on Host, whose agent is lost, has another data folder, or cannot reach its driver.
	AgentLost
	FolderReplaced
	DriverAway
	// The replica must stop first, and the budget is spent on Replica, which is down for good.
	SiblingUnplaced
	SiblingUnhealthy
	SiblingUnreachable
	// The replacement on Host is unhealthy. Revision is set if that holds up an update, and Replica if it is that of a
	// sidekick.
	ReplacementUnhealthy
	// The update to Revision has halted on Host, and no replica is left that could recover.
	UpdateAbandoned
)

// Lasts reports whether there is an obstacle that will not pass by itself.
func (o *Obstacle) Lasts() bool { return o != nil && o.Kind >= firstLasting }

// AwaitsHosts reports whether the obstacle may pass when another host takes work again.
func (o *Obstacle) AwaitsHosts() bool {
	return o.Kind == NoNodeFits || o.Kind == RoomForSomeOnly || o.Kind == SiblingsAway || o.Kind == SiblingUnplaced
}

// blockedBy returns the step of a replica that cannot act.
func blockedBy(obstacle Obstacle, cause uint64) Step { return Step{Obstacle: &obstacle, Cause: cause} }
