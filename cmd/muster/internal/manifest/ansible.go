package manifest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-fleet/muster/services/api"
)

// Inventory says which hosts of an Ansible inventory to read.
type Inventory struct {
	Path string
	// Group defaults to nodes if there is one, and else to all.
	Group string
	Owner string
}

// get returns the value under a key. A missing one, like any key of a nil node, is nil.
func (n *node) get(key string) *node {
	if n == nil {
		return nil
	}
	if i := slices.IndexFunc(n.keys, func(k *node) bool { return k.text == key }); i >= 0 && n.items[i].shape != null {
		// Ansible wraps text that it would not template.
		return cmp.Or(n.items[i].get("__ansible_unsafe"), n.items[i])
	}
	return nil
}

func (n *node) list() []*node {
	if n == nil || n.shape != sequence {
		return nil
	}
	return n.items
}

// ReadAnsible reads the hosts of an inventory, or of the JSON that ansible-inventory --list printed for one.
func ReadAnsible(ctx context.Context, inventory Inventory, stdin io.Reader) (*Manifest, error) {
	m := &Manifest{}
	listing, source, err := m.listInventory(ctx, inventory.Path, stdin)
	if err != nil {
		return nil, err
	}
	group := inventory.Group
	if group == "" && listing.get("nodes") != nil {
		group = "nodes"
	}
	group = cmp.Or(group, "all")
	names := members(listing, group, map[string]bool{})
	if len(names) == 0 {
		return nil, source.refuse("choose a group with --group", "no host is in the group %s", group)
	}
	varsOf := map[string]*node{}
	if all := listing.get("_meta").get("hostvars"); all != nil {
		for i, key := range all.keys {
			varsOf[key.text] = all.items[i]
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		h := ansibleHost{Manifest: m, source: Source{File: source.File + ": host " + name}, vars: varsOf[name]}
		if err := h.read(name, inventory.Owner); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *Manifest) listInventory(ctx context.Context, path string, stdin io.Reader) (*node, Source, error) {
	source := Source{File: path}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		text, read, err := readText(path, stdin)
		if err != nil {
			return nil, source, err
		}
		documents, err := parseJSON(text, read)
		if err == nil && len(documents) == 1 && documents[0].get("_meta") != nil {
			return documents[0], read, nil
		}
		if path == Stdin || err != nil && extension(path) == ".json" {
			return nil, read, cmp.Or(err, read.refuse("give the inventory's path, or pipe ansible-inventory --list", "this is not what ansible-inventory --list prints"))
		}
	}
	text, err := m.runAnsible(ctx, source)
	if err != nil {
		return nil, source, err
	}
	documents, err := parseJSON(text, Source{File: "the output of ansible-inventory"})
	if err != nil || len(documents) != 1 {
		return nil, source, cmp.Or(err, errors.New("ansible-inventory printed no inventory"))
	}
	return documents[0], source, nil
}

func (m *Manifest) runAnsible(ctx context.Context, source Source) (string, error) {
	path, err := filepath.Abs(source.File)
	if err != nil {
		return "", err
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "ansible-inventory", "--list", "--inventory", path)
	// By default Ansible only warns of an inventory that it cannot read, and lists no hosts.
	cmd.Env, cmd.Stderr = append(os.Environ(), "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=true", "ANSIBLE_NOCOLOR=true"), &stderr
	stdout, err := cmd.Output()
	said := strings.Join(strings.Fields(stderr.String()), " ")
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("reading %s takes ansible-inventory; install ansible-core, or give the JSON of ansible-inventory --list", source.File)
	case err != nil:
		return "", source.refuse("ansible-inventory --list -i shows the same", "Ansible cannot read it: %s", cmp.Or(said, err.Error()))
	case said != "":
		m.warn(source, "Ansible says: %s", said)
	}
	return string(stdout), nil
}

