package api

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-fleet/muster/events"
)

// maxVolumes bounds the volumes of one workload, so that placing a replica takes few events.
const maxVolumes = 8

// volumeName is short enough that a volume's ID, which also holds the workload's name, is a legal file name.
var volumeName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,23}$`)

func parseVolumes(volumes map[string]events.Volume, driver string) (map[string]events.Volume, error) {
	if len(volumes) == 0 {
		return nil, nil
	}
	if err := checkSize("volumes", len(volumes), maxVolumes, "entries"); err != nil {
		return nil, err
	}
	parsed := map[string]events.Volume{}
	mountedBy := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(volumes)) {
		field := "volumes." + Clip(name)
		if !volumeName.MatchString(name) {
			return nil, invalid(field, "bad volume name").
				WithHint("use up to 24 lower-case letters, digits and -, as in data")
		}
		mount, err := parseMount(field+".mount", volumes[name].Mount, driver)
		if err != nil {
			return nil, err
		}
		if other, taken := mountedBy[mount]; taken && mount != "" {
			return nil, clash(field+".mount", other, "give each volume a path of its own")
		}
		parsed[name] = events.Volume{Mount: mount}
		mountedBy[mount] = field + ".mount"
	}
	return parsed, nil
}

// parseMount returns the path in its shortest form. Only a container needs one; other work ignores it.
func parseMount(field, mount, driver string) (string, error) {
	const hint = "give the path at which the container sees the volume, as in /var/lib/redis"
	switch {
	case mount == "" && driver == events.DriverContainer:
		return "", invalid(field, "a container needs a path for it").WithHint(hint)
	case mount == "":
		return "", nil
	case !path.IsAbs(mount) || path.Clean(mount) == "/" || strings.ContainsRune(mount, 0):
		return "", invalid(field, "%q is no absolute path below /", Clip(mount)).WithHint(hint)
	}
	return path.Clean(mount), nil
}
