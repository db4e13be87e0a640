package broker

import (
	"fmt"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/wire"
)

// LocalActor is the admin as whom clients without credentials are let in.
const LocalActor = "local"

// crossing is a subject that the control account offers to the fleet account.
type crossing struct {
	subject string
	kind    jwt.ExportType
	// many allows several responses to a request, and identified tells the service who asks.
	many, identified bool
	// as renames the subject in the fleet account.
	as string
}

// crossings is all that clients can reach. Nothing in it appends to, purges or changes the log.
func crossings() []crossing {
	list := []crossing{
		{subject: api.CommandPrefix + ">", kind: jwt.Service, identified: true},
		{subject: wire.AgentPrefix + ">", kind: jwt.Service, identified: true},
		{subject: api.QueryPrefix + ">", kind: jwt.Service, identified: true},
		{subject: "$SRV.>", kind: jwt.Service, many: true},
		{subject: "$JS.API.CONSUMER.MSG.NEXT." + events.Stream + ".*", kind: jwt.Service, many: true},
		// Exporting the stream's own subjects would show publishes that it refused.
		{subject: wire.LivePrefix + ">", kind: jwt.Stream, as: events.AllSubjects},
		{subject: api.RefusedPrefix + ">", kind: jwt.Stream},
		{subject: wire.NudgePrefix + ">", kind: jwt.Stream},
		{subject: "$JS.API.INFO", kind: jwt.Service},
		{subject: "$JS.API.STREAM.NAMES", kind: jwt.Service},
	}
	for _, pattern := range []string{
		"ACK.%s.>", "API.STREAM.INFO.%s", "API.STREAM.MSG.GET.%s",
		"API.CONSUMER.CREATE.%s", "API.CONSUMER.CREATE.%s.>", "API.CONSUMER.DURABLE.CREATE.%s.*", "API.CONSUMER.DELETE.%s.*",
		"API.CONSUMER.INFO.%s.*", "API.CONSUMER.RESET.%s.*", "API.CONSUMER.NAMES.%s", "API.CONSUMER.LIST.%s",
	} {
		list = append(list, crossing{subject: "$JS." + fmt.Sprintf(pattern, events.Stream), kind: jwt.Service})
	}
	return list
}

// secure gives the server its accounts: CONTROL holds the log and the services, and FLEET everyone else.
func (k keys) secure(options *server.Options) error {
	system, control, fleet := account(k.system, "SYS"), account(k.control, "CONTROL"), account(k.fleet, "FLEET")
	control.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: jwt.NoLimit, MemoryStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit}
	for _, c := range crossings() {
		export := &jwt.Export{Subject: jwt.Subject(c.subject), Type: c.kind}
		if c.many {
			export.ResponseType = jwt.ResponseTypeStream
		}
		control.Exports.Add(export)
		fleet.Imports.Add(&jwt.Import{
			Account: control.Subject, Subject: export.Subject, LocalSubject: jwt.RenamingSubject(c.as), Type: c.kind, Share: c.identified,
		})
	}
	resolver := &server.MemAccResolver{}
	for _, claims := range []*jwt.AccountClaims{system, control, fleet} {
		token, err := claims.Encode(k.operator)
		if err == nil {
			err = resolver.Store(claims.Subject, token)
		}
		if err != nil {
			return fmt.Errorf("sign account %s: %w", claims.Name, err)
		}
	}
	operator := jwt.NewOperatorClaims(publicKey(k.operator))
	operator.Name, operator.SystemAccount = "muster", system.Subject
	if _, err := operator.Encode(k.operator); err != nil {
		return fmt.Errorf("sign the operator: %w", err)
	}
	options.TrustedOperators, options.SystemAccount, options.AccountResolver = []*jwt.OperatorClaims{operator}, system.Subject, resolver
	var err error
	options.DefaultSentinel, _, err = k.fleetUser(LocalActor, true)
	return err
}

func account(key nkeys.KeyPair, name string) *jwt.AccountClaims {
	claims := jwt.NewAccountClaims(publicKey(key))
	claims.Name = name
	return claims
}

func (k keys) fleetUser(name string, bearer bool) (token, seed string, err error) {
	return user(k.fleet, name, func(claims *jwt.UserClaims) {
		claims.BearerToken = bearer
		// These would look like the control plane's own word to other subscribers.
		claims.Pub.Deny.Add(events.AllSubjects, api.RefusedPrefix+">", wire.NudgePrefix+">")
	})
}

func user(account nkeys.KeyPair, name string, limit func(*jwt.UserClaims)) (token, seed string, err error) {
	key, err := nkeys.CreateUser()
	if err != nil {
		return "", "", err
	}
	claims := jwt.NewUserClaims(publicKey(key))
	claims.Name = name
	limit(claims)
	if token, err = claims.Encode(account); err != nil {
		return "", "", fmt.Errorf("sign user %s: %w", name, err)
	}
	secret, err := key.Seed()
	return token, string(secret), err
}

func publicKey(key nkeys.KeyPair) string {
	public, _ := key.PublicKey() // It fails only for a seed that did not parse.
	return public
}
