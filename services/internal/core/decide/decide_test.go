package decide_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/decide"
	"github.com/muster-fleet/muster/services/internal/core/message"
)

func TestACommandIsAtMostOneCommit(t *testing.T) {
	b := newBench(t)
	hosts := func(n int) (c api.Apply) {
		for i := range n {
			c.Hosts = append(c.Hosts, api.Host{Name: fmt.Sprint("h", n, "-", i)})
		}
		return c
	}
	// Each new host takes two events, and all steps share one batch.
	batch := b.Begin(b.now)
	for _, step := range []struct {
		hosts  int
		wanted func(error) bool
	}{
		{501, func(err error) bool { return err != nil && api.AsError(err).Code == api.TooLarge }},
		{499, func(err error) bool { return err == nil }},
		{2, func(err error) bool { return errors.Is(err, decide.ErrBatchFull) }},
		{1, func(err error) bool { return err == nil && len(batch.Events()) == api.MaxCommitEvents }},
	} {
		_, err := batch.Command(events.Origin{}, new(hosts(step.hosts)))
		if !step.wanted(err) {
			t.Errorf("%d hosts: %v", step.hosts, err)
		}
	}
}

func TestAnIDIsForgottenAfterADay(t *testing.T) {
	b := newBench(t)
	b.do(`host.inactivate {'hosts':['a'],'id':'x'}`)
	b.pass(23 * time.Hour)
	b.expect(b.do(`host.inactivate {'hosts':['b'],'id':'x'}`), `conflict: id "x" .*`)
	b.pass(2 * time.Hour)
	b.expect(b.do(`host.inactivate {'hosts':['b'],'id':'x'}`), `b inactive.*`)
}

const service = `workload.submit {'name':'web','run':{'command':['x']}}`

func TestANewNodeInheritsNothingWhateverTheClockDoes(t *testing.T) {
	for _, back := range []time.Duration{0, time.Second} {
		b := newBench(t)
		b.join("a")
		b.do(service)
		b.schedule()
		late := message.Report{Placement: b.placement("web").ID, Started: true}
		b.now = b.now.Add(-back)
		b.expect(b.do(`host.release {'hosts':['a'],'force':true,'to':'red'}`), `.*; a reserved for red as a@1001`)
		onTheOldNode := func(s *message.Sync) {
			s.Node = "a@1000"
			s.Reports = []message.Report{late}
		}
		b.expect(b.sync("a", onTheOldNode), `stale: reservation a@1000 has ended`)
		if host, _ := b.State.Host("a"); len(b.State.PlacementsOn("a@1001")) > 0 || host.Serving() {
			t.Errorf("the new node is %+v", host.Node)
		}

		cleaned := func(s *message.Sync) {
			s.Cleaned = []events.NodeID{"a@1000"}
			s.Reports = []message.Report{late}
		}
		b.expect(b.sync("a", cleaned), `a agent cleaned up a@1000; a agent connected for a@1001`)
		b.expect(b.sync("a", cleaned), ``)
	}
}

func TestCancellingADrainAtAnyStepLeavesEachReplicaOnce(t *testing.T) {
	const steps = 12
	for cancelAt := range steps {
		b := newBench(t)
		b.join("a")
		b.do(`workload.submit {'name':'web','replicas':2,'run':{'command':['x']}}`)
		b.do(`workload.submit {'name':'db','singleton':true,'run':{'command':['x']}}`)
		b.do(`workload.submit {'name':'job','type':'task','run':{'command':['x']}}`)
		b.schedule()
		b.obey("a")
		task := b.placement("job")
		b.join("b")
		b.do(`host.decommission {'hosts':['a']}`)
		for step := range 2 * steps {
			if step == cancelAt {
				b.do(`host.activate {'hosts':['a']}`)
			}
			switch step % 4 {
			case 0, 2:
				b.schedule()
			case 1:
				b.obey("b")
			case 3:
				b.obey("a")
			}
		}

		var live []string
		for w := range b.State.Workloads() {
			for _, p := range b.State.PlacementsOf(w.Name) {
				live = append(live, fmt.Sprint(p.Name(), " ", p.State, " ", p.Node.Host()))
			}
		}
		// A move whose old placement was already stopping completes; the others are withdrawn.
		hostAfter := func(stoppingAt int) string {
			if cancelAt > stoppingAt {
				return "b"
			}
			return "a"
		}
		const format = "db/0 running %s, job/0 running a, web/0 running %s, web/1 running %s"
		b.expect(strings.Join(live, ", "), fmt.Sprintf(format, hostAfter(2), hostAfter(2), hostAfter(6)))
		if b.placement("job").ID != task.ID {
			t.Errorf("cancelled at %d: the task was placed again", cancelAt)
		}
	}
}

func TestAReplacementWhoseNodeStartsDrainingIsPlannedAgain(t *testing.T) {
	b := newBench(t)
	b.join("a", "b", "c")
	b.do(service)
	b.schedule()
	b.obey("a")
	b.do(`host.decommission {'hosts':['a']}`)
	b.expect(b.schedule(), `b web/0 assigned \(drain, from a\)`)
	b.do(`host.decommission {'hosts':['b']}`)
	b.expect(b.schedule(), `b web/0 asked to stop; c web/0 assigned \(drain, from a\)`)
}

