package agent

import (
	"time"

	"github.com/muster-fleet/muster/services/internal/reconcile"
)

// callTimeout bounds one call to Docker or systemd.
const callTimeout = 10 * time.Second

// sightings spares Docker and systemd a call at every poll, by remembering for a moment that a job was running.
type sightings map[string]time.Time

func (s sightings) inspect(j job, ask func(job) reconcile.Process) reconcile.Process {
	const fresh = 250 * time.Millisecond
	if time.Since(s[j.Placement]) < fresh {
		return reconcile.Process{Alive: true}
	}
	process := ask(j)
	if delete(s, j.Placement); process.Alive && !process.Starting {
		s[j.Placement] = time.Now()
	}
	return process
}
