package match

import (
	"context"
	"fmt"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Identify implements existence.Identifier.
func (s *Source) Identify(ctx context.Context, request existence.IdentifyRequest) []existence.Identification {
	s.view.turn.Lock()
	defer s.view.turn.Unlock()
	s.view.forgetBefore(request.ForgetBefore)

	r := &round{Request: request.Request, source: s}
	r.list(ctx, r.keysToList(func(existence.Subject) bool { return true }))
	readAll := r.readUnlessListed
	if request.Survey {
		readAll = survey{r, request.Shares}.read
	}
	lookups := r.lookUp(ctx, readAll)

	identifications := make([]existence.Identification, len(request.Subjects))
	for i, subject := range request.Subjects {
		identifications[i] = r.identify(subject, lookups[i])
	}
	return identifications
}

func (r *round) identify(subject existence.Subject, lookup infra.Lookup) existence.Identification {
	seen := r.observe(subject, lookup)
	identification := existence.Identification{Observation: seen}
	if !seen.State.IsPresent() {
		return identification
	}
	if seen.By.IsID() {
		identification.Candidate = r.propose(subject.Node, candidate{lookup.Machine, infra.ByID})
	} else {
		identification.Candidate = r.proposeByKeys(subject.Node, subject.By&r.source.traits.Keys)
	}
	return identification
}

// proposeByKeys says which machine a Ready Node is, if only one can be.
func (r *round) proposeByKeys(node *nodes.Node, keys infra.Keys) existence.Candidate {
	// If the best match is the wrong one, the others still keep the Node once that is gone.
	found := bestOf(r.withoutClones(node, r.living(existence.Subject{Node: node}, keys)))
	if len(found) == 1 && r.hasUniqueUUIDOf(node, identityOf(found[0].machine)) {
		return r.propose(node, found[0])
	}
	if gap := r.gap(node, keys); gap != nil {
		return existence.Candidate{Objection: gap.Error()}
	}
	if len(found) == 1 {
		return r.propose(node, found[0])
	}
	var ids []string
	for _, c := range found {
		ids = append(ids, c.machine.ID)
	}
	slices.Sort(ids)
	return existence.Candidate{Objection: fmt.Sprintf("%d machines match it: %s", len(ids), text.List(ids, 3))}
}

// withoutClones tells cloned VMs, which share a UUID, apart by their names and addresses.
func (r *round) withoutClones(node *nodes.Node, found []candidate) []candidate {
	if len(found) <= 1 || r.trustsUUID(node) {
		return found
	}
	byOtherKeys := r.index.matches(node, (infra.ByName|infra.ByAddress)&r.source.traits.Keys)
	byOtherKeys = slices.DeleteFunc(byOtherKeys, func(c candidate) bool { return !slices.ContainsFunc(found, c.isSame) })
	if len(byOtherKeys) == 0 {
		return found
	}
	return byOtherKeys
}

// propose takes the one machine that matches a Ready Node for its own, unless something speaks against that.
func (r *round) propose(node *nodes.Node, found candidate) existence.Candidate {
	if objection := r.contradiction(node, found); objection != "" {
		return existence.Candidate{Objection: objection}
	}
	identity := identityOf(found.machine)
	identity.Witness = r.ownWitness(found.machine)
	return existence.Candidate{Identity: identity, ByOwnName: hasNameOf(node, found.machine)}
}

// ownWitness says when a later "not found" for the machine can be believed with no other witness.
func (r *round) ownWitness(machine *infra.Machine) existence.OwnWitness {
	if machine.MayBeHidden {
		return ""
	}
	// An id that cannot be parsed names no scope.
	id, _ := r.source.view.Parse(machine.ID)
	if id.NamesScope {
		return existence.InAnyCase
	}
	return existence.SameCredential
}

func (r *round) contradiction(node *nodes.Node, found candidate) string {
	machine := found.machine
	switch {
	case machine.State != infra.StateRunning:
		return describe(machine) + ", although the Node is Ready"
	case r.source.traits.ReusesIDs && machine.UUIDErr != nil:
		return fmt.Sprintf("the UUID of %s cannot be read: %v", machine.ID, machine.UUIDErr)
	case r.hasAnotherUUID(node, machine):
		return machine.ID + " has another UUID than the Node"
	case found.by == infra.ByName && addressesDiffer(node, machine):
		return machine.ID + " has its name, but none of its addresses"
	case found.by == infra.ByAddress && isYoungerThan(node, machine):
		return machine.ID + " has only its address, and was created after the Node became Ready"
	}
	return ""
}

func addressesDiffer(node *nodes.Node, machine *infra.Machine) bool {
	if len(machine.Addresses) == 0 || len(addressesOf(node)) == 0 {
		return false
	}
	return len(sharedAddresses(node, machine)) == 0
}

func isYoungerThan(node *nodes.Node, machine *infra.Machine) bool {
	// The Node's times are whole seconds, and the kubelet's clock may be behind.
	created := machine.Created.Truncate(time.Second)
	return created.After(node.Since) && created.After(node.Created)
}

func hasNameOf(node *nodes.Node, machine *infra.Machine) bool {
	own := plainName(node.Name)
	return slices.ContainsFunc(machineNames(machine), func(name string) bool { return infra.SameName(name, own) })
}

func identityOf(machine *infra.Machine) *existence.Identity {
	identity := &existence.Identity{Machine: machine.ID, Handle: machine.Handle}
	if key := infra.UUIDKey(machine.UUID); key != "" {
		identity.UUID = text.Digest(key)
	}
	if !machine.Created.IsZero() {
		identity.Created = machine.Created.Unix()
	}
	return identity
}
