package decide

import "time"

// The time of day may be set back: by NTP, by hand, or when a server with a slower clock takes the lead. Moments that
// the log has recorded then lie in the future, and a wait that counts from one would last until the clock gets there
// again. That could keep a drained host out, or a crash loop in place, for hours.

// since returns how long ago a moment of the log was. If the moment lies in the future, its true age is unknown, so
// the count begins anew on the controller's own steady clock. It does so again after each Reset of that clock.
func (b *Batch) since(moment time.Time) time.Duration {
	age := b.now.Sub(moment)
	steady := b.Liveness
	noticed, wasAhead := steady.aheadOfClock[moment.UnixMicro()]
	switch {
	case wasAhead:
		return max(age, steady.listened-noticed)
	case age < 0:
		steady.aheadOfClock[moment.UnixMicro()] = steady.listened
		return 0
	}
	return age
}
