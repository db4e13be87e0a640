package decide

import (
	"slices"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/internal/core/message"
)

// An agent that cannot start a placement hands it back, and keeps no record of that. If the agent then restarts before
// the controller has heard, it is given the placement again, and may start it. Should the old report still arrive, the
// replica would be placed anew while it runs, and a task or a singleton would run twice.
//
// So each start of an agent gets a number, its briefing, which the agent repeats in every Sync. The controller takes
// work back only under the latest briefing. An agent that is still there learns that number from the reply, and hands
// the work back again.

// brief returns the latest briefing of a host's agent. It begins a new one if the agent holds no assignments, as after
// its start, or if this term has not heard the agent yet.
func (b *Batch) brief(hostname string, sync message.Sync) int64 {
	latest, known := b.Liveness.briefings[hostname]
	if !known || sync.Version == "" {
		// The time keeps the number apart from those that other controllers have given.
		latest = max(latest+1, b.now.UnixMicro())
		b.Liveness.briefings[hostname] = latest
	}
	return latest
}

// ForgetBriefings is for the start of a term. Another controller may have briefed the agents meanwhile.
func (l *Liveness) ForgetBriefings() { clear(l.briefings) }

// believable returns a Sync's reports, without those that hand work back if it was sent under an earlier briefing.
// An agent that names no briefing has only just started, or is too old to hand work back.
func (b *Batch) believable(sync message.Sync, latest int64) []message.Report {
	if sync.Briefing == 0 || sync.Briefing == latest {
		return sync.Reports
	}
	return slices.DeleteFunc(slices.Clone(sync.Reports), b.handsBack)
}

// handsBack reports whether a report ends work that a later run of the agent could start. That run would find the
// record of any exit, and would be told of any stop.
func (b *Batch) handsBack(report message.Report) bool {
	if p, live := b.State.Placement(report.Placement); live && p.State == projections.Stopping {
		return false
	}
	return report.Outcome == events.Withdrawn || report.Outcome == events.Failed && report.ExitCode == nil
}
