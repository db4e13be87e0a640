package main

import (
	"bufio"
	"net"
	"strings"
	"testing"
)

func TestAnOlderNATSGetsAClearMessage(t *testing.T) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = listener.Close() }()
	// Its greeting is all that muster goes by.
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				_, _ = conn.Write([]byte(`INFO {"version":"2.11.9","headers":true,"max_payload":1048576}` + "\r\n"))
				for lines := bufio.NewScanner(conn); lines.Scan(); {
					if lines.Text() == "PING" {
						_, _ = conn.Write([]byte("PONG\r\n"))
					}
				}
			}()
		}
	}()
	output, code := testRig(t).run("server", "--nats", "nats://user:hunter2@"+listener.Addr().String())
	if code != 3 || !strings.Contains(output, "is version 2.11.9, and muster needs the atomic batches of 2.12") || strings.Contains(output, "hunter2") {
		t.Errorf("exit code %d: %s", code, output)
	}
}
