// Package demo holds the fleet that muster up --demo starts. deploy/examples links to
// its files; they live here because a binary can embed only what is under its package.
package demo

import (
	"bytes"
	"embed"
	"io/fs"

	"github.com/muster-fleet/muster/cmd/muster/internal/manifest"
)

//go:embed *.yaml
var examples embed.FS

// Host is one of the demo's hosts.
type Host struct {
	Name   string
	Labels map[string]string
}

// Hosts returns six hosts in three racks.
func Hosts() []Host {
	var hosts []Host
	for _, rack := range [][2]string{{"ash", "r1"}, {"elm", "r2"}, {"oak", "r3"}} {
		hosts = append(hosts,
			Host{rack[0] + "1", map[string]string{"rack": rack[1], "disk": "ssd"}},
			Host{rack[0] + "2", map[string]string{"rack": rack[1], "disk": "hdd"}})
	}
	return hosts
}

// Workloads returns the examples.
func Workloads() (*manifest.Manifest, error) {
	names, err := fs.Glob(examples, "*.yaml")
	if err != nil {
		return nil, err
	}
	var all bytes.Buffer
	for _, name := range names {
		content, err := examples.ReadFile(name)
		if err != nil {
			return nil, err
		}
		all.WriteString("---\n")
		all.Write(content)
	}
	return manifest.Read([]string{manifest.Stdin}, &all)
}
