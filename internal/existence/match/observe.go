package match

import (
	"context"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// round holds what the provider said for one request. The methods that take a context fetch that, and the others do no I/O.
type round struct {
	existence.Request
	source *Source
	// index is nil in a round without a list, and after listErr.
	index   *machineIndex
	listErr error
	// uuidReads holds, by infra.UUIDKey, the outcome of reading a UUID that the list has missed.
	uuidReads map[string]error

	// Both are built on first use, as most rounds need neither.
	nodesByUUID map[string]int
	backers     map[string][]*nodes.Node
}

// read is the id of one subject's machine, which is to be read from the provider.
type read struct {
	id infra.ID
	// subject is the subject's place in the request.
	subject int
}

// reader returns a Lookup for each read, in order.
type reader func(ctx context.Context, reads []read) []infra.Lookup

// Observe implements existence.Source, with at most one List and one Get for the subjects.
func (s *Source) Observe(ctx context.Context, request existence.Request) []existence.Observation {
	s.view.turn.Lock()
	defer s.view.turn.Unlock()
	s.view.forgetBefore(request.ForgetBefore)

	r := &round{Request: request, source: s}
	r.list(ctx, r.keysToList(func(subject existence.Subject) bool { return subject.Known != nil }))
	lookups := r.lookUp(ctx, r.readUnlessListed)

	observations := make([]existence.Observation, len(request.Subjects))
	for i, subject := range request.Subjects {
		observations[i] = r.observe(subject, lookups[i])
	}
	return observations
}

// keysToList returns the keys that a list must have, or none if every subject has an id of its own.
// needsIdentity picks the subjects whose machine must be told from a later one with the same id.
func (r *round) keysToList(needsIdentity func(existence.Subject) bool) infra.Keys {
	traits := r.source.traits
	var keys infra.Keys
	for _, subject := range r.Subjects {
		own := subject.By & traits.Keys
		keys |= own
		if own != 0 && traits.ReusesIDs && needsIdentity(subject) {
			keys |= infra.ByUUID
		}
	}
	if keys.Has(infra.ByUUID) {
		// A machine with no UUID can be told only by its name.
		keys |= infra.ByName
	}
	return keys & traits.Keys
}

// list fills the round's index, unless there are no keys to list by.
func (r *round) list(ctx context.Context, keys infra.Keys) {
	if keys == 0 {
		return
	}
	inventory, err := r.source.view.list(ctx, r.Request, keys)
	if err != nil {
		r.listErr = err
		return
	}
	inventory.Machines = append(inventory.Machines, r.readUnlistedUUIDs(ctx, inventory)...)
	r.index = newMachineIndex(inventory)
}

// lookUp returns, for each subject, the machine that has its providerID or its remembered id.
func (r *round) lookUp(ctx context.Context, readAll reader) []infra.Lookup {
	lookups := make([]infra.Lookup, len(r.Subjects))
	var reads []read
	for i, subject := range r.Subjects {
		listed, id := r.lookUpInList(subject)
		lookups[i] = listed
		if id == nil {
			continue
		}
		if subject.Known != nil {
			id.Handle = subject.Known.Handle
		}
		reads = append(reads, read{id: *id, subject: i})
	}
	if len(reads) == 0 {
		return lookups
	}
	for i, lookup := range readAll(ctx, reads) {
		listed := &lookups[reads[i].subject]
		// A machine that the list shows exists, whatever a read says.
		if lookup.Machine != nil || listed.Machine == nil {
			*listed = lookup
		}
	}
	return lookups
}

// lookUpInList returns what the list says of the subject's id, and that id if it is to be read as well.
func (r *round) lookUpInList(subject existence.Subject) (infra.Lookup, *infra.ID) {
	if subject.By == infra.ByID {
		id, err := r.source.view.Parse(subject.Node.ProviderID)
		if err != nil {
			return infra.Lookup{Err: err}, nil
		}
		return infra.Lookup{Machine: r.listed(id.Key)}, &id
	}
	if subject.Known == nil {
		return infra.Lookup{}, nil
	}

	listed := infra.Lookup{Machine: r.listed(subject.Known.Machine)}
	if listed.Machine != nil && !r.Direct {
		return listed, nil
	}
	id, err := r.source.view.Parse(subject.Known.Machine)
	if err != nil {
		// An inventory may list ids that it cannot be asked for. Its list then has to do.
		return listed, nil
	}
	return listed, &id
}

func (r *round) listed(id string) *infra.Machine {
	if r.index == nil {
		return nil
	}
	return r.index.byID[id]
}

// observe says what the round shows of one subject's machine.
func (r *round) observe(subject existence.Subject, lookup infra.Lookup) existence.Observation {
	keys := subject.By & r.source.traits.Keys
	switch {
	case subject.By == infra.ByID:
		claim, _ := r.source.Claim(subject.Node)
		return r.byID(subject, claim.Key, lookup)
	case keys == 0:
		return existence.CannotTell("cannot find machines by " + subject.By.String())
	case subject.Known != nil:
		return r.byKnown(subject, keys, lookup)
	}
	return r.byKeys(subject.Node, keys)
}
