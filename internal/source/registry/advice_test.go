package registry_test

import (
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
)

func TestTheAdviceForANodeWithNoSourceNamesTheCause(t *testing.T) {
	for providerID, want := range map[string]string{
		"proxmox://Cluster-2/100": `the Proxmox region "Cluster-2", and no proxmox source of the policy has that`,
		"rke2://pool-1-abcde":     "is only the Node's name and names no machine. Set matchBy",
		"linode://7":              "No source knows that kind of providerID",
		"hcloud://7":              "Add a source of the kind hcloud",
	} {
		node := &nodes.Node{Name: "n", ProviderID: providerID, Health: nodes.Ready}
		pool := existence.Pool{Cluster: []*nodes.Node{node}, Own: func(*nodes.Node) bool { return true }}
		if got := (&registry.Builder{}).NoSourceFix(node, pool); !strings.Contains(got, want) {
			t.Errorf("%s: got %s", providerID, got)
		}
	}
}
