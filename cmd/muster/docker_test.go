//go:build long

package main

import (
	"cmp"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
)

// dockerProxy stands between an agent and the Docker engine, so that a test can take the engine away from that agent.
type dockerProxy struct {
	t      *testing.T
	socket string
	engine http.Handler
	server *http.Server
	// before, if set, sees each request first, and may delay it or give it another context.
	before atomic.Pointer[func(*http.Request) *http.Request]
}

func newDockerProxy(t *testing.T) *dockerProxy {
	engine, local := strings.CutPrefix(cmp.Or(os.Getenv("DOCKER_HOST"), "unix:///var/run/docker.sock"), "unix://")
	skipUnless(t, local, "the Docker engine has no local socket")
	// A socket's path must be short.
	dir, err := os.MkdirTemp("", "docker")
	must(t, err)
	p := &dockerProxy{t: t, socket: filepath.Join(dir, "socket"), engine: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = "http"
			r.Out.URL.Host = "docker"
		},
		Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", engine)
		}},
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ErrorHandler:  func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}}
	p.comeBack()
	t.Cleanup(func() {
		p.goAway()
		must(t, os.RemoveAll(dir))
	})
	return p
}

func (p *dockerProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if before := p.before.Load(); before != nil {
		r = (*before)(r)
	}
	p.engine.ServeHTTP(w, r)
}

func (p *dockerProxy) comeBack() {
	listener, err := new(net.ListenConfig).Listen(p.t.Context(), "unix", p.socket)
	must(p.t, err)
	server := &http.Server{Handler: p}
	p.server = server
	go func() { _ = server.Serve(listener) }()
}

func (p *dockerProxy) goAway() { _ = p.server.Close() }

// hold delays the requests whose path has this ending until release is called. arrived is closed by the first.
func (p *dockerProxy) hold(ending string) (arrived chan struct{}, release func()) {
	arrived = make(chan struct{})
	announce := sync.OnceFunc(func() { close(arrived) })
	held, release := context.WithCancel(p.t.Context())
	p.before.Store(new(func(r *http.Request) *http.Request {
		if strings.HasSuffix(r.URL.Path, ending) {
			announce()
			<-held.Done()
		}
		return r
	}))
	return arrived, release
}

// dockerFleet is a server and an agent, a, that runs processes and reaches Docker through a proxy.
type dockerFleet struct {
	*rig
	driver driverRig
	proxy  *dockerProxy
}

var dockerFleetFlags = []string{"--driver", "container", "--driver", "process", "--cgroup", ""}

func (f dockerFleet) web() api.Workload {
	w := api.Workload{Name: "web", Ports: map[string]api.Quantity{"http": "auto"}, Run: f.driver.run("serve")}
	w.Run.StopDelay = "0s"
	return w
}

func (f dockerFleet) say(t *testing.T, p api.PlacementView, word string) {
	t.Helper()
	must(t, eventually(func() error {
		_, err := get(p.Address, p.Ports, "/say?"+word)
		return err
	}))
}

func TestWhenDockerMisbehaves(t *testing.T) {
	t.Parallel()
	service := buildService(t)
	for name, test := range map[string]func(*testing.T, dockerFleet){
		"its absence is a trouble, and changes no work": dockerGoesAway,
		"a singleton waits for a fresh probe":           dockerHangsOnTheTarget,
		"a drain keeps the only copy":                   dockerIsAwayOnTheTarget,
		"a call that hangs holds up no other driver":    dockerHangs,
		"a log stream that ends is followed again":      dockerEndsALogStream,
		"a stop during the creation prevents the start": dockerCreatesSlowly,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := dockerFleet{rig: testRig(t)}
			f.driver = containerRig(t, f.rig, service)
			f.proxy = newDockerProxy(t)
			f.env = []string{"DOCKER_HOST=unix://" + f.proxy.socket}
			must(t, f.up("--no-agent"))
			must(t, f.agent("a", dockerFleetFlags...))
			test(t, f)
		})
	}
}

func dockerGoesAway(t *testing.T, f dockerFleet) {
	f.apply(t, f.web())
	p := f.placement(t, "web/0", isRunning)
	f.proxy.goAway()
	must(t, f.logged("a", "WRN cannot start new container work: .*docker"))
	f.say(t, p, "meanwhile")
	f.apply(t, api.Workload{Name: "job", Type: events.Task, Run: f.driver.run("exit", "0")})

	t.Log("An agent that starts during the absence takes the work up as well.")
	must(t, f.signal("a", syscall.SIGTERM))
	must(t, f.startAgent("a", dockerFleetFlags...))
	must(t, f.logged("a", "WRN cannot start new container work: Docker is away"))
	f.proxy.comeBack()
	must(t, f.logged("a", "INF this trouble is over"))
	f.ok(t, "wait", "running", "job", "web")
	f.printed(t, "web/0", "said meanwhile\n")
	after := f.placement(t, "web/0", isRunning)
	must(t, errorIf(after.ID != p.ID || after.Restarts > 0, "it is now %+v", after))
}

