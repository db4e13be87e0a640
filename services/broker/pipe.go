package broker

import (
	"net"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	// maxPendingBytes is about a full commit.
	maxPendingBytes = 1 << 20
	// closePatience is how long a closing connection waits for the server to read the rest.
	closePatience = time.Second
)

// buffered puts a buffer into the in-process pipe, where each write would wait until the server has read it. So the
// controller can decide the next commit while the server routes its replies. Without the buffer, a server that refuses
// credentials and a client that is still sending them would also both wait to write.
type buffered struct{ server *server.Server }

func (b buffered) InProcessConn() (net.Conn, error) {
	conn, err := b.server.InProcessConn()
	if err != nil {
		return nil, err
	}
	return newWriteBehind(conn), nil
}

// writeBehind is a connection that writes in the background, in order. A failed write closes it.
type writeBehind struct {
	net.Conn
	// done is closed when the background has ended.
	done chan struct{}

	mu sync.Mutex
	// changed wakes whoever waits for a change of the fields below.
	changed sync.Cond
	pending []byte
	// err refuses further writes.
	err error
}

func newWriteBehind(conn net.Conn) *writeBehind {
	w := &writeBehind{Conn: conn, done: make(chan struct{})}
	w.changed.L = &w.mu
	go w.drain()
	return w
}

// Write waits only while the buffer is full. A write deadline ends that wait, since it fails the background's write.
func (w *writeBehind) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.err == nil && len(w.pending) >= maxPendingBytes {
		w.changed.Wait()
	}
	if w.err != nil {
		return 0, w.err
	}
	w.pending = append(w.pending, data...)
	w.changed.Broadcast()
	return len(data), nil
}

// Close first delivers what was written.
func (w *writeBehind) Close() error {
	w.refuseWrites(net.ErrClosed)
	select {
	case <-w.done:
	case <-time.After(closePatience):
	}
	return w.Conn.Close()
}

func (w *writeBehind) refuseWrites(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.err = cause
	w.changed.Broadcast()
}

// drain writes from one buffer while the other fills.
func (w *writeBehind) drain() {
	defer close(w.done)
	var data []byte
	for {
		data = w.takePending(data[:0])
		if len(data) == 0 {
			return
		}
		if _, err := w.Conn.Write(data); err != nil {
			w.refuseWrites(err)
			// The reader must learn of it too, so that the client connects again.
			_ = w.Conn.Close()
			return
		}
	}
}

// takePending waits for data, and leaves an empty buffer in its place. It returns nothing once no more can come.
func (w *writeBehind) takePending(empty []byte) []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.err == nil && len(w.pending) == 0 {
		w.changed.Wait()
	}
	data := w.pending
	w.pending = empty
	w.changed.Broadcast()
	return data
}
