package term_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/decide"
	"github.com/muster-fleet/muster/services/internal/core/message"
	"github.com/muster-fleet/muster/services/internal/core/plan"
	"github.com/muster-fleet/muster/services/internal/core/term"
)

// world runs terms against a log in memory, on a clock in which each commit takes one tick.
type world struct {
	*term.Term
	t        *testing.T
	core     decide.Core
	now      time.Time
	log      []events.Event
	receipts []decide.Receipt
	answered map[term.Request]bool
	ids      int
	// researching is the last command that left the term for its history.
	researching *term.Command
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, now: time.Unix(1000, 0), answered: map[term.Request]bool{}}
	w.failOver()
	return w
}

// failOver ends the term, and begins another from what was stored.
func (w *world) failOver() {
	if w.Term != nil {
		w.Close()
		w.handOff()
	}
	w.core = decide.Core{
		State:    projections.New(),
		Memory:   decide.NewMemory(nil),
		Liveness: decide.NewLiveness(time.Second, 3*time.Second),
		NewID:    func() string { w.ids++; return fmt.Sprint("id", w.ids) },
	}
	for _, e := range w.log {
		if err := w.core.State.Apply(e); err != nil {
			w.t.Fatal(err)
		}
		w.core.Memory.Observe(e)
	}
	w.Term = term.New(w.core)
	w.Restore(w.receipts, w.now)
}

func (w *world) tick() {
	w.now = w.now.Add(term.TickInterval)
	w.Tick()
}

// step takes one step, and meets its need with success.
func (w *world) step() { w.meet(w.Step(w.now)) }

// stopAt steps until the term has the need, and leaves that unmet.
func (w *world) stopAt(need term.Need) {
	for action := w.Step(w.now); action.Need != need; action = w.Step(w.now) {
		w.meet(action)
	}
}

func (w *world) meet(action term.Action) {
	switch action.Need {
	case term.Input:
		w.tick()
	case term.Contact:
		w.Contacted(w.now, term.Steady)
	case term.Confirm:
		w.Settled(w.now, nil)
	case term.Append:
		if len(action.Commit) > api.MaxCommitEvents {
			w.t.Fatalf("a commit of %d events", len(action.Commit))
		}
		w.log = append(w.log, action.Commit...)
		w.tick()
		w.Settled(w.now, nil)
	}
	w.handOff()
}

func (w *world) handOff() {
	for _, handoff := range w.Handoffs() {
		if handoff.Duty == term.Store {
			command := handoff.Request.(*term.Command)
			w.receipts = append(w.receipts, command.Receipt)
			command.Stored()
			w.Add(command)
			continue
		}
		if handoff.Duty == term.Research {
			w.researching = handoff.Request.(*term.Command)
			continue
		}
		if w.answered[handoff.Request] {
			w.t.Fatalf("%+v is answered twice", handoff.Request)
		}
		w.answered[handoff.Request] = true
	}
}

// until steps until the condition holds, and returns how long that took.
func (w *world) until(holds func() bool) time.Duration {
	w.t.Helper()
	began := w.now
	for !holds() {
		if w.now.Sub(began) > time.Minute {
			w.t.Fatal("it never happened")
		}
		w.step()
	}
	return w.now.Sub(began)
}

func (w *world) await(r term.Request) time.Duration {
	w.t.Helper()
	return w.until(func() bool { return w.answered[r] })
}

func (w *world) add(sender string, body api.Command) *term.Command {
	command := &term.Command{
		Sender: sender,
		Origin: decide.OriginOf("ops", false, body),
		Body:   body,
		OwnID:  body.Options().ID != "",
	}
	w.Add(command)
	return command
}

func (w *world) do(body api.Command) api.Reply {
	w.t.Helper()
	command := w.add("operator", body)
	w.await(command)
	if !command.Reply.OK {
		w.t.Fatalf("%s: %v", body.CommandName(), command.Reply.Error)
	}
	return command.Reply
}

func (w *world) host(name string) *projections.Host {
	host, _ := w.core.State.Host(name)
	return host
}

// addHost registers the host a.
func (w *world) addHost() {
	w.do(&api.RegisterHost{Host: api.Host{Name: "a", Agentless: new(true)}})
}

func (w *world) schedule() {
	for proposals := plan.New(w.core.State).Plan(); len(proposals) > 0; proposals = plan.New(w.core.State).Plan() {
		request := &term.Proposals{Proposed: message.Proposals{Proposals: proposals}}
		w.Add(request)
		w.await(request)
	}
}

func hosts(names ...string) api.Target { return api.Target{Hosts: names} }

