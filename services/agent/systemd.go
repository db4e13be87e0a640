package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"github.com/muster-fleet/muster/services/internal/reconcile"
)

const environmentFile = "environment"

var mixedKill = regexp.MustCompile(`(?m)^\s*KillMode\s*=\s*mixed\s*$`)

// units runs unit files. Each placement is a unit of its own, muster-ID.service, so the agent touches no other.
type units struct {
	ctx    context.Context
	socket string
	conn   *systemd.Conn
	seen   sightings
}

func newUnits(ctx context.Context, config Config) *units {
	runtime := "/run"
	if os.Getuid() != 0 {
		runtime = cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), "/run/user/"+strconv.Itoa(os.Getuid()))
	}
	return &units{ctx: ctx, socket: cmp.Or(config.SystemdSocket, filepath.Join(runtime, "systemd/private")), seen: sightings{}}
}

func unitOf(j job) string { return j.name() + ".service" }

// call connects if need be, since systemd drops its connections when it is upgraded.
func (u *units) call(do func(context.Context, *systemd.Conn) error) (err error) {
	if u.conn == nil || !u.conn.Connected() {
		u.close()
		if u.conn, err = systemd.NewConnection(u.dial); err != nil {
			return fmt.Errorf("connect to systemd: %w", err)
		}
	}
	ctx, cancel := context.WithTimeout(u.ctx, callTimeout)
	defer cancel()
	return do(ctx, u.conn)
}

// dial speaks D-Bus to systemd directly, which needs no bus daemon.
func (u *units) dial() (*dbus.Conn, error) {
	conn, err := dbus.Dial("unix:path=" + dbus.EscapeBusAddressValue(u.socket))
	if err != nil {
		return nil, err
	}
	if err := conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Getuid()))}); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func (u *units) ready() error {
	return u.call(func(context.Context, *systemd.Conn) error { return nil })
}

func (*units) check(ctx context.Context, j job) error { return runCheck(ctx, j) }

func (u *units) start(j job, env []string) error {
	var variables strings.Builder
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	for _, variable := range append(env, "MUSTER_EXIT="+j.path(exitFile)) {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(&variables, "%s=\"%s\"\n", name, quote.Replace(value))
	}
	output, err := openOutput(j)
	if err := errors.Join(err, output.Close(), os.WriteFile(j.path(exitFile), nil, 0o600),
		os.WriteFile(j.path(environmentFile), []byte(variables.String()), 0o600), os.WriteFile(j.path(unitOf(j)), []byte(unitText(j)), 0o644)); err != nil {
		return err
	}
	return u.call(func(ctx context.Context, conn *systemd.Conn) error {
		if _, err := conn.LinkUnitFilesContext(ctx, []string{j.path(unitOf(j))}, true, true); err != nil {
			return err
		}
		// systemd loads a unit that it has not seen when asked to start it, so no reload is needed.
		_, err := conn.StartUnitContext(ctx, unitOf(j), "replace", nil)
		return err
	})
}

// unitText puts the workload's unit between defaults that it may override, and settings that the agent relies on.
func unitText(j job) string {
	// The unit runs under another name, so the specifiers of its own are filled in here.
	stem := strings.TrimSuffix(j.Workload, ".service")
	prefix, instance, _ := strings.Cut(stem, "@")
	own := strings.NewReplacer("%%", "%%", "%n", j.Workload, "%N", stem, "%p", prefix, "%i", instance).Replace(j.Template.Run.Unit)
	literal := strings.NewReplacer("%", "%%").Replace
	text := fmt.Sprintf("[Service]\nWorkingDirectory=%s\nStandardOutput=append:%s\nStandardError=inherit\n",
		literal(j.workDir()), literal(j.path(outputFile)))
	if cpu := j.Template.Resources.CPUMillis; cpu > 0 {
		text += fmt.Sprintf("CPUQuota=%d%%\n", max(cpu/10, 1))
	}
	if memory := j.Template.Resources.MemoryBytes; memory > 0 {
		text += fmt.Sprintf("MemoryMax=%d\n", memory)
	}
	// A stop must leave nothing behind, and a task must end.
	if own += "\n\n[Service]\n"; !mixedKill.MatchString(own) {
		own += "KillMode=control-group\n"
	}
	if j.Task {
		own += "RemainAfterExit=no\n"
	}
	// systemd forgets the exit code of a unit that ended well, so the unit writes it down.
	return text + own + "[Unit]\nStartLimitIntervalSec=0\n[Service]\nRestart=no\nEnvironmentFile=" + literal(j.path(environmentFile)) + "\n" +
		`ExecStopPost=-+/bin/sh -c 'echo "$${EXIT_STATUS:-$$SERVICE_RESULT}" >"$$MUSTER_EXIT"'` + "\n"
}

func (u *units) inspect(j job) reconcile.Process { return u.seen.inspect(j, u.ask) }

func (u *units) ask(j job) reconcile.Process {
	var status systemd.UnitStatus
	err := u.call(func(ctx context.Context, conn *systemd.Conn) error {
		found, err := conn.ListUnitsByNamesContext(ctx, []string{unitOf(j)})
		if len(found) > 0 {
			status = found[0]
		}
		return err
	})
	switch idle := status.ActiveState == "inactive" || status.ActiveState == "failed" || status.ActiveState == ""; {
	case err != nil || !idle || status.JobId != 0:
		// A oneshot does all its work while it is activating.
		starting := status.JobType == "start" && (!j.Task || status.SubState != "start")
		return reconcile.Process{Alive: true, Starting: starting}
	case status.LoadState == "bad-setting" || status.LoadState == "error":
		return reconcile.Process{Failure: "systemd cannot load the unit"}
	}
	if code, seen := readNumber(j.path(exitFile)); seen {
		return reconcile.Process{ExitCode: &code}
	}
	written, _ := os.ReadFile(j.path(exitFile))
	result := strings.TrimSpace(string(written))
	if signal := unix.SignalNum("SIG" + result); signal != 0 {
		return reconcile.Process{ExitCode: new(128 + int(signal))}
	}
	if result != "" {
		return reconcile.Process{Failure: "the unit's result is " + result}
	}
	return reconcile.Process{}
}

func (u *units) signal(j job, kill bool) {
	// A failure shows as work that is still alive, which is then killed again and again.
	_ = u.call(func(ctx context.Context, conn *systemd.Conn) error {
		_, err := conn.StopUnitContext(ctx, unitOf(j), "replace", nil)
		if kill {
			err = conn.KillUnitWithTarget(ctx, unitOf(j), systemd.All, int32(syscall.SIGKILL))
		}
		return err
	})
}

func (u *units) remove(j job) {
	_ = u.call(func(ctx context.Context, conn *systemd.Conn) error {
		_, err := conn.DisableUnitFilesContext(ctx, []string{unitOf(j)}, true)
		return errors.Join(err, conn.ResetFailedUnitContext(ctx, unitOf(j)))
	})
	_ = os.Remove(j.path(environmentFile)) // It may hold secrets.
}

func (u *units) close() {
	if u.conn != nil {
		u.conn.Close()
	}
}