func members(listing *node, group string, seen map[string]bool) []string {
	if seen[group] {
		return nil
	}
	seen[group] = true
	var names []string
	for _, host := range listing.get(group).get("hosts").list() {
		names = append(names, cmp.Or(host.get("__ansible_unsafe"), host).text)
	}
	for _, child := range listing.get(group).get("children").list() {
		names = append(names, members(listing, child.text, seen)...)
	}
	return names
}

type ansibleHost struct {
	*Manifest
	source Source
	vars   *node
}

// plain returns a value, unless it is one that only a playbook run could work out.
func (h ansibleHost) plain(what string, value *node) *node {
	if value != nil && (strings.Contains(value.text, "{{") || strings.Contains(value.text, "{%") || value.get("__ansible_vault") != nil) {
		h.warn(h.source, "skipped %s, which is a Jinja expression or in a vault", what)
		return nil
	}
	return value
}

func (h ansibleHost) variable(name string) *node { return h.plain(name, h.vars.get(name)) }

func (h ansibleHost) read(name, owner string) error {
	host := api.Host{Name: name, Owner: owner, Labels: map[string]string{}}
	warned := len(h.Warnings)
	inGroup, err := h.nodeGroupLabels()
	if err != nil {
		return err
	}
	for _, variable := range []string{"openshift_node_groups", "openshift_node_labels", "muster_labels"} {
		value := inGroup
		if variable != "openshift_node_groups" {
			value = h.variable(variable)
		}
		labels, err := h.labels(variable, value)
		if err != nil {
			return err
		}
		maps.Copy(host.Labels, labels)
	}
	// If all its labels were skipped, nothing says that the host has none.
	if len(host.Labels) == 0 && len(h.Warnings) > warned {
		host.Labels = nil
	}
	if alias := h.variable("openshift_hostname"); alias != nil {
		host.Aliases = []string{alias.text}
	}
	if value := h.variable("openshift_schedulable"); value != nil {
		schedulable, known := ParseBool(value.text)
		if !known {
			return h.source.refuse("write true or false", "openshift_schedulable: cannot read %.80q", value.text)
		}
		if !schedulable {
			h.Held = append(h.Held, name)
		}
	}
	return h.addHost(host, h.source)
}

func (h ansibleHost) nodeGroupLabels() (*node, error) {
	name, groups := h.variable("openshift_node_group_name"), h.variable("openshift_node_groups")
	if name == nil {
		return nil, nil
	}
	if groups != nil && groups.shape != sequence {
		return nil, h.source.refuse("write a list of {name, labels}", "openshift_node_groups: not a list")
	}
	for _, group := range groups.list() {
		if own := group.get("name"); own != nil && own.text == name.text {
			return h.plain("openshift_node_groups", group.get("labels")), nil
		}
	}
	h.warn(h.source, "openshift_node_groups has no entry %.80q, so no labels come from it", name.text)
	return nil, nil
}

// labels reads a dictionary, or a list of key=value.
func (h ansibleHost) labels(variable string, value *node) (map[string]string, error) {
	const hint = "write a dictionary such as {'rack': 'r1'}, or a list of key=value"
	labels := map[string]string{}
	if value == nil {
		return labels, nil
	}
	if value.shape == scalar {
		return nil, h.source.refuse(hint, "%s: got the text %.80q", variable, value.text)
	}
	for i, item := range value.items {
		item = cmp.Or(item.get("__ansible_unsafe"), item)
		key, text, paired := strings.Cut(item.text, "=")
		if value.shape == mapping {
			key, text, paired = value.keys[i].text, item.text, true
		}
		if h.plain(variable+"."+key, item) == nil || h.plain(variable+"."+key, &node{text: key}) == nil {
			continue
		}
		if !paired || item.shape > scalar {
			return nil, h.source.refuse(hint, "%s: cannot read entry %d", variable, i+1)
		}
		labels[key] = text
	}
	return labels, h.source.Blame(api.CheckLabels(variable, labels))
}
