package cli

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// The headroom is how far the heap may grow between two garbage collections. Go's default is the size of the live heap.
// While the state is tiny, that is a collection every few commits, which costs more than the commits do. For a fleet of
// 100,000 placements, it doubles the server's memory for little gain. Beyond that size each collection costs more, and
// so must be rarer.
const (
	// smallLoadBytes is a little more than 100,000 placements take.
	smallLoadBytes = 192 << 20
	// Up to that load the headroom is smallHeadroomFactor times the live heap, as far as both fit in smallHeapBytes.
	// It is never less than leastHeadroomBytes.
	smallHeadroomFactor = 4
	smallHeapBytes      = 224 << 20
	leastHeadroomBytes  = 80 << 20
	// A larger load gets the greater of these two.
	largeHeadroomBytes   = 256 << 20
	largeHeadroomPercent = 90
)

const (
	defaultGCPercent = 100
	// maxGCPercent exists because the runtime lets any heap grow to 4 MiB for each 100%. This makes that the headroom.
	maxGCPercent = 100 * leastHeadroomBytes / (4 << 20)
	// gcTuningPeriod is about the least time in which a busy server allocates the headroom.
	gcTuningPeriod = 100 * time.Millisecond
)

// tuneGC keeps the collector's percentage in step with the live heap, until the context ends.
// It does nothing if the user has set GOGC. The runtime obeys GOMEMLIMIT whatever the percentage is.
func tuneGC(ctx context.Context) error {
	if os.Getenv("GOGC") != "" {
		return nil
	}
	defer debug.SetGCPercent(defaultGCPercent)
	ticker := time.NewTicker(gcTuningPeriod)
	defer ticker.Stop()
	current := defaultGCPercent
	for {
		// Setting the percentage pauses the program, so it is done only for a change.
		if wanted := readGCLoad().gcPercent(); wanted != current {
			debug.SetGCPercent(wanted)
			current = wanted
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
	}
}

// gcLoad is what a collection has to go through.
type gcLoad struct {
	// liveBytes is 0 before the first collection.
	liveBytes uint64
	// stackBytes matters on a server with thousands of agents. NATS has two goroutines for each, and a collection
	// shrinks their stacks, which the next heartbeat grows again.
	stackBytes uint64
}

func readGCLoad() gcLoad {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return gcLoad{liveBytes: samples[0].Value.Uint64(), stackBytes: samples[1].Value.Uint64()}
}

func (l gcLoad) headroomBytes() uint64 {
	if l.liveBytes+l.stackBytes > smallLoadBytes {
		return max(largeHeadroomBytes, l.liveBytes*largeHeadroomPercent/100)
	}
	fitting := min(smallHeadroomFactor*l.liveBytes, smallHeapBytes-l.liveBytes)
	return max(fitting, leastHeadroomBytes)
}

// gcPercent gives the headroom in the runtime's terms.
func (l gcLoad) gcPercent() int {
	return int(min(100*l.headroomBytes()/max(l.liveBytes, 1), maxGCPercent))
}