func dockerIsAwayOnTheTarget(t *testing.T, f dockerFleet) {
	f.ok(t, "freeze", "a")
	f.env = nil
	must(t, f.agent("b", dockerFleetFlags...))
	f.apply(t, f.web())
	p := f.placement(t, "web/0", isRunning)
	f.ok(t, "activate", "a")

	// The engine goes at the worst moment: the new copy is assigned, and no probe has failed yet.
	arrived, _ := f.proxy.hold("/containers/create")
	f.ok(t, "decommission", "b")
	<-arrived
	f.proxy.before.Store(nil)
	f.proxy.goAway()
	must(t, eventually(func() error {
		history := f.ok(t, "events", "--workload", "web")
		return errorIf(!matches("withdrawn.*Docker is away", history), "nothing was handed back:\n%s", history)
	}))
	f.say(t, p, "still")
	// The new copy on a may be asked to stop, if the scheduler hears of the trouble before the agent hands it back.
	history := f.ok(t, "events", "--host", "b", "--type", "placement.stopping")
	must(t, errorIf(history != "", "the only copy was stopped: %s", history))
	history = f.ok(t, "events", "--host", "a", "--type", "placement.started")
	must(t, errorIf(history != "", "a copy that was never created counts as started: %s", history))
	f.fails(t, exitBlocked, "Docker is away", "decommission", "b", "--wait")

	f.proxy.comeBack()
	f.ok(t, "wait", "empty", "b")
	f.ok(t, "wait", "running", "web")
}

func dockerHangsOnTheTarget(t *testing.T, f dockerFleet) {
	f.ok(t, "freeze", "a")
	f.env = nil
	must(t, f.agent("b", dockerFleetFlags...))
	web := f.web()
	web.Singleton = true
	f.apply(t, web)
	p := f.placement(t, "web/0", isRunning)
	f.ok(t, "activate", "a")

	// The probe hangs, and has not timed out yet, so the agent knows of no trouble.
	arrived, release := f.proxy.hold("/_ping")
	<-arrived
	f.ok(t, "decommission", "b")
	_, code := f.run("wait", "empty", "b", "--timeout", "2s")
	must(t, errorIf(code == 0, "the singleton left"))
	f.say(t, p, "still")
	history := f.ok(t, "events", "--workload", "web", "--type", "placement.stopping")
	must(t, errorIf(history != "", "the only copy was stopped: %s", history))

	release()
	f.ok(t, "wait", "empty", "b")
	f.ok(t, "wait", "running", "web")
}

func dockerHangs(t *testing.T, f dockerFleet) {
	f.apply(t, f.web())
	f.placement(t, "web/0", isRunning)
	arrived, _ := f.proxy.hold("")
	<-arrived
	f.apply(t, api.Workload{Name: "job", Type: events.Task, Run: command("true")})
	f.ok(t, "wait", "running", "job")
	before, _, _ := strings.Cut(f.output("a"), "starting job")
	must(t, errorIf(strings.Contains(before, "did not answer"), "the task waited for Docker:\n%s", f.output("a")))
}

func dockerEndsALogStream(t *testing.T, f dockerFleet) {
	// The buffer is larger than the number of streams, so that the proxy never waits for the test.
	streams := make(chan func(), 100)
	f.proxy.before.Store(new(func(r *http.Request) *http.Request {
		if !strings.HasSuffix(r.URL.Path, "/logs") {
			return r
		}
		ctx, end := context.WithCancel(r.Context())
		streams <- end
		// Without a server in its context, the proxy ends the response in good order when that is cancelled.
		return r.WithContext(context.WithValue(ctx, http.ServerContextKey, nil))
	}))
	f.apply(t, f.web())
	p := f.placement(t, "web/0", isRunning)
	long := strings.Repeat("x", 40_000) // Docker stores it in pieces.
	want := "serving\n"
	for _, word := range []string{"one", long, "three"} {
		f.say(t, p, word)
		want += "said " + word + "\n"
		f.printed(t, "web/0", want)
		endStream := <-streams
		endStream()
	}
	output := f.ok(t, "logs", "web/0")
	must(t, errorIf(output != want, "it has printed %.200q", output))
}

func dockerCreatesSlowly(t *testing.T, f dockerFleet) {
	arrived, release := f.proxy.hold("/containers/create")
	f.apply(t, f.web())
	<-arrived
	f.ok(t, "delete", "workload", "web")
	must(t, f.logged("a", "stopping web/0"))
	release()
	f.ok(t, "wait", "empty", "a")
	history := f.ok(t, "events", "--type", "placement.ended")
	must(t, errorIf(!strings.Contains(history, "withdrawn"), "it ended so: %s", history))
	f.driver.awaitNothingLeft(t)
}
