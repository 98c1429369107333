package match

import (
	"fmt"
	"slices"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// unlessSuperseded corrects a running machine's observation if the machine now backs another, Ready Node:
// one that we remember it for, or one that came after this one.
func (r *round) unlessSuperseded(subject existence.Subject, found candidate, running existence.Observation) existence.Observation {
	heartbeat, silent := subject.Node.LastHeartbeat()
	if !silent || found.by == infra.ByAddress {
		return running
	}
	machine := found.machine
	key := identityOf(machine).Key()
	remembered := subject.Known != nil && subject.Known.Key() == key
	if remembered {
		holders := r.Recall.Holders(key)
		if i := slices.IndexFunc(holders, (*nodes.Node).IsReady); i >= 0 {
			return passedOn(subject.Node, holders[i], running)
		}
	}
	for _, other := range r.backedBy(machine) {
		if other.UID == subject.Node.UID || !other.Created.After(heartbeat) {
			continue
		}
		// A kubelet writes its own providerID, so a Node that has had another machine may merely claim this one.
		if remembered && r.Recall.HadAnother(other, key) {
			continue
		}
		running.Machine.OtherNode = other.Name
		if !other.IsReady() || !r.couldBe(other, machine) {
			continue
		}
		if machine.Created.After(heartbeat) {
			return supersededBy(other, existence.StateReplaced, running)
		}
		if remembered {
			return passedOn(subject.Node, other, running)
		}
		return supersededBy(other, existence.StateReassigned, running)
	}
	return running
}

// passedOn is the observation of a Node's remembered machine that backs a successor. After a boot, nothing of the old Node runs there.
func passedOn(node, successor *nodes.Node, running existence.Observation) existence.Observation {
	if !existence.HasOtherBoot(node, successor) {
		return supersededBy(successor, existence.StateReassigned, running)
	}
	seen := supersededBy(successor, existence.StateReplaced, running)
	seen.Machine.BootedAgain = true
	seen.Detail += ", and has booted since"
	return seen
}

func supersededBy(successor *nodes.Node, state existence.State, seen existence.Observation) existence.Observation {
	seen.State = state
	seen.Machine.OtherNode = successor.Name
	seen.Detail = fmt.Sprintf("machine %s now backs the Node %s", seen.Machine.ID, successor.Name)
	return seen
}

func isSuperseded(seen existence.Observation) bool {
	return seen.State == existence.StateReassigned || seen.State == existence.StateReplaced
}

// backedBy returns the Nodes that point to this machine and to no other.
func (r *round) backedBy(machine *infra.Machine) []*nodes.Node {
	if r.backers == nil {
		r.backers = map[string][]*nodes.Node{}
		for _, node := range r.Cluster {
			if id := r.soleMachineOf(node); id != "" {
				r.backers[id] = append(r.backers[id], node)
			}
		}
	}
	backed := r.backers[machine.ID]
	for _, alias := range machine.Aliases {
		backed = slices.Concat(backed, r.backers[alias])
	}
	return backed
}

func (r *round) soleMachineOf(node *nodes.Node) string {
	claim, mine := r.source.Claim(node)
	if claim.By == infra.ByID {
		return claim.Key
	}
	if !mine || r.index == nil || r.index.gap(claim.By) != nil {
		return ""
	}
	found := r.index.matches(node, claim.By)
	found = slices.DeleteFunc(found, func(c candidate) bool { return c.machine.State == infra.StateTerminated })
	found = r.withoutDisproved(node, found, found)
	if len(found) != 1 || found[0].by == infra.ByAddress {
		return ""
	}
	return found[0].machine.ID
}

// couldBe guards against a successor whose id or name points to a machine that plainly is not its own.
func (r *round) couldBe(node *nodes.Node, machine *infra.Machine) bool {
	if r.uuidDiffers(node, machine) {
		return false
	}
	// A tunnel's address is the Node's alone, so an id outweighs addresses that differ.
	if claim, _ := r.source.Claim(node); claim.By == infra.ByID {
		return true
	}
	if !listsFamilyOf(machine, node.Addresses) {
		return true
	}
	return len(addressesIn(machine, node.Addresses)) > 0
}
