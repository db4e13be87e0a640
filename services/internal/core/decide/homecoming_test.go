package decide_test

import (
	"testing"
)

const onSSD = `,'selector':'ssd','resources':{'cpu':1}`

// waysNotBack holds commands after which db/0 runs on, but would not be placed on a again.
var waysNotBack = map[string]string{
	`a is frozen.*`:        `host.freeze {'hosts':['a']}`,
	`a lacks ssd`:          `host.label {'hosts':['a'],'remove':['ssd']}`,
	`a has too little cpu`: db("v2", `,'selector':'ssd','resources':{'cpu':8}`),
}

func newStoreOnSSD(t *testing.T) *bench {
	b := newBench(t)
	b.join("a")
	b.given(`host.register {'name':'a','capacity':{'cpu':2},'labels':{'ssd':'yes'}}`, db("v1", onSSD))
	b.work("a")
	return b
}

func TestAMaintenancePassesOverAHostToWhichAReplicaCouldNotReturn(t *testing.T) {
	for misfit, command := range waysNotBack {
		for _, commands := range [][]string{
			{command, `maintenance.start {'name':'m','all':true}`},
			{`maintenance.start {'name':'m','all':true}`, command},
		} {
			b := newStoreOnSSD(t)
			running := b.placement("db").ID
			b.do(commands[0])
			if commands[1] == command {
				b.pass(0, "a") // The drain has begun, and the scheduler has yet to act.
			}
			b.given(commands[1])
			b.work("a")
			b.work("a")
			b.stands("m", "running: a waiting!")
			const blocked = `db/0 on a: db/0 could not start again: its volume db/0/data is on a, but `
			b.expect(b.reasonOf("a"), blocked+misfit)
			b.expect(b.placement("db").ID, running)
		}
	}
}

func TestAHostIsNotDoneIfAReplicaLostItsWayBackMeanwhile(t *testing.T) {
	for misfit, command := range waysNotBack {
		b := newStoreOnSSD(t)
		b.given(`maintenance.start {'name':'m','all':true}`)
		b.work("a")
		b.given(command, `maintenance.done {'name':'m','hosts':['a']}`)
		b.work("a")
		b.stands("m", "halted: a failed")
		b.expect(b.reasonOf("a"), `db/0 could not start again: .*`+misfit)
	}
}

func TestReplicasMustFitTogetherToStepAside(t *testing.T) {
	for capacity, want := range map[string]string{"2": "running: a ready*", "1.5": "running: a waiting!"} {
		b := newStoreOnSSD(t)
		b.given(db("v1", onSSD+`,'replicas':2,'maxMoving':2`))
		b.work("a")
		b.given(`host.register {'name':'a','capacity':{'cpu':` + capacity + `}}`)
		b.given(`maintenance.start {'name':'m','all':true}`)
		b.work("a")
		b.stands("m", want)
	}
}

func TestAMaintenancePassesOverASidekickThatCannotFollowItsRoot(t *testing.T) {
	b, _ := newStore(t)
	b.given(`workload.submit {'name':'web','host':'b','run':{'command':['x']}}`)
	b.given(db("v1", `,'machineOf':'web'`))
	b.work("a", "b")
	b.given(`maintenance.start {'name':'m','hosts':['a']}`)
	b.work("a", "b")
	b.stands("m", "running: a waiting!")
	b.expect(b.reasonOf("a"), `web/0 on a: db must run on b, but b does not hold the volume db/0/data`)
}
