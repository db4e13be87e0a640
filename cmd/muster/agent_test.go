//go:build long

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
)

func TestWorkIsFoundWithoutItsFolder(t *testing.T) {
	t.Parallel()
	service := buildService(t)
	for name, setup := range driverSetups {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := testRig(t)
			d := setup(t, r, service)
			must(t, r.up("--no-agent", "--heartbeat-timeout", "3s"))
			must(t, r.agent("a", d.flags...))
			ports := map[string]api.Quantity{"http": "auto"}
			check := &api.Health{HTTP: &events.HTTPCheck{Port: "http", Path: "/"}}
			r.apply(t, api.Workload{Name: "db", Singleton: true, Ports: ports, Health: check, Run: d.run("serve")})
			r.apply(t, api.Workload{Name: "old", Ports: ports, Health: check, Run: d.run("serve")})
			db := r.placement(t, "db/0", isHealthy)
			old := r.placement(t, "old/0", isHealthy)
			identity, err := get(db.Address, db.Ports, "/")
			must(t, err)

			must(t, r.signal("a", syscall.SIGKILL))
			must(t, os.RemoveAll(filepath.Dir(r.folderOf(db))))
			r.ok(t, "delete", "workload", "old")
			must(t, r.agent("a", d.flags...))
			must(t, r.logged("a", "placement.json was missing, but db/0 still runs"))
			must(t, eventually(func() error {
				_, err := get(old.Address, old.Ports, "/")
				return errorIf(err == nil, "work that is no longer wanted runs on")
			}))
			now, err := get(db.Address, db.Ports, "/")
			must(t, errorIf(now != identity, "it was %q, and is %q: %v", identity, now, err))
			// Work that has ended has no process by which to find it, so the agent must clear it away first.
			must(t, eventually(func() error {
				left := d.left()
				return errorIf(strings.Contains(left, old.ID), "left: %s", left)
			}))

			t.Log("When its node has ended meanwhile, no assignment names it, and it is still stopped.")
			must(t, r.signal("a", syscall.SIGKILL))
			must(t, os.RemoveAll(filepath.Dir(r.folderOf(db))))
			r.ok(t, "release", "a", "--force")
			must(t, r.agent("a", d.flags...))
			d.awaitNothingLeft(t)
		})
	}
}

func TestATaskOutlivesTheLossOfItsFiles(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"placement.json", "pid", "."} {
		t.Run(lost, func(t *testing.T) {
			t.Parallel()
			r := oneAgent(t)
			finish := filepath.Join(r.dir, "finish")
			run := shell(`until test -e "` + finish + `"; do sleep 0.05; done; exit 7`)
			r.apply(t, api.Workload{Name: "job", Type: events.Task, Run: run})
			p := r.placement(t, "job", isRunning)
			must(t, r.signal("a", syscall.SIGKILL))
			must(t, os.RemoveAll(filepath.Join(r.folderOf(p), lost)))
			must(t, r.agent("a"))
			r.apply(t, api.Workload{Name: "later", Type: events.Task, Run: shell("true")})
			r.ok(t, "wait", "running", "later")
			must(t, os.WriteFile(finish, nil, 0o600))
			r.endsAs(t, "job", "it exited with code 7")
		})
	}
}

func TestAnAgentWithoutItsIdentityStopsNothing(t *testing.T) {
	t.Parallel()
	r := oneAgent(t)
	r.apply(t, api.Workload{Name: "web", Run: command("sleep", "4323")})
	r.placement(t, "web/0", isRunning)
	pid := r.work("sleep 4323")[0].Pid
	must(t, r.signal("a", syscall.SIGKILL))
	path := filepath.Join(r.dir, "a", "agent.json")
	must(t, os.Remove(path))
	output := r.fails(t, exitError, "agent.json is missing", "agent", "--name", "a", "--data", "a")

	t.Log("Its advice brings it back.")
	var connected struct{ Data struct{ Folder string } }
	history := r.ok(t, "events", "--host", "a", "--type", "agent.connected", "-o", "json")
	must(t, json.NewDecoder(strings.NewReader(history)).Decode(&connected))
	form := output[strings.Index(output, "{") : strings.Index(output, "}")+1]
	must(t, os.WriteFile(path, []byte(strings.Replace(form, "ID", connected.Data.Folder, 1)), 0o600))
	must(t, r.agent("a"))
	work := r.work("sleep 4323")
	must(t, errorIf(len(work) != 1 || work[0].Pid != pid, "process %d became %v", pid, work))
}

