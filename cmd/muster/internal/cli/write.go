package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/client"
)

// writer sends the commands of one verb, and tells what came of them.
type writer struct {
	*app
	api.Common
	cmd    *cobra.Command
	output *format
	c      *client.Client
	// total gathers the replies of a job that is sent in parts.
	total api.Reply
	parts int
}

// writer gives a verb the flags that every write takes.
func (a *app) writer(cmd *cobra.Command) *writer {
	w := &writer{app: a, cmd: cmd, output: formatFlag(cmd, "text", "json")}
	flags := cmd.Flags()
	flags.StringVarP(&w.Reason, "reason", "m", "", "say why; the log keeps it")
	flags.StringVar(&w.ID, "id", "", "make the command safe to repeat under this `ID`")
	flags.BoolVar(&w.DryRun, "dry-run", false, "write nothing; show what would move, and what would be stuck")
	return w
}

// partMark stands between the ID of a job and the name of one of its parts.
const partMark = "#part:"

// send sends one command. part tells it from the others of the same job, under --id.
func (w *writer) send(ctx context.Context, command api.Command, part string) error {
	if *command.Options() = w.Common; w.ID != "" {
		command.Options().ID += when(part != "", partMark+part)
	}
	if err := cmp.Or(w.checkFlags(), command.Validate()); err != nil {
		return err
	}
	var err error
	if w.c, err = w.client(ctx); err != nil {
		return err
	}
	reply, err := w.c.Send(ctx, command)
	if err == nil {
		w.add(reply)
	}
	return err
}

// checkFlags refuses an empty value, which is what an unset variable leaves: to the API it would mean the default, or everything.
func (w *writer) checkFlags() (err error) {
	w.cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.String() == "" && flag.Name != "reason" {
			err = api.Refuse(api.Invalid, "--%s: the %s is empty", flag.Name, flag.Name).WithHint("is a variable unset? give a value, or leave the flag out")
		}
	})
	return err
}

func (w *writer) add(reply api.Reply) {
	t := &w.total
	t.Status, t.Repeat = api.Status{OK: true, Seq: max(t.Seq, reply.Seq)}, reply.Repeat && (t.Repeat || w.parts == 0)
	t.Changes, t.Hosts, t.Nodes = append(t.Changes, reply.Changes...), append(t.Hosts, reply.Hosts...), append(t.Nodes, reply.Nodes...)
	t.Remaining, t.Drift, t.Warnings = append(t.Remaining, reply.Remaining...), append(t.Drift, reply.Drift...), append(t.Warnings, reply.Warnings...)
	if t.Plan == nil {
		t.Plan = reply.Plan
	} else if reply.Plan != nil {
		t.Plan.Moves = append(t.Plan.Moves, reply.Plan.Moves...)
	}
	if f := reply.Forecast; t.Forecast == nil {
		t.Forecast = f
	} else if f != nil {
		t.Forecast.Moves, t.Forecast.Stuck = append(t.Forecast.Moves, f.Moves...), append(t.Forecast.Stuck, f.Stuck...)
	}
	w.parts++
}

// tooLarge reports whether a command was refused only for its size, so that it can go in parts.
func tooLarge(err error) bool {
	return err != nil && api.AsError(err).Code == api.TooLarge && api.AsError(err).Field == ""
}

// inParts sends items from..to, halving the range for as long as it is too large.
// The parts depend only on the job, so repeating it under the same --id repeats each part.
func inParts(from, to int, send func(from, to int, part string) error) error {
	err := send(from, to, fmt.Sprintf("%d-%d", from, to))
	if !tooLarge(err) || to-from < 2 {
		return err
	}
	middle := (from + to) / 2
	if err := inParts(from, middle, send); err != nil {
		return err
	}
	return inParts(middle, to, send)
}

// preview returns a command's dry run, which has no limit on events.
func (w *writer) preview(ctx context.Context, command api.Command) (api.Reply, error) {
	*command.Options() = api.Common{Reason: w.Reason, DryRun: true}
	return w.c.Send(ctx, command)
}

// finish tells what was written, even if a later part failed.
func (w *writer) finish(err error) error {
	if err != nil && w.parts == 0 {
		if refusal, ok := errors.AsType[*api.Error](err); ok && w.output.value == "json" {
			_ = w.stdout.json(api.Status{Error: refusal}) // The refusal matters more than a failure to print it.
		}
		return err
	}
	if w.output.value == "json" {
		if err := w.stdout.json(w.total); err != nil {
			return err
		}
	} else {
		w.tell()
	}
	for _, warning := range w.total.Warnings {
		w.stderr.line("warning: %s", warning)
	}
	if err != nil {
		w.stderr.line("the job went in parts, and those above are done; run it again for the rest")
		return err
	}
	if f := w.total.Forecast; f != nil && len(f.Stuck) > 0 {
		return exitWith(exitBlocked, "%s would be stuck", count(len(f.Stuck), "replica"))
	}
	return nil
}

