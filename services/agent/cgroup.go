package agent

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/muster-fleet/muster/events"
)

// cgroups gives each process a cgroup v2 of its own: for its limits, and so that nothing that it starts can outlive it.
// The zero value does nothing.
type cgroups struct {
	dir string
	// limits is set if the cpu and memory controllers are at hand.
	limits bool
}

func openCgroups(config Config) cgroups {
	if config.Cgroup == "" {
		return cgroups{}
	}
	_, err := os.Stat(filepath.Join(filepath.Dir(config.Cgroup), "cgroup.controllers"))
	if err == nil {
		err = os.MkdirAll(config.Cgroup, 0o755)
	}
	c := cgroups{dir: config.Cgroup}
	if err != nil {
		c.dir = ""
	} else {
		// The parent's may be on already, or not ours to set.
		_ = setCgroup(filepath.Dir(c.dir), "cgroup.subtree_control", "+cpu +memory")
		c.limits = setCgroup(c.dir, "cgroup.subtree_control", "+cpu +memory") == nil
	}
	if !c.limits {
		config.Log.Info().Msgf("processes get no cpu or memory limits, since %s is no cgroup v2 in which this agent may set them", config.Cgroup)
	}
	return c
}

func setCgroup(dir, name, value string) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}

// of names a job's cgroup after its folder too, so that an agent on a copy of that folder cannot sweep it.
func (c cgroups) of(j job) string {
	return filepath.Join(c.dir, j.name()+"-"+events.Hash([]byte(j.dir))[:8])
}

// enter moves a keeper, before it starts anything, into a new cgroup with the job's limits.
func (c cgroups) enter(j job, pid int) error {
	const period, leastQuota = 100_000, 1000 // In microseconds.
	if c.dir == "" {
		return nil
	}
	dir, asked := c.of(j), j.Template.Resources
	err := os.MkdirAll(dir, 0o755)
	if c.limits && asked.CPUMillis > 0 {
		err = errors.Join(err, setCgroup(dir, "cpu.max", fmt.Sprint(max(asked.CPUMillis*period/1000, leastQuota), period)))
	}
	if c.limits && asked.MemoryBytes > 0 {
		err = errors.Join(err, setCgroup(dir, "memory.max", strconv.FormatInt(asked.MemoryBytes, 10)))
	}
	return errors.Join(err, setCgroup(dir, "cgroup.procs", strconv.Itoa(pid)))
}

// sweep kills whatever is left in a job's cgroup, and reports whether there was anything.
func (c cgroups) sweep(j job) bool {
	if c.dir == "" {
		return false
	}
	dir := c.of(j)
	if status, _ := os.ReadFile(filepath.Join(dir, "cgroup.events")); !bytes.Contains(status, []byte("populated 1")) {
		return false
	}
	// Kernels before 5.14 have no cgroup.kill; the mark must do there.
	return setCgroup(dir, "cgroup.kill", "1") == nil
}

func (c cgroups) remove(j job) {
	if c.dir != "" {
		_ = os.Remove(c.of(j)) // It may never have been made.
	}
}
