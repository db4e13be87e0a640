package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/client"
)

// httpFlags says where HTTP is served.
type httpFlags struct{ port int }

func (f *httpFlags) add(flags *pflag.FlagSet) {
	flags.IntVar(&f.port, "http-port", 0, "serve /healthz and /readyz on this port")
}

// site is what a control plane gives its HTTP server.
type site struct {
	// address is the one to listen on, and tls is nil for plain HTTP.
	address string
	tls     *tls.Config
	// own is the process's own connection, for probes and metrics.
	own *nats.Conn
	// dial connects with the content of a caller's .creds file. If it is nil, callers need none, and share own.
	dial func(creds []byte) (*nats.Conn, error)
	// probesOnly leaves out all but the probes and the metrics.
	probesOnly bool
	metrics    *prometheus.Registry
	log        zerolog.Logger
}

// listen opens the port, and returns its URL and a function that serves until its context ends. Both are empty if HTTP is off.
func (f httpFlags) listen(ctx context.Context, s site) (string, func(context.Context) error, error) {
	if f.port == 0 {
		return "", nil, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(s.address, strconv.Itoa(f.port)))
	if err != nil {
		return "", nil, fmt.Errorf("cannot listen on port %d (%w); stop what holds it, or give another with --http-port", f.port, errors.Unwrap(err))
	}
	url := "http://" + listener.Addr().String()
	if s.tls != nil {
		url, listener = "https://"+listener.Addr().String(), tls.NewListener(listener, s.tls)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		// An empty command writes nothing, and is answered only by a leader at the log's head.
		if _, err := client.New(s.own).Send(ctx, &api.Apply{}); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	})
	return url, func(ctx context.Context) error {
		server := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second}
		context.AfterFunc(ctx, func() { _ = server.Close() })
		if err := server.Serve(listener); ctx.Err() == nil {
			return err
		}
		return nil
	}, nil
}
