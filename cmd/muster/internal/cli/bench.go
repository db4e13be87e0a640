package cli

import (
	"errors"
	"os"
	"runtime/pprof"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-fleet/muster/cmd/muster/internal/bench"
)

func (a *app) bench() *cobra.Command {
	var config bench.Config
	cmd := &cobra.Command{
		Use: "bench [RUN...]", Short: "Measure a control plane of its own, in a scratch folder", ValidArgs: bench.Runs(),
		Long: `Start muster server in a scratch folder on loopback, drive it through the public subjects, check the result, and print the figures.
The runs are ` + strings.Join(bench.Runs(), ", ") + `; the default is all of them, which takes some minutes and 2 GiB of disk.`,
		Example: "  muster bench fleet commands\n  muster bench fleet --servers 3 --dir /var/tmp",
	}
	flags := cmd.Flags()
	flags.IntVar(&config.Hosts, "hosts", 10_000, "the size of the fleet; placements, events and agents grow with it")
	flags.IntVar(&config.Servers, "servers", 1, "1, or 3 for a cluster")
	flags.StringVar(&config.Dir, "dir", os.TempDir(), "the `FOLDER` in which to make the scratch one; its disk is what is measured")
	flags.StringVar(&config.Profiles, "profiles", "", "write each server's CPU and heap profile to this `FOLDER`")
	cmd.RunE = func(cmd *cobra.Command, runs []string) (err error) {
		for _, run := range runs {
			if !slices.Contains(bench.Runs(), run) {
				return usage(cmd, "unknown run %q; there are %s", run, strings.Join(bench.Runs(), ", "))
			}
		}
		switch {
		case config.Hosts < 200 || config.Hosts > 100_000 || config.Hosts%100 != 0:
			return usage(cmd, "--hosts must be a multiple of 100, from 200 to 100000")
		case config.Servers != 1 && config.Servers != 3:
			return usage(cmd, "--servers must be 1 or 3")
		case len(runs) == 0:
			runs = bench.Runs()
		}
		if config.Binary, err = os.Executable(); err != nil {
			return err
		}
		config.Report = func(what, figure string) { a.stdout.line("%-72s %s", what, figure) }
		return bench.Run(cmd.Context(), config, runs)
	}
	return cmd
}

// profile records this process, if there is a path to start the files' names with, until finish is called.
func profile(path string) (finish func() error) {
	if path == "" {
		return func() error { return nil }
	}
	cpu, err := os.Create(path + ".cpu")
	if err == nil {
		err = pprof.StartCPUProfile(cpu)
	}
	return func() error {
		pprof.StopCPUProfile()
		heap, bad := os.Create(path + ".heap")
		if err = errors.Join(err, bad); err != nil {
			return err
		}
		return errors.Join(pprof.WriteHeapProfile(heap), heap.Close(), cpu.Close())
	}
}
