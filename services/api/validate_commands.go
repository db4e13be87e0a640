package api

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/muster-fleet/muster/events"
)

func (t *Target) validate() error {
	const choose = "give exactly one of hosts, a selector that is not empty, and all"
	switch byName := len(t.Hosts) > 0; {
	case byName && t.Selector != "":
		return clash("selector", "hosts", choose)
	case t.All && (byName || t.Selector != ""):
		return clash("all", "hosts and selector", choose)
	case !byName && t.Selector == "" && !t.All:
		return invalid("hosts", "no host is named").WithHint(choose)
	}
	return cmp.Or(
		checkEach("hosts", t.Hosts, checkHostOrNode),
		checkOptionalSelector("selector", t.Selector),
		checkRange("maxHosts", t.MaxHosts, 0, math.MaxInt32),
	)
}

func (c *RegisterHost) Validate() error { return cmp.Or(c.validate(), c.Host.Validate()) }

func (c *Reserve) Validate() error {
	target := c.Target
	var badCount error
	if c.Count != nil {
		// A count alone asks for any hosts, and is its own limit.
		target.All = target.All || len(target.Hosts) == 0 && target.Selector == ""
		badCount = checkRange("count", *c.Count, 1, MaxCommitEvents)
	}
	return cmp.Or(c.Common.validate(), badCount, target.validate(), checkOptionalName("owner", c.Owner), checkDuration("for", c.For))
}

func (c *Release) Validate() error {
	if c.Drain && c.Force {
		return clash("force", "drain", "drain waits for the work to move, and force does not; choose one")
	}
	return cmp.Or(c.Common.validate(), c.Target.validate(), checkOptionalName("to", c.To))
}

func (c *Freeze) Validate() error {
	return cmp.Or(c.Common.validate(), c.Target.validate(), checkWord("holder", c.Holder), checkDuration("for", c.For))
}

func (c *Inactivate) Validate() error { return (*Freeze)(c).Validate() }

func (c *Decommission) Validate() error {
	if c.OnDeadline != "" && c.Deadline == "" {
		return invalid("onDeadline", "there is no deadline").WithHint("give deadline too, as in 30m")
	}
	return cmp.Or(c.Common.validate(), c.Target.validate(), checkWord("holder", c.Holder), checkDuration("deadline", c.Deadline),
		checkOneOf("onDeadline", c.OnDeadline, string(events.CancelDrain), string(events.ForceDrain)))
}

func (c *Activate) Validate() error {
	return cmp.Or(c.Common.validate(), c.Target.validate(), checkWord("holder", c.Holder),
		checkOneOf("kind", c.Kind, string(events.Freeze), string(events.Decommission), string(events.Inactive)))
}

func (c *Label) Validate() error {
	switch {
	case c.Replace && len(c.Remove) > 0:
		return clash("remove", "replace", "replace already removes every label that set leaves out")
	case !c.Replace && len(c.Set)+len(c.Remove) == 0:
		return invalid("set", "no label is given").WithHint("give set or remove; replace alone clears the operators' labels")
	}
	for _, key := range c.Remove {
		if _, both := c.Set[key]; both {
			return clash("remove", "set."+key, "set a label or remove it, not both")
		}
	}
	return cmp.Or(c.Common.validate(), c.Target.validate(), CheckLabels("set", c.Set), checkEach("remove", c.Remove, checkLabelKey))
}

func (c *Fence) Validate() error { return cmp.Or(c.Common.validate(), c.Target.validate()) }

func (c *RemoveHost) Validate() error { return (*Fence)(c).Validate() }

func (c *SubmitWorkload) Validate() error {
	_, err := c.Spec()
	return cmp.Or(c.validate(), err)
}

func (c *Scale) Validate() error {
	if c.Replicas == nil {
		return invalid("replicas", "missing").WithHint("give the number of replicas; 0 stops them all")
	}
	return cmp.Or(c.validate(), checkName("name", c.Name), checkRange("replicas", *c.Replicas, 0, MaxReplicas))
}

func (c *RemoveWorkload) Validate() error { return cmp.Or(c.validate(), checkName("name", c.Name)) }

func (c *MoveReplica) Validate() error {
	if c.Replica == nil {
		return invalid("replica", "missing").WithHint("give the replica's index: 2 for web/2")
	}
	return cmp.Or(c.validate(), checkName("workload", c.Workload), checkRange("replica", *c.Replica, 0, MaxReplicas), checkHostOrNode("host", c.Host))
}

func (c *Rebalance) Validate() error {
	if len(c.Moves) > 0 && (c.Selector != "" || c.MaxMoves != 0) {
		return clash("moves", "selector and maxMoves", "those shape a new plan, and moves carries out an old one")
	}
	for i, move := range c.Moves {
		err := cmp.Or(checkName("workload", move.Workload), checkHostname("from", move.From),
			tooLarge("reason", len(move.Reason), MaxReasonBytes, "bytes"))
		if err != nil {
			return within(fmt.Sprintf("moves[%d]", i), err)
		}
	}
	return cmp.Or(c.validate(), checkOptionalSelector("selector", c.Selector), checkRange("maxMoves", c.MaxMoves, 0, math.MaxInt32))
}

func (c *Apply) Validate() error {
	for i, host := range c.Hosts {
		if err := host.Validate(); err != nil {
			return within(fmt.Sprintf("hosts[%d]", i), err)
		}
	}
	submitted := map[string]bool{}
	for i, workload := range c.Workloads {
		if _, err := workload.Spec(); err != nil {
			return within(fmt.Sprintf("workloads[%d]", i), err)
		}
		submitted[workload.Name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(c.Standing)) {
		if !submitted[name] {
			return invalid("standing", "%q is not among the workloads", name).WithHint("submit it in the same command")
		}
		if err := checkEach("standing."+name, c.Standing[name], checkHostname); err != nil {
			return err
		}
	}
	return c.validate()
}
