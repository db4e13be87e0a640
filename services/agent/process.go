package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/muster-fleet/muster/services/internal/reconcile"
)

// A process runs under a small shell that outlives the agent and writes down its exit code.
// Both hold a lock on the job's lock file. So the lock, not a process ID that may have been
// reused, says whether the work is alive.
const (
	lockFile = "lock"
	pidFile  = "pid"
	exitFile = "exit"
	// The descriptors are high, to stay out of the way of programs that are handed theirs from 3 up.
	exitFD, lockFD = 7, 9
)

// keeperScript waits for a line, which the agent sends once the process ID is on disk; if the agent
// dies first, nothing runs. Arguments come through variables, so the shell never parses them and ps
// shows the command once. When the command ends, so does the rest of its process group,
// unless that was asked to stop and so has its own time to.
const keeperScript = `read go || exit; asked=; trap asked=1 TERM; trap : HUP INT QUIT USR1 USR2; %[1]s` +
	`set --%[2]s; (unset%[3]s; exec "$@" </dev/null 7>&-); echo $? >&7; [ "$asked" ] || kill -s KILL 0`

// tether kills the group when the agent's end of the pipe closes.
const tether = `exec 8<&0; (trap '' TERM; read go <&8; kill -s KILL 0) 9>&- & exec 8<&-; `

type processes struct {
	tethered bool
	cgroups  cgroups
	// children holds the keepers that this run of the agent started and must reap, by placement.
	children map[string]child
}

type child struct {
	pid  int
	pipe *os.File
}

func newProcesses(config Config) *processes {
	return &processes{tethered: config.Tethered, cgroups: openCgroups(config), children: map[string]child{}}
}

func (*processes) ready() error { return nil }

func (*processes) check(ctx context.Context, j job) error { return runCheck(ctx, j) }

func (p *processes) start(j job, env []string) error {
	p.remove(j)
	// A process that left the group may still hold the old lock.
	for _, name := range []string{lockFile, pidFile, exitFile} {
		if err := os.Remove(j.path(name)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	lock, badLock := os.OpenFile(j.path(lockFile), os.O_CREATE, 0o600)
	exit, badExit := os.OpenFile(j.path(exitFile), os.O_CREATE|os.O_WRONLY, 0o600)
	output, badOutput := openOutput(j)
	defer func() { _, _, _ = lock.Close(), exit.Close(), output.Close() }()
	account, badUser := credential(j)
	if err := errors.Join(badLock, badExit, badOutput, badUser); err != nil {
		return err
	}
	if account != nil {
		if err := os.Chown(j.workDir(), int(account.Uid), int(account.Gid)); err != nil {
			return fmt.Errorf("only an agent that is root can run work as %s: %w", j.Template.Run.User, errors.Unwrap(err))
		}
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	cmd := p.keeper(j, env)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Credential, cmd.ExtraFiles = output, output, account, make([]*os.File, lockFD-2)
	cmd.ExtraFiles[exitFD-3], cmd.ExtraFiles[lockFD-3] = exit, lock
	return p.launch(j, cmd)
}

// credential returns the account of run.user, or nil for the agent's own.
func credential(j job) (*syscall.Credential, error) {
	name := j.Template.Run.User
	if name == "" {
		return nil, nil
	}
	account, err := user.Lookup(name)
	if _, notNumber := strconv.Atoi(name); notNumber == nil {
		account, err = user.LookupId(name)
	}
	if err != nil || account.Uid == strconv.Itoa(os.Getuid()) {
		return nil, err
	}
	groups, _ := account.GroupIds() // Without them it has only its own group.
	var ids []uint32
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, err
		}
		ids = append(ids, uint32(id))
	}
	return &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}, nil
}

func (p *processes) keeper(j job, env []string) *exec.Cmd {
	var quoted, names, tie string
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
	err = errors.Join(cmd.Process.Release(), os.WriteFile(j.path(pidFile), []byte(strconv.Itoa(pid)), 0o600), p.cgroups.enter(j, pid))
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
	if _, alive := group(j); alive || p.cgroups.sweep(j) || sweepMarked(j) {
		return reconcile.Process{Alive: true}
	}
	if code, seen := readNumber(j.path(exitFile)); seen {
		return reconcile.Process{ExitCode: &code}
	}
	return reconcile.Process{}
}

// sweepMarked kills the processes that have inherited the job's mark, and reports whether there were any.
// Without a cgroup, this is what finds those that left the group or closed the lock.
func sweepMarked(j job) (found bool) {
	all, _ := process.Processes()
	for _, p := range all {
		if env, _ := p.Environ(); slices.Contains(env, markVariable+"="+j.dir) {
			found = p.Kill() == nil || found
		}
	}
	return found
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
	p.cgroups.remove(j)
}

func (p *processes) close() {
	for _, c := range p.children {
		_ = c.pipe.Close()
	}
}
