package rules

import (
	"fmt"

	"github.com/muster-fleet/muster/projections"
)

// String tells an obstacle in one sentence, whose subject "it" is the blocked replica. It returns "" for nil.
func (o *Obstacle) String() string {
	switch {
	case o == nil:
		return ""
	case o.Lasts():
		return o.lastingText()
	}
	return o.passingText()
}

func (o *Obstacle) passingText() string {
	switch o.Kind {
	case BudgetMoving:
		return o.budgetText("is moving")
	case BudgetUnhealthy:
		return o.budgetText("is unhealthy")
	case BudgetHalted:
		return fmt.Sprintf("maxMoving is %d, and the update to revision %d has halted, since %s is unhealthy on %s",
			o.MaxMoving, o.Revision, o.Replica, o.Host)
	case SiblingStarting:
		return o.budgetText("is not ready yet")
	case TargetSilent:
		return "the agent of " + o.Host + " has yet to answer"
	case ReplacementStarting:
		return "its replacement is starting on " + o.Host
	case StopPending:
		return "its stop on " + o.Host + " is not confirmed yet"
	case SurplusLeaving:
		return o.Replica + " is leaving " + o.Host
	case RoomFreeing:
		return "other work is leaving " + o.Host
	case HeirPending:
		return "it runs until " + o.Replica + " has taken its place"
	case UpdateHalted:
		return haltText(o.Revision, o.Host, o.Detail)
	}
	return ""
}

func (o *Obstacle) lastingText() string {
	const mustStopFirst = "it must stop first, but "
	switch o.Kind {
	case NoNodeFits:
		return o.Choice.String()
	case RoomForSomeOnly:
		return "the other hosts have too little room for it and the rest of this host's work"
	case GlobalMisfit:
		return o.Detail
	case AnchorMisfit:
		return fmt.Sprintf("%s must run on %s, but %s", o.Workload, o.Host, o.Detail)
	case ParentMissing:
		return "it waits for " + o.Workload + ", which is not submitted"
	case Pinned:
		return "it is pinned to " + o.Host
	case HasVolume:
		return fmt.Sprintf("its volume %s is on %s", o.Volume, o.Host)
	case HomeMisfit:
		return fmt.Sprintf("its volume %s is on %s, but %s", o.Volume, o.Host, o.Detail)
	case NoReturn:
		const format = "%s could not start again: its volume %s is on %s, but %s"
		return fmt.Sprintf(format, o.Replica, o.Volume, o.Host, o.Detail)
	case TooManyAtHome:
		return fmt.Sprintf("maxMoving is %d, and more replicas of %s have their volumes on %s",
			o.MaxMoving, o.Workload, o.Host)
	case SiblingsAway:
		const format = mustStopFirst + "maxMoving is %d, and other replicas of %s are down"
		return fmt.Sprintf(format, o.MaxMoving, o.Workload)
	case MassLoss:
		return fmt.Sprintf(
			"%s is lost, but so are %d of %d agents, so nothing is replaced until some return or are fenced"+
				", or the brake is released",
			o.Host, o.Agents.Lost, o.Agents.Total)
	case AgentLost:
		return o.mayRunText("is lost; it waits until the host returns or the host is fenced")
	case FolderReplaced:
		return o.mayRunText("now has another data folder; it waits until the old one returns or the host is fenced")
	case DriverAway:
		return o.mayRunText("cannot tell: " + o.Detail)
	case SiblingUnplaced:
		return mustStopFirst + o.budgetText("has no place")
	case SiblingUnhealthy:
		return mustStopFirst + o.budgetText("is unhealthy on "+o.Host)
	case SiblingUnreachable:
		return mustStopFirst + o.budgetText("is out of reach on "+o.Host)
	case ReplacementUnhealthy:
		replacement := "the replacement"
		if o.Replica != "" {
			replacement += " of " + o.Replica
		}
		text := fmt.Sprintf("halted: %s on %s is unhealthy (%s)", replacement, o.Host, o.Detail)
		if o.Revision != 0 {
			text += fmt.Sprintf(", so the update to revision %d goes no further", o.Revision)
		}
		return text
	case UpdateAbandoned:
		return "halted: " + haltText(o.Revision, o.Host, o.Detail) + "; apply it again for another try"
	}
	return ""
}

func (o *Obstacle) budgetText(stands string) string {
	return fmt.Sprintf("maxMoving is %d, and %s %s", o.MaxMoving, o.Replica, stands)
}

func (o *Obstacle) mayRunText(agent string) string {
	return "it may still run on " + o.Host + ", whose agent " + agent
}

// DescribeHalt names an update that has halted, and the failure that halted it.
func DescribeHalt(w *projections.Workload, halt *projections.Halt) string {
	return haltText(w.Revision, halt.Node.Host(), halt.Reason)
}

func haltText(revision int, host, failure string) string {
	return fmt.Sprintf("the update to revision %d failed on %s (%s)", revision, host, failure)
}
