package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/shirou/gopsutil/v4/process"
)

// rig holds the long-running muster processes of one test.
type rig struct {
	dir     string
	url     string
	env     []string
	running map[string]*exec.Cmd
	// program is the muster that the next command runs.
	program string
	// dnsPort is set once upWithDNS has run.
	dnsPort string
}

// noServer is where a rig without a server sends commands, so that none reaches the default port.
const noServer = "nats://127.0.0.1:1"

func newRig(dir string) *rig {
	return &rig{dir: dir, running: map[string]*exec.Cmd{}, program: "muster"}
}

func (r *rig) command(args ...string) *exec.Cmd {
	cmd := exec.Command(r.program, args...)
	cmd.Dir = r.dir
	cmd.Env = r.environment()
	return cmd
}

func (r *rig) environment() []string {
	own := []string{"NATS_URL=" + cmp.Or(r.url, noServer), "NATS_CREDS=", "NATS_CA=", "TMPDIR=" + r.dir}
	return slices.Concat(os.Environ(), own, r.env)
}

// write puts a file in the rig's folder.
func (r *rig) write(t testing.TB, name, content string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600))
}

// start runs muster in the background, with its output in NAME.log.
func (r *rig) start(name string, args ...string) error {
	return r.startCommand(name, r.command(args...))
}

// startCommand is start for a command of the test's choice, such as one that runs muster in a namespace.
func (r *rig) startCommand(name string, cmd *exec.Cmd) error {
	log, err := os.Create(filepath.Join(r.dir, name+".log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd.Dir = r.dir
	cmd.Env = r.environment()
	cmd.Stdout = log
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return err
	}
	r.running[name] = cmd
	return nil
}

func (r *rig) output(name string) string {
	content, _ := os.ReadFile(filepath.Join(r.dir, name+".log"))
	return string(content)
}

var banner = regexp.MustCompile(`listening on (nats://127.0.0.1:\d+)`)

// up starts muster up, on a free port at first and on that same port ever after.
func (r *rig) up(args ...string) error {
	port := "0"
	if r.url != "" {
		port = portOf(r.url)
	}
	if err := r.start("up", append([]string{"up", "--port", port, "--http-port", "0"}, args...)...); err != nil {
		return err
	}
	return eventually(func() error {
		match := banner.FindStringSubmatch(r.output("up"))
		if match == nil {
			return fmt.Errorf("muster up has said only %q", r.output("up"))
		}
		r.url = match[1]
		return nil
	})
}

// signal waits for the process too, unless the signal only pauses or resumes it.
func (r *rig) signal(name string, signal syscall.Signal) error {
	cmd := r.running[name]
	if err := cmd.Process.Signal(signal); err != nil || signal == syscall.SIGSTOP || signal == syscall.SIGCONT {
		return err
	}
	delete(r.running, name)
	if err := cmd.Wait(); signal != syscall.SIGKILL && err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, r.output(name))
	}
	return nil
}

// work returns the processes that this rig's agents started, and whose command line holds the marker.
func (r *rig) work(marker string) (found []*process.Process) {
	dir, _ := filepath.EvalSymlinks(r.dir)
	namesThisRig := func(variable string) bool {
		return strings.HasPrefix(variable, "MUSTER_FOLDER="+dir+"/") ||
			strings.HasPrefix(variable, "MUSTER_EXIT="+dir+"/")
	}
	all, _ := process.Processes()
	for _, p := range all {
		env, _ := p.Environ()
		if !slices.ContainsFunc(env, namesThisRig) {
			continue
		}
		if line, _ := p.Cmdline(); line != "" && strings.Contains(line, marker) {
			found = append(found, p)
		}
	}
	return found
}

// awaitWork waits until exactly so many processes of the work hold the marker.
func (r *rig) awaitWork(t testing.TB, marker string, count int) {
	t.Helper()
	must(t, eventually(func() error {
		found := r.work(marker)
		return errorIf(len(found) != count, "want %d processes with %q, and there are %v", count, marker, found)
	}))
}

