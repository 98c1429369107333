package match

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Rehearse implements existence.Rehearser. It runs the rounds that lead to a delete, with the real calls, and
// takes the subjects' machines out of the replies. Asking for a made-up id would not do: EC2 calls most of those malformed.
func (s *Source) Rehearse(ctx context.Context, request existence.Request) []error {
	obstacles := make([]error, len(request.Subjects))
	destroyed := &withoutMachines{Provider: s.view.Provider, ids: map[string]bool{}}
	dead := request
	dead.Subjects = slices.Clone(request.Subjects)
	for i, found := range s.Identify(ctx, existence.IdentifyRequest{Request: request}) {
		obstacles[i] = whyUnknown(found.Observation)
		destroyed.ids[found.Machine.ID] = true
		dead.Subjects[i].Node = silentCopy(request.Subjects[i].Node, request)
		if found.Identity != nil {
			dead.Subjects[i].Known = found.Identity
		}
	}

	// The stand-in has a view of its own, so that nothing it hides is kept for a real round.
	standIn := *s
	standIn.view = &View{Provider: destroyed, quirks: s.view.quirks}
	s.view.turn.Lock()
	// The first checks read as cheaply as they can, and the last one as surely.
	for _, direct := range []bool{false, true} {
		dead.Direct = direct
		for i, observation := range standIn.Observe(ctx, dead) {
			if obstacles[i] == nil {
				obstacles[i] = whyUnknown(observation)
			}
		}
	}
	s.view.turn.Unlock()

	s.rehearseTakeovers(ctx, dead, obstacles)
	return obstacles
}

// rehearseTakeovers adds an obstacle for each subject that has an id of its own, if the list that rules out a takeover fails.
func (s *Source) rehearseTakeovers(ctx context.Context, request existence.Request, obstacles []error) {
	byID := request
	byID.Subjects = nil
	var places []int
	for i, subject := range request.Subjects {
		if subject.By == infra.ByID && obstacles[i] == nil {
			byID.Subjects = append(byID.Subjects, subject)
			places = append(places, i)
		}
	}
	for i, takeover := range s.Takeovers(ctx, byID) {
		if takeover.Err != nil {
			obstacles[places[i]] = fmt.Errorf("the list that shows whether another machine has taken the Node over fails: %w", takeover.Err)
		}
	}
}

func whyUnknown(observation existence.Observation) error {
	if observation.State != existence.StateUnknown {
		return nil
	}
	return errors.New(observation.Detail)
}

func silentCopy(node *nodes.Node, request existence.Request) *nodes.Node {
	silent := *node
	silent.Health = nodes.Silent
	silent.Since = request.At
	silent.Transition = request.At
	return &silent
}

// withoutMachines is a provider as it would answer if the machines with those ids had been destroyed.
type withoutMachines struct {
	infra.Provider
	ids map[string]bool
}

// Get implements infra.Provider.
func (w *withoutMachines) Get(ctx context.Context, ids []infra.ID, direct bool) []infra.Lookup {
	lookups := w.Provider.Get(ctx, ids, direct)
	for i, lookup := range lookups {
		if lookup.Machine == nil || !w.ids[lookup.Machine.ID] {
			continue
		}
		lookups[i] = infra.Lookup{Machine: w.remainsOf(*lookup.Machine)}
		if rehearser, ok := w.Provider.(infra.MissRehearser); ok && direct {
			lookups[i].Err = rehearser.RehearseMiss(ctx, ids[i])
		}
	}
	return lookups
}

// List implements infra.Provider.
func (w *withoutMachines) List(ctx context.Context, keys infra.Keys) (infra.Inventory, error) {
	inventory, err := w.Provider.List(ctx, keys)
	var left []infra.Machine
	for _, machine := range inventory.Machines {
		if !w.ids[machine.ID] {
			left = append(left, machine)
		} else if remains := w.remainsOf(machine); remains != nil {
			left = append(left, *remains)
		}
	}
	inventory.Machines = left
	return inventory, err
}

// remainsOf returns what the provider shows of a destroyed machine. Where a miss proves nothing, that is an entry which says so.
func (w *withoutMachines) remainsOf(machine infra.Machine) *infra.Machine {
	if _, conceals := w.Provider.(infra.Concealer); !conceals {
		return nil
	}
	machine.State = infra.StateTerminated
	return &machine
}