func TestTicksHeartbeatsAndSmallCommandsKeepTheirTurnInAFlood(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var fleet api.Apply
	for i := range 501 {
		fleet.Hosts = append(fleet.Hosts, api.Host{Name: fmt.Sprint("h", i), Free: true})
	}
	w.do(&fleet)
	w.do(&api.Freeze{Target: hosts("h0"), For: "1s"})
	// No two of these fit in one commit, so one is always left over for the next.
	for n := range 100 {
		all := api.Target{All: true, MaxHosts: 1000}
		set := map[string]string{"n": fmt.Sprint(n)}
		w.add(fmt.Sprint("flood", n%4), &api.Label{Target: all, Set: set, Overwrite: true})
	}
	const fewCommits = 3 * term.TickInterval
	if took := w.until(func() bool { return len(w.host("h0").Holds) == 0 }); took > time.Second+fewCommits {
		t.Errorf("a freeze of 1s ended after %s", took)
	}
	if took := w.await(w.add("operator", &api.Freeze{Target: hosts("h1")})); took > fewCommits {
		t.Errorf("a small command took %s", took)
	}
	heartbeat := &term.Heartbeat{Hostname: "h2"}
	heartbeat.Sync.Folder, heartbeat.Sync.Instance = "folder", "instance"
	w.Add(heartbeat)
	if took := w.await(heartbeat); took > fewCommits || !heartbeat.Reply.OK {
		t.Errorf("a heartbeat took %s, and got %+v", took, heartbeat.Reply)
	}
	lost := func() bool { return w.host("h2").Lost() }
	if took := w.until(lost); took > 3*time.Second+fewCommits {
		t.Errorf("with a timeout of 3s, a silent agent was lost after %s", took)
	}
}

func TestARepeatOfACommandThatChangedNothingChangesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addHost()
	activate := &api.Activate{Common: api.Common{ID: "x"}, Target: hosts("a")}
	first := w.do(activate)
	w.do(&api.Freeze{Target: hosts("a")})
	for failovers := range 3 {
		again := w.do(activate)
		if !again.Repeat || again.Seq != first.Seq || len(w.host("a").Holds) != 1 {
			t.Errorf("after %d failovers the repeat got %+v", failovers, again)
		}
		w.failOver()
	}
	other := w.add("operator", &api.Freeze{Common: api.Common{ID: "x"}, Target: hosts("a")})
	w.await(other)
	if other.Reply.OK || other.Reply.Error.Code != api.Conflict {
		t.Errorf("another command under the same id got %+v", other.Reply)
	}
}

func TestADeposedLeaderDoesNotAnswerOnTheStrengthOfAReceipt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addHost()
	command := w.add("operator", &api.Activate{Common: api.Common{ID: "x"}, Target: hosts("a")})
	w.until(func() bool { return len(w.receipts) > 0 })
	// A rival may have claimed the log, and read the receipts, before this one was stored.
	w.stopAt(term.Confirm)
	w.Settled(w.now, term.SteppingDown())
	w.handOff()
	if !w.answered[command] || command.Reply.OK {
		t.Errorf("got %+v", command.Reply)
	}
}

func TestACommandWithAnIDIsNotDecidedBeforeTheReceiptsAreKnown(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addHost()
	w.Term = term.New(w.core)
	command := w.add("operator", &api.Freeze{Common: api.Common{ID: "x"}, Target: hosts("a")})
	w.await(command)
	if command.Reply.OK || !command.Reply.Error.Retry {
		t.Errorf("got %+v", command.Reply)
	}
	w.do(&api.Freeze{Target: hosts("a")})
}

func TestARefusedCommitLeavesNoTrace(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addHost()
	freeze := &api.Freeze{Common: api.Common{ID: "x"}, Target: hosts("a")}
	command := w.add("operator", freeze)
	w.stopAt(term.Append)
	w.Settled(w.now, api.LogFull())
	w.handOff()
	if command.Reply.OK || len(w.host("a").Holds) > 0 || w.do(freeze).Repeat {
		t.Errorf("got %+v", command.Reply)
	}
}

