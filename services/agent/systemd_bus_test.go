package agent

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"testing"

	systemd "github.com/coreos/go-systemd/v22/dbus"
)

func TestACallThatIsHungUpOnSaysSoInPlainWords(t *testing.T) {
	// A socket's path must be short.
	dir, err := os.MkdirTemp("", "bus")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket := filepath.Join(dir, "socket")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })

	// This systemd never answers, and the agent hangs up as soon as it has connected.
	ctx, hangUp := context.WithCancel(t.Context())
	go func() {
		conn, err := listener.Accept()
		hangUp()
		if err == nil {
			<-t.Context().Done()
			_ = conn.Close()
		}
	}()

	err = newBus(ctx, socket).call(func(context.Context, *systemd.Conn) error { return nil })
	expect(t, errorText(err), "the connection to systemd closed before it answered")
}
