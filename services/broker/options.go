package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
)

const (
	loopback = "127.0.0.1"
	// maxPayload is above the limit on a command, so that muster, not the server, refuses an oversized one.
	maxPayload = 8 << 20
	// accountSync is how often a server asks the others whether it has missed a revocation.
	accountSync = time.Second
)

func (c Config) address() string { return cmp.Or(c.Address, loopback) }

func (c Config) check() error {
	switch {
	case c.Offline && !exists(filepath.Join(c.Dir, storeDir)) && !exists(filepath.Join(c.Dir, clusterDir)):
		return fmt.Errorf("%s holds no log", c.Dir)
	case len(c.Peers) > 0 && c.Identity == nil:
		return errors.New("the servers of a cluster must trust the same keys; give each an --identity, which muster creds server makes")
	}
	return cmp.Or(c.CheckExposure(), checkPeers(c.Peers))
}

// CheckExposure refuses an address beyond loopback, unless there are credentials and TLS or Insecure is set.
func (c Config) CheckExposure() error {
	ip := net.ParseIP(c.address())
	switch {
	case ip == nil && c.address() != "localhost":
		return fmt.Errorf("cannot listen on %q, which is no IP address; give one such as 0.0.0.0, and the port with --port", c.Address)
	case ip == nil || ip.IsLoopback() || c.Insecure:
		return nil
	case c.Identity == nil:
		return fmt.Errorf("will not listen on %s without credentials and TLS, since anyone there could run programs on every host\n"+
			"hint: give --identity (see muster creds --help), or accept that with --insecure", c.Address)
	case c.NoTLS:
		return fmt.Errorf("will not listen on %s without TLS\nhint: leave out --no-tls, or accept that with --insecure", c.Address)
	}
	return nil
}

func (b *Broker) options(ctx context.Context, store string) (*server.Options, error) {
	config := b.config
	options := &server.Options{
		ServerName: "muster", Host: config.address(), Port: cmp.Or(config.Port, server.RANDOM_PORT), DontListen: config.Offline,
		NoSigs: true, MaxPayload: maxPayload, MaxControlLine: 16 << 10,
		JetStream: true, StoreDir: store, SyncAlways: true, DisableJetStreamBanner: true,
		// The log's own limit refuses a commit cleanly; the server's could tear one.
		JetStreamMaxStore: math.MaxInt64 / 2, JetStreamMaxMemory: 1 << 30,
	}
	if err := checkPort(ctx, config.address(), config.Port, "--port"); err != nil {
		return nil, err
	}
	admit := b.admitAnyone
	if config.Identity != nil {
		admit = b.admitByCredentials
	}
	signed, err := admit(options)
	if err != nil {
		return nil, err
	}
	operator, err := jwt.DecodeOperatorClaims(signed.Operator)
	if err != nil {
		return nil, fmt.Errorf("read the operator's claims: %w", err)
	}
	options.TrustedOperators, options.SystemAccount = []*jwt.OperatorClaims{operator}, operator.SystemAccount
	if len(config.Peers) > 0 {
		return options, b.route(ctx, options)
	}
	return options, refile(store, subjectOf(signed.Control))
}

func (b *Broker) admitAnyone(options *server.Options) (signed trust, err error) {
	if b.keys, err = loadKeys(b.config.Dir); err != nil {
		return signed, err
	}
	if signed, err = b.keys.sign(func(*jwt.AccountClaims) {}); err != nil {
		return signed, err
	}
	options.AccountResolver = &server.MemAccResolver{}
	for _, token := range signed.accounts() {
		err = cmp.Or(err, options.AccountResolver.Store(subjectOf(token), token))
	}
	local, bad := b.keys.localAdmin(LocalActor, true)
	options.DefaultSentinel = local.JWT
	return signed, cmp.Or(err, bad)
}

// admitByCredentials keeps the accounts in the data folder, where a revocation outlasts a restart.
func (b *Broker) admitByCredentials(options *server.Options) (trust, error) {
	id, dir := b.config.Identity, filepath.Join(b.config.Dir, accountsDir)
	if options.ServerName = id.Name(); !b.config.NoTLS {
		options.TLSConfig, options.TLSTimeout = id.TLS(), 5
	}
	options.AuthTimeout = 10
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return trust{}, err
	}
	resolver, err := server.NewDirAccResolver(dir, 0, accountSync, server.NoDelete)
	if err != nil {
		return trust{}, fmt.Errorf("%s: %w", dir, err)
	}
	options.AccountResolver = resolver
	for _, token := range id.stored.Trust.accounts() {
		key := subjectOf(token)
		// The resolver would replace a broken file in silence, and so let revoked users back in.
		if kept, err := resolver.LoadAcc(key); err == nil && subjectOf(kept) != key {
			return trust{}, fmt.Errorf("%s is damaged, and may have held revocations; delete it, start again, and run muster creds push", filepath.Join(dir, key+".jwt"))
		}
		// It keeps whichever is newer.
		if err := resolver.Store(key, token); err != nil {
			return trust{}, fmt.Errorf("%s: %w", dir, err)
		}
	}
	return id.stored.Trust, nil
}

func checkPort(ctx context.Context, address string, port int, flag string) error {
	if port == 0 {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(address, strconv.Itoa(port)))
	if errors.Is(err, syscall.EADDRNOTAVAIL) {
		return fmt.Errorf("cannot listen on %s, which is no address of this machine; give another with --listen", address)
	} else if err != nil {
		return fmt.Errorf("cannot listen on port %d of %s (%w); stop what holds it, or give another with %s", port, address, errors.Unwrap(err), flag)
	}
	return listener.Close()
}