func TestAFlappingHostIsFrozenForAWhile(t *testing.T) {
	b := newBench(t)
	b.join("a", "b")
	// Signing off does not count, nor do drops that are far apart.
	for range 4 {
		b.sync("a", func(s *message.Sync) { s.Leaving = true })
		b.expect(b.pass(2*timeout, "b"), `a agent lost`)
		b.join("a")
		b.expect(b.pass(11*time.Minute, "b"), `a agent lost`)
		b.join("a")
	}
	b.pass(11*time.Minute, "a", "b")
	for range 3 {
		b.expect(b.pass(time.Minute, "b"), `a agent lost`)
		b.join("a")
	}
	b.expect(b.pass(time.Minute, "b"), `a agent lost; a frozen, held by system/flap until .*`)
	b.join("a")

	host, _ := b.State.Host("a")
	b.expect(host.Holds[0].Reason, `dropped out 4 times in ten minutes, at (\d\d:\d\d:\d\d(, | UTC)){4}`)
	b.do(service)
	b.expect(b.schedule(), `b web/0 assigned`)
	b.expect(b.pass(31*time.Minute, "a", "b"), `a lifted freeze held by system/flap`)
}

func TestAnAgentIsLostAtItsTimeoutAlsoAfterADeafSpell(t *testing.T) {
	b := newBench(t)
	b.join("a", "b")
	b.expect(b.pass(time.Hour, "a", "b"), ``)
	b.Liveness.Reset()
	const steps = 10
	for range steps {
		b.expect(b.pass(timeout/steps, "b"), ``)
	}
	b.expect(b.pass(time.Millisecond, "b"), `a agent lost`)
}

func TestAgentsThatFallSilentTogetherAreLostTogether(t *testing.T) {
	b := newBench(t)
	b.join("a", "b", "c", "d")
	b.pass(time.Second, "b", "c", "d")
	b.pass(time.Second, "c", "d")
	b.expect(b.pass(timeout-time.Second, "d"), ``)
	b.expect(b.pass(2*time.Second, "d"), `a agent lost; b agent lost; c agent lost`)
}

func TestAnAgentWithAnotherFolderDoesNotRunATaskAgain(t *testing.T) {
	b := newBench(t)
	b.join("a")
	b.do(`workload.submit {'name':'job','type':'task','run':{'command':['x']}}`)
	b.schedule()
	other := func(s *message.Sync) {
		s.Folder = "new"
		s.Instance = "new"
	}
	b.expect(b.sync("a", other), `conflict: host a has another agent that is up`)
	b.sync("a", func(s *message.Sync) { s.Leaving = true })
	b.expect(b.sync("a", other), `a agent connected for a@1000; a job/0 ended \(unconfirmed\)`)
	b.expect(b.schedule(), ``)
}

func TestAPendingReplicaSaysWhyInOneSentenceAndOnlyOnce(t *testing.T) {
	b := newBench(t)
	for i, zone := range "aaaabb" {
		b.do(fmt.Sprintf(`host.register {'name':'h%d','agentless':true,'labels':{'zone':'%c'}}`, i, zone))
	}
	b.do(`host.freeze {'selector':'zone=b'}`)
	b.do(`workload.submit {'name':'web','selector':'zone=b','replicas':3}`)
	b.expect(b.schedule(), `web pending`)
	w, _ := b.State.Workload("web")
	const holds = `\(h4: freeze held by ops; h5: freeze held by ops\)`
	b.expect(w.Pending, `0 of 6 nodes fit: 4 lack zone=b, 2 are frozen `+holds)
	b.expect(b.schedule(), ``)
}

func TestASingletonWaitsWhenAnAgentWithAnotherFolderTakesOver(t *testing.T) {
	b := newBench(t)
	b.join("a")
	b.do(`workload.submit {'name':'db','singleton':true,'run':{'command':['x']}}`)
	b.schedule()
	b.obey("a")
	b.sync("a", func(s *message.Sync) { s.Leaving = true })
	other := message.Sync{
		Node:       "a@1000",
		AgentFacts: events.AgentFacts{Folder: "new", Instance: "new", Drivers: []string{"process"}},
		Reports:    []message.Report{{Placement: b.placement("db").ID, Outcome: events.Stopped}},
	}
	b.expect(b.commit(func(batch *decide.Batch) error {
		reply, err := batch.Sync(events.Origin{}, "a", other)
		if len(reply.Assignments) > 0 {
			t.Errorf("the new agent was given %+v", reply.Assignments)
		}
		return err
	}), `a agent connected for a@1000`)
	b.expect(b.schedule(), `db pending`)
	b.expect(b.do(`host.fence {'hosts':['a']}`), `a db/0 ended \(fenced\)`)
	b.expect(b.schedule(), `a db/0 assigned; db no longer pending`)
}
