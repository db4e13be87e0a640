package gateway

import (
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/muster-fleet/muster/services/internal/serve"
)

const (
	maxConnections = 256
	maxDials       = 32
	connectionIdle = 5 * time.Minute
)

// pool keeps one connection for each set of credentials in use.
type pool struct {
	dial func([]byte) (*nats.Conn, error)
	log  zerolog.Logger

	mu      sync.Mutex
	entries map[digest]*pooled
	// dials holds those under way. They are not entries yet, so that bad credentials push out nobody's connection.
	dials  map[digest]*pooled
	closed bool
}

type pooled struct {
	// nc or err is set once ready is closed.
	ready chan struct{}
	nc    *nats.Conn
	err   error
	users int
	used  time.Time
}

func newPool(dial func([]byte) (*nats.Conn, error), log zerolog.Logger) *pool {
	return &pool{dial: dial, log: log, entries: map[digest]*pooled{}, dials: map[digest]*pooled{}}
}

// acquire lends a connection, which stays open until release unless the server closes it.
func (p *pool) acquire(creds credentials) (nc *nats.Conn, release func(), err error) {
	entry, first := p.join(creds.key)
	if entry == nil {
		return nil, nil, serve.Busy("%d callers are connecting, which is the limit", maxDials)
	}
	if first {
		p.connect(creds, entry)
	}
	<-entry.ready
	return entry.nc, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		entry.users, entry.used = entry.users-1, time.Now()
	}, entry.err
}

func (p *pool) join(key digest) (entry *pooled, first bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// The connection of a revoked or expired user has closed by itself. A new dial gets the server's verdict.
	if entry = p.entries[key]; entry == nil || entry.nc.IsClosed() {
		delete(p.entries, key)
		entry = p.dials[key]
	}
	if first = entry == nil; first {
		if len(p.dials) >= maxDials {
			return nil, false
		}
		entry = &pooled{ready: make(chan struct{})}
		p.dials[key] = entry
	}
	entry.users++
	return entry, first
}

func (p *pool) connect(creds credentials, entry *pooled) {
	defer close(entry.ready)
	// A dial may wipe what it was given.
	nc, err := p.dial(slices.Clone(creds.content))
	p.mu.Lock()
	defer p.mu.Unlock()
	switch delete(p.dials, creds.key); {
	case refusesCredentials(err):
		entry.err = refuseCaller("the NATS server refuses these credentials: they are unknown, expired or revoked")
	case err != nil:
		p.log.Warn().Str("error", creds.redact(err)).Msg("cannot connect a caller")
		entry.err = serve.Busy("the gateway cannot connect to the NATS server")
	case p.closed || len(p.entries) >= maxConnections && !p.evict():
		nc.Close()
		entry.err = serve.Busy("the gateway has no room for another caller; the limit is %d", maxConnections)
	default:
		entry.nc, p.entries[creds.key] = nc, entry
	}
}

// evict closes the connection that has been idle longest, if any is idle.
func (p *pool) evict() bool {
	var oldest *pooled
	var oldestKey digest
	for key, entry := range p.entries {
		if entry.users == 0 && (oldest == nil || entry.used.Before(oldest.used)) {
			oldest, oldestKey = entry, key
		}
	}
	if oldest != nil {
		oldest.nc.Close()
		delete(p.entries, oldestKey)
	}
	return oldest != nil
}

func (p *pool) expire(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, entry := range p.entries {
		if entry.users == 0 && now.Sub(entry.used) > connectionIdle {
			entry.nc.Close()
			delete(p.entries, key)
		}
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, entry := range p.entries {
		entry.nc.Close()
	}
	p.closed = true
}
