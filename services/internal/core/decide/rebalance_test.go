package decide_test

import "testing"

// A plan may have been made while the sidekick's selector ruled the host out.
func TestARebalanceStopsAGlobalOnlyWhereThatMendsItsDrift(t *testing.T) {
	const stopIt = `placement.rebalance {'moves':[{'workload':'monitor','from':'a'}]}`
	b := newRacks(t, "a")
	b.given(`workload.submit {'name':'monitor','type':'global'}`)
	b.given(`workload.submit {'name':'side','machineOf':'monitor','resources':{'cpu':8}}`)
	b.expect(b.do(stopIt), ``)
	b.given(`workload.submit {'name':'side','machineOf':'monitor','selector':'ssd'}`)
	b.expect(b.do(stopIt), `a monitor/0 ended \(stopped\)`)
}
