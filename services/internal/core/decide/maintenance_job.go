package decide

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/internal/core/message"
	"github.com/muster-fleet/muster/services/internal/core/rules"
)

// This file holds an agent's part in a maintenance.
//
// A job goes to the agent as the assignment of a task, so the agent runs it at most once, keeps its output and reports
// its end as for any task. It is no placement in the state, though: the host stays empty, and no rule applies to it.
//
// Every step here is taken on a heartbeat, so it rests on an agent that is known to be there.

const (
	// A check that fails is run again after checkPause, checkAttempts times in all, since a host that has just booted
	// may need a moment.
	checkAttempts = 5
	checkPause    = 5 * time.Second
	// shutdownPatience is how long an agent may outlive a command that a shutdown has stopped.
	shutdownPatience = time.Minute
)

// shutdownExits are the exit codes of a failed job that a shutdown may have ended: those of a process that SIGHUP,
// SIGKILL or SIGTERM has killed, and 0, with which a job fails only if a shutdown stopped it.
var shutdownExits = []int{129, 137, 143, 0}

// unableToRun says why a host can run none of a maintenance's commands, whether its agent is up or not, or "".
func unableToRun(spec *events.MaintenanceSpec, host *projections.Host) string {
	for _, run := range []*events.Run{spec.Run, spec.Check} {
		driver := events.Template{Run: run}.Driver()
		switch {
		case run == nil:
		case host.Agentless:
			return "it is agentless, so it can run no command"
		case !host.Reserved():
			return "it is free, and an agent runs commands only for a reservation"
		case host.Agent.Liveness != projections.AgentNone && !slices.Contains(host.Drivers(), driver):
			return "it lacks the " + driver + " driver"
		case host.Agent.Liveness != projections.AgentNone && rules.LackedFeature(events.Template{Run: run}, host) != "":
			return "its agent is too old for files and artifacts; upgrade it"
		}
	}
	if spec.Reboots && host.Agentless {
		return "it is agentless, so nothing would tell that it has booted"
	}
	return ""
}

// unableToWork says why a host should not be drained now, since its step could not follow, or "".
func unableToWork(m *projections.Maintenance, host *projections.Host) string {
	if reason := unableToRun(m.Spec, host); reason != "" {
		return reason
	}
	if m.Spec.Run != nil && !host.Serving() {
		return "its agent is not up"
	}
	return ""
}

// awaitsAgent reports whether a host can only be given back on a word from its agent.
func awaitsAgent(m *projections.Maintenance, host *projections.Host) bool {
	return host.Agent.Liveness != projections.AgentNone || m.Spec.Check != nil || m.Spec.Reboots
}

func awaitsBoot(m *projections.Maintenance, turn *projections.Turn, host *projections.Host) bool {
	return m.Spec.Reboots && host.Agent.Instance == turn.Instance
}

func commandOf(m *projections.Maintenance, kind events.JobKind) *events.Run {
	if kind == events.CheckJob {
		return m.Spec.Check
	}
	return m.Spec.Run
}

// jobAssignments returns the jobs that a host's agent must run or stop.
func (b *Batch) jobAssignments(host *projections.Host) []message.Assignment {
	var work []message.Assignment
	for _, turn := range b.State.BusyTurns(host.Name) {
		job, live := turn.LiveJob()
		if !live || job.Node != host.Node.ID {
			continue
		}
		work = append(work, message.Assignment{
			Placement: job.ID,
			Workload:  turn.Maintenance,
			Task:      true,
			Template:  events.Template{Run: commandOf(b.maintenance(turn.Maintenance), job.Kind)},
			Started:   job.Started,
			// A job belongs to the step in which it was launched.
			Stop: job.Born < turn.Seq,
		})
	}
	return work
}

func (b *Batch) onJob(turn *projections.Turn, job projections.Job, reason string) events.OnJob {
	return events.OnJob{OnTurn: b.onTurn(turn, reason), Job: job.ID, Kind: job.Kind}
}

// noteRestart records that an agent has started anew, and ends the jobs that it can know nothing of. An agent that
// holds no version of its assignments has just started. joins is set if it has another data folder or another node.
func (b *Batch) noteRestart(hostname string, sync message.Sync, joins bool) {
	for _, turn := range b.State.BusyTurns(hostname) {
		if turn.Step == events.StepWorking && len(turn.Jobs) > 0 && !turn.Restarted && sync.Version == "" {
			b.emit(turn.Seq, &events.MaintenanceRestarted{OnTurn: b.onTurn(turn, "")})
		}
		job, live := turn.LiveJob()
		if live && (joins || job.Node != b.host(hostname).Node.ID) {
			about := b.onJob(turn, job, "the agent's data folder or reservation was replaced")
			b.emit(job.Seq, &events.MaintenanceReported{OnJob: about, Outcome: events.Unconfirmed})
		}
	}
}

