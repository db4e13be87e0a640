//go:build long

package main

import (
	"strings"
	"testing"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
)

func TestEveryDriverKeepsAVolumeThroughARestartAndAnUpdate(t *testing.T) {
	t.Parallel()
	forEachDriverAsAnotherUser(t, func(t *testing.T, r *rig, d userDriver) {
		must(t, r.up("--no-agent"))
		must(t, r.agent("a", d.flags...))
		applyAs := func(user string) {
			run := d.run(user, d.inspector)
			run.Env = map[string]string{"STAY": "yes"}
			volumes := map[string]events.Volume{"data": {Mount: volumeMount}}
			r.apply(t, api.Workload{Name: "db", Run: run, Volumes: volumes})
		}
		// Each start adds a mark with its user to a file in the volume, and prints the whole file in quotes.
		holds := func(marks ...string) { r.printed(t, "db/0", `"`+strings.Join(marks, "")+`"`) }
		const firstUser = "[user 65534, run ]"
		const secondUser = "[user 1, run ]"

		applyAs("")
		r.ok(t, "wait", "running", "db")
		holds(firstUser)

		r.ok(t, "restart", "db", "--wait")
		holds(firstUser, firstUser)

		t.Log("The update changes the user, who can write to what the last one left.")
		applyAs("1")
		holds(firstUser, firstUser, secondUser)
	})
}
