package api

import (
	"encoding/hex"
	"net/netip"
	"slices"
	"strings"

	"github.com/jxskiss/base62"
	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// MachineID returns the machineID that the kubelet reports on the machine with that Talos node ID, or "".
func MachineID(nodeID string) string {
	const length = 16
	raw, err := base62.DecodeString(nodeID)
	if err != nil || len(raw) < length {
		return ""
	}
	return hex.EncodeToString(raw[:length])
}

// NodeName returns the Node name that Talos makes of a hostname.
func NodeName(hostname string) string {
	name := strings.Map(func(r rune) rune {
		switch {
		case r == '_':
			return '-'
		case r == '-', r == '.', r >= 'a' && r <= 'z', r >= '0' && r <= '9':
			return r
		}
		return -1
	}, strings.ToLower(hostname))
	return strings.Trim(name, "-.")
}

// Names returns the names that a Node goes by.
func Names(node *nodes.Node) []string {
	label := NodeName(node.Labels.Get(corev1.LabelHostname))
	// A label that only repeats the name without its domain would match that name in every domain.
	if label == "" || label == node.Name || infra.IsShortFormOf(label, node.Name) {
		return []string{node.Name}
	}
	return []string{node.Name, label}
}

// Addresses returns a Node's addresses, with the one in a talos:// providerID.
func Addresses(node *nodes.Node) []netip.Addr {
	_, inID := existence.TalosID(node.ProviderID)
	if !inID.IsValid() || slices.Contains(node.Addresses, inID) {
		return node.Addresses
	}
	return append(slices.Clip(node.Addresses), inID)
}

// ControlPlanes returns the cluster's Talos control planes, by name.
func ControlPlanes(cluster []*nodes.Node) []*nodes.Node {
	var found []*nodes.Node
	for _, node := range cluster {
		if node.Talos && node.ControlPlane {
			found = append(found, node)
		}
	}
	slices.SortFunc(found, func(a, b *nodes.Node) int { return strings.Compare(a.Name, b.Name) })
	return found
}
