package agent

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/muster-fleet/muster/services/internal/reconcile"
)

// A process runs under a small shell that outlives the agent and writes down its exit code.
// Both hold a lock on the job's lock file. So the lock, not a process ID that may have been
// reused, says whether the work is alive.
const (
	lockFile = "lock"
	pidFile  = "pid"
	exitFile = "exit"
	// lockFD is high, to stay out of the way of programs that are handed descriptors from 3 up.
	lockFD = 9
)

// keeperScript waits for a line, which the agent sends once the process ID is on disk; if the agent
// dies first, nothing runs. Arguments come through variables, so the shell never parses them and ps
// shows the command once. When the command ends, so does the rest of its process group.
const keeperScript = `read go || exit; trap : TERM; %[1]s` +
	`set --%[2]s; (unset%[3]s MUSTER_EXIT; exec "$@" </dev/null); echo $? >"$MUSTER_EXIT"; kill -s KILL 0`

// tether kills the group when the agent's end of the pipe closes.
const tether = `exec 8<&0; (trap '' TERM; read go <&8; kill -s KILL 0) 9>&- & exec 8<&-; `

type processes struct {
	tethered bool
	// children holds the keepers that this run of the agent started and must reap, by placement.
	children map[string]child
}

type child struct {
	pid  int
	pipe *os.File
}

func newProcesses(tethered bool) *processes {
	return &processes{tethered: tethered, children: map[string]child{}}
}

func (p *processes) start(j job, env []string) error {
	p.remove(j)
	// A process that left the group may still hold the old lock.
	for _, name := range []string{lockFile, pidFile, exitFile} {
		if err := os.Remove(j.path(name)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	lock, err := os.Create(j.path(lockFile))
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	output, err := openOutput(j)
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	cmd := p.keeper(j, env)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = output, output, append(make([]*os.File, lockFD-3), lock)
	return p.launch(j, cmd)
}

func (p *processes) keeper(j job, env []string) *exec.Cmd {
	var quoted, names, tie string
	env = append(env, "MUSTER_EXIT="+j.path(exitFile))
	for i, argument := range j.Template.Run.Command {
		name := "MUSTER_ARG_" + strconv.Itoa(i)
		env, quoted, names = append(env, name+"="+argument), quoted+` "$`+name+`"`, names+" "+name
	}
	if p.tethered {
		tie = tether
	}
	return &exec.Cmd{
		Path: "/bin/sh", Args: []string{"sh", "-c", fmt.Sprintf(keeperScript, tie, quoted, names), "muster-keeper"},
		Dir: j.workDir(), Env: env, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
}

func (p *processes) launch(j job, cmd *exec.Cmd) error {
	gate, pipe, err := os.Pipe()
	if err != nil {
		return err
	}
	cmd.Stdin = gate
	if err := errors.Join(cmd.Start(), gate.Close()); err != nil {
		return errors.Join(err, pipe.Close())
	}
	pid := cmd.Process.Pid
	p.children[j.Placement] = child{pid, pipe}
	// Nothing waits for it here: inspect reaps it, or init does if the agent goes first.
	err = errors.Join(cmd.Process.Release(), os.WriteFile(j.path(pidFile), []byte(strconv.Itoa(pid)), 0o600))
	if err == nil {
		_, err = pipe.WriteString("\n")
	}
	if err != nil || !p.tethered {
		_ = pipe.Close()
	}
	return err
}

func readNumber(path string) (int, bool) {
	content, _ := os.ReadFile(path)
	n, err := strconv.Atoi(strings.TrimSpace(string(content)))
	return n, err == nil
}

// group returns the work's process group, only while the work is alive.
func group(j job) (int, bool) {
	lock, err := os.Open(j.path(lockFile))
	if errors.Is(err, os.ErrNotExist) {
		return 0, false
	}
	if err == nil {
		free := syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil
		if _ = lock.Close(); free {
			return 0, false
		}
	}
	pid, known := readNumber(j.path(pidFile))
	return pid, known && pid > 1 && !errors.Is(syscall.Kill(-pid, 0), syscall.ESRCH)
}

func (p *processes) inspect(j job) reconcile.Process {
	p.reap(j, syscall.WNOHANG)
	if _, alive := group(j); alive {
		return reconcile.Process{Alive: true}
	}
	if code, seen := readNumber(j.path(exitFile)); seen {
		return reconcile.Process{ExitCode: &code}
	}
	return reconcile.Process{}
}

func (p *processes) reap(j job, options int) {
	c, ours := p.children[j.Placement]
	if !ours {
		return
	}
	if pid, err := syscall.Wait4(c.pid, nil, options, nil); pid == c.pid || errors.Is(err, syscall.ECHILD) {
		_ = c.pipe.Close()
		delete(p.children, j.Placement)
	}
}

func (*processes) signal(j job, kill bool) {
	signal := syscall.SIGTERM
	if kill {
		signal = syscall.SIGKILL
	}
	if pid, alive := group(j); alive {
		_ = syscall.Kill(-pid, signal) // It may just have ended.
	}
}

// remove reaps a keeper that has let go of its lock. Until then its process ID cannot be reused, so the kill is safe.
func (p *processes) remove(j job) {
	if c, ours := p.children[j.Placement]; ours {
		_ = syscall.Kill(-c.pid, syscall.SIGKILL)
		p.reap(j, 0)
	}
}

func (p *processes) close() {
	for _, c := range p.children {
		_ = c.pipe.Close()
	}
}
