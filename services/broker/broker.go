// Package broker embeds the NATS server that stores the log, with muster's accounts.
package broker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"path/filepath"
	"strconv"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/muster-fleet/muster/services/internal/folder"
	"github.com/muster-fleet/muster/services/internal/journal"
)

const (
	loopback = "127.0.0.1"
	// storeDir is where the server keeps its streams, under the folder that it is given.
	storeDir = server.JetStreamStoreDir
	// maxPayload is above the limit on a command, so that muster, not the server, refuses an oversized one.
	maxPayload = 8 << 20
)

// Config says where a broker keeps its data and where it listens.
type Config struct {
	Dir string
	// Port is on loopback; 0 picks a free one.
	Port int
	// Offline opens a folder that already holds a log, and no port.
	Offline bool
	// MaxLogBytes is the size at which the log refuses new writes. 0 keeps the log's own, or the default of 8 GiB.
	MaxLogBytes int64
	Log         zerolog.Logger
}

// Broker is a running NATS server. Any client on loopback may command it, as LocalActor.
type Broker struct {
	server *server.Server
	keys   keys
	unlock func()
}

// Start returns once the server accepts connections and the log's stream exists.
func Start(ctx context.Context, config Config) (*Broker, error) {
	if config.Offline && !exists(filepath.Join(config.Dir, storeDir)) {
		return nil, fmt.Errorf("%s holds no log", config.Dir)
	}
	unlock, err := folder.Lock(config.Dir)
	if err != nil {
		return nil, err
	}
	if exists(filepath.Join(config.Dir, restoreDir)) && !exists(filepath.Join(config.Dir, storeDir)) {
		unlock()
		return nil, fmt.Errorf("a restore into %s was interrupted; run muster log restore again", config.Dir)
	}
	broker, err := start(ctx, config, config.Dir)
	if err != nil {
		unlock()
		return nil, err
	}
	broker.unlock = unlock
	return broker, nil
}

func start(ctx context.Context, config Config, store string) (*Broker, error) {
	options := &server.Options{
		ServerName: "muster", Host: loopback, Port: config.Port, DontListen: config.Offline, NoSigs: true, MaxPayload: maxPayload,
		JetStream: true, StoreDir: store, SyncAlways: true, DisableJetStreamBanner: true,
		// The log's own limit refuses a commit cleanly; the server's could tear one.
		JetStreamMaxStore: math.MaxInt64 / 2, JetStreamMaxMemory: 1 << 30,
	}
	if config.Port == 0 {
		options.Port = server.RANDOM_PORT
	} else if err := checkPort(ctx, config.Port); err != nil {
		return nil, err
	}
	keys, err := loadKeys(config.Dir)
	if err != nil {
		return nil, err
	}
	if err := keys.secure(options); err != nil {
		return nil, err
	}
	broker := &Broker{keys: keys, unlock: func() {}}
	if broker.server, err = server.NewServer(options); err != nil {
		return nil, fmt.Errorf("configure the NATS server: %w", err)
	}
	if err := broker.run(ctx, config); err != nil {
		broker.Stop()
		return nil, err
	}
	return broker, nil
}

func checkPort(ctx context.Context, port int) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(loopback, strconv.Itoa(port)))
	if err != nil {
		return fmt.Errorf("cannot listen on port %d (%w); stop what holds it, or give another with --port", port, errors.Unwrap(err))
	}
	return listener.Close()
}

func (b *Broker) run(ctx context.Context, config Config) error {
	logger := serverLog{log: config.Log, fatal: make(chan error, 1)}
	b.server.SetLogger(logger, false, false)
	b.server.Start()
	for !b.server.ReadyForConnections(50 * time.Millisecond) {
		select {
		case err := <-logger.fatal:
			return fmt.Errorf("start the NATS server: %w", err)
		case <-ctx.Done():
			return ctx.Err()
		default:
		}
	}
	nc, err := b.Control("setup")
	if err != nil {
		return err
	}
	defer nc.Close()
	return journal.Open(nc).Create(ctx, config.MaxLogBytes)
}

// URL is where clients connect.
func (b *Broker) URL() string { return b.server.ClientURL() }

// Port is the one on which the server listens.
func (b *Broker) Port() int {
	address, _ := b.server.Addr().(*net.TCPAddr)
	return int(address.AddrPort().Port())
}

// Control connects a service of this process to the account that holds the log.
func (b *Broker) Control(name string) (*nats.Conn, error) {
	token, seed, err := user(b.keys.control, name, func(*jwt.UserClaims) {})
	if err != nil {
		return nil, err
	}
	return b.connect(name, token, seed)
}

// Fleet connects a client of this process, whose events will name the actor.
func (b *Broker) Fleet(actor string) (*nats.Conn, error) {
	token, seed, err := b.keys.fleetUser(actor, false)
	if err != nil {
		return nil, err
	}
	return b.connect(actor, token, seed)
}

func (b *Broker) connect(name, token, seed string) (*nats.Conn, error) {
	nc, err := nats.Connect("", nats.InProcessServer(b.server), nats.Name(name), nats.UserJWTAndSeed(token, seed),
		nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond))
	if err != nil {
		return nil, fmt.Errorf("connect %s: %w", name, err)
	}
	return nc, nil
}

// Stop shuts the server down and lets go of the folder.
func (b *Broker) Stop() {
	b.server.Shutdown()
	b.server.WaitForShutdown()
	b.unlock()
}

// serverLog passes on the server's warnings and errors.
type serverLog struct {
	log   zerolog.Logger
	fatal chan error
}

func (serverLog) Noticef(string, ...any) {}
func (serverLog) Debugf(string, ...any)  {}
func (serverLog) Tracef(string, ...any)  {}

func (l serverLog) Warnf(format string, args ...any)  { l.log.Warn().Msgf("nats: "+format, args...) }
func (l serverLog) Errorf(format string, args ...any) { l.log.Error().Msgf("nats: "+format, args...) }

func (l serverLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}
