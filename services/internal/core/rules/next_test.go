package rules_test

import (
	"testing"

	"github.com/muster-fleet/muster/events"
)

// turn is one moment of a story: something happens, and then one replica of web must want this step.
type turn struct {
	happens func()
	index   int
	want    string
}

func (f *fleet) tell(turns ...turn) {
	f.t.Helper()
	for i, next := range turns {
		if next.happens != nil {
			next.happens()
		}
		got := describe(f.replica("web", next.index).Next())
		if got != next.want {
			f.t.Fatalf("turn %d, web/%d:\n got %s\nwant %s", i+1, next.index, got, next.want)
		}
	}
}

// running returns a fleet on which web runs, with a replica on each of the hosts.
func running(t *testing.T, hosts []string, edits ...edit) *fleet {
	f := newFleet(t)
	f.submit("web", append(edits, replicas(len(hosts)))...)
	f.run("web", hosts...)
	return f
}

var onA, onAAndB = []string{"a"}, []string{"a", "b"}

func TestTheStepOfAReplicaOnHostA(t *testing.T) {
	web := events.OnWorkload{Workload: "web"}
	drain := func(f *fleet) { f.drain("a") }
	lose := func(f *fleet) { f.lose("a") }
	const unconfirmed = "stuck: it may still run on a, whose agent is lost; " +
		"it waits until the host returns or the host is fenced"
	cases := []struct {
		name    string
		edits   []edit
		happens func(*fleet)
		want    string
	}{
		{"a freeze moves nothing", nil, func(f *fleet) { f.freeze("a") }, "nothing"},
		{"a drain replaces a service", nil, drain, "room for web at revision 1 (drain)"},
		{"a singleton stops first", []edit{singleton}, drain, "room for web at revision 1 (drain), stopping first"},
		{"a task is left to finish", []edit{task}, drain, "nothing"},
		{"a pin blocks a drain", []edit{ruledBy(events.Rules{Host: "a"})}, drain, "stuck: it is pinned to a"},

		{"a lost service is replaced", nil, lose, "room for web at revision 1 (loss)"},
		{"a lost singleton may still run", []edit{singleton}, lose, unconfirmed},
		{"a lost task may still run", []edit{task}, lose, unconfirmed},
		{
			"a mass loss replaces nothing", nil, func(f *fleet) { f.lose("a", "b", "c") },
			"stuck: a is lost, but so are 3 of 4 agents, so nothing is replaced until some return or are fenced" +
				", or the brake is released",
		},

		{
			"a removal stops it", nil, func(f *fleet) { f.apply(&events.WorkloadRemoved{OnWorkload: web}) },
			"web/0 asked to stop on a",
		},
		{
			"a scale-down stops it", nil, func(f *fleet) { f.apply(&events.WorkloadScaled{OnWorkload: web}) },
			"web/0 asked to stop on a",
		},
		{"a task runs once", []edit{task}, func(f *fleet) { f.end("web", "a", events.Failed) }, "nothing"},
		{
			"a fenced singleton is placed anew", []edit{singleton}, func(f *fleet) { f.end("web", "a", events.Fenced) },
			"room for web at revision 1 (new)",
		},
		{
			"a sidekick joins it", nil, func(f *fleet) { f.submit("log", ruledBy(events.Rules{MachineOf: "web"})) },
			"room for log at revision 1 (new), only on a",
		},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			f := running(t, onA, c.edits...)
			f.tell(turn{want: "nothing"}, turn{happens: func() { c.happens(f) }, want: c.want})
		})
	}
}

func TestADrainStopsTheOldPlacementOnlyOnceTheNewOneServes(t *testing.T) {
	f := running(t, onA)
	f.tell(
		turn{happens: func() { f.drain("a") }, want: "room for web at revision 1 (drain)"},
		turn{happens: func() { f.place("web", 0, "b") }, want: "waits: its replacement is starting on b"},
		turn{happens: func() { f.comeUp("web", "b") }, want: "web/0 asked to stop on a"},
		turn{happens: func() { f.act(0) }, want: "nothing"},
	)
}

func TestASingletonStartsOnlyOnceItsStopIsConfirmed(t *testing.T) {
	f := running(t, onA, singleton)
	f.drain("a")
	answer := func() {
		assignment := events.Assignment{OnPlacement: f.newest("web", "b"), Revision: 1}
		f.apply(&events.PlacementWaiting{Assignment: assignment, Answered: true})
	}
	f.tell(
		turn{happens: func() { f.place("web", 0, "b") }, want: "waits: the agent of b has yet to answer"},
		turn{happens: answer, want: "web/0 asked to stop on a"},
		turn{happens: func() { f.act(0) }, want: "waits: its stop on a is not confirmed yet"},
		turn{happens: func() { f.end("web", "a", events.Stopped) }, want: "web/0 assigned (drain, from a) on b"},
	)
}

