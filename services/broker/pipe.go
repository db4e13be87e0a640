package broker

import (
	"io"
	"net"

	"github.com/nats-io/nats-server/v2/server"
)

// buffered puts a buffer into the in-process pipe. With none, a server that refuses credentials
// and a client that is still sending them both wait to write.
type buffered struct{ server *server.Server }

func (b buffered) InProcessConn() (net.Conn, error) {
	far, err := b.server.InProcessConn()
	if err != nil {
		return nil, err
	}
	client, near := net.Pipe()
	go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
	go func() { _, _ = io.Copy(near, far); _ = near.Close() }()
	return client, nil
}
