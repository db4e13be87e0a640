package manifest

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
)

const nodeTagsColumn = 10

// clusterTags holds the prefixes that a Ganeti cluster gives a meaning to.
type clusterTags struct {
	domains, desired, exclusive []string
	// several holds the prefixes of which some node has more than one tag. A label has one value,
	// so under these each tag also becomes a label of its own: power:a gives power.a=true.
	several map[string]bool
}

func readClusterTags(rows, nodes []row) clusterTags {
	t := clusterTags{several: map[string]bool{}}
	for _, r := range rows {
		for declaration, list := range map[string]*[]string{
			"htools:nlocation:": &t.domains, "htools:desiredlocation:": &t.desired, "htools:iextags:": &t.exclusive,
		} {
			if tag := r.columns[0]; len(tag) > len(declaration) && strings.EqualFold(tag[:len(declaration)], declaration) {
				*list = append(*list, tag[len(declaration):])
			}
		}
	}
	for _, node := range nodes {
		for prefix, values := range byPrefix(node.tags(nodeTagsColumn)) {
			t.several[prefix] = t.several[prefix] || len(values) > 1
		}
	}
	return t
}

// byPrefix groups the values of tags such as power:a. A tag without a colon has the value true.
func byPrefix(tags []string) map[string][]string {
	values := map[string][]string{}
	for _, tag := range slices.Compact(slices.Sorted(slices.Values(tags))) {
		prefix, value, found := strings.Cut(tag, ":")
		if !found {
			value = "true"
		}
		values[prefix] = append(values[prefix], value)
	}
	return values
}

func (t clusterTags) labels(node row, m *Manifest) map[string]string {
	labels, tags := map[string]string{}, byPrefix(node.tags(nodeTagsColumn))
	for _, prefix := range slices.Sorted(maps.Keys(tags)) {
		own := map[string]string{prefix: strings.Join(tags[prefix], "_")}
		for _, value := range tags[prefix] {
			if t.several[prefix] {
				own[prefix+"."+value] = "true"
			}
		}
		// A tag that no rule depends on is not worth refusing the cluster for.
		if api.CheckLabels("", own) != nil && !slices.Contains(t.domains, prefix) && !slices.Contains(t.desired, prefix) {
			m.warn(node.Source, "skipped the tag %.80q, which makes no valid label", prefix)
			continue
		}
		maps.Copy(labels, own)
	}
	return labels
}

func (t clusterTags) rules(tags []string) (rules events.Rules) {
	under := func(prefixes []string, tag string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(tag, prefix+":") })
	}
	for _, tag := range tags {
		if prefix, value, _ := strings.Cut(tag, ":"); under(t.desired, tag) && t.several[prefix] {
			rules.DesiredLocations = append(rules.DesiredLocations, prefix+"."+value)
		} else if under(t.desired, tag) {
			rules.DesiredLocations = append(rules.DesiredLocations, prefix+"="+value)
		}
		if under(t.exclusive, tag) {
			rules.ExclusionTags, rules.Spread = append(rules.ExclusionTags, tag), t.domains
		}
	}
	return rules
}
