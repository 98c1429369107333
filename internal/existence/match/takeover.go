package match

import (
	"context"
	"errors"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Takeovers implements existence.TakeoverFinder, with one List.
func (s *Source) Takeovers(ctx context.Context, request existence.Request) []existence.Takeover {
	takeovers := make([]existence.Takeover, len(request.Subjects))
	keys := (infra.ByName | infra.ByUUID) & s.traits.Keys
	if keys == 0 {
		return takeovers
	}
	s.view.turn.Lock()
	defer s.view.turn.Unlock()

	inventory, err := s.listForTakeovers(ctx, request, keys)
	if _, noList := errors.AsType[infra.CannotList](err); noList {
		return takeovers
	}
	if err != nil {
		return slices.Repeat([]existence.Takeover{{Err: err}}, len(request.Subjects))
	}

	r := &round{Request: request, source: s, index: newMachineIndex(inventory)}
	gap := r.index.gap(keys)
	var listedScopes map[string]bool
	if gap != nil {
		listedScopes = s.scopesOf(inventory.Machines)
	}
	for i, subject := range request.Subjects {
		claim, _ := s.Claim(subject.Node)
		takeovers[i] = r.takeover(subject, claim, keys)
		takeovers[i].Partial = gap != nil
		// One zone that is down must not hold up the others.
		if !listedScopes[claim.Scope] {
			takeovers[i].Err = gap
		}
	}
	return takeovers
}

func (s *Source) listForTakeovers(ctx context.Context, request existence.Request, keys infra.Keys) (infra.Inventory, error) {
	for _, subject := range request.Subjects {
		claim, _ := s.Claim(subject.Node)
		if s.view.sighting(claim.Key, subject.ListedSince) != nil {
			// An earlier list that still has the machine is from before the machine's end.
			s.view.listedAt = time.Time{}
		}
	}
	if s.view.listsEveryID() {
		// The survey that follows can then use this list.
		keys = s.traits.Keys
	}
	return s.view.list(ctx, request, keys)
}

// scopesOf returns the scopes that have answered. The empty scope stands for any.
func (s *Source) scopesOf(machines []infra.Machine) map[string]bool {
	scopes := map[string]bool{}
	for i := range machines {
		id, _ := s.view.Parse(machines[i].ID)
		scopes[id.Scope] = true
		scopes[""] = true
	}
	return scopes
}

func (r *round) takeover(subject existence.Subject, claim existence.Claim, keys infra.Keys) existence.Takeover {
	var takeover existence.Takeover
	takeover.Found = slices.ContainsFunc(r.index.matches(subject.Node, keys), func(found candidate) bool {
		return !hasID(found.machine, claim.Key) && r.tookOver(subject, found)
	})
	own := r.index.byID[claim.Key]
	if own != nil && claim.By == infra.ByID {
		seen := r.byID(subject, claim.Key, infra.Lookup{Machine: own})
		takeover.Listed = seen.Exists()
		takeover.Reassigned = seen.State == existence.StateReassigned || seen.Machine.BootedAgain
	}
	return takeover
}

func hasID(machine *infra.Machine, id string) bool {
	return machine.ID == id || slices.Contains(machine.Aliases, id)
}

// tookOver says whether another machine than the providerID names has been running the Node.
func (r *round) tookOver(subject existence.Subject, found candidate) bool {
	node := subject.Node
	machine := found.machine
	if machine.State == infra.StateTerminated || r.uuidDiffers(node, machine) {
		return false
	}
	heartbeat, silent := node.LastHeartbeat()
	if silent && machine.Created.After(heartbeat) {
		return false
	}
	if found.by.Has(infra.ByUUID) && r.trustsUUID(node) {
		return true
	}
	if !found.by.Has(infra.ByName) || r.isRuledOut(subject, found) {
		return false
	}

	// A name alone is weak. The machine must have no Node of its own, and have come
	// while the kubelet still reported, which is a Lease's term before the Node was marked.
	if silent && !machine.Created.Before(heartbeat.Add(-nodes.DefaultLeaseDuration)) {
		return false
	}
	return machine.Created.After(node.Created) && len(r.backedBy(machine)) == 0
}
