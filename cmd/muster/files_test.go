//go:build long

package main

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
)

// origin serves one artifact, under any path, to a client that has its password.
type origin struct {
	server   *httptest.Server
	artifact events.Artifact
	// While broken is set it answers with an error, and while stalled is it sends half and waits.
	broken, stalled atomic.Bool
	// stalls counts the downloads that wait now.
	stalls atomic.Int32
}

func newOrigin(t *testing.T, name, content string) *origin {
	return serveOrigin(t, httptest.NewServer, name, content)
}

// serveOrigin is newOrigin on a kind of server of the test's choice.
func serveOrigin(t *testing.T, serve func(http.Handler) *httptest.Server, name, content string) *origin {
	o := &origin{}
	o.server = serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch {
		case o.broken.Load() || password != "hunter2":
			w.WriteHeader(http.StatusForbidden)
		case o.stalled.Load():
			_, _ = io.WriteString(w, content[:len(content)/2])
			w.(http.Flusher).Flush()
			o.stalls.Add(1)
			defer o.stalls.Add(-1)
			select {
			case <-r.Context().Done():
			case <-t.Context().Done():
			}
		default:
			_, _ = io.WriteString(w, content)
		}
	}))
	t.Cleanup(o.server.Close)

	o.artifact.URL = strings.Replace(o.server.URL, "//", "//me:hunter2@", 1) + "/" + name + "?token=hunter2"
	o.artifact.SHA256 = fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	return o
}

func (o *origin) awaitStalls(t *testing.T, want int32) {
	t.Helper()
	must(t, eventually(func() error { return errorIf(o.stalls.Load() != want, "%d downloads wait", o.stalls.Load()) }))
}

// work runs the artifact, which must be named app.
func (o *origin) work(name string, kind events.WorkloadType) api.Workload {
	run := command("./app")
	run.Artifacts = []events.Artifact{o.artifact}
	return api.Workload{Name: name, Type: kind, Run: run}
}

func TestEveryDriverFindsItsFilesWhereItStarts(t *testing.T) {
	t.Parallel()
	forEachDriverAsAnotherUser(t, func(t *testing.T, r *rig, d userDriver) {
		must(t, r.up("--no-agent"))
		must(t, r.agent("a", d.flags...))
		archive := tarOf(t, map[string]string{
			"bin/app": contentOf(t, d.inspector), "conf/app.ini": "default", "data/seed": "seed",
		})
		bundle := newOrigin(t, "bundle", string(archive)).artifact
		bundle.Unpack = true

		run := d.run("", "./bin/app", "conf/app.ini", "data/seed", "data/new", "plain")
		run.Files = map[string]string{"conf/app.ini": "$é %n\r\n\x00"}
		run.Artifacts = []events.Artifact{bundle, newOrigin(t, "v1/plain", "as it is").artifact}
		r.apply(t, api.Workload{Name: "job", Type: events.Task, Run: run})
		r.endsAs(t, "job", "")
		holdsAll(t, r.ok(t, "logs", "job"), `"$é %n\r\n\x00[user 65534`, `"seed[user`, `"[user`, `"as it is[user`)
	})
}

func TestADownloadHoldsUpNothingAndCostsATaskNoRun(t *testing.T) {
	t.Parallel()
	r := oneAgent(t)
	runs := filepath.Join(r.dir, "runs")
	o := newOrigin(t, "app", "#!/bin/sh\necho ran >>"+runs+"\n")
	o.stalled.Store(true)

	t.Log("Other work starts during a download, and a stop ends it.")
	r.apply(t, o.work("web", events.Service))
	o.awaitStalls(t, 1)
	r.apply(t, shellWork("other", events.Task, "true"))
	r.endsAs(t, "other", "")
	r.ok(t, "delete", "workload", "web")
	r.ok(t, "wait", "empty", "a", "--timeout", "10s")
	o.awaitStalls(t, 0)

	t.Log("A task runs once, however its agent ends during the download.")
	r.apply(t, o.work("job", events.Task))
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		o.awaitStalls(t, 1)
		must(t, r.signal("a", signal))
		o.awaitStalls(t, 0)
		o.stalled.Store(signal == syscall.SIGTERM)
		must(t, r.agent("a"))
	}
	r.endsAs(t, "job", "")
	must(t, errorIf(contentOf(t, runs) != "ran\n", "its runs are %q", contentOf(t, runs)))

	t.Log("The cache serves the next, and no copy stays with the placements that have ended.")
	o.broken.Store(true)
	r.apply(t, o.work("again", events.Task))
	r.endsAs(t, "again", "")
	must(t, eventually(func() error {
		copies, _ := filepath.Glob(filepath.Join(r.dir, "a", "*", "*", "work", "app"))
		return errorIf(len(copies) > 0, "%v are left", copies)
	}))
}

func TestAFailedDownloadFailsATaskAndDelaysAService(t *testing.T) {
	t.Parallel()
	r := oneAgent(t)
	o := newOrigin(t, "app", "#!/bin/sh\nexec sleep 1000\n")
	forged := o.work("job", events.Task)
	forged.Run.Artifacts[0].SHA256 = strings.Repeat("0", 64)
	r.apply(t, forged)
	r.endsAs(t, "job", "/app: its sha256 is "+o.artifact.SHA256)

	o.broken.Store(true)
	r.apply(t, o.work("web", events.Service))
	reason := r.placement(t, "web/0", reasonHolds("/app: its server answered with HTTP status 403")).Reason
	must(t, errorIf(strings.Contains(reason+r.output("a"), "hunter2"), "a secret is in %s\n%s", reason, r.output("a")))
	o.broken.Store(false)
	r.placement(t, "web/0", isHealthy)
}

// newHTTP2Server speaks HTTP/2 over TLS, as most public servers do. It has signed its own certificate.
func newHTTP2Server(handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	// It would log each client that refuses its certificate.
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	return server
}

func TestAnArtifactComesOverHTTPSOnlyFromAServerThatIsTrusted(t *testing.T) {
	skipUnless(t, runtime.GOOS == "linux", "SSL_CERT_FILE does not work on every system")
	t.Parallel()
	r := oneAgent(t)
	o := serveOrigin(t, newHTTP2Server, "app", "#!/bin/sh\necho fetched\n")
	r.apply(t, o.work("untrusted", events.Task))
	r.endsAs(t, "untrusted", "/app: the agent does not trust the authority that signed its server's certificate")

	t.Log("The agent trusts the authorities in its SSL_CERT_FILE.")
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: o.server.Certificate().Raw})
	r.write(t, "authority.pem", string(authority))
	r.env = []string{"SSL_CERT_FILE=" + filepath.Join(r.dir, "authority.pem")}
	must(t, r.signal("a", syscall.SIGTERM))
	must(t, r.agent("a"))

	t.Log("A certificate counts only for the names that it lists.")
	misnamed := o.work("misnamed", events.Task)
	misnamed.Run.Artifacts[0].URL = strings.Replace(o.artifact.URL, "127.0.0.1", "localhost", 1)
	r.apply(t, misnamed)
	r.endsAs(t, "misnamed", "not localhost")

	r.apply(t, o.work("trusted", events.Task))
	r.endsAs(t, "trusted", "")
	r.printed(t, "trusted", "fetched")
}
