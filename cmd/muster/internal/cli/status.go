package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/client"
)

func (a *app) status() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Short: "Show the servers, who leads, and the log's size; exit 2 unless all is well", Args: takes(0, 0),
		Example: "  until muster status; do sleep 1; done    # before restarting the next server",
	}
	output := formatFlag(cmd, "table", "json", "yaml")
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
		status, err := c.Status(ctx)
		switch {
		case err != nil:
		case output.value == "json":
			err = a.stdout.json(status)
		case output.value == "yaml":
			err = a.stdout.yaml(status)
		default:
			a.stdout.table(
				[]string{"Controller:", orDash(status.Controller)},
				[]string{"Log:", count(int(status.Seq), "event") + ", " + size(int64(status.LogBytes)) + " of " + size(status.MaxLogBytes)},
			)
			rows := [][]string{{}, {"SERVER", "COPY OF THE LOG"}}
			for _, server := range status.Servers {
				rows = append(rows, []string{server.Name, server.State})
			}
			a.stdout.table(rows...)
		}
		ailing := slices.IndexFunc(status.Servers, func(s api.ServerStatus) bool { return s.State != "leader" && s.State != "current" })
		switch {
		case err != nil:
			return err
		case status.Controller == "":
			return exitWith(exitBlocked, "no controller leads")
		case ailing >= 0:
			return exitWith(exitBlocked, "%s is %s", printable(status.Servers[ailing].Name), status.Servers[ailing].State)
		}
		return nil
	})
	return cmd
}
