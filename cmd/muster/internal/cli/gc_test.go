package cli

import (
	"context"
	"runtime/debug"
	"testing"
)

func TestHowFarTheHeapMayGrow(t *testing.T) {
	for _, c := range []struct {
		name              string
		liveMiB, stackMiB uint64
		want              int
	}{
		{"before the first collection the percentage is the highest", 0, 1, 2000},
		{"a tiny heap gets no more than the highest", 2, 1, 2000},
		{"a small heap gets the least headroom", 8, 1, 1000},
		{"a middling heap gets a multiple of itself", 40, 1, 400},
		{"or as much of that as fits", 80, 1, 180},
		{"the heap of 100,000 placements gets the least again", 160, 1, 50},
		{"that heap gets the large headroom beside many stacks", 160, 100, 160},
		{"so does a larger heap", 256, 1, 100},
		{"a very large heap may nearly double", 800, 1, 90},
	} {
		load := gcLoad{liveBytes: c.liveMiB << 20, stackBytes: c.stackMiB << 20}
		if got := load.gcPercent(); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}

func TestTheUsersGOGCIsLeftAlone(t *testing.T) {
	t.Setenv("GOGC", "37")
	original := debug.SetGCPercent(37)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := tuneGC(ctx)
	if got := debug.SetGCPercent(original); got != 37 || err != nil {
		t.Errorf("the percentage is %d: %v", got, err)
	}
}
