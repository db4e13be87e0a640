package broker

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestAllThatWasWrittenArrivesInOrderBeforeTheClose(t *testing.T) {
	// Its clock stands still while anything runs, so that a slow machine cannot outlast closePatience.
	synctest.Test(t, writeAndClose)
}

func writeAndClose(t *testing.T) {
	near, far := net.Pipe()
	conn := newWriteBehind(near)
	sent := make([]byte, 3*maxPendingBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		// The small buffer makes many writes of it.
		_, _ = io.CopyBuffer(conn, io.LimitReader(bytes.NewReader(sent), int64(len(sent))), make([]byte, 1000))
		_ = conn.Close()
	}()

	got, err := io.ReadAll(far)
	if err != nil || !bytes.Equal(got, sent) {
		t.Errorf("got %d bytes of %d, or other ones: %v", len(got), len(sent), err)
	}
}

func TestAWriterIsNotStuckBehindAServerThatReadsNothing(t *testing.T) {
	cases := map[string]struct {
		end  func(conn *writeBehind, far net.Conn) error
		want error
	}{
		"the server hangs up": {
			func(_ *writeBehind, far net.Conn) error { return far.Close() }, io.ErrClosedPipe,
		},
		"the deadline passes": {
			func(conn *writeBehind, _ net.Conn) error { return conn.SetWriteDeadline(time.Now()) },
			os.ErrDeadlineExceeded,
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			near, far := net.Pipe()
			conn := newWriteBehind(near)
			// One of these is on its way, and the other fills the buffer.
			for range 2 {
				if _, err := conn.Write(make([]byte, maxPendingBytes)); err != nil {
					t.Fatal(err)
				}
			}

			go func() { _ = c.end(conn, far) }()
			if _, err := conn.Write([]byte("more")); !errors.Is(err, c.want) {
				t.Errorf("the write gave %v, want %v", err, c.want)
			}
			if _, err := conn.Read(make([]byte, 1)); err == nil {
				t.Error("the reader does not learn of it")
			}
		})
	}
}

func TestAConnectionClosesThoughTheServerReadsNothing(t *testing.T) {
	near, _ := net.Pipe()
	conn := newWriteBehind(near)
	_, writeErr := conn.Write([]byte("unread"))
	if err := errors.Join(writeErr, conn.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := conn.Write([]byte("late")); err == nil {
		t.Error("a closed connection took a write")
	}
}
