package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	docker "github.com/moby/moby/client"

	"github.com/muster-fleet/muster/services/internal/reconcile"
)

// containers runs images through the Docker API. Each placement is a container of its own, muster-ID, so the agent touches no other.
type containers struct {
	ctx    context.Context
	cancel func()
	client *docker.Client
	broken error
	// bind is where ports are published; the zero value is everywhere.
	bind netip.Addr
	seen sightings
	// starts and copiers hold the background work of each placement.
	starts, copiers map[string]*errand
	running         sync.WaitGroup
	// lastCheck maps a placement to the exec of its last health command.
	lastCheck sync.Map
}

// errand is work that takes too long for the agent's loop.
type errand struct {
	cancel func()
	done   chan struct{}
	err    error
}

func (e *errand) finished() bool {
	select {
	case <-e.done:
		return true
	default:
		return false
	}
}

func newContainers(ctx context.Context, config Config) *containers {
	c := &containers{seen: sightings{}, starts: map[string]*errand{}, copiers: map[string]*errand{}}
	c.ctx, c.cancel = context.WithCancel(ctx)
	c.client, c.broken = docker.New(docker.FromEnv)
	if address, err := netip.ParseAddr(config.Address); err == nil && address.IsLoopback() {
		c.bind = address
	}
	return c
}

func (c *containers) background(run func(context.Context) error) *errand {
	ctx, cancel := context.WithCancel(c.ctx)
	e := &errand{cancel: cancel, done: make(chan struct{})}
	c.running.Go(func() {
		defer close(e.done)
		defer cancel()
		e.err = run(ctx)
	})
	return e
}

func (c *containers) call(do func(context.Context) error) error {
	if c.broken != nil {
		return c.broken
	}
	ctx, cancel := context.WithTimeout(c.ctx, callTimeout)
	defer cancel()
	return do(ctx)
}

func (c *containers) ready() error {
	return c.call(func(ctx context.Context) error {
		_, err := c.client.Ping(ctx, docker.PingOptions{})
		return err
	})
}

func (c *containers) start(j job, env []string) error {
	if c.remove(j); c.broken != nil {
		return c.broken
	}
	c.starts[j.Placement] = c.background(func(ctx context.Context) error {
		if err := c.pull(ctx, j.Template.Run.Image); err != nil {
			return err
		}
		// These two are not cancelled, so that afterwards it is known whether the container runs.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 6*callTimeout)
		defer cancel()
		if _, err := c.client.ContainerCreate(ctx, c.describe(j, env)); err != nil {
			return err
		}
		_, err := c.client.ContainerStart(ctx, j.name(), docker.ContainerStartOptions{})
		return err
	})
	return nil
}

// pull fetches an image only if the engine lacks it.
func (c *containers) pull(ctx context.Context, image string) error {
	if _, err := c.client.ImageInspect(ctx, image); !errdefs.IsNotFound(err) {
		return err
	}
	progress, err := c.client.ImagePull(ctx, image, docker.ImagePullOptions{})
	if err != nil {
		return err
	}
	return progress.Wait(ctx)
}

func (c *containers) describe(j job, env []string) docker.ContainerCreateOptions {
	const leastMillis = 10
	run, asked := j.Template.Run, j.Template.Resources
	config := &container.Config{
		Image: run.Image, Cmd: run.Command, Env: env, User: run.User, ExposedPorts: network.PortSet{},
		Labels: map[string]string{"muster.node": string(j.Node), "muster.workload": j.Workload, "muster.replica": strconv.Itoa(j.Replica)},
	}
	host := &container.HostConfig{
		PortBindings: network.PortMap{}, Resources: container.Resources{Memory: asked.MemoryBytes},
		LogConfig: container.LogConfig{Type: "json-file", Config: map[string]string{"max-size": "5m", "max-file": "2"}},
	}
	if asked.CPUMillis > 0 {
		host.CPUPeriod, host.CPUQuota = 100_000, max(asked.CPUMillis, leastMillis)*100
	}
	for _, number := range j.Ports {
		port, _ := network.PortFrom(uint16(number), network.TCP)
		config.ExposedPorts[port], host.PortBindings[port] = struct{}{}, []network.PortBinding{{HostIP: c.bind, HostPort: strconv.Itoa(number)}}
	}
	return docker.ContainerCreateOptions{Name: j.name(), Config: config, HostConfig: host}
}

func (c *containers) inspect(j job) reconcile.Process { return c.seen.inspect(j, c.ask) }

