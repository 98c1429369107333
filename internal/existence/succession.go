package existence

import (
	"fmt"
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Succession is a Ready Node that has a silent Node's firmware UUID and one of its addresses, as after a reinstall.
// Clones share a UUID, and addresses are handed on, so it takes both.
type Succession struct {
	Successor *nodes.Node
	Address   netip.Addr
	// BootedAgain is true if the machine has booted since it ran the silent Node.
	BootedAgain bool
}

// Successions finds the successors of the silent Nodes. Each has yet to be held against the Node's last heartbeat, by IsSure.
func Successions(cluster []*nodes.Node) map[types.UID]*Succession {
	silentAt := map[netip.Addr][]*nodes.Node{}
	for _, node := range cluster {
		if node.Health == nodes.Silent && node.HasFirmwareUUID() {
			for _, address := range node.Addresses {
				silentAt[address] = append(silentAt[address], node)
			}
		}
	}
	if len(silentAt) == 0 {
		return nil
	}

	found := map[types.UID]*Succession{}
	var ambiguous []types.UID
	for _, node := range cluster {
		for silent, address := range lookalikes(node, silentAt) {
			if ranBeside(node, silent) {
				// Two machines have had the same UUID and address at once, so those say nothing here.
				ambiguous = append(ambiguous, silent.UID)
				continue
			}
			found[silent.UID] = &Succession{Successor: node, Address: address, BootedAgain: HasOtherBoot(node, silent)}
		}
	}
	for _, uid := range ambiguous {
		delete(found, uid)
	}
	return found
}

// lookalikes returns the silent Nodes that have a Ready Node's UUID and one of its addresses.
func lookalikes(node *nodes.Node, silentAt map[netip.Addr][]*nodes.Node) map[*nodes.Node]netip.Addr {
	if !node.IsReady() {
		return nil
	}
	var found map[*nodes.Node]netip.Addr
	for _, address := range node.Addresses {
		for _, silent := range silentAt[address] {
			if !infra.SameUUID(silent.SystemUUID, node.SystemUUID) {
				continue
			}
			if found == nil {
				found = map[*nodes.Node]netip.Addr{}
			}
			found[silent] = address
		}
	}
	return found
}

// ranBeside says whether a Node had registered while the silent one's kubelet surely still ran.
func ranBeside(node, silent *nodes.Node) bool {
	return node.Created.Before(silent.Transition.Add(-nodes.MarkedWithin)) || node.Created.Before(silent.Created)
}

// HasOtherBoot says whether two Nodes are known to have run in different boots.
func HasOtherBoot(a, b *nodes.Node) bool {
	return a.BootID != "" && b.BootID != "" && a.BootID != b.BootID
}

// IsSure says whether the successor registered after the silent Node's last heartbeat. lastRenewal is when the API server
// took the last renewal of that Node's Lease, or zero if that is not known.
func (s *Succession) IsSure(silent *nodes.Node, lastRenewal time.Time) bool {
	// Both stamps are the control plane's, so no other clock comes into it.
	if s.Successor.Created.After(silent.Transition) {
		return true
	}
	return !lastRenewal.IsZero() && !s.Successor.Created.Before(lastRenewal)
}

func (s *Succession) verdict() v1alpha1.SourceVerdict {
	verdict := v1alpha1.SourceVerdict{
		Source:      FromCluster,
		Message:     fmt.Sprintf("the newer Node %s has its systemUUID and its address %s", s.Successor.Name, s.Address),
		Witness:     s.Successor.Name,
		BootedAgain: s.BootedAgain,
	}
	if s.BootedAgain {
		verdict.Message += ", and the machine has booted since"
		Replaced.WriteTo(&verdict)
	} else {
		Reassigned.WriteTo(&verdict)
	}
	return verdict
}
