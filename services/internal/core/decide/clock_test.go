package decide_test

import (
	"testing"
	"time"

	"github.com/muster-fleet/muster/services/internal/core/message"
)

// setClockBack steps the time of day back by far more than any of these tests waits.
func (b *bench) setClockBack() { b.now = b.now.Add(-24 * time.Hour) }

func TestAHostTimesOutThoughTheClockWasSetBack(t *testing.T) {
	b := newRacks(t, "a")
	b.given(`maintenance.start {'name':'m','all':true,'timeout':'1m'}`)
	b.settle(2)
	b.setClockBack()
	b.settle(55)
	b.stands("m", "running: a ready*")
	b.settle(10)
	b.stands("m", "halted: a failed*")
}

func TestABlockedDrainIsTakenBackThoughTheClockWasSetBack(t *testing.T) {
	b := newRacks(t, "a", "b")
	b.given(`workload.submit {'name':'web'}`, `maintenance.start {'name':'m','all':true}`)
	b.pass(time.Second)
	b.given(`host.freeze {'hosts':['b']}`)
	b.settle(2)
	b.setClockBack()
	b.settle(3)
	b.stands("m", "running: a draining*, b waiting")
	b.settle(10)
	b.stands("m", "running: a waiting!, b ready*")
}

func TestABlockedHostIsTriedAgainThoughTheClockWasSetBack(t *testing.T) {
	b := newRacks(t, "a")
	b.given(`workload.submit {'name':'pinned','host':'a'}`, `maintenance.start {'name':'m','all':true}`)
	b.settle(2)
	b.stands("m", "running: a waiting!")
	b.setClockBack()
	b.given(`workload.remove {'name':'pinned'}`)
	b.settle(3)
	b.stands("m", "running: a ready*")
}

func TestAHostIsCheckedThoughTheClockWasSetBack(t *testing.T) {
	b := newPatch(t, withRun+","+withCheck)
	b.exits(0)
	b.setClockBack()
	b.settle(3, "a")
	b.exits(1)
	b.setClockBack()
	b.settle(7, "a")
	b.exits(0)
	b.settle(1, "a")
	b.stands("m", "done: a done")
}

func TestACrashLoopIsNoticedThoughTheClockWasSetBack(t *testing.T) {
	b := newBench(t)
	b.join("a")
	b.given(service)
	crashing := message.Report{Placement: b.placement("web").ID, Started: true, Health: "unhealthy", Restarts: 5}
	b.report("a", crashing)
	b.setClockBack()
	b.settle(2, "a")
	if b.placement("web").KeepsFailing() {
		t.Error("it is given up at once")
	}
	b.settle(60, "a")
	if !b.placement("web").KeepsFailing() {
		t.Error("it does not count as a replica that keeps failing")
	}
}
