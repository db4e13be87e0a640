package api

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-fleet/muster/events"
)

// template validates and returns the part of a workload whose change makes a new revision.
func (w Workload) template() (t events.Template, err error) {
	t.Resources, err = w.Resources.Parse("resources")
	if err != nil {
		return t, err
	}
	t.Ports, err = parsePorts(w.Ports)
	if err != nil {
		return t, err
	}
	if w.Run != nil {
		t.Run, err = w.Run.parse(len(t.Ports) > 0)
		if err != nil {
			return t, err
		}
	}
	t.Volumes, err = parseVolumes(w.Volumes, t.Driver())
	if err != nil {
		return t, err
	}
	if w.Health != nil {
		t.Health, err = w.Health.parse(t.Ports)
	}
	return t, err
}

// autoPort is how a spec stores "auto": a port is chosen for each placement.
const autoPort = 0

var portName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,31}$`)

func parsePorts(ports map[string]Quantity) (map[string]int, error) {
	if len(ports) == 0 {
		return nil, nil
	}
	parsed := map[string]int{}
	takenBy := map[int]string{}
	for _, name := range slices.Sorted(maps.Keys(ports)) {
		field := "ports." + Clip(name)
		if !portName.MatchString(name) {
			return nil, invalid(field, "bad port name").
				WithHint("use up to 32 lower-case letters, digits and -, as in http")
		}
		port, err := parsePort(field, string(ports[name]))
		if err != nil {
			return nil, err
		}
		if other, taken := takenBy[port]; taken && port != autoPort {
			return nil, clash(field, other, "give each name a port of its own")
		}
		parsed[name] = port
		takenBy[port] = field
	}
	return parsed, checkSize("ports", len(ports), MaxListEntries, "entries")
}

func parsePort(field, text string) (int, error) {
	const portBits = 16
	if strings.EqualFold(text, "auto") {
		return autoPort, nil
	}
	number, err := strconv.ParseUint(text, 10, portBits)
	if err != nil || number == 0 {
		return 0, invalid(field, "%q is no port", Clip(text)).WithHint("write auto, or a number from 1 to 65535")
	}
	return int(number), nil
}

func hasFixedPort(ports map[string]int) bool {
	for _, port := range ports {
		if port != autoPort {
			return true
		}
	}
	return false
}
