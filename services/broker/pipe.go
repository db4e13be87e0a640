package broker

import (
	"bytes"
	"cmp"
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
// While it is idle it holds no buffer and no goroutine, since the gateway has hundreds.
type writeBehind struct {
	net.Conn

	mu sync.Mutex
	// changed wakes whoever waits for a change of the fields below.
	changed sync.Cond
	// pending is nil while nothing waits for the background.
	pending *bytes.Buffer
	// draining is set while the background runs.
	draining bool
	// err refuses further writes.
	err error
}

var pendingBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func newWriteBehind(conn net.Conn) *writeBehind {
	w := &writeBehind{Conn: conn}
	w.changed.L = &w.mu
	return w
}

// Write waits only while the buffer is full. A write deadline ends that wait, since it fails the background's write.
func (w *writeBehind) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.err == nil && w.pending != nil && w.pending.Len() >= maxPendingBytes {
		w.changed.Wait()
	}
	if w.err != nil {
		return 0, w.err
	}

	if w.pending == nil {
		w.pending = pendingBuffers.Get().(*bytes.Buffer)
	}
	if !w.draining {
		w.draining = true
		go w.drain()
	}
	return w.pending.Write(data)
}

// Close first delivers what was written, as far as the server reads it within closePatience.
func (w *writeBehind) Close() error {
	w.refuseWrites(net.ErrClosed)
	giveUp := time.AfterFunc(closePatience, func() { _ = w.Conn.Close() })
	defer giveUp.Stop()

	w.mu.Lock()
	defer w.mu.Unlock()
	for w.draining {
		w.changed.Wait()
	}
	return w.Conn.Close()
}

func (w *writeBehind) refuseWrites(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.err = cmp.Or(w.err, cause)
	w.changed.Broadcast()
}

// drain writes from one buffer while the next fills, until nothing is left.
func (w *writeBehind) drain() {
	for buffer := w.takePending(); buffer != nil; buffer = w.takePending() {
		if _, err := buffer.WriteTo(w.Conn); err != nil {
			w.refuseWrites(err)
			// The reader must learn of it too, so that the client connects again.
			_ = w.Conn.Close()
		}
		buffer.Reset()
		pendingBuffers.Put(buffer)
	}
}

// takePending returns what waits. If nothing does, the background must end.
func (w *writeBehind) takePending() *bytes.Buffer {
	w.mu.Lock()
	defer w.mu.Unlock()
	buffer := w.pending
	w.pending = nil
	w.draining = buffer != nil
	w.changed.Broadcast()
	return buffer
}