func TestAHostOfAnySizeCanBeReleased(t *testing.T) {
	t.Parallel()
	release := &api.Release{Common: api.Common{ID: "x"}, Target: hosts("a"), Force: true}
	crowded := func(t *testing.T, placements int) *world {
		w := newWorld(t)
		w.addHost()
		w.do(&api.SubmitWorkload{Workload: api.Workload{Name: "web", Replicas: &placements}})
		w.schedule()
		if held := len(w.core.State.PlacementsOn(w.host("a").Node.ID)); held != placements {
			t.Fatalf("the host holds %d placements", held)
		}
		return w
	}
	// A repeat must leave the host's next reservation alone.
	checkReleasedOnce := func(t *testing.T, w *world) {
		if w.host("a").Reserved() || len(w.core.State.PlacementsOf("web")) > 0 {
			t.Fatal("the host is not released")
		}
		w.do(&api.Reserve{Target: hosts("a"), Owner: "next"})
		w.failOver()
		if !w.do(release).Repeat || !w.host("a").Reserved() {
			t.Error("the repeat took effect")
		}
	}
	for _, placements := range []int{998, 999, 1000, 2100} {
		t.Run(fmt.Sprint(placements, " placements"), func(t *testing.T) {
			w := crowded(t, placements)
			w.do(release)
			checkReleasedOnce(t, w)
		})
	}
	t.Run("across a failover", func(t *testing.T) {
		w := crowded(t, 2100)
		cut := w.add("operator", release)
		before := len(w.log)
		w.until(func() bool { return len(w.log) > before })
		w.failOver()
		if refusal := cut.Reply.Error; !refusal.OutcomeUnknown || !strings.Contains(refusal.Message, "has begun") {
			t.Errorf("got %+v", refusal)
		}
		w.do(release)
		checkReleasedOnce(t, w)
	})
	t.Run("when another finishes it first", func(t *testing.T) {
		w := crowded(t, 1100)
		first := w.add("operator", release)
		w.add("operator", &api.Release{Target: hosts("a"), Force: true})
		w.await(first)
		if !first.Reply.OK {
			t.Errorf("got %+v", first.Reply.Error)
		}
		checkReleasedOnce(t, w)
	})
}

func TestAHostWithAnyNumberOfVolumesCanBeReleased(t *testing.T) {
	t.Parallel()
	const replicas = 300
	volumes := map[string]events.Volume{"a": {}, "b": {}, "c": {}, "d": {}, "e": {}, "f": {}}
	for name, test := range map[string]struct{ orphans, failOver bool }{
		"in use":                     {},
		"in use, across a failover":  {failOver: true},
		"orphans":                    {orphans: true},
		"orphans, across a failover": {orphans: true, failOver: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.addHost()
			w.do(&api.SubmitWorkload{Workload: api.Workload{Name: "db", Replicas: new(replicas), Volumes: volumes}})
			w.schedule()
			if test.orphans {
				w.do(&api.RemoveWorkload{Name: "db"})
				w.schedule()
			}
			before := len(w.log)
			release := &api.Release{Target: hosts("a"), Force: true, DiscardVolumes: true}
			release.ID = "x"
			if test.failOver {
				cut := w.add("operator", release)
				w.until(func() bool { return len(w.log) > before })
				w.failOver()
				if refusal := cut.Reply.Error; !refusal.OutcomeUnknown {
					t.Errorf("got %+v", refusal)
				}
			}
			reply := w.do(release)
			if !strings.Contains(fmt.Sprint(reply.Warnings), "volumes were discarded in earlier commits") {
				t.Errorf("it warns %q", reply.Warnings)
			}

			if discarded := countSafeDiscards(t, w.log); discarded != replicas*len(volumes) {
				t.Errorf("%d volumes were discarded", discarded)
			}
			last := w.log[len(w.log)-1]
			released, ok := last.Data.(*events.HostReleased)
			if !ok || released.Forced == test.orphans || last.CommandID != release.ID {
				t.Errorf("the log ends with %+v: %+v", last, last.Data)
			}
		})
	}
}

func TestVeryManyVolumesGoWithoutForceOnlyInADrain(t *testing.T) {
	t.Parallel()
	const replicas = 600
	volumes := map[string]events.Volume{"a": {}, "b": {}}
	w := newWorld(t)
	w.addHost()
	w.do(&api.SubmitWorkload{Workload: api.Workload{Name: "db", Replicas: new(replicas), Volumes: volumes}})
	w.schedule()
	w.do(&api.RemoveWorkload{Name: "db"})
	w.schedule()

	plain := w.add("operator", &api.Release{Target: hosts("a"), DiscardVolumes: true})
	w.await(plain)
	if discarded := countSafeDiscards(t, w.log); discarded > 0 || !strings.Contains(plain.Reply.Error.Hint, "--drain") {
		t.Fatalf("%d volumes were discarded, and it says %+v", discarded, plain.Reply.Error)
	}

	w.do(&api.Release{Target: hosts("a"), DiscardVolumes: true, Drain: true})
	w.until(func() bool {
		_, released := w.log[len(w.log)-1].Data.(*events.HostReleased)
		return released
	})
	if discarded := countSafeDiscards(t, w.log); discarded != replicas*len(volumes) {
		t.Errorf("%d volumes were discarded", discarded)
	}
}

// countSafeDiscards counts the volumes that a log discards, and fails if a placement still used one of them.
func countSafeDiscards(t *testing.T, log []events.Event) (discarded int) {
	t.Helper()
	state := projections.New()
	for _, e := range log {
		if volume, ok := e.Data.(*events.VolumeDiscarded); ok {
			discarded++
			if len(state.Replica(volume.Workload, volume.Replica)) > 0 {
				t.Fatalf("event %d discards a volume that is in use", e.Seq)
			}
		}
		if err := state.Apply(e); err != nil {
			t.Fatal(err)
		}
	}
	return discarded
}