func TestACancelledDrainTakesItsMoveBack(t *testing.T) {
	f := running(t, onA)
	f.drain("a")
	f.place("web", 0, "b")
	f.tell(turn{happens: func() { f.cancelDrain("a") }, want: "web/0 asked to stop on b"})
}

func TestMaxMovingLetsReplicasMoveOneAfterAnother(t *testing.T) {
	f := running(t, onAAndB)
	f.drain("a")
	f.drain("b")
	finishFirstMove := func() {
		f.comeUp("web", "c")
		f.act(0)
		f.end("web", "a", events.Stopped)
	}
	f.tell(
		turn{happens: func() { f.place("web", 0, "c") }, index: 1, want: "waits: maxMoving is 1, and web/0 is moving"},
		turn{happens: finishFirstMove, index: 1, want: "room for web at revision 1 (drain)"},
	)
}

func TestAFailedUpdateHaltsAndReplacementsGetTheLastGoodRevision(t *testing.T) {
	f := running(t, onAAndB)
	fail := func() {
		f.place("web", 0, "c")
		f.keepFailing("c")
	}
	f.tell(
		turn{happens: func() { f.submit("web", replicas(2), newProgram) }, want: "room for web at revision 2 (update)"},
		turn{
			happens: fail,
			want: "stuck: halted: the replacement on c is unhealthy (exit code 1), " +
				"so the update to revision 2 goes no further",
		},
		turn{index: 1, want: "waits: the update to revision 2 failed on c (exit code 1)"},
		turn{happens: func() { f.drain("b") }, index: 1, want: "room for web at revision 1 (drain)"},
	)
}

func TestAHaltedUpdateOfASidekickNamesTheSidekick(t *testing.T) {
	f := running(t, onA)
	beside := ruledBy(events.Rules{MachineOf: "web"})
	f.submit("log", beside)
	f.run("log", "a")
	f.submit("log", beside, newProgram)
	f.place("log", 0, "a")
	failed := f.newest("log", "a")
	failed.Reason = "exit code 1"
	f.apply(&events.PlacementStarted{OnPlacement: failed}, &events.PlacementUnhealthy{OnPlacement: failed})
	f.tell(turn{
		want: "stuck: halted: the replacement of log/0 on a is unhealthy (exit code 1), " +
			"so the update to revision 2 goes no further",
	})
}

func TestARevisionThatFailsLateKeepsOnlyMaxMovingReplicasDown(t *testing.T) {
	f := running(t, []string{"a", "b", "c"})
	f.submit("web", replicas(3), newProgram)
	for index, host := range onAAndB {
		f.place("web", index, host)
		f.comeUp("web", host)
		f.act(index)
		f.apply(&events.PlacementEnded{OnPlacement: f.state.Replica("web", index)[0].On(""), Outcome: events.Stopped})
	}
	f.keepFailing("a")
	f.keepFailing("b")
	f.tell(
		turn{want: "waits: the update to revision 2 failed on a (exit code 1)", index: 2},
		turn{want: "room for web at revision 1 (revert)", index: 1},
	)
	if step := f.replica("web", 0).Next(); step.Demand != nil {
		t.Errorf("the first replica of the update does not stay: %s", describe(step))
	}
}

func TestAReplicaThatKeepsFailingMovesOnlyIfItsHostMayBeToBlame(t *testing.T) {
	f := running(t, onAAndB)
	f.tell(
		turn{happens: func() { f.keepFailing("a") }, want: "room for web at revision 1 (failure)"},
		turn{happens: func() { f.keepFailing("b") }, want: "nothing"},
	)
}

func TestAGroupMovesAsOne(t *testing.T) {
	f := newFleet(t)
	f.submit("web")
	f.submit("log", ruledBy(events.Rules{MachineOf: "web"}))
	f.run("web", "a")
	f.comeUp("log", "a")
	f.tell(
		turn{happens: func() { f.drain("a") }, want: "room for web at revision 1 and log at revision 1 (drain)"},
		turn{happens: func() { f.place("web", 0, "b") }, want: "waits: its replacement is starting on b"},
		turn{happens: func() { f.comeUp("web", "b") }, want: "waits: its replacement is starting on b"},
		turn{happens: func() { f.comeUp("log", "b") }, want: "web/0 asked to stop on a; log/0 asked to stop on a"},
	)
}

func TestAGlobalLeavesADrainingHostLast(t *testing.T) {
	f := newFleet(t)
	f.submit("web", global)
	f.submit("db")
	f.run("web", "a")
	f.run("db", "a")
	f.tell(
		turn{happens: func() { f.drain("a") }, want: "nothing"},
		turn{happens: func() { f.end("db", "a", events.Stopped) }, want: "web/0 asked to stop on a"},
	)
}
