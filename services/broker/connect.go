package broker

import (
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	reconnectForever = -1
	reconnectWait    = 100 * time.Millisecond
)

// Control connects a service of this process to the account that holds the log.
func (b *Broker) Control(name string) (*nats.Conn, error) {
	if b.config.Identity != nil {
		return connect(b.server, name, b.config.Identity.stored.Control.option())
	}
	user, err := newLogin(b.keys.control, name, unlimited)
	if err != nil {
		return nil, err
	}
	return connect(b.server, name, user.option())
}

// Fleet connects an admin of this process, whose events will name the actor.
// It fails on a broker with an identity, which has no key to sign a user with.
func (b *Broker) Fleet(actor string) (*nats.Conn, error) {
	if b.config.Identity != nil {
		return nil, errors.New("this server holds no signing key")
	}
	user, err := b.keys.localAdmin(actor, false)
	if err != nil {
		return nil, err
	}
	return connect(b.server, actor, user.option())
}

// Connect connects within this process, with the caller's own credentials.
func (b *Broker) Connect(name string, credentials nats.Option) (*nats.Conn, error) {
	return connect(b.server, name, credentials)
}

func connect(to *server.Server, name string, credentials nats.Option) (*nats.Conn, error) {
	nc, err := nats.Connect("",
		nats.InProcessServer(buffered{to}),
		nats.Name(name),
		credentials,
		nats.MaxReconnects(reconnectForever),
		nats.ReconnectWait(reconnectWait),
		// The default handler would print to standard error.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	)
	if err != nil {
		return nil, fmt.Errorf("connect %s: %w", name, err)
	}
	return nc, nil
}
