package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/muster-fleet/muster/services/api"
)

func TestTheFolderOfUpOpensAsOneServerAndThenAsACluster(t *testing.T) {
	t.Parallel()
	s := newSecured(t, threeServers...)
	s.issue("watch", "auditor")
	up := newRig(s.dir)
	t.Cleanup(up.close)
	must(t, up.up("--no-agent", "--data", "server2"))
	hosts := make([]string, 1100)
	for i := range hosts {
		hosts[i] = fmt.Sprint("h", i)
	}
	up.ok(t, append([]string{"inactivate"}, hosts...)...)
	up.ok(t, "events", "--durable", "watch")
	up.ok(t, "inactivate", "unread")
	export := up.ok(t, "log", "export")
	must(t, up.signal("up", syscall.SIGKILL))
	continues := func() {
		t.Helper()
		now := s.ok(t, "log", "export")
		must(t, errorIf(!strings.HasPrefix(now, export) || now == export, "the log does not go on from the old one"))
		export = now
	}

	s.servers = []string{"server2"}
	s.launchAll()
	continues()
	must(t, s.signal("server2", syscall.SIGTERM))

	s.servers = threeServers
	s.launchAll()
	continues()
	if unread := s.ok(t, "events", "--durable", "watch", "--creds", "watch.creds"); !strings.Contains(unread, "unread") || strings.Contains(unread, "h1099") {
		t.Errorf("the auditor has lost its place: %.300s", unread)
	}
	s.ok(t, "log", "verify")

	// One copy is enough to get the log back.
	for _, name := range s.servers {
		must(t, s.signal(name, syscall.SIGTERM))
	}
	must(t, errorIf(!strings.HasPrefix(s.ok(t, "log", "export", "--data", "server3"), export), "server3's copy lacks events"))
	for why, args := range map[string][]string{
		"one of a cluster's three copies": {"up", "--data", "server3", "--port", "0"},
		"belongs to server server3":       {"server", "--data", "server3", "--identity", "server1-id", "--peers", "127.0.0.1:1,127.0.0.1:2,127.0.0.1:3"},
	} {
		output, code := s.run(args...)
		must(t, errorIf(code == 0 || !strings.Contains(output, why), "exit code %d: %s", code, output))
	}
}

func TestAClusterOutlivesADamagedCopyWhichIsThenReplaced(t *testing.T) {
	t.Parallel()
	s := newSecured(t, threeServers...)
	s.launchAll()
	for i := range 30 {
		s.ok(t, "inactivate", fmt.Sprint("h", i), "-m", fmt.Sprintf("reason-%02d", i))
	}
	s.whole()
	export := s.ok(t, "log", "export")
	s.restart("server3", syscall.SIGTERM, func() {
		blocks, _ := filepath.Glob(filepath.Join(s.dir, "server3/cluster/jetstream/*/streams/MUSTER_EVENTS/msgs/1.blk"))
		must(t, errorIf(len(blocks) != 1, "the blocks are %v", blocks))
		content, err := os.ReadFile(blocks[0])
		must(t, err)
		content[bytes.Index(content, []byte("reason-05"))] ^= 1
		must(t, os.WriteFile(blocks[0], content, 0o600))
		output, code := s.run("log", "verify", "--data", "server3")
		must(t, errorIf(code != 5 || !strings.Contains(output, "damaged at sequence"), "exit code %d: %s", code, output))
	})
	s.whole()
	for range 8 {
		must(t, errorIf(!strings.HasPrefix(s.ok(t, "log", "export"), export), "an export has taken in the damage"))
	}
	s.restart("server3", syscall.SIGTERM, func() { must(t, os.RemoveAll(filepath.Join(s.dir, "server3"))) })
	s.whole()
	must(t, s.signal("server3", syscall.SIGTERM))
	must(t, errorIf(!strings.HasPrefix(s.ok(t, "log", "export", "--data", "server3"), export), "the new copy is not the log"))
}