func (c *containers) ask(j job) reconcile.Process {
	start := c.starts[j.Placement]
	if start != nil && !start.finished() {
		return reconcile.Process{Alive: true, Starting: true}
	}
	var found docker.ContainerInspectResult
	err := c.call(func(ctx context.Context) (err error) {
		found, err = c.client.ContainerInspect(ctx, j.name(), docker.ContainerInspectOptions{})
		return err
	})
	switch state := found.Container.State; {
	case err != nil && !errdefs.IsNotFound(err):
		return reconcile.Process{Alive: true}
	case err == nil && state.Status != container.StateCreated:
		// Its end is told only once all its output is on disk.
		if copied := c.copyOutput(j, state.Running); state.Running || !copied {
			return reconcile.Process{Alive: true}
		}
		return reconcile.Process{ExitCode: &state.ExitCode}
	case start != nil && start.err != nil:
		return reconcile.Process{Failure: start.err.Error()}
	}
	return reconcile.Process{}
}

// copyOutput follows a container's output into the job's file, from where that ends. It reports whether it is done.
func (c *containers) copyOutput(j job, running bool) bool {
	if copier := c.copiers[j.Placement]; copier != nil && (!copier.finished() || !running || copier.err == nil) {
		return copier.finished()
	}
	options := docker.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Follow: true}
	if info, err := os.Stat(j.path(outputFile)); err == nil && (c.starts[j.Placement] == nil || c.copiers[j.Placement] != nil) {
		// A file's time lags by up to a tick of the kernel's clock.
		options.Since = info.ModTime().Add(10 * time.Millisecond).Format(time.RFC3339Nano)
	}
	c.copiers[j.Placement] = c.background(func(ctx context.Context) error {
		logs, err := c.client.ContainerLogs(ctx, j.name(), options)
		if err != nil {
			return err
		}
		output, err := openOutput(j)
		if err == nil {
			_, err = stdcopy.StdCopy(output, output, logs)
		}
		return errors.Join(err, output.Close(), logs.Close())
	})
	return false
}

// check runs the command inside the container.
func (c *containers) check(ctx context.Context, j job) error {
	// Docker cannot kill an exec, so one that hangs must not be joined by more.
	if last, ok := c.lastCheck.Load(j.Placement); ok {
		if result, err := c.client.ExecInspect(ctx, last.(string), docker.ExecInspectOptions{}); err == nil && result.Running {
			return errors.New("it timed out")
		}
	}
	created, err := c.client.ExecCreate(ctx, j.name(), docker.ExecCreateOptions{Cmd: j.Template.Health.Command, AttachStdout: true, AttachStderr: true})
	if err != nil {
		return err
	}
	c.lastCheck.Store(j.Placement, created.ID)
	attached, err := c.client.ExecAttach(ctx, created.ID, docker.ExecAttachOptions{})
	if err != nil {
		return err
	}
	defer attached.Close()
	defer context.AfterFunc(ctx, attached.Close)()
	_, _ = io.Copy(io.Discard, attached.Reader)
	result, err := c.client.ExecInspect(ctx, created.ID, docker.ExecInspectOptions{})
	if err == nil && (result.Running || result.ExitCode != 0) {
		return fmt.Errorf("exit status %d", result.ExitCode)
	}
	return err
}

func (c *containers) signal(j job, kill bool) {
	if start := c.starts[j.Placement]; start != nil {
		start.cancel()
	}
	if c.broken != nil {
		return
	}
	if !kill {
		// Stopping sends the image's own signal, but waits; the agent keeps the time itself.
		c.background(func(ctx context.Context) error {
			_, err := c.client.ContainerStop(ctx, j.name(), docker.ContainerStopOptions{Timeout: new(-1)})
			return err
		})
		return
	}
	_ = c.call(func(ctx context.Context) error {
		_, err := c.client.ContainerKill(ctx, j.name(), docker.ContainerKillOptions{})
		return err
	})
}

func (c *containers) remove(j job) {
	delete(c.starts, j.Placement)
	delete(c.copiers, j.Placement)
	c.lastCheck.Delete(j.Placement)
	_ = c.call(func(ctx context.Context) error {
		_, err := c.client.ContainerRemove(ctx, j.name(), docker.ContainerRemoveOptions{RemoveVolumes: true})
		return err
	})
}

func (c *containers) close() {
	c.cancel()
	if c.running.Wait(); c.broken == nil {
		_ = c.client.Close()
	}
}