func (w *writer) tell() {
	reply := w.total
	for _, change := range reply.Changes {
		// A plan or a forecast tells these as moves.
		if !strings.HasPrefix(change.Type.Short(), "placement.") || reply.Plan == nil && reply.Forecast == nil {
			w.stdout.line("%s: %s", change.Name, change.Summary)
		}
	}
	for _, drift := range reply.Drift {
		w.stdout.line("drift: %s: %s", events.ReplicaName(drift.Workload, drift.Replica), drift.Reason)
	}
	switch {
	case reply.Repeat:
		w.stdout.line("already done under this id, at sequence %d", reply.Seq)
		for _, node := range reply.Nodes {
			w.stdout.line("%s: reserved as %s", node.Host(), node)
		}
	case reply.Plan != nil:
		w.tellPlan(reply.Plan)
	case len(reply.Changes) == 0:
		w.stdout.line("nothing to change")
	}
	if reply.Forecast != nil {
		w.tellForecast(reply.Forecast)
	}
	if w.DryRun {
		w.stderr.line("dry run: nothing was written")
	}
}

func (w *writer) tellForecast(f *api.Forecast) {
	for _, move := range f.Moves {
		w.stdout.line("would %s", describeMove(move))
	}
	for _, task := range f.Tasks {
		w.stdout.line("would wait for %s", describeProblem(task))
	}
	for _, stuck := range f.Stuck {
		w.stdout.line("stuck: %s", describeProblem(stuck))
	}
	if f.Omitted > 0 {
		w.stdout.line("and %d more", f.Omitted)
	}
}

func describeMove(move api.Move) string {
	name := events.ReplicaName(move.Workload, move.Replica)
	reason := when(move.Reason != "", " ("+move.Reason+")")
	switch {
	case move.From == "":
		return fmt.Sprintf("place %s on %s", name, move.To)
	case move.To == "":
		return fmt.Sprintf("stop %s on %s%s", name, move.From, reason)
	}
	return fmt.Sprintf("move %s from %s to %s%s", name, move.From, move.To, reason)
}

func describeProblem(p api.Problem) string {
	name := events.ReplicaName(p.Workload, p.Replica)
	if p.Host != "" {
		name += " on " + p.Host
	}
	return name + ": " + p.Reason
}

// hostCommand is a command that has a target.
type hostCommand interface {
	api.Command
	Targets() *api.Target
}

// hostWriter is the writer of a verb that takes hosts by name, by selector, or all.
type hostWriter struct {
	*writer
	command hostCommand
}

func (a *app) hostWriter(cmd *cobra.Command, command hostCommand) *hostWriter {
	w, target := &hostWriter{a.writer(cmd), command}, command.Targets()
	cmd.Flags().StringVarP(&target.Selector, "selector", "l", "", "take the hosts whose labels match")
	cmd.Flags().BoolVar(&target.All, "all", false, "take every host")
	cmd.Flags().IntVar(&target.MaxHosts, "max-hosts", 0, fmt.Sprintf("let -l or --all take up to `N` hosts (default %d)", api.DefaultMaxHosts))
	cmd.ValidArgsFunction = a.complete(true, false)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return w.run(cmd.Context(), args) }
	return w
}

func (w *hostWriter) run(ctx context.Context, hosts []string) error {
	target := w.command.Targets()
	target.Hosts = hosts
	err := w.send(ctx, w.command, "")
	if reserve, ok := w.command.(*api.Reserve); !tooLarge(err) || ok && reserve.Count != nil {
		return w.finish(err)
	}
	// The dry run finds the hosts, and any refusal, before the first part is written.
	whole, err := w.preview(ctx, w.command)
	if err != nil {
		return err
	}
	hosts = slices.Concat(hosts, whole.Hosts)
	err = inParts(0, len(hosts), func(from, to int, part string) error {
		*target = api.Target{Hosts: hosts[from:to]}
		return w.send(ctx, w.command, part)
	})
	target.Hosts = hosts
	return w.finish(err)
}

// hosts returns the names of the hosts that the command took.
func (w *hostWriter) hosts() []string {
	names := slices.Concat(w.command.Targets().Hosts, w.total.Hosts)
	for i, name := range names {
		names[i] = events.NodeID(name).Host()
	}
	return names
}
