package match

import (
	"fmt"
	"slices"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// byKnown looks for a Node that has no id of its own under the id of its remembered machine.
func (r *round) byKnown(subject existence.Subject, keys infra.Keys, lookup infra.Lookup) existence.Observation {
	node := subject.Node
	remembered := r.byID(subject, subject.Known.Machine, lookup)
	if node.IsReady() && lookup.Err == nil {
		if isMissedOnSameBoot(subject, remembered) {
			return remembered
		}
		if !remembered.Exists() || remembered.By != existence.ByRememberedID {
			// The memory may be out of date, and the Node on another machine.
			return r.byKeys(node, keys)
		}
	}

	// We may have remembered the wrong machine, so nothing is done to the Node while another could be its own.
	switch remembered.State {
	case existence.StateMissing, existence.StateDestroyed:
		return r.unlessAnotherMatches(subject, keys, remembered)
	case existence.StateOff:
		if _, found := r.livingMatch(subject, keys); found {
			remembered.State = existence.StateHalted
		}
		return remembered
	}
	remembered.Machine.OnlyByMemory = remembered.Exists() && r.noKeyFinds(node, keys)
	return remembered
}

// isMissedOnSameBoot says whether a miss shows a blind source, and not an outdated memory.
// A Node cannot move to another machine without a boot, and a namesake may be a twin in another project.
func isMissedOnSameBoot(subject existence.Subject, remembered existence.Observation) bool {
	return remembered.State == existence.StateMissing && subject.Known.Checked(subject.Node)
}

// unlessAnotherMatches lets a remembered machine's end count only if no other machine may be the Node's.
func (r *round) unlessAnotherMatches(subject existence.Subject, keys infra.Keys, gone existence.Observation) existence.Observation {
	other, found := r.livingMatch(subject, keys)
	if found && !r.onlyGapKeeps(subject, keys) {
		if other.Exists() {
			other.Detail = fmt.Sprintf("%s, but %s, and may be the Node's", gone.Detail, other.Detail)
		}
		return other
	}
	if gone.RuledOut != nil {
		return gone
	}
	if withoutMemory, ok := r.livingMatch(existence.Subject{Node: subject.Node}, keys); ok {
		gone.RuledOut = &withoutMemory
	}
	return gone
}

// noKeyFinds says whether a whole list has no machine with the Node's name, address or UUID.
func (r *round) noKeyFinds(node *nodes.Node, keys infra.Keys) bool {
	if r.index == nil || r.index.gap(keys) != nil {
		return false
	}
	return len(r.living(existence.Subject{Node: node}, keys)) == 0
}

// isRuledOut says whether a machine that has the name or address of a Node is shown by the memory not to be its own.
func (r *round) isRuledOut(subject existence.Subject, found candidate) bool {
	switch {
	case subject.Known == nil:
		return false
	case found.machine.ID == subject.Known.Machine:
		// byID has already judged the remembered machine, so it is no second candidate.
		return true
	case found.by.Has(infra.ByUUID) && r.trustsUUID(subject.Node):
		return false
	case found.by == infra.ByUUID:
		// Cloned VMs share a systemUUID, so a match by that alone is another VM.
		return true
	case isNewcomer(subject.Node, subject.Known, found.machine):
		return true
	}
	holders := r.Recall.Holders(identityOf(found.machine).Key())
	return slices.ContainsFunc(holders, (*nodes.Node).IsReady)
}

// isNewcomer says whether a machine was created after we knew the Node's, and too late to have run the Node.
func isNewcomer(node *nodes.Node, known *existence.Identity, machine *infra.Machine) bool {
	return known.At != 0 && machine.Created.Unix() >= known.At && cameTooLate(node, machine)
}

// cameTooLate does not go by the bootID: after an etcd restore, that is as old as the memory.
func cameTooLate(node *nodes.Node, machine *infra.Machine) bool {
	marked, silent := node.LastHeartbeat()
	return silent && machine.Created.After(marked.Add(-nodes.MarkedWithin))
}

// isLaterThan says whether a machine that has the remembered id was created after the remembered one.
func isLaterThan(known *existence.Identity, machine *infra.Machine) bool {
	return known.Created != 0 && machine.Created.Unix() > known.Created
}
