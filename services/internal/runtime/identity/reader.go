package identity

import (
	"sync/atomic"

	"github.com/muster-fleet/muster/services/internal/core/access"
)

// Reader is FromHeader for requests that tend to come from one caller in a row. A header holds a whole JWT, and takes
// about as long to decode as a command does. The zero value is ready, and safe for concurrent use.
type Reader struct{ last atomic.Pointer[reading] }

type reading struct {
	header string
	caller access.Caller
}

// FromHeader returns the caller that an InfoHeader names. Its list of owners is shared, and must not be changed.
func (r *Reader) FromHeader(header string) access.Caller {
	last := r.last.Load()
	if last == nil || last.header != header {
		last = &reading{header: header, caller: FromHeader(header)}
		r.last.Store(last)
	}
	return last.caller
}
