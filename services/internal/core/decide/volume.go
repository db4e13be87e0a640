package decide

import (
	"slices"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/projections"
	"github.com/muster-fleet/muster/services/api"
	"github.com/muster-fleet/muster/services/internal/core/message"
	"github.com/muster-fleet/muster/services/internal/core/rules"
)

// Data is given up in three ways, each of which an operator must ask for by name: volume.discard, and the field
// discardVolumes of a move or a release. rules/discard.go says when those two take effect.

func init() {
	commands.add(newRow((*decision).discardVolume, ownHosts, mayDiscardVolume))
}

func mayDiscardVolume(d *decision, c *api.DiscardVolume) error {
	workload, replica, _, _ := c.Parts() // Validate has accepted it.
	if home, exists := d.State.Home(workload, replica); exists {
		return d.checkHost(d.host(home.Node.Host()))
	}
	return nil
}

func (d *decision) discardVolume(c *api.DiscardVolume) error {
	workload, replica, name, _ := c.Parts() // Validate has accepted it.
	var home projections.Home
	if found, exists := d.State.Home(workload, replica); exists {
		home = *found
	}
	volume, exists := home.Volume(name)
	if !exists {
		return api.Refuse(api.NotFound, "no volume %s", c.Name).WithHint("muster get volumes lists them")
	}
	if inUse(d.State, home.Node, volume.ID) {
		return api.Refuse(api.Conflict, "%s is in use on %s", c.Name, home.Node.Host()).
			WithHint("scale %s down or delete it, and wait until it has stopped; fence a host that is gone", workload)
	}
	d.emit(noCause, &events.VolumeDiscarded{OnVolume: home.On(volume, d.reason)})
	host := d.host(home.Node.Host())
	if folder := home.FolderOf(volume); folder != "" && folder != host.Node.AgentFolder {
		d.warn("the agent of %s now has another data folder, so %s is deleted only if the old one returns",
			host.Name, c.Name)
	}
	return nil
}

func inUse(state *projections.State, node events.NodeID, id string) bool {
	for _, p := range state.PlacementsOn(node) {
		for _, used := range p.Volumes {
			if used == id {
				return true
			}
		}
	}
	return false
}

// discardAllOn gives up the volumes of an empty node that the command ends.
func (d *decision) discardAllOn(host *projections.Host) {
	for _, home := range d.State.HomesOn(host.Node.ID) {
		d.emit(noCause, rules.Discard(home, d.reason)...)
	}
}

// discardIdleOn gives up the volumes of replicas that have no placement on the host's node, and returns their number.
// It stops once that is enough. A replica's volumes go together, so there may be a few more.
func (d *decision) discardIdleOn(host *projections.Host, enough int) (discarded int) {
	onNode := func(p *projections.Placement) bool { return p.Node == host.Node.ID }
	for _, home := range d.State.HomesOn(host.Node.ID) {
		if discarded >= enough {
			break
		}
		if !slices.ContainsFunc(d.State.Replica(home.Workload, home.Replica), onNode) {
			d.emit(noCause, rules.Discard(home, d.reason)...)
			discarded += len(home.Volumes)
		}
	}
	return discarded
}

func (d *decision) countVolumesOn(host *projections.Host) (volumes int) {
	for _, home := range d.State.HomesOn(host.Node.ID) {
		volumes += len(home.Volumes)
	}
	return volumes
}

// discardLeftovers gives up the volumes that are left on an empty node, if its release allows that. Each home is a step
// of its own, since they may be too many for one commit.
func (b *Batch) discardLeftovers(host *projections.Host) {
	if !host.Node.DiscardVolumes {
		return
	}
	for _, home := range b.State.HomesOn(host.Node.ID) {
		b.asController(func() { b.emit(host.Node.ReleaseSeq, rules.Discard(home, "its host is released")...) })
	}
}

// checkNoVolumes refuses a host that holds a volume, with the given hint.
func (d *decision) checkNoVolumes(host *projections.Host, hint string) error {
	homes := d.State.HomesOn(host.Node.ID)
	if len(homes) == 0 {
		return nil
	}
	return api.Refuse(api.Conflict, "%s holds the volume %s", host.Name, rules.FirstVolume(homes[0])).
		WithHint("muster get volumes %s lists them; %s", host.Name, hint)
}

// checkInheritsNoData refuses a workload whose name still has the volumes of another owner's.
func (d *decision) checkInheritsNoData(spec events.WorkloadSpec) error {
	for _, home := range d.State.HomesOf(spec.Name) {
		if owner := d.host(home.Node.Host()).Node.Owner; owner != spec.Owner {
			const format = "the volume %s of an earlier %s belongs to %s"
			return inField("name", api.Refuse(api.Conflict, format, rules.FirstVolume(home), spec.Name, owner).
				WithHint("give another name, or have that owner delete the volume"))
		}
	}
	return nil
}

// volumesOf returns a placement's volumes as its agent needs them.
func (b *Batch) volumesOf(p *projections.Placement) map[string]message.Volume {
	if len(p.Volumes) == 0 {
		return nil
	}
	var home projections.Home
	if found, exists := b.State.Home(p.Workload, p.Replica); exists {
		home = *found
	}
	volumes := map[string]message.Volume{}
	for name, id := range p.Volumes {
		volume, _ := home.Volume(name)
		volumes[name] = message.Volume{ID: id, Used: volume.ID == id && volume.Used}
	}
	return volumes
}

// discardsFor returns the first of the volumes that a host's agent may delete now. An agent with another data folder
// than a volume's is not told of it: it would find nothing, and report as deleted what is still on a disk.
func (b *Batch) discardsFor(host *projections.Host, folder string) (ids []string) {
	for _, discard := range host.Discards {
		inReach := discard.AgentFolder == "" || discard.AgentFolder == folder
		if inReach && len(ids) < api.MaxListEntries && !inUse(b.State, host.Node.ID, discard.ID) {
			ids = append(ids, discard.ID)
		}
	}
	return ids
}

// recordDeleted takes an agent's word that it has deleted volumes. It passes over those that it was not told to.
func (b *Batch) recordDeleted(hostname, folder string, deleted []string) {
	for _, id := range deleted[:min(len(deleted), api.MaxListEntries)] {
		if host := b.host(hostname); slices.Contains(b.discardsFor(host, folder), id) {
			b.emit(noCause, &events.VolumeDeleted{OnHost: onHost(host, ""), ID: id})
		}
	}
}

// bringHome places the replicas that have stepped aside since an event, on a host which takes work again. The scheduler
// would do the same, but might first give their room to other work. What does not fit in the commit is left to it.
func (b *Batch) bringHome(hostname string, since uint64) {
	cause := b.State.Seq()
	host := b.host(hostname)
	// Any that were down before that, as for another maintenance, take only the room that is left.
	for _, stoppedAfter := range []uint64{since, 0} {
		b.placeAtHome(cause, host, rules.Returning(b.State, host, stoppedAfter))
	}
}

func (b *Batch) placeAtHome(cause uint64, host *projections.Host, replicas []rules.Replica) {
	for _, replica := range replicas {
		if !b.hasAmpleRoom() {
			return
		}
		if demand := replica.Next().Demand; demand != nil && replica.Vacant() && demand.Only == host.Node.ID {
			b.emit(cause, demand.Place(host, nil, b.NewID)...)
		}
	}
}
