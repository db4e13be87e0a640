package decide_test

import (
	"testing"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/internal/core/decide"
	"github.com/muster-fleet/muster/services/internal/core/message"
)

// handBack reports, under a briefing, that a's agent could not start the task.
func (b *bench) handBack(briefing int64) string {
	return b.sync("a", func(sync *message.Sync) {
		sync.Briefing = briefing
		sync.Reports = []message.Report{{Placement: b.placement("job").ID, Outcome: events.Withdrawn}}
	})
}

func TestAnEndCountsOnlyUnderTheLatestBriefing(t *testing.T) {
	for name, meanwhile := range map[string]func(*bench){
		"the agent restarts": func(b *bench) { b.sync("a", justStarted) },
		"another controller leads": func(b *bench) {
			b.now = b.now.Add(time.Second)
			b.Liveness = decide.NewLiveness(time.Second, time.Minute)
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