func (r *rig) close() {
	for name := range r.running {
		_ = r.signal(name, syscall.SIGKILL)
	}
	_ = eventually(func() error {
		left := r.work("")
		for _, p := range left {
			_ = p.Kill()
		}
		return errorIf(len(left) > 0, "work is left")
	})
}

func testRig(t testing.TB) *rig {
	r := newRig(t.TempDir())
	t.Cleanup(r.close)
	t.Cleanup(func() { r.explainFailure(t) })
	return r
}

// explainFailure shows what the background processes of a failed test said last, since one may have ended by itself.
// It adds the latest events, which say why work ended or moved.
func (r *rig) explainFailure(t testing.TB) {
	if !t.Failed() {
		return
	}
	const shownBytes = 3000
	end := func(text string) string { return text[max(len(text)-shownBytes, 0):] }
	for name := range r.running {
		t.Logf("%s.log ends with:\n%s", name, end(r.output(name)))
	}
	if r.running["up"] != nil {
		history, _ := r.run("events")
		t.Logf("the events end with:\n%s", end(history))
	}
}

// run returns what muster printed on both streams, and its exit code.
func (r *rig) run(args ...string) (string, int) {
	cmd := r.command(args...)
	output, _ := cmd.CombinedOutput()
	return string(output), cmd.ProcessState.ExitCode()
}

// ok returns the standard output of a run that must succeed.
func (r *rig) ok(t testing.TB, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := r.command(args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("muster %s: %v\n%s%s", strings.Join(args, " "), err, output, &stderr)
	}
	return string(output)
}

// fails returns the output of a run that must end with the exit code, and say the text.
func (r *rig) fails(t testing.TB, code int, text string, args ...string) string {
	t.Helper()
	output, got := r.run(args...)
	if got != code || !strings.Contains(output, text) {
		t.Fatalf("muster %s: exit code %d, want %d and %q:\n%s", strings.Join(args, " "), got, code, text, output)
	}
	return output
}

// says runs muster again and again, until its output holds the text.
func (r *rig) says(t testing.TB, text string, args ...string) {
	t.Helper()
	must(t, eventually(func() error {
		output, _ := r.run(args...)
		return errorIf(!strings.Contains(output, text), "muster %v does not say %.200q:\n%s", args, text, output)
	}))
}

// logged waits until NAME.log matches.
func (r *rig) logged(name, pattern string) error {
	return eventually(func() error {
		return errorIf(!matches(pattern, r.output(name)), "%s.log:\n%.4000s", name, r.output(name))
	})
}

// agent starts an agent in the folder NAME, and waits until it serves. By default it runs processes, with no cgroup.
func (r *rig) agent(name string, flags ...string) error {
	if !slices.Contains(flags, "--driver") {
		flags = append(flags, "--driver", "process", "--cgroup", "")
	}
	if err := r.startAgent(name, flags...); err != nil {
		return err
	}
	if err := r.logged(name, "INF (serving|connected)"); err != nil {
		return err
	}
	return eventually(func() error {
		output, _ := r.run("events", "--host", name,
			"--type", "agent.connected", "--type", "host.reserved", "--type", "host.released")
		history := lines(output)
		servesItsNode := strings.Contains(history[len(history)-1], "connected for")
		hasNoNode := strings.Contains(r.output(name), "is free")
		return errorIf(!servesItsNode && !hasNoNode, "%s has not taken up its node", name)
	})
}

// startAgent starts an agent in the folder NAME, and does not wait for it.
func (r *rig) startAgent(name string, flags ...string) error {
	return r.start(name, append([]string{"agent", "--name", name, "--data", name}, flags...)...)
}

func (r *rig) connect(t testing.TB) *nats.Conn {
	t.Helper()
	nc, err := nats.Connect(r.url, nats.MaxReconnects(-1), nats.ReconnectWait(pollPeriod/2))
	must(t, err)
	t.Cleanup(nc.Close)
	return nc
}