func TestASingleServerExitsWhenAWriteFails(t *testing.T) {
	t.Parallel()
	needs(t, "prlimit")
	s := newSecured(t, "server1")
	s.launchAll()
	s.ok(t, "inactivate", "kept")
	// A limit on the size of files stands in for a full disk. Its own output stays below it.
	tool(t, nil, "prlimit", "--fsize=32768", "--pid", fmt.Sprint(s.running["server1"].Process.Pid))
	args := []string{"inactivate"}
	for i := range 100 {
		args = append(args, fmt.Sprint("h", i))
	}
	must(t, s.start("command", args...))
	must(t, s.logged("server1", "make room on the disk"))
	_, _ = s.signal("command", syscall.SIGKILL), s.signal("server1", syscall.SIGKILL)
	s.launchAll()
	s.ok(t, "inactivate", "later")
	s.ok(t, "log", "verify")
	must(t, errorIf(!strings.Contains(s.ok(t, "log", "export"), `"kept"`), "an acknowledged command is lost"))
}

func TestAnIdentityFromOldKeysUndoesNoRevocation(t *testing.T) {
	t.Parallel()
	s := newSecured(t, "server1")
	s.issue("gone", "admin")
	must(t, os.CopyFS(filepath.Join(s.dir, "old-keys"), os.DirFS(filepath.Join(s.dir, "muster-keys"))))
	s.launchAll()
	s.ok(t, "creds", "revoke", "gone")
	// Accounts are dated to the second.
	time.Sleep(time.Second)
	s.ok(t, "creds", "server", "server1", "--address", s.address("server1"), "--out", "server1-id", "--keys", "old-keys")
	must(t, s.signal("server1", syscall.SIGTERM))
	s.launchAll()
	// The servers are tried in any order, and one that is down must not hide the reason.
	for range 5 {
		s.refused("does not let this user in", "status", "--creds", "gone.creds", "--server", s.url+",tls://127.0.0.1:1")
	}
}

func TestServicesRunApart(t *testing.T) {
	t.Parallel()
	s := newSecured(t, "server1")
	s.launchAll("--services", "controller,query")
	s.ok(t, "register", "web1", "--agentless")
	s.apply(t, api.Workload{Name: "web"})
	must(t, errorIf(s.ok(t, "get", "placements", "-o", "name") != "", "something places work without a scheduler"))
	must(t, s.start("scheduler", "server", "--services", "scheduler", "--nats", s.url, "--identity", "server1-id"))
	s.ok(t, "wait", "running", "web")
}

// ownNATS starts a server from the settings that the manual gives.
func ownNATS(t *testing.T, dir, settings string) string {
	path := filepath.Join(dir, "nats.conf")
	must(t, os.WriteFile(path, []byte(strings.ReplaceAll(settings, "/var/lib/nats", dir)), 0o600))
	options, err := server.ProcessConfigFile(path)
	must(t, err)
	options.Host, options.Port, options.NoSigs, options.NoLog, options.JetStreamMaxStore = "127.0.0.1", server.RANDOM_PORT, true, true, 1<<30
	nats, err := server.NewServer(options)
	must(t, err)
	nats.Start()
	t.Cleanup(func() { nats.Shutdown(); nats.WaitForShutdown() })
	must(t, errorIf(!nats.ReadyForConnections(time.Minute), "NATS has not started"))
	return nats.ClientURL()
}

func TestAnExistingNATSServesWithAndWithoutAccounts(t *testing.T) {
	t.Parallel()
	manual := sections(t, "operations.md", "conf")
	for actor, heading := range map[string]string{`"actor":"anonymous","actorunverified":true`: "", `"actor":"root","command"`: "Accounts on your own NATS"} {
		s := newSecured(t, "server1")
		must(t, os.WriteFile(filepath.Join(s.dir, "muster-accounts.conf"), []byte(s.ok(t, "creds", "nats-config")), 0o600))
		s.url, s.env = ownNATS(t, s.dir, manual["Your own NATS"]+manual[heading]), nil
		args := []string{"server", "--nats", s.url, "--no-http"}
		if heading != "" {
			args = append(args, "--identity", "server1-id", "--no-tls")
		}
		s.refused("cannot hold the log", args...)
		must(t, errors.Join(s.start("server1", append(args, "--max-log-size", "64Mi")...), s.logged("server1", "muster is ready")))
		if heading != "" {
			s.env = []string{"NATS_CREDS=root.creds"}
		}
		s.ok(t, "register", "web1", "--agentless")
		s.apply(t, api.Workload{Name: "web"})
		s.ok(t, "wait", "running", "web")
		written := s.ok(t, "events", "--type", "host.registered", "-o", "json")
		must(t, errorIf(!strings.Contains(written, actor), "the event is %s", written))
		if heading != "" {
			s.ok(t, "creds", "revoke", "root", "--no-tls")
			s.refused("does not let this user in", "get", "hosts")
		}
	}
}
