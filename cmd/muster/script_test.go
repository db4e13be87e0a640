package main

import (
	"errors"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// The scripts run the real binary. Beside testscript's own commands they have:
//
//	up [FLAG...]                 start muster up --no-agent, and point NATS_URL at it
//	agent NAME [FLAG...]         start an agent in the folder NAME, and wait until it serves
//	spawn NAME ARG...            start muster in the background, with its output in NAME.log
//	signal NAME SIGNAL           signal one of those, and wait for it to end unless that is STOP or CONT
//	exit CODE ARG...             run muster, and expect that exit code
//	until PATTERN ARG...         run muster until what it prints matches; with !, until it does not
//	logged NAME PATTERN          wait until NAME.log matches
//	processes N MARKER           expect N running processes of the agents' with MARKER in their command line
//	capture VAR PATTERN          set VAR to the first group that PATTERN finds in the last stdout
func scriptParams() testscript.Params {
	rigOf := func(ts *testscript.TestScript) *rig { return ts.Value("rig").(*rig) }
	type script = testscript.TestScript
	return testscript.Params{
		Setup: func(env *testscript.Env) error {
			r := newRig(env.WorkDir)
			env.Values["rig"] = r
			env.Setenv("NATS_URL", "nats://127.0.0.1:1")
			env.Setenv("ESC", "\x1b")
			env.Setenv("LC_ALL", "C.UTF-8")
			env.Defer(r.close)
			return nil
		},
		Cmds: map[string]func(*script, bool, []string){
			"up": func(ts *script, _ bool, args []string) {
				ts.Check(rigOf(ts).up(append([]string{"--no-agent"}, args...)...))
				ts.Setenv("NATS_URL", rigOf(ts).url)
			},
			"agent": func(ts *script, _ bool, args []string) { ts.Check(rigOf(ts).agent(args[0], args[1:]...)) },
			"spawn": func(ts *script, _ bool, args []string) { ts.Check(rigOf(ts).start(args[0], args[1:]...)) },
			"signal": func(ts *script, _ bool, args []string) {
				signals := map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL, "STOP": syscall.SIGSTOP, "CONT": syscall.SIGCONT}
				ts.Check(rigOf(ts).signal(args[0], signals[args[1]]))
			},
			"exit": func(ts *script, _ bool, args []string) {
				code := 0
				if exit, ok := errors.AsType[*exec.ExitError](ts.Exec("muster", args[1:]...)); ok {
					code = exit.ExitCode()
				}
				ts.Check(errorIf(strconv.Itoa(code) != args[0], "exit code %d", code))
			},
			"until": func(ts *script, negated bool, args []string) {
				ts.Check(eventually(func() error {
					output, code := rigOf(ts).run(args[1:]...)
					return errorIf(code != 0 || matches(args[0], output) == negated, "exit code %d:\n%s", code, output)
				}))
			},
			"logged": func(ts *script, _ bool, args []string) { ts.Check(rigOf(ts).logged(args[0], args[1])) },
			"processes": func(ts *script, _ bool, args []string) {
				found := len(rigOf(ts).work(args[1]))
				ts.Check(errorIf(strconv.Itoa(found) != args[0], "%d processes", found))
			},
			"capture": func(ts *script, _ bool, args []string) {
				match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
				ts.Check(errorIf(match == nil, "no match"))
				ts.Setenv(args[0], match[1])
			},
		},
	}
}

func matches(pattern, text string) bool {
	return regexp.MustCompile("(?m)" + pattern).MatchString(text)
}

func (r *rig) logged(name, pattern string) error {
	return eventually(func() error {
		return errorIf(!matches(pattern, r.output(name)), "%s.log:\n%.4000s", name, r.output(name))
	})
}

func (r *rig) agent(name string, flags ...string) error {
	if !slices.Contains(flags, "--driver") {
		flags = append(flags, "--driver", "process", "--cgroup", "")
	}
	if err := r.start(name, append([]string{"agent", "--name", name, "--data", name}, flags...)...); err != nil {
		return err
	}
	if err := r.logged(name, "INF (serving|connected)"); err != nil {
		return err
	}
	return eventually(func() error {
		output, _ := r.run("events", "--host", name, "--type", "agent.connected", "--type", "host.reserved", "--type", "host.released")
		last := output[strings.LastIndex(strings.TrimSpace(output), "\n")+1:]
		return errorIf(!strings.Contains(last, "connected for") && !strings.Contains(r.output(name), "is free"), "%s has not taken up its node", name)
	})
}

func TestScripts(t *testing.T) {
	params := scriptParams()
	params.Dir = "testdata/script"
	t.Parallel()
	testscript.Run(t, params)
}

func TestAnsible(t *testing.T) {
	needs(t, "ansible-inventory")
	params := scriptParams()
	params.Files = []string{"testdata/ansible.txtar"}
	t.Parallel()
	testscript.Run(t, params)
}
