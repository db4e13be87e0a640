package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/muster-fleet/muster/cmd/muster/internal/demo"
	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/agent"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/broker"
	"github.com/muster-fleet/muster/services/client"
	"github.com/muster-fleet/muster/services/controller"
)

// storeFlags says where a log is kept.
type storeFlags struct {
	dir     string
	maxSize api.Quantity
}

func (s *storeFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.dir, "data", "muster-data", "the data `FOLDER`")
	cmd.Flags().StringVar((*string)(&s.maxSize), "max-log-size", "", "the `SIZE` at which the log refuses writes (default: 8Gi for a new log, else the limit that it has)")
}

func (s *storeFlags) config(a *app) (broker.Config, error) {
	maxBytes, err := s.maxSize.Bytes("--max-log-size")
	return broker.Config{Dir: s.dir, MaxLogBytes: maxBytes, Log: a.logger()}, err
}

func heartbeatFlags(cmd *cobra.Command, config *controller.Config) {
	cmd.Flags().DurationVar(&config.HeartbeatTimeout, "heartbeat-timeout", controller.DefaultHeartbeatTimeout, "how long an agent may be silent before it is lost")
	cmd.Flags().DurationVar(&config.HeartbeatInterval, "heartbeat-interval", 0, "how often agents report (default: a fifth of the timeout)")
}

func checkHeartbeats(cmd *cobra.Command, config controller.Config) error {
	if timeout, interval := config.HeartbeatTimeout, config.HeartbeatInterval; timeout < 250*time.Millisecond || interval < 0 || 2*interval > timeout {
		return usage(cmd, "--heartbeat-timeout must be at least 250ms, and at least twice --heartbeat-interval")
	}
	return nil
}

// upFlags holds the flags of muster up.
type upFlags struct {
	storeFlags
	port          int
	http          httpFlags
	noAgent, demo bool
	controller    controller.Config
}

func (a *app) up() *cobra.Command {
	var f upFlags
	cmd := &cobra.Command{
		Use: "up", Short: "Run everything in one process, on loopback", Args: takes(0, 0),
		Long: `Run the NATS server, the controller, the scheduler, the query service, the dashboard and an agent for this machine.
Any local user may command it, and so run programs as you. Ctrl-C stops it and its agent's work; the same folder brings everything back.`,
		Example: "  muster up --demo\n  muster up --data /var/lib/muster --no-agent",
	}
	f.add(cmd)
	flags := cmd.Flags()
	flags.IntVar(&f.port, "port", nats.DefaultPort, "the NATS port; 0 picks a free one")
	f.http.add(flags)
	flags.BoolVar(&f.noAgent, "no-agent", false, "run no agent for this machine")
	flags.BoolVar(&f.demo, "demo", false, "run six agents and some workloads, in a folder that is then removed unless --data is given")
	heartbeatFlags(cmd, &f.controller)
	cmd.MarkFlagsMutuallyExclusive("demo", "no-agent")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := checkHeartbeats(cmd, f.controller); err != nil {
			return err
		}
		if f.demo && !flags.Changed("data") {
			if f.dir, err = os.MkdirTemp("", "muster-demo-"); err != nil {
				return err
			}
			defer func() { _ = os.RemoveAll(f.dir) }()
		}
		// A closed terminal or pipe must stop the work too.
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP, syscall.SIGPIPE)
		defer stop()
		return untilInterrupted(a.runUp(ctx, f))
	}
	return cmd
}

func (a *app) runUp(ctx context.Context, f upFlags) error {
	config, err := f.config(a)
	if err != nil {
		return err
	}
	config.Port = f.port
	p, err := startPlane(ctx, config, f.controller)
	if err != nil {
		return err
	}
	defer p.stop()
	url, err := p.serveHTTP(ctx, f.http, site{address: "127.0.0.1", own: p.local, log: config.Log})
	if err != nil {
		return err
	}
	agents, err := f.agents(config.Log)
	if err == nil {
		err = p.startAgents(agents)
	}
	if err != nil {
		return err
	}
	a.stdout.line("muster is listening on %s, with its data in %s", p.broker.URL(), f.dir)
	if url != "" {
		a.stdout.line("The dashboard is at %s", url)
	}
	a.stdout.line("Any local user may command it, as the admin %q. Ctrl-C stops it.", broker.LocalActor)
	if f.demo {
		if err := a.runDemo(p.running, client.New(p.local), p.broker.URL()); p.running.Err() == nil {
			return err
		}
	}
	<-p.running.Done()
	return context.Cause(p.running)
}

func (f upFlags) agents(log zerolog.Logger) ([]agent.Config, error) {
	hosts := demo.Hosts()
	if !f.demo {
		if f.noAgent {
			return nil, nil
		}
		hostname, _ := os.Hostname()
		name, err := events.ParseHostname(hostname)
		if err != nil {
			return nil, fmt.Errorf("this machine's hostname cannot name a host (%w); use --no-agent, and muster agent --name", err)
		}
		hosts = []demo.Host{{Name: name}}
	}
	var drivers []string
	if f.demo {
		drivers = []string{events.DriverProcess}
	}
	configs := make([]agent.Config, len(hosts))
	for i, host := range hosts {
		configs[i] = agent.Config{
			Name: host.Name, Dir: filepath.Join(f.dir, "agents", host.Name), Labels: host.Labels, Drivers: drivers,
			StopWork: true, Tethered: f.demo,
			Log: log.Level(zerolog.WarnLevel).With().Str("agent", host.Name).Logger(),
		}
	}
	return configs, nil
}
