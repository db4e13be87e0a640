package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/client"
)

func init() {
	addVerb(lookGroup, (*app).logs)
}

// logsPollPeriod is how often --follow asks the agent for new output.
const logsPollPeriod = 200 * time.Millisecond

func (a *app) logs() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "logs REPLICA | MAINTENANCE[/HOST]",
		Short:             "Print the output of a replica or of a maintenance's commands, from the host's agent",
		Args:              takes(1, 1),
		ValidArgsFunction: a.complete(workloadNames),
		Long: "Print the output of a replica's newest placement, or of a placement by its ID. " +
			"With --follow it goes on through moves and updates.",
		Example: "  muster logs web/2\n  muster logs report -f\n  muster logs kernel-6-12/web1",
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on with new output until the replica has ended")
	run := cmd.Flags().Int("run", 0, "print the last attempt of a task's run `N`, and not of its latest")
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
		var out io.Writer = a.stdout
		if isTerminal(os.Stdout) {
			out = escaping{a.stdout}
		}
		p, err := newest(ctx, c, args[0], *run)
		if err != nil {
			name, host, _ := strings.Cut(strings.TrimPrefix(args[0], events.MaintenanceHolderPrefix), "/")
			view, noMaintenance := fetchMaintenance(ctx, c, name)
			if noMaintenance != nil {
				return err
			}
			return untilInterrupted(a.maintenanceLogs(ctx, c, view, host, *follow, out))
		}
		if *follow {
			return untilInterrupted(a.followLogs(ctx, c, p, out))
		}
		_, err = c.Logs(ctx, p, "", out)
		return err
	})
	return cmd
}

// newest returns the placement whose output a name stands for. A run of 0 stands for any.
func newest(ctx context.Context, c *client.Client, name string, run int) (api.PlacementView, error) {
	all, err := c.Placements(ctx, api.Query{Names: []string{name}, All: true})
	if err != nil {
		return api.PlacementView{}, err
	}
	placed := len(all) > 0
	all = slices.DeleteFunc(all, neverStarted)
	if run != 0 {
		all = slices.DeleteFunc(all, func(p api.PlacementView) bool { return p.Run != run })
		if len(all) == 0 {
			return api.PlacementView{}, api.Refuse(api.NotFound, "no placement of %s in run %d is known", name, run).
				WithHint("it was skipped, has not been placed, or is too long ago; muster get runs lists them")
		}
	}
	if len(all) == 0 && placed {
		unstarted := api.Refuse(api.NotFound, "%s has not started, and so has no output", name)
		return api.PlacementView{}, unstarted.WithHint("muster why %s says why", name)
	}
	if len(all) == 0 {
		unplaced := api.Refuse(api.NotFound, "%s has not been placed", name)
		return api.PlacementView{}, unplaced.WithHint("muster why %s says why", name)
	}
	if live := slices.DeleteFunc(slices.Clone(all), hasEnded); len(live) > 0 {
		all = live
	}
	first, last := all[0], all[len(all)-1]
	if first.Workload != last.Workload || first.Replica != last.Replica {
		return last, api.Refuse(api.Invalid, "%s has several replicas", name).
			WithHint("name one, as in %s/%d", first.Workload, first.Replica)
	}
	return last, nil
}

func neverStarted(p api.PlacementView) bool {
	return inState(p, projections.Waiting) || p.Outcome == events.Withdrawn
}

func hasEnded(p api.PlacementView) bool { return inState(p, projections.Ended) }

// followLogs prints a placement's output as it comes, and goes on with each later placement of the same replica.
func (a *app) followLogs(ctx context.Context, c *client.Client, p api.PlacementView, out io.Writer) error {
	// after is the agent's cursor in the output of p.
	after := ""
	for {
		// The state is read before the output, so that nothing written before the placement's end is missed.
		live, err := c.Placements(ctx, api.Query{Names: []string{p.ID}, Workload: p.Workload})
		if err == nil {
			after, err = c.Logs(ctx, p, after, out)
		}
		// An error alone does not end the loop, because an agent or a server that is away may come back.
		if ctx.Err() != nil || a.stdout.failure() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		// The list is nil if the query failed, and empty if the placement has ended.
		if live != nil && len(live) == 0 {
			next, err := newest(ctx, c, events.ReplicaName(p.Workload, p.Replica), p.Run)
			if err != nil || next.ID == p.ID || hasEnded(next) {
				return err
			}
			p = next
			after = ""
			a.stderr.line("the replica is now on %s", p.Host)
		}
		time.Sleep(logsPollPeriod)
	}
}

// escaping keeps a program's output from steering the terminal.
type escaping struct{ io.Writer }

func (e escaping) Write(b []byte) (int, error) {
	var out strings.Builder
	for _, r := range string(b) {
		if r == '\n' || r == '\t' {
			out.WriteRune(r)
		} else {
			out.WriteString(printable(string(r)))
		}
	}
	_, err := io.WriteString(e.Writer, out.String())
	return len(b), err
}
