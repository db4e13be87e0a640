package api

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/goccy/go-json"

	"github.com/muster-fleet/muster/events"
)

// Workload is what should run, as people write it. Only Name is required.
type Workload struct {
	Name      string              `json:"name"`
	Owner     string              `json:"owner,omitempty"`
	Type      events.WorkloadType `json:"type,omitempty"`
	Replicas  *int                `json:"replicas,omitempty"`
	MaxMoving *int                `json:"maxMoving,omitempty"`
	Singleton bool                `json:"singleton,omitempty"`
	// AutoRevert takes a halted update back by itself.
	AutoRevert bool `json:"autoRevert,omitempty"`
	// Retries and Schedule are for a task.
	Retries  int       `json:"retries,omitempty"`
	Schedule *Schedule `json:"schedule,omitempty"`

	Resources Resources `json:"resources,omitzero"`
	// Ports maps a name to a number, or to "auto".
	Ports  map[string]Quantity `json:"ports,omitempty"`
	Health *Health             `json:"health,omitempty"`
	Run    *Run                `json:"run,omitempty"`
	// Volumes holds the folders that each replica keeps, by name.
	Volumes map[string]events.Volume `json:"volumes,omitempty"`

	events.Rules
}

// Spec validates the workload and returns it as the log stores it.
func (w Workload) Spec() (events.WorkloadSpec, error) {
	spec := w.withDefaults()
	template, badTemplate := w.template()
	spec.Template = template
	schedule, badSchedule := w.Schedule.parse()
	spec.Schedule = schedule
	encoded, _ := json.Marshal(spec) // Strings and integers always encode.
	return spec, cmp.Or(
		checkName("name", spec.Name),
		checkName("owner", spec.Owner),
		checkOneOf("type", spec.Type, events.Service, events.Task, events.Global),
		checkRange("replicas", spec.Replicas, 0, MaxReplicas),
		checkRange("maxMoving", spec.MaxMoving, 1, MaxReplicas),
		checkRange("retries", spec.Retries, 0, MaxRetries),
		badSchedule,
		w.checkTypeOfLifecycle(spec),
		badTemplate,
		checkRules(w.Rules),
		w.checkClashes(spec),
		checkSize("run", len(encoded), MaxSpecBytes, "bytes of spec"),
	)
}

// withDefaults returns all of the spec but its template, with a default for each field that was left out.
func (w Workload) withDefaults() events.WorkloadSpec {
	givenType := events.WorkloadType(strings.ToLower(string(w.Type)))
	spec := events.WorkloadSpec{
		Name:       w.Name,
		Owner:      cmp.Or(w.Owner, events.DefaultOwner),
		Type:       cmp.Or(givenType, events.Service),
		MaxMoving:  1,
		Singleton:  w.Singleton,
		AutoRevert: w.AutoRevert,
		Retries:    w.Retries,
		Rules:      canonical(w.Rules),
	}
	switch {
	case w.Replicas != nil:
		spec.Replicas = *w.Replicas
	case spec.Type != events.Global && w.MachineOf == "":
		spec.Replicas = 1
	}
	if w.MaxMoving != nil {
		spec.MaxMoving = *w.MaxMoving
	}
	return spec
}

// canonical gives equal rules one form, which is also the form that decoding gives back: lists are sorted, and empty
// lists and maps are nil. Otherwise applying an unchanged workload would look like a change.
func canonical(r events.Rules) events.Rules {
	r.Host = strings.ToLower(r.Host)
	r.Conflicts = sortedSet(r.Conflicts)
	r.ExclusionTags = sortedSet(r.ExclusionTags)
	r.DesiredLocations = sortedSet(r.DesiredLocations)
	r.Spread = sortedSet(r.Spread)
	r.MaxPer = cloneMapOrNil(r.MaxPer)
	return r
}

func sortedSet(list []string) []string {
	sorted := cloneListOrNil(list)
	slices.Sort(sorted)
	return slices.Compact(sorted)
}

func cloneListOrNil(list []string) []string { return append([]string(nil), list...) }

func cloneMapOrNil[V any](m map[string]V) map[string]V {
	if len(m) == 0 {
		return nil
	}
	return maps.Clone(m)
}
