package manifest

import (
	"cmp"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-fleet/muster/services/api"
)

// The sections of an htools file, in order.
const (
	groupSection = iota
	nodeSection
	instanceSection
	tagSection
	policySection
	sections
)

// layout says how many columns a section's lines have; the later ones are optional.
var layout = [sections]struct {
	name        string
	least, most int
}{{"node group", 3, 5}, {"node", 9, 15}, {"instance", 9, 13}, {"cluster tag", 1, 1}, {"policy", 5, 6}}

// defaultVCPURatio is Ganeti's, for a file without a policy.
const defaultVCPURatio = 4

// sharedStorage lists the disk templates that take no room on the node.
var sharedStorage = []string{"diskless", "sharedfile", "blockdev", "rbd", "ext", "gluster"}

type row struct {
	Source
	columns []string
}

func (r row) column(i int) string {
	if i < len(r.columns) {
		return r.columns[i]
	}
	return ""
}

func (r row) tags(i int) []string {
	return strings.FieldsFunc(r.column(i), func(c rune) bool { return c == ',' || c == ' ' })
}

// numbers reads the given columns.
func (r row) numbers(columns ...int) ([]int64, error) {
	numbers := make([]int64, len(columns))
	for i, column := range columns {
		number, err := strconv.ParseUint(strings.TrimSuffix(r.columns[column], ".0"), 10, 32)
		if err != nil {
			return nil, r.refuse("write a whole number, without separators", "column %d: %.80q is no number", column+1, r.columns[column])
		}
		numbers[i] = int64(number)
	}
	return numbers, nil
}

// ganeti is a cluster being read.
type ganeti struct {
	*Manifest
	owner string
	rows  [sections][]row
	// groups maps a group's UUID to its name, ratios a group's name to its vcpu ratio, and nodes a node to its group's name.
	groups, nodes map[string]string
	ratios        map[string]float64
	tags          clusterTags
}

// ReadHtools reads a Ganeti cluster in the text format of htools(1).
func ReadHtools(path string, stdin io.Reader, owner string) (*Manifest, error) {
	text, source, err := readText(path, stdin)
	if err != nil {
		return nil, err
	}
	g := &ganeti{
		Manifest: &Manifest{Standing: map[string][]string{}}, owner: owner,
		groups: map[string]string{}, nodes: map[string]string{}, ratios: map[string]float64{},
	}
	if err := g.split(text, source); err != nil {
		return nil, err
	}
	g.tags = readClusterTags(g.rows[tagSection], g.rows[nodeSection])
	for _, step := range []struct {
		section int
		read    func(row) error
	}{{groupSection, g.readGroup}, {policySection, g.readPolicy}, {nodeSection, g.readNode}, {instanceSection, g.readInstance}} {
		for _, r := range g.rows[step.section] {
			if err := step.read(r); err != nil {
				return nil, err
			}
		}
	}
	return g.Manifest, nil
}

const sectionsHint = "the sections are node groups, nodes, instances, cluster tags and policies, with exactly one empty line after each"

func (g *ganeti) split(text string, source Source) error {
	section := groupSection
	for i, line := range strings.Split(text, "\n") {
		r := row{Source: source.at(i + 1), columns: strings.Split(line, "|")}
		for c := range r.columns {
			r.columns[c] = strings.TrimSpace(r.columns[c])
		}
		// Ganeti's own files may leave out an empty section of tags. No tag holds a |.
		if section == tagSection && len(r.columns) >= layout[policySection].least && len(r.columns) <= layout[policySection].most {
			section++
		}
		switch {
		case strings.TrimSpace(line) == "":
			section += min(len(g.rows[groupSection]), 1)
			continue
		case section >= sections:
			return r.refuse(sectionsHint, "this line comes after the last section")
		case len(r.columns) < layout[section].least || len(r.columns) > layout[section].most:
			return r.refuse(sectionsHint, "a %s is expected here, but this line has %d columns", layout[section].name, len(r.columns))
		}
		g.rows[section] = append(g.rows[section], r)
	}
	if len(g.rows[groupSection]) == 0 {
		return source.refuse(sectionsHint, "the file is empty")
	}
	return nil
}

