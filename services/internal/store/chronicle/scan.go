package chronicle

import (
	"bytes"

	"github.com/muster-fleet/muster/events"
)

// search says where some events lie, and how to tell them from the others there.
type search struct {
	shard int
	// needle is in each wanted event, and rules out most others without decoding them.
	// Names hold nothing that JSON would escape.
	needle []byte
	// wants has the last word, since a label or a variable may hold the needle too.
	wants func(events.Topic) bool
}

// Scan calls visit with each committed event about a name whose sequence is above after and at most until.
// The caller must keep after at or above After, and until at or below Through.
func (c *Chronicle) Scan(name string, after, until uint64, visit func(events.Event) error) error {
	s := search{
		shard: shardOf(name),
		// The key is "subject". A search stops at each byte that is the needle's first, and a j is rare in an event.
		needle: []byte(`ject":"` + name + `"`),
		wants:  func(about events.Topic) bool { return about.Name == name },
	}
	return c.scan(s, after, until, visit)
}

// ScanWorkload is Scan for the events about a workload, its placements and its volumes.
func (c *Chronicle) ScanWorkload(workload string, after, until uint64, visit func(events.Event) error) error {
	s := search{
		shard:  shardOfWorkload(workload),
		needle: []byte(`"` + workload + `"`),
		wants:  func(about events.Topic) bool { return about.Workload == workload },
	}
	return c.scan(s, after, until, visit)
}

func (c *Chronicle) scan(s search, after, until uint64, visit func(events.Event) error) error {
	return c.readShard(s.shard, after, until, func(stored []byte) error {
		if !bytes.Contains(stored, s.needle) {
			return nil
		}
		e, err := events.Decode(bytes.Clone(stored))
		if err != nil {
			return ErrSpoiled
		}
		if e.Seq <= after || e.Seq > until || !s.wants(e.Data.About()) {
			return nil
		}
		return visit(e)
	})
}

// readShard passes on a shard's events in a range, in order, and some on either side of it.
// An event's bytes are valid until visit returns.
func (c *Chronicle) readShard(shard int, after, until uint64, visit func(stored []byte) error) error {
	c.mu.Lock()
	size := c.flushed.Sizes[shard]
	recent := c.recent[shard].stored // The writer only appends to it.
	c.mu.Unlock()

	err := readFrames(c.path(shard), size, after, until, func(stored []byte) error {
		if c.closed.Load() {
			return ErrSpoiled
		}
		return visit(stored)
	})
	if err != nil {
		return err
	}
	// The frames that were skipped may have been another chronicle's too.
	if c.closed.Load() {
		return ErrSpoiled
	}

	for _, stored := range recent {
		if err := visit(stored); err != nil {
			return err
		}
	}
	return nil
}
