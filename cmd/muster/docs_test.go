package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
)

// sections returns the code blocks of one language under each heading of a page of the manual.
func sections(t *testing.T, page, language string) map[string]string {
	content, err := os.ReadFile(filepath.Join("../../docs", page))
	must(t, err)
	blocks, heading := map[string]string{}, ""
	for _, match := range regexp.MustCompile("(?ms)^#+ ([^\n]+)$|^```(\\w*)\n(.*?)^```$").FindAllStringSubmatch(string(content), -1) {
		if match[1] != "" {
			heading = match[1]
		} else if match[2] == language {
			blocks[heading] += match[3]
		}
	}
	return blocks
}

// manualFleet is three web hosts under one service, and a host that runs a global and a short task.
func manualFleet(t *testing.T) *rig {
	r := testRig(t)
	must(t, r.up("--no-agent"))
	for name, tier := range map[string]string{"web1": "web", "web2": "web", "web3": "web", "ci1": "ci"} {
		must(t, r.agent(name, "--label", "tier="+tier))
	}
	sleep := func(seconds string) *api.Run { return &api.Run{Command: []string{"sleep", seconds}} }
	r.apply(t, api.Workload{Name: "web", Replicas: new(3), Run: sleep("1000"), Rules: events.Rules{Selector: "tier=web"}})
	r.apply(t, api.Workload{Name: "monitor", Type: events.Global, Run: sleep("1000"), Rules: events.Rules{Selector: "tier=ci"}})
	r.apply(t, api.Workload{Name: "build", Type: events.Task, Run: sleep("1"), Rules: events.Rules{Host: "ci1"}})
	r.ok(t, "wait", "running", "web", "monitor")
	return r
}

func TestTheManualsProcedures(t *testing.T) {
	t.Parallel()
	// Each procedure's output, followed by the hosts and the placements, must match. ssh only tells what is on the host.
	const ssh = `ssh() { echo "$2 with $(muster get placements --host "$1" -o name | xargs)."; }` + "\n"
	for page, wanted := range map[string]map[string]string{
		"hosts.md": {
			"Reboot for maintenance":              `reboot with \.\n.*web1 +active .*web/\d +web1 +running`,
			"Reboot once the tasks have finished": `reboot with monitor/0\.\n.*ci1 +active`,
			"A flapping host":                     `agent connected.*lifted inactive held by nic, by force.*web1 +active +up +default +\S+ +0 `,
			"Retire a host":                       `poweroff with \.\n.*web1: removed\nNAME[^\n]*\nci1[^\n]*\nweb2`,
			"Hand a host to another team":         `would move web/\d from web1.*web1 +active +up +search +\S+ +0 `,
			"Relabel, then move the work":         `drift: web/\d: web1 lacks tier=web.*drift 1 -> 0.*web1 +active +up +default +\S+ +0 `,
		},
		"workloads.md": {"From deploy to update to drain": `Serving HTTP.*revision 2.*site/0 is running.*web1 +decommissioned(.*site/\d +\S+ +running +healthy +0 +2){3}`},
		"history.md":   {"Auditors": "", "Proof": `ok: .*ok: `, "Export and restore": `web/0 is running.*restored \d+ events into new-data`},
	} {
		scripts := sections(t, page, "sh")
		must(t, errorIf(len(scripts) != len(wanted), "%s has %d procedures, and the test knows %d", page, len(scripts), len(wanted)))
		for heading, pattern := range wanted {
			if pattern == "" {
				continue // It follows for ever; the scripts of testdata cover it.
			}
			t.Run(heading, func(t *testing.T) {
				if t.Parallel(); strings.Contains(scripts[heading], "python3") {
					needs(t, "/usr/bin/python3")
				}
				r := manualFleet(t)
				cmd := exec.Command("sh", "-ec", ssh+scripts[heading]+"muster wait settled; muster get hosts; muster get placements")
				cmd.Dir, cmd.Env = r.dir, r.command().Env
				output, err := cmd.CombinedOutput()
				must(t, errorIf(err != nil || !matches("(?s)"+pattern, string(output)), "%v:\n%s", err, output))
			})
		}
	}
}

func TestTheManualsFilesApply(t *testing.T) {
	t.Parallel()
	r := testRig(t)
	must(t, r.up("--no-agent"))
	must(t, os.WriteFile(filepath.Join(r.dir, "host.yaml"), []byte(sections(t, "hosts.md", "yaml")["Host files"]), 0o600))
	examples, err := filepath.Abs("../../deploy/examples")
	must(t, err)
	output := r.ok(t, "apply", "-f", "host.yaml", examples)
	must(t, errorIf(!strings.Contains(output, "reserved for search") || strings.Count(output, "submitted") != 5, "it said %s", output))
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	t.Parallel()
	r := testRig(t)
	var visit func(path ...string)
	visit = func(path ...string) {
		help := r.ok(t, append(path, "--help")...)
		must(t, errorIf(!strings.Contains(help, "Examples:"), "%v has no example", path))
		_, rest, _ := strings.Cut(help, "Examples:")
		_, rest, _ = strings.Cut(rest, "\n\n")
		commands, _, _ := strings.Cut(rest, "Flags:")
		for _, match := range regexp.MustCompile(`(?m)^  (\w+) `).FindAllStringSubmatch(commands, -1) {
			if name := match[1]; name != "help" && name != "completion" {
				visit(strings.Fields(fmt.Sprint(strings.Join(path, " "), " ", name))...)
			}
		}
	}
	visit()
}
