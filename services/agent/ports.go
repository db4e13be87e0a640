package agent

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"strconv"
	"syscall"

	"github.com/muster-fleet/muster/services/internal/core/reconcile"
)

// These leave the choice of port or address to the kernel.
const (
	anyPort      = 0
	allAddresses = ""
)

// portsFree returns a reconcile.PortError if another program holds one of a job's ports. That program's answers would
// otherwise pass the job's health check.
func (cs *checks) portsFree(j job) error {
	for _, name := range slices.Sorted(maps.Keys(j.Ports)) {
		number := j.Ports[name]
		hosts := []string{cs.host}
		// The work may listen on every address. An automatic port is cheap to change, so it must be free on all.
		if j.IsAutomaticPort(name) {
			hosts = append(hosts, allAddresses)
		}

		for _, host := range hosts {
			// Any other error, such as a port that is only for root, may not apply to the work.
			err := tryListen(cs.ctx, host, number)
			if errors.Is(err, syscall.EADDRINUSE) {
				return reconcile.PortError{Name: name, Number: number}
			}
		}
	}
	return nil
}

// tryListen listens on a port, and frees it again at once.
func tryListen(ctx context.Context, host string, port int) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", hostPort(host, port))
	if err != nil {
		return err
	}
	stopListening(listener.(*net.TCPListener))
	return listener.Close()
}

// stopListening acts on every copy of the socket, which Close does not. A child that the agent has just forked, such
// as a health command, holds a copy until it runs its program. The next try would find the port taken until then.
func stopListening(listener *net.TCPListener) {
	socket, err := listener.SyscallConn()
	if err != nil {
		return
	}
	_ = socket.Control(func(fd uintptr) {
		// Only Linux can shut a listener down.
		_ = syscall.Shutdown(int(fd), syscall.SHUT_RD)
	})
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
