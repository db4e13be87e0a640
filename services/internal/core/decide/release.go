package decide

import (
	"fmt"
	"time"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/lookup"
)

func init() {
	commands.add(newRow((*decision).release, ownHosts, mayRelease, emptiesHosts))
}

func mayRelease(d *decision, c *api.Release) error {
	if c.To == "" {
		return nil
	}
	return d.checkOwner("to", c.To)
}

const (
	// handoverEvents is what a release writes once the node is cleared: the release, and the next reservation.
	handoverEvents = 2
	// eventsPerPart leaves half of each commit of a large release to other requests.
	eventsPerPart = api.MaxCommitEvents / 2
)

// Unfinished says that the batch holds one part of a forced release, of a node with more placements and volumes than
// one commit can clear away. Once the batch is committed, decide Rest under the same origin.
//
// Each part leaves a state that is sound by itself: a node with placements is being released, as after release --drain,
// so it takes no new work. Only the last part carries the command's ID, so a retry after a failover goes on where this
// one stopped.
type Unfinished struct {
	// Rest names the node, not the host, so that it cannot end a later reservation.
	Rest *api.Release
	// Ended counts the placements that this part ended, and Discarded the volumes that it gave up.
	Ended, Discarded int
}

func (u *Unfinished) Error() string { return "the release needs another commit" }

func (d *decision) release(c *api.Release) error {
	hosts, err := d.chosen(c.Target, lookup.Host)
	if err != nil {
		return err
	}
	for _, host := range hosts {
		if err := d.releaseHost(host, c, len(hosts) == 1); err != nil {
			return err
		}
	}
	return nil
}

// releaseHost releases one host of a command. alone says that the command takes no other.
func (d *decision) releaseHost(host *projections.Host, c *api.Release, alone bool) error {
	placements := len(d.State.PlacementsOn(host.Node.ID))
	if c.To != "" && c.To == host.Node.Owner {
		// A script that repeats a handover must not evict the new owner.
		d.warn("%s is reserved for %s already", host.Name, c.To)
		return nil
	}
	if !c.DiscardVolumes {
		if err := d.checkNoVolumes(host, "--discard-volumes gives their data up"); err != nil {
			return err
		}
	}

	volumes := d.countVolumesOn(host)
	endsNow := placements == 0 || c.Force
	fits := placements+volumes+handoverEvents <= d.limit
	switch {
	case endsNow && fits:
		d.endPlacements(noCause, d.State.PlacementsOn(host.Node.ID), events.Unconfirmed)
		d.discardAllOn(host)
		d.endNode(noCause, host, handover{to: c.To, reason: d.reason, forced: placements > 0})
	case c.Force && alone:
		d.releasePart(host, c)
	case c.Force:
		// A part, once written, could not be taken back if another host were refused.
		const format = "%s holds %d placements and %d volumes, so it must be released by itself"
		return tooLarge(format, host.Name, placements, volumes)
	case c.Drain:
		d.beginRelease(host, c)
	case placements == 0:
		// Work could arrive between two parts, and would stop the release with half of the data gone.
		const format = "%s holds %d volumes, which are too many to give up at once"
		return api.Refuse(api.Conflict, format, host.Name, volumes).
			WithHint("add --drain, which keeps new work off it while they go")
	default:
		return d.checkEmpty(host, "use --drain to move them away first, or --force to end them unconfirmed")
	}
	return nil
}

// releasing reports whether the host's node is being drained, to be released once it is empty.
func releasing(host *projections.Host) bool { return host.Node.ReleaseSeq != 0 }

func (d *decision) beginRelease(host *projections.Host, c *api.Release) {
	if !releasing(host) || host.Node.ReleaseTo != c.To || host.Node.DiscardVolumes != c.DiscardVolumes {
		about := onHost(host, d.reason)
		d.emit(noCause, &events.HostReleasing{OnHost: about, To: c.To, DiscardVolumes: c.DiscardVolumes})
	}
}

// releasePart ends some of a node's placements, and gives up some of the volumes that none of the rest uses.
// See Unfinished.
func (d *decision) releasePart(host *projections.Host, c *api.Release) {
	// Only the last part carries the ID.
	d.origin.CommandID = ""
	d.origin.CommandHash = ""

	// The controller would itself release a draining node that is empty, without the command's ID, author or reason.
	// So an empty node is not drained, and any other keeps a placement for the last part.
	ended := 0
	if placements := d.State.PlacementsOn(host.Node.ID); len(placements) > 0 {
		ended = min(len(placements)-1, eventsPerPart)
		d.beginRelease(host, c)
		d.endPlacements(noCause, placements[:ended], events.Unconfirmed)
	}
	discarded := d.discardIdleOn(host, eventsPerPart-ended)

	rest := *c
	rest.IfUnchangedSince = nil // This part has passed the check, and is itself a change.
	rest.Target = api.Target{Hosts: []string{string(host.Node.ID)}}
	d.unfinished = &Unfinished{Rest: &rest, Ended: ended, Discarded: discarded}
}

// handover says how a node ends.
type handover struct {
	// to is the host's next owner. If it is empty, the host becomes free.
	to     string
	reason string
	// forced is set if the node's placements were ended without a report from their agent.
	forced bool
}

// endNode releases an empty node, and in the same commit hands the host to its next owner, if there is one.
func (b *Batch) endNode(cause uint64, host *projections.Host, h handover) {
	if host.Reserved() {
		b.emit(cause, &events.HostReleased{OnHost: onHost(host, h.reason), Owner: host.Node.Owner, Forced: h.forced})
		cause = b.State.Seq()
	}
	if h.to != "" {
		b.beginNode(cause, b.host(host.Name), h.to, time.Time{}, h.reason)
	}
}

// checkEmpty refuses a host that has placements, with the given hint.
func (d *decision) checkEmpty(host *projections.Host, hint string) error {
	placements := d.State.PlacementsOn(host.Node.ID)
	if len(placements) == 0 {
		return nil
	}
	held := placements[0].Name()
	if len(placements) > 1 {
		held += fmt.Sprintf(" and %d more", len(placements)-1)
	}
	return api.Refuse(api.Conflict, "%s is not empty: it holds %s", host.Name, held).WithHint("%s", hint)
}
