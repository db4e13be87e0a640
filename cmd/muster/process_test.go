package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/client"
)

func (r *rig) connect(t testing.TB) *nats.Conn {
	t.Helper()
	nc, err := nats.Connect(r.url, nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond))
	must(t, err)
	t.Cleanup(nc.Close)
	return nc
}

func TestTheDemoRunsRealProcessesAndLeavesNone(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			r := testRig(t)
			must(t, r.up("--demo"))
			must(t, r.logged("up", "why web/0"))
			if hosts := strings.Fields(r.ok(t, "get", "hosts", "-o", "name")); len(hosts) != 6 || len(r.work("demo-web")) < 3 {
				t.Errorf("hosts %v run %d web processes", hosts, len(r.work("demo-web")))
			}
			for _, line := range lines(strings.NewReader(r.output("up"))) {
				if _, advice, ok := strings.Cut(line, " --server "); ok {
					r.ok(t, strings.Fields("--server "+strings.Replace(advice, "'new disks'", "disks", 1))...)
				}
			}
			must(t, r.signal("up", signal))
			if left, _ := filepath.Glob(filepath.Join(r.dir, "muster-demo-*")); signal == syscall.SIGINT && len(left)+len(r.work("")) > 0 {
				t.Errorf("left behind: %v and %v", left, r.work(""))
			}
			must(t, eventually(func() error { return errorIf(len(r.work("")) > 0, "work outlives the demo") }))
		})
	}
}

func TestUpStopsItsWorkAndBringsItBack(t *testing.T) {
	t.Parallel()
	r := testRig(t)
	must(t, r.up())
	must(t, os.WriteFile(filepath.Join(r.dir, "web.yaml"), []byte(`{kind: Workload, name: web, run: {command: [sleep, 4321]}}`), 0o600))
	r.ok(t, "apply", "-f", "web.yaml")
	r.ok(t, "wait", "running", "web")
	before := r.ok(t, "get", "placements", "-o", "json")
	if must(t, r.signal("up", syscall.SIGINT)); len(r.work("")) > 0 {
		t.Error("its work outlived it")
	}
	must(t, r.up())
	must(t, eventually(func() error { return errorIf(len(r.work("sleep 4321")) != 1, "the service is not back") }))
	if after := r.ok(t, "get", "placements", "-o", "json"); after != before {
		t.Errorf("placements were %s, and are %s", before, after)
	}
}

func TestAPortInUseIsNamed(t *testing.T) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = listener.Close() }()
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	if output, code := testRig(t).run("up", "--port", port); code != 1 || !strings.Contains(output, "cannot listen on port "+port) {
		t.Errorf("exit code %d: %s", code, output)
	}
}

func TestEveryAcknowledgedCommandSurvivesKill9Once(t *testing.T) {
	t.Parallel()
	r := testRig(t)
	must(t, r.up("--no-agent"))
	r.ok(t, "register", "web1", "--agentless")
	nc := r.connect(t)
	ctx, stop := context.WithCancel(t.Context())
	var mu sync.Mutex
	var senders sync.WaitGroup
	acknowledged := map[string]uint64{}
	count := func() int { mu.Lock(); defer mu.Unlock(); return len(acknowledged) }
	for sender := range 8 {
		senders.Go(func() {
			for n := 0; ctx.Err() == nil && n < 100_000; n++ {
				id := fmt.Sprintf("%d-%d", sender, n)
				body := fmt.Sprintf(`{"id":%q,"hosts":["web1"],"set":{"s%d":"%d"},"overwrite":true}`, id, sender, n)
				// The same ID goes again until it is answered, as a careful client's would.
				for ctx.Err() == nil {
					var reply api.Reply
					if msg, err := nc.Request("muster.cmd.host.label", []byte(body), 300*time.Millisecond); err == nil && json.Unmarshal(msg.Data, &reply) == nil && reply.OK {
						mu.Lock()
						acknowledged[id] = reply.Seq
						mu.Unlock()
						break
					}
					time.Sleep(5 * time.Millisecond)
				}
			}
		})
	}
	defer senders.Wait()
	defer stop()
	for kills := 0; ; kills++ {
		goal := count() + 150
		must(t, eventually(func() error { return errorIf(count() < goal, "commands have stopped") }))
		if kills == 4 {
			break
		}
		must(t, r.signal("up", syscall.SIGKILL))
		must(t, r.up("--no-agent"))
	}
	stop()
	senders.Wait()
	written := map[string]int{}
	must(t, client.New(nc).Replay(t.Context(), func(e events.Event) error {
		seq, acked := acknowledged[e.CommandID]
		written[e.CommandID]++
		return errorIf(acked && seq != e.CommitEnd || e.CommandID != "" && e.Command == "host.label" && written[e.CommandID] > 1,
			"%s was acknowledged at %d, and is (again) at %d", e.CommandID, seq, e.CommitEnd)
	}))
	for id := range acknowledged {
		must(t, errorIf(written[id] != 1, "%s is in the log %d times", id, written[id]))
	}
	r.ok(t, "log", "verify")
}

