package decide

import (
	"errors"
	"slices"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/message"
	"github.com/muster-fleet/muster/services/internal/core/rules"
)

// A placement "keeps failing", and may then be tried on another host, once it has been unhealthy for unhealthyPatience.
// The shorter crashLoopPatience applies if it has also crashed crashLoopCrashes times. Both times grow by
// patienceFactor for each host that the replica has left before, at most patienceSteps times, so that a replica that
// fails everywhere seldom moves.
const (
	unhealthyPatience = 30 * time.Second
	crashLoopPatience = 10 * time.Second
	crashLoopCrashes  = 3
	patienceFactor    = 3
	patienceSteps     = 6
)

// reportedOutcomes are the ends that an agent may report. Only an operator can say that a placement was fenced.
var reportedOutcomes = []events.Outcome{
	events.Completed, events.Failed, events.Stopped, events.Withdrawn, events.Unconfirmed,
}

// recordReports takes as many reports as the commit has room for. The agent sends the rest again.
func (b *Batch) recordReports(origin events.Origin, node events.NodeID, reports []message.Report) {
	for _, report := range reports {
		err := b.ifRoom(origin, func() { b.recordReport(node, report) })
		if errors.Is(err, ErrBatchFull) {
			return
		}
	}
}

// recordReport moves a placement forward. A report that is late, or about another node's work, changes nothing.
func (b *Batch) recordReport(node events.NodeID, report message.Report) {
	p, live := b.State.Placement(report.Placement)
	if !live {
		b.recordJobReport(node, report)
		return
	}
	if p.Node != node || p.State == projections.Waiting || rules.Stranded(b.State, p) {
		return
	}
	about := p.On(api.ClipTo(report.Reason, api.MaxReasonBytes))
	health := projections.Health(report.Health)
	ended := slices.Contains(reportedOutcomes, report.Outcome)
	// A crash loop is logged only each time that its count of restarts has doubled, so that it cannot fill the log.
	restartsDoubled := report.Restarts >= max(2*p.Restarts, 1)
	healthIsNews := health != p.Health || restartsDoubled

	if report.Started && p.State == projections.Assigned {
		started := &events.PlacementStarted{OnPlacement: p.On(""), Endpoint: p.Endpoint}
		if health == projections.Unhealthy && !ended {
			started.Failing = true
			started.OnPlacement = about
		}
		b.emit(p.Seq, started)
		p, _ = b.State.Placement(p.ID)
	}
	switch {
	case ended:
		b.emit(p.Seq, &events.PlacementEnded{OnPlacement: about, Outcome: report.Outcome, ExitCode: report.ExitCode})
	case p.State == projections.Stopping || !healthIsNews:
		// There is nothing to write.
	case health == projections.Healthy && p.State == projections.Running:
		b.emit(p.Born, &events.PlacementHealthy{OnPlacement: about, Endpoint: p.Endpoint, Restarts: report.Restarts})
	case health == projections.Unhealthy:
		// A placement that cannot be started is unhealthy too, and stays assigned.
		b.emit(p.Born, &events.PlacementUnhealthy{
			OnPlacement: about,
			Restarts:    report.Restarts,
			ExitCode:    report.ExitCode,
			Lasting:     p.KeepsFailing(),
		})
	}
}

// reviewWork writes what follows for a node's placements from having just heard its agent.
// What does not fit in the commit is found again at the next heartbeat.
func (b *Batch) reviewWork(origin events.Origin, sync message.Sync) {
	for _, p := range b.State.PlacementsOn(sync.Node) {
		switch {
		case rules.AwaitsAnswer(b.State, p) && b.driverAnswered(sync, p):
			_ = b.ifRoom(origin, func() { b.markAnswered(p) })
		case b.mustStopForAgent(p):
			b.asController(func() { b.stopForAgent(p) })
		case b.hasFailedLongEnough(p):
			b.asController(func() { b.markKeepsFailing(p) })
		}
	}
}

// mustStopForAgent reports whether a placement is meant to run under an agent that is too old for it.
func (b *Batch) mustStopForAgent(p *projections.Placement) bool {
	meantToRun := p.State == projections.Assigned || p.State == projections.Running
	return meantToRun && rules.BeyondAgent(b.State, p) != "" && !rules.Stranded(b.State, p)
}

// stopForAgent stops such a placement. Its replica is then placed anew, where it can have all that it needs.
func (b *Batch) stopForAgent(p *projections.Placement) {
	reason := "its host now has an agent that is too old for " + rules.BeyondAgent(b.State, p)
	b.emit(rules.HostOf(b.State, p).Agent.Seq, &events.PlacementStopping{OnPlacement: p.On(reason)})
}

// driverAnswered reports whether Docker or systemd, if the placement needs one, has answered the agent since the
// placement's room was set aside. A daemon that has just died or hung is not yet among the agent's troubles.
func (b *Batch) driverAnswered(sync message.Sync, p *projections.Placement) bool {
	ago, hasDaemon := sync.ProbedMillisAgo[p.Spec.Driver()]
	return !hasDaemon || ago <= b.since(p.Since).Milliseconds()
}

// markAnswered records that the agent of a waiting replacement is alive, so that the old placement may be stopped.
func (b *Batch) markAnswered(p *projections.Placement) {
	b.emit(p.Born, &events.PlacementWaiting{Assignment: rules.AssignmentOf(p, p.Reason), Answered: true})
}

func (b *Batch) markKeepsFailing(p *projections.Placement) {
	b.emit(p.Born, &events.PlacementUnhealthy{
		OnPlacement: p.On(p.Reason),
		Restarts:    p.Restarts,
		ExitCode:    p.ExitCode,
		Lasting:     true,
	})
}

// hasFailedLongEnough reports whether the log should now say that a placement keeps failing.
func (b *Batch) hasFailedLongEnough(p *projections.Placement) bool {
	if p.Ailment == nil || p.KeepsFailing() {
		return false
	}
	if p.State == projections.Stopping || rules.Unobserved(b.State, p) {
		return false
	}
	return b.since(p.Ailment.Since) >= patienceWith(p)
}

// patienceWith returns how long a placement may be unhealthy before it counts as one that keeps failing.
func patienceWith(p *projections.Placement) time.Duration {
	patience := unhealthyPatience
	if p.Crashes() >= crashLoopCrashes {
		patience = crashLoopPatience
	}
	for range min(p.Attempt, patienceSteps) {
		patience *= patienceFactor
	}
	return patience
}
