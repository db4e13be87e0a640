package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

// bus is a connection to systemd's private socket, which needs no bus daemon. It connects when it must, because
// systemd drops its connections when it is upgraded.
type bus struct {
	ctx    context.Context
	socket string

	mu   sync.Mutex
	conn *systemd.Conn
	// hangUp closes the sockets of conn, and those of a connection that is still being made.
	hangUp func()
}

func newBus(ctx context.Context, socket string) *bus {
	return &bus{ctx: ctx, socket: cmp.Or(socket, defaultSystemdSocket()), hangUp: func() {}}
}

// defaultSystemdSocket is that of the system's systemd for root, and else that of the user's.
func defaultSystemdSocket() string {
	runtimeDir := "/run"
	if uid := os.Getuid(); uid != 0 {
		runtimeDir = cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), "/run/user/"+strconv.Itoa(uid))
	}
	return filepath.Join(runtimeDir, "systemd/private")
}

// call lets do talk to systemd, for at most callTimeout. The D-Bus library heeds no deadline while it authenticates
// or writes, so the limit is enforced by hanging up.
func (b *bus) call(do func(context.Context, *systemd.Conn) error) error {
	ctx, cancel := context.WithTimeout(b.ctx, callTimeout)
	defer cancel()

	conn, hangUp, err := b.connect(ctx)
	if err == nil {
		disarm := context.AfterFunc(ctx, hangUp)
		err = do(ctx, conn)
		disarm()
	}

	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("systemd did not answer within %s", callTimeout)
	}
	// Calls share the connection, so this is how one learns that another has given up.
	if errors.Is(err, dbus.ErrClosed) || errors.Is(err, net.ErrClosed) {
		return errors.New("the connection to systemd closed before it answered")
	}
	return err
}

// connect returns the connection, with the function that closes it. It gives up when ctx ends.
func (b *bus) connect(ctx context.Context) (*systemd.Conn, func(), error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.conn != nil && b.conn.Connected() {
		return b.conn, b.hangUp, nil
	}
	b.hangUp()

	// The connection outlives this call, but is closed if the call ends before it is made.
	lifetime, hangUp := context.WithCancel(b.ctx)
	disarm := context.AfterFunc(ctx, hangUp)
	defer disarm()

	conn, err := systemd.NewConnection(func() (*dbus.Conn, error) { return b.dial(lifetime) })
	b.conn = conn
	b.hangUp = hangUp
	if err != nil {
		return nil, nil, fmt.Errorf("connect to systemd: %w", err)
	}
	return conn, hangUp, nil
}

// dial opens a socket that closes when lifetime ends.
func (b *bus) dial(lifetime context.Context) (*dbus.Conn, error) {
	conn, err := dbus.Dial("unix:path="+dbus.EscapeBusAddressValue(b.socket), dbus.WithContext(lifetime))
	if err != nil {
		return nil, err
	}

	byUserID := dbus.AuthExternal(strconv.Itoa(os.Getuid()))
	if err := conn.Auth([]dbus.Auth{byUserID}); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func (b *bus) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.hangUp()
}

// refused reports whether an error is systemd's own answer. After any other, the call may yet have taken effect.
func refused(err error) bool {
	_, answered := errors.AsType[dbus.Error](err)
	return answered
}