func TestATakenAutomaticPortIsChanged(t *testing.T) {
	t.Parallel()
	r := oneAgent(t)
	must(t, r.signal("a", syscall.SIGSTOP))
	r.apply(t, api.Workload{Name: "web", Ports: map[string]api.Quantity{"http": "auto"}, Run: shell("sleep 1000")})
	first := r.placement(t, "web/0", func(p api.PlacementView) bool { return p.State == "assigned" })
	listen(t, first.Ports["http"])
	must(t, r.signal("a", syscall.SIGCONT))
	second := r.placement(t, "web/0", isRunning)
	must(t, errorIf(second.Ports["http"] == first.Ports["http"], "it runs on the taken port: %+v", second))
}

func TestAReadOnlyFolderIsATrouble(t *testing.T) {
	t.Parallel()
	needs(t, "nsenter")
	skipUnless(t, succeeds("unshare", "-m", "true"), "it takes root on Linux to mount a folder")
	r := testRig(t)
	must(t, r.up("--no-agent"))
	// The folder is a mount that only the agent sees.
	const script = `mkdir a; mount --bind a a; exec muster agent --name a --data a --driver process --cgroup ''`
	agent := exec.Command("unshare", "-m", "sh", "-ec", script)
	must(t, r.startCommand("a", agent))
	must(t, r.logged("a", "serving"))
	remount := func(mode string) {
		must(t, eventually(func() error {
			dir := filepath.Join(r.dir, "a")
			return exec.Command("nsenter", "-m", "-t", fmt.Sprint(agent.Process.Pid), "mount", "-o", mode, dir).Run()
		}))
	}

	remount("remount,bind,ro")
	r.apply(t, api.Workload{Name: "web", Run: shell("sleep 1000")})
	must(t, r.logged("a", "WRN cannot start new work: the data folder .* cannot be written: read-only file system"))
	r.says(t, "read-only file system", "why", "web")
	started := r.ok(t, "events", "--type", "placement.started")
	must(t, errorIf(started != "", "the log says %s", started))

	t.Log("The host gets no new work meanwhile.")
	r.says(t, "troubled", "get", "hosts")
	r.apply(t, api.Workload{Name: "later", Run: shell("sleep 1000")})
	r.says(t, "read-only file system", "why", "later")
	assigned := r.ok(t, "events", "--workload", "later", "--type", "placement.assigned")
	must(t, errorIf(assigned != "", "the log says %s", assigned))

	remount("remount,bind,rw")
	r.ok(t, "wait", "running", "web", "later")
}

func TestASystemdThatHangsHoldsUpNoProcess(t *testing.T) {
	t.Parallel()
	manager := startSystemd(t)
	r := testRig(t)
	must(t, r.up("--no-agent"))
	flags := append(manager.flags(), "--driver", "process", "--cgroup", "")
	must(t, r.agent("a", flags...))
	r.apply(t, api.Workload{Name: "web", Run: &api.Run{Unit: "[Service]\nExecStart=/bin/sleep 1000"}})
	p := r.placement(t, "web/0", isRunning)
	must(t, manager.process.Process.Signal(syscall.SIGSTOP))
	runTask := func(name string) {
		r.apply(t, api.Workload{Name: name, Type: events.Task, Run: shell("true")})
		r.endsAs(t, name, "")
	}
	runTask("first")
	before, _, _ := strings.Cut(r.output("a"), "starting first")
	must(t, errorIf(strings.Contains(before, "did not answer"), "the task waited for systemd:\n%s", r.output("a")))

	t.Log("An agent that starts meanwhile reports the trouble, and runs processes too.")
	must(t, r.signal("a", syscall.SIGKILL))
	must(t, r.startAgent("a", flags...))
	must(t, r.logged("a", "WRN cannot start new systemd work: systemd is away"))
	runTask("second")
	must(t, manager.process.Process.Signal(syscall.SIGCONT))
	after := r.placement(t, "web/0", isRunning)
	must(t, errorIf(after.ID != p.ID || after.Restarts > 0, "the unit is now %+v", after))
}

func TestAnAgentTakesUpReplacedCredentials(t *testing.T) {
	t.Parallel()
	s := newSecured(t, "server1")
	s.launchAll()
	s.issue("web1", "agent", "--out", "renewed.creds")
	s.issue("web1", "agent", "--for", "3s")
	must(t, s.startAgent("web1", "--creds", "web1.creds", "--driver", "process", "--cgroup", ""))
	// On a slow machine the first file may expire before it is used.
	must(t, s.logged("web1", "serving|does not let this user in"))
	must(t, os.Rename(filepath.Join(s.dir, "renewed.creds"), filepath.Join(s.dir, "web1.creds")))
	must(t, s.logged("web1", "connecting with the new credentials"))
	s.apply(t, api.Workload{Name: "web", Run: shell("echo hello; exec sleep 1000")})
	s.ok(t, "wait", "running", "web")
	s.printed(t, "web/0", "hello")
}
