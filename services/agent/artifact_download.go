package agent

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"time"

	"github.com/dustin/go-humanize"
)

// artifactClient speaks only HTTP and HTTPS, also after a redirect.
var artifactClient = &http.Client{Transport: &http.Transport{
	Proxy: http.ProxyFromEnvironment,
	// Some servers label a .tar.gz as gzip-encoded, and to decode it would change its hash.
	DisableCompression: true,
	DisableKeepAlives:  true,
}}

// download writes what a URL holds to a file. Its error ends up in the log, and so names no password and no query.
func download(ctx context.Context, address, path string, limits artifactLimits) error {
	tooSlow := fmt.Errorf("its download took longer than %s", limits.downloadTime)
	ctx, stopClock := context.WithTimeoutCause(ctx, limits.downloadTime, tooSlow)
	defer stopClock()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	tooSilent := fmt.Errorf("its server was silent for %s", limits.silence)
	silence := time.AfterFunc(limits.silence, func() { giveUp(tooSilent) })
	defer silence.Stop()

	response, err := requestArtifact(ctx, address)
	if err != nil {
		return explainCancel(ctx, err)
	}
	defer func() { _ = response.Body.Close() }()

	tooLarge := fmt.Errorf("it is larger than the limit of %s", humanize.IBytes(uint64(limits.downloadBytes)))
	switch {
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("its server answered with HTTP status %d", response.StatusCode)
	case response.ContentLength > limits.downloadBytes:
		return tooLarge
	}

	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, privateFile)
	if err != nil {
		return err
	}
	body := watchedReader{Reader: response.Body, heard: func() { silence.Reset(limits.silence) }}
	size, copyErr := io.Copy(file, io.LimitReader(body, limits.downloadBytes+1))
	closeErr := file.Close()
	switch {
	case copyErr != nil:
		return fmt.Errorf("its download broke off: %w", explainCancel(ctx, copyErr))
	case size > limits.downloadBytes:
		return tooLarge
	}
	return closeErr
}

// explainCancel returns why ctx has ended, or else err. The client for HTTP/2 says only "context canceled".
func explainCancel(ctx context.Context, err error) error { return cmp.Or(context.Cause(ctx), err) }

var errUnknownAuthority = errors.New("the agent does not trust the authority that signed its server's certificate; " +
	"add that to the host's certificates or to the agent's SSL_CERT_FILE, and restart the agent")

func requestArtifact(ctx context.Context, address string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.New("its URL is malformed")
	}
	response, err := artifactClient.Do(request)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return nil, errUnknownAuthority
	}
	if outer, wrapped := errors.AsType[*url.Error](err); wrapped {
		// The outer error repeats the URL, and the inner one may quote that of a redirect.
		return nil, errors.New(urlSecrets.ReplaceAllString(outer.Err.Error(), "$1"))
	}
	return response, err
}

// urlSecrets matches the user, the password and the query of a URL within a sentence. Its group is text to keep.
var urlSecrets = regexp.MustCompile(`(//)[^/"]*@|\?[^"]*`)

// withoutSecrets returns a URL's scheme, host and path.
func withoutSecrets(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "(a malformed URL)"
	}
	return (&url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}).String()
}

// watchedReader calls heard after each read.
type watchedReader struct {
	io.Reader
	heard func()
}

func (r watchedReader) Read(buffer []byte) (int, error) {
	defer r.heard()
	return r.Reader.Read(buffer)
}

// interruptible makes a long copy end with its context.
type interruptible struct {
	io.Reader
	ctx context.Context
}

func (r interruptible) Read(buffer []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(buffer)
}
