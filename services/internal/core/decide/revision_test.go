package decide_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/answer"
	"github.com/muster-fleet/muster/services/internal/core/message"
)

func web(program, more string) string {
	return `workload.submit {'name':'web','replicas':2,'run':{'command':['` + program + `']}` + more + `}`
}

func newWeb(t *testing.T, more string) *bench {
	b := newBench(t)
	b.join("a", "b")
	b.given(web("v1", more))
	b.work("a", "b")
	return b
}

func TestARestartRollsWithinTheBudgetAndStaysOnItsHosts(t *testing.T) {
	b := newWeb(t, "")
	b.do(`workload.restart {'name':'web'}`)
	if views, _ := answer.Workloads(b.State, api.Query{}); views[0].Ready != 0 {
		t.Errorf("%d replicas count as ready", views[0].Ready)
	}
	b.expect(b.schedule(), `a web/0 assigned \(restart, from a\)`)
	b.work("a", "b")
	b.runs("web", `0 on a at 1, 1 on b at 1`)
	b.expect(b.do(web("v1", "")), ``)

	b.do(`workload.restart {'name':'web','replica':1}`)
	b.expect(b.schedule(), `b web/1 assigned \(restart, from b\)`)
	b.work("a", "b")
	if restarts := len(b.State.Ended()); restarts != 3 {
		t.Errorf("%d placements have ended", restarts)
	}
	b.expect(b.do(`workload.restart {'name':'web','replica':2}`), `not_found: web/2 is not placed`)
}

func TestARestartThatFailsGoesNoFurther(t *testing.T) {
	b := newWeb(t, `,'ports':{'http':80}`)
	b.given(`workload.restart {'name':'web'}`)
	b.obey("a")
	b.schedule()
	b.report("a", message.Report{Placement: b.placement("web").ID, Started: true, Health: "unhealthy"})
	b.work("b")
	if ended := b.State.Ended(); len(ended) != 1 {
		t.Errorf("%d placements have ended", len(ended))
	}
}

// newFailingUpdate returns web on a and b, whose update of web/0 fails on c and so uses up maxMoving.
func newFailingUpdate(t *testing.T, terms string) *bench {
	b := newWeb(t, terms)
	b.join("c")
	b.given(web("broken", terms))
	trial := b.State.Replica("web", 0)[1]
	crashed := message.Report{Placement: trial.ID, Started: true, Health: "unhealthy", Reason: "it crashed"}
	b.report(trial.Node.Host(), crashed)
	return b
}

func TestARestartPassesAFailingUpdateOnlyIfItStartsFirst(t *testing.T) {
	const restart = `workload.restart {'name':'web','replica':1}`
	b := newFailingUpdate(t, "")
	b.do(restart)
	b.expect(b.schedule(), `b web/1 assigned \(restart, from b\).*`)

	// With a fixed port, the old copy has to stop first.
	b = newFailingUpdate(t, `,'ports':{'http':80}`)
	b.given(restart)
	if placements := b.State.Replica("web", 1); len(placements) != 1 {
		t.Errorf("web/1 has %d placements", len(placements))
	}
}

func TestAProposalToReplaceInPlaceIsHeldToTheBudget(t *testing.T) {
	b := newFailingUpdate(t, "")
	b.do(`workload.restart {'name':'web','replica':1}`)
	node := b.State.Replica("web", 1)[0].Node
	proposal := message.Proposal{Workload: "web", Replica: 1, Node: node, Purpose: events.ForRestart, InPlace: true}
	reply := b.Begin(b.now).Propose([]message.Proposal{proposal})
	b.expect(reply.Refused[0], `web/1 may not stop first, since its maxMoving is used up`)
}

func TestARollbackGoesToAnEarlierRevisionAndKeepsTheCount(t *testing.T) {
	b := newWeb(t, "")
	b.expect(b.do(`workload.rollback {'name':'web'}`), `conflict: web has no earlier revision`)
	for _, program := range []string{"v2", "v3"} {
		b.given("ann:" + web(program, `,'reason':'try `+program+`'`))
		b.work("a", "b")
	}
	b.given(`workload.scale {'name':'web','replicas':1}`)
	b.expect(b.do(`workload.rollback {'name':'web'}`), `web service submitted at revision 2 with 1 replica`)
	b.expect(b.do(`workload.rollback {'name':'web','to':9}`), `not_found: web has no revision 9 .*`)
	b.given(`workload.rollback {'name':'web','to':1}`)
	b.work("a", "b")
	b.runs("web", `0 on . at 1`)

	told := ""
	views, _ := answer.Revisions(b.State, api.Query{})
	for _, view := range views {
		told += fmt.Sprintf("%d %s %s: %s; ", view.Revision, view.Template.Run.Command, view.Actor, view.Reason)
	}
	b.expect(told, `3 .v3. ann: try v3; 2 .v2. ops: rolled back from revision 3; 1 .v1. ops: rolled back .*`)
}

func TestAHaltedUpdateGoesBackByItselfOnlyIfAskedTo(t *testing.T) {
	for terms, want := range map[string]string{
		``:                   ``,
		`,'autoRevert':true`: `web service submitted at revision 1 with 2 replicas, in place of revision 2`,
	} {
		b := newWeb(t, terms)
		b.given(web("broken", terms))
		trial := b.State.Replica("web", 0)[1]
		b.report(trial.Node.Host(), message.Report{Placement: trial.ID, Health: "unhealthy", Reason: "it crashed"})
		b.expect(b.pass(time.Second), want)
		b.expect(b.pass(time.Second), ``)
	}
}

func TestARollbackWithoutATargetGoesOnlyToAGoodRevision(t *testing.T) {
	const (
		terms   = `,'autoRevert':true`
		refused = `conflict: no earlier revision of web is known to be good`
	)
	succeed := func(b *bench) {
		b.given(web("v2", terms))
		b.work("a", "b")
	}
	fail := func(b *bench) {
		b.given(web("broken", terms))
		trial := b.State.Replica("web", 0)[1]
		b.report(trial.Node.Host(), message.Report{Placement: trial.ID, Health: "unhealthy", Reason: "it crashed"})
		b.pass(time.Second)
		b.work("a", "b")
	}
	takeBackUntried := func(b *bench) {
		b.do(web("untried", terms))
		b.given(`workload.rollback {'name':'web'}`)
	}
	crashEverywhere := func(b *bench) {
		for _, p := range slices.Clone(b.State.PlacementsOf("web")) {
			b.report(p.Node.Host(), message.Report{Placement: p.ID, Health: "unhealthy", Reason: "it crashed"})
		}
	}
	for name, test := range map[string]struct {
		steps []func(*bench)
		want  string
	}{
		"one that failed":        {[]func(*bench){fail}, refused},
		"one that never ran":     {[]func(*bench){takeBackUntried}, refused},
		"one that failed later":  {[]func(*bench){crashEverywhere, succeed}, refused},
		"a good one before that": {[]func(*bench){succeed, fail}, `web service submitted at revision 1 .*`},
	} {
		t.Run(name, func(t *testing.T) {
			b := newWeb(t, terms)
			for _, step := range test.steps {
				step(b)
			}
			b.expect(b.do(`workload.rollback {'name':'web'}`), test.want)
		})
	}
}
