package match

import (
	"encoding/hex"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// keysOf returns those of the wanted keys, other than the id, that the Node has a value for.
func keysOf(node *nodes.Node, wanted infra.Keys) infra.Keys {
	keys := wanted & infra.ByName
	if wanted.Has(infra.ByAddress) && len(addressesOf(node)) > 0 {
		keys |= infra.ByAddress
	}
	if wanted.Has(infra.ByUUID) && infra.UUIDKey(node.SystemUUID) != "" {
		keys |= infra.ByUUID
	}
	return keys
}

func addressesOf(node *nodes.Node) []netip.Addr {
	_, address := existence.TalosID(node.ProviderID)
	if address.IsValid() && !slices.Contains(node.Addresses, address) {
		return append([]netip.Addr{address}, node.Addresses...)
	}
	return node.Addresses
}

// namesOf returns every name that the Node's machine may go by.
func namesOf(node *nodes.Node) []string {
	own := plainName(node.Name)
	given := []string{own}
	// A label that only repeats the name without its domain would match that name in every domain.
	label := plainName(node.Labels.Get(corev1.LabelHostname))
	if label != own && !infra.IsShortFormOf(label, own) {
		given = append(given, label)
	}
	var names []string
	for _, name := range given {
		short := infra.ShortName(name)
		names = append(names, name, withoutNodeID(name))
		if stem := withoutNodeID(short); stem != "" && short != name {
			names = append(names, stem+strings.TrimPrefix(name, short))
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// machineNames returns the names that a machine goes by.
func machineNames(machine *infra.Machine) []string {
	names := make([]string, 0, 1+len(machine.Names))
	for _, name := range append([]string{machine.InstanceID}, machine.Names...) {
		if plain := plainName(name); plain != "" {
			names = append(names, plain)
		}
	}
	return names
}

// plainName returns a name in lower case. An underscore, which no Node
// name can hold, becomes the dash that Talos and cloud-init make of it.
func plainName(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSuffix(name, ".")), "_", "-")
}

// withoutNodeID strips what k3s's --with-node-id adds. It returns "" if there is no such suffix.
func withoutNodeID(name string) string {
	cut := strings.LastIndexByte(name, '-')
	suffix := name[cut+1:]
	if cut <= 0 || len(suffix) != 8 {
		return ""
	}
	if _, err := hex.DecodeString(suffix); err != nil {
		return ""
	}
	return name[:cut]
}
