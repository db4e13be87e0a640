package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"testing"

	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/broker"
	"github.com/muster-fleet/muster/services/client"
	"github.com/muster-fleet/muster/services/controller"
)

func TestItPrintsEachUseOfForceOnce(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	b, err := broker.Start(t.Context(), broker.Config{Dir: t.TempDir()})
	must(err)
	t.Cleanup(b.Stop)
	control, err := b.Control("controller")
	must(err)
	stopped := make(chan error)
	go func() { stopped <- controller.Run(t.Context(), control, controller.Config{Accounts: true}) }()
	t.Cleanup(func() { must(<-stopped); control.Close() })
	ops, err := b.Fleet("ops")
	must(err)
	t.Cleanup(ops.Close)

	web1 := api.Target{Hosts: []string{"web1"}}
	for _, reason := range []string{"first", "second"} {
		for _, command := range []api.Command{
			&api.Inactivate{Target: web1}, &api.Activate{Target: web1},
			&api.Inactivate{Target: web1}, &api.Activate{Target: web1, Force: true, Common: api.Common{Reason: reason}},
		} {
			_, err := client.New(ops).Send(t.Context(), command)
			must(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		printed, out := io.Pipe()
		ended := make(chan error, 1)
		go func() { ended <- run(ctx, b.URL(), out); _ = out.Close() }()
		line, _ := bufio.NewReader(printed).ReadString('\n')
		if stop(); !errors.Is(<-ended, context.Canceled) {
			t.Error("the auditor failed")
		}
		if wanted := ` ops host.activated web1 "` + reason + "\"\n"; len(line) < 2 || line[1:] != wanted {
			t.Errorf("got %q, wanted %q", line, wanted)
		}
	}
}
