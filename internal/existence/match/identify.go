package match

import (
	"fmt"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

func identityOf(machine *infra.Machine) *existence.Identity {
	identity := &existence.Identity{Machine: machine.ID, Handle: machine.Handle}
	if key := uuidKey(machine.UUID); key != "" {
		identity.UUID = text.Digest(key)
	}
	if !machine.Created.IsZero() {
		identity.Created = machine.Created.Unix()
	}
	return identity
}

// identifyByKeys says which machine a Ready Node is, if only one can be.
func (m *matching) identifyByKeys(finding *existence.Finding, node *nodes.Node, keys infra.Keys) {
	found := m.living(existence.Subject{Node: node}, keys)
	if len(found) > 1 && !m.trustsUUID(node) {
		// Clones share a UUID, and are told apart by the rest.
		rest := m.index.matches(node, (infra.ByName|infra.ByAddress)&m.source.traits.Keys)
		if rest = slices.DeleteFunc(rest, func(c candidate) bool { return !slices.ContainsFunc(found, c.isSame) }); len(rest) > 0 {
			found = rest
		}
	}
	// If the best match is the wrong one, the others still keep the Node once that is gone.
	found = bestOf(found)
	gap := m.gap(node, keys)
	switch {
	case len(found) == 1 && m.hasUniqueUUIDOf(node, identityOf(found[0].machine)):
		m.identify(finding, node, found[0])
	case gap != nil:
		finding.NoIdentity = gap.Error()
	case len(found) == 1:
		m.identify(finding, node, found[0])
	default:
		var ids []string
		for _, c := range found {
			ids = append(ids, c.machine.ID)
		}
		slices.Sort(ids)
		finding.NoIdentity = fmt.Sprintf("%d machines match it: %s", len(ids), text.List(ids, 3))
	}
}

// identify takes the one machine that matches a Ready Node for its own, unless something speaks against that.
func (m *matching) identify(finding *existence.Finding, node *nodes.Node, found candidate) {
	machine := found.machine
	if finding.NoIdentity = m.contradiction(node, found); finding.NoIdentity != "" {
		return
	}
	finding.Identity = identityOf(machine)
	finding.ByOwnName = hasNameOf(node, machine)
	switch id, _ := m.source.view.Parse(machine.ID); {
	case machine.MayBeHidden:
	case id.NamesScope:
		finding.Identity.Witness = existence.InAnyCase
	default:
		finding.Identity.Witness = existence.SameCredential
	}
}

func (m *matching) contradiction(node *nodes.Node, found candidate) string {
	machine, addresses := found.machine, addressesOf(node)
	sharesAddress := len(sharedAddresses(node, machine)) > 0
	// The Node's times are whole seconds, and the kubelet's clock may be behind.
	created := machine.Created.Truncate(time.Second)
	switch {
	case machine.State != infra.StateRunning:
		return describe(machine) + ", although the Node is Ready"
	case m.source.traits.ReusesIDs && machine.UUIDErr != nil:
		return fmt.Sprintf("the UUID of %s cannot be read: %v", machine.ID, machine.UUIDErr)
	case m.hasAnotherUUID(node, machine):
		return machine.ID + " has another UUID than the Node"
	case found.by == infra.ByName && len(machine.Addresses) > 0 && len(addresses) > 0 && !sharesAddress:
		return machine.ID + " has its name, but none of its addresses"
	case found.by == infra.ByAddress && created.After(node.Since) && created.After(node.Created):
		return machine.ID + " has only its address, and was created after the Node became Ready"
	}
	return ""
}

func hasNameOf(node *nodes.Node, machine *infra.Machine) bool {
	own := plainName(node.Name)
	return slices.ContainsFunc(machineNames(machine), func(name string) bool { return infra.SameName(name, own) })
}
