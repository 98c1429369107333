package match

import (
	"fmt"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// byKnown looks for a Node that has no id of its own under the id of its remembered machine.
func (m *matching) byKnown(subject existence.Subject, keys infra.Keys, lookup infra.Lookup) existence.Finding {
	node := subject.Node
	finding := m.byID(subject, subject.Known.Machine, lookup)
	gone := finding.Verdict == v1alpha1.VerdictGone && finding.Reason != v1alpha1.ReasonSuperseded
	if node.IsReady() && finding.Reason == v1alpha1.ReasonMachineAbsent && subject.Known.Checked(node) {
		// A Node cannot move to another machine without a boot. A namesake may be a twin in another project.
		return finding
	}
	if node.IsReady() && lookup.Err == nil && (!finding.Exists() || !finding.OfKnown) {
		// The memory may be out of date, and the Node on another machine.
		return m.byKeys(node, keys)
	}
	if !gone && !finding.PoweredOff {
		finding.OnlyByID = finding.Exists() && m.index != nil && m.index.gap(keys) == nil && len(m.living(existence.Subject{Node: node}, keys)) == 0
		return finding
	}
	// We may have remembered the wrong machine.
	other, found := m.livingMatch(subject, keys)
	if gone && m.onlyGapKeeps(subject, keys) {
		found = false
	}
	switch {
	case !found:
		if passedOver, ok := m.livingMatch(existence.Subject{Node: node}, keys); ok && gone && finding.PassedOver == nil {
			finding.PassedOver = &passedOver
		}
	case finding.PoweredOff:
		finding.PoweredOff = false
	case other.Exists():
		other.Message = fmt.Sprintf("%s, but %s, and may be the Node's", finding.Message, other.Message)
		return other
	default:
		return other
	}
	return finding
}

// isRuledOut says whether a machine that has the name or address of a Node is shown by the memory not to be its own.
func (m *matching) isRuledOut(subject existence.Subject, found candidate) bool {
	node, known, machine := subject.Node, subject.Known, found.machine
	switch {
	case known == nil:
		return false
	case machine.ID == known.Machine:
		// Its id has spoken for it.
		return true
	case found.by.Has(infra.ByUUID) && m.trustsUUID(node):
		return false
	case found.by == infra.ByUUID:
		// It is a clone.
		return true
	}
	return isNewcomer(node, known, machine) || slices.ContainsFunc(m.Recall.Holders(identityOf(machine).Key()), (*nodes.Node).IsReady)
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

// uuidChanged says whether a machine that has the remembered id has neither the remembered UUID nor the Node's.
func (m *matching) uuidChanged(node *nodes.Node, known *existence.Identity, machine *infra.Machine) bool {
	current := identityOf(machine).UUID
	return m.source.traits.ReusesIDs && known != nil && known.UUID != "" && current != "" && current != known.UUID && uuidKey(machine.UUID) != uuidKey(node.SystemUUID)
}
