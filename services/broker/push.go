package broker

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// System is the option that connects to the account through which Push speaks.
func (k *Keys) System() (nats.Option, error) {
	user, err := newLogin(k.keys.system, "creds", unlimited)
	return user.option(), err
}

// Push gives the servers this release's accounts, with every revocation, and returns the names of those that took them.
// One that is down learns them from the others when it returns.
func (k *Keys) Push(nc *nats.Conn) ([]string, error) {
	// Another copy of this folder may have revoked others, and signing without them would let them back in.
	err := gather(nc, fmt.Sprintf("$SYS.REQ.ACCOUNT.%s.CLAIMS.LOOKUP", publicKey(k.keys.fleet)), "", func(reply []byte) error {
		if held, err := jwt.DecodeAccountClaims(string(reply)); err == nil && held.Issuer == publicKey(k.keys.operator) {
			maps.Copy(k.stored.Revoked, held.Revocations)
			k.stored.Signed = max(k.stored.Signed, held.IssuedAt)
		}
		return nil
	})
	if err == nil {
		err = k.supersede()
	}
	if err != nil {
		return nil, err
	}
	signed, err := k.signed()
	if err != nil {
		return nil, err
	}
	took := map[string]bool{}
	for _, token := range []string{signed.Control, signed.Fleet} {
		clear(took)
		err := gather(nc, "$SYS.REQ.CLAIMS.UPDATE", token, func(reply []byte) error {
			var answer server.ServerAPIClaimUpdateResponse
			if err := json.Unmarshal(reply, &answer); err != nil || answer.Server == nil {
				return errors.New("the answer to an update of the accounts is not a NATS server's")
			}
			if answer.Error != nil {
				return fmt.Errorf("server %s refused the accounts: %s", answer.Server.Name, answer.Error.Description)
			}
			took[answer.Server.Name] = true
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return slices.Sorted(maps.Keys(took)), nil
}

// gather passes on the replies of all servers, of which there must be one at least.
func gather(nc *nats.Conn, subject, body string, visit func([]byte) error) error {
	replies, err := nc.SubscribeSync(nc.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = replies.Unsubscribe() }()
	if err := nc.PublishRequest(subject, replies.Subject, []byte(body)); err != nil {
		return err
	}
	msg, err := replies.NextMsg(5 * time.Second)
	if err != nil {
		return fmt.Errorf("no server takes accounts (%w); one that muster does not run needs a full resolver", err)
	}
	for ; err == nil; msg, err = replies.NextMsg(300 * time.Millisecond) {
		if err := visit(msg.Data); err != nil {
			return err
		}
	}
	return nil
}
