package simulation

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/answer"
	"github.com/muster-fleet/muster/services/internal/core/plan"
	"github.com/muster-fleet/muster/services/internal/core/rules"
)

var (
	seeds = flag.Uint64("seeds", 60, "how many seeds to simulate")
	tail  = flag.Int("tail", 40, "how many of a failed run's last events to show")
)

// play runs two minutes of faults, and then lets the fleet settle.
func play(seed uint64) (w *world, err error) {
	defer func() {
		if r := recover(); r != nil {
			f, ok := r.(failure)
			if !ok {
				panic(r)
			}
			err = f.error
		}
	}()
	w = newWorld(seed)
	for range 2 * time.Minute / step {
		w.tick()
	}
	w.faulty = false
	must(w.runUntilQuiet())
	must(sameState(w.controller.core.State, w.judge.state))
	if w.rewordLimit == 0 {
		w.refreshPendingReasons()
	}
	return w, settled(w.judge.state, w.hosts)
}

// runUntilQuiet ticks until nothing has been written for a while.
func (w *world) runUntilQuiet() error {
	// The longest fault or lease lasts as long as the lull, and the clock may have jumped.
	const lull, patience = 40 * time.Second, 10 * time.Minute
	var quiet time.Duration
	for range patience / step {
		before := len(w.stored)
		w.stopSchedules()
		w.tick()
		if len(w.stored) > before {
			quiet = 0
		}
		quiet += step
		if quiet >= lull {
			return nil
		}
	}
	return errors.New("it does not settle")
}

// refreshPendingReasons makes up for a planner that attends to no stuck workload.
// Such a planner may leave a reason out of date, and nothing else.
func (w *world) refreshPendingReasons() {
	state := w.judge.state
	for _, p := range plan.Look(state).Proposals {
		workload, _ := state.Workload(p.Workload)
		if p.Pending != nil && *p.Pending != "" && workload.Pending != "" {
			must(state.Apply(events.Event{Seq: state.Seq() + 1, Data: p.PendingFact()}))
		}
	}
}

// settled checks that nothing is left to do, and that the machines run just what the log says.
func settled(state *projections.State, hosts []*host) error {
	if progress, _ := answer.Progress(state, plan.Look(state).Survey, api.Query{}); progress.Busy != "" {
		return fmt.Errorf("it settles: %s", progress.Busy)
	}
	for _, h := range hosts {
		for id, process := range h.processes {
			if p, live := state.Placement(id); h.alive(process) && (!live || p.State != projections.Running) {
				return fmt.Errorf("it settles: %s still runs %s", h.name, id)
			}
		}
		record, _ := state.Host(h.name)
		for _, p := range state.PlacementsOn(record.Node.ID) {
			if process := h.processes[p.ID]; p.Ready() && (process == nil || !h.alive(process)) {
				return fmt.Errorf("it settles: %s does not run %s", h.name, p.Name())
			}
		}
	}
	return cmp.Or(
		eachReplicaOnce(state),
		nothingWaitsBesideAnEmptyHost(state),
		surveysAgree(state),
		maintenancesRest(state),
	)
}

// surveysAgree holds the scheduler's survey, with all its shortcuts, against a look at every replica and every node.
func surveysAgree(state *projections.State) error {
	told := func(survey rules.Survey) string {
		lines := []string{survey.Busy}
		for _, b := range survey.Blocked {
			lines = append(lines, fmt.Sprintf("%+v", b.Problem()))
		}
		return strings.Join(lines, "\n")
	}
	quick, plain := told(plan.Look(state).Survey), told(rules.Look(state))
	if quick != plain {
		return fmt.Errorf("the surveys agree: the scheduler finds %s\nand the rules find %s", quick, plain)
	}
	return nil
}

