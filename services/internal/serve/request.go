package serve

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/nats-io/nats.go"
)

// ErrLinkLost ends a request whose answer can no longer come.
var ErrLinkLost = errors.New("the connection was lost before the answer came")

// Request is the connection's own, except that it gives up on a server that has gone or fallen silent, and turns to another.
// A paused or cut-off server keeps its sockets open, and the client's pings would take far longer to tell.
func Request(ctx context.Context, nc *nats.Conn, subject string, body []byte) (*nats.Msg, error) {
	const slow, silent = 500 * time.Millisecond, time.Second
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	reconnects := nc.Stats().Reconnects
	watch := time.AfterFunc(slow, func() {
		for ctx.Err() == nil {
			// With one server there is nowhere else to go, and it may only be busy.
			if len(nc.Servers()) > 1 && nc.IsConnected() && errors.Is(nc.FlushTimeout(silent), nats.ErrTimeout) && nc.Stats().Reconnects == reconnects && nc.IsConnected() {
				_ = nc.ForceReconnect()
			}
			if !nc.IsConnected() || nc.Stats().Reconnects != reconnects {
				cancel(ErrLinkLost)
			}
			Sleep(ctx, slow)
		}
	})
	defer watch.Stop()
	msg, err := nc.RequestWithContext(ctx, subject, body)
	// A forced reconnect ends every request of the connection, each of which may yet be carried out.
	if errors.Is(err, nats.ErrDisconnected) || errors.As(err, new(*net.OpError)) || err != nil && errors.Is(context.Cause(ctx), ErrLinkLost) {
		return nil, ErrLinkLost
	}
	return msg, err
}
