package bench

import (
	"cmp"
	"fmt"
	"strconv"
	"syscall"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
)

// relabel has 64 callers send commands that each write one event. They share a connection, as those that measure etcd do.
func (p *plane) relabel(key string, count int) (time.Duration, error) {
	began := time.Now()
	err := inParallel(64, count, func(i int) error {
		return p.send(&api.Label{Target: target(i % p.Hosts), Set: map[string]string{key: strconv.Itoa(i)}, Overwrite: true})
	})
	return time.Since(began), err
}

func (p *plane) commands() error {
	const freezes = 2000
	if err := p.register(); err != nil {
		return err
	}
	count := 6 * p.Hosts
	took, err := p.relabel("turn", count)
	if err != nil {
		return err
	}
	p.Report("commands that each write an event, 64 clients", rate(count, took))
	t, err := repeat(freezes, func(i int) error { return p.freeze(i % p.Hosts) })
	if err != nil {
		return err
	}
	p.Report("one freeze, median", t.percentile(50))
	written := map[string]int{}
	err = p.client.Replay(p.ctx, func(e events.Event) error {
		written[e.Command]++
		return nil
	})
	return cmp.Or(err, expect(written["host.label"] == count && written["host.freeze"] == freezes, "the log holds %v", written))
}

// age gives the fleet a past of 100 events a host: its work is replaced again and again, between commands that each have an ID.
func (p *plane) age() (events uint64, err error) {
	if _, _, err := p.fill(); err != nil {
		return 0, err
	}
	for turn := range 3 {
		if _, err := p.relabel(fmt.Sprint("turn", turn), 9*p.Hosts); err != nil {
			return 0, err
		}
		for _, replicas := range []int{0, replicasEach} {
			wait, err := p.awaitEvents("muster.events.placement.>", p.workloads()*replicasEach)
			if err == nil {
				err = inParallel(16, p.workloads(), func(i int) error { return p.send(&api.Scale{Name: workload(i, 0).Name, Replicas: &replicas}) })
			}
			if err == nil {
				err = wait()
			}
			if err != nil {
				return 0, err
			}
		}
	}
	status, err := p.client.Status(p.ctx)
	return status.Seq, err
}

func (p *plane) history() error {
	length, err := p.age()
	if err != nil {
		return err
	}
	// It is killed while busy, so it has had no quiet moment for a snapshot.
	p.stop(syscall.SIGKILL)
	t, err := repeat(1, func(int) error { return p.start() })
	if err != nil {
		return err
	}
	p.Report(fmt.Sprintf("start after kill -9, with %d events in the log", length), t.percentile(50))
	const samples = 200
	var histories, whys timings
	freezes, err := p.freezing(func() (err error) {
		for i := 0; i < samples && err == nil; i++ {
			name, replica := hostName(i*p.Hosts/samples), events.ReplicaName(workload(i*p.workloads()/samples, 0).Name, i%replicasEach)
			err = cmp.Or(
				histories.time(func() error { return p.hostHistory(name) }),
				whys.time(func() error { return p.why(name) }), whys.time(func() error { return p.why(replica) }),
			)
		}
		return err
	})
	if err != nil {
		return err
	}
	memory, _, err := p.usage()
	p.Report("one host's history in that log, median and worst", histories.percentile(50)+", "+histories.percentile(100))
	p.Report("why, of a host or a replica, median and worst", whys.percentile(50)+", "+whys.percentile(100))
	p.Report("freeze meanwhile, p99", freezes.percentile(99))
	p.Report("memory after those", fmt.Sprint(memory, " MiB"))
	return cmp.Or(err, p.check(p.workloads(), replicasEach, true))
}

func (p *plane) hostHistory(name string) error {
	counts := map[events.Type]int{}
	err := p.client.Events(p.ctx, api.EventQuery{Host: name}, func(e events.Event) error {
		counts[e.Data.Type()]++
		return expect(e.Data.About().Host == name, "event %d is not about %s", e.Seq, name)
	})
	return cmp.Or(err, expect(counts["muster.host.registered"] == 1 && counts["muster.host.labeled"] == 1+3*9, "the history of %s holds %v", name, counts))
}

func (p *plane) why(name string) error {
	why, err := p.client.Why(p.ctx, api.WhyQuery{Name: name})
	return cmp.Or(err, expect(len(why.Chain) > 0, "why %s cites no event", name))
}
