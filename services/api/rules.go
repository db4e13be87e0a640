package api

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-fleet/muster/events"
)

// checkRules checks each placement rule by itself.
func checkRules(r events.Rules) error {
	if strings.ContainsAny(r.MachineOf, "*?[ ,") {
		return invalid("machineOf", "%q is not one name", Clip(r.MachineOf)).
			WithHint("name exactly one workload, without a glob")
	}
	var badHost error
	if r.Host != "" {
		badHost = checkHostname("host", r.Host)
	}
	return cmp.Or(
		badHost,
		checkWorkloadSelector(r.Selector),
		checkOptionalName("machineOf", r.MachineOf),
		checkList("conflicts", r.Conflicts, checkGlob),
		checkList("exclusionTags", r.ExclusionTags, checkTag),
		checkList("desiredLocations", r.DesiredLocations, checkNonBlankSelector),
		checkList("spread", r.Spread, checkLabelKey),
		checkMaxPer(r.MaxPer),
	)
}

var globText = regexp.MustCompile(`^[-A-Za-z0-9_.@:*?^\[\]]+$`)

func checkGlob(field, glob string) error {
	if _, err := path.Match(glob, ""); err != nil || !globText.MatchString(glob) {
		return invalid(field, "%q is no glob over workload names", Clip(glob)).WithHint("a glob looks like batch-*")
	}
	return checkWord(field, glob)
}

func checkTag(field, tag string) error {
	if tag == "" {
		return invalid(field, "the tag is empty").WithHint("a tag looks like dns")
	}
	return checkWord(field, tag)
}

func checkMaxPer(maxPer map[string]int) error {
	if len(maxPer) == 0 {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(maxPer)) {
		field := "maxPer." + Clip(key)
		if err := cmp.Or(checkLabelKey(field, key), checkRange(field, maxPer[key], 1, MaxReplicas)); err != nil {
			return err
		}
	}
	return checkSize("maxPer", len(maxPer), MaxListEntries, "entries")
}

// The hints that several clashes share.
const (
	pinHint      = "a pin combines with no other rule"
	sidekickHint = "a sidekick is a service with one replica beside each replica of the workload that it names"
	globalHint   = "a global has one replica on each matching node"
)

// checkClashes refuses a spec that contradicts itself.
func (w Workload) checkClashes(spec events.WorkloadSpec) error {
	return cmp.Or(w.checkPin(spec), w.checkSidekick(spec), w.checkType(spec))
}

func (w Workload) checkPin(spec events.WorkloadSpec) error {
	switch {
	case w.Host == "":
		return nil
	case w.Selector != "":
		return clash("selector", "host", pinHint)
	case w.MachineOf != "":
		return clash("machineOf", "host", pinHint)
	case len(w.Conflicts) > 0:
		return clash("conflicts", "host", pinHint)
	case len(w.ExclusionTags) > 0:
		return clash("exclusionTags", "host", pinHint)
	case len(w.MaxPer) > 0:
		return clash("maxPer", "host", pinHint)
	case len(w.DesiredLocations) > 0:
		return clash("desiredLocations", "host", pinHint)
	case len(w.Spread) > 0:
		return clash("spread", "host", pinHint)
	case spec.Type == events.Service && spec.Replicas > 1 && hasFixedPort(spec.Ports):
		return clash("replicas", "host and ports", "only one replica on a host can have a fixed port")
	case spec.Type == events.Global:
		return clash("host", "type global", globalHint)
	}
	return nil
}

func (w Workload) checkSidekick(spec events.WorkloadSpec) error {
	switch {
	case w.MachineOf == "":
		return nil
	case spec.Type != events.Service:
		return clash("machineOf", "type "+string(spec.Type), sidekickHint)
	case w.Replicas != nil:
		return clash("replicas", "machineOf", sidekickHint)
	case w.MachineOf == w.Name:
		return clash("machineOf", "name", "a workload cannot be its own sidekick")
	case ConflictsWith(w.Conflicts, w.MachineOf):
		return clash("conflicts", "machineOf", "a sidekick shares its node with "+w.MachineOf)
	}
	return nil
}

func (w Workload) checkType(spec events.WorkloadSpec) error {
	switch {
	case spec.Type == events.Global && w.Replicas != nil:
		return clash("replicas", "type global", globalHint)
	case spec.Type == events.Global && w.Singleton:
		return clash("singleton", "type global", globalHint)
	case spec.Type == events.Task && w.Health != nil:
		return clash("health", "type task", "a task is judged by its exit code")
	}
	return nil
}

// ConflictsWith reports whether one of a workload's conflicts globs matches a name.
func ConflictsWith(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		matched, _ := path.Match(glob, name)
		return matched
	})
}
