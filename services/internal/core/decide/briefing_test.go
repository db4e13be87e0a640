package decide_test

import (
	"testing"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/internal/core/message"
	"github.com/muster-fleet/muster/services/internal/core/term"
)

// handBack reports, under a briefing, that a's agent could not start the task.
func (b *bench) handBack(briefing int64) string {
	return b.sync("a", func(sync *message.Sync) {
		sync.Briefing = briefing
		sync.Reports = []message.Report{{Placement: b.placement("job").ID, Outcome: events.Withdrawn}}
	})
}

func TestWorkIsTakenBackOnlyUnderTheLatestBriefing(t *testing.T) {
	for name, meanwhile := range map[string]func(*bench){
		"the agent restarts": func(b *bench) { b.sync("a", justStarted) },
		"a new term begins": func(b *bench) {
			b.now = b.now.Add(time.Second)
			term.New(b.Core)
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newJob(t, "")
			b.sync("a", nil)
			earlier := b.briefing
			meanwhile(b)
			b.expect(b.handBack(earlier), ``)
			b.expect(b.handBack(b.briefing), `a job/0 ended \(withdrawn\)`)
		})
	}
}

// A farewell is not repeated, so what it says must count under any briefing.
func TestAnAgentThatLeavesJustAfterAFailoverStillEndsItsWork(t *testing.T) {
	b := newJob(t, "")
	b.obey("a")
	earlier := b.briefing
	b.now = b.now.Add(time.Second)
	term.New(b.Core)
	got := b.sync("a", func(sync *message.Sync) {
		sync.Briefing = earlier
		sync.Leaving = true
		sync.Reports = []message.Report{{Placement: b.placement("job").ID, Outcome: events.Failed, ExitCode: new(1)}}
	})
	b.expect(got, `.*; a job/0 ended \(failed, exit code 1\)`)
}
