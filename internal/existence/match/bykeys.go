package match

import (
	"fmt"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// byKeys looks for a Node's machine in the list, by its name, address or UUID.
func (r *round) byKeys(node *nodes.Node, keys infra.Keys) existence.Observation {
	if seen, ok := r.livingMatch(existence.Subject{Node: node}, keys); ok {
		return seen
	}
	// A Ready Node must count as missed, which shows that the source cannot find it by those keys.
	if keys.Has(infra.ByName) && !node.IsReady() {
		if namesake := r.namesakeInOtherDomain(node); namesake != nil {
			const format = "machine %s has the Node's address or UUID, and its name in another domain; add Address or SystemUUID to matchBy"
			return existence.CannotTell(fmt.Sprintf(format, namesake.ID))
		}
	}
	if destroyed, ok := r.tombstone(node, keys); ok {
		return destroyed
	}
	return r.miss(node, keys)
}

// living returns the existing machines that may be the Node's.
func (r *round) living(subject existence.Subject, keys infra.Keys) []candidate {
	var possible, winners []candidate
	for _, found := range r.matchesWithContainers(subject.Node, keys) {
		if found.machine.State == infra.StateTerminated || r.isStranger(subject.Node, found) {
			continue
		}
		if !r.isRuledOut(subject, found) {
			possible = append(possible, found)
			winners = append(winners, found)
		} else if identityOf(found.machine).Key() == subject.Known.Key() {
			// The remembered machine is judged by its id, but outranks a namesake all the same.
			winners = append(winners, found)
		}
	}
	return r.withoutDisproved(subject.Node, possible, winners)
}

// matchesWithContainers adds the namesakes that a search by UUID cannot find: a container reports its host's UUID, and has none of its own.
func (r *round) matchesWithContainers(node *nodes.Node, keys infra.Keys) []candidate {
	found := r.index.matches(node, keys)
	if !keys.Has(infra.ByUUID) || keys.Has(infra.ByName) {
		return found
	}
	for _, namesake := range r.index.matches(node, infra.ByName) {
		hasUUID := namesake.machine.UUID != "" || namesake.machine.UUIDErr != nil
		if !hasUUID && !slices.ContainsFunc(found, namesake.isSame) {
			found = append(found, namesake)
		}
	}
	return found
}

// livingMatch describes the liveliest machine that may be the Node's, or a list that may have left that machine out.
// It is false if the list is whole, and has no such machine.
func (r *round) livingMatch(subject existence.Subject, keys infra.Keys) (existence.Observation, bool) {
	if r.listErr != nil {
		return existence.CannotTell(r.listErr.Error()), true
	}
	var matches []existence.Observation
	anyRuns := false
	for _, found := range r.living(subject, keys) {
		anyRuns = anyRuns || found.machine.State == infra.StateRunning
		matches = append(matches, r.existing(existence.Subject{Node: subject.Node}, found))
	}
	seen := liveliest(matches)
	gap := r.gap(subject.Node, keys)
	if seen.State == existence.StateOff && (anyRuns || gap != nil) {
		// The Node's machine may be a match that runs under a newer Node, or one that went unread.
		seen.State = existence.StateHalted
	}
	if gap != nil && !seen.State.IsPresent() {
		return existence.CannotTell(gap.Error()), true
	}
	return seen, len(matches) > 0
}

// byLiveliness lists the states of several matching machines, those that do most to keep the Node first.
var byLiveliness = [][]existence.State{
	{existence.StateRunning, existence.StateExists},
	{existence.StateHalted},
	{existence.StateOff},
	{existence.StateReassigned},
	{existence.StateReplaced},
}

func liveliest(matches []existence.Observation) existence.Observation {
	for _, states := range byLiveliness {
		for _, seen := range matches {
			if slices.Contains(states, seen.State) {
				return seen
			}
		}
	}
	return existence.Observation{}
}

// tombstone describes a destroyed machine that matches the Node, for choice one that matches by a unique id.
func (r *round) tombstone(node *nodes.Node, keys infra.Keys) (existence.Observation, bool) {
	var best candidate
	for _, found := range r.index.matches(node, keys) {
		if found.machine.State != infra.StateTerminated || r.isStranger(node, found) {
			continue
		}
		if best.machine == nil || r.keyOf(node, found) == existence.ByUniqueID {
			best = found
		}
	}
	if best.machine == nil {
		return existence.Observation{}, false
	}
	destroyed := existence.Observation{State: existence.StateDestroyed, By: r.keyOf(node, best), Detail: describe(best.machine)}
	if destroyed.By != existence.ByUniqueID {
		destroyed.Detail += ", and matches by " + best.by.String()
	}
	return destroyed, true
}

// miss describes a list that has nothing of the Node.
func (r *round) miss(node *nodes.Node, keys infra.Keys) existence.Observation {
	if why := r.source.view.whyMissProvesNothing(); why != "" {
		return existence.CannotTell(why)
	}
	if r.index.mayHide != nil {
		return existence.CannotTell(r.index.mayHide.Error())
	}
	if keys.Has(infra.ByUUID) && !r.trustsUUID(node) {
		if keys == infra.ByUUID {
			return existence.CannotTell(r.doubtAboutUUID(node) + ", so a miss by it proves nothing")
		}
		keys &^= infra.ByUUID
	}
	by := existence.ByName
	if keys.Has(infra.ByUUID) && r.source.traits.UUIDIsID {
		by = existence.ByUniqueID
	}
	return missing(by, "no machine matches by "+keys.String())
}

// isStranger says whether a machine that matches only took over the Node's name or address.
func (r *round) isStranger(node *nodes.Node, found candidate) bool {
	if r.uuidDiffers(node, found.machine) {
		return true
	}
	heartbeat, silent := node.LastHeartbeat()
	return found.by == infra.ByAddress && silent && found.machine.Created.After(heartbeat)
}

// keyOf says whether a match in the list is by something that no other machine ever had.
func (r *round) keyOf(node *nodes.Node, found candidate) existence.Key {
	shortName, _, _ := strings.Cut(node.Name, ".")
	if strings.EqualFold(shortName, found.machine.InstanceID) {
		return existence.ByUniqueID
	}
	if found.by.Has(infra.ByUUID) && r.source.traits.UUIDIsID && r.trustsUUID(node) {
		return existence.ByUniqueID
	}
	return existence.ByName
}
