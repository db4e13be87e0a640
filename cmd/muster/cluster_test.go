package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/client"
)

// secured is a rig with keys, whose commands run as the admin root.
type secured struct {
	*rig
	t       *testing.T
	urls    []string
	servers []string
	// net is the start of this test's own loopback addresses, so that its ports can be fixed.
	net string
}

var threeServers = []string{"server1", "server2", "server3"}

func newSecured(t *testing.T, servers ...string) *secured {
	s := &secured{rig: testRig(t), t: t, servers: servers, net: fmt.Sprintf("127.%d.%d.", 1+rand.IntN(250), rand.IntN(250))}
	s.ok(t, "creds", "init")
	for _, name := range servers {
		s.ok(t, "creds", "server", name, "--address", s.address(name), "--out", name+"-id")
		s.urls = append(s.urls, "tls://"+s.address(name)+":14222")
	}
	s.issue("root", "admin")
	s.url, s.env = strings.Join(s.urls, ","), []string{"NATS_CREDS=root.creds", "NATS_CA=muster-keys/ca.pem"}
	t.Cleanup(func() {
		for _, name := range servers {
			if t.Failed() {
				t.Logf("%s:\n%.6000s", name, s.output(name))
			}
		}
	})
	return s
}

func (s *secured) address(server string) string { return s.net + server[len(server)-1:] }

func (s *secured) issue(name, role string, flags ...string) {
	s.ok(s.t, append([]string{"creds", "issue", name, "--role", role}, flags...)...)
}

// launch starts a server, and does not wait for it.
func (s *secured) launch(name string, flags ...string) {
	args := []string{"server", "--data", name, "--identity", name + "-id", "--listen", s.address(name), "--port", "14222", "--http-port", "18443"}
	if len(s.servers) > 1 {
		args = append(args, "--cluster-port", "16222", "--peers", fmt.Sprintf("%[1]s1:16222,%[1]s2:16222,%[1]s3:16222", s.net))
	}
	must(s.t, s.start(name, append(args, flags...)...))
}

func (s *secured) launchAll(flags ...string) {
	for _, name := range s.servers {
		s.launch(name, flags...)
	}
	for _, name := range s.servers {
		must(s.t, s.logged(name, "muster is ready"))
	}
	s.whole()
}

// whole waits until every server is current and a controller leads.
func (s *secured) whole() (status api.PlaneStatus) {
	s.t.Helper()
	must(s.t, eventually(func() error {
		output, code := s.run("status", "-o", "json")
		return errorIf(code != 0 || json.Unmarshal([]byte(output), &status) != nil, "status: %s", output)
	}))
	return status
}

func streamLeader(status api.PlaneStatus) string {
	for _, server := range status.Servers {
		if server.State == "leader" {
			return server.Name
		}
	}
	return ""
}

func (s *secured) dial(user string, urls string, extra ...nats.Option) (*nats.Conn, error) {
	options := []nats.Option{
		nats.RootCAs(filepath.Join(s.dir, "muster-keys/ca.pem")), nats.MaxReconnects(-1), nats.ReconnectBufSize(-1),
		nats.ReconnectWait(100 * time.Millisecond), nats.ReconnectJitter(0, 0), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}
	if user != "" {
		content, err := os.ReadFile(filepath.Join(s.dir, user+".creds"))
		must(s.t, err)
		credentials, err := client.Credentials(content)
		must(s.t, err)
		options = append(options, credentials)
	}
	nc, err := nats.Connect(urls, append(options, extra...)...)
	s.t.Cleanup(nc.Close)
	return nc, err
}

func (s *secured) as(user string) *nats.Conn {
	s.t.Helper()
	nc, err := s.dial(user, s.url)
	must(s.t, err)
	return nc
}

// refused expects the command line to exit with 3, and to say why.
func (s *secured) refused(why string, args ...string) {
	s.t.Helper()
	if output, code := s.run(args...); code != 3 || !matches(why, output) {
		s.t.Errorf("muster %s: exit code %d: %s", strings.Join(args, " "), code, output)
	}
}
