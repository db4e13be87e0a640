package agent

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/internal/core/reconcile"
)

const otherLoopback = "127.0.0.2"

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

func TestWhenAPortCountsAsTaken(t *testing.T) {
	cases := []struct {
		name, heldOn     string
		automatic, taken bool
	}{
		{name: "automatic, at the agent's address", heldOn: loopback, automatic: true, taken: true},
		{name: "automatic, at another address", heldOn: otherLoopback, automatic: true, taken: true},
		{name: "fixed, at the agent's address", heldOn: loopback, taken: true},
		{name: "fixed, at another address", heldOn: otherLoopback},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			holder, err := net.Listen("tcp", hostPort(c.heldOn, anyPort))
			must(t, err)
			defer func() { _ = holder.Close() }()

			j := testJob(t, events.Run{})
			j.Ports = map[string]int{"http": portOf(holder)}
			j.Template.Ports = j.Ports
			if c.automatic {
				j.Template.Ports = map[string]int{"http": 0}
			}

			var want error
			if c.taken {
				want = reconcile.PortError{Name: "http", Number: portOf(holder)}
			}
			if got := newChecks(t.Context(), loopback).portsFree(j); !errors.Is(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

func TestTryingAPortLeavesItFreeWhileProcessesAreStarted(t *testing.T) {
	// The holder keeps the kernel from giving the number to a program that listens on every address.
	holder, err := net.Listen("tcp", hostPort(loopback, anyPort))
	must(t, err)
	defer func() { _ = holder.Close() }()

	const processes = 50
	done := make(completion)
	go func() {
		defer close(done)
		for range processes {
			if err := exec.Command("true").Run(); err != nil {
				t.Error(err)
			}
		}
	}()
	defer done.await()

	for !done.reached() {
		must(t, tryListen(t.Context(), otherLoopback, portOf(holder)))
	}
}

func TestWhatPassesAHealthCheck(t *testing.T) {
	// The server answers with the status that the path names.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/"))
		w.Header().Set("Location", "/500")
		w.WriteHeader(status)
	}))
	defer server.Close()
	get := func(path string) events.HealthCheck {
		return events.HealthCheck{HTTP: &events.HTTPCheck{Port: "http", Path: path}}
	}

	cases := []struct {
		name    string
		spec    events.HealthCheck
		failure string
	}{
		{name: "status 200", spec: get("/200")},
		{name: "a redirect, which is not followed", spec: get("/302")},
		{name: "status 400", spec: get("/400"), failure: "HTTP status 400"},
		{name: "a port that accepts", spec: events.HealthCheck{TCP: &events.TCPCheck{Port: "http"}}},
		{name: "a command, with the job's variables", spec: events.HealthCheck{Command: []string{"printenv", "A"}}},
		{name: "a command that fails", spec: events.HealthCheck{Command: []string{"false"}}, failure: "exit status 1"},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			j := testJob(t, events.Run{Command: []string{"web"}, Env: map[string]string{"A": "1"}})
			must(t, os.Mkdir(j.workDir(), privateDir))
			j.Ports = map[string]int{"http": portOf(server.Listener)}
			j.Template.Health = &c.spec
			j.Template.Health.TimeoutMillis = time.Minute.Milliseconds()

			err := newChecks(t.Context(), loopback).probe(t.Context(), j, &processes{})
			expect(t, errorText(err), c.failure)
		})
	}
}

func TestHowChecksAreCounted(t *testing.T) {
	refused := errors.New("refused")
	const reason = "its check failed: refused"
	cases := []struct {
		name   string
		probes []error
		want   reconcile.Check
	}{
		{"failures add up", []error{refused, refused}, reconcile.Check{Failures: 2, Reason: reason}},
		{"a pass wipes them out", []error{refused, nil}, reconcile.Check{Passed: true}},
		{"a pass is remembered", []error{nil, refused}, reconcile.Check{Passed: true, Failures: 1, Reason: reason}},
		{"a check that could not run counts for nothing", []error{nil, errNotChecked}, reconcile.Check{Passed: true}},
	}
	for _, c := range cases {
		var counted check
		for _, err := range c.probes {
			counted.record(err)
		}
		if counted.result != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, counted.result, c.want)
		}
	}
}
