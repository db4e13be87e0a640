package decide

import (
	"slices"

	"github.com/muster-fleet/muster/services/internal/core/message"
)

// An agent that cannot start a placement hands it back, and keeps no record of that. If the agent then restarts before
// the controller has heard, it is given the placement again, and may start it. Should the old report still arrive, the
// replica would be placed anew while it runs, and a task or a singleton would run twice.
//
// So each start of an agent gets a number, its briefing, which the agent repeats in every Sync. The controller believes
// that work has ended only under the latest briefing. An agent that is still there learns that number from the reply,
// and reports the end again.

// brief returns the latest briefing of a host's agent. It begins a new one if the agent holds no assignments, as after
// its start, or if this controller has not heard the agent yet.
func (b *Batch) brief(hostname string, sync message.Sync) int64 {
	latest, known := b.Liveness.briefings[hostname]
	if !known || sync.Version == "" {
		// The time keeps the number apart from those that other controllers have given.
		latest = max(latest+1, b.now.UnixMicro())
		b.Liveness.briefings[hostname] = latest
	}
	return latest
}

// believable returns a Sync's reports, without the ends if it was sent under an earlier briefing.
// An agent that names no briefing has handed nothing back: it has only just started, or is too old to do so.
func believable(sync message.Sync, latest int64) []message.Report {
	if sync.Briefing == 0 || sync.Briefing == latest {
		return sync.Reports
	}
	tellsOfAnEnd := func(report message.Report) bool { return report.Outcome != "" }
	return slices.DeleteFunc(slices.Clone(sync.Reports), tellsOfAnEnd)
}