// eachReplicaOnce checks that a service has each index once, where it should be, or has said why not.
func eachReplicaOnce(state *projections.State) error {
	blocked := plan.Look(state).Blocked
	for w := range state.Workloads() {
		root := rules.GroupOf(state, w.Name).Root()
		if w.Removed {
			return fmt.Errorf("it settles: %s is still there", w.Name)
		}
		for index := range root.Replicas {
			live := state.Replica(w.Name, index)
			isThis := func(b rules.Blocked) bool { return b.Workload == root.Name && b.Replica == index }
			if root.Type == events.Task || slices.ContainsFunc(blocked, isThis) {
				continue
			}
			if len(live) != 1 || dueToMove(state, w, live[0]) {
				return fmt.Errorf("it settles: %s/%d has %d placements, or is outdated or unmoved, and no reason",
					w.Name, index, len(live))
			}
		}
		// Every wait is for something that is itself stuck.
		waits := slices.ContainsFunc(blocked, func(b rules.Blocked) bool {
			return b.Workload == root.Name && !b.Obstacle.Lasts()
		})
		if waits && !slices.ContainsFunc(blocked, func(b rules.Blocked) bool { return b.Obstacle.Lasts() }) {
			return fmt.Errorf("it settles: %s waits for nothing: %+v", w.Name, blocked)
		}
	}
	return nil
}

func dueToMove(state *projections.State, w *projections.Workload, p *projections.Placement) bool {
	return p.Revision != w.Revision || w.AwaitsRestart(p) || rules.HostOf(state, p).Draining() || p.Queued != nil
}

func (w *world) tail(lines int) string {
	var out strings.Builder
	all := slices.Concat(w.commits...)
	for _, e := range all[max(len(all)-lines, 0):] {
		about := e.Data.About()
		// The simulation's IDs are a counter, padded with these characters.
		shortID := strings.TrimLeft(about.Placement, "0-78")
		fmt.Fprintf(&out, "%4d %s %s: %s: %s %s\n",
			e.Seq, e.Time.Format("04:05.0"), about.Name, e.Data.Summary(), about.Reason, shortID)
	}
	return out.String()
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			if w, err := play(seed); err != nil {
				t.Fatalf("%v\n%s", err, w.tail(*tail))
			}
		})
	}
}

func mustPlay(t *testing.T, seed uint64) *world {
	t.Helper()
	w, err := play(seed)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func (w *world) export() []byte { return append(bytes.Join(w.stored, []byte("\n")), '\n') }

func TestASeedAlwaysGivesTheSameLog(t *testing.T) {
	for seed := range uint64(3) {
		if !bytes.Equal(mustPlay(t, seed).export(), mustPlay(t, seed).export()) {
			t.Errorf("seed %d gave two logs", seed)
		}
	}
}

// The promises mean little unless the runs reach the hard cases.
func TestTheRunsReachEveryEventAndPurpose(t *testing.T) {
	// Some events come in only one run of dozens, and any change of behaviour moves them to other seeds.
	const mostSeeds = 200
	missing := []string{
		"void",
		"drain", "loss", "update", "move", "rebalance", "failure", "restart",
		"completed", "failed", "stopped", "withdrawn", "fenced", "unconfirmed",
	}
	for _, kind := range events.Types() {
		missing = append(missing, string(kind))
	}
	for seed := uint64(0); seed < mostSeeds && len(missing) > 0; seed++ {
		seen := reachedIn(mustPlay(t, seed))
		missing = slices.DeleteFunc(missing, func(name string) bool { return seen[name] })
	}
	if len(missing) > 0 {
		t.Errorf("no run reached %s", strings.Join(missing, ", "))
	}
}

// reachedIn returns the types, purposes and outcomes in a run's log, and "void" if a commit was voided.
func reachedIn(w *world) map[string]bool {
	seen := map[string]bool{}
	for _, e := range slices.Concat(w.commits...) {
		seen[string(e.Data.Type())] = true
		switch data := e.Data.(type) {
		case *events.PlacementAssigned:
			seen[string(data.Purpose)] = true
		case *events.PlacementEnded:
			seen[string(data.Outcome)] = true
		case *events.LogClaimed:
			seen["void"] = seen["void"] || data.Void != nil
		}
	}
	return seen
}
