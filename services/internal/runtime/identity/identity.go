// Package identity carries a caller's rights through NATS. A role travels as tags in the caller's signed credentials.
// The NATS server limits the subjects that each role may use. The services check the rest, with package access.
package identity

import (
	"bytes"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/goccy/go-json"
	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"

	"github.com/muster-fleet/muster/services/internal/core/access"
)

// OwnerToken spells an owner so that it survives in a tag, which is put in lower case, and as one token of a subject.
// A capital becomes ! and the small letter, and a dot becomes ~. So Team.a gives !team~a.
func OwnerToken(owner string) string {
	var token strings.Builder
	for _, r := range strings.ReplaceAll(owner, ".", "~") {
		if unicode.IsUpper(r) {
			token.WriteByte('!')
		}
		token.WriteRune(unicode.ToLower(r))
	}
	return token.String()
}

// ownerOf undoes OwnerToken.
func ownerOf(token string) string {
	parts := strings.Split(strings.ReplaceAll(token, "~", "."), "!")
	for i, part := range parts[1:] {
		first := min(len(part), 1)
		parts[i+1] = strings.ToUpper(part[:first]) + part[first:]
	}
	return strings.Join(parts, "")
}

// Tags returns the caller's rights as its credentials carry them.
func Tags(c access.Caller) jwt.TagList {
	tags := jwt.TagList{"role:" + c.Role}
	for _, owner := range c.Owners {
		tags = append(tags, "owner:"+OwnerToken(owner))
	}
	if c.Host != "" {
		tags = append(tags, "host:"+c.Host)
	}
	return tags
}

func fromTags(name string, tags []string) access.Caller {
	c := access.Caller{Name: name}
	for _, tag := range tags {
		key, value, _ := strings.Cut(tag, ":")
		switch key {
		case "role":
			c.Role = value
		case "owner":
			c.Owners = append(c.Owners, ownerOf(value))
		case "host":
			c.Host = value
		}
	}
	return c
}

// InfoHeader is set by the server on a request that crosses into the control account.
// It holds the caller's whole JWT: never log it.
const InfoHeader = "Nats-Request-Info"

// headerBuffers spares each heartbeat a copy of its header, which is several times its size.
var headerBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// FromHeader returns the caller that an InfoHeader names.
func FromHeader(header string) access.Caller {
	var info struct {
		Kind    string   `json:"kind"`
		NameTag string   `json:"name_tag"`
		Tags    []string `json:"tags"`
		Server  string   `json:"server"`
		ID      uint64   `json:"id"`
	}
	buffer := headerBuffers.Get().(*bytes.Buffer)
	defer headerBuffers.Put(buffer)
	buffer.Reset()
	buffer.WriteString(header)
	err := json.Unmarshal(buffer.Bytes(), &info)
	// A client can have the server send a reply to any subject. So a message that the server itself made has no rights.
	if err != nil || info.Kind != "Client" || info.NameTag == "" {
		return access.Caller{Name: access.Anonymous, Unverified: true}
	}
	caller := fromTags(info.NameTag, info.Tags)
	caller.Connection = info.Server + "/" + strconv.FormatUint(info.ID, 10)
	return caller
}

// Self returns the user of a connection, as its own credentials tell it, so that a client can refuse at once what
// the server would drop without an answer. If they name no role, the server alone can judge.
func Self(nc *nats.Conn) access.Caller {
	if nc == nil || nc.Opts.UserJWT == nil {
		return access.Anyone
	}
	token, _ := nc.Opts.UserJWT() // Without a token, the next step fails.
	claims, err := jwt.DecodeUserClaims(token)
	if err != nil {
		return access.Anyone
	}
	caller := fromTags(claims.Name, claims.Tags)
	if caller.Role == "" {
		return access.Anyone
	}
	return caller
}