func TestAFlippedBitInTheStreamIsReported(t *testing.T) {
	for _, victim := range []string{"needle-2", "needle-4"} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			r := testRig(t)
			must(t, r.up("--no-agent"))
			r.ok(t, "register", "web1", "--agentless")
			for n := range 5 {
				r.ok(t, "freeze", "web1", "--holder", "h"+strconv.Itoa(n), "-m", "needle-"+strconv.Itoa(n))
			}
			must(t, r.signal("up", syscall.SIGINT))
			flipped := 0
			must(t, filepath.WalkDir(r.dir, func(path string, _ fs.DirEntry, err error) error {
				content, _ := os.ReadFile(path)
				if at := bytes.Index(content, []byte(victim)); at >= 0 && strings.HasSuffix(path, ".blk") {
					content[at] ^= 1
					flipped++
					return os.WriteFile(path, content, 0o600)
				}
				return err
			}))
			must(t, errorIf(flipped != 1, "flipped %d bits", flipped))
			wanted := "damaged at sequence " + map[string]string{"needle-2": "6", "needle-4": "8"}[victim]
			for _, args := range [][]string{
				{"log", "verify", "--data", "muster-data"}, {"log", "export", "--data", "muster-data"}, {"up", "--no-agent", "--port", "0"},
			} {
				cmd := r.command(args...)
				timer := time.AfterFunc(30*time.Second, func() { _ = cmd.Process.Kill() })
				output, _ := cmd.CombinedOutput()
				if timer.Stop(); cmd.ProcessState.ExitCode() != 5 || !strings.Contains(string(output), wanted) {
					t.Errorf("%v: exit code %d: %.2000s", args, cmd.ProcessState.ExitCode(), output[max(len(output)-600, 0):])
				}
			}
		})
	}
}

func TestLargeJobsGoInPartsAndAWideSelectorIsRefused(t *testing.T) {
	t.Parallel()
	r := testRig(t)
	must(t, r.up("--no-agent"))
	var file strings.Builder
	for n := range 3000 {
		fmt.Fprintf(&file, "---\n{kind: Host, name: h%d, agentless: true}\n", n)
	}
	must(t, os.WriteFile(filepath.Join(r.dir, "hosts.yaml"), []byte(file.String()), 0o600))
	r.ok(t, "apply", "-f", "hosts.yaml")
	if output, code := r.run("decommission", "-l", "!typo"); code != 3 || !strings.Contains(output, "would touch 3000 hosts") {
		t.Errorf("exit code %d: %s", code, output)
	}
	if holds := r.ok(t, "get", "holds", "-o", "name"); holds != "" {
		t.Errorf("a refused command held %s", holds)
	}
	r.ok(t, "freeze", "--all", "--max-hosts", "3000", "--id", "all")
	if frozen := strings.Count(r.ok(t, "get", "hosts"), " frozen "); frozen != 3000 {
		t.Errorf("%d hosts are frozen", frozen)
	}
}

func TestTheStockNATSCLIDrivesIt(t *testing.T) {
	needs(t, "nats")
	t.Parallel()
	r := testRig(t)
	must(t, r.up("--no-agent"))
	r.ok(t, "register", "web1", "--agentless")
	r.ok(t, "events", "--durable", "books")
	stock := func(args ...string) *exec.Cmd {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		t.Cleanup(cancel)
		cmd := exec.CommandContext(ctx, "nats", append([]string{"--no-context", "--server", r.url}, args...)...)
		cmd.Env = append(os.Environ(), "HOME="+r.dir)
		return cmd
	}
	expect := func(wanted string, args ...string) {
		t.Helper()
		if output, err := stock(args...).CombinedOutput(); err != nil || !strings.Contains(string(output), wanted) {
			t.Errorf("nats %v: %v: %s", args, err, output)
		}
	}
	expect(`{"ok":true,"seq":4`, "request", "muster.cmd.host.freeze", `{"hosts":["web1"],"reason":"bad DIMM"}`)
	expect("Published", "pub", "muster.cmd.host.freeze", `{"hosts":["web1"],"holder":"bare"}`)
	expect(`"holder":"bare"`, "sub", "muster.events.>", "--all", "--terminate-at-end")
	expect("bad DIMM", "consumer", "next", events.Stream, "audit-books")
	for _, service := range []string{"muster-controller", "muster-scheduler", "muster-query"} {
		expect(service, "micro", "ls")
	}
	// The stock CLI and muster share the auditor's place.
	must(t, eventually(func() error {
		rest := r.ok(t, "events", "--durable", "books")
		return errorIf(!strings.Contains(rest, "held by bare"), "the auditor got %q", rest)
	}))
}
