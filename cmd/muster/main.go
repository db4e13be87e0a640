// Command muster runs and drives an event-sourced control plane for a fleet of hosts.
package main

import (
	"os"

	"github.com/muster-fleet/muster/cmd/muster/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
