package broker

import (
	"fmt"
	"regexp"
	"time"

	"github.com/rs/zerolog"
)

// serverLog passes on the server's warnings and errors.
type serverLog struct {
	log   zerolog.Logger
	fatal chan error
}

func newServerLog(log zerolog.Logger) serverLog {
	// Anyone who can reach the port can make the server complain.
	return serverLog{log: log.Sample(&zerolog.BurstSampler{Burst: 20, Period: time.Second}), fatal: make(chan error, 1)}
}

func (serverLog) Noticef(string, ...any) {}
func (serverLog) Debugf(string, ...any)  {}
func (serverLog) Tracef(string, ...any)  {}

func (l serverLog) Warnf(format string, args ...any)  { l.log.Warn().Msg(redacted(format, args)) }
func (l serverLog) Errorf(format string, args ...any) { l.log.Error().Msg(redacted(format, args)) }

func (l serverLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}

// tokens matches the JWTs and the seeds that the server may quote from a client.
var tokens = regexp.MustCompile(`eyJ[\w-]+\.[\w-]+\.[\w-]+|\bS[OAU][A-Z2-7]{56}\b`)

func redacted(format string, args []any) string {
	return "nats: " + tokens.ReplaceAllString(fmt.Sprintf(format, args...), "[redacted]")
}