func (g *ganeti) readGroup(r row) error {
	if !slices.Contains([]string{"preferred", "last_resort", "unallocable"}, strings.ToLower(r.columns[2])) {
		return r.refuse("a node group's line reads NAME|UUID|preferred", "column 3: %.80q is no allocation policy", r.columns[2])
	}
	g.groups[r.columns[1]] = r.columns[0]
	return nil
}

func (g *ganeti) readPolicy(r row) error {
	ratio, err := strconv.ParseFloat(r.columns[4], 64)
	if err != nil || !(ratio > 0 && ratio <= 1000) {
		return r.refuse("write a number such as 4.0", "column 5: %.80q is no vcpu ratio", r.columns[4])
	}
	g.ratios[r.columns[0]] = ratio
	return nil
}

func mebibytes(n int64) api.Quantity { return api.Quantity(strconv.FormatInt(n, 10) + "Mi") }

func (g *ganeti) readNode(r row) error {
	name, role := r.columns[0], strings.ToUpper(r.columns[7])
	group, known := g.groups[r.columns[8]]
	switch {
	case role != "Y" && role != "N" && role != "M":
		return r.refuse("a node's role is Y (offline), N or M (master); "+sectionsHint, "column 8: %.80q is no role", r.columns[7])
	case !known:
		return r.refuse("give the UUID of a group of the first section", "node %s is in the unknown group %.80q", name, r.columns[8])
	}
	agentless := true
	host := api.Host{Name: name, Owner: g.owner, Agentless: &agentless, Capacity: &api.Resources{}}
	unmeasured := slices.Contains(r.columns[1:], "?")
	if !unmeasured {
		n, err := r.numbers(1, 2, 4, 6, 3, 5)
		if err != nil {
			return err
		}
		total, own, disk, cores := n[0], n[1], n[2], n[3]
		millis := math.Round(float64(cores) * cmp.Or(g.ratios[group], g.ratios[""], defaultVCPURatio) * 1000)
		host.Capacity = &api.Resources{CPU: api.Quantity(strconv.FormatInt(int64(millis), 10) + "m"), Memory: mebibytes(max(total-own, 0)), Disk: mebibytes(disk)}
	}
	if role == "Y" || unmeasured {
		g.Held = append(g.Held, name)
	}
	host.Labels = g.tags.labels(r, g.Manifest)
	if g.nodes[strings.ToLower(name)] = group; len(g.groups) > 1 {
		host.Labels[groupLabel] = group
	}
	return g.addHost(host, r.Source)
}

// groupLabel keeps instances inside their node group, as Ganeti's own balancer does.
const groupLabel = "ganeti/group"

func (g *ganeti) readInstance(r row) error {
	n, err := r.numbers(1, 2, 3)
	if err != nil {
		return err
	}
	name, primary := r.columns[0], r.columns[6]
	if balanced := strings.ToUpper(r.columns[5]); balanced != "Y" && balanced != "N" {
		return r.refuse("an instance's auto-balance flag is Y or N; "+sectionsHint, "column 6: %.80q is no flag", r.columns[5])
	}
	group, known := g.nodes[strings.ToLower(primary)]
	if !known {
		return r.refuse("add that node to the second section", "instance %s is on the unknown node %.80q", name, primary)
	}
	workload := api.Workload{Name: name, Owner: g.owner, Rules: g.tags.rules(r.tags(9))}
	workload.Resources = api.Resources{CPU: api.Quantity(strconv.FormatInt(n[2], 10)), Memory: mebibytes(n[0])}
	if !slices.Contains(sharedStorage, strings.ToLower(r.columns[8])) {
		workload.Resources.Disk = mebibytes(n[1])
	}
	if len(g.groups) > 1 {
		workload.Selector = groupLabel + "=" + group
	}
	g.Standing[name] = []string{primary}
	return g.addWorkload(workload, r.Source)
}
