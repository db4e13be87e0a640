package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/client"
)

func (a *app) serverURL() string { return cmp.Or(a.server, os.Getenv("NATS_URL"), nats.DefaultURL) }

// shownURL leaves out any password.
func (a *app) shownURL() string {
	urls := strings.Split(a.serverURL(), ",")
	for i, text := range urls {
		if parsed, err := url.Parse(text); err == nil && parsed.User != nil {
			parsed.User = nil
			urls[i] = parsed.String()
		}
	}
	return strings.Join(urls, ",")
}

func (a *app) connect(extra ...nats.Option) (*nats.Conn, error) {
	if a.nc != nil {
		return a.nc, nil
	}
	options := append([]nats.Option{
		nats.Name("muster"), nats.MaxReconnects(-1), nats.ReconnectWait(200 * time.Millisecond),
		// A request that waited in a buffer would arrive after its sender had given up on it.
		nats.ReconnectBufSize(-1), nats.PingInterval(5 * time.Second),
	}, extra...)
	if creds := cmp.Or(a.creds, os.Getenv("NATS_CREDS")); creds != "" {
		options = append(options, nats.UserCredentials(creds))
	}
	nc, err := nats.Connect(a.serverURL(), options...)
	if errors.Is(err, nats.ErrNoServers) {
		return nil, fmt.Errorf("no muster is running at %s\nhint: start one with muster up, or name another with --server", a.shownURL())
	}
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", a.shownURL(), err)
	}
	a.nc = nc
	return nc, nil
}

// client returns a client of the server or, after --from-file, of an export.
func (a *app) client(ctx context.Context) (*client.Client, error) {
	if a.fromFile == "" {
		nc, err := a.connect()
		return client.New(nc), err
	}
	var c *client.Client
	err := a.readExport(a.fromFile, func(export io.Reader) (err error) {
		c, err = client.Open(ctx, export)
		return err
	})
	return c, err
}

// withClient adapts a command that needs a client.
func (a *app) withClient(run func(context.Context, *client.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.client(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd.Context(), c, args)
	}
}

func (a *app) fromFileFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&a.fromFile, "from-file", "", "answer from an export `FILE`, with no server")
}

// readExport opens a file, or standard input for -, and shows how far read has come.
func (a *app) readExport(path string, read func(io.Reader) error) error {
	export, size := a.stdin, int64(-1)
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			size = info.Size()
		}
		export = file
	}
	meter := a.meter("reading", size)
	defer meter.close()
	return read(io.TeeReader(export, meter))
}

// complete offers the names of hosts, of workloads, or of both.
func (a *app) complete(hosts, workloads bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		c, err := a.client(ctx)
		if err == nil && hosts {
			views, _ := c.Hosts(ctx, api.Query{})
			for _, view := range views {
				names = append(names, view.Name)
			}
		}
		if err == nil && workloads {
			views, _ := c.Workloads(ctx, api.Query{})
			for _, view := range views {
				names = append(names, view.Name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