// recordJobReport moves a job forward. A report that is late, or about another node's job, changes nothing.
func (b *Batch) recordJobReport(node events.NodeID, report message.Report) {
	for _, turn := range b.State.BusyTurns(node.Host()) {
		job, live := turn.LiveJob()
		if !live || job.ID != report.Placement || job.Node != node {
			continue
		}
		about := b.onJob(turn, job, report.Reason)
		fact := &events.MaintenanceReported{OnJob: about, Started: report.Started}
		if slices.Contains(reportedOutcomes, report.Outcome) {
			fact.Outcome = report.Outcome
			fact.ExitCode = report.ExitCode
		}
		if fact.Outcome != "" || report.Started && !job.Started {
			b.emit(job.Seq, fact)
		}
	}
}

// reviewTurns takes the steps that follow from having just heard a host's agent.
// What does not fit in the commit is found again at the next heartbeat.
func (b *Batch) reviewTurns(hostname string, sync message.Sync) {
	turns := b.State.BusyTurns(hostname)
	host := b.host(hostname)
	if len(turns) == 0 || sync.Node != host.Node.ID || slices.ContainsFunc(turns, hasLiveJob) {
		return
	}
	for _, turn := range turns {
		m := b.maintenance(turn.Maintenance)
		if _, held := host.Hold(m.HoldKey()); held && departureOf(m, turn, host) == "" {
			b.asController(func() { b.reviewTurn(m, turn, host) })
		}
	}
}

func hasLiveJob(turn *projections.Turn) bool {
	_, live := turn.LiveJob()
	return live
}

func (b *Batch) reviewTurn(m *projections.Maintenance, turn *projections.Turn, host *projections.Host) {
	switch {
	case turn.Step == events.StepChecking:
		b.reviewCheck(m, turn, host)
	case m.Spec.Run == nil:
		// The other steps wait for a person.
	case turn.Step == events.StepReady && !m.Cancelled && len(host.Agent.Troubles) == 0:
		b.step(turn, events.StepWorking, "")
		b.launch(m, turn, events.RunJob)
	case turn.Step == events.StepWorking:
		b.judgeRun(m, turn)
	}
}

func (b *Batch) launch(m *projections.Maintenance, turn *projections.Turn, kind events.JobKind) {
	turn, _ = b.State.Turn(m.Name, turn.Host)
	// The host may have been freed, or its drivers narrowed, since its drain began.
	if reason := unableToRun(m.Spec, b.host(turn.Host)); reason != "" {
		b.fail(turn, reason)
		return
	}
	job := projections.Job{ID: b.NewID(), Kind: kind}
	b.emit(turn.Seq, &events.MaintenanceLaunched{OnJob: b.onJob(turn, job, "")})
}

// judgeRun acts on the end of the run command.
//
// A command that reboots its host ends by a signal, or leaves no trace of its end. That is no failure if the agent has
// restarted too, but it is no success either. So it takes a check to decide, or the spec's word that a reboot was
// meant.
func (b *Batch) judgeRun(m *projections.Maintenance, turn *projections.Turn) {
	job, _ := turn.LastJob()
	ending := cmp.Or(job.Reason, string(job.Outcome))
	switch {
	case job.Outcome == events.Completed:
		b.step(turn, events.StepChecking, "")
	case !cutShort(job):
		b.fail(turn, "the run command failed: "+ending)
	case turn.Restarted && (m.Spec.Check != nil || m.Spec.Reboots):
		b.step(turn, events.StepChecking, "a restart cut the run command short")
	case turn.Restarted:
		const advice = "a maintenance whose command reboots needs a check, or reboots: true"
		b.fail(turn, "a restart cut the run command short, so its outcome is unknown; "+advice)
	case b.since(job.Since) >= shutdownPatience:
		b.fail(turn, "the run command was cut short, and no restart followed: "+ending)
	}
}

// cutShort reports whether a job ended as it would in a shutdown, rather than by its own choice.
func cutShort(job projections.Job) bool {
	if job.Outcome != events.Failed {
		return job.Outcome == events.Unconfirmed
	}
	code := job.ExitCode
	return job.Started && (code == nil || slices.Contains(shutdownExits, *code))
}

// reviewCheck gives a host back once its agent is well, and the check has passed.
func (b *Batch) reviewCheck(m *projections.Maintenance, turn *projections.Turn, host *projections.Host) {
	// A heartbeat that comes right after the step may have been sent before it, or by a host that is on its way down.
	heardSince := b.since(turn.Since) >= b.Liveness.interval
	if !heardSince || awaitsBoot(m, turn, host) || len(host.Agent.Troubles) > 0 {
		return
	}

	job, _ := turn.LastJob()
	switch {
	case m.Spec.Check == nil:
		b.giveBack(turn, events.StepDone, "")
	case turn.Checks == 0:
		b.launch(m, turn, events.CheckJob)
	case job.Outcome == events.Completed:
		b.giveBack(turn, events.StepDone, "the check has passed")
	case turn.Checks >= checkAttempts:
		b.fail(turn, fmt.Sprintf("the check failed %d times: %s", turn.Checks, cmp.Or(job.Reason, string(job.Outcome))))
	case b.since(job.Since) >= checkPause:
		b.launch(m, turn, events.CheckJob)
	}
}
