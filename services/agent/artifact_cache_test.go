package agent

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-fleet/muster/events"
)

// echoServer answers /TEXT with TEXT, and counts its requests.
type echoServer struct {
	*httptest.Server
	requests atomic.Int32
}

func newEchoServer(t *testing.T) *echoServer {
	s := &echoServer{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		// As some servers do for a .tar.gz.
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = io.WriteString(w, r.URL.Path[1:])
	}))
	t.Cleanup(s.Close)
	return s
}

func hashOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func (s *echoServer) artifact(text string) events.Artifact {
	return events.Artifact{URL: s.URL + "/" + text, SHA256: hashOf(text)}
}

// contentOf returns an artifact's content, or else the error.
func contentOf(t *testing.T, cache *artifactCache, artifact events.Artifact) string {
	file, err := cache.open(t.Context(), artifact)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(file)
	return string(content) + errorText(err)
}

func TestAnArtifactIsFetchedOnceAndCheckedAtEachUse(t *testing.T) {
	server := newEchoServer(t)
	cache := newArtifactCache(Config{Dir: t.TempDir()}, defaultLimits)
	app := server.artifact("app")

	var replicas sync.WaitGroup
	for range 5 {
		replicas.Go(func() { expect(t, contentOf(t, cache, app), "app") })
	}
	replicas.Wait()
	expect(t, fmt.Sprint(server.requests.Load()), "1")

	writeFile(t, filepath.Join(cache.dir, app.SHA256), "damaged")
	expect(t, contentOf(t, cache, app), "app")
	expect(t, fmt.Sprint(server.requests.Load()), "2")
}

func TestTheCacheDropsTheOldestThatNoPlacementHolds(t *testing.T) {
	server := newEchoServer(t)
	limits := defaultLimits
	limits.cacheBytes = 9
	cache := newArtifactCache(Config{Dir: t.TempDir()}, limits)
	cache.hold(testPlacement, []events.Artifact{server.artifact("one")})
	// The kernel's own time for a new file is coarse, so each is used a second time.
	for _, text := range []string{"one", "one", "two", "two", "six", "six", "two"} {
		expect(t, contentOf(t, cache, server.artifact(text)), text)
	}
	cache.hold("another", []events.Artifact{server.artifact("ten")})
	expect(t, contentOf(t, cache, server.artifact("ten")), "ten")

	for text, dropped := range map[string]bool{"one": false, "two": false, "six": true, "ten": false} {
		if missing(filepath.Join(cache.dir, hashOf(text))) != dropped {
			t.Errorf("%s: want dropped to be %t", text, dropped)
		}
	}
}

func TestAFailedDownloadSaysWhyAndKeepsNothing(t *testing.T) {
	limits := defaultLimits
	limits.downloadBytes = 1 << 10
	limits.silence = 500 * time.Millisecond
	sends := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
	}
	redirects := func(location string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", location)
			w.WriteHeader(http.StatusFound)
		}
	}
	stalls := func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}

	for want, handler := range map[string]http.HandlerFunc{
		"HTTP status 404":                  http.NotFound,
		"its sha256 is " + hashOf("other"): sends("other"),
		"larger than the limit of 1.0 KiB": sends(strings.Repeat("x", 1<<16)),
		"off: its server was silent":       stalls,
		"silent for 500ms":                 func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"unsupported protocol scheme":      redirects("file:///app?hunter2"),
		"failed to parse Location":         redirects("http://me:hunter2@127.0.0.1:x/app?hunter2"),
	} {
		server := httptest.NewServer(handler)
		cache := newArtifactCache(Config{Dir: t.TempDir()}, limits)
		address := strings.Replace(server.URL, "//", "//me:hunter2@", 1) + "/app?token=hunter2"
		got := contentOf(t, cache, events.Artifact{URL: address, SHA256: hashOf("app")})
		server.Close()

		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("got %q, want %q", got, want)
		}
		expect(t, listing(t, cache.dir), "")
	}
}

// Most HTTPS servers speak HTTP/2, whose client does not say why a request was cancelled.
func TestASilentServerIsNamedOverHTTP2Too(t *testing.T) {
	limits := defaultLimits
	limits.silence = 300 * time.Millisecond
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/after-the-header" {
			w.(http.Flusher).Flush()
		}
		<-r.Context().Done()
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)

	usual := artifactClient
	artifactClient = server.Client()
	t.Cleanup(func() { artifactClient = usual })

	for _, path := range []string{"/at-once", "/after-the-header"} {
		err := download(t.Context(), server.URL+path, filepath.Join(t.TempDir(), "app"), limits)
		if !strings.Contains(errorText(err), "its server was silent for 300ms") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
