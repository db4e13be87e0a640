package cli

import (
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/muster-fleet/muster/services/agent"
)

func (a *app) logger() zerolog.Logger {
	console := zerolog.ConsoleWriter{Out: a.stderr, NoColor: true, TimeFormat: time.RFC3339, TimeLocation: time.UTC}
	return zerolog.New(console).Level(zerolog.InfoLevel).With().Timestamp().Logger()
}

func (a *app) agent() *cobra.Command {
	var config agent.Config
	var labels []string
	cmd := &cobra.Command{
		Use: "agent --name HOST --data DIR", Short: "Run this machine's work", Args: takes(0, 0),
		Long: `Register this machine as a host, and run the work that is placed on it.
When the agent stops, the work runs on; an agent on the same folder takes it up again.`,
		Example: "  muster agent --name web1 --data /var/lib/muster-agent --label rack=r1",
	}
	hostname, _ := os.Hostname()
	flags := cmd.Flags()
	flags.StringVar(&config.Name, "name", hostname, "the `HOST`'s name, or an alias of it")
	flags.StringVar(&config.Dir, "data", "", "the `FOLDER` for its state and its work")
	flags.StringSliceVar(&labels, "label", nil, "a label to declare, as `k=v`")
	flags.BoolVar(&config.Free, "free", false, "leave a host that is seen for the first time unreserved")
	flags.StringVar(&config.Address, "address", "", "where others reach this host's ports (default: the address it connects from)")
	flags.StringSliceVar(&config.Drivers, "driver", nil, "offer only this `DRIVER`: process, container or systemd (default: each that works)")
	flags.StringVar(&config.SystemdSocket, "systemd-socket", "", "the private socket of systemd (default: the system's for root, else the user's)")
	flags.StringVar(&config.Cgroup, "cgroup", "/sys/fs/cgroup/muster", "the cgroup v2 `FOLDER` for processes' limits, used if the agent may make it")
	_ = cmd.MarkFlagRequired("data")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if config.Labels, err = labelsOf(labels); err != nil {
			return err
		}
		config.Log = a.logger()
		nc, err := a.connect(nats.RetryOnFailedConnect(true), nats.IgnoreAuthErrorAbort())
		if err != nil {
			return err
		}
		if !nc.IsConnected() {
			config.Log.Warn().Msgf("no muster is running at %s; waiting for one (muster up starts one)", a.shownURL())
		}
		return agent.Run(cmd.Context(), nc, config)
	}
	return cmd
}
