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

// Takeovers implements existence.TakeoverFinder, with one List. A scope that this list does not cover gets one of its own.
func (s *Source) Takeovers(ctx context.Context, request existence.Request) []existence.Takeover {
	takeovers := make([]existence.Takeover, len(request.Subjects))
	keys := (infra.ByName | infra.ByUUID) & s.traits.Keys
	if keys == 0 {
		return takeovers
	}
	s.view.turn.Lock()
	defer s.view.turn.Unlock()

	for view, places := range s.subjectsByView(ctx, request.Subjects) {
		part := request
		part.Subjects = nil
		for _, place := range places {
			part.Subjects = append(part.Subjects, request.Subjects[place])
		}
		for i, takeover := range s.takeoversIn(ctx, view, part, keys) {
			takeovers[places[i]] = takeover
		}
	}
	return takeovers
}

// subjectsByView groups the subjects' places by the view whose list covers them.
func (s *Source) subjectsByView(ctx context.Context, subjects []existence.Subject) map[*View][]int {
	viewOf := map[string]*View{}
	places := map[*View][]int{}
	for i, subject := range subjects {
		claim, _ := s.Claim(subject.Node)
		if viewOf[claim.Scope] == nil {
			viewOf[claim.Scope] = s.view.covering(ctx, claim.Scope)
		}
		view := viewOf[claim.Scope]
		places[view] = append(places[view], i)
	}
	return places
}

func (s *Source) takeoversIn(ctx context.Context, view *View, request existence.Request, keys infra.Keys) []existence.Takeover {
	takeovers := make([]existence.Takeover, len(request.Subjects))
	inventory, err := s.listForTakeovers(ctx, view, request, keys)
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

func (s *Source) listForTakeovers(ctx context.Context, view *View, request existence.Request, keys infra.Keys) (infra.Inventory, error) {
	for _, subject := range request.Subjects {
		claim, _ := s.Claim(subject.Node)
		if view.sighting(claim.Key, subject.ListedSince) != nil {
			// An earlier list that still has the machine is from before the machine's end.
			view.listedAt = time.Time{}
		}
	}
	if view.listsEveryID() {
		// The survey that follows can then use this list.
		keys = s.traits.Keys
	}
	return view.list(ctx, request, keys)
}

// scopesOf returns the scopes that have answered. The empty scope stands for any.
func (s *Source) scopesOf(machines []infra.Machine) map[string]bool {
	scopes := map[string]bool{}
	for i := range machines {
		// An OpenStack server has its region only in an alias.
		for _, providerID := range append([]string{machines[i].ID}, machines[i].Aliases...) {
			id, _ := s.view.Parse(providerID)
			scopes[id.Scope] = true
		}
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
