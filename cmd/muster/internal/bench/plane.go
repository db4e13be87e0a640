package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/broker"
	"github.com/muster-fleet/muster/services/client"
)

// plane is one or three servers, with credentials and without TLS, each a process of its own.
type plane struct {
	Config
	ctx         context.Context
	name, dir   string
	ports       []string
	running     []*exec.Cmd
	starts      int
	credentials nats.Option
	conns       []*nats.Conn
	client      *client.Client
	// freezes counts those that were sent.
	freezes atomic.Uint64
}

// patience only ends a run that would hang.
const patience = 15 * time.Minute

func withPlane(ctx context.Context, config Config, name string, measure func(*plane) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p := &plane{Config: config, ctx: ctx, name: name}
	if p.dir, err = os.MkdirTemp(config.Dir, "muster-bench-"); err != nil {
		return err
	}
	defer func() {
		for _, nc := range p.conns {
			nc.Close()
		}
		if p.stop(syscall.SIGTERM); err != nil && ctx.Err() == nil {
			said, _ := os.ReadFile(filepath.Join(p.dir, "output"))
			err = fmt.Errorf("%w\nthe servers said:\n%s", err, said[max(len(said)-2000, 0):])
		}
		err = errors.Join(err, os.RemoveAll(p.dir))
	}()
	if err := p.prepare(); err != nil {
		return err
	}
	if err := p.start(); err != nil {
		return err
	}
	return measure(p)
}

func serverName(i int) string { return "server" + strconv.Itoa(i+1) }

func (p *plane) prepare() error {
	for range 2 * p.Servers {
		listener, err := new(net.ListenConfig).Listen(p.ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer func() { _ = listener.Close() }()
		p.ports = append(p.ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	if _, err := broker.InitKeys(filepath.Join(p.dir, "keys")); err != nil {
		return err
	}
	keys, err := broker.OpenKeys(filepath.Join(p.dir, "keys"))
	if err != nil {
		return err
	}
	defer keys.Close()
	for i := range p.Servers {
		err = errors.Join(err, keys.Server(serverName(i), nil, filepath.Join(p.dir, serverName(i)+"-id")))
	}
	_, bad := keys.Issue(broker.User{Name: "bench", Role: "admin"}, p.credsFile())
	content, unread := os.ReadFile(p.credsFile())
	if err = errors.Join(err, bad, unread); err == nil {
		p.credentials, err = client.Credentials(content)
	}
	return err
}

func (p *plane) credsFile() string { return filepath.Join(p.dir, "bench.creds") }

func onLoopback(ports []string) string { return "127.0.0.1:" + strings.Join(ports, ",127.0.0.1:") }

// command runs muster without the user's settings, which might name a real fleet.
func (p *plane) command(args ...string) *exec.Cmd {
	cmd := exec.Command(p.Binary, args...)
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "MUSTER_") && !strings.HasPrefix(variable, "NATS_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	return cmd
}

// start returns once a command and a query have been answered.
func (p *plane) start() error {
	output, err := os.OpenFile(filepath.Join(p.dir, "output"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }()
	p.starts++
	for i := range p.Servers {
		cmd := p.command("server", "--data", serverName(i), "--identity", serverName(i)+"-id", "--no-tls", "--port", p.ports[i], "--http-port", "0")
		if p.Servers > 1 {
			cmd.Args = append(cmd.Args, "--cluster-port", p.ports[p.Servers+i], "--peers", onLoopback(p.ports[p.Servers:]))
		}
		if profiles, _ := filepath.Abs(p.Profiles); p.Profiles != "" {
			cmd.Env = append(cmd.Env, fmt.Sprintf("%s=%s/%s-%s-%d", ProfileVariable, profiles, p.name, serverName(i), p.starts))
		}
		if cmd.Stdout, cmd.Stderr = output, output; cmd.Start() != nil {
			return fmt.Errorf("cannot start %s", p.Binary)
		}
		p.running = append(p.running, cmd)
	}
	for giveUp := time.Now().Add(2 * time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if err = p.answers(); err == nil || time.Now().After(giveUp) || p.ctx.Err() != nil {
			return err
		}
	}
}

func (p *plane) answers() error {
	nc, err := p.connect()
	if err != nil {
		return err
	}
	p.client = client.New(nc)
	if _, err = p.client.Send(p.ctx, &api.Apply{}); err == nil {
		_, err = p.client.Holds(p.ctx, api.Query{})
	}
	return err
}

func (p *plane) dial(extra ...nats.Option) (*nats.Conn, error) {
	return nats.Connect(onLoopback(p.ports[:p.Servers]), append(extra, p.credentials, nats.MaxReconnects(-1), nats.ReconnectBufSize(-1),
		nats.ReconnectWait(200*time.Millisecond), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
}

func (p *plane) connect() (*nats.Conn, error) {
	nc, err := p.dial()
	if err == nil {
		p.conns = append(p.conns, nc)
	}
	return nc, err
}

func (p *plane) stop(signal syscall.Signal) {
	for _, cmd := range p.running {
		_ = cmd.Process.Signal(signal)
	}
	for _, cmd := range p.running {
		_ = cmd.Wait()
	}
	p.running = nil
}

// usage returns the resident memory of the largest server, and the processor time of all.
func (p *plane) usage() (memoryMiB int, cpu time.Duration, err error) {
	for _, cmd := range p.running {
		server := process.Process{Pid: int32(cmd.Process.Pid)}
		memory, badMemory := server.MemoryInfo()
		times, badTimes := server.Times()
		if err := errors.Join(badMemory, badTimes); err != nil {
			return 0, 0, err
		}
		memoryMiB, cpu = max(memoryMiB, int(memory.RSS>>20)), cpu+time.Duration((times.User+times.System)*float64(time.Second))
	}
	return memoryMiB, cpu, nil
}

func (p *plane) send(command api.Command) error {
	_, err := p.client.Send(p.ctx, command)
	return err
}

func (p *plane) sleep(d time.Duration) error {
	select {
	case <-time.After(d):
	case <-p.ctx.Done():
	}
	return p.ctx.Err()
}
